//===- DeviceExecutable.cpp - A program loaded onto a GPU -----------------===//

#include "unmat/ExecutionEngine/DeviceExecutable.h"

#include "unmat/Analysis/Bytes.h"
#include "unmat/Analysis/Target.h"

using namespace mlir;
using namespace mlir::unmat;

llvm::Error unmat::toError(DeviceResult result, const Twine &place) {
  if (!result)
    return llvm::Error::success();
  return makeError(place, result->text,
                   result->isOutOfMemory ? ErrorKind::OutOfMemory
                                         : ErrorKind::Device);
}

std::string unmat::getArchitecture(const Device &device) {
  int capability = device.getProperties().computeCapability;
  while (!Target::lookUp("sm_" + std::to_string(capability)))
    --capability;
  return "sm_" + std::to_string(capability);
}

llvm::Error unmat::takeFailedCheck(Device &device) {
  std::optional<std::string> message = device.takeFailedCheck();
  if (!message)
    return llvm::Error::success();
  const char *messages[] = {message->c_str()};
  return makeEngineError(checkStatus(device.getProperties().name, 1, messages));
}

llvm::Expected<DeviceExecutable>
DeviceExecutable::load(std::shared_ptr<const Executable> executable,
                       std::shared_ptr<Device> device) {
  if (!executable->deviceCode)
    return makeError(executable->sourceName,
                     "the program was compiled for a CPU", ErrorKind::Input);
  DeviceExecutable loaded;
  if (llvm::Error error =
          toError(device->load(executable->deviceCode, executable->messages,
                               loaded.module),
                  executable->sourceName))
    return error;
  loaded.executable = std::move(executable);
  loaded.device = std::move(device);
  return loaded;
}

static int64_t getBytes(const Call::Result &result) {
  return *getByteSize(result.elementType, result.shape);
}

llvm::Error DeviceExecutable::enqueue(const Call &call, void *const *addresses,
                                      void *workspace, Queue queue,
                                      Executor &executor) const {
  SmallVector<void *, 16> buffers;
  SmallVector<DeviceRange, 16> ranges;
  auto append = [&](void *start, int64_t bytes, bool isWritable) {
    buffers.push_back(start);
    ranges.push_back({start, bytes, isWritable});
  };
  for (auto [offset, bytes] : llvm::zip_equal(call.offsets, call.inputBytes))
    append(static_cast<std::byte *>(*addresses++) - offset, bytes, false);
  for (const Call::Result &result : call.results)
    append(*addresses++, getBytes(result), true);
  append(workspace, call.workspace.shared, true);
  for (const DeviceRange &range : ranges)
    if (range.bytes != 0 &&
        (!range.start ||
         reinterpret_cast<uintptr_t>(range.start) % abi::kDeviceAlignment != 0))
      return makeError(getSourceName(),
                       "on a GPU, every buffer must start at a nonzero "
                       "multiple of " +
                           Twine(abi::kDeviceAlignment) + " bytes",
                       ErrorKind::Input);

  device->declareBuffers(ranges);
  int32_t status = abi::kSuccess;
  if (DeviceResult error = executor.enqueue(
          executable->runFunction, call.extents.data(), buffers.data(),
          {*device, *module, workspace, queue}, status))
    return toError(std::move(error), getSourceName());
  return executable->toError(status);
}

llvm::Error UploadedCall::allocate(int64_t bytes, const Twine &purpose) {
  DeviceResult error =
      executable->getDevice().allocate(bytes, buffers.emplace_back());
  if (error)
    error->text =
        ("cannot allocate " + formatBytes(static_cast<double>(bytes)) + " on " +
         executable->getDevice().getProperties().name + " for " + purpose +
         ": " + error->text)
            .str();
  return toError(std::move(error), executable->getSourceName());
}

llvm::Expected<UploadedCall>
UploadedCall::upload(const DeviceExecutable &executable, const Call &call,
                     ArrayRef<Array> inputs) {
  UploadedCall uploaded(executable, call);
  for (auto [position, input] : llvm::enumerate(inputs)) {
    if (!executable.isTensor(position))
      continue;
    if (llvm::Error error = uploaded.allocate(input.getNumBytes(),
                                              "input " + Twine(position + 1)))
      return error;
    if (llvm::Error error = toError(
            executable.getDevice().upload(uploaded.buffers.back().get(),
                                          input.getData(), input.getNumBytes()),
            executable.getSourceName()))
      return error;
  }
  for (auto [position, result] : llvm::enumerate(call.results))
    if (llvm::Error error = uploaded.allocate(getBytes(result),
                                              "result " + Twine(position + 1)))
      return error;
  if (llvm::Error error = uploaded.allocate(
          call.workspace.shared, "the workspace, which a budget may shrink"))
    return error;
  return uploaded;
}

llvm::Error UploadedCall::run(Executor &executor) {
  auto addresses = llvm::map_to_vector(
      buffers, [](const Memory &buffer) -> void * { return buffer.get(); });
  if (llvm::Error error = executable->enqueue(*call, addresses.data(),
                                              addresses.back(), {}, executor))
    return error;
  Device &device = executable->getDevice();
  Device::Marker end;
  DeviceResult error = device.mark({}, end);
  if (!error && end)
    error = device.wait(end);
  return error ? toError(std::move(error), executable->getSourceName())
               : takeFailedCheck(device);
}

llvm::Error UploadedCall::download(ArrayRef<Array> results) {
  for (auto [result, buffer] : llvm::zip_first(
           results, llvm::drop_begin(buffers, call->offsets.size())))
    if (llvm::Error error =
            toError(executable->getDevice().download(
                        result.getData(), buffer.get(), result.getNumBytes()),
                    executable->getSourceName()))
      return error;
  return llvm::Error::success();
}
