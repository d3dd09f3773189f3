//===- Network.h - Nested sums and products as one sum of products --------===//

#ifndef UNMAT_LIB_TRANSFORMS_ALGEBRA_NETWORK_H
#define UNMAT_LIB_TRANSFORMS_ALGEBRA_NETWORK_H

#include "Graph.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::unmat::algebra {

using DefinitionSet = llvm::SmallSetVector<const Definition *, 4>;

struct Factor {
  Expr value;
  bool divides = false;
};

struct Network {
  SmallVector<Factor, 4> factors;
  Exprs reduced;
  /// Those of the sums that are divided by something, as a mean is.
  Exprs divided;
  /// The definitions that were merged into the root.
  DefinitionSet merged;
  /// Those that may be merged or not, as the cost decides: shared values,
  /// quotients and masked values.
  DefinitionSet choices;
  /// The cost of the factors that would go away if they were merged.
  double outsideCost = 0;
  /// What the root and the merged definitions cost if they stay as written. A
  /// shared one counts for its share.
  double writtenCost = 0;
  /// Whether a sum that has other users is computed again.
  bool repeatsSum = false;
  /// Whether the square of a sum is multiplied out.
  bool squaresSum = false;
};

/// A factor that is a sum of several values, over which a product distributes.
struct Addition {
  Exprs addends;
  /// What would be saved if the network did not need it.
  double cost = 0;
};

using IsChosen = function_ref<bool(const Definition *)>;

/// Whether `sum` is pinned, and reads a product that is rounded to 16 bits. To
/// leave that rounding out would change far more than the sum's last bits.
bool decidesByNarrowProducts(const Definition &sum);

/// Whether a definition is a sum of products or a product, whose pin lets its
/// order change.
bool canBeRoot(const Definition &definition);

/// Merges into `root` every sum and product that only it uses, and the choices
/// that `isChosen` accepts, up to about `maxFactors` factors.
Network collectNetwork(Graph &graph, const UseMap &uses, const Definition &root,
                       IsChosen isChosen, size_t maxFactors);

/// `network` with `addend`, merged in the same way, for its factor `place`.
Network replaceFactor(Graph &graph, const UseMap &uses, Network network,
                      size_t place, Expr addend, IsChosen isChosen,
                      size_t maxFactors);

/// Matches a factor that is a sum but no difference, and that `network` has
/// once.
std::optional<Addition> matchAddition(Graph &graph, const UseMap &uses,
                                      const Network &network, size_t place);

} // namespace mlir::unmat::algebra

#endif // UNMAT_LIB_TRANSFORMS_ALGEBRA_NETWORK_H
