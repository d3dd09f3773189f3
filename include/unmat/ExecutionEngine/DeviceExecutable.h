//===- DeviceExecutable.h - A program loaded onto a GPU -------------------===//

#ifndef UNMAT_EXECUTIONENGINE_DEVICEEXECUTABLE_H
#define UNMAT_EXECUTIONENGINE_DEVICEEXECUTABLE_H

#include "unmat/ExecutionEngine/Executable.h"

namespace mlir::unmat {

/// The error for `result`, if it is one, at `place`.
llvm::Error toError(DeviceResult result, const Twine &place);

/// The name of the architecture that programs for `device` are planned for.
std::string getArchitecture(const Device &device);

/// Fails if a kernel has failed a check since the last call. Waits for nothing.
llvm::Error takeFailedCheck(Device &device);

/// Several threads may call it at once, each with an executor of its own.
class DeviceExecutable {
public:
  /// `executable` must have been compiled for the architecture of `device`, or
  /// an older one.
  static llvm::Expected<DeviceExecutable>
  load(std::shared_ptr<const Executable> executable,
       std::shared_ptr<Device> device);

  /// Queues a run, on the first element of each tensor input and then of each
  /// result. A check that its kernels fail is left for `takeFailedCheck`.
  llvm::Error enqueue(const Call &call, void *const *addresses, void *workspace,
                      Queue queue, Executor &executor) const;

  Device &getDevice() const { return *device; }

private:
  friend class UploadedCall;

  StringRef getSourceName() const { return executable->sourceName; }
  bool isTensor(size_t input) const { return executable->isTensor[input]; }

  std::shared_ptr<const Executable> executable;
  std::shared_ptr<Device> device;
  std::unique_ptr<DeviceModule> module;
};

/// A call on arrays of the host, with its buffers on the device.
class UploadedCall {
public:
  /// `executable` and `call` must outlive it.
  static llvm::Expected<UploadedCall> upload(const DeviceExecutable &executable,
                                             const Call &call,
                                             ArrayRef<Array> inputs);

  /// Runs the call, waits for it, and reports its failed checks.
  llvm::Error run(Executor &executor);
  llvm::Error download(ArrayRef<Array> results);

private:
  UploadedCall(const DeviceExecutable &executable, const Call &call)
      : executable(&executable), call(&call) {}

  llvm::Error allocate(int64_t bytes, const Twine &purpose);

  const DeviceExecutable *executable;
  const Call *call;
  /// The tensor inputs, the results and the workspace.
  SmallVector<Memory> buffers;
};

} // namespace mlir::unmat

#endif // UNMAT_EXECUTIONENGINE_DEVICEEXECUTABLE_H
