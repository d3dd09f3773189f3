//===- Strips.h - A loop over strips, around several kernels --------------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_STRIPS_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_STRIPS_H

#include "mlir/IR/Builders.h"
#include "unmat/Planning/Nest.h"

namespace mlir::unmat {

struct PlannedStream {
  StreamOp stream;
  std::unique_ptr<Group> group;
  std::unique_ptr<Nest> nest;
};

/// Builds the loop over the strips of `streams`, and replaces the uses of all
/// their results but the panel. Emits an error if they cannot share strips.
LogicalResult emitStrips(MutableArrayRef<PlannedStream> streams);

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_STRIPS_H
