//===- CudaLibraries.cpp - Loads the driver and cuBLAS --------------------===//

#include "CudaLibraries.h"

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
  size_t bytes;
};

} // namespace

static TypeInfo describe(ProductType type) {
  switch (type) {
  case ProductType::F16:
    return {kF16, kComputeF32, 2};
  case ProductType::BF16:
    return {kBF16, kComputeF32, 2};
  case ProductType::F32:
    return {kF32, kComputeF32, 4};
  case ProductType::TF32:
    return {kF32, kComputeTf32, 4};
  case ProductType::F64:
    break;
  }
  return {kF64, kComputeF64, 8};
}

// cuBLAS is column-major, so it sees each matrix transposed, and is asked for
// result^T = right^T left^T.
int Cublas::enqueue(const abi::Product &product, Handle handle) const {
  static constexpr float kFloats[] = {1, 0};
  static constexpr double kDoubles[] = {1, 0};
  bool isDouble = product.type == ProductType::F64;
  const void *one = isDouble ? static_cast<const void *>(kDoubles) : kFloats;
  const void *zero =
      isDouble ? static_cast<const void *>(kDoubles + 1) : kFloats + 1;
  TypeInfo type = describe(product.type);
  const abi::Product::Operand &first = product.right, &second = product.left;
  int firstOp = first.isTransposed ? kTransposed : kAsItIs;
  int secondOp = second.isTransposed ? kTransposed : kAsItIs;
  int64_t firstLead = first.isTransposed ? product.inner : product.columns;
  int64_t secondLead = second.isTransposed ? product.rows : product.inner;
  if (product.batch == 1)
    return multiply(handle, firstOp, secondOp, product.columns, product.rows,
                    product.inner, one, first.data, type.storage, firstLead,
                    second.data, type.storage, secondLead, zero, product.result,
                    type.storage, product.columns, type.compute, kAnyAlgorithm);
  return multiplyBatch(handle, firstOp, secondOp, product.columns, product.rows,
                       product.inner, one, first.data, type.storage, firstLead,
                       first.batchStride, second.data, type.storage, secondLead,
                       second.batchStride, zero, product.result, type.storage,
                       product.columns, product.rows * product.columns,
                       product.batch, type.compute, kAnyAlgorithm);
}

int Cublas::findOwnHandle(Handle stream, Handle &handle) {
  Handle &own = ownHandles[stream];
  int status = own ? 0 : create(&own);
  handle = own;
  return status ? status : setStream(handle, stream);
}

DeviceResult Cublas::enqueue(const abi::Product &product, Queue queue) {
  if (product.inner == 0) {
    const Driver &driver = Driver::get();
    size_t bytes = describe(product.type).bytes * product.batch * product.rows *
                   product.columns;
    return driver.check(driver.fill(reinterpret_cast<Address>(product.result),
                                    0, bytes, queue.stream),
                        "clear an empty product");
  }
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
