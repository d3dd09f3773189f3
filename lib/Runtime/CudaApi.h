//===- CudaApi.h - The parts of the driver and cuBLAS that are used -------===//

#ifndef UNMAT_LIB_RUNTIME_CUDAAPI_H
#define UNMAT_LIB_RUNTIME_CUDAAPI_H

// Declared here so that building needs no toolkit. Where there is one, the
// tests compare every symbol, signature and number with its headers.

#include <cstddef>
#include <cstdint>

namespace mlir::unmat::cuda {

using Handle = void *;
using Address = unsigned long long;

// X(our name, the headers' name, value)
#define UNMAT_CUDA_NUMBERS(X)                                                  \
  X(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2)                                 \
  X(kNoDevice, CUDA_ERROR_NO_DEVICE, 100)                                      \
  X(kNotFound, CUDA_ERROR_NOT_FOUND, 500)                                      \
  X(kMaxGridX, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5)                          \
  X(kMultiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)            \
  X(kMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                  \
  X(kMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                  \
  X(kMaxSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)       \
  X(kErrorLog, CU_JIT_ERROR_LOG_BUFFER, 5)                                     \
  X(kErrorLogBytes, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                     \
  X(kMapped, CU_MEMHOSTALLOC_DEVICEMAP, 2)                                     \
  X(kNoTiming, CU_EVENT_DISABLE_TIMING, 2)                                     \
  X(kNotCapturing, CU_STREAM_CAPTURE_STATUS_NONE, 0)                           \
  X(kRelaxedCapture, CU_STREAM_CAPTURE_MODE_RELAXED, 2)                        \
  X(kCublasOutOfMemory, CUBLAS_STATUS_ALLOC_FAILED, 3)                         \
  X(kAsItIs, CUBLAS_OP_N, 0)                                                   \
  X(kTransposed, CUBLAS_OP_T, 1)                                               \
  X(kAnyAlgorithm, CUBLAS_GEMM_DEFAULT, -1)                                    \
  X(kFullSums, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 16)           \
  X(kComputeF32, CUBLAS_COMPUTE_32F, 68)                                       \
  X(kComputeF64, CUBLAS_COMPUTE_64F, 70)                                       \
  X(kComputeTf32, CUBLAS_COMPUTE_32F_FAST_TF32, 77)                            \
  X(kF16, CUDA_R_16F, 2)                                                       \
  X(kBF16, CUDA_R_16BF, 14)                                                    \
  X(kF32, CUDA_R_32F, 0)                                                       \
  X(kF64, CUDA_R_64F, 1)

// X(our name, symbol, parameters). Each returns a status, 0 for success.
#define UNMAT_DRIVER_FUNCTIONS(X)                                              \
  X(getVersion, cuDriverGetVersion, (int *))                                   \
  X(init, cuInit, (unsigned))                                                  \
  X(getErrorName, cuGetErrorName, (int, const char **))                        \
  X(getErrorString, cuGetErrorString, (int, const char **))                    \
  X(countDevices, cuDeviceGetCount, (int *))                                   \
  X(getDevice, cuDeviceGet, (int *, int))                                      \
  X(getName, cuDeviceGetName, (char *, int, int))                              \
  X(getAttribute, cuDeviceGetAttribute, (int *, int, int))                     \
  X(retainContext, cuDevicePrimaryCtxRetain, (Handle *, int))                  \
  X(pushContext, cuCtxPushCurrent_v2, (Handle))                                \
  X(popContext, cuCtxPopCurrent_v2, (Handle *))                                \
  X(loadModule, cuModuleLoadDataEx,                                            \
    (Handle *, const void *, unsigned, int *, void **))                        \
  X(getFunction, cuModuleGetFunction, (Handle *, Handle, const char *))        \
  X(getGlobal, cuModuleGetGlobal_v2,                                           \
    (Address *, size_t *, Handle, const char *))                               \
  X(setFunctionAttribute, cuFuncSetAttribute, (Handle, int, int))              \
  X(launch, cuLaunchKernel,                                                    \
    (Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,       \
     unsigned, Handle, void **, void **))                                      \
  X(allocate, cuMemAlloc_v2, (Address *, size_t))                              \
  X(free, cuMemFree_v2, (Address))                                             \
  X(allocateOnHost, cuMemHostAlloc, (void **, size_t, unsigned))               \
  X(mapToDevice, cuMemHostGetDevicePointer_v2, (Address *, void *, unsigned))  \
  X(upload, cuMemcpyHtoD_v2, (Address, const void *, size_t))                  \
  X(download, cuMemcpyDtoH_v2, (void *, Address, size_t))                      \
  X(createEvent, cuEventCreate, (Handle *, unsigned))                          \
  X(recordEvent, cuEventRecord, (Handle, Handle))                              \
  X(waitForEvent, cuEventSynchronize, (Handle))                                \
  X(destroyEvent, cuEventDestroy_v2, (Handle))                                 \
  X(getCapture, cuStreamIsCapturing, (Handle, int *))                          \
  X(exchangeCaptureMode, cuThreadExchangeStreamCaptureMode, (int *))

#define UNMAT_CUBLAS_FUNCTIONS(X)                                              \
  X(create, cublasCreate_v2, (Handle *))                                       \
  X(setStream, cublasSetStream_v2, (Handle, Handle))                           \
  X(getMathMode, cublasGetMathMode, (Handle, int *))                           \
  X(setMathMode, cublasSetMathMode, (Handle, int))                             \
  X(multiply, cublasGemmEx_64,                                                 \
    (Handle, int, int, int64_t, int64_t, int64_t, const void *, const void *,  \
     int, int64_t, const void *, int, int64_t, const void *, void *, int,      \
     int64_t, int, int))                                                       \
  X(multiplyBatch, cublasGemmStridedBatchedEx_64,                              \
    (Handle, int, int, int64_t, int64_t, int64_t, const void *, const void *,  \
     int, int64_t, long long, const void *, int, int64_t, long long,           \
     const void *, void *, int, int64_t, long long, int64_t, int, int))

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators.
#define UNMAT_DECLARE(name, theirs, value) constexpr int name = value;
UNMAT_CUDA_NUMBERS(UNMAT_DECLARE)
#undef UNMAT_DECLARE

#define UNMAT_DECLARE(name, symbol, parameters) int(*name) parameters = nullptr;
struct DriverApi {
  UNMAT_DRIVER_FUNCTIONS(UNMAT_DECLARE)
};
struct CublasApi {
  UNMAT_CUBLAS_FUNCTIONS(UNMAT_DECLARE)
};
#undef UNMAT_DECLARE
// NOLINTEND(bugprone-macro-parentheses)

} // namespace mlir::unmat::cuda

#endif // UNMAT_LIB_RUNTIME_CUDAAPI_H
