//===- FakeCuda.cpp - Lets a CPU build of PyTorch trace CUDA tensors ------===//

// Autograd asks for a device's guard and streams even if its tensors are fake,
// and aborts where it finds none. Attention asks which of the device's kernels
// to use. Load this before `import torch`.

#include <ATen/SDPBackend.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/native/transformers/attention.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

using namespace c10;

namespace {

struct Guard : impl::NoOpDeviceGuardImpl<DeviceType::CUDA> {
  Device getDevice() const override { return {DeviceType::CUDA, 0}; }
  Device exchangeDevice(Device) const override { return getDevice(); }
  Stream getStream(Device) const noexcept override {
    return Stream(Stream::DEFAULT, getDevice());
  }
  Stream getDefaultStream(Device device) const override {
    return getStream(device);
  }
  Stream exchangeStream(Stream stream) const noexcept override {
    return stream;
  }
  void record(void **, const Stream &, DeviceIndex, EventFlag) const override {}
  void block(void *, const Stream &) const override {}
  bool queryEvent(void *) const override { return true; }
};

} // namespace

C10_REGISTER_GUARD_IMPL(CUDA, Guard)

namespace at {

struct CUDAHooks : CUDAHooksInterface {
  explicit CUDAHooks(CUDAHooksArgs) {}

  bool isBuilt() const override { return true; }
  void init() const override {}
  bool hasPrimaryContext(DeviceIndex) const override { return false; }
};

REGISTER_CUDA_HOOKS(CUDAHooks)

/// As on an H100, where cuDNN takes 16-bit floats.
static int64_t chooseAttention(const Tensor &query, const Tensor &,
                               const Tensor &, const std::optional<Tensor> &,
                               double, bool, std::optional<double>, bool) {
  return static_cast<int64_t>(query.scalar_type() == kFloat
                                  ? SDPBackend::efficient_attention
                                  : SDPBackend::cudnn_attention);
}

static native::RegisterCUDADispatch attention(native::_fused_sdp_choice_stub,
                                              chooseAttention);

} // namespace at
