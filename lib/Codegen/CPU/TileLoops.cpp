//===- TileLoops.cpp - The loops around a register tile -------------------===//

#include "TileLoops.h"

#include "Accumulation.h"
#include "TileStep.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::codegen;

namespace {

/// An output is read once its own loops are open, stays in registers through
/// the loops inside those, and is then written.
class LoopEmitter {
public:
  LoopEmitter(Emitter &b, const Target &target, const TileGraph &graph,
              const RegisterTile &tile)
      : b(b), target(target), graph(graph), tile(tile),
        step(b, target, graph, tile), prefetches(planPrefetches(graph, tile)),
        stackCopy(planStackCopy(graph, tile)), held(graph.outputs.size()) {}

  void emitNest(unsigned depth);

private:
  using Slots = TileStep::Slots;

  bool reducesLanes(const Output &output) const;
  bool startsFromZero(const Output &output) const;
  Slots read(const Output &output);
  Slots begin(const Output &output);
  void finish(const Output &output, Slots values);
  void emitBody();

  void emitStep(unsigned depth, const Span &span);
  void emitFor(Value begin, Value end, int64_t stride,
               function_ref<void(Value)> emitInside);
  void emitLoop(unsigned depth, Value begin, Value end, int64_t width);
  void emitMaskedLoop(unsigned depth, Value begin, Value end);
  void emitSplitLoop(Value begin, Value end);
  void emitPart(unsigned part, const Span &span, Value row);
  void forEachSaved(Value row,
                    function_ref<void(NodeId, const Copy &, Value)> visit);
  bool fillsLatency(unsigned loop) const;
  void emitHalves(unsigned depth, int64_t start, int64_t size);
  void emitStaticLoop(unsigned depth, int64_t size);
  void emitDynamicLoop(unsigned depth, Value size);
  SmallVector<Value> getHeld() const;
  void setHeld(ValueRange values);

  Emitter &b;
  const Target &target;
  const TileGraph &graph;
  const RegisterTile &tile;
  TileStep step;
  SmallVector<Prefetch> prefetches;
  std::optional<StackCopy> stackCopy;
  Value stackBuffer;
  /// What each output has in registers.
  SmallVector<Slots, 0> held;
  /// The part that the innermost loop is building, if it has several.
  std::optional<unsigned> currentPart;
  /// For each node that passes between parts, a vector for each of its copies
  /// in each step of a chunk.
  SmallVector<Value> partBuffers;
};

} // namespace

/// Room on the stack, taken once at the start of the task.
static Value allocateOnStack(Emitter &b, int64_t bytes, int64_t alignment) {
  Operation *task = b.getInsertionBlock()->getParentOp();
  while (!isa<scf::ForallOp, FunctionOpInterface>(task))
    task = task->getParentOp();
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(&task->getRegion(0).front());
  return LLVM::AllocaOp::create(b, getPointerType(b.getContext()),
                                b.getI8Type(), makeI64(b, bytes), alignment);
}

//===----------------------------------------------------------------------===//
// Outputs
//===----------------------------------------------------------------------===//

bool LoopEmitter::reducesLanes(const Output &output) const {
  return tile.laneLoop & ~output.access.getLoops();
}

/// Whether a sum starts from zero, and is added to the value in memory only at
/// the end. Its bits are then the same wherever it is computed, and the
/// rounding error of a long sum grows with its blocks, not with its terms.
bool LoopEmitter::startsFromZero(const Output &output) const {
  return output.accumulates && isFloatSum(graph.nodes[output.next].op) &&
         !(output.access.getLoops() & graph.reducedLoops);
}

LoopEmitter::Slots LoopEmitter::read(const Output &output) {
  if (!output.initial)
    return step.loadAll(output.access);
  LoopSet loops = output.access.getLoops();
  Value value = loops & tile.laneLoop ? splat(b, output.initial, tile.lanes)
                                      : output.initial;
  Slots values;
  for (const Copy &copy : step.getCopies(loops))
    values[step.getSlot(copy, loops)] = value;
  return values;
}

LoopEmitter::Slots LoopEmitter::begin(const Output &output) {
  if (prefetchesOutput(graph, tile, output))
    step.emitPrefetch(output);
  LoopSet loops = output.access.getLoops();
  Type type = getRegisterType(output.access.element);
  if (tile.laneLoop)
    type = VectorType::get(tile.lanes, type);

  Value start;
  if (reducesLanes(output) || startsFromZero(output))
    start = makeIdentity(b, graph.nodes[output.next].op, type);
  else if (graph.nodes[output.carried].uses == 0)
    start = makeZero(b, type);
  else
    return read(output);

  // The lane loop is last, so a slot's partial results follow it.
  int64_t partials = reducesLanes(output) ? tile.unroll.back() : 1;
  Slots before = start ? Slots() : read(output);
  Slots values;
  for (const Copy &copy : step.getCopies(loops)) {
    int64_t slot = step.getSlot(copy, loops);
    for (int64_t partial : llvm::seq(partials))
      values[slot + partial] =
          start ? start : splat(b, before[slot], tile.lanes);
  }
  return values;
}

void LoopEmitter::finish(const Output &output, Slots values) {
  Operation *op = graph.nodes[output.next].op;
  if (reducesLanes(output)) {
    Slots totals;
    for (const Copy &copy : step.getCopies(output.access.getLoops())) {
      int64_t slot = step.getSlot(copy, output.access.getLoops());
      SmallVector<Value> partials;
      for (int64_t partial : llvm::seq(tile.unroll.back()))
        partials.push_back(values[slot + partial]);
      totals[slot] = mergeLanes(b, target, op, partials);
    }
    values = std::move(totals);
  }
  bool addsNothing = output.initial && output.accumulates && isFloatSum(op) &&
                     matchPattern(output.initial, m_AnyZeroFloat());
  if ((reducesLanes(output) || startsFromZero(output)) && !addsNothing)
    for (auto [slot, before] : read(output))
      values[slot] = merge(b, target, op, before, values[slot]);
  step.storeAll(output.access, values);
}

void LoopEmitter::emitBody() {
  for (const Prefetch &prefetch : prefetches)
    if (prefetch.period == 1)
      step.emitPrefetch(prefetch);
  step.emitInterleaved(currentPart);
  for (const Copy &copy : step.getCopies(graph.getAllLoops())) {
    auto getHeldValue = [&](size_t index) -> Value & {
      LoopSet loops = graph.outputs[index].access.getLoops() | tile.laneLoop;
      return held[index][step.getSlot(copy, loops)];
    };
    SmallVector<Value> carried;
    for (size_t index : llvm::seq(held.size()))
      carried.push_back(getHeldValue(index));
    step.emitBody(copy, carried, currentPart);

    for (auto [index, output] : llvm::enumerate(graph.outputs)) {
      Value next = step.getWide(output.next, copy);
      if (reducesLanes(output))
        if (Value mask = step.getLanes(copy).mask)
          next = arith::SelectOp::create(b, mask, next, carried[index]);
      getHeldValue(index) = next;
    }
  }
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

SmallVector<Value> LoopEmitter::getHeld() const {
  SmallVector<Value> values;
  for (const Slots &slots : held)
    llvm::append_range(values, llvm::make_second_range(slots));
  return values;
}

void LoopEmitter::setHeld(ValueRange values) {
  auto next = values.begin();
  for (Slots &slots : held)
    for (Value &value : llvm::make_second_range(slots))
      value = *next++;
}

void LoopEmitter::emitStep(unsigned depth, const Span &span) {
  step.enter(span);
  emitNest(depth + 1);
  step.leave();
}

void LoopEmitter::emitFor(Value begin, Value end, int64_t stride,
                          function_ref<void(Value)> emitInside) {
  auto loop =
      scf::ForOp::create(b, begin, end, makeI64(b, stride), getHeld(),
                         [](OpBuilder &, Location, Value, ValueRange) {});
  b.setInsertionPointToStart(loop.getBody());
  setHeld(loop.getRegionIterArgs());
  emitInside(loop.getInductionVar());
  scf::YieldOp::create(b, getHeld());
  setHeld(loop.getResults());
  b.setInsertionPointAfter(loop);
}

void LoopEmitter::emitLoop(unsigned depth, Value begin, Value end,
                           int64_t width) {
  unsigned loop = tile.nest[depth];
  bool isMain = loop == tile.nest.back() && width == tile.unroll[loop];
  if (isMain && tile.fission.count > 1)
    return emitSplitLoop(begin, end);
  int64_t lanes = tile.getStep(loop);
  auto getSpan = [&](Value index) {
    return Span{index, width, {lanes, lanes, nullptr}};
  };
  auto emitSteps = [&](Value first, Value last) {
    emitFor(first, last, width * lanes,
            [&](Value index) { emitStep(depth, getSpan(index)); });
  };
  int64_t period = 1;
  for (const Prefetch &prefetch : prefetches)
    period = std::max(period, prefetch.period);
  if (!isMain || period == 1 || !step.isFull())
    return emitSteps(begin, end);

  emitFor(begin, end, period, [&](Value first) {
    step.enter(getSpan(first));
    for (const Prefetch &prefetch : prefetches)
      if (prefetch.period > 1)
        step.emitPrefetch(prefetch);
    step.leave();
    emitSteps(first, arith::MinSIOp::create(
                         b, add(b, first, makeI64(b, period)), end));
  });
}

void LoopEmitter::emitMaskedLoop(unsigned depth, Value begin, Value end) {
  emitFor(begin, end, tile.lanes, [&](Value index) {
    // Less than a step is left, so the count fits narrow lanes.
    Value left =
        arith::TruncIOp::create(b, b.getI32Type(), subtract(b, end, index));
    Value steps = makeSteps(b, b.getI32Type(), tile.lanes);
    Value mask = arith::CmpIOp::create(b, arith::CmpIPredicate::slt, steps,
                                       splat(b, left, tile.lanes));
    emitStep(depth, {index, 1, {tile.lanes, std::nullopt, mask}});
  });
}

/// Whether the copies of `loop` are rows of sums that take turns in the loops
/// inside it.
bool LoopEmitter::fillsLatency(unsigned loop) const {
  return tile.unroll[loop] > 4 && only(loop) != tile.laneLoop &&
         !(graph.reducedLoops & only(loop)) &&
         (graph.reducedLoops & only(tile.nest.back()));
}

void LoopEmitter::emitHalves(unsigned depth, int64_t start, int64_t size) {
  int64_t half = size / 2;
  if (size % 2 == 0)
    return emitLoop(depth, makeI64(b, start), makeI64(b, start + size), half);
  Lanes scalar = {1, 1, nullptr};
  emitStep(depth, {makeI64(b, start), half, scalar});
  emitStep(depth, {makeI64(b, start + half), size - half, scalar});
}

void LoopEmitter::emitStaticLoop(unsigned depth, int64_t size) {
  unsigned loop = tile.nest[depth];
  int64_t lanes = tile.getStep(loop);
  int64_t stride = tile.unroll[loop] * lanes;
  int64_t whole = size - (size % stride);
  // A step of few rows has too few sums to hide their latency. So the last full
  // step and a small remainder run as two steps of about equal width.
  if (fillsLatency(loop) && whole > 0 && whole < size &&
      2 * (size - whole) <= stride) {
    int64_t left = size - whole + stride;
    if (left < size)
      emitLoop(depth, makeI64(b, 0), makeI64(b, size - left), stride);
    return emitHalves(depth, size - left, left);
  }
  int64_t start = 0;
  if (size >= 2 * stride) {
    start = whole;
    Value zero = makeI64(b, 0);
    emitLoop(depth, zero, makeI64(b, start), tile.unroll[loop]);
  }
  for (; start < size; start += stride) {
    int64_t count = std::min(stride, size - start);
    int64_t width = llvm::divideCeilSigned(count, lanes);
    emitStep(depth,
             {makeI64(b, start), width,
              makeLeadingLanes(b, lanes, count - ((width - 1) * lanes))});
  }
}

/// Full steps, then ever narrower ones. Lanes end in single masked vectors.
void LoopEmitter::emitDynamicLoop(unsigned depth, Value size) {
  unsigned loop = tile.nest[depth];
  int64_t lanes = tile.getStep(loop);
  Value start = makeI64(b, 0);
  auto getEnd = [&](int64_t width) {
    Value left = subtract(b, size, start);
    Value spare = arith::RemUIOp::create(b, left, makeI64(b, width * lanes));
    return subtract(b, size, spare);
  };
  auto emitUntil = [&](Value end, int64_t width) {
    emitLoop(depth, std::exchange(start, end), end, width);
  };
  auto emitFullSteps = [&](int64_t width) { emitUntil(getEnd(width), width); };
  if (lanes > 1) {
    if (graph.loops[loop].bound >= lanes)
      emitFullSteps(tile.unroll[loop]);
    // SSE and NEON have no masked accesses, and LLVM branches for each lane
    // instead. So whole vectors run unmasked first.
    if (tile.unroll[loop] > 1 &&
        (target.isa == Target::Isa::SSE || target.isa == Target::Isa::NEON))
      emitFullSteps(1);
    return emitMaskedLoop(depth, start, size);
  }
  int64_t width = tile.unroll[loop];
  if (fillsLatency(loop) && width % 4 == 2) {
    // A step of two rows has too few sums to hide their latency. If the
    // remainder would need one, the last full step joins the remainder, which
    // then divides into steps of four: 6 + 2 rows run as 4 + 4.
    Value end = getEnd(width);
    Value two = arith::AndIOp::create(b, subtract(b, size, end), makeI64(b, 2));
    end = subtract(b, end, multiply(b, two, makeI64(b, width / 2)));
    emitUntil(arith::MaxSIOp::create(b, end, start), width);
    width = 4;
  }
  for (; width > 1; width = width > 4 ? 2 : 1)
    emitFullSteps(width);
  emitLoop(depth, start, size, 1);
}

void LoopEmitter::emitNest(unsigned depth) {
  auto isHere = [&](const Output &output) {
    return tile.getDepth(output.access.getLoops()) == depth;
  };
  for (auto [output, values] : llvm::zip(graph.outputs, held))
    if (isHere(output))
      values = begin(output);

  if (stackCopy && depth + 2 == tile.nest.size()) {
    if (!stackBuffer)
      stackBuffer =
          allocateOnStack(b, stackCopy->bytes, Target::kCacheLineBytes);
    step.copyToStack(*stackCopy, stackBuffer);
  }
  if (depth == tile.nest.size())
    emitBody();
  else if (const auto &loop = graph.loops[tile.nest[depth]]; loop.staticSize)
    emitStaticLoop(depth, *loop.staticSize);
  else
    emitDynamicLoop(depth, loop.size);

  for (auto [output, values] : llvm::zip(graph.outputs, held))
    if (isHere(output))
      finish(output, std::exchange(values, {}));
}

//===----------------------------------------------------------------------===//
// Loop fission
//===----------------------------------------------------------------------===//

/// Visits each copy of each saved node, with its place in step `row`.
void LoopEmitter::forEachSaved(
    Value row, function_ref<void(NodeId, const Copy &, Value)> visit) {
  for (auto [id, buffer] : llvm::zip(tile.fission.saved, partBuffers)) {
    const Node &node = graph.nodes[id];
    Value rowSize = makeI64(b, tile.countCopies(node.loops) * tile.lanes);
    Value pointer = advance(b, buffer, node.type, multiply(b, row, rowSize));
    for (const Copy &copy : step.getCopies(node.loops)) {
      visit(id, copy, pointer);
      pointer = advance(b, pointer, node.type, makeI64(b, tile.lanes));
    }
  }
}

void LoopEmitter::emitPart(unsigned part, const Span &span, Value row) {
  Lanes all{tile.lanes, tile.lanes, nullptr};
  Value one = makeI64(b, 1);
  step.enter(span);
  forEachSaved(row, [&](NodeId id, const Copy &copy, Value pointer) {
    if (tile.fission.restores(id, part))
      step.define(id, copy,
                  VectorMemory(b, target, graph.nodes[id].type)
                      .load(pointer, one, all));
  });
  if (part == 0) {
    currentPart = part;
    emitNest(tile.nest.size());
    currentPart.reset();
  } else {
    step.emitInterleaved(part);
    for (const Copy &copy : step.getCopies(graph.getAllLoops()))
      step.emitBody(copy, {}, part);
  }
  forEachSaved(row, [&](NodeId id, const Copy &copy, Value pointer) {
    if (tile.fission.computes(id, part))
      VectorMemory(b, target, graph.nodes[id].type)
          .store(step.getWide(id, copy), pointer, one, all);
  });
  step.leave();
}

void LoopEmitter::emitSplitLoop(Value begin, Value end) {
  const Fission &fission = tile.fission;
  for (NodeId id : ArrayRef(fission.saved).drop_front(partBuffers.size())) {
    const Node &node = graph.nodes[id];
    int64_t bytes =
        getStorageBytes(node.type) * tile.lanes * tile.countCopies(node.loops);
    partBuffers.push_back(
        allocateOnStack(b, bytes * fission.chunk, target.vectorBytes));
  }
  unsigned loop = tile.nest.back();
  int64_t lanes = tile.getStep(loop), stride = tile.unroll[loop] * lanes;
  emitFor(begin, end, stride * fission.chunk, [&](Value first) {
    Value left =
        arith::DivUIOp::create(b, subtract(b, end, first), makeI64(b, stride));
    Value rows = arith::MinSIOp::create(b, left, makeI64(b, fission.chunk));
    for (unsigned part : llvm::reverse(llvm::seq(fission.count))) {
      emitFor(makeI64(b, 0), rows, 1, [&](Value row) {
        Value index = add(b, first, multiply(b, row, makeI64(b, stride)));
        emitPart(part, {index, tile.unroll[loop], {lanes, lanes, nullptr}},
                 row);
      });
    }
  });
}

void codegen::emitTileLoops(Emitter &b, const Target &target,
                            const TileGraph &graph, const RegisterTile &tile) {
  LoopEmitter(b, target, graph, tile).emitNest(0);
}
