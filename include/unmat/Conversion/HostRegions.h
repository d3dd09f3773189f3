//===- HostRegions.h - What unmat can compile of a host's program ---------===//
//
// A *region* of a host's program is a connected set of ops in one block that
// unmat knows, and that no other op has to run between. It is a subgraph, and
// has nothing to do with mlir::Region. It is compiled as a function of its own,
// so no pass meets the rest of the host's program, and nothing changes until
// the result is put in its place.
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_CONVERSION_HOSTREGIONS_H
#define UNMAT_CONVERSION_HOSTREGIONS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "unmat/Analysis/Extents.h"

namespace mlir::unmat {

struct HostRegion {
  /// In program order.
  SmallVector<Operation *> ops;
  /// Constants, sizes and fills that several regions may need, so that each
  /// takes a copy. In program order.
  SmallVector<Operation *> borrowed;
  SmallVector<Value> inputs;
  /// The results that other ops use.
  SmallVector<Value> outputs;

  /// Builds a function from the inputs to the outputs. `mapping` gets the copy
  /// of each value.
  func::FuncOp outline(OpBuilder &builder, SizeHints &hints,
                       IRMapping &mapping) const;
};

/// Each region comes after those whose results it uses.
SmallVector<HostRegion, 0> findHostRegions(Operation *root);

/// Puts the body of each function in the place of its region. A null function
/// leaves the region as it is.
void replaceHostRegions(ArrayRef<HostRegion> regions,
                        ArrayRef<OwningOpRef<func::FuncOp>> functions);

} // namespace mlir::unmat

#endif // UNMAT_CONVERSION_HOSTREGIONS_H
