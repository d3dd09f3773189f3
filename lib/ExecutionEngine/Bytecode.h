//===- Bytecode.h - Reading bytecode that may be damaged ------------------===//

#ifndef UNMAT_LIB_EXECUTIONENGINE_BYTECODE_H
#define UNMAT_LIB_EXECUTIONENGINE_BYTECODE_H

#include "unmat/ExecutionEngine/Source.h"

namespace mlir::unmat {

/// The same program as bytecode that MLIR's writer has just made.
///
/// MLIR's reader trusts its input. It allocates by any count, follows cycles of
/// attributes, and builds types and constants that break their own rules. Each
/// dialect adds a reader of its own, so no check beforehand could be complete.
/// The reader therefore runs only in a child process. There the program also
/// passes through text, whose parser checks everything that it builds.
llvm::Expected<Source> rewriteBytecode(StringRef bytecode, StringRef name,
                                       ContextSetup setUp);

} // namespace mlir::unmat

#endif // UNMAT_LIB_EXECUTIONENGINE_BYTECODE_H
