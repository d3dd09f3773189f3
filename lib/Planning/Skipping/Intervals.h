//===- Intervals.h - Scalar ops on bounds ---------------------------------===//
//
// An interval bounds a value *as the kernel computes it*. IEEE arithmetic is
// monotonic, rounding included, so the same op on the right ends needs no
// slack: for y in [a, b], the computed x - y lies in [x - b, x - a]. Only the
// functions that are polynomials are widened, by more than their error.
//
// The ends are IR. A 16-bit float has them as `f32`, and an integer as `index`.
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_LIB_PLANNING_SKIPPING_INTERVALS_H
#define UNMAT_LIB_PLANNING_SKIPPING_INTERVALS_H

#include "unmat/Planning/Conditions.h"

namespace mlir::unmat {

struct Interval {
  /// False if nothing is known.
  explicit operator bool() const { return low != nullptr; }
  bool isExact() const { return low == high; }

  Value low = nullptr, high = nullptr;
  /// If this holds, the value is no NaN and all else here is true of it.
  Value isValid = nullptr;
  bool isFinite = false, isNonNegative = false;
  /// Whether it rests on a bound of a whole tensor or axis, and so says too
  /// little to tell one tile from another.
  bool isCoarse = false;
  /// Whether an absolute value or a square leads to it, and whether it is an
  /// exponential of such a value. Only then can it fall off by many orders of
  /// magnitude between tiles.
  bool isFolded = false, decays = false;
  /// Two intervals, one of which holds the value, or none. A rounding leaves a
  /// gap: `d - 10 * round(d / 10)` is near 5 or near -5 for d near 5, and its
  /// square is far from the 0 that lies between them.
  SmallVector<std::pair<Value, Value>, 2> parts = {};
};

/// Conditions under which an `i1` is true, or false, all over a tile.
struct Decision {
  Value whenTrue, whenFalse;
};

class IntervalBuilder : public ConditionBuilder {
public:
  using ConditionBuilder::ConditionBuilder;

  /// From ends of the value's own type, which are NaN if it may be.
  Interval between(Value low, Value high);
  /// All values of an integer type. Nothing is known of any other type.
  Interval ofType(Type type);
  /// `value` in the type of an interval's ends, and back again.
  Value toEnd(Value value);
  Value fromEnd(Value end, Type type);

  /// The result of `op`, which has no operand or result of `i1`.
  Interval transfer(Operation *op, ArrayRef<Interval> operands);
  Interval select(Decision decision, const Interval &onTrue,
                  const Interval &onFalse);
  /// A sum of `count` terms in any order, with a factor of 2 for its rounding.
  Interval sum(const Interval &term, Value count);
  Decision compare(Operation *comparison, const Interval &lhs,
                   const Interval &rhs);
  Decision undecided() { return {never(), never()}; }

  Value createIsFinite(const Interval &interval);
  /// The bounds of the absolute value.
  Interval fold(const Interval &interval);

private:
  using Binary = function_ref<Value(Value, Value)>;

  Interval transferWhole(Operation *op, ArrayRef<Interval> operands);
  Interval transferFloat(Operation *op, ArrayRef<Interval> operands);
  Interval transferFunction(Operation *op, ArrayRef<Interval> operands);
  Interval transferInteger(Operation *op, ArrayRef<Interval> operands);
  Interval transferBits(Operation *op, ArrayRef<Interval> operands);
  Interval add(const Interval &lhs, const Interval &rhs, bool subtracts);
  Interval multiply(const Interval &lhs, const Interval &rhs, bool isSquare,
                    const Interval &addend = {});
  Interval divide(const Interval &lhs, const Interval &rhs);
  Interval takeRemainder(const Interval &lhs, const Interval &rhs);
  Interval takeExtreme(const Interval &lhs, const Interval &rhs, bool isMax);
  /// For ops that are monotonic in each operand while the other is fixed.
  Interval applyAtCorners(const Interval &lhs, const Interval &rhs,
                          Binary forLow, Binary forHigh);
  /// For an op that is monotonic in its first operand, whose others are exact.
  Interval applyAtEnds(Operation *op, ArrayRef<Interval> operands,
                       bool increases);
  Value apply(Operation *op, ArrayRef<Value> ends);
  Interval widen(Interval interval);
  Interval require(Interval interval, Value condition);
  /// Requires an integer to fit in `bits` bits, with its sign.
  Interval requireBits(const Interval &interval, unsigned bits);
};

/// Whether `op` multiplies a value by itself.
bool isSquare(Operation *op);

} // namespace mlir::unmat

#endif // UNMAT_LIB_PLANNING_SKIPPING_INTERVALS_H
