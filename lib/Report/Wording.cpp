//===- Wording.cpp - Phrases that the text and the picture share ----------===//

#include "Wording.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::unmat;
using llvm::formatv;

std::string report::formatShape(ArrayRef<int64_t> shape) {
  return shape.empty() ? "1"
                       : formatv("{0:$[x]}", llvm::iterator_range(shape)).str();
}

std::string report::formatType(ArrayRef<int64_t> shape, StringRef elementType) {
  return (shape.empty() ? "" : formatShape(shape) + "x") + elementType.str();
}

std::string report::formatQuantity(double quantity) {
  constexpr StringRef kPrefixes = "KMGTPE";
  if (quantity < 9999.5)
    return formatv("{0:F0}", quantity);
  size_t power = 0;
  for (; quantity >= 999.5 && power < kPrefixes.size(); ++power)
    quantity /= 1000;
  int decimals = (quantity < 9.995 ? 1 : 0) + (quantity < 99.95 ? 1 : 0);
  return formatv("{0} {1}", llvm::format("%.*f", decimals, quantity),
                 kPrefixes[power - 1]);
}

std::string report::formatLines(ArrayRef<unsigned> lines) {
  constexpr size_t kMaxRanges = 6;
  SmallVector<std::string> ranges;
  for (size_t first = 0, last = 0; first < lines.size(); first = ++last) {
    while (last + 1 < lines.size() && lines[last + 1] == lines[last] + 1)
      ++last;
    ranges.push_back(std::to_string(lines[first]));
    if (last != first)
      ranges.back() += "-" + std::to_string(lines[last]);
  }
  if (ranges.size() > kMaxRanges) {
    ranges.erase(ranges.begin() + kMaxRanges - 2, ranges.end() - 1);
    ranges.insert(ranges.end() - 1, "...");
  }
  if (lines.empty())
    return "no known line";
  return (lines.size() == 1 ? "line " : "lines ") + llvm::join(ranges, ", ");
}

/// Factors closer to 1 than this round to it.
static constexpr double kNoticeable = 1.05;

static std::string formatFactor(double factor) {
  if (factor < 9.95)
    return StringRef(formatv("{0:F1}", factor).str())
        .rtrim('0')
        .rtrim('.')
        .str();
  return factor < 1e15 ? formatv("{0:N}", std::llround(factor)).str()
                       : formatv("{0:e1}", factor).str();
}

std::string report::formatChange(double before, double after) {
  auto [low, high] = std::minmax(before, after);
  if (low == 0 || high < low * kNoticeable)
    return "";
  return formatFactor(high / low) +
         (after < before ? " times less" : " times more");
}

std::string report::formatComputation(const Report::Tensor &tensor) {
  std::string times = tensor.times < kNoticeable
                          ? "once"
                          : formatFactor(tensor.times) + " times";
  return "computed " + times +
         (tensor.isInRegisters ? ", through registers" : "");
}

std::string report::getName(const Report &report, unsigned tensor) {
  const Report::Tensor &named = report.tensors[tensor];
  if (!named.name.empty())
    return named.name;
  return named.op.empty() ? "input" : named.op;
}

std::string report::getName(const Report &report,
                            const Report::Buffer &buffer) {
  if (!buffer.tensor)
    return buffer.isResult ? "a result" : "a temporary";
  return (buffer.isStep ? "a step of " : "") + getName(report, *buffer.tensor);
}

std::string report::formatTasks(const Report &report,
                                const Report::KernelSummary &kernel) {
  return formatv("{0:F0} {1}{2}", kernel.tasks,
                 report.isForGpu ? "block" : "task",
                 kernel.tasks == 1 ? "" : "s");
}

std::string report::formatOptions(const Report &report) {
  const CompileOptions &options = report.options;
  return (report.isForGpu ? "gpu " : "cpu ") + options.cpu +
         (options.budget.empty() ? "" : ", budget " + options.budget) +
         (options.strict ? ", strict" : "");
}

SmallVector<unsigned> report::keepLargest(const Report &report,
                                          SmallVector<unsigned> tensors,
                                          size_t limit) {
  // What takes memory matters most: after the plan, then before it.
  auto getRank = [&](unsigned position) {
    const Report::Tensor &tensor = report.tensors[position];
    return std::tuple(tensor.fate != Report::Fate::Stored, tensor.isView,
                      -tensor.bytes, position);
  };
  llvm::sort(tensors, [&](unsigned lhs, unsigned rhs) {
    return getRank(lhs) < getRank(rhs);
  });
  tensors.truncate(std::min(limit, tensors.size()));
  llvm::sort(tensors);
  return tensors;
}

SmallVector<unsigned>
report::selectTensors(const Report &report,
                      function_ref<bool(const Report::Tensor &)> matches) {
  SmallVector<unsigned> selected;
  for (auto [position, tensor] : llvm::enumerate(report.tensors))
    if (matches(tensor))
      selected.push_back(position);
  return selected;
}
