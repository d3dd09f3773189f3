//===- Products.cpp - What cuBLAS computes --------------------------------===//

#include "Products.h"

#include "Narrow.h"

using namespace mlir::unmat;
using namespace mlir::unmat::emulator;
using abi::ProductType;

static double read(ProductType type, const void *data, int64_t index) {
  switch (type) {
  case ProductType::F16:
    return widenHalf(static_cast<const uint16_t *>(data)[index]);
  case ProductType::BF16:
    return widenBFloat(static_cast<const uint16_t *>(data)[index]);
  case ProductType::F32:
    return static_cast<const float *>(data)[index];
  case ProductType::TF32:
    return readTf32(static_cast<const uint32_t *>(data)[index]);
  case ProductType::F64:
    break;
  }
  return static_cast<const double *>(data)[index];
}

static void write(ProductType type, void *data, int64_t index, double value) {
  if (type == ProductType::F64)
    static_cast<double *>(data)[index] = value;
  else if (type == ProductType::F32 || type == ProductType::TF32)
    static_cast<float *>(data)[index] = static_cast<float>(value);
  else
    static_cast<uint16_t *>(data)[index] =
        narrowTo(type == ProductType::F16 ? llvm::APFloat::IEEEhalf()
                                          : llvm::APFloat::BFloat(),
                 value);
}

void emulator::multiply(const abi::Product &product) {
  for (int64_t batch = 0; batch < product.batch; ++batch) {
    auto locate = [&](const abi::Product::Matrix &matrix, int64_t row,
                      int64_t column) {
      if (matrix.isTransposed)
        std::swap(row, column);
      return (batch * matrix.batchStride) + (row * matrix.stride) + column;
    };
    auto at = [&](const abi::Product::Matrix &matrix, int64_t row,
                  int64_t column) {
      return read(product.type, matrix.data, locate(matrix, row, column));
    };
    // Only factors are rounded to TF32.
    ProductType resultType = product.resultType == ProductType::TF32
                                 ? ProductType::F32
                                 : product.resultType;
    for (int64_t row = 0; row < product.rows; ++row) {
      for (int64_t column = 0; column < product.columns; ++column) {
        int64_t place = locate(product.result, row, column);
        double sum = product.accumulates
                         ? read(resultType, product.result.data, place)
                         : 0;
        for (int64_t k = 0; k < product.inner; ++k)
          sum += at(product.left, row, k) * at(product.right, k, column);
        write(resultType, product.result.data, place, sum);
      }
    }
  }
}
