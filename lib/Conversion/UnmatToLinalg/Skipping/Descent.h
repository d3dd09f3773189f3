//===- Descent.h - One block of rows goes down the tree -------------------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_DESCENT_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_DESCENT_H

#include "Tree.h"

namespace mlir::unmat {

/// What the tasks of one pass of a search read.
struct Descent {
  /// The nodes whose children a block judged, and the leaves that it computed.
  struct Counts {
    Value nodes, leaves;
  };

  /// Builds the sweep of the pass, for the current block of rows.
  Counts emit(Tiles &tiles) const;

  const Search::Pass &pass;
  Tree &tree;
  Summaries &summaries;
  /// The sorted copy that each Load of the columns reads.
  DenseMap<const Node *, Access> copies = DenseMap<const Node *, Access>();
  /// A reduction, and what TileFacts::getOuterExtreme gives for it.
  const Node *inner = nullptr;
  Value outerExtreme = nullptr;
};

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_DESCENT_H
