//===- TileStep.cpp - The values of one step of a register tile -----------===//

#include "TileStep.h"

#include "Accumulation.h"
#include "PairedProducts.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::codegen;

TileStep::TileStep(Emitter &b, const Target &target, const TileGraph &graph,
                   const RegisterTile &tile)
    : b(b), target(target), graph(graph), tile(tile),
      spans(graph.loops.size()) {
  scopes.emplace_back().block = b.getInsertionBlock();
}

void TileStep::enter(const Span &span) {
  spans[tile.nest[scopes.size() - 1]] = span;
  scopes.emplace_back().block = b.getInsertionBlock();
}

bool TileStep::isFull() const {
  return llvm::all_of(
      ArrayRef(tile.nest).take_front(scopes.size() - 1),
      [&](unsigned loop) { return spans[loop].width == tile.unroll[loop]; });
}

SmallVector<Copy, 0> TileStep::getCopies(LoopSet loops) const {
  SmallVector<Copy, 0> copies{Copy(graph.loops.size(), 0)};
  for (unsigned loop : tile.order) {
    if (!(loops & only(loop)))
      continue;
    SmallVector<Copy, 0> longer;
    for (Copy &copy : copies)
      for (copy[loop] = 0; copy[loop] < spans[loop].width; ++copy[loop])
        longer.push_back(copy);
    copies = std::move(longer);
  }
  return copies;
}

int64_t TileStep::getSlot(const Copy &copy, LoopSet loops) const {
  int64_t slot = 0;
  for (auto [loop, unroll] : llvm::enumerate(tile.unroll))
    slot = (slot * unroll) + (loops & only(loop) ? copy[loop] : 0);
  return slot;
}

Lanes TileStep::getLanes(const Copy &copy) const {
  if (copy.back() + 1 == spans.back().width)
    return spans.back().lastLanes;
  return {tile.lanes, tile.lanes, nullptr};
}

/// Puts the emitter before the outermost open loop that is not in `loops` and
/// has none of them inside.
TileStep::Scope &TileStep::moveToScope(LoopSet loops) {
  Scope &scope = scopes[tile.getDepth(loops)];
  Block *current = b.getInsertionBlock();
  if (current != scope.block)
    b.setInsertionPoint(
        scope.block->findAncestorOpInBlock(*current->getParentOp()));
  return scope;
}

//===----------------------------------------------------------------------===//
// Nodes
//===----------------------------------------------------------------------===//

/// Builds a node if need be. Its operands are built already, or have none of
/// their own, so this recurses only once.
Value TileStep::get(NodeId id, const Copy &copy) {
  const Node &node = graph.nodes[id];
  OpBuilder::InsertionGuard guard(b);
  auto &values = moveToScope(node.loops).values;
  std::pair key(id, getSlot(copy, node.loops));
  if (Value known = values.lookup(key))
    return known;
  if (node.kind != Node::Kind::Load) {
    Value value = emitNode(id, copy);
    return values[key] = value;
  }
  for (auto [slot, value] : load(graph.reads[node.number], node.loops, copy))
    values[{id, slot}] = value;
  return values.at(key);
}

Value TileStep::getWide(NodeId id, const Copy &copy) {
  LoopSet loops = graph.nodes[id].loops;
  if (!tile.laneLoop || (loops & tile.laneLoop))
    return get(id, copy);
  OpBuilder::InsertionGuard guard(b);
  Value &wide = moveToScope(loops).splats[{id, getSlot(copy, loops)}];
  if (!wide)
    wide = splat(b, get(id, copy), tile.lanes);
  return wide;
}

Value TileStep::getOperand(const Node &user, NodeId id, const Copy &copy) {
  return user.loops & tile.laneLoop ? getWide(id, copy) : get(id, copy);
}

Value TileStep::emitIndex(unsigned loop, const Copy &copy) {
  Value first =
      add(b, spans[loop].start, makeI64(b, copy[loop] * tile.getStep(loop)));
  if (only(loop) != tile.laneLoop)
    return first;
  Value steps = makeSteps(b, b.getI64Type(), tile.lanes);
  return add(b, splat(b, first, tile.lanes), steps);
}

Value TileStep::emitCompute(const Node &node, ArrayRef<Value> operands) {
  if (multipliesPairs(node.op))
    return emitPairedProducts(b, operands);
  for (const Output &output : graph.outputs) {
    if (!output.accumulates || &graph.nodes[output.next] != &node ||
        isFloatSum(node.op))
      continue;
    unsigned total = node.operands[0] == output.carried ? 0 : 1;
    return merge(b, target, node.op, operands[total], operands[1 - total]);
  }
  return emitArithmetic(b, graph, node, operands);
}

Value TileStep::emitCheck(const Node &node, Value holds, const Copy &copy) {
  if (node.loops & tile.laneLoop) {
    if (Value mask = getLanes(copy).mask)
      holds = arith::SelectOp::create(b, mask, holds,
                                      makeInteger(b, holds.getType(), -1));
    holds = vector::ReductionOp::create(b, vector::CombiningKind::AND, holds);
  }
  b.clone(*node.op)->setOperand(0, holds);
  return holds;
}

Value TileStep::emitNode(NodeId id, const Copy &copy) {
  const Node &node = graph.nodes[id];
  SmallVector<Value> operands;
  for (NodeId operand : node.operands)
    operands.push_back(getOperand(node, operand, copy));
  switch (node.kind) {
  case Node::Kind::Invariant:
    return node.value;
  case Node::Kind::Index:
    return emitIndex(node.number, copy);
  case Node::Kind::Select:
    return arith::SelectOp::create(b, operands[0], operands[1], operands[2]);
  case Node::Kind::Compute:
    return emitCompute(node, operands);
  case Node::Kind::Check:
    return emitCheck(node, operands[0], copy);
  case Node::Kind::Load:
  case Node::Kind::Carried:
    break;
  }
  llvm_unreachable("loads and carried values are not computed");
}

void TileStep::define(NodeId id, const Copy &copy, Value value) {
  scopes.back().values[{id, getSlot(copy, graph.nodes[id].loops)}] = value;
}

/// Nodes without operands wait for their first user, which spares registers.
bool TileStep::isDue(NodeId id, std::optional<unsigned> part) const {
  const Node &node = graph.nodes[id];
  return node.uses != 0 && !node.operands.empty() &&
         (!part || tile.fission.computes(id, *part));
}

void TileStep::emitInterleaved(std::optional<unsigned> part) {
  for (NodeId id : tile.fission.interleaved) {
    if (!isDue(id, part))
      continue;
    const Node &node = graph.nodes[id];
    SmallVector<Copy, 0> copies = getCopies(node.loops);
    // Polynomials alternate step by step, if nothing stands between them.
    if (isExpanded(node))
      for (const Copy &copy : copies)
        for (NodeId operand : node.operands)
          getOperand(node, operand, copy);
    for (const Copy &copy : copies)
      get(id, copy);
  }
}

void TileStep::emitBody(const Copy &copy, ArrayRef<Value> carried,
                        std::optional<unsigned> part) {
  for (auto [output, value] : llvm::zip(graph.outputs, carried))
    define(output.carried, copy, value);
  for (NodeId id : llvm::seq<NodeId>(graph.nodes.size()))
    if (isDue(id, part))
      get(id, copy);
}

//===----------------------------------------------------------------------===//
// Accesses
//===----------------------------------------------------------------------===//

Value TileStep::emitSlabOffset(const Access::Slab &slab, Value column) {
  Value width = makeI64(b, slab.width);
  Value whole = b.createOrFold<arith::DivUIOp>(column, width);
  return add(b, multiply(b, whole, makeI64(b, slab.stride)),
             b.createOrFold<arith::RemUIOp>(column, width));
}

/// The first lane's address, less any terms that differ between lanes. Outer
/// loops are added first, so that LLVM can hoist them.
Value TileStep::emitPointer(const Access &access, const Copy &copy) {
  const LinearForm &position = access.position;
  Value pointer = advance(b, access.base, access.element, position.offset);
  Value withinStep = makeI64(b, 0);
  for (unsigned loop : tile.nest) {
    if (!(access.stridedLoops & only(loop)))
      continue;
    Value start = spans[loop].start;
    Value index = makeI64(b, copy[loop] * tile.getStep(loop));
    bool isInSlabs = access.slab && loop + 1 == graph.loops.size();
    auto getOffset = [&](Value steps) {
      return isInSlabs ? emitSlabOffset(*access.slab, steps)
                       : multiply(b, steps, position.strides[loop]);
    };
    // Only a full step of whole slabs is known to start where one does.
    if (isInSlabs &&
        (spans[loop].width != tile.unroll[loop] ||
         tile.unroll[loop] * tile.getStep(loop) % access.slab->width != 0))
      start = add(b, start, std::exchange(index, makeI64(b, 0)));
    pointer = advance(b, pointer, access.element, getOffset(start));
    withinStep = add(b, withinStep, getOffset(index));
  }
  for (const LinearForm::Term &term : position.terms)
    if (!(graph.nodes[term.node].loops & tile.laneLoop))
      pointer = advance(b, pointer, access.element,
                        multiply(b, get(term.node, copy), term.factor));
  return advance(b, pointer, access.element, withinStep);
}

void TileStep::copyToStack(const StackCopy &plan, Value buffer) {
  const Access &access = graph.reads[plan.read];
  unsigned rowLoop = tile.nest.back();
  Value zero = makeI64(b, 0), one = makeI64(b, 1);
  auto rows = scf::ForOp::create(b, zero, graph.loops[rowLoop].size, one);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(rows.getBody());
  spans[rowLoop].start = rows.getInductionVar();
  VectorMemory memory(b, target, access.element);
  Value source = emitPointer(access, Copy(graph.loops.size(), 0));
  Value row = memory.load(
      source, one, makeLeadingLanes(b, plan.width, spans[plan.loop].width));
  stackCopy = plan;
  stackBuffer = buffer;
  memory.store(row, emitStackPointer(0), one,
               {plan.width, plan.width, nullptr});
}

Value TileStep::emitStackPointer(int64_t column) {
  Type element = graph.reads[stackCopy->read].element;
  Value row =
      multiply(b, spans[tile.nest.back()].start, makeI64(b, stackCopy->width));
  return advance(b, advance(b, stackBuffer, element, row), element,
                 makeI64(b, column));
}

/// The open copies at which `access` may enter another line.
SmallVector<Copy, 0> TileStep::getLineStarts(const Access &access) const {
  SmallVector<Copy, 0> copies = getCopies(access.getLoops());
  llvm::erase_if(copies, [&](const Copy &copy) {
    int64_t bytes = 0;
    for (auto [loop, stride] : llvm::enumerate(access.position.strides))
      if (isOneInteger(stride))
        bytes +=
            copy[loop] * tile.getStep(loop) * getStorageBytes(access.element);
    return bytes % Target::kCacheLineBytes != 0;
  });
  return copies;
}

void TileStep::emitPrefetch(const Prefetch &prefetch) {
  const Access &access = graph.reads[prefetch.read];
  int64_t rows = findTransposedLoop(access, tile.laneLoop) ? tile.lanes : 1;
  for (Copy &copy : getLineStarts(access)) {
    copy[prefetch.loop] += prefetch.distance / tile.getStep(prefetch.loop);
    // A prefetch never faults, so it may look past the end.
    Value first = emitPointer(access, copy);
    for (int64_t row : llvm::seq(rows)) {
      Value offset =
          multiply(b, access.position.strides.back(), makeI64(b, row));
      LLVM::Prefetch::create(b, advance(b, first, access.element, offset),
                             /*rw=*/0,
                             /*hint=*/prefetch.period > 1 || rows > 1 ? 2 : 3,
                             /*cache=*/1);
    }
  }
}

void TileStep::emitPrefetch(const Output &output) {
  for (const Copy &copy : getLineStarts(output.access))
    LLVM::Prefetch::create(b, emitPointer(output.access, copy), /*rw=*/1,
                           /*hint=*/3, /*cache=*/1);
}

std::optional<unsigned> TileStep::getTransposedLoop(const Access &access,
                                                    const Copy &copy) const {
  std::optional<unsigned> loop = findTransposedLoop(access, tile.laneLoop);
  if (loop && spans[*loop].width > 1 && getLanes(copy).leading)
    return loop;
  return std::nullopt;
}

Value TileStep::loadOne(const Access &access, const Copy &copy,
                        Value laneGuard) {
  VectorMemory memory(b, target, access.element);
  if (stackCopy && &access == &graph.reads[stackCopy->read])
    return memory.loadScalar(emitStackPointer(copy[stackCopy->loop]));
  Value pointer = emitPointer(access, copy);
  if (!laneGuard && !(access.getLoops() & tile.laneLoop))
    return memory.loadScalar(pointer);

  Lanes lanes = getLanes(copy);
  if (laneGuard) {
    if (lanes.mask)
      laneGuard = arith::SelectOp::create(b, lanes.mask, laneGuard, lanes.mask);
    lanes = {tile.lanes, std::nullopt, laneGuard};
  }
  Value stride = access.position.strides.back();
  if (!(access.termLoops & tile.laneLoop))
    return memory.load(pointer, stride, lanes);
  Value offsets = memory.makeOffsets(stride, tile.lanes);
  for (const LinearForm::Term &term : access.position.terms)
    if (graph.nodes[term.node].loops & tile.laneLoop)
      offsets = add(
          b, offsets,
          multiply(b, get(term.node, copy), splat(b, term.factor, tile.lanes)));
  return memory.gather(pointer, offsets, lanes);
}

Value TileStep::loadGuarded(const Access &access, const Copy &copy) {
  Value guard = get(*access.guard, copy);

  if (isa<VectorType>(guard.getType()))
    return loadOne(access, copy, guard);
  Type type = getRegisterType(access.element);
  if (access.getLoops() & tile.laneLoop)
    type = VectorType::get(tile.lanes, type);
  auto branch = scf::IfOp::create(b, type, guard, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(b, loadOne(access, copy, nullptr));
  b.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(b, makeZero(b, type));
  return branch.getResult(0);
}

TileStep::Slots TileStep::load(const Access &access, LoopSet loops,
                               const Copy &copy) {
  Slots values;
  std::optional<unsigned> loop = getTransposedLoop(access, copy);
  if (!loop) {
    values[getSlot(copy, loops)] = access.guard
                                       ? loadGuarded(access, copy)
                                       : loadOne(access, copy, nullptr);
    return values;
  }
  Copy column = copy;
  column[*loop] = 0;
  for (Value value : VectorMemory(b, target, access.element)
                         .loadTransposed(emitPointer(access, column),
                                         access.position.strides.back(),
                                         spans[*loop].width, getLanes(copy))) {
    values[getSlot(column, loops)] = value;
    ++column[*loop];
  }
  return values;
}

TileStep::Slots TileStep::loadAll(const Access &access) {
  LoopSet loops = access.getLoops();
  Slots values;
  for (const Copy &copy : getCopies(loops))
    if (!values.contains(getSlot(copy, loops)))
      for (const auto &entry : load(access, loops, copy))
        values.insert(entry);
  return values;
}

void TileStep::storeAll(const Access &access, const Slots &values) {
  LoopSet loops = access.getLoops();
  VectorMemory memory(b, target, access.element);
  for (Copy &copy : getCopies(loops)) {
    auto getValue = [&] { return values.lookup(getSlot(copy, loops)); };
    std::optional<unsigned> loop = getTransposedLoop(access, copy);
    if (loop && copy[*loop] != 0)
      continue;
    Value pointer = emitPointer(access, copy);
    if (!(loops & tile.laneLoop)) {
      memory.storeScalar(getValue(), pointer);
      continue;
    }
    Value stride = access.position.strides.back();
    if (!loop) {
      memory.store(getValue(), pointer, stride, getLanes(copy));
      continue;
    }
    SmallVector<Value> columns;
    for (; copy[*loop] < spans[*loop].width; ++copy[*loop])
      columns.push_back(getValue());
    memory.storeTransposed(columns, pointer, stride, getLanes(copy));
  }
}
