//===- Layouts.h - The order of an intermediate's dimensions --------------===//

#ifndef UNMAT_LIB_TRANSFORMS_STREAM_LAYOUTS_H
#define UNMAT_LIB_TRANSFORMS_STREAM_LAYOUTS_H

#include "mlir/IR/Block.h"

namespace mlir::unmat {

/// A product can write its result in any order at the same cost. Where only
/// maps read it, gives it the order in which they write theirs, so that they
/// need not transpose it if it is stored.
void chooseLayouts(Block &block);

/// cuBLAS takes a tensor only if the axes of each side of the product lie
/// together. Gives the results of products such an order, and those of maps the
/// order of their inputs. Each product also gets its own copies of the maps
/// that widen its factors, since cuBLAS reads the narrow ones.
void prepareForCublas(Block &block);

} // namespace mlir::unmat

#endif // UNMAT_LIB_TRANSFORMS_STREAM_LAYOUTS_H
