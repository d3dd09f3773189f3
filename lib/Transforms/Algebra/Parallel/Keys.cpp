//===- Keys.cpp - Numbers as the signed integers that order them ----------===//

#include "Keys.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

Expr algebra::getInteger(ExprBuilder &builder, int64_t value, Type type) {
  APInt bits =
      APInt(64, value, /*isSigned=*/true).trunc(type.getIntOrFloatBitWidth());
  return builder.constant(IntegerAttr::get(type, bits), type);
}

Expr algebra::getBits(ExprBuilder &builder, Expr real) {
  Type type = real->type;
  return builder.apply<arith::BitcastOp>(
      real, IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth()));
}

Expr algebra::widen(ExprBuilder &builder, Expr integer, bool isUnsigned) {
  unsigned width = integer->type.getIntOrFloatBitWidth();
  if (width >= 32)
    return integer;
  Type wide = IntegerType::get(integer->type.getContext(), 32);
  return isUnsigned || width == 1
             ? builder.apply<arith::ExtUIOp>(integer, wide)
             : builder.apply<arith::ExtSIOp>(integer, wide);
}

static Expr getLargest(ExprBuilder &builder, Type type) {
  return getInteger(builder, llvm::maxIntN(type.getIntOrFloatBitWidth()), type);
}

/// Inverts the magnitude of a negative float, and so undoes itself.
static Expr reflect(ExprBuilder &builder, Expr bits) {
  Type type = bits->type;
  Expr sign = builder.apply<arith::ShRSIOp>(
      {bits, getInteger(builder, type.getIntOrFloatBitWidth() - 1, type)});
  return builder.apply<arith::XOrIOp>(
      {bits, builder.apply<arith::AndIOp>({sign, getLargest(builder, type)})});
}

Expr algebra::toKey(ExprBuilder &builder, Expr number, bool isUnsigned) {
  if (isa<FloatType>(number->type)) {
    Expr key = reflect(builder, getBits(builder, number));
    return builder.select(
        builder.compare(arith::CmpFPredicate::UNO, number, number),
        getLargest(builder, key->type), key);
  }
  Expr key = widen(builder, number, isUnsigned);
  if (!isUnsigned)
    return key;
  int64_t sign = llvm::minIntN(key->type.getIntOrFloatBitWidth());
  return builder.apply<arith::XOrIOp>(
      {key, getInteger(builder, sign, key->type)});
}

Expr algebra::fromKey(ExprBuilder &builder, Expr key, Type type) {
  return builder.apply<arith::BitcastOp>(reflect(builder, key), type);
}
