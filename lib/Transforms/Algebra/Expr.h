//===- Expr.h - A function as scalar expressions over indices -------------===//
//
// The rules do not edit core ops. They work on immutable, uniqued expressions,
// which leave out all that only says where elements lie in memory:
//
//   P(i, j) = sum_k  a[i, k] * b[k, j]       a Definition
//   Q(i)    = exp(P(i, i))                   another, that reads it
//
// A definition has one parameter for each index that it depends on, and no
// dimensions. So a view is only a way to call one, a broadcast is an index that
// is not passed, and ops that differ by a renaming are the same definition.
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_LIB_TRANSFORMS_ALGEBRA_EXPR_H
#define UNMAT_LIB_TRANSFORMS_ALGEBRA_EXPR_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "unmat/Dialect/CoreOps.h"
#include "llvm/ADT/FoldingSet.h"
#include "llvm/IR/ConstantRange.h"

namespace mlir::unmat::algebra {

struct Definition;
struct ExprNode;
/// Equal expressions are the same pointer.
using Expr = const ExprNode *;
using Exprs = SmallVector<Expr, 4>;

struct ExprNode : llvm::FoldingSetNode {
  enum class Kind : uint8_t {
    Index,    ///< A loop index: `number`, below `extent`.
    Constant, ///< `attribute`.
    Scalar,   ///< `value`, from outside the core ops.
    Load,     ///< The tensor `value`, at one position for each dimension.
    Read,     ///< Result `number` of `source`, at one for each kept index.
    Apply,    ///< The scalar op `name`, with the dictionary `attribute`.
    If,       ///< A condition, and two values of which only one is computed.
  };

  template <typename... Ops>
  bool is() const {
    return name && ((name->getTypeID() == TypeID::get<Ops>()) || ...);
  }
  bool isIndex() const { return kind == Kind::Index; }
  bool isConstant() const { return kind == Kind::Constant; }
  bool isElement() const { return kind == Kind::Load || kind == Kind::Read; }
  bool uses(Expr index) const { return llvm::is_contained(indices, index); }

  bool isZero() const;
  bool isOne() const;
  bool isProduct() const;
  /// An addition, but not that of `i1`, which is no sum in a contraction.
  bool isAddition() const;
  std::optional<int64_t> getInteger() const;
  std::optional<APFloat> getFloat() const;
  /// The number of the argument that this loads, or else more than any.
  unsigned getArgumentRank() const;
  /// Whether this is an `arith.cmpi` with that predicate.
  bool compares(arith::CmpIPredicate predicate) const;

  // NOLINTNEXTLINE(readability-identifier-naming): llvm::FoldingSet's hook.
  void Profile(llvm::FoldingSetNodeID &id) const;

  Kind kind = Kind::Constant;
  Type type;
  Exprs operands;
  unsigned number = 0;
  Expr extent = nullptr;
  Attribute attribute;
  Value value;
  const Definition *source = nullptr;
  std::optional<OperationName> name;

  // The rest is no part of the identity.
  LocationAttr loc;
  /// The indices below this node, in the order in which they first appear.
  Exprs indices;
  /// The longest path down the operands.
  unsigned height = 0;
  bool readsData = false;
  /// The values that an integer can take, whatever the data.
  llvm::ConstantRange range = llvm::ConstantRange::getFull(1);
  /// The arguments that this depends on, as bit `number % 64` of each.
  uint64_t arguments = 0;
  /// A hash of what this computes, whatever its indices. Every run agrees on
  /// it.
  uint64_t fingerprint = 0;
};

/// What a core op computes. It keeps every index that it does not reduce.
struct Formula {
  enum class Scan : uint8_t { None, Forward, Reversed };

  static Formula map(Expr body) {
    return {std::nullopt, false, {body}, {}, {}};
  }
  static Formula sum(ArrayRef<Expr> factors, ArrayRef<Expr> reduced) {
    return {Combiner::Sum, false, Exprs(factors), Exprs(reduced), {}};
  }

  bool isMap() const { return !combiner; }
  /// A sum of products, with no scatter or scan.
  bool isSum() const { return combiner == Combiner::Sum && placed.empty(); }
  bool isScan() const { return scan != Scan::None; }
  bool isScatter() const {
    return !placed.empty() && !isScan() && isPlain(*combiner);
  }
  Type getType() const { return operands.front()->type; }
  /// Whether the bits of the result depend on the order of its terms.
  bool roundsTerms() const {
    return combiner && isRounding(*combiner) && !getType().isIntOrIndex();
  }
  bool isPinned() const { return pin != Pin::Free; }
  /// Whether the pin holds for the operands too. That of a sum which is
  /// computed once does not.
  bool pinsOperands() const {
    return roundsTerms() ? hasCopies(pin) : isPinned();
  }
  void raisePin(Pin least) const { pin = std::max(pin, least); }
  /// All indices, in the order in which they first appear.
  Exprs getIndices() const;
  Exprs getKept() const;

  /// None for a map, whose one operand is its body.
  std::optional<Combiner> combiner;
  bool isUnsigned = false;
  /// The factors, then the positions of a scatter.
  Exprs operands;
  Exprs reduced;
  /// The slot of a top-k, the indices that a scatter computes, or the one that
  /// a scan runs along. No position can be substituted for these.
  Exprs placed;
  Scan scan = Scan::None;
  /// No part of the identity: equal definitions share the highest of their
  /// pins.
  mutable Pin pin = Pin::Free;
};

/// A formula whose indices are numbered from zero as they appear.
struct Definition : Formula, llvm::FoldingSetNode {
  /// The parameters of one result.
  Exprs getParameters(unsigned result) const;

  // NOLINTNEXTLINE(readability-identifier-naming): llvm::FoldingSet's hook.
  void Profile(llvm::FoldingSetNodeID &id) const;

  LocationAttr loc;
  /// The reads of other definitions, once for each use.
  Exprs reads;
  /// The longest path down the reads.
  unsigned depth = 0;
};

// Sets of indices are short lists, so that their order is deterministic.

Exprs unite(ArrayRef<Expr> lhs, ArrayRef<Expr> rhs);
Exprs intersect(ArrayRef<Expr> lhs, ArrayRef<Expr> rhs);
Exprs subtract(ArrayRef<Expr> lhs, ArrayRef<Expr> rhs);
Exprs getIndices(ArrayRef<Expr> exprs);

/// Visits each node once, parents first, and its operands if `visit` agrees.
void walk(ArrayRef<Expr> roots, function_ref<bool(Expr)> visit);

/// Whether two elements are of one tensor, at whatever positions.
inline bool readsSameValue(Expr lhs, Expr rhs) {
  return lhs->isElement() && lhs->source == rhs->source &&
         lhs->value == rhs->value && lhs->number == rhs->number;
}

/// A float of under 32 bits, which kernels widen and round again.
inline bool isNarrowFloat(Type type) {
  return isa<FloatType>(type) && type.getIntOrFloatBitWidth() < 32;
}

} // namespace mlir::unmat::algebra

#endif // UNMAT_LIB_TRANSFORMS_ALGEBRA_EXPR_H
