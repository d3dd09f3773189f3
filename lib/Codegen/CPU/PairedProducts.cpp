//===- PairedProducts.cpp - Two products of bf16 in one instruction -------===//

#include "PairedProducts.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "unmat/Analysis/TileMarks.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::codegen;

/// The pair of which `factor` is the half that `Op` takes with `number`, or
/// null.
template <typename Op>
static Value getPair(Value factor, int64_t number) {
  auto cast = factor.getDefiningOp<arith::BitcastOp>();
  Op half = cast ? cast.getIn().getDefiningOp<Op>() : nullptr;
  return half && getConstantIntValue(half.getRhs()) == number ? half.getLhs()
                                                              : nullptr;
}

void codegen::fusePairedProducts(linalg::LinalgOp tile, const Target &target) {
  constexpr int64_t kHalfBits = 16, kHighHalf = -(1 << kHalfBits);
  Operation *yield = tile.getBlock()->getTerminator();
  if (!target.multipliesPairs || !tile->hasAttr(kTensorCoresMark) ||
      yield->getNumOperands() != 1)
    return;
  auto low = yield->getOperand(0).getDefiningOp<math::FmaOp>();
  auto high = low ? low.getC().getDefiningOp<math::FmaOp>() : nullptr;
  if (!high || !high.getType().isF32() || !high->hasOneUse())
    return;
  std::array<Value, 2> pairs;
  for (auto [position, pair] : llvm::enumerate(pairs)) {
    pair = getPair<arith::AndIOp>(high.getOperand(position), kHighHalf);
    if (!pair ||
        pair != getPair<arith::ShLIOp>(low.getOperand(position), kHalfBits))
      return;
  }
  Emitter b(low.getLoc(), low);
  low->setOperands({arith::BitcastOp::create(b, b.getF32Type(), pairs[0]),
                    arith::BitcastOp::create(b, b.getF32Type(), pairs[1]),
                    high.getC()});
  low->setDiscardableAttr(kTensorCoresMark, b.getUnitAttr());
  high.erase();
}

bool codegen::multipliesPairs(Operation *op) {
  return op->hasAttr(kTensorCoresMark);
}

/// The first `lanes` of `value`, or those padded with its last.
static Value resize(Emitter &b, Value value, int64_t lanes) {
  auto type = dyn_cast<VectorType>(value.getType());
  if (!type)
    return splat(b, value, lanes);
  auto sources = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) {
    return std::min(lane, type.getNumElements() - 1);
  });
  return b.createOrFold<vector::ShuffleOp>(value, value, sources);
}

Value codegen::emitPairedProducts(Emitter &b, ArrayRef<Value> operands) {
  constexpr int64_t kLeastLanes = 4;
  auto type = dyn_cast<VectorType>(operands[2].getType());
  int64_t lanes = std::max(type ? type.getNumElements() : 1, kLeastLanes);
  SmallVector<Value> arguments = {resize(b, operands[2], lanes)};
  for (Value pairs : operands.take_front(2))
    arguments.push_back(
        LLVM::BitcastOp::create(b, VectorType::get(2 * lanes, b.getBF16Type()),
                                resize(b, pairs, lanes)));
  Value sum =
      LLVM::CallIntrinsicOp::create(
          b, arguments.front().getType(),
          b.getStringAttr("llvm.x86.avx512bf16.dpbf16ps." + Twine(32 * lanes)),
          arguments)
          .getResult(0);
  if (type)
    return resize(b, sum, type.getNumElements());
  return vector::ExtractOp::create(b, sum, 0);
}
