//===- Translate.cpp - Makes a GPU's LLVM IR fit for the host -------------===//

// The code is compiled for this process alone, so it holds the addresses of the
// emulator's objects as constants. Hosts treat every address space as one.

#include "Translate.h"

#include "Instructions.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

using namespace llvm;
namespace emulator = mlir::unmat::emulator;
using emulator::Access;
using emulator::Block;

static Constant *getAddress(const void *address, Type *pointer) {
  Type *word = Type::getInt64Ty(pointer->getContext());
  return ConstantExpr::getIntToPtr(
      ConstantInt::get(word, reinterpret_cast<uintptr_t>(address)), pointer);
}

namespace {

class KernelTranslator {
public:
  KernelTranslator(Function &kernel, Block &block,
                   std::deque<emulator::PtxInstruction> &instructions)
      : kernel(kernel), block(block), instructions(instructions),
        b(&kernel.getEntryBlock().front()) {}

  Error run();

private:
  static constexpr unsigned kMaxWords = 32;

  template <typename Callee>
  void callBlock(Callee callee, ArrayRef<Value *> arguments);
  Value *getWord(Value *words, unsigned index) {
    return b.CreateConstGEP1_32(b.getInt64Ty(), words, index);
  }
  Error checkAccess(Access::Kind kind, Value *pointer, Type *type,
                    Align alignment, Value *stored = nullptr);
  Error replaceIntrinsic(CallInst &call, StringRef name);
  Error translate(Instruction &instruction);
  void addEntryPoint();

  Function &kernel;
  Block &block;
  std::deque<emulator::PtxInstruction> &instructions;
  IRBuilder<> b;
  Value *operands = nullptr, *results = nullptr;
};

} // namespace

template <typename Callee>
void KernelTranslator::callBlock(Callee callee, ArrayRef<Value *> arguments) {
  SmallVector<Value *> all{getAddress(&block, b.getPtrTy())};
  append_range(all, arguments);
  auto types =
      map_to_vector(all, [](Value *value) { return value->getType(); });
  b.CreateCall(FunctionType::get(b.getVoidTy(), types, /*isVarArg=*/false),
               getAddress(reinterpret_cast<void *>(callee), b.getPtrTy()), all);
}

Error KernelTranslator::checkAccess(Access::Kind kind, Value *pointer,
                                    Type *type, Align alignment,
                                    Value *stored) {
  // A table that LLVM made.
  if (isa<GlobalVariable>(getUnderlyingObject(pointer)))
    return Error::success();
  uint64_t bytes = kernel.getDataLayout().getTypeStoreSize(type);
  if (bytes > kMaxWords * sizeof(uint64_t))
    return createStringError("an access of " + Twine(bytes) + " bytes");
  if (stored)
    b.CreateAlignedStore(stored, operands, Align(1));
  callBlock(&Block::onAccess,
            {b.getInt64(kind), b.CreateAddrSpaceCast(pointer, b.getPtrTy()),
             b.getInt64(bytes), b.getInt64(alignment.value()),
             stored ? operands : Constant::getNullValue(b.getPtrTy())});
  return Error::success();
}

Error KernelTranslator::replaceIntrinsic(CallInst &call, StringRef name) {
  std::optional<emulator::PtxInstruction> meaning =
      emulator::findInstruction(name);
  if (!meaning)
    return createStringError("llvm.nvvm." + name);
  for (auto [index, operand] : enumerate(call.args()))
    b.CreateStore(operand, getWord(operands, index));
  instructions.push_back(std::move(*meaning));
  callBlock(
      &Block::onInstruction,
      {getAddress(&instructions.back(), b.getPtrTy()), operands, results});

  if (auto *type = dyn_cast<StructType>(call.getType())) {
    Value *all = PoisonValue::get(type);
    for (unsigned index = 0; index < type->getNumElements(); ++index)
      all = b.CreateInsertValue(
          all,
          b.CreateLoad(type->getElementType(index), getWord(results, index)),
          index);
    call.replaceAllUsesWith(all);
  } else if (!call.getType()->isVoidTy()) {
    call.replaceAllUsesWith(b.CreateLoad(call.getType(), results));
  }
  call.eraseFromParent();
  return Error::success();
}

Error KernelTranslator::translate(Instruction &instruction) {
  b.SetInsertPoint(&instruction);
  if (auto *load = dyn_cast<LoadInst>(&instruction))
    return checkAccess(Access::kRead, load->getPointerOperand(),
                       load->getType(), load->getAlign());
  if (auto *store = dyn_cast<StoreInst>(&instruction))
    return checkAccess(Access::kWrite, store->getPointerOperand(),
                       store->getAccessType(), store->getAlign(),
                       store->getValueOperand());
  // No other thread runs between its read and its write.
  if (auto *update = dyn_cast<AtomicRMWInst>(&instruction)) {
    update->setSyncScopeID(SyncScope::System);
    return checkAccess(Access::kAtomic, update->getPointerOperand(),
                       update->getType(), update->getAlign());
  }
  auto *call = dyn_cast<CallInst>(&instruction);
  if (call && call->isInlineAsm())
    return createStringError("inline PTX");
  StringRef name = call ? call->getCalledFunction()->getName() : "";
  if (name.consume_front("llvm.nvvm."))
    return replaceIntrinsic(*call, name);
  // Nothing may touch memory unchecked.
  auto *intrinsic = dyn_cast<IntrinsicInst>(&instruction);
  if (instruction.mayReadOrWriteMemory() &&
      !(intrinsic && intrinsic->isAssumeLikeIntrinsic()))
    return createStringError(call ? name : instruction.getOpcodeName());
  return Error::success();
}

void KernelTranslator::addEntryPoint() {
  Function *entry = Function::Create(
      FunctionType::get(b.getVoidTy(), b.getPtrTy(), /*isVarArg=*/false),
      Function::ExternalLinkage, kernel.getName() + emulator::kEntrySuffix,
      kernel.getParent());
  b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", entry));
  SmallVector<Value *> arguments;
  for (Argument &argument : kernel.args())
    arguments.push_back(b.CreateLoad(
        argument.getType(), getWord(entry->getArg(0), argument.getArgNo())));
  b.CreateCall(&kernel, arguments);
  b.CreateRetVoid();
}

Error KernelTranslator::run() {
  auto original = to_vector(make_pointer_range(llvm::instructions(kernel)));
  operands = b.CreateAlloca(b.getInt64Ty(), b.getInt32(kMaxWords));
  results = b.CreateAlloca(b.getInt64Ty(), b.getInt32(kMaxWords));
  for (Instruction *instruction : original)
    if (Error error = translate(*instruction))
      return createStringError(kernel.getName() + " holds " +
                               toString(std::move(error)) +
                               ", which is not emulated");
  kernel.setCallingConv(CallingConv::C);
  kernel.setAttributes({});
  addEntryPoint();
  return Error::success();
}

Error emulator::translate(llvm::Module &code, Block &block,
                          std::deque<PtxInstruction> &instructions) {
  for (GlobalVariable &global : make_early_inc_range(code.globals())) {
    // Only the block's shared memory has no definition.
    if (!global.isDeclaration())
      continue;
    global.replaceAllUsesWith(
        getAddress(block.getSharedMemory().getData(), global.getType()));
    global.eraseFromParent();
  }
  for (Function *kernel : to_vector(make_pointer_range(code.getFunctionDefs())))
    if (Error error = KernelTranslator(*kernel, block, instructions).run())
      return error;
  return Error::success();
}
