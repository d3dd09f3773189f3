//===- Precision.cpp - Keeps a new order as accurate as the written one ---===//

#include "Precision.h"

#include "Products.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

Type algebra::getWorkingType(Type type) {
  if (auto complex = dyn_cast<ComplexType>(type))
    return ComplexType::get(getWorkingType(complex.getElementType()));
  if (type.isF16())
    return Float32Type::get(type.getContext());
  // bf16 has the range of f32.
  return isa<FloatType>(type) ? Float64Type::get(type.getContext()) : type;
}

Expr algebra::widenProduct(ExprBuilder &builder, Expr product, Type type,
                           function_ref<Expr(Expr)> replace) {
  Type narrow = product->type;
  DenseMap<Expr, Expr> done;
  auto visit = [&](auto &self, Expr node) -> Expr {
    if (Expr known = done.lookup(node))
      return known;
    if (Expr replaced = replace ? replace(node) : nullptr)
      return builder.convert(replaced, type);
    if (node->type != narrow)
      return node;
    if (node->is<arith::ExtFOp>())
      return widenProduct(builder, node->operands[0], type, replace);
    if (!isProductLike(node))
      return builder.convert(node, type);
    auto operands = llvm::map_to_vector(
        node->operands, [&](Expr operand) { return self(self, operand); });
    return done[node] =
               builder.apply(*node->name, type, operands,
                             cast<DictionaryAttr>(node->attribute), node->loc);
  };
  return visit(visit, product);
}

/// The layout of an f64.
static constexpr double kFractionBits = 52, kBias = 1023;

Expr Rescaler::getInteger(double value) {
  return builder.number(value, IntegerType::get(builder.loc.getContext(), 64));
}

/// `exponent` is that of a normal number.
Expr Rescaler::getPowerOfTwo(Expr exponent) {
  Expr bits = builder.apply<arith::ShLIOp>(
      {builder.add(exponent, getInteger(kBias)), getInteger(kFractionBits)});
  return builder.apply<arith::BitcastOp>(
      bits, Float64Type::get(builder.loc.getContext()));
}

Expr Rescaler::takeScale(Expr factor, bool divides) {
  if (factor->isConstant())
    return factor;
  Expr size = builder.apply<math::AbsFOp>(factor);
  // An infinity or a NaN must not take the digits of the finite elements.
  Expr zero = builder.number(0, factor->type);
  size = builder.select(builder.compare(arith::CmpFPredicate::OLT, size,
                                        builder.number(HUGE_VAL, factor->type)),
                        size, zero);
  Expr largest = builder
                     .define({Combiner::Max,
                              false,
                              {size},
                              intersect(factor->indices, reduced),
                              {}})
                     .front();
  Expr biased = builder.apply<arith::ShRUIOp>(
      {builder.apply<arith::BitcastOp>(largest, getInteger(0)->type),
       getInteger(kFractionBits)});
  Expr exponent = builder.store(builder.apply<arith::MinSIOp>(
      {builder.add(biased, getInteger(-kBias)), getInteger(kBias - 1)}));
  Expr negated = builder.apply<arith::SubIOp>({getInteger(0), exponent});
  Expr own = divides ? negated : exponent;
  taken = taken ? builder.add(taken, own) : own;
  return builder.multiply(factor, getPowerOfTwo(negated));
}

Expr Rescaler::restoreScale(Expr result) {
  if (!taken)
    return result;
  // Two normal powers reach from any finite result to zero or infinity.
  Expr total = builder.apply<arith::MinSIOp>(
      {builder.apply<arith::MaxSIOp>({taken, getInteger(-2 * (kBias - 1))}),
       getInteger(2 * kBias)});
  Expr half = builder.apply<arith::ShRSIOp>({total, getInteger(1)});
  return builder.multiply(
      {result, getPowerOfTwo(half),
       getPowerOfTwo(builder.apply<arith::SubIOp>({total, half}))});
}
