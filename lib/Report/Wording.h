//===- Wording.h - Phrases that the text and the picture share ------------===//

#ifndef UNMAT_LIB_REPORT_WORDING_H
#define UNMAT_LIB_REPORT_WORDING_H

#include "unmat/Report/Report.h"

namespace mlir::unmat::report {

/// Such as "64x512", "64x512xf32", "1.03 T" and "lines 3-5, 9".
std::string formatShape(ArrayRef<int64_t> shape);
std::string formatType(ArrayRef<int64_t> shape, StringRef elementType);
std::string formatQuantity(double quantity);
std::string formatLines(ArrayRef<unsigned> lines);

/// Such as "12 times less". Empty if the two are about equal.
std::string formatChange(double before, double after);

/// Its own name, or else its op's.
std::string getName(const Report &report, unsigned tensor);
std::string getName(const Report &report, const Report::Buffer &buffer);

/// Such as "computed once, through registers", of a streamed tensor.
std::string formatComputation(const Report::Tensor &tensor);

/// Such as "128 tasks", or on a GPU "128 blocks".
std::string formatTasks(const Report &report,
                        const Report::KernelSummary &kernel);

/// Such as "cpu x86-64-v3, budget 64MiB" or "gpu sm_90".
std::string formatOptions(const Report &report);

/// The `limit` largest of `tensors`, in program order.
SmallVector<unsigned> keepLargest(const Report &report,
                                  SmallVector<unsigned> tensors, size_t limit);

/// The positions of the tensors that `matches`.
SmallVector<unsigned>
selectTensors(const Report &report,
              function_ref<bool(const Report::Tensor &)> matches);

} // namespace mlir::unmat::report

#endif // UNMAT_LIB_REPORT_WORDING_H
