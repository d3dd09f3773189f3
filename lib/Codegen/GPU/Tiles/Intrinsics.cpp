//===- Intrinsics.cpp - The instructions that only a GPU has --------------===//

#include "Intrinsics.h"

#include "../../Common/View.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::simt;

LaunchValues simt::createLaunch(Emitter &b, Value blocks, int64_t threads,
                                int64_t sharedBytes) {
  Value one = arith::ConstantIndexOp::create(b, 1);
  Value size = arith::ConstantIndexOp::create(b, threads);
  Value bytes =
      sharedBytes == 0 ? Value() : makeInteger(b, b.getI32Type(), sharedBytes);
  auto op = gpu::LaunchOp::create(b, blocks, one, one, size, one, one, bytes);
  // Asks for only one block on each multiprocessor. Otherwise ptxas spills a
  // few registers to fit one more block.
  op->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(), b.getI32IntegerAttr(1));
  b.setInsertionPointToStart(&op.getBody().front());
  b.setInsertionPoint(gpu::TerminatorOp::create(b));
  Value thread =
      arith::IndexCastOp::create(b, b.getI32Type(), op.getThreadIds().x);
  LaunchValues launch = {op, op.getBlockIds().x, thread, nullptr};
  if (sharedBytes == 0)
    return launch;
  auto space =
      gpu::AddressSpaceAttr::get(b.getContext(), gpu::AddressSpace::Workgroup);
  auto type = MemRefType::get({ShapedType::kDynamic}, b.getI8Type(),
                              MemRefLayoutAttrInterface(), space);
  launch.shared = getAddress(b, gpu::DynamicSharedMemoryOp::create(b, type));
  return launch;
}

void simt::createBarrier(Emitter &b) { gpu::BarrierOp::create(b); }

Value simt::createShuffle(Emitter &b, Value value, unsigned laneBit) {
  Type type = value.getType(), word = b.getI32Type();
  if (type == word)
    return NVVM::ShflOp::create(b, word, makeInteger(b, word, -1), value,
                                makeInteger(b, word, 1 << laneBit),
                                makeInteger(b, word, kLaneMask),
                                NVVM::ShflKind::bfly, UnitAttr());
  unsigned width = type.getIntOrFloatBitWidth();
  if (isa<FloatType>(type)) {
    Value bits = arith::BitcastOp::create(b, b.getIntegerType(width), value);
    return arith::BitcastOp::create(b, type, createShuffle(b, bits, laneBit));
  }
  if (width < 32)
    return arith::TruncIOp::create(
        b, type,
        createShuffle(b, arith::ExtUIOp::create(b, word, value), laneBit));
  auto shuffleLow = [&](Value wide) -> Value {
    return arith::ExtUIOp::create(
        b, type,
        createShuffle(b, arith::TruncIOp::create(b, word, wide), laneBit));
  };
  Value half = makeInteger(b, type, 32);
  Value low = shuffleLow(value);
  Value high = shuffleLow(arith::ShRUIOp::create(b, value, half));
  return arith::OrIOp::create(b, low, arith::ShLIOp::create(b, high, half));
}

Value simt::createAny(Emitter &b, Value condition) {
  return NVVM::VoteSyncOp::create(b, b.getI1Type(),
                                  makeInteger(b, b.getI32Type(), -1), condition,
                                  NVVM::VoteSyncKind::any);
}

void simt::createCopy(Emitter &b, Value destination, Value source,
                      int64_t bytes) {
  auto global = LLVM::LLVMPointerType::get(
      b.getContext(), static_cast<unsigned>(NVVM::NVVMMemorySpace::Global));
  // `cp.async` can bypass the first-level cache only for copies of 16 bytes.
  NVVM::CpAsyncOp::create(b, destination,
                          LLVM::AddrSpaceCastOp::create(b, global, source),
                          static_cast<uint32_t>(bytes),
                          bytes == 16 ? NVVM::LoadCacheModifierKind::CG
                                      : NVVM::LoadCacheModifierKind::CA,
                          Value());
}

void simt::createWaitForCopies(Emitter &b) {
  NVVM::CpAsyncCommitGroupOp::create(b);
  NVVM::CpAsyncWaitGroupOp::create(b, 0U);
}

static Type getStruct(Type member, unsigned count) {
  return LLVM::LLVMStructType::getLiteral(member.getContext(),
                                          SmallVector<Type>(count, member));
}

static SmallVector<Value> takeApart(Emitter &b, Value whole, unsigned count) {
  return llvm::map_to_vector(llvm::seq<int64_t>(count), [&](int64_t member) {
    return LLVM::ExtractValueOp::create(b, whole, member).getResult();
  });
}

SmallVector<Value> simt::createLoadMatrices(Emitter &b, Value row,
                                            unsigned count, bool transposes) {
  Value matrices = NVVM::LdMatrixOp::create(
      b, getStruct(b.getI32Type(), count), row, count,
      transposes ? NVVM::MMALayout::col : NVVM::MMALayout::row,
      NVVM::LdStMatrixShapeAttr::get(b.getContext(), 8, 8),
      NVVM::LdStMatrixEltType::B16);
  return takeApart(b, matrices, count);
}

Value simt::createRoundToTf32(Emitter &b, Value value) {
  return NVVM::ConvertFloatToTF32Op::create(b, b.getI32Type(), value,
                                            NVVM::FPRoundingMode::RNA);
}

SmallVector<Value> simt::createMma(Emitter &b, Type type, ArrayRef<Value> lhs,
                                   ArrayRef<Value> rhs, ArrayRef<Value> sums) {
  auto convert = [&](Value word) -> Value {
    if (!type.isF16())
      return word;
    return LLVM::BitcastOp::create(b, VectorType::get(2, type), word);
  };
  NVVM::MMATypes kind = NVVM::MMATypes::tf32;
  if (!type.isTF32())
    kind = type.isF16() ? NVVM::MMATypes::f16 : NVVM::MMATypes::bf16;
  SmallVector<Value> left = llvm::map_to_vector(lhs, convert);
  SmallVector<Value> right = llvm::map_to_vector(rhs, convert);
  Value result = NVVM::MmaOp::create(
      b, getStruct(b.getF32Type(), 4), left, right, sums,
      ArrayRef<int64_t>{16, 8, type.isTF32() ? 8 : 16}, std::nullopt,
      std::nullopt, std::array{kind, kind},
      std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
  return takeApart(b, result, 4);
}

void simt::createAtomic(Emitter &b, LLVM::AtomicBinOp op, Value pointer,
                        Value value) {
  LLVM::AtomicRMWOp::create(b, op, pointer, value,
                            LLVM::AtomicOrdering::monotonic, "device");
}
