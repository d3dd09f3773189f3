//===- Copies.h - The copies that a program is given before planning ------===//

#ifndef UNMAT_LIB_TRANSFORMS_STREAM_COPIES_H
#define UNMAT_LIB_TRANSFORMS_STREAM_COPIES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::unmat {

/// Gives each result of the function a core op of its own to write it, and
/// moves its casts to the end, where they hold no kernel up.
void isolateResults(func::ReturnOp op);

/// A look-up such as `table[c, p(i)]` takes one element from each of many rows.
/// Where it reads the table many times over, gives it a transposed copy, in
/// which the elements of each position are adjacent.
void transposeTables(Block &block);

/// Likewise, a scatter to `result[c, p(i)]` goes to a transposed result, which
/// is then copied.
void transposeScatters(Block &block);

} // namespace mlir::unmat

#endif // UNMAT_LIB_TRANSFORMS_STREAM_COPIES_H
