//===- Reindexer.cpp - A value and its producers at other positions -------===//

#include "Reindexer.h"

#include "unmat/Analysis/Policy.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

static Expr divideUp(ExprBuilder &builder, Expr extent, Expr divisor) {
  Expr slack = builder.add(divisor, builder.position(-1));
  return builder.extent(
      builder.apply<arith::DivUIOp>({builder.add(extent, slack), divisor}));
}

Chunks Chunks::ofLength(ExprBuilder &builder, Expr extent, int64_t length) {
  Expr size = builder.position(length);
  return {extent, builder.newIndex(divideUp(builder, extent, size)),
          builder.newIndex(size)};
}

Chunks Chunks::ofCount(ExprBuilder &builder, Expr extent, Expr count) {
  return {extent, builder.newIndex(count),
          builder.newIndex(divideUp(builder, extent, count))};
}

bool Chunks::areExact() const {
  std::optional<int64_t> count = outer->extent->getInteger();
  std::optional<int64_t> length = inner->extent->getInteger();
  return count && length && extent->getInteger() == *count * *length;
}

Reindexer::Reindexer(ExprBuilder &builder, ArrayRef<Expr> indices,
                     const Chunks &chunks, Expr own, Filter mayRepeat)
    : builder(builder), indices(indices), positions(indices.size()),
      chunk(own ? own : chunks.outer), inner(chunks.inner),
      mayRepeat(std::move(mayRepeat)) {
  Expr rest = builder.join({chunk, inner}, {chunks.outer, inner});
  isInside = chunks.areExact() ? builder.isNonEmpty({})
                               : builder.compare(arith::CmpIPredicate::ult,
                                                 rest, chunks.extent);
  for (size_t place = indices.size() - 1; place > 0; --place)
    std::tie(rest, positions[place]) =
        builder.divide(rest, indices[place]->extent);
  positions.front() = rest;
}

bool Reindexer::shouldExpand(Expr read) {
  // These bound the stack, and the size of the program.
  constexpr unsigned kMaxDepth = 128, kMaxExpanded = 2048;
  const Definition *source = read->source;
  if (!source || !builder.isDirect(read) || source->isScatter() ||
      depth == kMaxDepth || expanded.size() >= kMaxExpanded)
    return false;
  if (source->isMap())
    return true;
  if (!builder.isWhole(read) ||
      builder.estimate(read->indices) < policy::kStorableElements)
    return false;
  for (auto [position, parameter] :
       llvm::zip_equal(read->operands, source->getParameters(read->number)))
    if (llvm::is_contained(source->placed, parameter) &&
        (llvm::is_contained(indices, position) || chunk->uses(position)))
      return false;
  return !mayRepeat || !isa<FloatType>(source->getType()) || mayRepeat(source);
}

Expr Reindexer::visit(Expr expr) {
  return builder.transform(expr, [&](Expr node) -> Expr {
    if (intersect(node->indices, indices).empty())
      return node;
    if (node->isIndex())
      return positions[llvm::find(indices, node) - indices.begin()];
    // `index / n` and `index % n` read a value that is already in the same
    // chunks, and become the chunk and the position within it.
    if (node->is<arith::DivUIOp, arith::RemUIOp>() &&
        indices == Exprs{node->operands[0]} &&
        node->operands[1] == inner->extent)
      return node->is<arith::DivUIOp>() ? chunk : inner;
    if (Expr known = expanded.lookup(node))
      return known;
    if (!shouldExpand(node))
      return nullptr;
    llvm::SaveAndRestore deeper(depth, depth + 1);
    llvm::SaveAndRestore<Location> loc(builder.loc, node->source->loc);
    Expr copy = builder.define(rewrite(builder.expand(node)))[node->number];
    return expanded[node] = copy;
  });
}

Expr Reindexer::rewrite(Expr expr) {
  Expr result = visit(expr);
  bool mayFail = false;
  walk(result, [&](Expr node) {
    mayFail |= node->is<CheckedIndexOp>() ||
               (node->isElement() && !builder.isDirect(node));
    return !mayFail;
  });
  if (!mayFail || result == expr)
    return result;
  return builder.branch(isInside, result, builder.number(0, result->type));
}

Formula Reindexer::rewrite(Formula formula) {
  for (Expr &operand : formula.operands)
    operand = rewrite(operand);
  return formula;
}

Expr Reindexer::rewrite(Expr expr, Expr padding) {
  return builder.branch(isInside, visit(expr), padding);
}
