//===- SortedAxes.h - The two axes of a search, in their new order --------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_SORTEDAXES_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_SORTEDAXES_H

#include "../Tiles.h"
#include "Summaries.h"
#include "unmat/Planning/Search.h"

namespace mlir::unmat {

/// Sorts each axis and copies each operand once, when it is first asked for.
/// Two axes with the same keys, as in the distances within one set, share both.
class SortedAxes {
public:
  struct Order {
    /// As abi::Ordering has them.
    Value order, ranks;
  };

  /// `axes` are those of the group, and `dense` is its nest.
  SortedAxes(ImplicitLocOpBuilder &builder, const Search &search,
             const Nest &dense, SmallVector<Axis> axes)
      : search(search), dense(dense), axes(std::move(axes)), builder(builder) {}

  /// The extent of `axis`, rounded up to Search::kPadding.
  OpFoldResult getPadded(int axis);
  Order getOrder(int axis);
  /// What `load` reads, in the order of its sorted axis and with `layout`. If
  /// that order has batch axes which `load` lacks, they are a first dimension.
  Access getCopy(const Node &load, const FactorMap &layout);
  /// Writes the rows of `sorted` to `destination` as they were written. Both
  /// are factored tensors of `store`.
  Value restore(const Node &store, int rows, Value sorted, Value destination);

  const Search &search;
  const Nest &dense;
  const SmallVector<Axis> axes;

private:
  Value emitKeys(const Search::Side &side);

  ImplicitLocOpBuilder &builder;
  SmallVector<std::pair<Summaries::Key, Order>, 2> orders;
  SmallVector<std::pair<Summaries::Key, Value>, 0> copies;
};

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_SORTEDAXES_H
