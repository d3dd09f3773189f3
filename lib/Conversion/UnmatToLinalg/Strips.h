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

/// Builds the loop of `op`, whose `streams` these are, and replaces the uses of
/// its results. Emits an error if they cannot share strips.
LogicalResult emitStrips(StripsOp op, MutableArrayRef<PlannedStream> streams);

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_STRIPS_H
