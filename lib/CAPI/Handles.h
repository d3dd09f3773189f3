//===- Handles.h - What the C API's handles stand for ---------------------===//

#ifndef UNMAT_LIB_CAPI_HANDLES_H
#define UNMAT_LIB_CAPI_HANDLES_H

#include "Runtime/Handles.h"
#include "unmat-c/Cuda.h"
#include "unmat/ExecutionEngine/DeviceExecutable.h"

namespace mlir::unmat::capi {

struct PreparedCall {
  std::shared_ptr<const Executable> executable;
  Call call;
  std::vector<BufferRule> rules;
  /// Null unless it is for a GPU.
  std::shared_ptr<const DeviceExecutable> onDevice;
};

inline const std::shared_ptr<Device> &getDevice(UnmatDevice device) {
  return *static_cast<std::shared_ptr<Device> *>(device.ptr);
}

inline StringRef toText(UnmatStringRef string) {
  return {string.data, string.length};
}

inline bool isMissing(UnmatStringRef string) {
  return !string.data && string.length != 0;
}

static_assert(static_cast<int>(ErrorKind::Device) == UnmatErrorDevice);

inline UnmatError wrapError(llvm::Error error) {
  if (!error)
    return kSuccess;
  EngineError taken = EngineError::take(std::move(error));
  return wrapFailure(
      {static_cast<UnmatErrorKind>(taken.kind), std::move(taken.text)});
}

/// Runs `action`, and turns its error or its exception into a handle.
inline UnmatError guard(function_ref<llvm::Error()> action) noexcept {
  return catchAll([&] { return wrapError(action()); });
}

constexpr UnmatType kNoType{UnmatElementI1, false, -1, nullptr};

inline UnmatType wrapType(ElementType element, ArrayRef<int64_t> shape,
                          bool isIndex = false) {
  return {static_cast<UnmatElementType>(element), isIndex, std::ssize(shape),
          shape.data()};
}

} // namespace mlir::unmat::capi

#endif // UNMAT_LIB_CAPI_HANDLES_H
