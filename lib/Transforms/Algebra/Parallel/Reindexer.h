//===- Reindexer.h - A value and its producers at other positions ---------===//

#ifndef UNMAT_LIB_TRANSFORMS_ALGEBRA_PARALLEL_REINDEXER_H
#define UNMAT_LIB_TRANSFORMS_ALGEBRA_PARALLEL_REINDEXER_H

#include "../Graph.h"

namespace mlir::unmat::algebra {

/// An extent cut into `outer` chunks of `inner` elements each. The last chunks
/// may reach beyond its end.
struct Chunks {
  static Chunks ofLength(ExprBuilder &builder, Expr extent, int64_t length);
  static Chunks ofCount(ExprBuilder &builder, Expr extent, Expr count);

  /// Whether the chunks are known to cover the extent and no more.
  bool areExact() const;

  Expr extent, outer, inner;
};

/// Replaces indices by the position of an element in a chunk. What is read at
/// computed positions is stored, so it rewrites the producers too.
class Reindexer {
public:
  /// Says whether a sum of floats may be computed a second time.
  using Filter = std::function<bool(const Definition *)>;

  /// `indices` join to element `chunks.inner` of `chunk`, which is by default
  /// `chunks.outer`.
  Reindexer(ExprBuilder &builder, ArrayRef<Expr> indices, const Chunks &chunks,
            Expr chunk = nullptr, Filter mayRepeat = nullptr);

  /// Beyond the end, the value is arbitrary.
  Expr rewrite(Expr expr);
  Formula rewrite(Formula formula);
  /// Beyond the end, the value is `padding`.
  Expr rewrite(Expr expr, Expr padding);

private:
  Expr visit(Expr expr);
  bool shouldExpand(Expr read);

  ExprBuilder &builder;
  Exprs indices, positions;
  Expr chunk, inner, isInside;
  Filter mayRepeat;
  DenseMap<Expr, Expr> expanded;
  unsigned depth = 0;
};

} // namespace mlir::unmat::algebra

#endif // UNMAT_LIB_TRANSFORMS_ALGEBRA_PARALLEL_REINDEXER_H
