//===- VectorMemory.cpp - Moves vectors between memory and registers ------===//

#include "VectorMemory.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::codegen;

bool codegen::isScratch(Value buffer) {
  auto alloc = buffer.getDefiningOp<memref::AllocOp>();
  return alloc && alloc->getParentOfType<scf::ForallOp>();
}

static int64_t countLanes(Value vector) {
  return cast<VectorType>(vector.getType()).getNumElements();
}

/// Lane l of the result is lane `source(l)` of `lhs` followed by `rhs`.
static Value shuffle(Emitter &b, Value lhs, Value rhs, int64_t lanes,
                     function_ref<int64_t(int64_t)> source) {
  return b.createOrFold<vector::ShuffleOp>(
      lhs, rhs, llvm::map_to_vector(llvm::seq(lanes), source));
}

/// Lanes `first` onward of `vector`, padded with anything if they run out.
static Value slice(Emitter &b, Value vector, int64_t first, int64_t lanes) {
  return shuffle(b, vector, vector, lanes, [&](int64_t lane) {
    return std::min(first + lane, countLanes(vector) - 1);
  });
}

/// Joins a power of two of equal vectors.
static Value concatenate(Emitter &b, SmallVector<Value> vectors) {
  while (vectors.size() > 1) {
    SmallVector<Value> pairs;
    for (size_t index = 0; index < vectors.size(); index += 2)
      pairs.push_back(shuffle(b, vectors[index], vectors[index + 1],
                              2 * countLanes(vectors[index]),
                              [](int64_t lane) { return lane; }));
    vectors = std::move(pairs);
  }
  return vectors.front();
}

static Value makeMask(Emitter &b, int64_t lanes,
                      function_ref<bool(int64_t)> isSet) {
  SmallVector<bool> bits = llvm::map_to_vector(llvm::seq(lanes), isSet);
  return arith::ConstantOp::create(b, b.getBoolVectorAttr(bits));
}

Lanes codegen::makeLeadingLanes(Emitter &b, int64_t count, int64_t leading) {
  if (leading == count)
    return {count, count, nullptr};
  return {count, leading,
          makeMask(b, count, [&](int64_t lane) { return lane < leading; })};
}

Value VectorMemory::fromStorage(Value value) {
  if (!element.isInteger(1))
    return value;
  return arith::CmpIOp::create(b, arith::CmpIPredicate::ne, value,
                               makeZero(b, value.getType()));
}

Value VectorMemory::toStorage(Value value) {
  if (!element.isInteger(1))
    return value;
  return arith::ExtUIOp::create(b, withElement(value.getType(), b.getI8Type()),
                                value);
}

VectorType VectorMemory::getVectorType(int64_t lanes) const {
  return VectorType::get(lanes, getStorageType(element));
}

Value VectorMemory::getMask(const Lanes &lanes) {
  return lanes.mask ? lanes.mask
                    : makeMask(b, lanes.count, [](int64_t) { return true; });
}

Value VectorMemory::loadScalar(Value pointer) {
  return fromStorage(LLVM::LoadOp::create(b, getStorageType(element), pointer,
                                          getAlignment()));
}

void VectorMemory::storeScalar(Value value, Value pointer) {
  LLVM::StoreOp::create(b, toStorage(value), pointer, getAlignment());
}

//===----------------------------------------------------------------------===//
// One vector
//===----------------------------------------------------------------------===//

/// Whether to access `lanes` as a shorter vector instead of under a mask. Only
/// AVX-512 has masks that cost nothing.
bool VectorMemory::prefersShortVector(const Lanes &lanes) const {
  return !lanes.mask || (lanes.leading && target.isa != Target::Isa::AVX512);
}

Value VectorMemory::loadAdjacent(Value pointer, const Lanes &lanes) {
  if (prefersShortVector(lanes))
    return slice(b,
                 LLVM::LoadOp::create(b, getVectorType(*lanes.leading), pointer,
                                      getAlignment()),
                 0, lanes.count);
  VectorType type = getVectorType(lanes.count);
  return LLVM::MaskedLoadOp::create(b, type, pointer, lanes.mask,
                                    makeZero(b, type), getAlignment(),
                                    /*nontemporal=*/false);
}

void VectorMemory::storeAdjacent(Value value, Value pointer,
                                 const Lanes &lanes) {
  if (prefersShortVector(lanes))
    LLVM::StoreOp::create(b, slice(b, value, 0, *lanes.leading), pointer,
                          getAlignment());
  else
    LLVM::MaskedStoreOp::create(b, value, pointer, lanes.mask, getAlignment());
}

bool VectorMemory::isShortStride(Value stride) {
  return isOneInteger(stride) || isConstantIntValue(stride, 2);
}

/// `lanes`, each followed by `stride` - 1 that take no part.
Lanes VectorMemory::spaceOut(const Lanes &lanes, int64_t stride) {
  Value none = makeMask(b, lanes.count, [](int64_t) { return false; });
  int64_t count = lanes.count * stride;
  return {count, std::nullopt,
          shuffle(b, getMask(lanes), none, count, [&](int64_t lane) {
            return lane % stride == 0 ? lane / stride : lanes.count;
          })};
}

Value VectorMemory::makeOffsets(Value stride, int64_t lanes) {
  return multiply(b, splat(b, stride, lanes),
                  makeSteps(b, b.getI64Type(), lanes));
}

Value VectorMemory::gather(Value pointer, Value offsets, const Lanes &lanes) {
  VectorType type = getVectorType(lanes.count);
  Value pointers = advance(b, pointer, element, offsets);
  Value mask = getMask(lanes);
  return fromStorage(LLVM::masked_gather::create(
      b, type, pointers, mask, makeZero(b, type), getAlignment()));
}

Value VectorMemory::load(Value pointer, Value stride, const Lanes &lanes) {
  if (isOneInteger(stride))
    return fromStorage(loadAdjacent(pointer, lanes));
  if (isConstantIntValue(stride, -1) && !lanes.mask) {
    int64_t last = lanes.count - 1;
    Value reversed =
        loadAdjacent(advance(b, pointer, element, makeI64(b, -last)), lanes);
    return fromStorage(shuffle(b, reversed, reversed, lanes.count,
                               [&](int64_t lane) { return last - lane; }));
  }
  if (!isShortStride(stride))
    return gather(pointer, makeOffsets(stride, lanes.count), lanes);
  if (!lanes.mask) {
    // The two loads overlap by one element, so that the second ends at the last
    // lane's element and reads nothing beyond it.
    int64_t last = lanes.count - 1;
    Value low = loadAdjacent(pointer, lanes);
    Value high =
        loadAdjacent(advance(b, pointer, element, makeI64(b, last)), lanes);
    return fromStorage(shuffle(b, low, high, lanes.count, [&](int64_t lane) {
      return 2 * lane > last ? 2 * lane + 1 : 2 * lane;
    }));
  }
  Value wide = loadAdjacent(pointer, spaceOut(lanes, 2));
  return fromStorage(shuffle(b, wide, wide, lanes.count,
                             [](int64_t lane) { return 2 * lane; }));
}

void VectorMemory::store(Value value, Value pointer, Value stride,
                         const Lanes &lanes) {
  value = toStorage(value);
  if (isOneInteger(stride))
    return storeAdjacent(value, pointer, lanes);
  if (isShortStride(stride)) {
    Value wide = shuffle(b, value, value, 2 * lanes.count,
                         [](int64_t lane) { return lane / 2; });
    return storeAdjacent(wide, pointer, spaceOut(lanes, 2));
  }
  Value pointers =
      advance(b, pointer, element, makeOffsets(stride, lanes.count));
  LLVM::masked_scatter::create(b, value, pointers, getMask(lanes),
                               getAlignment());
}

//===----------------------------------------------------------------------===//
// Transposed blocks
//===----------------------------------------------------------------------===//

/// Views n vectors as square blocks of n lanes, side by side, and transposes
/// each. Interleaving the two halves log2(n) times does that.
static SmallVector<Value> transposeBlocks(Emitter &b,
                                          SmallVector<Value> vectors) {
  auto size = static_cast<int64_t>(vectors.size());
  int64_t lanes = countLanes(vectors.front());
  for (int64_t round = 1; round < size; round *= 2) {
    SmallVector<Value> next;
    for (int64_t index : llvm::seq(size))
      next.push_back(shuffle(b, vectors[index / 2], vectors[(index + size) / 2],
                             lanes, [&](int64_t lane) {
                               int64_t within = lane % size;
                               return (lane - within) + (index % 2 * size / 2) +
                                      (within / 2) + (within % 2 * lanes);
                             }));
    vectors = std::move(next);
  }
  return vectors;
}

/// A block spans at most 16 bytes, within which shuffles are cheapest.
int64_t VectorMemory::getBlockSize(int64_t width, int64_t lanes) const {
  auto rounded = static_cast<int64_t>(llvm::PowerOf2Ceil(width));
  return std::min({rounded, lanes, 16 / getStorageBytes(element)});
}

Value VectorMemory::getRow(Value pointer, Value stride, int64_t row) {
  return advance(b, pointer, element, multiply(b, stride, makeI64(b, row)));
}

SmallVector<Value> VectorMemory::loadTransposed(Value pointer, Value stride,
                                                int64_t width,
                                                const Lanes &lanes) {
  SmallVector<Value> rows;
  for (int64_t row : llvm::seq(*lanes.leading))
    rows.push_back(LLVM::LoadOp::create(
        b, getVectorType(width), getRow(pointer, stride, row), getAlignment()));
  rows.resize(lanes.count, Value(rows.back()));

  int64_t size = getBlockSize(width, lanes.count);
  SmallVector<Value> columns;
  for (int64_t first = 0; first < width; first += size) {
    SmallVector<Value> blocks;
    for (int64_t index : llvm::seq(size)) {
      SmallVector<Value> segments;
      for (int64_t row = index; row < lanes.count; row += size)
        segments.push_back(slice(b, rows[row], first, size));
      blocks.push_back(concatenate(b, std::move(segments)));
    }
    columns.append(transposeBlocks(b, std::move(blocks)));
  }
  columns.truncate(width);
  for (Value &column : columns)
    column = fromStorage(column);
  return columns;
}

void VectorMemory::storeTransposed(ArrayRef<Value> vectors, Value pointer,
                                   Value stride, const Lanes &lanes) {
  auto width = static_cast<int64_t>(vectors.size());
  int64_t size = getBlockSize(width, lanes.count);
  SmallVector<Value> blocks;
  for (int64_t first = 0; first < width; first += size) {
    SmallVector<Value> columns;
    for (int64_t index : llvm::seq(first, first + size))
      columns.push_back(toStorage(vectors[std::min(index, width - 1)]));
    blocks.append(transposeBlocks(b, std::move(columns)));
  }
  for (int64_t row : llvm::seq(*lanes.leading)) {
    Value start = getRow(pointer, stride, row);
    for (int64_t first = 0; first < width; first += size) {
      Value segment = slice(b, blocks[first + (row % size)], row - (row % size),
                            std::min(size, width - first));
      LLVM::StoreOp::create(b, segment,
                            advance(b, start, element, makeI64(b, first)),
                            getAlignment());
    }
  }
}
