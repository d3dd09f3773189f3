//===- Prologue.h - The scalar work that precedes all tensor work ---------===//

#ifndef UNMAT_LIB_TRANSFORMS_NORMALIZE_PROLOGUE_H
#define UNMAT_LIB_TRANSFORMS_NORMALIZE_PROLOGUE_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"
#include "unmat/Dialect/Scalars.h"
#include "llvm/ADT/DenseSet.h"

namespace mlir::unmat {

/// Builds arithmetic on extents, and the checks on it, before a given op.
///
/// Integer ops are folded and no op is built twice, so equal expressions are
/// one SSA value. Floats are never folded.
class Prologue {
public:
  explicit Prologue(Operation *first) : builder(first->getLoc(), first) {}

  void setLocation(Location loc) { builder.setLoc(loc); }

  template <typename Op, typename... Args>
  Value create(Args &&...args) {
    return adopt(Op::create(builder, std::forward<Args>(args)...)).front();
  }
  SmallVector<Value> clone(Operation *op, ValueRange operands);

  Value getIndex(int64_t value);
  Value getConstant(Attribute value, Type type);
  Value getValue(OpFoldResult integer);
  /// `max(value, 1)`, by which it is safe to divide.
  Value getDivisor(Value value);
  Value compare(arith::CmpIPredicate predicate, Value lhs, Value rhs);

  /// Whether `condition` holds once the checks so far have passed.
  bool isEstablished(Value condition) const;
  void require(Value condition, StringRef message, ValueRange values);

  /// Whether some check fails on every input. No later one is built.
  bool alwaysFails() const { return fails; }
  /// Says that the checks so far contradict each other.
  void markContradiction() { fails = true; }

  /// Numbers values in the order in which they were built or first asked for.
  unsigned getAge(Value value);
  ArrayRef<Operation *> getOps() const { return ops; }

  /// The last call on a prologue.
  void eraseUnused();

private:
  struct SameExpression : DenseMapInfo<Operation *> {
    static unsigned getHashValue(Operation *op);
    static bool isEqual(Operation *lhs, Operation *rhs);
  };

  /// The results of a new op, or those of its simpler or earlier equal.
  SmallVector<Value> adopt(Operation *op);
  Value fold(Operation *op);

  ImplicitLocOpBuilder builder;
  SmallVector<Operation *> ops;
  DenseSet<Operation *, SameExpression> expressions;
  DenseSet<Value> required;
  DenseMap<Value, unsigned> ages;
  bool fails = false;
};

} // namespace mlir::unmat

#endif // UNMAT_LIB_TRANSFORMS_NORMALIZE_PROLOGUE_H
