//===- Frame.h - The values of one running function -----------------------===//

#ifndef UNMAT_LIB_REFERENCE_FRAME_H
#define UNMAT_LIB_REFERENCE_FRAME_H

#include "ScalarOps.h"
#include "unmat/Dialect/CoreOps.h"
#include "unmat/Dialect/SurfaceOps.h"
#include "unmat/Reference/Tensor.h"

namespace mlir::unmat::reference {

using ElementFn = function_ref<Scalar(const Position &)>;

class Frame {
public:
  const Tensor &get(Value value) const { return *values.at(value); }
  int64_t getSize(OpFoldResult size) const;
  Shape getSizes(ArrayRef<OpFoldResult> sizes) const;

  /// Gives `value` a tensor of zeros to fill. Fails, and returns null, if the
  /// shape is negative, too large, or not that of the value's type.
  Tensor *allocate(Value value, const Shape &shape);
  /// The same, filled with `element` at each position.
  LogicalResult define(Value value, const Shape &shape, ElementFn element);
  LogicalResult copy(Value value, const Tensor &source);
  /// Rounds a filled tensor to its type.
  void round(Value value);
  void release(Value value) { values.erase(value); }

  /// Reports the frame's first failure. The op that is running goes on, but its
  /// results are never used.
  LogicalResult fail(Location loc, const Twine &cause);
  bool hasFailed() const { return failureSeen; }

  /// `position` if it is in [0, extent). Otherwise fails.
  std::optional<int64_t> checkPosition(Location loc, int64_t position,
                                       int64_t extent);
  LogicalResult checkEqual(Location loc, const Shape &lhs, const Shape &rhs);
  /// Fails if a reduction over `extents` has too many terms to list.
  LogicalResult checkTermCount(Location loc, const Shape &extents);
  /// The same for a scan, which lists the terms of each element anew.
  LogicalResult checkScanLength(Location loc, int64_t length);

private:
  DenseMap<Value, std::unique_ptr<Tensor>> values;
  bool failureSeen = false;
};

/// Such as "[2, 3]".
std::string formatShape(ArrayRef<int64_t> shape);
/// Says that `shape` is past Tensor::kMaxElements.
std::string describeExcess(StringRef what, const Shape &shape);

/// A negative axis or position counts from the end.
inline int64_t fromEnd(int64_t position, int64_t extent) {
  return position < 0 ? position + extent : position;
}

/// Whether `axis` of `tensor` broadcasts: only a static 1 does.
inline bool stretches(Value tensor, int64_t axis) {
  return cast<RankedTensorType>(tensor.getType()).getDimSize(axis) == 1;
}

/// A number in any format.
Scalar makeNumber(int64_t number, const Format &format);
/// An integer or float attribute, or an array of a complex number's parts.
Scalar makeConstant(Attribute attribute);
/// The function for a result of an arith, math or complex op. Without one,
/// fails.
ScalarFunction getScalarFunction(OpResult result, Frame &frame);

// CoreOps.cpp
/// The element that a `tensor.extract` reads at `indices`.
Scalar extract(Operation *op, ArrayRef<Scalar> indices, Frame &frame);
LogicalResult run(MapOp op, Frame &frame);
LogicalResult run(ContractOp op, Frame &frame);
// Products.cpp
LogicalResult run(MatmulOp op, Frame &frame);
LogicalResult run(EinsumOp op, Frame &frame);
// Movement.cpp
LogicalResult run(DiagEmbedOp op, Frame &frame);
LogicalResult run(DiagonalOp op, Frame &frame);
LogicalResult run(EyeOp op, Frame &frame);
LogicalResult run(OneHotOp op, Frame &frame);
LogicalResult run(IotaOp op, Frame &frame);
LogicalResult run(BroadcastOp op, Frame &frame);
LogicalResult run(TileOp op, Frame &frame);
LogicalResult run(RepeatOp op, Frame &frame);
LogicalResult run(ReshapeOp op, Frame &frame);
LogicalResult run(TransposeOp op, Frame &frame);
LogicalResult run(SliceOp op, Frame &frame);
LogicalResult run(ConcatOp op, Frame &frame);
LogicalResult run(PadOp op, Frame &frame);
// Indexing.cpp
LogicalResult run(GatherOp op, Frame &frame);
LogicalResult run(ScatterAddOp op, Frame &frame);
// ReductionOps.cpp
LogicalResult run(ReduceOp op, Frame &frame);
LogicalResult run(ScanOp op, Frame &frame);
LogicalResult run(SoftmaxOp op, Frame &frame);
LogicalResult run(TopKOp op, Frame &frame);

} // namespace mlir::unmat::reference

#endif // UNMAT_LIB_REFERENCE_FRAME_H
