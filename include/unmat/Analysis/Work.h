//===- Work.h - The arithmetic in core ops --------------------------------===//

#ifndef UNMAT_ANALYSIS_WORK_H
#define UNMAT_ANALYSIS_WORK_H

#include "unmat/Analysis/Extents.h"
#include "unmat/Analysis/OpCosts.h"
#include "unmat/Dialect/CoreOps.h"

namespace mlir::unmat {

/// The machine operations that `op` spends on each point of its indices. A
/// multiplication and the addition after it count as one.
double getWorkPerPoint(CoreOp op, const OpCosts &costs);

/// The likely number of points: the product of the extents.
double estimatePoints(CoreOp op, SizeHints &hints);

} // namespace mlir::unmat

#endif // UNMAT_ANALYSIS_WORK_H
