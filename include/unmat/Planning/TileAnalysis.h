//===- TileAnalysis.h - Tiles that need not be computed -------------------===//

#ifndef UNMAT_PLANNING_TILEANALYSIS_H
#define UNMAT_PLANNING_TILEANALYSIS_H

// The pointwise nodes of a sweep are run once on a whole tile, abstractly.
// Positions and data become intervals, a comparison of intervals may be known
// to be all true or all false, and a select on it is then a constant. So:
//
//   sum over j of (j <= i ? x[i, j] : 0)
//     A tile adds nothing if its least j is above its greatest i.
//   min over j of (x[i] - y[j])^2
//     It changes nothing if its least square is at least the minimum so far.
//   sum over j of (t[j] > t[i]) * w[j]
//     It adds the sum of its w if its least t[j] is above t[i].
//
// The result is such a condition, as IR. The lowering puts it before each tile,
// and the planner looks at it to see what a kernel may skip.
//
// A zero hides its other factors only if they are finite, so skipping a tile
// never changes what an infinity or a NaN reaches.

#include "mlir/IR/Builders.h"
#include "unmat/Planning/Fixed.h"
#include "llvm/ADT/BitmaskEnum.h"

namespace mlir::unmat {

LLVM_ENABLE_BITMASK_ENUMS_IN_NAMESPACE();

/// Builds what the analysis has to know of the current tile and of the data.
/// Each function may return null, for what it cannot know.
class TileFacts {
public:
  /// The least and the greatest value, which are NaN if any is. They are one
  /// `Value` if the tile has only that.
  struct Ends {
    Value low = nullptr, high = nullptr;
  };

  virtual ~TileFacts() = default;

  /// Whether the conditions are only to be looked at. They then take all data
  /// to be finite.
  virtual bool isDraft() const { return false; }
  /// Whether each element of the results is judged alone, against a block of
  /// its terms. Only then are `getState` and what follows it asked.
  virtual bool isByElement() const { return false; }

  /// The positions along `axis`.
  virtual Ends getRange(int axis) = 0;
  /// The elements of a Load, in its own type.
  virtual Ends getBounds(const Node &load, const Fixed &fixed) = 0;
  /// What stands for a scalar that is defined outside the maps.
  virtual Value getScalar(Value scalar) { return scalar; }
  /// The largest magnitude in all of the tensor of a Load, or in a tensor that
  /// a map gathers from. It has 32 bits or more.
  virtual Value getMagnitude(const Node &load) { return nullptr; }
  virtual Value getMagnitude(Value gathered) { return nullptr; }
  /// Whether `when` holds, and all of the tile of `node` is above `least`. It
  /// is a Load, or a state so far.
  virtual Value createIsAbove(const Node &node, TypedAttr least, Value when) {
    return nullptr;
  }

  /// What a reduction or its companion holds so far. For a top-k, it is the
  /// worst term that it keeps.
  virtual Value getState(const Node &reduction) { return nullptr; }
  /// The sum over the block of the product of the `loads`, which may be none,
  /// for the reduction `sum`.
  virtual Value getSum(const Node &sum, ArrayRef<const Node *> loads) {
    return nullptr;
  }
  /// If only the opposite extreme of an extreme's results is read, as in the
  /// largest of the least distances: a value that some result has reached.
  virtual Value getOuterExtreme(const Node &reduction) { return nullptr; }
};

/// Why a tile may not be computed.
enum class Skip : uint8_t {
  None = 0,
  /// All its terms are the combiner's identity.
  Hidden = 1,
  /// None can beat the extreme, or the worst of the best k.
  Beaten = 2,
  /// All that are dropped are together below the rounding of the sum.
  Negligible = 4,
  /// Its terms are one factor times values of the block, whose sum is known.
  Uniform = 8,
  LLVM_MARK_AS_BITMASK_ENUM(Uniform)
};

/// What a tile does to one reduction. A condition may be the constant false.
struct Verdict {
  /// Whether the tile may be left out.
  Value isIdle;
  /// Whether all that it does is to add `total`.
  Value isUniform, total = nullptr;
  /// A float that is larger for a tile that is better taken early, or null.
  Value promise = nullptr;
  Skip reasons = Skip::None;
};

SmallVector<Verdict> judgeTile(ImplicitLocOpBuilder &builder, TileFacts &facts,
                               const Group &group,
                               ArrayRef<const Node *> reductions);

} // namespace mlir::unmat

#endif // UNMAT_PLANNING_TILEANALYSIS_H
