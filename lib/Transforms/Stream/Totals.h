//===- Totals.h - A total over all pairs, as one of rows ------------------===//

#ifndef UNMAT_LIB_TRANSFORMS_STREAM_TOTALS_H
#define UNMAT_LIB_TRANSFORMS_STREAM_TOTALS_H

#include "unmat/Planning/Shortcuts.h"

namespace mlir::unmat {

/// A shortcut keeps one of its two axes. Where that lets it run, a reduction
/// along both becomes one of each row, and one of those results.
void splitTotals(Block &block, ShortcutOptions options, const Target &target);

} // namespace mlir::unmat

#endif // UNMAT_LIB_TRANSFORMS_STREAM_TOTALS_H
