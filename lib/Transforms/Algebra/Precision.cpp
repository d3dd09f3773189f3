//===- Precision.cpp - Keeps a new order as accurate as the written one ---===//

#include "Precision.h"

#include "Products.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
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

/// `value` times 2 to the `exponent`, which is that of a normal number.
Expr Rescaler::scale(Expr value, Expr exponent) {
  Type real = Float64Type::get(builder.loc.getContext());
  if (isa<ComplexType>(value->type))
    return builder.apply<complex::CreateOp>(
        {scale(builder.apply<complex::ReOp>(value, real), exponent),
         scale(builder.apply<complex::ImOp>(value, real), exponent)},
        value->type);
  Expr bits = builder.apply<arith::ShLIOp>(
      {builder.add(exponent, getInteger(kBias)), getInteger(kFractionBits)});
  return builder.multiply(value, builder.apply<arith::BitcastOp>(bits, real));
}

Expr Rescaler::clamp(Expr exponent, double most) {
  return builder.apply<arith::MinSIOp>(
      {builder.apply<arith::MaxSIOp>({exponent, getInteger(-most)}),
       getInteger(most)});
}

Expr Rescaler::takeScale(Expr factor, bool divides) {
  if (factor->isConstant())
    return factor;
  Type real = Float64Type::get(builder.loc.getContext());
  auto getSize = [&](Expr part) { return builder.apply<math::AbsFOp>(part); };
  Expr size = isa<ComplexType>(factor->type)
                  ? builder.apply<arith::MaximumFOp>(
                        {getSize(builder.apply<complex::ReOp>(factor, real)),
                         getSize(builder.apply<complex::ImOp>(factor, real))})
                  : getSize(factor);
  // An infinity or a NaN must not take the digits of the finite elements.
  size = builder.select(builder.compare(arith::CmpFPredicate::OLT, size,
                                        builder.number(HUGE_VAL, real)),
                        size, builder.number(0, real));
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
  Expr exponent = clamp(builder.add(biased, getInteger(-kBias)), kBias - 1);
  // Each factor keeps its share of the range, less 64 bits for the sums. Taking
  // more would cost its small elements their digits.
  Expr kept = clamp(exponent,
                    std::floor((kBias - 64) / static_cast<double>(numFactors)));
  Expr shift = builder.store(builder.apply<arith::SubIOp>({kept, exponent}));
  Expr own =
      divides ? shift : builder.apply<arith::SubIOp>({getInteger(0), shift});
  taken = taken ? builder.add(taken, own) : own;
  return scale(factor, shift);
}

Expr Rescaler::restoreScale(Expr result) {
  if (!taken)
    return result;
  // Two normal powers reach from any finite result to zero or infinity.
  Expr total = clamp(taken, 2 * (kBias - 1));
  Expr half = builder.apply<arith::ShRSIOp>({total, getInteger(1)});
  return scale(scale(result, half),
               builder.apply<arith::SubIOp>({total, half}));
}
