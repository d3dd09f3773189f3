//===- CudaLibraries.cpp - Loads the driver and cuBLAS --------------------===//

#include "CudaLibraries.h"

#include <array>
#include <dlfcn.h>

using namespace mlir::unmat;
using namespace mlir::unmat::cuda;
using abi::ProductType;

/// That of the PTX version which the compiler writes.
static constexpr int kOldestDriver = 11080;

/// Sets `missing` if `library` lacks the symbol.
template <typename Function>
static void bind(void *library, const char *symbol, Function &function,
                 const char *&missing) {
  function = reinterpret_cast<Function>(dlsym(library, symbol));
  if (!function)
    missing = symbol;
}

#define UNMAT_BIND(name, symbol, parameters)                                   \
  bind(library, #symbol, api.name, missing);

static std::string formatVersion(int version) {
  return std::to_string(version / 1000) + "." +
         std::to_string(version % 1000 / 10);
}

static DeviceResult initialize(Driver &api) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return DeviceError{std::string("there is no NVIDIA driver: ") + dlerror()};
  const char *missing = nullptr;
  UNMAT_DRIVER_FUNCTIONS(UNMAT_BIND)
  int version = 0;
  if (api.getVersion && api.getVersion(&version) == 0 &&
      version < kOldestDriver)
    return DeviceError{"the NVIDIA driver is for CUDA " +
                       formatVersion(version) + ", and unmat needs " +
                       formatVersion(kOldestDriver) + " or later"};
  if (missing)
    return DeviceError{std::string("the NVIDIA driver lacks ") + missing};
  int status = api.init(0);
  if (status == kNoDevice)
    return DeviceError{"the NVIDIA driver finds no GPU"};
  return api.check(status, "start the NVIDIA driver");
}

const Driver &Driver::get() {
  static const Driver *const driver = [] {
    auto *loaded = new Driver();
    loaded->failure = initialize(*loaded);
    return loaded;
  }();
  return *driver;
}

DeviceResult Driver::check(int status, const std::string &purpose) const {
  if (status == 0)
    return std::nullopt;
  if (status == kOutOfMemory)
    return DeviceError{"the GPU has too little free memory to " + purpose,
                       /*isOutOfMemory=*/true};
  const char *name = nullptr, *meaning = nullptr;
  std::string cause = "error " + std::to_string(status);
  if (getErrorName(status, &name) == 0 && getErrorString(status, &meaning) == 0)
    cause = std::string(meaning) + " (" + name + ")";
  return DeviceError{"cannot " + purpose + ": " + cause};
}

std::unique_ptr<Cublas> Cublas::load(const std::string &name) {
  void *library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return nullptr;
  auto cublas = std::make_unique<Cublas>();
  CublasApi &api = *cublas;
  const char *missing = nullptr;
  UNMAT_CUBLAS_FUNCTIONS(UNMAT_BIND)
  return missing ? nullptr : std::move(cublas);
}

namespace {

struct TypeInfo {
  int storage, compute;
};

} // namespace

static TypeInfo describe(ProductType type) {
  switch (type) {
  case ProductType::F16:
    return {kF16, kComputeF32};
  case ProductType::BF16:
    return {kBF16, kComputeF32};
  case ProductType::F32:
    return {kF32, kComputeF32};
  case ProductType::TF32:
    return {kF32, kComputeTf32};
  case ProductType::F64:
    break;
  }
  return {kF64, kComputeF64};
}

// cuBLAS is column-major, so it sees each matrix transposed, and is asked for
// result^T = right^T left^T.
int Cublas::enqueue(const abi::Product &product, Handle handle) const {
  static constexpr std::array<float, 2> kFloats = {0, 1};
  static constexpr std::array<double, 2> kDoubles = {0, 1};
  auto getScale = [&](int64_t value) {
    return product.type == ProductType::F64
               ? static_cast<const void *>(&kDoubles[value])
               : &kFloats[value];
  };
  const void *one = getScale(1), *kept = getScale(product.accumulates);
  TypeInfo type = describe(product.type);
  int resultType = describe(product.resultType).storage;
  const abi::Product::Matrix &first = product.right, &second = product.left,
                             &result = product.result;
  int firstOp = first.isTransposed ? kTransposed : kAsItIs;
  int secondOp = second.isTransposed ? kTransposed : kAsItIs;
  if (product.batch == 1)
    return multiply(handle, firstOp, secondOp, product.columns, product.rows,
                    product.inner, one, first.data, type.storage, first.stride,
                    second.data, type.storage, second.stride, kept, result.data,
                    resultType, result.stride, type.compute, kAnyAlgorithm);
  return multiplyBatch(
      handle, firstOp, secondOp, product.columns, product.rows, product.inner,
      one, first.data, type.storage, first.stride, first.batchStride,
      second.data, type.storage, second.stride, second.batchStride, kept,
      result.data, resultType, result.stride, result.batchStride, product.batch,
      type.compute, kAnyAlgorithm);
}

int Cublas::findOwnHandle(Handle stream, Handle &handle) {
  Handle &own = ownHandles[stream];
  int status = own ? 0 : create(&own);
  handle = own;
  return status ? status : setStream(handle, stream);
}

DeviceResult Cublas::enqueue(const abi::Product &product, Queue queue) {
  int status = 0;
  std::unique_lock lock(mutex, std::defer_lock);
  Handle handle = queue.cublas;
  if (!handle) {
    lock.lock();
    status = findOwnHandle(queue.stream, handle);
  }
  // The owner of a handle may have allowed TF32, or sums in 16 bits.
  int oldMode = 0;
  status = status ? status : getMathMode(handle, &oldMode);
  status = status ? status : setMathMode(handle, kFullSums);
  if (status == 0) {
    status = enqueue(product, handle);
    setMathMode(handle, oldMode);
  }
  if (status == kCublasOutOfMemory)
    return DeviceError{"the GPU has too little free memory for cuBLAS",
                       /*isOutOfMemory=*/true};
  if (status != 0)
    return DeviceError{"cuBLAS fails with status " + std::to_string(status)};
  return std::nullopt;
}
