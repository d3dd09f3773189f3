//===- Executable.h - A compiled program, loaded into this process --------===//

#ifndef UNMAT_EXECUTIONENGINE_EXECUTABLE_H
#define UNMAT_EXECUTIONENGINE_EXECUTABLE_H

#include "unmat/ExecutionEngine/Program.h"
#include "unmat/Runtime/Executor.h"
#include "unmat/Runtime/Failure.h"

namespace llvm::orc {
class LLJIT;
} // namespace llvm::orc

namespace mlir::unmat {

/// The error for `failure`, if it is one.
llvm::Error makeEngineError(std::optional<Failure> failure);

/// What one call needs, which follows from the sizes of its inputs.
struct Call {
  struct Result {
    ElementType elementType;
    Shape shape;
  };

  Shape extents;
  /// For each tensor input, the bytes of its buffer before its first element.
  SmallVector<int64_t> offsets;
  /// The bytes of each of those buffers.
  SmallVector<int64_t> inputBytes;
  SmallVector<Result> results;
  abi::WorkspaceSize workspace{};
};

/// Needs nothing of its Program once loaded. Several threads may call it at
/// once, each with an executor of its own.
class Executable {
public:
  /// Links `object`, which was compiled from `program` under `budget`.
  static llvm::Expected<std::unique_ptr<Executable>>
  load(const Program &program, StringRef object, std::optional<int64_t> budget);
  ~Executable();

  /// Checks that the extents agree and the workspace is within the budget.
  /// `inputs` must be ones that the executable was compiled for.
  llvm::Expected<Call> prepare(ArrayRef<InputType> inputs) const;

  /// Fills `results`, which have the types that `call` lists.
  llvm::Error run(const Call &call, ArrayRef<Array> inputs,
                  ArrayRef<Array> results, Executor &executor) const;
  /// The same, on the first element of each tensor input and then each result.
  llvm::Error run(const Call &call, void *const *addresses,
                  Executor &executor) const;

  std::optional<int64_t> getBudget() const { return budget; }
  bool usesCublas() const { return cublasMark != nullptr; }

private:
  friend class DeviceExecutable;

  Executable();

  llvm::Error link(StringRef object, StringRef entry);
  llvm::Error toError(int32_t status) const;

  std::string sourceName;
  std::optional<int64_t> budget;
  /// For each argument, whether it has a buffer.
  SmallVector<bool> isTensor;
  /// With shapes of the right rank.
  SmallVector<Call::Result> resultTypes;

  std::unique_ptr<llvm::orc::LLJIT> jit;
  abi::PrepareFn prepareFunction = nullptr;
  abi::RunFn runFunction = nullptr;
  const char *const *messages = nullptr;
  /// Null unless it is for a GPU.
  const char *deviceCode = nullptr;
  const char *cublasMark = nullptr;
};

} // namespace mlir::unmat

#endif // UNMAT_EXECUTIONENGINE_EXECUTABLE_H
