//===- Passes.h - The Math passes -----------------------------------------===//

#ifndef UNMAT_CODEGEN_MATH_PASSES_H
#define UNMAT_CODEGEN_MATH_PASSES_H

#include "unmat/Analysis/PassOptions.h"
#include "unmat/Analysis/Target.h"

namespace mlir::unmat {

/// The most polynomials whose steps alternate. Each takes some registers.
constexpr unsigned kInterleavedCopies = 4;

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "unmat/Codegen/Math/Passes.h.inc"

} // namespace mlir::unmat

#endif // UNMAT_CODEGEN_MATH_PASSES_H
