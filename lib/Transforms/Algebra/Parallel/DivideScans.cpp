//===- DivideScans.cpp - A long scan as many short ones -------------------===//
//
// With the axis cut into chunks, t = c * n + i, and likewise for other
// combiners:
//
//   total(c)  = sum_i f(c, i)
//   before(c) = the sum of total(d) over d < c        a scan, divided in turn
//   S(c, i)   = before(c) + the sum of f(c, j) over j <= i
//
// The chunks are rows, which threads can share. Only totals are stored: the
// terms are computed twice, and the scan's readers take it in the same chunks.
//
//===----------------------------------------------------------------------===//

#include "../Combiners.h"
#include "Reindexer.h"
#include "Rules.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "unmat/Analysis/Policy.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

namespace {

class ScanDivider {
public:
  ScanDivider(Graph &graph, const Target &target)
      : graph(graph), target(target) {}

  void run();

private:
  /// An index, and the length of its chunks.
  struct Cut {
    Expr index;
    int64_t length;
  };

  std::optional<int64_t> chooseLength(const Formula &scan);
  std::optional<Cut> findCut(Expr read) const;
  Exprs join(Exprs parts, Expr index, const Chunks &chunks);
  Exprs defineScan(const Formula &scan);
  Exprs divide(const Formula &scan, int64_t length);
  Exprs getEarlier(Formula totals, const Chunks &chunks);
  Exprs mergeShifted(const Formula &scan, ArrayRef<Expr> own,
                     const Chunks &chunks);
  std::optional<Formula> pad(Formula formula, Expr index, const Chunks &chunks);
  Exprs follow(const Formula &reader, Cut cut);
  Exprs rewrite(const Formula &formula);
  void writeInChunks(Output &output);

  Graph &graph;
  const Target &target;
  /// The maps that only read a value in chunks: which of their parameters is
  /// cut, and into what length.
  DenseMap<const Definition *, std::pair<size_t, int64_t>> joins;
};

} // namespace

/// A chunk's product starts from 1, so it may overflow where the running one is
/// small or 0. And copies of a repeated scan must add their terms alike.
static bool mayDivide(const Formula &scan) {
  return !scan.roundsTerms() ||
         (scan.combiner != Combiner::Product && !hasCopies(scan.pin));
}

/// Nothing if the scan is short, or has rows enough.
std::optional<int64_t> ScanDivider::chooseLength(const Formula &scan) {
  Expr along = scan.placed.front();
  double terms = graph.estimate(along);
  double rows = graph.estimate(subtract(scan.getKept(), along));
  // Dividing computes the terms twice, so it pays only for a long scan with too
  // few rows to fill the machine.
  bool pays = target.isGpu() ? terms > policy::kGpuScanSteps &&
                                   8 * rows <= getWantedRows(target)
                             : terms >= policy::kFusedElements &&
                                   rows < static_cast<double>(target.cores);
  if (!pays || !mayDivide(scan) || !scan.operands.front()->uses(along))
    return std::nullopt;
  double ideal =
      std::max(terms * rows / getWantedRows(target), policy::kScanChunk);
  // Where the totals can be few, they need no chunks of their own.
  if (target.isGpu() && terms <= policy::kGpuScanSteps * policy::kGpuScanSteps)
    ideal = std::max(ideal, (2 * terms - 1) / policy::kGpuScanSteps);
  auto length =
      static_cast<int64_t>(llvm::bit_floor(static_cast<uint64_t>(ideal)));
  // Exact chunks need no guards, and can be written in place.
  if (std::optional<int64_t> extent = along->extent->getInteger())
    for (int64_t step = 0; step <= std::min<int64_t>(length, 1 << 16); ++step)
      for (int64_t other : {length + step, length - (step / 2)})
        if (*extent % other == 0)
          return other;
  return length;
}

std::optional<ScanDivider::Cut> ScanDivider::findCut(Expr read) const {
  auto found = joins.find(read->source);
  if (found == joins.end() || !graph.isWhole(read))
    return std::nullopt;
  return Cut{read->operands[found->second.first], found->second.second};
}

/// Returns `parts`, which are in chunks, in terms of `index` again.
Exprs ScanDivider::join(Exprs parts, Expr index, const Chunks &chunks) {
  Expr length = chunks.inner->extent;
  auto [chunk, offset] = graph.divide(index, length);
  for (Expr &part : parts) {
    part = graph.store(graph.substitute(
        graph.store(part), {chunks.outer, chunks.inner}, {chunk, offset}));
    const Expr *place = llvm::find(part->operands, index);
    if (part->source && place != part->operands.end())
      joins[part->source] = {place - part->operands.begin(),
                             *length->getInteger()};
  }
  return parts;
}

Exprs ScanDivider::defineScan(const Formula &scan) {
  std::optional<int64_t> length = chooseLength(scan);
  return length ? divide(scan, *length) : graph.define(scan);
}

/// What a scan of `totals` along the chunks gives just before each chunk.
Exprs ScanDivider::getEarlier(Formula totals, const Chunks &chunks) {
  totals.placed = {chunks.outer};
  bool isReversed = totals.scan == Formula::Scan::Reversed;
  Expr last = graph.add(chunks.outer, graph.position(isReversed ? 1 : -1));
  Expr exists =
      graph.compare(arith::CmpIPredicate::ult, last, chunks.outer->extent);
  Exprs results = defineScan(totals);
  for (auto [number, result] : llvm::enumerate(results)) {
    bool isShiftedSum = totals.combiner == Combiner::ShiftedSum && number == 0;
    if (findCut(result))
      result = graph.open(result);
    result = graph.store(
        graph.branch(exists, graph.substitute(result, chunks.outer, last),
                     isShiftedSum ? graph.number(0, result->type)
                                  : getIdentity(graph, totals)));
  }
  return results;
}

/// With m = max(m1, m2):  sum = sum1 * exp(m1 - m) + sum2 * exp(m2 - m).
Exprs ScanDivider::mergeShifted(const Formula &scan, ArrayRef<Expr> own,
                                const Chunks &chunks) {
  Expr zero = graph.number(0, scan.getType());
  // A scan drops the terms whose weight has vanished, and a reduction does not,
  // so a chunk's total is the last element of its scan.
  Expr end = scan.scan == Formula::Scan::Reversed
                 ? graph.position(0)
                 : graph.add(chunks.inner->extent, graph.position(-1));
  Expr isLast = graph.compare(arith::CmpIPredicate::eq, chunks.inner, end);
  Expr total = graph.define(
      Formula::sum(graph.select(isLast, own[0], zero), chunks.inner))[0];
  Expr shift =
      graph.define({Combiner::Max, false, {own[1]}, {chunks.inner}, {}})[0];
  Formula totals = {scan.combiner, false, {shift, total}, {}, {}, scan.scan};
  Exprs before = getEarlier(totals, chunks);

  Expr next = graph.store(graph.apply<arith::MaximumFOp>({before[1], own[1]}));
  auto getWeight = [&](Expr exponent) {
    return graph.apply<math::ExpOp>(
        graph.apply<arith::SubFOp>({exponent, next}));
  };
  Expr weight = getWeight(before[1]);
  Expr earlier =
      graph.select(graph.compare(arith::CmpFPredicate::OEQ, weight, zero), zero,
                   graph.multiply(before[0], weight));
  // A sum of exponentials alone keeps a NaN for good.
  if (scan.operands.size() == 1) {
    Expr isNaN = graph.compare(arith::CmpFPredicate::UNO, total, total);
    totals.combiner = Combiner::Sum;
    totals.operands = {graph.select(isNaN, total, zero)};
    earlier = graph.add(earlier, getEarlier(totals, chunks)[0]);
  }
  return {graph.add(earlier, graph.multiply(own[0], getWeight(own[1]))), next};
}

/// `formula` in chunks of an index that it merges, with terms beyond the end
/// that change nothing.
std::optional<Formula> ScanDivider::pad(Formula formula, Expr index,
                                        const Chunks &chunks) {
  Reindexer reindexer(graph, index, chunks);
  if (chunks.areExact())
    return reindexer.rewrite(formula);
  size_t positions = formula.isScatter() ? formula.placed.size() : 0;
  bool isShifted = formula.combiner == Combiner::ShiftedSum;
  if (isShifted && !formula.operands.front()->uses(index))
    return std::nullopt;
  // Only a sum of zeros times zeros is sure to be its identity.
  ArrayRef<Expr> factors = ArrayRef(formula.operands).drop_back(positions);
  if (!isShifted && (formula.combiner != Combiner::Sum ||
                     !llvm::all_of(factors, [&](Expr factor) {
                       return factor->uses(index);
                     }))) {
    Expr term = graph.multiply(factors);
    formula.operands.erase(formula.operands.begin() + 1, factors.end());
    formula.operands.front() = term;
  }
  Expr identity = getIdentity(graph, formula);
  for (auto [number, operand] : llvm::enumerate(formula.operands))
    operand = reindexer.rewrite(
        operand, number == 0 ? identity : graph.number(0, operand->type));
  return formula;
}

Exprs ScanDivider::divide(const Formula &scan, int64_t length) {
  Expr along = scan.placed.front();
  Chunks chunks = Chunks::ofLength(graph, along->extent, length);
  std::optional<Formula> terms = pad(scan, along, chunks);
  if (!terms)
    return {};
  terms->placed = {chunks.inner};
  Exprs own = graph.define(*terms);
  if (scan.combiner == Combiner::ShiftedSum)
    return join(mergeShifted(scan, own, chunks), along, chunks);

  Formula totals = scan;
  totals.operands = graph.define(
      {scan.combiner, scan.isUnsigned, terms->operands, {chunks.inner}, {}});
  Expr before = getEarlier(totals, chunks)[0];
  return join({combine(graph, scan, before, own[0])}, along, chunks);
}

/// Has `reader` take an index in the chunks of a value that it reads.
Exprs ScanDivider::follow(const Formula &reader, Cut cut) {
  if (llvm::is_contained(reader.placed, cut.index))
    return reader.isScan() && mayDivide(reader) ? divide(reader, cut.length)
                                                : Exprs();
  Chunks chunks = Chunks::ofLength(graph, cut.index->extent, cut.length);
  const Expr *reduced = llvm::find(reader.reduced, cut.index);
  if (reduced == reader.reduced.end()) {
    if (reader.isScatter())
      return {};
    return join(
        graph.define(Reindexer(graph, cut.index, chunks).rewrite(reader)),
        cut.index, chunks);
  }

  // Positions count the padding, unless it comes last.
  bool hasPositions =
      !isPlain(*reader.combiner) && reader.combiner != Combiner::ShiftedSum;
  if (hasPositions && reduced != reader.reduced.begin() && !chunks.areExact())
    return {};
  if (reader.roundsTerms() && hasCopies(reader.pin))
    return {};
  std::optional<Formula> padded = pad(reader, cut.index, chunks);
  if (!padded)
    return {};
  Expr *place = padded->reduced.begin() + (reduced - reader.reduced.begin());
  *place = chunks.inner;
  padded->reduced.insert(place, chunks.outer);
  return graph.define(*padded);
}

Exprs ScanDivider::rewrite(const Formula &formula) {
  std::optional<Cut> cut;
  double points = graph.estimate(formula.getIndices());
  walk(formula.operands, [&](Expr node) {
    // A reader that does more work than a small scan keeps its own indices.
    if (!cut && node->source &&
        graph.estimate(node->indices) >=
            std::min(points, policy::kStorableElements))
      cut = findCut(node);
    return !cut;
  });
  if (cut)
    return follow(formula, *cut);
  std::optional<int64_t> length =
      formula.isScan() ? chooseLength(formula) : std::nullopt;
  if (!length)
    return {};
  graph.remark(graph.loc, "this scan has few rows, so it runs in chunks");
  return divide(formula, *length);
}

void ScanDivider::writeInChunks(Output &output) {
  std::optional<Cut> cut = findCut(output.element);
  if (!cut)
    return;
  Chunks chunks = Chunks::ofLength(graph, cut->index->extent, cut->length);
  if (!chunks.areExact())
    return;
  output.element = Reindexer(graph, cut->index, chunks).rewrite(output.element);
  for (Exprs &dim : output.dims) {
    if (Expr *place = llvm::find(dim, cut->index); place != dim.end()) {
      *place = chunks.inner;
      dim.insert(place, chunks.outer);
    }
  }
}

void ScanDivider::run() {
  graph.replaceFromInputs(
      [&](const Formula &formula) { return rewrite(formula); });
  for (Output &output : graph.outputs)
    writeInChunks(output);
}

void algebra::divideScans(Graph &graph, const Target &target) {
  ScanDivider(graph, target).run();
}
