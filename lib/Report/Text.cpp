//===- Text.cpp - A report for people -------------------------------------===//

#include "Wording.h"
#include "unmat/Analysis/Bytes.h"
#include "unmat/Analysis/Extents.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::report;
using llvm::formatv;
using Fate = Report::Fate;

static void printInputs(raw_ostream &os, const Report &report) {
  os << formatv("Plan of @{0}, for {1}\n", report.entry, formatOptions(report));
  for (auto [position, tensor] : llvm::enumerate(report.tensors))
    if (tensor.op.empty())
      os << formatv("  {0}: {1}, {2}\n", getName(report, position),
                    formatType(tensor.shape, tensor.elementType),
                    formatBytes(tensor.bytes));
  if (report.areSizesAssumed)
    os << formatv("  These sizes are assumed: a free extent with no "
                  "unmat.size_hint counts as {0}. Give --shapes for others.\n",
                  SizeHints::kDefaultExtent);
}

static std::string describeFate(const Report::Tensor &tensor) {
  if (tensor.fate == Fate::Eliminated)
    return "never built: " + tensor.reason;
  if (tensor.fate == Fate::Stored)
    return tensor.reason.empty() ? "stored"
                                 : "stored, because " + tensor.reason;
  auto numbers = llvm::map_to_vector(
      tensor.kernels, [](unsigned kernel) { return kernel + 1; });
  return formatv("streamed in tiles of {0}, {1}, in kernel{2} {3}",
                 formatShape(tensor.tile), formatComputation(tensor),
                 numbers.size() == 1 ? "" : "s", llvm::iterator_range(numbers));
}

/// Whether the two would read the same, but for their kernels.
static bool isRepeat(const Report::Tensor &lhs, const Report::Tensor &rhs) {
  auto getKey = [](const Report::Tensor &tensor) {
    return std::tie(tensor.name, tensor.file, tensor.line, tensor.shape,
                    tensor.elementType, tensor.isView, tensor.fate,
                    tensor.reason, tensor.tile);
  };
  return getKey(lhs) == getKey(rhs) &&
         formatComputation(lhs) == formatComputation(rhs);
}

static void printIntermediates(raw_ostream &os, const Report &report) {
  constexpr size_t kMaxShown = 40;
  SmallVector<unsigned> large = selectTensors(
      report, [](const Report::Tensor &tensor) { return tensor.isLarge; });
  os << (large.empty() ? "\nNo large intermediates\n"
                       : "\nLarge intermediates\n");
  // The steps of an unrolled loop differ only in their kernels.
  std::vector<std::pair<Report::Tensor, unsigned>> folded;
  for (unsigned position : keepLargest(report, large, kMaxShown)) {
    Report::Tensor tensor = report.tensors[position];
    tensor.name = getName(report, position);
    auto first = llvm::find_if(folded, [&](const auto &entry) {
      return isRepeat(entry.first, tensor);
    });
    if (first == folded.end()) {
      folded.emplace_back(tensor, 1);
      continue;
    }
    ++first->second;
    for (unsigned kernel : tensor.kernels)
      if (!llvm::is_contained(first->first.kernels, kernel))
        first->first.kernels.push_back(kernel);
    llvm::sort(first->first.kernels);
  }
  for (const auto &[tensor, repeats] : folded) {
    os << formatv("  {0}: {1}, {2}{3}{4}\n", tensor.name,
                  formatType(tensor.shape, tensor.elementType),
                  formatBytes(tensor.bytes),
                  repeats > 1 ? " x " + std::to_string(repeats) : "",
                  tensor.isView ? " (as written, a view that takes none)" : "");
    if (!tensor.source.empty())
      os << formatv("    line {0}: {1}\n", tensor.line, tensor.source);
    else if (tensor.line != 0)
      os << formatv("    {0}:{1}\n", tensor.file, tensor.line);
    os << "    " << describeFate(tensor) << "\n";
  }
  if (large.size() > kMaxShown)
    os << formatv("  and {0} more, which --emit=plan-json lists\n",
                  large.size() - kMaxShown);
}

static void printTotals(raw_ostream &os, const Report &report) {
  auto printRow = [&](StringRef title, StringRef before, StringRef after,
                      StringRef change) {
    std::string row =
        formatv("{0,-13} {1,10} {2,10}   {3}", title, before, after, change);
    os << StringRef(row).rtrim() << "\n";
  };
  const Report::Totals &before = report.before, &after = report.after;
  os << "\n";
  printRow("Totals", "as written", "planned", "");
  printRow("  operations", formatQuantity(before.operations),
           formatQuantity(after.operations),
           formatChange(before.operations, after.operations));
  printRow("  peak memory", formatBytes(before.peakBytes),
           formatBytes(after.peakBytes),
           formatChange(before.peakBytes, after.peakBytes));
  os << "  Memory counts results but not inputs. The workspace is "
     << formatBytes(report.sharedBytes);
  if (!report.isForGpu)
    os << ", and " << formatBytes(report.scratchBytes) << " for each thread";
  os << ".\n";
}

static StringRef describe(Report::Skipping reason) {
  switch (reason) {
  case Report::Skipping::Positions:
    return "the tiles that a mask of positions hides";
  case Report::Skipping::Data:
    return "the tiles that a mask of data hides";
  case Report::Skipping::Hidden:
    return "blocks whose terms change nothing, such as zeros in a sum";
  case Report::Skipping::Beaten:
    return "blocks that cannot beat the best terms so far";
  case Report::Skipping::Negligible:
    return "blocks whose terms are together below the rounding of their sum";
  case Report::Skipping::Uniform:
    return "blocks whose total follows from a sum that is known";
  }
  llvm_unreachable("unknown reason");
}

static void printKernels(raw_ostream &os, const Report &report) {
  os << "\nKernels\n";
  for (auto [position, kernel] : llvm::enumerate(report.kernels)) {
    os << formatv("  {0}. {1}: {2} operations in ", position + 1,
                  formatLines(kernel.lines), formatQuantity(kernel.operations));
    if (kernel.isInLibrary)
      os << "cuBLAS";
    else
      os << formatv("{0}, {1} of scratch for each {2}",
                    formatTasks(report, kernel),
                    formatBytes(kernel.scratchBytes),
                    report.isForGpu ? "block" : "thread");
    if (kernel.strips != 1)
      os << formatv(", on each of {0:F0} strips", kernel.strips);
    if (kernel.partialBytes != 0)
      os << ", " << formatBytes(kernel.partialBytes) << " of partial results";
    if (kernel.skipBytes != 0)
      os << ", " << formatBytes(kernel.skipBytes) << " to leave out terms";
    os << "\n";
    if (kernel.expands)
      os << "     sums a series in place of its terms, if the data lets that "
            "be as accurate and faster\n";
    if (kernel.searches)
      os << "     sorts and searches its terms, if a sample shows that to be "
            "faster\n";
    for (Report::Skipping reason : kernel.skips)
      os << "     may skip " << describe(reason) << "\n";
    for (const Report::Buffer &buffer : kernel.writes)
      os << formatv(
          "     {0} {1}: {2}, {3}{4}\n", buffer.isResult ? "returns" : "stores",
          getName(report, buffer), formatType(buffer.shape, buffer.elementType),
          formatBytes(buffer.bytes),
          buffer.reason.empty() ? "" : ", because " + buffer.reason);
  }
}

std::string unmat::formatAsText(const Report &report) {
  std::string text;
  llvm::raw_string_ostream os(text);
  printInputs(os, report);
  printIntermediates(os, report);
  printTotals(os, report);
  printKernels(os, report);
  return text;
}
