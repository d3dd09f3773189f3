//===- Step.cpp - The indices and values of one unrolled step -------------===//

#include "Step.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::simt;

Type Step::getIndexType(unsigned loop) const {
  return b.getIntegerType(tile.graph.loops[loop].bound < (1 << 30) ? 32 : 64);
}

Value Step::getSize(unsigned loop) {
  return thread.get(Amount::of(tile.graph.loops[loop].size),
                    getIndexType(loop));
}

void Step::enter(unsigned loop, const ThreadLayout &layout, Value base,
                 int64_t span, bool isInside) {
  Cursor &cursor = cursors[loop] = {.base = base, .start = base};
  cursor.offsets = layout.listOwn(base ? span : tile.getLength(loop));
  if (base)
    cursor.alignment = Amount::of(span).getAlignment();
  if (!layout.empty()) {
    Value own = layout.emitStart(b, thread.id);
    if (own.getType() != getIndexType(loop))
      own = arith::ExtUIOp::create(b, getIndexType(loop), own);
    cursor.start = base ? add(b, base, own) : own;
    cursor.alignment = std::min(cursor.alignment, layout.getRun());
  }

  const TileGraph::Loop &own = tile.graph.loops[loop];
  int64_t divisor = Amount::of(own.size).getAlignment();
  if (isInside || (base && own.staticSize.value_or(divisor) % span == 0))
    return;
  cursor.granule = std::min(divisor, cursor.alignment);
  cursor.firstGuardedOffset = 0;
  // The whole periods of a static loop are inside it.
  if (!base && own.staticSize)
    cursor.firstGuardedOffset =
        *own.staticSize - (*own.staticSize % layout.getPeriod());
}

SmallVector<Point, 0> Step::listPoints(LoopSet loops) const {
  SmallVector<Point, 0> points{Point(tile.getNumLoops(), 0)};
  for (LoopSet kind : {tile.reduced, ~tile.reduced}) {
    for (unsigned loop : tile.listLoops(loops & kind)) {
      SmallVector<Point, 0> longer;
      for (const Point &point : points)
        for (int64_t offset : cursors[loop].offsets)
          longer.emplace_back(point)[loop] = offset;
      points = std::move(longer);
    }
  }
  return points;
}

int64_t Step::getSlot(const Point &point, LoopSet loops) const {
  int64_t slot = 0;
  for (size_t loop = 0; loop < point.size(); ++loop)
    slot = (slot * tile.spans[loop]) + (loops & only(loop) ? point[loop] : 0);
  return slot;
}

Value Step::getIndex(unsigned loop, int64_t offset) {
  Value constant = makeInteger(b, getIndexType(loop), offset);
  Value start = cursors[loop].start;
  return start ? add(b, start, constant) : constant;
}

Value Step::getClampedIndex(unsigned loop, int64_t offset) {
  Cursor &cursor = cursors[loop];
  Value &index = cursor.clamped[offset];
  if (!index) {
    Value last = subtract(b, getSize(loop),
                          makeInteger(b, getIndexType(loop), cursor.granule));
    index = b.createOrFold<arith::MinSIOp>(getIndex(loop, offset), last);
  }
  return index;
}

Value Step::isValid(const Point &point, LoopSet loops) {
  Value all;
  for (unsigned loop : tile.listLoops(loops)) {
    Cursor &cursor = cursors[loop];
    if (point[loop] < cursor.firstGuardedOffset)
      continue;
    int64_t offset = point[loop] - (point[loop] % cursor.granule);
    Value &mask = cursor.masks[offset];
    if (!mask) {
      Value index = getIndex(loop, offset);
      mask = arith::CmpIOp::create(b, arith::CmpIPredicate::slt, index,
                                   getSize(loop));
    }
    all = conjoin(b, all, mask);
  }
  return all;
}

Value Step::get(NodeId node, const Point &point) const {
  return values.at({node, getSlot(point, tile.graph.nodes[node].loops)});
}

void Step::define(NodeId node, const Point &point, Value value) {
  values[{node, getSlot(point, tile.graph.nodes[node].loops)}] = value;
}

Value Step::computeNode(const Node &node, const Point &point) {
  auto operands = llvm::map_to_vector(
      node.operands, [&](NodeId operand) { return get(operand, point); });
  switch (node.kind) {
  case Node::Kind::Invariant:
    return thread.get(node.value);
  case Node::Kind::Index: {
    if (tile.graph.loops[node.number].bound == 1)
      return makeI64(b, 0);
    Value index = getIndex(node.number, point[node.number]);
    return index.getType() == node.type
               ? index
               : b.createOrFold<arith::ExtUIOp>(node.type, index);
  }
  case Node::Kind::Load:
    return load(tile.reads[node.number], point);
  case Node::Kind::Select:
    return arith::SelectOp::create(b, operands[0], operands[1], operands[2]);
  case Node::Kind::Compute:
    return emitArithmetic(b, tile.graph, node, operands);
  case Node::Kind::Check: {
    Value holds = operands[0];
    if (Value valid = isValid(point, node.loops))
      holds = arith::SelectOp::create(b, valid, holds,
                                      makeInteger(b, holds.getType(), -1));
    b.clone(*node.op)->setOperand(0, holds);
    return holds;
  }
  case Node::Kind::Carried:
    break;
  }
  llvm_unreachable("carried values are not computed");
}

void Step::compute(const Point &point, LoopSet loops) {
  for (auto [id, node] : llvm::enumerate(tile.graph.nodes)) {
    if (node.uses == 0 || (node.loops & ~loops) ||
        node.kind == Node::Kind::Carried)
      continue;
    std::pair key(static_cast<NodeId>(id), getSlot(point, node.loops));
    if (!values.contains(key)) {
      Value value = computeNode(node, point);
      values[key] = value;
    }
  }
}
