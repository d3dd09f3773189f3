//===- Placement.cpp - Registers or scratch, for each node ----------------===//

#include "unmat/Analysis/Policy.h"
#include "unmat/Planning/GpuSums.h"
#include "unmat/Planning/IndexClasses.h"
#include "unmat/Planning/Nest.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::unmat;
using Kind = Node::Kind;

AxisSet unmat::getScalarAxes(const Node &node) {
  if (node.kind == Kind::TopK)
    return node.sweeps;
  AxisSet axes;
  axes.insert(node.along);
  if (node.kind == Kind::Scatter)
    for (const Node *position : llvm::drop_begin(
             node.inputs, cast<ContractOp>(&*node.op).getNumFactors()))
      axes = axes | position->dims;
  return axes;
}

namespace {

class Placer {
public:
  explicit Placer(const Nest &nest)
      : nest(nest), placements(nest.group.nodes.size()),
        states(nest.group.nodes.size()) {}

  std::vector<Placement> run() {
    for (const auto &node : nest.group.nodes)
      weigh(*node);
    for (const Node *store : nest.stores)
      states[store->id].isNeeded = true;
    for (const auto &node : llvm::reverse(nest.group.nodes))
      if (states[node->id].isNeeded)
        place(*node);
    for (const Node *store : nest.stores)
      forward(*store);
    return std::move(placements);
  }

private:
  struct State {
    bool isNeeded = false;
    /// Whether a reader can take it only from a tile.
    bool needsTile = false;
    /// The axis along which each reader pairs its terms, or kNoAxis.
    llvm::SmallSetVector<int, 2> pairings;
    /// Whether an unrolled reduction reads it.
    bool isInUnrolled = false;
    /// Whether its terms are all pairs from operands with fewer axes.
    bool isOuter = false;
    /// The operations for one element, if all that can be is in registers.
    double weight = 0;
    /// The buffered nodes that read it, through nodes in registers.
    llvm::SmallSetVector<const Node *, 2> readers;
  };

  void weigh(const Node &node) {
    State &state = states[node.id];
    double weight = 0;
    for (const Node *input : node.inputs)
      weight = std::max(weight, states[input->id].weight);
    weight += node.work;
    state.isOuter =
        !node.inputs.empty() &&
        llvm::all_of(node.inputs, [&](const Node *input) {
          return input->dims != node.domain ||
                 (input->isPointwise() && states[input->id].isOuter);
        });
    if (node.kind == Kind::Reduce) {
      AxisSet reduced = node.domain - node.dims;
      double terms = nest.getTileVolume(reduced);
      weight *= terms;
      // An axis that is kept whole may be empty, yet its tile is at least 1.
      bool isFull = llvm::all_of(reduced.list(), [&](int axis) {
        const Axis &own = nest.group.axes[axis];
        return own.isStatic && own.size > 0;
      });
      placements[node.id].isUnrolled =
          isFull &&
          ((reduced | node.sweeps) & (nest.tiled | nest.group.strips))
              .empty() &&
          terms <= getMostUnrolledTerms(node) &&
          (weight <= policy::kUnrolledWork || reduced.empty()) &&
          (!reduced.contains(nest.schedule.lanes) || isOrdered(node) ||
           nest.target.isGpu());
    }
    state.weight =
        node.isPointwise() || placements[node.id].isUnrolled ? weight : 0;
  }

  /// Unrolled, a matrix of products or distances is fast only while the terms
  /// of one operand stay in registers.
  double getMostUnrolledTerms(const Node &node) const {
    auto half = static_cast<double>(nest.target.vectorRegisters) / 2;
    return states[node.id].isOuter ? std::min(half, policy::kFewTerms)
                                   : policy::kFewTerms;
  }

  bool isOrdered(const Node &node) const {
    return node.isRounded() &&
           !((node.domain - node.dims) & nest.schedule.ordered).empty();
  }

  /// Whether a scan or a scatter fills at most half a vector. Its terms are
  /// then better computed by an earlier tile op, with lanes along another axis.
  bool isSerial(const Node &node) const {
    return (node.kind == Kind::Scan ||
            (node.kind == Kind::Scatter && !nest.isAtomic())) &&
           nest.getTile(placements[node.id].lanes) * 2 <=
               nest.getLanes(node.type);
  }

  void place(const Node &node) {
    State &state = states[node.id];
    Placement &placement = placements[node.id];
    placement.isBuffered = isBuffered(node);
    if (state.pairings.size() == 1)
      placement.paired = state.pairings.front();
    if (placement.isBuffered && node.kind != Kind::Companion)
      placement.lanes = chooseLanes(node);
    for (const Node *reader : state.readers) {
      Placement &own = placements[reader->id];
      placement.isBroadcast |= !node.dims.contains(own.lanes);
      (placement.isBuffered ? own.reads : own.inlined).push_back(&node);
    }

    for (auto [position, input] : llvm::enumerate(node.inputs)) {
      State &read = states[input->id];
      read.isNeeded = true;
      int paired = getPairedAxis(nest, node);
      read.pairings.insert(paired);
      read.needsTile |=
          paired != kNoAxis || node.kind == Kind::TopK ||
          (isSerial(node) && read.weight > 1) ||
          (node.kind == Kind::Scatter && !nest.isAtomic() &&
           position >= cast<ContractOp>(&*node.op).getNumFactors());
      if (placement.isBuffered)
        read.readers.insert(&node);
      else
        read.readers.insert_range(state.readers);
      read.isInUnrolled |= placements[node.id].isUnrolled ||
                           (!placement.isBuffered && state.isInUnrolled);
    }
  }

  bool isBuffered(const Node &node) const {
    const State &state = states[node.id];
    if (node.kind == Kind::Store || state.needsTile ||
        !(node.isPointwise() || placements[node.id].isUnrolled))
      return true;
    // A widening stays in registers, so that shared memory and tensor cores get
    // the narrow value.
    if (nest.target.isGpu() && getWidenedType(node))
      return false;
    if (state.readers.size() > 1 && state.weight > 1)
      return true;
    return llvm::any_of(state.readers, [&](const Node *reader) {
      return isWorthATile(node, *reader);
    });
  }

  bool isWorthATile(const Node &node, const Node &reader) const {
    bool isReduction =
        !reader.isPointwise() && !placements[reader.id].isUnrolled;
    AxisSet missing = (isReduction ? reader.domain : reader.dims) - node.dims;
    bool isHoisted = !((reader.sweeps - node.uses) & nest.tiled).empty();
    double reuse = nest.getTileVolume(missing);
    if (nest.target.isGpu())
      return isWorthSharing(node, reader, reuse, isHoisted);
    // A register tile spans a few elements, and computes what they share once.
    bool isReused = isHoisted || reuse * 4 > static_cast<double>(
                                                 nest.target.vectorRegisters);
    if (node.kind != Kind::Load)
      return isReused && states[node.id].weight > 0;

    int lanes = placements[reader.id].lanes;
    if (!node.dims.contains(lanes))
      return isReduction && reuse >= policy::kPackedReuse &&
             hasManyRuns(node, reader);
    if (nest.getTile(lanes) == 1)
      return false;
    if (node.getFastAxis() == lanes)
      return reuse >= policy::kPackedReuse && node.dims.list().size() > 1;
    return isReused || isReduction || states[node.id].isInUnrolled;
  }

  /// `isWorthATile` for a GPU, where a tile lies in shared memory. Threads read
  /// global memory directly where they can do so along its contiguous axis.
  bool isWorthSharing(const Node &node, const Node &reader, double reuse,
                      bool isHoisted) const {
    // The threads of a scan lie across its axis.
    if (node.kind != Kind::Load)
      return (isHoisted || reuse > policy::kSharedReuse ||
              node.contiguous.contains(reader.along)) &&
             states[node.id].weight > 0;
    if (nest.getTileVolume(node.dims) == 1)
      return false;
    if (isHoisted || states[node.id].isInUnrolled ||
        getTensorCoreType(nest, reader))
      return true;
    int fast = node.getFastAxis();
    if (reader.kind == Kind::Store)
      return fast != reader.getFastAxis() && nest.getTile(fast) > 1 &&
             node.dims.contains(reader.getFastAxis());
    if (reader.isPointwise() || placements[reader.id].isUnrolled ||
        (reader.kind == Kind::Scatter && nest.isAtomic()))
      return false;
    return reuse * 2 > policy::kSharedReuse ||
           getScalarAxes(reader).contains(fast) ||
           (isOrdered(reader) && !reader.dims.contains(fast));
  }

  /// Whether a reduction that broadcasts `load` jumps between more distant rows
  /// than a cache set holds. Rows that are a power of two apart share one set.
  bool hasManyRuns(const Node &load, const Node &reader) const {
    int fast = load.getFastAxis();
    if (!reader.domain.contains(fast) ||
        (nest.group.axes[fast].isStatic && nest.group.axes[fast].size <= 64))
      return false;
    AxisSet inner = load.dims.without(fast) - reader.dims;
    if (!reader.dims.contains(fast))
      inner = inner - reader.domain;
    return nest.getTileVolume(inner) > Target::kCacheWays - 2;
  }

  /// The contiguous axis of the root that a product accumulates into, unless
  /// the matrix that the roots share has it too.
  int getInPlaceFastAxis(const Node &node) const {
    if (!nest.isFilledFirst(node) || node.kind != Kind::Reduce)
      return kNoAxis;
    for (const Node *store : nest.stores) {
      int fast = store->getFastAxis();
      if (store->inputs.front() == &node && fast != nest.rotating &&
          fast != nest.schedule.split)
        return fast;
    }
    return kNoAxis;
  }

  int chooseLanes(const Node &node) const {
    if (isSimpleTopK(nest.group, node) && !nest.target.isGpu() &&
        node.sweeps.contains(nest.schedule.lanes))
      return nest.schedule.lanes;
    AxisSet allowed = node.domain - getScalarAxes(node);
    if (placements[node.id].isUnrolled ||
        getPairedAxis(nest, node) != kNoAxis ||
        (isOrdered(node) && (!node.dims.empty() || node.isCopied())))
      allowed = node.dims;
    // Roots that reduce different axes may share a kernel, and no one lane axis
    // suits them all. So each takes the contiguous axis of its own result.
    if (int fast = getInPlaceFastAxis(node);
        allowed.contains(fast) &&
        nest.getTile(fast) >= nest.getLanes(node.type))
      return fast;
    // A loaded factor is paired along the order of its memory. If its product
    // wants other lanes, there are then half as many elements to transpose.
    if (placements[node.id].paired != kNoAxis && node.inputs.size() == 1 &&
        node.inputs.front()->kind == Kind::Load &&
        allowed.contains(node.inputs.front()->getFastAxis()))
      return node.inputs.front()->getFastAxis();
    // A tile is laid out along its lanes, which is how its reader wants it.
    for (const Node *reader : states[node.id].readers)
      if (node.isPointwise() &&
          allowed.contains(placements[reader->id].lanes) && !isSerial(*reader))
        return placements[reader->id].lanes;
    if (allowed.contains(nest.schedule.lanes))
      return nest.schedule.lanes;

    int best = kNoAxis;
    int64_t bestScore = 0;
    for (int axis : allowed.list()) {
      int64_t score = std::min(nest.getTile(axis), nest.getLanes(node.type)) *
                      (node.contiguous.contains(axis) ? 2 : 1) *
                      (node.dims.contains(axis) ? 3 : 2);
      if (score >= bestScore)
        std::tie(best, bestScore) = std::tie(axis, score);
    }
    return best;
  }

  /// Lets a reduction or a scan go straight into the root that `store` writes.
  void forward(const Node &store) {
    const Node &value = *store.inputs.front();
    Placement &placement = placements[value.id];
    // A GPU keeps the value in registers, and writes it coalesced at the end.
    bool isWrittenOnce =
        !nest.target.isGpu() &&
        (value.kind == Kind::Reduce || value.kind == Kind::Scan) &&
        !placement.isUnrolled && (value.sweeps & nest.tiled).empty() &&
        states[value.id].readers.size() == 1 &&
        (!value.dims.contains(placement.lanes) ||
         store.getFastAxis() == placement.lanes);
    if (isWrittenOnce || nest.isFilledFirst(value) ||
        accumulatesInPlace(&*store.op))
      placement.output = &store;
  }

  const Nest &nest;
  std::vector<Placement> placements;
  std::vector<State> states;
};

} // namespace

std::vector<Placement> unmat::placeNodes(const Nest &nest) {
  return Placer(nest).run();
}
