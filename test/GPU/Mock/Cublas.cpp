//===- Cublas.cpp - A stand-in for libcublas ------------------------------===//

#include "../../../lib/Emulator/Narrow.h"
#include "Mock.h"

#include <cublas_v2.h>

#include <optional>

using namespace mlir::unmat::emulator;
using namespace mock;

// NOLINTBEGIN(readability-identifier-naming): the headers name these.

struct cublasContext {
  cublasMath_t mode = CUBLAS_TF32_TENSOR_OP_MATH;
  std::optional<cudaStream_t> stream;
  size_t workspaceBytes = 0;
};

namespace {

/// A batch of column-major matrices, as it is after its operation.
struct Matrices {
  void check(int64_t batch, int64_t rows, int64_t columns) const {
    if (operation == CUBLAS_OP_T)
      std::swap(rows, columns);
    require(lead >= std::max<int64_t>(rows, 1), "a valid leading dimension");
    int64_t bytes = type == CUDA_R_64F ? 8 : type == CUDA_R_32F ? 4 : 2;
    require(isOnDevice(data, bytes * ((batch - 1) * stride +
                                      (columns - 1) * lead + rows)),
            "matrices in device memory");
  }

  template <typename T>
  T &at(int64_t batch, int64_t row, int64_t column) const {
    if (operation == CUBLAS_OP_T)
      std::swap(row, column);
    return static_cast<T *>(
        const_cast<void *>(data))[batch * stride + column * lead + row];
  }

  double read(int64_t batch, int64_t row, int64_t column) const {
    if (type == CUDA_R_64F)
      return at<double>(batch, row, column);
    if (type == CUDA_R_32F)
      return at<float>(batch, row, column);
    return (type == CUDA_R_16F ? widenHalf
                               : widenBFloat)(at<uint16_t>(batch, row, column));
  }

  void write(int64_t batch, int64_t row, int64_t column, double value) const {
    if (type == CUDA_R_64F)
      at<double>(batch, row, column) = value;
    else if (type == CUDA_R_32F)
      at<float>(batch, row, column) = static_cast<float>(value);
    else
      at<uint16_t>(batch, row, column) =
          narrowTo(type == CUDA_R_16F ? llvm::APFloat::IEEEhalf()
                                      : llvm::APFloat::BFloat(),
                   value);
  }

  const void *data;
  cudaDataType type;
  int64_t lead, stride;
  cublasOperation_t operation;
};

} // namespace

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
  *handle = new cublasContext();
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  require(handle->stream.value_or(stream) == stream,
          "a handle for each stream, so that bits repeat");
  handle->stream = stream;
  handle->workspaceBytes = 0;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace,
                                  size_t bytes) {
  require(isOnDevice(workspace, static_cast<long>(bytes)),
          "a workspace in device memory");
  handle->workspaceBytes = bytes;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t *mode) {
  *mode = handle->mode;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  handle->mode = mode;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx_64(
    cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb,
    int64_t m, int64_t n, int64_t k, const void *alpha, const void *A,
    cudaDataType Atype, int64_t lda, long long strideA, const void *B,
    cudaDataType Btype, int64_t ldb, long long strideB, const void *beta,
    void *C, cudaDataType Ctype, int64_t ldc, long long strideC, int64_t count,
    cublasComputeType_t compute, cublasGemmAlgo_t) {
  bool isDouble = compute == CUBLAS_COMPUTE_64F;
  bool isTf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  require(Atype == Btype &&
              (Atype == Ctype || (Ctype == CUDA_R_32F && !isDouble)) &&
              isDouble == (Atype == CUDA_R_64F) &&
              (!isTf32 || Atype == CUDA_R_32F),
          "a supported combination of types");
  require(handle->mode == CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION,
          "full precision from the handle");
  auto readScale = [&](const void *scale) {
    return isDouble ? *static_cast<const double *>(scale)
                    : *static_cast<const float *>(scale);
  };
  bool accumulates = readScale(beta) == 1;
  require(readScale(alpha) == 1 && (accumulates || readScale(beta) == 0),
          "a plain product");
  Matrices a{A, Atype, lda, strideA, transa}, b{B, Btype, ldb, strideB, transb};
  Matrices c{C, Ctype, ldc, strideC, CUBLAS_OP_N};
  a.check(count, m, k);
  b.check(count, k, n);
  c.check(count, m, n);
  record("gemm " + std::to_string(count) + " strides " +
         std::to_string(strideA) + " " + std::to_string(strideB) +
         (isTf32 ? " tf32" : "") +
         (handle->workspaceBytes ? " in a workspace" : ""));
  enqueue([=] {
    for (int64_t element = 0; element < count * m * n; ++element) {
      int64_t row = element % m, column = element / m % n,
              batch = element / m / n;
      double sum = accumulates ? c.read(batch, row, column) : 0;
      for (int64_t inner = 0; inner < k; ++inner)
        sum += a.read(batch, row, inner) * b.read(batch, inner, column);
      c.write(batch, row, column, sum);
    }
    return CUDA_SUCCESS;
  });
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx_64(cublasHandle_t handle, cublasOperation_t transa,
                               cublasOperation_t transb, int64_t m, int64_t n,
                               int64_t k, const void *alpha, const void *A,
                               cudaDataType Atype, int64_t lda, const void *B,
                               cudaDataType Btype, int64_t ldb,
                               const void *beta, void *C, cudaDataType Ctype,
                               int64_t ldc, cublasComputeType_t compute,
                               cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx_64(handle, transa, transb, m, n, k, alpha,
                                       A, Atype, lda, 0, B, Btype, ldb, 0, beta,
                                       C, Ctype, ldc, 0, 1, compute, algorithm);
}

// NOLINTEND(readability-identifier-naming)
