//===- Bytecode.h - The dialect's version in bytecode ---------------------===//

#ifndef UNMAT_LIB_DIALECT_BYTECODE_H
#define UNMAT_LIB_DIALECT_BYTECODE_H

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "unmat/Dialect/UnmatDialect.h"

namespace mlir::unmat {

/// The version that a file was written in. Bytecode holds an op's attributes by
/// position, so an op whose attributes have changed must ask its reader for
/// this. docs/contributing.md has the steps.
struct BytecodeVersion : DialectVersion {
  static constexpr uint64_t kCurrent = 2;

  explicit BytecodeVersion(uint64_t number) : number(number) {}

  uint64_t number;
};

void addBytecodeInterface(Dialect &dialect);

/// Reads the pin of a core op, which version 1 does not have.
LogicalResult readPin(DialectBytecodeReader &reader, Pin &pin);

} // namespace mlir::unmat

#endif // UNMAT_LIB_DIALECT_BYTECODE_H
