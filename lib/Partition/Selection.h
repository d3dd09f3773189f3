//===- Selection.h - The ops that may be worth compiling ------------------===//

#ifndef UNMAT_LIB_PARTITION_SELECTION_H
#define UNMAT_LIB_PARTITION_SELECTION_H

#include "unmat/Partition/Schedule.h"

namespace mlir::unmat {

/// Picks the values that compiling could keep out of memory, and their readers:
///
/// 1. the large values that the host would build;
/// 2. products that only another product reads, which may be reordered;
/// 3. sizeable values that are reduced away;
/// 4. chains of pointwise ops on values that leave the cache;
/// 5. products around which a dense host would make copies (HostCopies.h).
///
/// A host that fuses keeps 4, all of 3 but the products, and those of 1 that
/// are mere broadcasts.
///
/// It adds the ops that it helps to have beside those. An op with nothing to
/// fuse with stays with the host, and so does each op in `declined`.
Selection select(const HostGraph &graph, const DenseSet<Operation *> &declined);

/// Whether `region` keeps an intermediate out of memory.
bool savesIntermediate(const Step &region, const Selection &selection);

} // namespace mlir::unmat

#endif // UNMAT_LIB_PARTITION_SELECTION_H
