//===- Cuda.cpp - Devices, and calls on them ------------------------------===//

#include "unmat/Runtime/Cuda.h"
#include "Handles.h"
#include "unmat/Emulator/Emulator.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::capi;

UnmatError unmatDeviceOpen(int ordinal, const char *cublas,
                           UnmatDevice *device) {
  if (!device)
    return refuseNull("the place for the device");
  device->ptr = nullptr;
  return guard([&]() -> llvm::Error {
    std::vector<std::string> libraries;
    if (cublas)
      libraries.emplace_back(cublas);
    std::shared_ptr<Device> opened;
    if (ordinal == UNMAT_EMULATED_DEVICE)
      opened = createEmulator({.hasCublas = cublas != nullptr});
    else if (DeviceResult error = openCudaDevice(ordinal, libraries, opened))
      return toError(std::move(error), "unmat");
    device->ptr = new std::shared_ptr<Device>(std::move(opened));
    return llvm::Error::success();
  });
}

void unmatDeviceDestroy(UnmatDevice device) {
  delete static_cast<std::shared_ptr<Device> *>(device.ptr);
}

UnmatError unmatDeviceCheck(UnmatDevice device) {
  if (!device.ptr)
    return refuseNull("the device");
  return guard([&] { return takeFailedCheck(*getDevice(device)); });
}

bool unmatCallUsesCublas(UnmatCall call) {
  return call.ptr &&
         static_cast<PreparedCall *>(call.ptr)->executable->usesCublas();
}

UnmatError unmatCallEnqueue(UnmatCall call, UnmatExecutor executor,
                            void *const *buffers, void *workspace, void *stream,
                            void *cublas) {
  if (!call.ptr)
    return refuseNull("the call");
  return catchAll([&] {
    const auto &prepared = *static_cast<PreparedCall *>(call.ptr);
    if (!prepared.onDevice)
      return wrapFailure(
          Failure::at("unmat", "the call was prepared with no device"));
    if (std::optional<Failure> failure = checkBuffers(prepared.rules, buffers))
      return wrapFailure(*failure);
    if (llvm::Error error = takeFailedCheck(prepared.onDevice->getDevice())) {
      EngineError earlier = EngineError::take(std::move(error));
      earlier.text += "\nunmat: note: this happened in an earlier call on the "
                      "GPU, whose results are not valid";
      return wrapError(llvm::make_error<EngineError>(std::move(earlier)));
    }
    return withExecutor(executor, /*threads=*/1, [&](Executor &runner) {
      return wrapError(prepared.onDevice->enqueue(
          prepared.call, buffers, workspace, {stream, cublas}, runner));
    });
  });
}
