//===- ScanParts.h - Some elements of a scan, without the others ----------===//

#ifndef UNMAT_LIB_TRANSFORMS_ALGEBRA_SCANPARTS_H
#define UNMAT_LIB_TRANSFORMS_ALGEBRA_SCANPARTS_H

#include "ExprBuilder.h"

namespace mlir::unmat::algebra {

/// An atom that equals `read`, of a scan, wherever `guard` holds, and that does
/// not need that scan. Null if there is none as cheap as the scan itself, or
/// none with the same bits although `pin` asks for them.
Expr computeScanPart(ExprBuilder &builder, Expr read, Expr guard, Pin pin);

} // namespace mlir::unmat::algebra

#endif // UNMAT_LIB_TRANSFORMS_ALGEBRA_SCANPARTS_H
