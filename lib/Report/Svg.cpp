//===- Svg.cpp - A report as a picture ------------------------------------===//
//
// Two columns, before and after. In each, tensors go down a spine in the order
// that they are computed, with what they read on the left and words on the
// right.
//
//===----------------------------------------------------------------------===//

#include "Canvas.h"
#include "Wording.h"
#include "unmat/Analysis/Bytes.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::report;
using llvm::formatv;
using Fate = Report::Fate;

// In pixels, from the left of a column.
static constexpr double kReads = 104, kKernelLeft = 140, kSpine = 200,
                        kLabels = 260, kColumnWidth = 510;
static constexpr double kMargin = 20, kLineHeight = 15, kRowGap = 18;
static constexpr double kLargestSide = 96, kSmallestSide = 3;
// In characters.
static constexpr size_t kLabelLength = 40, kReadLength = 13, kTitleLength = 70;

// A long program shows its largest tensors and its costliest kernels.
static constexpr size_t kMaxIntermediates = 10, kMaxResults = 3,
                        kMaxKernels = 6, kMaxRowsOfKind = 4;

namespace {

/// A square with words beside it.
struct Item {
  std::string name;
  double bytes;
  StringRef style;
  SmallVector<std::string, 3> notes = {};
};

/// Where an item was drawn.
struct Spot {
  double y, side;
};

class Column {
public:
  Column(Canvas &canvas, const Report &report, double left)
      : canvas(canvas), report(report), left(left) {
    for (const Report::Tensor &tensor : report.tensors)
      if (!tensor.isView)
        largestBytes = std::max(largestBytes, tensor.bytes);
  }

  void drawWritten(ArrayRef<unsigned> shown);
  void drawPlanned(ArrayRef<unsigned> shown);

  double y = kMargin;

private:
  /// The fourth root keeps 8 MB visible beside 275 GB.
  double getSide(double bytes) const {
    double share = std::min(bytes / largestBytes, 1.0);
    return std::max(kLargestSide * std::sqrt(std::sqrt(share)), kSmallestSide);
  }

  Item describe(unsigned position, StringRef style) const;
  Item describe(const Report::Buffer &buffer) const;
  void drawHeading(StringRef title, Report::Totals totals);
  void drawRemark(const Twine &text);
  Spot drawRow(const Item &item, ArrayRef<Item> reads = {});
  double getHeight(ArrayRef<Item> reads) const;
  void drawReads(ArrayRef<Item> reads, double middle, double arrowEnd);
  void drawStep(Spot from, Spot to, StringRef style);
  void drawKernel(unsigned position, ArrayRef<unsigned> shown);
  void drawEliminated(ArrayRef<unsigned> shown);

  Canvas &canvas;
  const Report &report;
  double left, largestBytes = 1;
};

} // namespace

/// Breaks `text` between words, into lines that fit a label.
static void appendWrapped(SmallVectorImpl<std::string> &lines, StringRef text) {
  while (!text.empty()) {
    size_t end = text.size() <= kLabelLength
                     ? text.size()
                     : text.take_front(kLabelLength + 1).rfind(' ');
    lines.push_back(text.substr(0, end).str());
    text = text.substr(end).ltrim();
  }
}

Item Column::describe(unsigned position, StringRef style) const {
  const Report::Tensor &tensor = report.tensors[position];
  return {getName(report, position), tensor.bytes, style};
}

Item Column::describe(const Report::Buffer &buffer) const {
  bool isInput =
      buffer.tensor && report.tensors[*buffer.tensor].fate == Fate::Input;
  StringRef style = isInput ? "input" : "stored";
  Item item = {getName(report, buffer), buffer.bytes,
               buffer.isResult ? "result" : style};
  item.notes.push_back(formatType(buffer.shape, buffer.elementType));
  if (!buffer.reason.empty())
    appendWrapped(item.notes, "stored: " + buffer.reason);
  return item;
}

void Column::drawHeading(StringRef title, Report::Totals totals) {
  canvas.drawText({left, y + 16}, title, "title", kTitleLength);
  canvas.drawText({left, y + 38},
                  formatv("{0} at the peak, {1} operations",
                          formatBytes(totals.peakBytes),
                          formatQuantity(totals.operations))
                      .str(),
                  "total", kTitleLength);
  y += 62;
}

void Column::drawRemark(const Twine &text) {
  canvas.drawText({left + kLabels, y + 6}, text.str(), "note", kLabelLength);
  y += kLineHeight + kRowGap / 2;
}

double Column::getHeight(ArrayRef<Item> reads) const {
  double height = 0;
  for (const Item &read : reads.take_front(kMaxRowsOfKind))
    height += std::max(getSide(read.bytes), 2 * kLineHeight) + 6;
  return height + (reads.size() > kMaxRowsOfKind ? kLineHeight : 0);
}

void Column::drawReads(ArrayRef<Item> reads, double middle, double arrowEnd) {
  double top = middle - getHeight(reads) / 2;
  for (const Item &read : reads.take_front(kMaxRowsOfKind)) {
    double height = getHeight(read), side = getSide(read.bytes);
    double centre = top + height / 2, right = left + kReads;
    // A large square leaves no room beside it, but has room inside.
    bool isWide = side > kLargestSide / 2;
    double words = isWide ? right - 4 : right - side - 6;
    canvas.drawSquare({right - side / 2, centre}, side, read.style);
    canvas.drawText({words, centre - 2}, read.name, "name end", kReadLength);
    canvas.drawText({words, centre + 12}, formatBytes(read.bytes),
                    isWide ? "end" : "note end", kReadLength);
    double arrival =
        arrowEnd <= kKernelLeft ? centre : middle + (centre - middle) / 4;
    canvas.drawLine({right + 3, centre}, {left + arrowEnd - 2, arrival},
                    "arrow");
    top += height;
  }
  if (reads.size() > kMaxRowsOfKind)
    canvas.drawText({left + kReads, top + 11},
                    formatv("{0} more", reads.size() - kMaxRowsOfKind).str(),
                    "note end", kReadLength);
}

Spot Column::drawRow(const Item &item, ArrayRef<Item> reads) {
  double side = item.style == "view" ? 10 : getSide(item.bytes);
  double words = kLineHeight * static_cast<double>(item.notes.size() + 1);
  double height = std::max({side, words, getHeight(reads)});
  double middle = y + height / 2, baseline = middle - words / 2 + 11;
  canvas.drawSquare({left + kSpine, middle}, side, item.style);
  canvas.drawText({left + kLabels, baseline},
                  formatBytes(item.bytes) + " · " + item.name, "name",
                  kLabelLength - 6);
  for (const std::string &note : item.notes)
    canvas.drawText({left + kLabels, baseline += kLineHeight}, note, "note",
                    kLabelLength);
  drawReads(reads, middle, kSpine - side / 2);
  y += height + kRowGap;
  return {middle, side};
}

void Column::drawStep(Spot from, Spot to, StringRef style) {
  canvas.drawLine({left + kSpine, from.y + from.side / 2 + 2},
                  {left + kSpine, to.y - to.side / 2 - 2}, style);
}

/// For each tensor, the nearest inputs and shown tensors that it comes from.
static std::vector<SmallVector<unsigned>>
findSources(const Report &report, ArrayRef<unsigned> shown) {
  constexpr size_t kMaxSources = 8;
  std::vector<SmallVector<unsigned>> sources;
  for (const Report::Tensor &tensor : report.tensors) {
    SmallVector<unsigned> own;
    for (unsigned operand : tensor.operands) {
      if (report.tensors[operand].op.empty() ||
          llvm::is_contained(shown, operand))
        own.push_back(operand);
      else
        llvm::append_range(own, sources[operand]);
    }
    llvm::sort(own);
    own.erase(llvm::unique(own), own.end());
    sources.emplace_back(ArrayRef(own).take_back(kMaxSources));
  }
  return sources;
}

void Column::drawWritten(ArrayRef<unsigned> shown) {
  drawHeading("As written", report.before);
  std::vector<SmallVector<unsigned>> sources = findSources(report, shown);
  DenseMap<unsigned, Spot> spots;
  for (auto [row, position] : llvm::enumerate(shown)) {
    const Report::Tensor &tensor = report.tensors[position];
    StringRef style = tensor.isView ? "view" : "stored";
    Item item =
        describe(position, tensor.fate == Fate::Result ? "result" : style);
    item.notes = {formatType(tensor.shape, tensor.elementType) +
                      (tensor.isView ? ", a view" : ""),
                  tensor.op};
    if (tensor.line != 0)
      item.notes.back() += ", " + formatLines(tensor.line);
    SmallVector<Item> inputs;
    for (unsigned source : sources[position])
      if (!spots.contains(source))
        inputs.push_back(describe(source, "input"));
    Spot spot = drawRow(item, inputs);

    for (unsigned source : sources[position]) {
      if (!spots.contains(source))
        continue;
      Spot from = spots[source];
      bool isDirect = llvm::is_contained(tensor.operands, source);
      if (source == shown[row - 1])
        drawStep(from, spot, isDirect ? "arrow" : "arrow skips");
      else
        canvas.drawArc(
            {left + kSpine - from.side / 2 - 2, from.y + from.side / 4},
            {left + kSpine - spot.side / 2 - 2, spot.y - spot.side / 4},
            left + kReads + 8);
    }
    spots[position] = spot;
  }
  size_t computed = llvm::count_if(report.tensors, [](const Report::Tensor &t) {
    return t.fate != Fate::Input;
  });
  if (computed > shown.size())
    drawRemark("not drawn: " +
               formatCount(computed - shown.size(), "other tensor"));
}

void Column::drawKernel(unsigned position, ArrayRef<unsigned> shown) {
  const Report::KernelSummary &kernel = report.kernels[position];
  double top = y;
  canvas.drawText({left + kKernelLeft + 12, y + 20},
                  formatv("Kernel {0} · {1} · {2}", position + 1,
                          formatTasks(report, kernel),
                          formatLines(kernel.lines))
                      .str(),
                  "name", kLabelLength + 10);
  y += 34;

  auto ghosts = llvm::filter_to_vector(shown, [&](unsigned tensor) {
    return report.tensors[tensor].fate == Fate::Streamed &&
           llvm::is_contained(report.tensors[tensor].kernels, position);
  });
  std::optional<Spot> previous;
  for (unsigned ghost : keepLargest(report, ghosts, kMaxRowsOfKind)) {
    const Report::Tensor &tensor = report.tensors[ghost];
    Item item = describe(ghost, "ghost");
    item.notes = {"streamed in tiles of " + formatShape(tensor.tile),
                  formatComputation(tensor)};
    Spot spot = drawRow(item);
    double share = llvm::product_of(tensor.tile, 1.0) /
                   std::max(llvm::product_of(tensor.shape, 1.0), 1.0);
    double side = getSide(tensor.bytes * share), inset = (spot.side - side) / 2;
    canvas.drawSquare({left + kSpine - inset, spot.y - inset}, side, "tile");
    if (previous)
      drawStep(*previous, spot, "arrow");
    previous = spot;
  }
  for (const auto &buffer :
       ArrayRef(kernel.writes).take_front(kMaxRowsOfKind)) {
    Spot spot = drawRow(describe(buffer));
    if (previous)
      drawStep(*std::exchange(previous, std::nullopt), spot, "arrow");
  }
  auto countHidden = [](size_t count) {
    return count - std::min(count, kMaxRowsOfKind);
  };
  if (size_t hidden =
          countHidden(ghosts.size()) + countHidden(kernel.writes.size()))
    drawRemark("not drawn: " + formatCount(hidden, "other tensor"));

  auto reads =
      llvm::map_to_vector(kernel.reads, [&](const Report::Buffer &read) {
        Item item = describe(read);
        if (read.isStep)
          item.name = getName(report, *read.tensor) + " step";
        return item;
      });
  y = std::max(y - kRowGap / 2, top + getHeight(reads));
  canvas.drawBackdrop({left + kKernelLeft, top}, kColumnWidth - kKernelLeft,
                      y - top, "kernel");
  drawReads(reads, (top + y) / 2, kKernelLeft);
  y += kRowGap;
}

void Column::drawEliminated(ArrayRef<unsigned> shown) {
  for (unsigned position : shown) {
    const Report::Tensor &tensor = report.tensors[position];
    if (tensor.fate != Fate::Eliminated || tensor.isView)
      continue;
    Item item = describe(position, "gone");
    appendWrapped(item.notes, "never built: " + tensor.reason);
    Spot spot = drawRow(item);
    double x = left + kSpine, half = spot.side / 2;
    for (double sign : {-1, 1})
      canvas.drawLine({x - half, spot.y - sign * half},
                      {x + half, spot.y + sign * half}, "gone");
  }
}

void Column::drawPlanned(ArrayRef<unsigned> shown) {
  drawHeading("As planned", report.after);
  auto kernels = llvm::to_vector(llvm::seq<unsigned>(report.kernels.size()));
  llvm::sort(kernels, [&](unsigned lhs, unsigned rhs) {
    return std::pair(-report.kernels[lhs].operations, lhs) <
           std::pair(-report.kernels[rhs].operations, rhs);
  });
  kernels.truncate(std::min(kernels.size(), kMaxKernels));
  llvm::sort(kernels);
  for (unsigned position : kernels)
    drawKernel(position, shown);
  if (size_t hidden = report.kernels.size() - kernels.size())
    drawRemark("not drawn: " + formatCount(hidden, "other kernel"));
  drawEliminated(shown);
}

/// Returns where the picture ends.
static double drawLegend(Canvas &canvas, const Report &report, double top) {
  double x = kMargin;
  for (auto [style, meaning] : {std::pair("input", "input"),
                                {"stored", "in memory"},
                                {"view", "view"},
                                {"ghost", "streamed"},
                                {"tile", "one tile"},
                                {"gone", "never built"},
                                {"result", "result"}}) {
    canvas.drawSquare({x + 6, top + 18}, 12, style);
    canvas.drawText({x + 18, top + 22}, meaning, "note", kLabelLength);
    x += 40 + 6 * static_cast<double>(StringRef(meaning).size());
  }
  std::string caption = formatv(
      "A square's side is the fourth root of its bytes: twice as wide is 16 "
      "times as large. Peaks count results but not inputs. For {0}{1}.",
      formatOptions(report),
      report.areSizesAssumed ? ", at assumed sizes" : "");
  canvas.drawText({kMargin, top + 44}, caption, "note", 180);
  return top + 60;
}

std::string unmat::formatAsSvg(const Report &report) {
  auto isLarge = [](const Report::Tensor &tensor) { return tensor.isLarge; };
  auto isResult = [](const Report::Tensor &tensor) {
    return tensor.fate == Fate::Result;
  };
  SmallVector<unsigned> shown =
      keepLargest(report, selectTensors(report, isLarge), kMaxIntermediates);
  shown.append(
      keepLargest(report, selectTensors(report, isResult), kMaxResults));
  llvm::sort(shown);

  constexpr double kMiddle = kColumnWidth + kMargin;
  constexpr double kWidth = 2 * kMiddle + kMargin;
  Canvas canvas;
  Column before(canvas, report, kMargin);
  Column after(canvas, report, kMiddle + kMargin);
  before.drawWritten(shown);
  after.drawPlanned(shown);
  double bottom = std::max(before.y, after.y);
  canvas.drawLine({kMiddle, kMargin}, {kMiddle, bottom}, "rule");
  canvas.drawLine({kMargin, bottom}, {kWidth - kMargin, bottom}, "rule");
  double height = drawLegend(canvas, report, bottom);
  return canvas.finish(kWidth, std::ceil(height),
                       "@" + report.entry + ", as written and as planned");
}
