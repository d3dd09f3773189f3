//===- Accumulate.cpp - Plain reductions as scalar arithmetic -------------===//

#include "unmat/Planning/Accumulate.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "unmat/Analysis/Combiners.h"

using namespace mlir;
using namespace mlir::unmat;
using Kind = Node::Kind;
using arith::AtomicRMWKind;

AtomicRMWKind unmat::getMergeKind(const Node &node) {
  return node.isShift ? AtomicRMWKind::maxnumf
                      : getMergeKind(node.combiner, node.type, node.isUnsigned);
}

TypedAttr unmat::getLargest(Type type, bool isNegative) {
  if (auto real = dyn_cast<FloatType>(type))
    return FloatAttr::get(
        type, APFloat::getLargest(real.getFloatSemantics(), isNegative));
  return IntegerAttr::get(
      type, APInt::getSignedMaxValue(type.getIntOrFloatBitWidth()));
}

TypedAttr unmat::getIdentity(const Node &node) {
  const Node *owner = &node.getOwner();
  bool isCompanion = owner != &node;
  if (node.isShift || (isCompanion && owner->kind == Kind::ShiftedMerge))
    return getLargest(node.type, /*isNegative=*/true);
  // A position that loses every tie.
  if (owner->kind == (isCompanion ? Kind::TopK : Kind::ArgMerge))
    return getLargest(node.type, /*isNegative=*/false);
  return getIdentity(owner->combiner, node.type, owner->isUnsigned);
}

Value unmat::createProduct(ImplicitLocOpBuilder &builder, ValueRange factors) {
  Value product = factors.front();
  for (Value factor : factors.drop_front())
    product = arith::getReductionOp(
        getMergeKind(Combiner::Product, product.getType(), false), builder,
        builder.getLoc(), product, factor);
  return product;
}

Value unmat::createAccumulate(ImplicitLocOpBuilder &builder, const Node &node,
                              Value state, ValueRange factors) {
  AtomicRMWKind kind = getMergeKind(node);
  if (kind == AtomicRMWKind::addf && factors.size() > 1)
    return math::FmaOp::create(builder,
                               createProduct(builder, factors.drop_back()),
                               factors.back(), state);
  return arith::getReductionOp(kind, builder, builder.getLoc(), state,
                               createProduct(builder, factors));
}

Value unmat::createUnrolled(
    ImplicitLocOpBuilder &builder, const Group &group, const Node &node,
    const Fixed &fixed,
    function_ref<Value(const Node *, const Fixed &)> evaluate) {
  SmallVector<int> axes = llvm::filter_to_vector(
      node.reduced, [&](int axis) { return node.domain.contains(axis); });
  auto sizes = llvm::map_to_vector(
      axes, [&](int axis) { return group.axes[axis].size; });
  SmallVector<int64_t> strides = computeSuffixProduct(sizes);

  // Starting from the identity gives the same bits as a loop would.
  Value state = arith::ConstantOp::create(builder, getIdentity(node));
  for (int64_t term : llvm::seq(llvm::product_of(sizes, int64_t{1}))) {
    Fixed own = fixed;
    for (auto [axis, position] :
         llvm::zip_equal(axes, delinearize(term, strides)))
      own = own.with(axis, builder.getIndexAttr(position));
    auto factors = llvm::map_to_vector(
        node.inputs, [&](const Node *input) { return evaluate(input, own); });
    builder.setLoc(node.op->getLoc());
    if (axes.empty() && !node.isShift)
      return createProduct(builder, factors);
    state = createAccumulate(builder, node, state, factors);
  }
  return state;
}
