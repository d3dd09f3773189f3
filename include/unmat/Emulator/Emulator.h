//===- Emulator.h - Runs GPU kernels on the CPU, for tests ----------------===//

#ifndef UNMAT_EMULATOR_EMULATOR_H
#define UNMAT_EMULATOR_EMULATOR_H

#include "unmat/Runtime/Device.h"

namespace mlir::unmat {

struct EmulatorOptions {
  /// Each launch takes the next of several orders of blocks, warps and lanes,
  /// and this picks the first.
  uint64_t seed = 0;
  /// Whether it offers plain products, as a device with cuBLAS does.
  bool hasCublas = false;
  /// Whether a race fails a launch. Otherwise it only gives results that depend
  /// on the order.
  bool reportsRaces = true;
};

/// A device that executes the NVVM-level IR of each kernel, one thread at a
/// time, as the PTX manual defines it. Its memory is the host's. A launch fails
/// on a stray or misaligned access, a race or a deadlock.
std::shared_ptr<Device> createEmulator(const EmulatorOptions &options = {});

} // namespace mlir::unmat

#endif // UNMAT_EMULATOR_EMULATOR_H
