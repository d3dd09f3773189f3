//===- CudaLibraries.h - Loads the driver and cuBLAS ----------------------===//

#ifndef UNMAT_LIB_RUNTIME_CUDALIBRARIES_H
#define UNMAT_LIB_RUNTIME_CUDALIBRARIES_H

#include "CudaApi.h"
#include "unmat/Runtime/Device.h"

#include <map>

namespace mlir::unmat::cuda {

struct Driver : DriverApi {
  /// Loaded and initialised once, and never unloaded.
  static const Driver &get();

  /// The error for `status`, which a call made in order to `purpose` returned.
  DeviceResult check(int status, const std::string &purpose) const;

  /// Why it cannot be used, if it cannot.
  DeviceResult failure;
};

class Cublas : CublasApi {
public:
  /// Null unless the library loads and is recent enough.
  static std::unique_ptr<Cublas> load(const std::string &name);

  /// The device's context must be current.
  DeviceResult enqueue(const abi::Product &product, Queue queue);

private:
  int enqueue(const abi::Product &product, Handle handle) const;

  /// Sets `handle` to unmat's own for `stream`. The mutex must be held.
  int findOwnHandle(Handle stream, Handle &handle);

  std::mutex mutex;
  /// For queues that bring no handle, by stream. Streams that share a handle
  /// share its workspace too, and cuBLAS then does not promise the same bits.
  std::map<Handle, Handle> ownHandles;
};

} // namespace mlir::unmat::cuda

#endif // UNMAT_LIB_RUNTIME_CUDALIBRARIES_H
