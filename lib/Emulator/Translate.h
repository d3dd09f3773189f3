//===- Translate.h - Makes a GPU's LLVM IR fit for the host ---------------===//

#ifndef UNMAT_LIB_EMULATOR_TRANSLATE_H
#define UNMAT_LIB_EMULATOR_TRANSLATE_H

#include "Block.h"
#include "llvm/Support/Error.h"

namespace llvm {
class Module;
} // namespace llvm

namespace mlir::unmat::emulator {

/// After a kernel's name, names its Block::KernelFunction.
constexpr const char *kEntrySuffix = ".entry";

/// Makes each NVVM intrinsic and each access in `code` call `block`, and gives
/// the kernels entry points. The code then refers to new `instructions`.
llvm::Error translate(llvm::Module &code, Block &block,
                      std::deque<PtxInstruction> &instructions);

} // namespace mlir::unmat::emulator

#endif // UNMAT_LIB_EMULATOR_TRANSLATE_H
