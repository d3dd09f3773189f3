//===- SearchPass.h - The kernel of one pass of a search ------------------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_SEARCHPASS_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_SEARCHPASS_H

#include "SortedAxes.h"

namespace mlir::unmat {

struct SearchedRoots {
  /// The factored tensor of each root of the pass, with its rows sorted. They
  /// hold nothing unless the search `pays`.
  SmallVector<Value> roots;
  Value pays;
  /// The pairs in the tiles that it computed.
  Value pairs;
};

/// If `isTried`, runs a sample of the blocks of rows, and then all of them
/// unless they would take one core more than `allowance` cycles, an `f64`.
/// Of the root `inner`, unless that is null, only the opposite extreme is read.
SearchedRoots emitPass(ImplicitLocOpBuilder &builder, SortedAxes &sorted,
                       const Search::Pass &pass, Value isTried, Value allowance,
                       const Node *inner);

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_SEARCHPASS_H
