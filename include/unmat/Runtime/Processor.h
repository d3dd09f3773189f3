//===- Processor.h - The features of the processor that runs this ---------===//

#ifndef UNMAT_RUNTIME_PROCESSOR_H
#define UNMAT_RUNTIME_PROCESSOR_H

#include "unmat/Runtime/Features.h"

#include <functional>
#include <string>
#include <vector>

namespace mlir::unmat {

/// The features that an x86 processor cannot use, if it answers as `cpuid` does
/// and its system saves the registers of `savedState`.
std::vector<std::string_view>
findAbsentX86Features(const std::function<uint32_t(features::CpuidWord)> &cpuid,
                      uint32_t savedState);

/// Those of `names` that this processor lacks, as a list for an error. Each is
/// from Features.h, and has a space after it.
std::string listMissingFeatures(std::string_view names);

} // namespace mlir::unmat

#endif // UNMAT_RUNTIME_PROCESSOR_H
