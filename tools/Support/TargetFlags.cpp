//===- TargetFlags.cpp - The flags that choose a GPU ----------------------===//

#include "Support/TargetFlags.h"

#include "unmat/ExecutionEngine/DeviceExecutable.h"
#include "unmat/Runtime/Cuda.h"

using namespace mlir;
using namespace mlir::unmat;

llvm::Expected<std::shared_ptr<Device>>
TargetFlags::openDevice(int ordinal, EmulatorOptions emulator) const {
  if (kind == Kind::Cpu)
    return nullptr;
  emulator.hasCublas = cublas;
  if (kind == Kind::Emulated)
    return createEmulator(emulator);
  bool wantsCublas = cublas || cublas.getNumOccurrences() == 0;
  std::shared_ptr<Device> device;
  if (DeviceResult error = openCudaDevice(
          ordinal, wantsCublas ? getCublasNames() : std::vector<std::string>(),
          device))
    return toError(std::move(error), "--target=cuda");
  if (cublas && !device->getProperties().hasCublas)
    return makeError("--cublas", "cuBLAS 12 or 13 is not installed");
  return device;
}

llvm::Error TargetFlags::checkIsFor(bool isForGpu,
                                    const llvm::cl::Option &flag) const {
  if (isForGpu == isGpu() || flag.getNumOccurrences() == 0)
    return llvm::Error::success();
  return makeError("--" + flag.ArgStr, isForGpu
                                           ? "this flag needs --target=cuda"
                                           : "this flag needs --target=cpu");
}

llvm::Error TargetFlags::apply(CompileOptions &options,
                               const Device *device) const {
  for (const llvm::cl::Option *flag :
       std::array<const llvm::cl::Option *, 3>{&arch, &tf32, &cublas})
    if (llvm::Error error = checkIsFor(/*isForGpu=*/true, *flag))
      return error;
  if (!isGpu())
    return llvm::Error::success();

  options.cpu = arch.getNumOccurrences() != 0 ? arch.getValue()
                : device                      ? getArchitecture(*device)
                                              : kDefaultArchitecture;
  std::optional<Target> target = Target::lookUp(options.cpu);
  if (!target || !target->isGpu() || target->cpu != options.cpu)
    return makeError("--arch", "'" + options.cpu +
                                   "' is not an NVIDIA architecture from "
                                   "sm_80 on, such as sm_90");
  if (kind == Kind::Cuda && device &&
      target->computeCapability > device->getProperties().computeCapability)
    return makeError("--arch", device->getProperties().name + " is " +
                                   getArchitecture(*device) +
                                   ", and cannot run code for " + options.cpu);
  options.cpu = Target::nameGpu(
      options.cpu, tf32, device ? device->getProperties().hasCublas : cublas);
  return llvm::Error::success();
}
