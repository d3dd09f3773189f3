//===- Bounds.h - How large the floats of a kernel can be -----------------===//
//
// Zero times NaN is NaN, so a tile whose weights are all zero may be skipped
// only if what they multiply is finite. A small kernel finds the largest
// magnitude of each tensor beforehand, and interval arithmetic does the rest:
//
//   |q| <= 4, |k| <= 5    gives    sum of 64 products q * k in [-2560, 2560]
//
// with a factor of 2 to spare for rounding. Bounds are computed in the value's
// own type, so they overflow if it may, and are NaN if it may be NaN.
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_BOUNDS_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_BOUNDS_H

#include "mlir/IR/Builders.h"
#include "unmat/Planning/Nest.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::unmat {

/// The largest magnitudes of the tensors that one kernel reads.
class Magnitudes {
public:
  /// `builder` stands where the kernel is about to be built.
  Magnitudes(ImplicitLocOpBuilder &builder, const Nest &nest)
      : builder(builder), nest(nest), block(builder.getInsertionBlock()) {}

  /// A tensor of rank 0, or null. `builder` stands inside the kernel.
  Value get(const Node &load);
  Value get(Value gathered);
  /// Builds the kernels for those that the finished kernel reads.
  void emit();

private:
  Value get(const Access &access, ArrayRef<OpFoldResult> extents);

  ImplicitLocOpBuilder &builder;
  const Nest &nest;
  Block *block;
  Operation *kernel = nullptr;
  llvm::MapVector<Value, ContractOp> maxima;
};

class Bounds {
public:
  Bounds(ImplicitLocOpBuilder &builder, const Nest &nest,
         Magnitudes &magnitudes)
      : builder(builder), nest(nest), magnitudes(magnitudes) {}

  /// A condition under which all elements of `node` are finite, or null if none
  /// is known.
  Value createIsFinite(const Node &node) { return createIsFinite(visit(node)); }
  /// The same for a scalar in the region of the Map `node`.
  Value createIsFinite(const Node &node, Value scalar) {
    return createIsFinite(visit(node, scalar));
  }

private:
  /// Both are null if nothing is known.
  struct Interval {
    Value low = nullptr, high = nullptr;
  };

  Value createIsFinite(Interval interval);
  Interval visit(const Node &node);
  Interval visit(const Node &node, Value scalar);
  Interval reduce(const Node &node);
  Interval transfer(Operation *op, ArrayRef<Interval> operands);
  Interval aroundZero(Value magnitude);
  Interval join(Interval lhs, Interval rhs);
  template <typename Op>
  Interval applyAtCorners(Interval lhs, Interval rhs);
  Value number(double value, Type type);

  ImplicitLocOpBuilder &builder;
  const Nest &nest;
  Magnitudes &magnitudes;
  DenseMap<std::pair<const Node *, Value>, Interval> known;
};

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_BOUNDS_H
