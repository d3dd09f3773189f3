//===- Json.cpp - A report for programs -----------------------------------===//

#include "llvm/Support/JSON.h"
#include "unmat/Report/Report.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::unmat;
using llvm::json::OStream;

/// Changes when a field goes away or changes its meaning. See docs/programs.md.
static constexpr int kVersion = 1;

static StringRef getFateName(Report::Fate fate) {
  switch (fate) {
  case Report::Fate::Input:
    return "input";
  case Report::Fate::Result:
    return "result";
  case Report::Fate::Stored:
    return "stored";
  case Report::Fate::Streamed:
    return "streamed";
  case Report::Fate::Eliminated:
    return "eliminated";
  }
  llvm_unreachable("unknown fate");
}

static void writeText(OStream &json, StringRef key, StringRef text) {
  json.attribute(key, text.empty() ? llvm::json::Value(nullptr) : text);
}

/// An integer, though it may not fit in 64 bits.
static void writeCount(OStream &json, StringRef key, double count) {
  json.attributeBegin(key);
  json.rawValue(
      llvm::formatv("{0}", llvm::format("%.0f", std::min(count, 1e308))).str());
  json.attributeEnd();
}

/// On one line.
template <typename Range>
static void writeIntegers(OStream &json, StringRef key, const Range &integers) {
  json.attributeBegin(key);
  json.rawValue(llvm::formatv("[{0}]", llvm::iterator_range(integers)).str());
  json.attributeEnd();
}

template <typename Element>
static void writeObjects(OStream &json, StringRef key,
                         const std::vector<Element> &elements,
                         void (*write)(OStream &, const Element &)) {
  json.attributeArray(key, [&] {
    for (const Element &element : elements)
      json.object([&] { write(json, element); });
  });
}

template <typename Sized>
static void writeSize(OStream &json, const Sized &sized) {
  writeIntegers(json, "shape", sized.shape);
  json.attribute("element_type", sized.elementType);
  writeCount(json, "bytes", sized.bytes);
}

static void writeTensor(OStream &json, const Report::Tensor &tensor) {
  writeText(json, "name", tensor.name);
  writeText(json, "op", tensor.op);
  writeText(json, "file", tensor.file);
  json.attribute("line",
                 tensor.line == 0 ? std::nullopt : std::optional(tensor.line));
  writeText(json, "source", tensor.source);
  writeSize(json, tensor);
  writeIntegers(json, "operands", tensor.operands);
  json.attribute("view", tensor.isView);
  json.attribute("large", tensor.isLarge);
  json.attribute("fate", getFateName(tensor.fate));
  writeText(json, "reason", tensor.reason);
  writeIntegers(json, "kernels", tensor.kernels);
  // The last bits are the rounding of mean tile sizes.
  json.attribute("times", std::round(tensor.times * 1024) / 1024);
  if (tensor.fate == Report::Fate::Streamed)
    writeIntegers(json, "tile", tensor.tile);
  else
    json.attribute("tile", nullptr);
  json.attribute("in_registers", tensor.isInRegisters);
}

static void writeBuffer(OStream &json, const Report::Buffer &buffer) {
  json.attribute("tensor", buffer.tensor);
  json.attribute("step", buffer.isStep);
  json.attribute("result", buffer.isResult);
  writeSize(json, buffer);
  writeText(json, "reason", buffer.reason);
}

static void writeKernel(OStream &json, const Report::KernelSummary &kernel) {
  writeIntegers(json, "lines", kernel.lines);
  writeCount(json, "operations", kernel.operations);
  writeCount(json, "tasks", kernel.tasks);
  writeCount(json, "strips", kernel.strips);
  json.attribute("cublas", kernel.isInLibrary);
  writeCount(json, "scratch_bytes", kernel.scratchBytes);
  writeCount(json, "partial_bytes", kernel.partialBytes);
  constexpr std::array kSkips = {"positions", "data",       "hidden",
                                 "beaten",    "negligible", "uniform"};
  json.attributeArray("skips", [&] {
    for (Report::Skipping reason : kernel.skips)
      json.value(kSkips[llvm::to_underlying(reason)]);
  });
  json.attribute("search", kernel.searches);
  json.attribute("series", kernel.expands);
  writeCount(json, "skip_bytes", kernel.skipBytes);
  writeObjects(json, "reads", kernel.reads, writeBuffer);
  writeObjects(json, "writes", kernel.writes, writeBuffer);
}

static void writeTotals(OStream &json, StringRef key, Report::Totals totals) {
  json.attributeObject(key, [&] {
    writeCount(json, "operations", totals.operations);
    writeCount(json, "peak_bytes", totals.peakBytes);
  });
}

std::string unmat::formatAsJson(const Report &report) {
  std::string text;
  llvm::raw_string_ostream os(text);
  OStream json(os, /*IndentSize=*/2);
  json.object([&] {
    json.attribute("version", kVersion);
    json.attribute("entry", report.entry);
    json.attribute("cpu", report.options.cpu);
    writeText(json, "budget", report.options.budget);
    json.attribute("strict", report.options.strict);
    json.attribute("sizes_assumed", report.areSizesAssumed);
    writeTotals(json, "before", report.before);
    writeTotals(json, "after", report.after);
    json.attributeObject("workspace", [&] {
      writeCount(json, "shared_bytes", report.sharedBytes);
      writeCount(json, "scratch_bytes", report.scratchBytes);
    });
    writeObjects(json, "tensors", report.tensors, writeTensor);
    writeObjects(json, "kernels", report.kernels, writeKernel);
  });
  return text + "\n";
}
