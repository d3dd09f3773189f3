//===- Bytecode.cpp - The dialect's version in bytecode -------------------===//

#include "Bytecode.h"

using namespace mlir;
using namespace mlir::unmat;

namespace {

/// Upstream stores the dialect's attributes as their text.
struct UnmatBytecodeInterface : BytecodeDialectInterface {
  explicit UnmatBytecodeInterface(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const override {
    writer.writeVarInt(BytecodeVersion::kCurrent);
  }

  /// Runs before any op of the dialect is read, and so before one is misread.
  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const override {
    uint64_t number = 0;
    if (failed(reader.readVarInt(number)))
      return nullptr;
    if (number <= BytecodeVersion::kCurrent)
      return std::make_unique<BytecodeVersion>(number);
    reader.emitError()
        << "this file has version " << number
        << " of the unmat dialect, and this release reads up to version "
        << BytecodeVersion::kCurrent << "; use a newer unmat";
    return nullptr;
  }
};

} // namespace

void unmat::addBytecodeInterface(Dialect &dialect) {
  dialect.addInterfaces<UnmatBytecodeInterface>();
}

LogicalResult unmat::readPin(DialectBytecodeReader &reader, Pin &pin) {
  FailureOr<const DialectVersion *> version =
      reader.getDialectVersion<UnmatDialect>();
  if (failed(version) ||
      static_cast<const BytecodeVersion *>(*version)->number < 2)
    return success();
  uint64_t number = 0;
  if (failed(reader.readVarInt(number)))
    return failure();
  if (number > getMaxEnumValForPin())
    return reader.emitError() << "unknown pin " << number;
  pin = static_cast<Pin>(number);
  return success();
}
