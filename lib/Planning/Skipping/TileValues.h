//===- TileValues.h - What holds for a scalar all over a tile -------------===//

#ifndef UNMAT_LIB_PLANNING_SKIPPING_TILEVALUES_H
#define UNMAT_LIB_PLANNING_SKIPPING_TILEVALUES_H

#include "Intervals.h"
#include "unmat/Planning/PointProgram.h"
#include "unmat/Planning/TileAnalysis.h"

namespace mlir::unmat {

/// Answers questions on the values of a PointProgram, and builds only what a
/// question needs.
class TileValues : public IntervalBuilder {
public:
  /// The value is `constant` if `when` holds.
  struct Case {
    TypedAttr constant;
    Value when;
  };
  using Cases = SmallVector<Case, 2>;

  /// If `when` holds, the value is `factor` times the `loads`, of which there
  /// is at most one, and `factor` is the same all over the block.
  struct Uniform {
    Value factor = nullptr, when = nullptr;
    SmallVector<const Node *, 1> loads = {};
    /// Whether the factor may be far from 0 and from 1, unlike a mask.
    bool isScaled = false;
  };

  TileValues(ImplicitLocOpBuilder &builder, TileFacts &facts,
             const Group &group);

  /// If `isCoarse`, they rest on the magnitudes of whole tensors alone.
  Interval getBounds(Value value, bool isCoarse = false);
  Decision decide(Value condition);
  Cases getCases(Value value);
  Uniform getUniform(Value value);
  /// A condition under which `value` is finite.
  Value isFinite(Value value);
  /// A condition under which `exp2` of a value up to `high` is exactly zero.
  Value underflows(Value high);

  /// A condition under which a mask, such as an added -1e9, keeps `value` at or
  /// below the negative `limit`.
  Value isSunk(Value value, double limit);

  /// Below this, `exp` and `exp2` are zero in every type.
  static constexpr double kUnderflow = -1200;
  /// A row that is not masked whole has a largest score above this.
  static constexpr double kLeastShift = -2048;

  PointProgram program;

private:
  Interval findBounds(Value value, bool isCoarse);
  Interval findBounds(const PointProgram::Leaf &leaf, Type type, bool isCoarse);
  Interval findConverted(Operation *conversion, bool isCoarse);
  Interval aroundZero(Value magnitude);
  Decision findDecision(Value condition);
  Cases findCases(Value value);
  void addAbsorbed(Operation *op, Cases &cases);
  void addSaturated(Operation *op, Cases &cases);
  void addFolded(Operation *op, Cases &cases);
  void addCase(Cases &cases, TypedAttr constant, Value when);
  Value isAbove(Value value, TypedAttr least, Value when);
  Value isLowered(Value value, double limit, int depth);
  Uniform findUniform(Value value);

  TileFacts &facts;
  const Group &group;
  std::array<DenseMap<Value, Interval>, 2> bounds;
  DenseMap<Value, Decision> decisions;
  DenseMap<Value, Cases> allCases;
  DenseMap<Value, Uniform> uniforms;
};

bool isZero(Attribute constant);
bool isMinusInfinity(Attribute constant);

} // namespace mlir::unmat

#endif // UNMAT_LIB_PLANNING_SKIPPING_TILEVALUES_H
