//===- LibraryProduct.h - A matrix product that cuBLAS computes -----------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_LIBRARYPRODUCT_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_LIBRARYPRODUCT_H

#include "mlir/IR/Builders.h"
#include "unmat/Planning/Nest.h"

namespace mlir::unmat {

/// Builds the product of `nest` as one `linalg.generic` that names the library,
/// and returns `destination` with the result written into it.
Value emitLibraryProduct(ImplicitLocOpBuilder &builder, const Nest &nest,
                         Value destination);

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_LIBRARYPRODUCT_H
