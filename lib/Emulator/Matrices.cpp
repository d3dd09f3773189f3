//===- Matrices.cpp - What ldmatrix and mma.sync do -----------------------===//

// The layouts are the PTX manual's "Matrix Fragments for mma.m16n8k*". A lane's
// group is lane / 4, and its place in the group is lane % 4.

#include "Instructions.h"
#include "Narrow.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir::unmat;
using namespace mlir::unmat::emulator;
using llvm::StringRef;

static constexpr int kRows = 16, kColumns = 8, kMaxDepth = 16;
static constexpr int kGroupSize = 4;
/// Of normal numbers in f32, and in f16.
static constexpr int kLeastExponent = -126, kLeastHalfExponent = -14;

/// Lanes 8m to 8m + 7 give the addresses of the rows of matrix m. Each lane
/// gets two neighbours from the row of its group, or from that column.
static void loadMatrices(Block &block, const Lanes &lanes, int count,
                         bool isTransposed) {
  constexpr int kSide = 8, kRowBytes = kSide * sizeof(uint16_t);
  for (int matrix = 0; matrix < count; ++matrix) {
    uint16_t elements[kSide][kSide];
    for (int row = 0; row < kSide; ++row) {
      const Thread &giver = *lanes[matrix * kSide + row];
      const auto *address = giver.get<const std::byte *>(0);
      if (!block.getSharedMemory().isNear(address))
        return block.fail(giver,
                          "gives ldmatrix an address that is not shared");
      if (!block.checkAccess(giver, {Access::kRead, address, kRowBytes},
                             kRowBytes))
        return;
      std::memcpy(elements[row], address, kRowBytes);
    }
    for (int lane = 0; lane < kWarpSize; ++lane) {
      int group = lane / kGroupSize, first = lane % kGroupSize * 2;
      auto at = [&](int index) -> uint32_t {
        return isTransposed ? elements[index][group] : elements[group][index];
      };
      lanes[lane]->set(matrix, at(first) | at(first + 1) << 16);
    }
  }
}

namespace {

struct Shape {
  int depth;
  /// The elements in a register of A or B.
  int packed;
  float (*unpack)(uint32_t bits, int element);
  /// The exponent of the subnormal numbers of A and B.
  int leastExponent = kLeastExponent;
};

/// An element, and the exponent that its type stores with it.
struct Operand {
  Operand() = default;
  Operand(float value, int leastExponent)
      : value(value),
        exponent(value == 0 ? 4 * kLeastExponent
                            : std::max(getExponent(value), leastExponent)) {}

  static int getExponent(float value) {
    return static_cast<int>(std::bit_cast<uint32_t>(value) >> 23 & 255) - 127;
  }

  float value = 0;
  int exponent = 0;
};

} // namespace

static float unpackHalf(uint32_t bits, int element) {
  return widenHalf(static_cast<uint16_t>(bits >> 16 * element));
}

static float unpackBFloat(uint32_t bits, int element) {
  return widenBFloat(static_cast<uint16_t>(bits >> 16 * element));
}

static float unpackTf32(uint32_t bits, int) { return readTf32(bits); }

static double getPowerOfTwo(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

static float roundTowardsZero(double value) {
  constexpr double kOverflow = 0x1p128;
  auto nearest = static_cast<float>(value);
  if (std::abs(nearest) <= std::abs(value) || std::abs(value) >= kOverflow)
    return nearest;
  return std::bit_cast<float>(std::bit_cast<uint32_t>(nearest) - 1);
}

/// `sum` plus `count` products, which are one half of the terms of an
/// `mma.sync`. The PTX manual leaves the rounding open. This is what MMA-Sim
/// (github.com/microsoft/MMA-Sim, arXiv 2511.10909) measured on sm_80 to sm_89,
/// which lose the most: the terms and the accumulator are aligned to their
/// largest exponent and truncated to 24 bits of fraction, and then their exact
/// total is truncated to an f32.
static float addProducts(float sum, const Operand *lhs, const Operand *rhs,
                         int count) {
  constexpr int kFractionBits = 24;
  auto getProduct = [&](int k) {
    return static_cast<double>(lhs[k].value) * rhs[k].value;
  };
  int largest = std::max(Operand::getExponent(sum), kLeastExponent);
  double uncut = sum;
  for (int k = 0; k < count; ++k) {
    largest = std::max(largest, lhs[k].exponent + rhs[k].exponent);
    uncut += getProduct(k);
  }
  if (!std::isfinite(uncut))
    return static_cast<float>(uncut);
  double scale = getPowerOfTwo(kFractionBits - largest);
  auto units = static_cast<int64_t>(sum * scale);
  for (int k = 0; k < count; ++k)
    units += static_cast<int64_t>(getProduct(k) * scale);
  return roundTowardsZero(static_cast<double>(units) / scale);
}

/// D = A B + C. The operands are the registers of A, then of B, then of C.
static void multiplyAccumulate(const Lanes &lanes, Shape shape) {
  // One register of each lane of a group covers this much of the depth.
  int stretch = kGroupSize * shape.packed;
  int stretches = shape.depth / stretch;
  Operand a[kRows][kMaxDepth], b[kColumns][kMaxDepth];
  for (int lane = 0; lane < kWarpSize; ++lane) {
    int group = lane / kGroupSize;
    for (int part = 0; part < stretches; ++part) {
      for (int element = 0; element < shape.packed; ++element) {
        auto read = [&](int operand) {
          return Operand(
              shape.unpack(lanes[lane]->get<uint32_t>(operand), element),
              shape.leastExponent);
        };
        int k = part * stretch + lane % kGroupSize * shape.packed + element;
        a[group][k] = read(2 * part);
        a[group + 8][k] = read(2 * part + 1);
        b[group][k] = read(2 * stretches + part);
      }
    }
  }
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int result = 0; result < 4; ++result) {
      int row = lane / kGroupSize + result / 2 * 8;
      int column = lane % kGroupSize * 2 + result % 2;
      auto sum = lanes[lane]->get<float>(3 * stretches + result);
      for (int k = 0; k < shape.depth; k += stretch)
        sum = addProducts(sum, &a[row][k], &b[column][k], stretch);
      lanes[lane]->set(result, sum);
    }
  }
}

std::optional<PtxInstruction> emulator::findMatrixInstruction(StringRef name) {
  StringRef rest = name;
  int count = 0;
  if (rest.consume_front("ldmatrix.sync.aligned.m8n8.x") &&
      !rest.consumeInteger(10, count)) {
    bool isTransposed = rest.starts_with(".trans");
    return PtxInstruction{"ldmatrix", PtxInstruction::Scope::Warp,
                          [=](Block &block, const Lanes &lanes) {
                            loadMatrices(block, lanes, count, isTransposed);
                          }};
  }
  // LLVM names the f16 forms by their accumulators.
  auto shape =
      llvm::StringSwitch<std::optional<Shape>>(name)
          .Case("mma.m16n8k16.row.col.f32.f32",
                Shape{16, 2, unpackHalf, kLeastHalfExponent})
          .Case("mma.m16n8k8.row.col.f32.f32",
                Shape{8, 2, unpackHalf, kLeastHalfExponent})
          .Case("mma.m16n8k16.row.col.bf16", Shape{16, 2, unpackBFloat})
          .Case("mma.m16n8k8.row.col.bf16", Shape{8, 2, unpackBFloat})
          .Case("mma.m16n8k8.row.col.tf32", Shape{8, 1, unpackTf32})
          .Case("mma.m16n8k4.row.col.tf32", Shape{4, 1, unpackTf32})
          .Default(std::nullopt);
  if (!shape)
    return std::nullopt;
  return PtxInstruction{
      "mma.sync", PtxInstruction::Scope::Warp,
      [=](Block &, const Lanes &lanes) { multiplyAccumulate(lanes, *shape); }};
}
