//===- ExprBuilder.cpp - Scalar expressions and their exact identities ----===//

#include "ExprBuilder.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StableHashing.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

using Kind = ExprNode::Kind;

static ExprNode makeNode(Kind kind, Type type, ArrayRef<Expr> operands = {}) {
  ExprNode node;
  node.kind = kind;
  node.type = type;
  node.operands.assign(operands);
  return node;
}

/// Fills in what `sortFactors` tells values apart by.
static void summarize(ExprNode &node) {
  unsigned argument = node.getArgumentRank();
  if (argument != UINT_MAX)
    node.arguments = uint64_t{1} << (argument % 64);
  SmallVector<llvm::stable_hash> parts = {static_cast<uint64_t>(node.kind),
                                          argument};
  if (node.name)
    parts.push_back(llvm::xxh3_64bits(node.name->getStringRef()));
  if (std::optional<APFloat> real = node.getFloat())
    parts.push_back(real->bitcastToAPInt().getLimitedValue());
  parts.push_back(node.getInteger().value_or(0));

  Exprs inputs = node.operands;
  if (node.source)
    llvm::append_range(inputs, node.source->operands);
  for (Expr input : inputs) {
    node.arguments |= input->arguments;
    parts.push_back(input->fingerprint);
  }
  node.fingerprint = llvm::stable_hash_combine(parts);
}

Expr ExprBuilder::intern(ExprNode node) {
  llvm::FoldingSetNodeID id;
  node.Profile(id);
  void *slot = nullptr;
  if (Expr found = nodes.FindNodeOrInsertPos(id, slot))
    return found;

  ExprNode &added = nodeStorage.emplace_back(std::move(node));
  added.indices = added.isIndex() ? Exprs{&added} : getIndices(added.operands);
  added.readsData = added.isElement();
  for (Expr operand : added.operands) {
    added.height = std::max(added.height, operand->height + 1);
    added.readsData |= operand->readsData;
  }
  summarize(added);
  if (added.type.isIntOrIndex())
    added.range = findRange(added);
  nodes.InsertNode(&added, slot);
  return &added;
}

//===----------------------------------------------------------------------===//
// Leaves
//===----------------------------------------------------------------------===//

Expr ExprBuilder::constant(Attribute attribute, Type type) {
  ExprNode node = makeNode(Kind::Constant, type);
  node.attribute = attribute;
  return intern(std::move(node));
}

Expr ExprBuilder::number(double value, Type type) {
  if (auto complex = dyn_cast<ComplexType>(type)) {
    Type part = complex.getElementType();
    return constant(prologue.getArrayAttr({FloatAttr::get(part, value),
                                           FloatAttr::get(part, 0.0)}),
                    type);
  }
  if (isa<FloatType>(type))
    return constant(FloatAttr::get(type, value), type);
  return constant(prologue.getIntegerAttr(type, static_cast<int64_t>(value)),
                  type);
}

Expr ExprBuilder::position(int64_t value) {
  return constant(prologue.getIndexAttr(value), prologue.getIndexType());
}

Expr ExprBuilder::scalar(Value value) {
  Attribute attribute;
  if (matchPattern(value, m_Constant(&attribute)) &&
      isa<IntegerAttr, FloatAttr, ArrayAttr>(attribute))
    return constant(attribute, value.getType());
  ExprNode node = makeNode(Kind::Scalar, value.getType());
  node.value = value;
  return intern(std::move(node));
}

Expr ExprBuilder::getIndex(unsigned number, Expr extent) {
  ExprNode node = makeNode(Kind::Index, extent->type);
  node.number = number;
  node.extent = extent;
  return intern(std::move(node));
}

Expr ExprBuilder::newIndex(Expr extent) {
  nonNegative.insert(extent);
  return getIndex(nextIndex++, extent);
}

Expr ExprBuilder::newPosition(Expr extent) {
  return extent->isOne() ? position(0) : newIndex(extent);
}

Expr ExprBuilder::load(Value tensor, ArrayRef<Expr> positions) {
  Type element = getElementTypeOrSelf(tensor);
  SplatElementsAttr splat;
  if (matchPattern(tensor, m_Constant(&splat)))
    return constant(splat.getSplatValue<Attribute>(), element);
  ExprNode node = makeNode(Kind::Load, element, positions);
  node.value = tensor;
  return intern(std::move(node));
}

Expr ExprBuilder::read(const Definition *source, unsigned result,
                       ArrayRef<Expr> positions) {
  // A mask of positions is known at a fixed one, as after `x[3] = y`.
  constexpr unsigned kMaxFoldedDepth = 4;
  if (Expr body = source->operands.front();
      source->isMap() && source->depth <= kMaxFoldedDepth &&
      body->arguments == 0 && !positions.empty() &&
      llvm::all_of(positions, std::mem_fn(&ExprNode::isConstant))) {
    Expr element = substitute(body, source->getKept(), positions);
    if (element->isConstant())
      return element;
  }
  bool isPosition = result == 1 && source->combiner != Combiner::ShiftedSum;
  ExprNode node = makeNode(
      Kind::Read, isPosition ? prologue.getI64Type() : source->getType(),
      positions);
  node.source = source;
  node.number = result;
  return intern(std::move(node));
}

//===----------------------------------------------------------------------===//
// Operations
//===----------------------------------------------------------------------===//

/// Folds only `arith`, whose results are exact: a folded `math` op could differ
/// from the same op in a kernel.
Expr ExprBuilder::foldConstants(const ExprNode &node) {
  if (node.operands.empty() ||
      !llvm::all_of(node.operands, std::mem_fn(&ExprNode::isConstant)))
    return nullptr;
  auto attributes = llvm::map_to_vector(
      node.operands, [](Expr operand) { return operand->attribute; });
  if (node.is<complex::CreateOp>())
    return constant(prologue.getArrayAttr(attributes), node.type);
  if (!isa<arith::ArithDialect>(node.name->getDialect()))
    return nullptr;

  Block scratch;
  OperationState state(loc, *node.name);
  for (Expr operand : node.operands)
    state.addOperands(scratch.addArgument(operand->type, loc));
  state.addTypes(node.type);
  state.addAttributes(cast<DictionaryAttr>(node.attribute).getValue());
  OwningOpRef<Operation *> op = Operation::create(state);
  SmallVector<OpFoldResult> folded;
  if (failed(op->fold(attributes, folded)) || folded.empty())
    return nullptr;
  if (auto operand = dyn_cast<Value>(folded.front()))
    return node.operands[cast<BlockArgument>(operand).getArgNumber()];
  auto result = cast<Attribute>(folded.front());
  return isa<IntegerAttr, FloatAttr>(result) ? constant(result, node.type)
                                             : nullptr;
}

static bool isTwo(Expr expr) {
  std::optional<APFloat> real = expr->getFloat();
  return real ? real->isExactlyValue(2) : expr->getInteger() == 2;
}

Expr ExprBuilder::simplify(const ExprNode &node) {
  if (Expr folded = foldConstants(node))
    return folded;
  ArrayRef<Expr> operands = node.operands;
  if (node.is<arith::SelectOp>() && operands[0]->isConstant())
    return operands[operands[0]->isZero() ? 2 : 1];
  if (node.is<math::PowFOp, math::FPowIOp, math::IPowIOp>() &&
      isTwo(operands[1]))
    return multiply(operands[0], operands[0]);
  if (node.isProduct()) {
    for (unsigned side : {0, 1}) {
      // A complex product with 1 is not the identity on infinities.
      if (operands[side]->isOne() && !isa<ComplexType>(node.type))
        return operands[1 - side];
      if (operands[side]->isZero() && node.type.isIntOrIndex())
        return operands[side];
    }
  }
  // A sum has already been added to zero, as in a scatter into zeros.
  if (node.isAddition())
    for (unsigned side : {0, 1})
      if (const Definition *source = operands[side]->source;
          source && source->combiner == Combiner::Sum &&
          operands[1 - side]->isZero())
        return operands[side];
  return simplifyPosition(node);
}

Expr ExprBuilder::apply(OperationName name, Type type, ArrayRef<Expr> operands,
                        DictionaryAttr attributes, Location at) {
  ExprNode node = makeNode(Kind::Apply, type, operands);
  node.name = name;
  node.attribute = attributes;
  node.loc = at;
  if (Expr simpler = simplify(node))
    return simpler;
  return intern(std::move(node));
}

Expr ExprBuilder::branch(Expr condition, Expr taken, Expr otherwise) {
  if (condition->isConstant())
    return condition->isZero() ? otherwise : taken;
  if (taken == otherwise)
    return taken;
  return intern(makeNode(Kind::If, taken->type, {condition, taken, otherwise}));
}

Expr ExprBuilder::select(Expr condition, Expr taken, Expr otherwise) {
  return apply<arith::SelectOp>({condition, taken, otherwise});
}

Expr ExprBuilder::compare(arith::CmpIPredicate predicate, Expr lhs, Expr rhs) {
  return apply<arith::CmpIOp>(
      {lhs, rhs}, prologue.getI1Type(),
      NamedAttribute("predicate", arith::CmpIPredicateAttr::get(
                                      loc.getContext(), predicate)));
}

Expr ExprBuilder::compare(arith::CmpFPredicate predicate, Expr lhs, Expr rhs) {
  auto attribute = arith::CmpFPredicateAttr::get(loc.getContext(), predicate);
  return apply<arith::CmpFOp>({lhs, rhs}, prologue.getI1Type(),
                              NamedAttribute("predicate", attribute));
}

Expr ExprBuilder::negateCondition(Expr condition) {
  return apply<arith::XOrIOp>({condition, number(1, condition->type)});
}

Expr ExprBuilder::add(Expr lhs, Expr rhs) {
  if (isa<ComplexType>(lhs->type))
    return apply<complex::AddOp>({lhs, rhs});
  if (isa<FloatType>(lhs->type))
    return apply<arith::AddFOp>({lhs, rhs});
  if (lhs->type.isInteger(1))
    return apply<arith::OrIOp>({lhs, rhs});
  return apply<arith::AddIOp>({lhs, rhs});
}

Expr ExprBuilder::multiply(Expr lhs, Expr rhs) {
  if (isa<ComplexType>(lhs->type))
    return apply<complex::MulOp>({lhs, rhs});
  if (isa<FloatType>(lhs->type))
    return apply<arith::MulFOp>({lhs, rhs});
  if (lhs->type.isInteger(1))
    return apply<arith::AndIOp>({lhs, rhs});
  return apply<arith::MulIOp>({lhs, rhs});
}

Expr ExprBuilder::multiply(ArrayRef<Expr> factors) {
  Expr product = factors.front();
  for (Expr factor : factors.drop_front())
    product = multiply(product, factor);
  return product;
}

Expr ExprBuilder::convert(Expr expr, Type type) {
  if (expr->type == type)
    return expr;
  if (type.isIntOrIndex())
    return apply<arith::IndexCastOp>(expr, type);
  if (auto complex = dyn_cast<ComplexType>(type)) {
    Type from = cast<ComplexType>(expr->type).getElementType();
    Type to = complex.getElementType();
    return apply<complex::CreateOp>(
        {convert(apply<complex::ReOp>(expr, from), to),
         convert(apply<complex::ImOp>(expr, from), to)},
        type);
  }
  if (type.getIntOrFloatBitWidth() > expr->type.getIntOrFloatBitWidth())
    return apply<arith::ExtFOp>(expr, type);
  return apply<arith::TruncFOp>(expr, type);
}

//===----------------------------------------------------------------------===//
// Rebuilding
//===----------------------------------------------------------------------===//

Expr ExprBuilder::withOperands(Expr expr, ArrayRef<Expr> operands) {
  if (llvm::equal(expr->operands, operands))
    return expr;
  switch (expr->kind) {
  case Kind::Load:
    return load(expr->value, operands);
  case Kind::Read:
    return read(expr->source, expr->number, operands);
  case Kind::If:
    return branch(operands[0], operands[1], operands[2]);
  default:
    return apply(*expr->name, expr->type, operands,
                 cast<DictionaryAttr>(expr->attribute), expr->loc);
  }
}

Expr ExprBuilder::transform(Expr expr, function_ref<Expr(Expr)> replace) {
  llvm::SmallDenseMap<Expr, Expr, 16> done;
  auto visit = [&](auto &self, Expr node) -> Expr {
    if (Expr known = done.lookup(node))
      return known;
    Expr result = replace(node);
    if (!result) {
      Exprs operands;
      for (Expr operand : node->operands)
        operands.push_back(self(self, operand));
      result = withOperands(node, operands);
    }
    return done[node] = result;
  };
  return visit(visit, expr);
}

Expr ExprBuilder::substitute(Expr expr, ArrayRef<Expr> indices,
                             ArrayRef<Expr> positions) {
  return transform(expr, [&](Expr node) -> Expr {
    if (intersect(node->indices, indices).empty())
      return node;
    if (node->isIndex())
      return positions[llvm::find(indices, node) - indices.begin()];
    return nullptr;
  });
}
