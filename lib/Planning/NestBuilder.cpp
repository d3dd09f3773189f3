//===- NestBuilder.cpp - The loops and scratch inside one task ------------===//

#include "Carries.h"
#include "unmat/Analysis/Policy.h"
#include "unmat/Planning/GpuSums.h"

#include <map>

using namespace mlir;
using namespace mlir::unmat;
using Kind = Node::Kind;

namespace mlir::unmat {

/// Builds scopes from the outside in. Each buffered node runs in the outermost
/// scope that has fixed the tiles it depends on, and buffered nodes that sweep
/// the same axis share a loop unless one needs the other's finished result.
class NestBuilder {
public:
  explicit NestBuilder(Nest &nest) : nest(nest) {}

  LogicalResult run() {
    nest.placements = placeNodes(nest);
    SmallVector<Sink> sinks;
    for (const Node *store : nest.stores) {
      const Node *node = store->inputs.front();
      if (nest.getPlacement(node).output != store)
        node = store;
      Buffer *buffer = &nest.buffers.emplace_back(
          Buffer{.node = node, .output = store, .isUsed = true});
      nest.outputs.push_back(buffer);
      if (node->kind == Kind::Companion) {
        sinks.back().buffer->companion = buffer;
        continue;
      }
      if (nest.rotates()) {
        sinks.push_back({buffer, getRotatedLoops(*node), /*needsReset=*/false});
        continue;
      }
      SmallVector<int> loops;
      for (unsigned axis : store->map.flatten())
        if ((nest.tiled - nest.parallel).contains(static_cast<int>(axis)))
          loops.push_back(static_cast<int>(axis));
      // A root that keeps a split axis shares the sweep of the others.
      std::stable_partition(loops.begin(), loops.end(), [&](int axis) {
        return axis == nest.schedule.split;
      });
      sinks.push_back(makeSink(buffer, loops));
    }
    Frame frame = {nullptr, kNoAxis};
    fill(nest.task, frame, sinks);
    return success(!isTooLarge() && !isOutOfOrder);
  }

private:
  /// Bounds compile time, since each tile op becomes its own code.
  static constexpr size_t kMaxTileOps = 512;
  /// Bounds planning time. In a chain of residual layers that are all
  /// recomputed, each layer doubles the sets of loops that the next is met in.
  static constexpr size_t kMaxVisits = 16384;

  /// A buffered node that is being computed, and the loops that it has yet to
  /// enter.
  struct Sink {
    Buffer *buffer;
    SmallVector<int> loops;
    bool needsReset;
    /// The depth of its dependence on other sweeps of its scope. It runs after
    /// all sweeps of lower levels.
    unsigned level = 0;
  };

  /// The buffered nodes that one scope has finished.
  struct Frame {
    const Frame *parent;
    int axis;
    DenseMap<const Node *, Buffer *> buffers =
        DenseMap<const Node *, Buffer *>();
  };

  /// The buffered nodes of one scope, by id, which puts producers first.
  using Sinks = std::map<unsigned, Sink>;

  bool isTooLarge() const {
    return nest.tileOps.size() > kMaxTileOps ||
           nest.sweeps.size() > kMaxTileOps || visits > kMaxVisits;
  }

  /// Whether `node` may be a sum that has to keep the order of its terms.
  bool isOrdered(const Node &node) const {
    return (node.isRounded() || node.kind == Kind::ShiftedMerge) &&
           !(node.sweeps & nest.schedule.ordered).empty();
  }

  Sink makeSink(Buffer *buffer, SmallVector<int> loops) const {
    const Node *node = buffer->node;
    orderLoopsForScans(*node, loops);
    size_t kept = loops.size();
    for (int axis : node->reduced)
      if ((node->sweeps & nest.tiled).contains(axis))
        loops.push_back(axis);
    if (!isOrdered(*node))
      orderLoopsForScans(*node, MutableArrayRef(loops).drop_front(kept));
    return {buffer, std::move(loops),
            nest.hasState(node) && node->kind != Kind::Scan &&
                !(buffer->output && nest.isFilledFirst(*node))};
  }

  /// A root that accumulates in place may loop in any order, so all roots take
  /// the loops that they have in common first.
  SmallVector<int> getRotatedLoops(const Node &node) const {
    AxisSet own = ((node.dims | node.sweeps) & nest.tiled) - nest.parallel;
    own = own.without(nest.rotating).without(nest.schedule.split);
    AxisSet common = own;
    for (const Node *value : nest.group.getRootValues())
      common = common & (value->dims | value->sweeps);
    SmallVector<int> loops = {nest.schedule.split};
    llvm::append_range(loops, common.list());
    llvm::append_range(loops, (own - common).list());
    return loops;
  }

  Buffer *addScratch(const Node *node, int lanes, int paired = kNoAxis,
                     int omitted = kNoAxis) {
    if (node->kind == Kind::TopK && node->sweeps.contains(lanes))
      lanes = node->getSlotAxis();
    Buffer &buffer = nest.buffers.emplace_back(Buffer{node});
    buffer.isUsed = nest.hasState(node);
    buffer.paired = paired;
    llvm::append_range(buffer.layout,
                       node->dims.without(lanes).without(omitted).list());
    if (node->dims.contains(lanes))
      buffer.layout.push_back(lanes);
    for (int axis : buffer.layout)
      buffer.shape.push_back(
          llvm::divideCeilSigned(nest.getTile(axis), axis == paired ? 2 : 1));
    if (node->dims.contains(lanes)) {
      // Whole vectors need no masks, and rows that are not a multiple of a
      // kilobyte apart do not compete for the same cache sets. Broadcasts use
      // a line many times, so for them half a kilobyte is too regular.
      int64_t period = nest.getPlacement(node).isBroadcast ? 512 : 1024;
      int64_t &row = buffer.shape.back();
      int64_t width =
          std::min<int64_t>(nest.getLanes(node->type), llvm::PowerOf2Ceil(row));
      row = static_cast<int64_t>(llvm::alignTo(row, width));
      if (buffer.shape.size() > 1 &&
          row * getElementBytes(node->type) % period == 0)
        row += std::max(width,
                        Target::kCacheLineBytes / getElementBytes(node->type));
    }
    if (node->companion)
      buffer.companion = addScratch(node->companion, lanes);
    return &buffer;
  }

  /// A loop over an axis hides the outer tiles that depend on that axis.
  static Buffer *lookUp(const Frame &frame, const Node *node) {
    if (node->kind == Kind::Companion) {
      Buffer *first = lookUp(frame, &node->getOwner());
      return first ? first->companion : nullptr;
    }
    for (const Frame *outer = &frame; outer; outer = outer->parent) {
      if (Buffer *buffer = outer->buffers.lookup(node))
        return buffer;
      if (node->uses.contains(outer->axis))
        break;
    }
    return nullptr;
  }

  /// Finds what the sinks of one scope need there.
  struct Gatherer {
    /// Adds the buffered nodes below `node` that depend on none of the
    /// `pending` loops, and returns the first level in which all of them are
    /// finished.
    unsigned gather(const Node *node, AxisSet pending) {
      auto key = std::make_pair(node, pending.getBits());
      if (auto found = levels.find(key); found != levels.end())
        return found->second;
      if (++builder.visits > kMaxVisits)
        return 0;
      unsigned level = 0;
      for (const Node *read : builder.nest.getPlacement(node).reads) {
        read = &read->getOwner();
        AxisSet sweeps = read->sweeps & builder.nest.tiled;
        if (!(read->uses & pending).empty())
          level = std::max(level, gather(read, pending | sweeps));
        else if (!lookUp(frame, read))
          level = std::max(level, require(read, sweeps));
      }
      return levels[key] = level;
    }

    unsigned require(const Node *node, AxisSet sweeps) {
      if (!sinks.contains(node->id)) {
        const Placement &placement = builder.nest.getPlacement(node);
        Buffer *buffer =
            builder.addScratch(node, placement.lanes, placement.paired);
        scope.scratch.push_back(buffer);
        Sink sink = builder.makeSink(buffer, {});
        sink.level = gather(node, sweeps);
        sinks.emplace(node->id, std::move(sink));
      }
      return sinks.at(node->id).level + (sweeps.empty() ? 0 : 1);
    }

    NestBuilder &builder;
    Scope &scope;
    const Frame &frame;
    Sinks sinks = {};
    std::map<std::pair<const Node *, uint64_t>, unsigned> levels = {};
  };

  void fill(Scope &scope, Frame &frame, ArrayRef<Sink> inherited) {
    if (isTooLarge())
      return;
    Gatherer gatherer = {*this, scope, frame};
    SmallVector<Sink> sinks(inherited);
    for (Sink &sink : sinks)
      sink.level = gatherer.gather(sink.buffer->node, AxisSet::of(sink.loops));
    if (isTooLarge())
      return;
    for (const Sink &sink : llvm::make_second_range(gatherer.sinks)) {
      sinks.push_back(sink);
      frame.buffers[sink.buffer->node] = sink.buffer;
    }

    auto getRank = [](const Sink &sink) {
      return std::make_tuple(sink.level, !sink.loops.empty(),
                             sink.buffer->node->id);
    };
    llvm::stable_sort(sinks, [&](const Sink &lhs, const Sink &rhs) {
      return getRank(lhs) < getRank(rhs);
    });
    while (!sinks.empty()) {
      Sink first = sinks.front();
      if (first.loops.empty()) {
        addTileOp(scope, frame, first);
        sinks.erase(sinks.begin());
        continue;
      }
      auto *end = std::stable_partition(
          sinks.begin(), sinks.end(), [&](const Sink &sink) {
            return sink.level == first.level &&
                   sink.loops.front() == first.loops.front() &&
                   isChunk(sink) == isChunk(first) &&
                   isReversed(sink) == isReversed(first);
          });
      addSweep(scope, frame, SmallVector<Sink>(sinks.begin(), end));
      sinks.erase(sinks.begin(), end);
    }
  }

  bool isChunk(const Sink &sink) const {
    return sink.loops.front() == nest.schedule.split &&
           llvm::any_of(nest.stores, [&](const Node *store) {
             return store == sink.buffer->node ||
                    store->inputs.front() == sink.buffer->node;
           });
  }

  /// Whether the next loop of `sink` runs from its last tile to its first, as a
  /// reversed scan below it needs. A sum that must keep the order of its terms
  /// always runs forwards, so it cannot take such a scan's tiles as they are
  /// made.
  bool isReversed(const Sink &sink) const {
    const Node &node = *sink.buffer->node;
    int axis = sink.loops.front();
    return node.backward.contains(axis) &&
           !(isOrdered(node) && node.sweeps.contains(axis));
  }

  void addSweep(Scope &scope, const Frame &frame, SmallVector<Sink> sinks) {
    int axis = sinks.front().loops.front();
    Sweep &sweep = nest.sweeps.emplace_back(
        Sweep{axis, isChunk(sinks.front()), isReversed(sinks.front())});
    for (Sink &sink : sinks) {
      if (sink.needsReset && sink.buffer->node->sweeps.contains(axis)) {
        scope.steps.push_back({.reset = sink.buffer});
        sink.needsReset = false;
      }
      sink.loops.erase(sink.loops.begin());
      sweep.carried.push_back(sink.buffer);
    }
    Frame inner = {&frame, axis};
    openLoops.insert(openLoops.begin(), {&sweep, &scope});
    fill(sweep.body, inner, sinks);
    openLoops.erase(openLoops.begin());
    scope.steps.push_back({.sweep = &sweep});
  }

  /// Whether `node` can be computed by `op`, sharing its registers.
  bool canJoin(const TileOperation &op, const Node *node) const {
    auto isPlain = [&](const Node *member) {
      return member->isPointwise() || (member->kind == Kind::Reduce &&
                                       !getTensorCoreType(nest, *member));
    };
    auto isPaired = [](const Buffer *write) {
      return write->paired != kNoAxis;
    };
    if (nest.getPlacement(node).paired != kNoAxis ||
        llvm::any_of(op.writes, isPaired))
      return false;
    if (!isPlain(node) || op.domain != getDomain(node) ||
        op.lanes != nest.getPlacement(node).lanes)
      return false;
    return llvm::all_of(op.writes, [&](const Buffer *write) {
      const Node *member = write->node;
      // A GPU's copies are asynchronous, so a Load shares its op with nothing.
      if (nest.target.isGpu() &&
          (member->kind == Kind::Load || node->kind == Kind::Load))
        return false;
      if (!nest.hasState(member))
        return true;
      return isPlain(member) &&
             !llvm::is_contained(nest.getPlacement(node).reads, member) &&
             (!nest.hasState(node) ||
              (member->dims == node->dims && member->reduced == node->reduced &&
               (nest.getBlock(*member) == nest.getBlock(*node) ||
                !(isOrdered(*member) || isOrdered(*node)))));
    });
  }

  AxisSet getDomain(const Node *node) const {
    return nest.hasState(node) ? node->domain : node->dims;
  }

  /// The position of an earlier tile op in `scope` that `node` can join.
  std::optional<size_t> findHost(const Scope &scope, const Frame &frame,
                                 const Node *node) const {
    for (size_t position : llvm::reverse(llvm::seq(scope.steps.size()))) {
      const Scope::Step &step = scope.steps[position];
      if (step.sweep)
        break;
      if (!step.compute)
        continue;
      if (canJoin(*step.compute, node))
        return position;
      for (const Node *read : nest.getPlacement(node).reads)
        if (llvm::is_contained(step.compute->writes,
                               lookUp(frame, &read->getOwner())))
          return std::nullopt;
    }
    return std::nullopt;
  }

  void addStates(Scope &scope, Buffer &scan) {
    const Node *node = scan.node;
    unsigned last = Buffer::kRunning;
    if (node->combiner == Combiner::ShiftedSum)
      last = Buffer::kShift;
    else if (isScannedInBlocks(nest.group, *node))
      last = Buffer::kEarlier;
    while (scan.states.size() <= last)
      scan.states.push_back(addScratch(node, nest.getPlacement(node).lanes,
                                       kNoAxis, node->along));
    isOutOfOrder |= failed(carryStates(nest, scan, scope, openLoops));
  }

  /// Whether a product would gather the same vectors of `operand` many times,
  /// because that is laid out for another reader.
  bool wouldGather(const Node &product, const Buffer &operand) const {
    int lanes = nest.getPlacement(&product).lanes;
    AxisSet dims = operand.node->dims;
    return !nest.target.isGpu() && product.kind == Kind::Reduce &&
           nest.hasState(&product) && operand.node->isPointwise() &&
           dims.contains(lanes) && operand.layout.back() != lanes &&
           nest.getTile(lanes) > 1 &&
           nest.getTileVolume(product.domain - dims) >= policy::kRelaidReuse;
  }

  /// A copy of `tile` that is contiguous along `lanes`, and is `paired`. It is
  /// made right after `tile` is. If a loop fills `tile`, no copy is made and
  /// `tile` is returned.
  const Buffer *relay(Scope &innermost, const Buffer *tile, int lanes,
                      int paired) {
    if (const Buffer *known = copies.lookup({tile, lanes, paired}))
      return known;
    SmallVector<Scope *> scopes = {&innermost};
    for (const OpenLoop &loop : openLoops)
      scopes.push_back(loop.around);
    for (Scope *scope : scopes) {
      auto *writer = llvm::find_if(scope->steps, [&](const Scope::Step &step) {
        return step.compute && llvm::is_contained(step.compute->writes, tile);
      });
      if (writer == scope->steps.end())
        continue;
      Buffer *copy = addScratch(tile->node, lanes, paired);
      copy->isUsed = true;
      scope->scratch.push_back(copy);
      TileOperation op = {tile->node->dims, lanes, {copy}, {tile}};
      scope->steps.insert(std::next(writer),
                          {.compute = &nest.tileOps.emplace_back(op)});
      return copies[{tile, lanes, paired}] = copy;
    }
    return tile;
  }

  void addTileOp(Scope &scope, const Frame &frame, const Sink &sink) {
    const Node *node = sink.buffer->node;
    if (node->kind == Kind::Scan)
      addStates(scope, *sink.buffer);
    std::optional<size_t> position = findHost(scope, frame, node);
    if (!position) {
      position = scope.steps.size();
      scope.steps.push_back(
          {.compute = &nest.tileOps.emplace_back(
               TileOperation{getDomain(node), nest.getPlacement(node).lanes})});
    }
    TileOperation &op = *scope.steps[*position].compute;
    if (sink.needsReset)
      scope.steps.insert(scope.steps.begin() + *position,
                         {.reset = sink.buffer});
    for (const Node *read : nest.getPlacement(node).reads) {
      Buffer *buffer = lookUp(frame, read);
      auto isSame = [&](const Buffer *other) { return other->node == read; };
      if (llvm::is_contained(op.writes, buffer) ||
          llvm::any_of(op.reads, isSame))
        continue;
      buffer->isUsed = true;
      const Buffer *operand = buffer;
      int paired = getPairedAxis(nest, *node);
      if (operand->paired != paired)
        operand = relay(scope, operand, operand->layout.back(), paired);
      if (wouldGather(*node, *operand))
        operand = relay(scope, operand, op.lanes, paired);
      op.reads.push_back(operand);
    }
    op.writes.push_back(sink.buffer);
  }

  Nest &nest;
  size_t visits = 0;
  /// Innermost first.
  SmallVector<OpenLoop> openLoops;
  DenseMap<std::tuple<const Buffer *, int, int>, const Buffer *> copies;
  /// Whether the loops do not suit some scan.
  bool isOutOfOrder = false;
};

} // namespace mlir::unmat

LogicalResult Nest::buildTask() { return NestBuilder(*this).run(); }
