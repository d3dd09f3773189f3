//===- Combiners.cpp - How combiners merge, and where they start ----------===//

#include "unmat/Analysis/Combiners.h"

using namespace mlir;
using namespace mlir::unmat;
using arith::AtomicRMWKind;

AtomicRMWKind unmat::getMergeKind(Combiner combiner, Type type,
                                  bool isUnsigned) {
  bool isMax = llvm::is_contained(
      {Combiner::Max, Combiner::ArgMax, Combiner::Largest}, combiner);
  bool isSum = combiner == Combiner::Sum || combiner == Combiner::ShiftedSum;
  if (type.isInteger(1))
    return isSum || isMax ? AtomicRMWKind::ori : AtomicRMWKind::andi;
  bool isFloat = isa<FloatType>(type);
  if (isSum)
    return isFloat ? AtomicRMWKind::addf : AtomicRMWKind::addi;
  if (combiner == Combiner::Product)
    return isFloat ? AtomicRMWKind::mulf : AtomicRMWKind::muli;
  if (isFloat)
    return isMax ? AtomicRMWKind::maximumf : AtomicRMWKind::minimumf;
  if (isUnsigned)
    return isMax ? AtomicRMWKind::maxu : AtomicRMWKind::minu;
  return isMax ? AtomicRMWKind::maxs : AtomicRMWKind::mins;
}

TypedAttr unmat::getIdentity(Combiner combiner, Type type, bool isUnsigned) {
  // NaN is the last of the smallest.
  if (auto real = dyn_cast<FloatType>(type);
      real && combiner == Combiner::Smallest)
    return FloatAttr::get(real, APFloat::getQNaN(real.getFloatSemantics()));
  OpBuilder builder(type.getContext());
  return arith::getIdentityValueAttr(getMergeKind(combiner, type, isUnsigned),
                                     type, builder, builder.getUnknownLoc());
}
