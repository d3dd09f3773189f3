//===- TileLoops.cpp - One tile as a thread's loops -----------------------===//

// The kept loops are outermost. Inside them, the outputs that no reduced loop
// indexes are held in registers across the reduced loops, merged across
// threads, and stored.

#include "TileLoops.h"

#include "Merges.h"
#include "TensorCores.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::simt;

/// Whether `size` is what is left of a loop at one of its steps.
static bool isSurelyPositive(Value size) {
  if (std::optional<int64_t> constant = getConstantIntValue(size))
    return *constant > 0;
  Operation *op = size.getDefiningOp();
  if (isa_and_present<arith::IndexCastOp, arith::MinSIOp>(op))
    return llvm::all_of(op->getOperands(), isSurelyPositive);
  if (!isa_and_present<arith::SubIOp>(op))
    return false;
  auto isAtMost = [&](Value bound) {
    return isEqualConstantIntOrValue(bound, op->getOperand(0));
  };
  if (scf::ForOp loop = scf::getForInductionVarOwner(op->getOperand(1))) {
    auto least = loop.getUpperBound().getDefiningOp<arith::MinSIOp>();
    return isAtMost(loop.getUpperBound()) ||
           (least && llvm::any_of(least->getOperands(), isAtMost));
  }

  // extent - task * tile, with (extent + tile - 1) / tile tasks.
  auto offset = op->getOperand(1).getDefiningOp<arith::MulIOp>();
  scf::ForallOp tasks =
      offset ? scf::getForallOpThreadIndexOwner(offset.getLhs()) : nullptr;
  std::optional<int64_t> tile =
      tasks ? getConstantIntValue(offset.getRhs()) : std::nullopt;
  if (!tile)
    return false;
  OpFoldResult count =
      tasks.getMixedUpperBound()[cast<BlockArgument>(offset.getLhs())
                                     .getArgNumber()];
  if (std::optional<int64_t> constant = getConstantIntValue(count))
    return getConstantIntValue(op->getOperand(0)) > (*constant - 1) * *tile;
  auto quotient = cast<Value>(count).getDefiningOp<arith::DivUIOp>();
  auto sum =
      quotient ? quotient.getLhs().getDefiningOp<arith::AddIOp>() : nullptr;
  return sum && getConstantIntValue(quotient.getRhs()) == tile &&
         getConstantIntValue(sum.getRhs()) == *tile - 1 &&
         isAtMost(sum.getLhs());
}

namespace {

class TileEmitter {
public:
  TileEmitter(Thread &thread, const Tile &tile)
      : thread(thread), b(thread.b), tile(tile), graph(tile.graph),
        merged(tile.product ? 0 : tile.getThreadMask(tile.reduced)),
        states(graph.outputs.size()) {}

  void run() {
    Step step(thread, tile);
    Value runs;
    for (auto [loop, own] : llvm::enumerate(graph.loops)) {
      if (isSurelyPositive(own.size))
        continue;
      Value size = step.getSize(loop);
      runs = conjoin(b, runs,
                     arith::CmpIOp::create(b, arith::CmpIPredicate::sgt, size,
                                           makeZero(b, size.getType())));
    }
    // Threads that would only repeat the work of others stay out, unless they
    // need the results or their warp needs them.
    SmallVector<Value *> registers = thread.getWrittenRegisters(tile.op);
    if (registers.empty() && merged <= kLaneMask) {
      step.knownZero =
          thread.getAllThreads() & ~tile.getThreadMask(graph.getAllLoops());
      if (merged != 0 || tile.product)
        step.knownZero &= ~kLaneMask;
      runs = conjoin(b, runs, thread.isFirst(step.knownZero));
    }
    SmallVector<unsigned> kept = tile.listLoops(~tile.reduced);
    emitIf(b, runs, registers, [&] {
      emitLoops(step, kept, {}, [&](Step &inner) { emitReduction(inner); });
    });
  }

private:
  /// An output's elements so far, by slot.
  using State = std::map<int64_t, Value>;

  void emitLoops(Step &step, ArrayRef<unsigned> loops, ArrayRef<Value *> held,
                 function_ref<void(Step &)> body) {
    if (loops.empty())
      return body(step);
    unsigned loop = loops.front();
    const ThreadLayout &layout = tile.layouts[loop];
    int64_t span = tile.spans[loop];
    if (tile.isWhole(loop)) {
      step.enter(loop, layout, nullptr, span);
      return emitLoops(step, loops.drop_front(), held, body);
    }

    Value size = step.getSize(loop);
    auto number = [&](int64_t value) {
      return makeInteger(b, size.getType(), value);
    };
    auto emitRange = [&](Value begin, Value end, int64_t each, bool isInside) {
      emitFor(b, begin, end, number(each), held, [&](Value base) {
        Step inner = step;
        inner.enter(loop, layout, base, each, isInside);
        emitLoops(inner, loops.drop_front(), held, body);
      });
    };
    if (!layout.empty() || !(tile.reduced & only(loop)))
      return emitRange(number(0), size, span, false);
    // Single steps at the end cost less than a mask on every term.
    const TileGraph::Loop &own = graph.loops[loop];
    if (own.staticSize.value_or(Amount::of(own.size).getAlignment()) % span ==
        0)
      return emitRange(number(0), size, span, true);
    Value rest = b.createOrFold<arith::RemUIOp>(size, number(span));
    Value middle = subtract(b, size, rest);
    emitRange(number(0), middle, span, true);
    emitRange(middle, size, 1, true);
  }

  /// Whether `output` starts from the identity, and is added in at the end. A
  /// sum of such blocks stays accurate, where there are registers for them.
  bool startsAfresh(const Output &output, size_t count) const {
    constexpr size_t kMaxSums = 32;
    return merged != 0 ||
           (output.accumulates && isFloatSum(graph.nodes[output.next].op) &&
            !tile.isInOrder && !tile.product && count <= kMaxSums);
  }

  void emitReduction(Step &step) {
    // Shares what the reduced loops do not change.
    if (tile.reduced != 0 && !tile.product)
      for (const Point &point : step.listPoints(~tile.reduced))
        step.compute(point, ~tile.reduced);

    SmallVector<Value *> held;
    SmallVector<Point, 0> points = step.listPoints(~tile.reduced);
    for (auto [output, use, state] :
         llvm::zip(graph.outputs, tile.writes, states)) {
      if (!tile.isHeld(output))
        continue;
      Value identity;
      if (startsAfresh(output, points.size()))
        identity = arith::ConstantOp::create(
            b, getIdentity(graph.nodes[output.next].op));
      state.clear();
      for (const Point &point : points) {
        Value &value = state[step.getSlot(point, ~tile.reduced)];
        value = identity ? identity : step.load(use, point);
        held.push_back(&value);
      }
    }

    Step outer = step;
    emitLoops(step, tile.listLoops(tile.reduced), held,
              [&](Step &inner) { emitStep(inner); });

    for (auto [output, use, state] :
         llvm::zip(graph.outputs, tile.writes, states)) {
      if (!tile.isHeld(output))
        continue;
      if (startsAfresh(output, points.size()))
        addToOutput(outer, points, output, use, state);
      store(outer, use, state);
    }
  }

  void addToOutput(Step &step, ArrayRef<Point> points, const Output &output,
                   const Use &use, State &state) {
    Operation *op = graph.nodes[output.next].op;
    auto parts = llvm::map_to_vector(points, [&](const Point &point) {
      return state.at(step.getSlot(point, ~tile.reduced));
    });
    mergeThreads(thread, op, merged, parts);
    for (auto [point, part] : llvm::zip_equal(points, parts)) {
      Value before = step.load(use, point);
      Attribute constant;
      bool isFresh = matchPattern(before, m_Constant(&constant)) &&
                     constant == getIdentity(op);
      state[step.getSlot(point, ~tile.reduced)] =
          isFresh ? part : merge(b, op, before, part);
    }
  }

  void store(Step &step, const Use &use, const State &state) {
    step.store(use, [&](const Point &point) {
      return state.at(step.getSlot(point, use.access->getLoops()));
    });
  }

  void emitPoint(Step &step, const Point &point) {
    SmallVector<std::pair<Value *, Value>> updates;
    for (auto [output, use, state] :
         llvm::zip(graph.outputs, tile.writes, states)) {
      LoopSet loops = output.access.getLoops();
      Value &value = state[step.getSlot(point, loops)];
      Value valid = step.isValid(point, ~loops);
      if (!value && (valid || graph.nodes[output.carried].uses != 0))
        value = step.load(use, point);
      step.define(output.carried, point, value);
      updates.emplace_back(&value, valid);
    }
    step.compute(point, graph.getAllLoops());
    for (auto [output, update] : llvm::zip(graph.outputs, updates)) {
      auto [value, valid] = update;
      Value next = step.get(output.next, point);
      *value = valid ? arith::SelectOp::create(b, valid, next, *value) : next;
    }
  }

  void emitStep(Step &step) {
    if (tile.product)
      return emitProducts(thread, tile, step, [&](const Point &at) -> Value & {
        return states[0].at(step.getSlot(at, ~tile.reduced));
      });
    if (tile.isCopy && tile.writes[0].isIn(Scratch::Home::Padded) &&
        succeeded(step.startCopy()))
      return;
    for (const Point &point : step.listPoints(graph.getAllLoops()))
      emitPoint(step, point);
    for (auto [output, use, state] :
         llvm::zip(graph.outputs, tile.writes, states)) {
      if (tile.isHeld(output))
        continue;
      store(step, use, state);
      state.clear();
    }
  }

  Thread &thread;
  Emitter &b;
  const Tile &tile;
  const TileGraph &graph;
  /// The thread bits that share a reduction.
  unsigned merged;
  SmallVector<State, 0> states;
};

} // namespace

void simt::emitTile(Thread &thread, const Tile &tile) {
  thread.b.setLoc(tile.op->getLoc());
  TileEmitter(thread, tile).run();
}
