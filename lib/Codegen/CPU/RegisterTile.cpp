//===- RegisterTile.cpp - How much of each loop one step covers -----------===//

#include "RegisterTile.h"

#include "VectorMemory.h"
#include "unmat/Codegen/Math/Passes.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::codegen;

/// The most vectors of partial results when the lanes are reduced. A lone sum
/// always has this many, so that its bits are the same in every body.
constexpr int64_t kPartials = 4;
constexpr int64_t kMaxVectors = 6;
constexpr int64_t kMaxUnroll = 12;
constexpr int64_t kMaxCopies = 64;
/// Instructions in one step, beyond which compiling costs more than it gains.
constexpr double kMaxStepSize = 320;
/// The cycles that a group of alternating polynomials loses for each step.
constexpr double kChainWait = 0.3;
/// The size assumed for a loop with no bound, or a larger one.
constexpr int64_t kLongLoop = 960;

unsigned RegisterTile::getDepth(LoopSet loops) const {
  unsigned depth = nest.size();
  while (depth > 0 && !(loops & only(nest[depth - 1])))
    --depth;
  return depth;
}

int64_t RegisterTile::countCopies(LoopSet loops) const {
  int64_t copies = 1;
  for (auto [loop, count] : llvm::enumerate(unroll))
    if (loops & only(loop))
      copies *= count;
  return copies;
}

std::optional<unsigned> codegen::findTransposedLoop(const Access &access,
                                                    LoopSet laneLoop) {
  ArrayRef<Value> strides = access.position.strides;
  if (!(access.stridedLoops & laneLoop) || (access.termLoops & laneLoop) ||
      access.guard || isOneInteger(strides.back()))
    return std::nullopt;
  for (auto [loop, stride] : llvm::enumerate(strides))
    if (isOneInteger(stride) && !(access.termLoops & only(loop)))
      return loop;
  return std::nullopt;
}

namespace {

/// Instructions, by the unit that runs them.
struct Work {
  double arithmetic = 0, memory = 0;
};

/// Estimates the cycles of a whole tile op, on a core that starts two vector
/// operations and two accesses in each.
class CostModel {
public:
  CostModel(const TileGraph &graph, const Target &target,
            const RegisterTile &tile)
      : graph(graph), target(target), tile(tile) {}

  double estimate() const;

private:
  double countCopies(LoopSet loops) const;
  double countSteps(unsigned depth) const;
  double countRegisters(const Node &node) const;
  double countLiveCopies(LoopSet loops) const;
  bool crowdsCacheSet(const Access &access) const;
  Work getWork(const Access &access) const;
  Work getWork(const Node &node) const;
  double estimateSpills(unsigned part) const;
  double estimateLatency() const;

  const TileGraph &graph;
  const Target &target;
  const RegisterTile &tile;
};

} // namespace

double CostModel::countCopies(LoopSet loops) const {
  return static_cast<double>(tile.countCopies(loops));
}

/// How often code inside `depth` loops runs.
double CostModel::countSteps(unsigned depth) const {
  double steps = 1;
  for (unsigned loop : ArrayRef(tile.nest).take_front(depth)) {
    int64_t size = std::min(graph.loops[loop].bound, kLongLoop);
    int64_t covered = tile.unroll[loop] * tile.getStep(loop);
    int64_t full = size / covered, left = size % covered;
    // A remainder is less efficient than a full step, the more so if masked.
    double part = static_cast<double>(left + 1) / static_cast<double>(covered);
    if (only(loop) == tile.laneLoop)
      part = 1;
    steps *= static_cast<double>(full) + (left == 0 ? 0 : part);
  }
  return steps;
}

double CostModel::countRegisters(const Node &node) const {
  if (!(node.loops & tile.laneLoop))
    return 1;
  return static_cast<double>(llvm::divideCeilSigned(
      getStorageBytes(node.type) * tile.lanes, target.vectorBytes));
}

/// A value that an unrolled loop shares stays live while that loop's copies
/// run, once for each copy of the loops inside.
double CostModel::countLiveCopies(LoopSet loops) const {
  LoopSet inner = graph.getAllLoops();
  for (unsigned loop : tile.order) {
    inner &= ~only(loop);
    if (tile.unroll[loop] > 1 && !(loops & only(loop)))
      return countCopies(loops & inner);
  }
  return 0;
}

/// Whether the copies of `access` read more lines of one set of the first-level
/// cache than it holds.
bool CostModel::crowdsCacheSet(const Access &access) const {
  int64_t lines = 1;
  for (auto [stride, unroll] :
       llvm::zip(access.position.strides, tile.unroll)) {
    int64_t elements = getConstantIntValue(stride).value_or(0);
    if (elements != 0 &&
        elements % (Target::kCacheWayBytes / getStorageBytes(access.element)) ==
            0)
      lines *= unroll;
  }
  return lines > Target::kCacheWays;
}

Work CostModel::getWork(const Access &access) const {
  auto lanes = static_cast<double>(tile.lanes);
  if (!(access.getLoops() & tile.laneLoop))
    return {0, crowdsCacheSet(access) ? 4.0 : 1.0};
  std::optional<unsigned> loop = findTransposedLoop(access, tile.laneLoop);
  if (loop && tile.unroll[*loop] > 1) {
    // A row of an odd length takes one access for each power of two in it.
    auto width = static_cast<uint64_t>(tile.unroll[*loop]);
    double used = std::min(static_cast<double>(width), 8.0);
    return {3, lanes * llvm::popcount(width) / used};
  }
  Value stride = access.position.strides.back();
  if ((access.termLoops & tile.laneLoop) ||
      !VectorMemory::isShortStride(stride))
    return {lanes, 2 * lanes};
  if (!isOneInteger(stride))
    return {2, 8};
  // Caches favour long runs.
  return {0, 1 + (0.5 / countCopies(tile.laneLoop))};
}

Work CostModel::getWork(const Node &node) const {
  if (node.kind == Node::Kind::Load)
    return getWork(graph.reads[node.number]);
  return {static_cast<double>(countInstructions(node)) * countRegisters(node),
          0};
}

/// The extra accesses in each innermost step for want of registers.
double CostModel::estimateSpills(unsigned part) const {
  unsigned innermost = tile.nest.size();
  // Values that change must be stored and read again; the others only read.
  double changing = 0, fixed = 0, temporaries = 0;
  for (const Output &output : graph.outputs)
    if (part == 0)
      changing += countCopies(output.access.getLoops() | tile.laneLoop) *
                  countRegisters(graph.nodes[output.carried]);

  // The values of interleaved copies are all live at once. The operands that
  // they share are live only briefly.
  bool interleaves =
      tile.fission.chainLength != 0 && part + 1 == tile.fission.count;
  if (interleaves)
    changing += countCopies(graph.getAllLoops()) *
                static_cast<double>(tile.fission.chainValues);

  DenseSet<NodeId> counted;
  DenseSet<OperationName> expanded;
  double briefest = 0;
  for (auto [id, node] : llvm::enumerate(graph.nodes)) {
    if (node.uses == 0 || tile.getDepth(node.loops) != innermost ||
        !tile.fission.computes(id, part))
      continue;
    if (isExpanded(node)) {
      // The copies that alternate each need a few registers, and the rest one.
      double copies = countCopies(node.loops);
      temporaries =
          copies + (1.5 * std::min<double>(copies, kInterleavedCopies));
      fixed += expanded.insert(node.op->getName()).second ? 7 : 0;
    }
    for (NodeId operandId : node.operands) {
      const Node &operand = graph.nodes[operandId];
      if (operand.loops == node.loops) {
        if (operand.kind == Node::Kind::Compute)
          temporaries = std::max(temporaries, 1.0);
        continue;
      }
      if (!counted.insert(operandId).second)
        continue;
      double live = countLiveCopies(operand.loops) * countRegisters(operand);
      if (tile.getDepth(operand.loops) != innermost)
        fixed += countCopies(operand.loops) * countRegisters(operand);
      else if (!interleaves && (operand.kind != Node::Kind::Load || live > 1))
        changing += live;
      else
        briefest = 1;
    }
  }
  double spare = static_cast<double>(target.vectorRegisters) - changing -
                 temporaries - briefest;
  return spare < 0 ? fixed - (8 * spare) : std::max(0.0, fixed - spare);
}

/// The cycles of an innermost step that waits for its own last result.
double CostModel::estimateLatency() const {
  constexpr double kLatency = 5, kShortChain = 8;
  // A long chain overlaps little of the next step.
  double cycles = 3 * static_cast<double>(tile.fission.chainLength);
  for (const Output &output : graph.outputs) {
    LoopSet kept = output.access.getLoops();
    double chain = countCopies(~(kept | tile.laneLoop));
    // A sum that is wholly unrolled overlaps the next one only if it is short.
    if (tile.getDepth(kept) < tile.nest.size() || chain > kShortChain)
      cycles = std::max(cycles, kLatency * chain);
  }
  return cycles;
}

double CostModel::estimate() const {
  Work total;
  double size = 0, waits = 0;
  auto count = [&](Work work, LoopSet loops) {
    double copies = countCopies(loops);
    double runs = copies * countSteps(tile.getDepth(loops));
    total.arithmetic += work.arithmetic * runs;
    total.memory += work.memory * runs;
    size += (work.arithmetic + work.memory) * copies;
  };
  for (const Node &node : graph.nodes) {
    if (node.uses == 0)
      continue;
    Work work = getWork(node);
    count(work, node.loops);
    if (isExpanded(node))
      waits += kChainWait * work.arithmetic *
               std::max(countCopies(node.loops) / kInterleavedCopies, 1.0) *
               countSteps(tile.getDepth(node.loops));
  }
  for (const Output &output : graph.outputs)
    count(getWork(output.access), output.access.getLoops());

  double steps = countSteps(tile.nest.size());
  for (unsigned part : llvm::seq(tile.fission.count))
    total.memory += estimateSpills(part) * steps;
  double cycles = std::max(
      {total.arithmetic / 2, total.memory / 2, estimateLatency() * steps});
  cycles += waits;
  // Whatever is not the bottleneck still costs a little, and so does size.
  cycles += (0.1 * (total.memory + total.arithmetic)) + (0.25 * steps);
  // Without a reduction, memory soon sets the pace however long the step is.
  double sizeCost = size / (graph.reducedLoops != 0 ? 4000 : 400);
  // A dynamic loop that is unrolled needs more code for its remainders.
  for (auto [loop, unroll] : llvm::enumerate(tile.unroll))
    if (unroll > 1 && only(loop) != tile.laneLoop &&
        !graph.loops[loop].staticSize)
      sizeCost += 0.08;
  return cycles * (1 + sizeCost + std::max(0.0, size / kMaxStepSize - 1));
}

//===----------------------------------------------------------------------===//
// The search
//===----------------------------------------------------------------------===//

/// Floats set the width if there are any: indices beside them take two vectors.
static int64_t chooseLanes(const TileGraph &graph, const Target &target) {
  if (graph.loops.empty())
    return 1;
  LoopSet last = only(graph.loops.size() - 1);
  int64_t floatBytes = 0, storedBytes = 4;
  for (const Output &output : graph.outputs) {
    if (!(output.access.getLoops() & last) && !output.accumulates)
      return 1;
    storedBytes = std::max(storedBytes, getStorageBytes(output.access.element));
  }
  for (const Node &node : graph.nodes)
    if (node.uses != 0 && (node.loops & last) && isa<FloatType>(node.type))
      floatBytes =
          std::max<int64_t>({floatBytes, 4, getStorageBytes(node.type)});
  int64_t lanes = target.getLanes(floatBytes != 0 ? floatBytes : storedBytes);
  while (lanes > 1 && lanes / 2 >= graph.loops.back().bound)
    lanes /= 2;
  return lanes;
}

namespace {

class TileSearch {
public:
  TileSearch(const TileGraph &graph, const Target &target);
  RegisterTile run();

private:
  bool isWhole(unsigned loop) const;
  SmallVector<unsigned> findUnrollableLoops() const;
  void tryEvenUnrolls(ArrayRef<unsigned> loops, size_t next);
  void tryPartialUnrolls(ArrayRef<unsigned> loops);
  void tryVectorCounts();
  void tryTile();

  const TileGraph &graph;
  const Target &target;
  RegisterTile tile, best;
  std::optional<double> leastCycles;
};

} // namespace

static SmallVector<unsigned> moveToBack(ArrayRef<unsigned> loops,
                                        function_ref<bool(unsigned)> moves) {
  SmallVector<unsigned> front, back;
  for (unsigned loop : loops)
    (moves(loop) ? back : front).push_back(loop);
  front.append(back);
  return front;
}

/// The loop, other than the last, along which a tile without reductions had
/// better run innermost: the one that a tensor to be transposed is contiguous
/// along, or the rows of slabs.
static LoopSet findRunningLoop(const TileGraph &graph, LoopSet laneLoop) {
  SmallVector<const Access *> accesses;
  for (const Access &access : graph.reads)
    accesses.push_back(&access);
  for (const Output &output : graph.outputs)
    accesses.push_back(&output.access);
  LoopSet running = 0;
  for (const Access *access : accesses) {
    LoopSet rows = access->getLoops() & ~laneLoop;
    if (rows == 0 || rows == access->getLoops())
      continue;
    std::optional<unsigned> loop = findTransposedLoop(*access, laneLoop);
    if (loop && !isScratch(access->buffer))
      running = only(*loop);
    else if (!access->slab)
      return 0;
    else if (running == 0)
      running = llvm::bit_floor(rows);
  }
  return running;
}

TileSearch::TileSearch(const TileGraph &graph, const Target &target)
    : graph(graph), target(target) {
  unsigned count = graph.loops.size();
  tile.lanes = chooseLanes(graph, target);
  tile.laneLoop = tile.lanes > 1 ? only(count - 1) : 0;
  tile.unroll.assign(count, 1);
  LoopSet innermost = graph.reducedLoops != 0
                          ? graph.reducedLoops
                          : findRunningLoop(graph, tile.laneLoop);
  tile.order =
      moveToBack(llvm::to_vector(llvm::seq(count)),
                 [&](unsigned loop) { return (innermost & only(loop)) != 0; });
}

bool TileSearch::isWhole(unsigned loop) const {
  std::optional<int64_t> size = graph.loops[loop].staticSize;
  return size && *size <= tile.unroll[loop] * tile.getStep(loop);
}

/// Innermost first. Unrolling any reduced loop but the last would change the
/// order of its steps.
SmallVector<unsigned> TileSearch::findUnrollableLoops() const {
  constexpr size_t kMaxCandidates = 4;
  SmallVector<unsigned> loops;
  for (unsigned loop : llvm::reverse(tile.order)) {
    bool keepsOrder =
        !(graph.reducedLoops & only(loop)) || loop == tile.order.back();
    if (keepsOrder && only(loop) != tile.laneLoop &&
        graph.loops[loop].bound > 1 && loops.size() < kMaxCandidates)
      loops.push_back(loop);
  }
  return loops;
}

void TileSearch::tryTile() {
  if (tile.countCopies(graph.getAllLoops()) > kMaxCopies)
    return;
  tile.nest =
      moveToBack(tile.order, [&](unsigned loop) { return !isWhole(loop); });
  tile.fission = planFission(graph, tile);
  double cycles = CostModel(graph, target, tile).estimate();
  if (!leastCycles || cycles < *leastCycles) {
    leastCycles = cycles;
    best = tile;
  }
}

void TileSearch::tryVectorCounts() {
  if (!tile.laneLoop)
    return tryTile();
  // A dynamic loop fills all of a step's vectors, or takes them one by one.
  const TileGraph::Loop &loop = graph.loops.back();
  int64_t most = loop.staticSize
                     ? llvm::divideCeilSigned(loop.bound, tile.lanes)
                     : std::max<int64_t>(1, loop.bound / tile.lanes);
  bool isReduced = graph.reducedLoops & tile.laneLoop;
  most = std::min(most, isReduced ? kPartials : kMaxVectors);
  bool isLone = graph.reducedLoops == graph.getAllLoops();
  for (int64_t count = isReduced && isLone ? most : 1; count <= most; ++count) {
    tile.unroll.back() = count;
    tryTile();
  }
}

/// Unrolls at most one more loop, by any factor, since each such loop
/// multiplies the code by its remainders.
void TileSearch::tryPartialUnrolls(ArrayRef<unsigned> loops) {
  tryVectorCounts();
  for (unsigned loop : loops) {
    int64_t &unroll = tile.unroll[loop];
    if (unroll != 1)
      continue;
    for (unroll = 2; unroll <= std::min(graph.loops[loop].bound, kMaxUnroll);
         ++unroll)
      tryVectorCounts();
    unroll = 1;
  }
}

/// A short static loop may be unrolled whole or by half, with no remainder.
void TileSearch::tryEvenUnrolls(ArrayRef<unsigned> loops, size_t next) {
  if (tile.countCopies(~tile.laneLoop) > kMaxCopies)
    return;
  if (next == loops.size())
    return tryPartialUnrolls(loops);
  tryEvenUnrolls(loops, next + 1);
  const TileGraph::Loop &loop = graph.loops[loops[next]];
  if (!loop.staticSize || loop.bound > 16)
    return;
  int64_t &unroll = tile.unroll[loops[next]];
  unroll = loop.bound;
  tryEvenUnrolls(loops, next + 1);
  if (loop.bound >= 6 && loop.bound % 2 == 0) {
    unroll = loop.bound / 2;
    tryEvenUnrolls(loops, next + 1);
  }
  unroll = 1;
}

RegisterTile TileSearch::run() {
  tryEvenUnrolls(findUnrollableLoops(), 0);
  return best;
}

RegisterTile codegen::chooseRegisterTile(const TileGraph &graph,
                                         const Target &target) {
  return TileSearch(graph, target).run();
}
