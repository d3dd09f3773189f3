//===- Machine.cpp - The steps of LLVM's part -----------------------------===//

#include "Machine.h"

#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm-c/Transforms/PassBuilder.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Pass.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::codegen;

FailureOr<Machine> Machine::create(const Target &target, Location loc) {
  llvm::Triple triple(target.triple);
  std::string error;
  const llvm::Target *backEnd =
      llvm::TargetRegistry::lookupTarget(triple, error);
  if (!backEnd)
    return emitError(loc) << "cannot generate code for " << target.triple
                          << ": " << error;
  llvm::TargetOptions options;
  // A recomputed value must have the same bits, so LLVM may form no FMA.
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  std::shared_ptr<llvm::TargetMachine> machine(backEnd->createTargetMachine(
      triple, target.cpu, target.features, options, llvm::Reloc::PIC_,
      llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
  return Machine(std::move(machine), loc);
}

std::unique_ptr<llvm::Module> Machine::translate(Operation *module,
                                                 llvm::LLVMContext &context) {
  registerBuiltinDialectTranslation(*module->getContext());
  registerLLVMDialectTranslation(*module->getContext());
  std::unique_ptr<llvm::Module> code =
      translateModuleToLLVMIR(module, context, "unmat");
  if (code) {
    code->setTargetTriple(machine->getTargetTriple());
    code->setDataLayout(machine->createDataLayout());
  }
  return code;
}

LogicalResult Machine::optimise(llvm::Module &code, const char *pipeline) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  llvm::Error error = llvm::unwrap(LLVMRunPasses(
      llvm::wrap(&code), pipeline,
      reinterpret_cast<LLVMTargetMachineRef>(machine.get()), options));
  LLVMDisposePassBuilderOptions(options);
  if (error)
    return emitError(loc) << llvm::toString(std::move(error));
  return success();
}

namespace {

/// Tiles alternate between their copies, to keep the processor's queue of
/// waiting instructions short. LLVM's schedulers for x86 would put each chain
/// back together, to spare registers, so they are left out.
class OrderKeepingPasses : public llvm::legacy::PassManager {
public:
  explicit OrderKeepingPasses(bool keepsOrder) : keepsOrder(keepsOrder) {}

  void add(llvm::Pass *pass) override {
    const void *id = pass->getPassID();
    if (keepsOrder &&
        (id == &llvm::MachineSchedulerID || id == &llvm::PostRASchedulerID ||
         id == &llvm::PostMachineSchedulerID))
      delete pass;
    else
      PassManager::add(pass);
  }

private:
  bool keepsOrder;
};

} // namespace

FailureOr<std::string> Machine::write(llvm::Module &code, CodeFormat format) {
  SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  if (format == CodeFormat::LLVMIR) {
    code.print(stream, /*AAW=*/nullptr);
    return std::string(bytes);
  }
  OrderKeepingPasses passes(machine->getTargetTriple().isX86());
  auto fileType = format == CodeFormat::Object
                      ? llvm::CodeGenFileType::ObjectFile
                      : llvm::CodeGenFileType::AssemblyFile;
  if (machine->addPassesToEmitFile(passes, stream, nullptr, fileType))
    return emitError(loc) << "LLVM cannot write this format for "
                          << machine->getTargetTriple().str();
  passes.run(code);
  return std::string(bytes);
}
