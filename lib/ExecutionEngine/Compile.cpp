//===- Compile.cpp - From a program and its input sizes to code -----------===//

#include "unmat/ExecutionEngine/Compile.h"

#include "Specialize.h"
#include "Strides.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "unmat/Analysis/Bytes.h"
#include "unmat/Analysis/PassOptions.h"
#include "unmat/Analysis/Policy.h"
#include "unmat/Codegen/GPU/Emit.h"
#include "unmat/Dialect/CoreOps.h"
#include "unmat/Planning/Plan.h"

using namespace mlir;
using namespace mlir::unmat;

namespace {

/// How far `unmat-opt` has already taken a program.
enum class Stage : uint8_t { Unplanned, PartlyStreamed, Streamed, Tiled };

} // namespace

llvm::Expected<Target> unmat::checkOptions(const CompileOptions &options) {
  if (!options.budget.empty() && !parseBytes(options.budget))
    return makeError(describeBadBudget(options.budget));
  if (std::optional<Target> target = Target::lookUp(options.cpu))
    return std::move(*target);
  return makeError(describeBadCpu(options.cpu));
}

/// Whether `op` computes a tensor, and only a stream can carry that out.
static bool awaitsPlan(Operation *op) {
  if (isa<StreamOp, StripsOp>(op) || op->getParentOfType<StreamOp>() ||
      llvm::none_of(op->getResultTypes(), llvm::IsaPred<TensorType>))
    return false;
  return isa_and_present<UnmatDialect>(op->getDialect()) ||
         op->hasTrait<OpTrait::Elementwise>() || isa<func::CallOp>(op);
}

static Stage findStage(ModuleOp module) {
  bool hasStreams = false, hasTiles = false, hasOwnOps = false;
  bool hasUnplannedOps = false;
  module.walk([&](Operation *op) {
    hasUnplannedOps |= awaitsPlan(op);
    hasStreams |= isa<StreamOp>(op);
    hasTiles |= isa<linalg::LinalgOp, scf::ForallOp>(op) ||
                op->getName().getDialectNamespace() == "gpu";
    hasOwnOps |= isa_and_present<UnmatDialect>(op->getDialect());
  });
  if (hasStreams)
    return hasUnplannedOps ? Stage::PartlyStreamed : Stage::Streamed;
  return hasTiles && !hasOwnOps && !hasUnplannedOps ? Stage::Tiled
                                                    : Stage::Unplanned;
}

static llvm::Error runPasses(Program &program, ModuleOp module,
                             function_ref<void(OpPassManager &)> build) {
  auto pm = PassManager::on<ModuleOp>(module.getContext());
  build(pm);
  return program.diagnose([&] { return pm.run(module); });
}

static llvm::Error normalize(Program &program, ModuleOp module) {
  if (findStage(module) >= Stage::Streamed)
    return llvm::Error::success();
  return runPasses(program, module, buildNormalizeStage);
}

static llvm::Expected<PlannedModule>
planNormalized(Program &program, PlannedModule module,
               const CompileOptions &options) {
  Stage stage = findStage(*module);
  if (stage >= Stage::Streamed)
    return module;
  if (llvm::Error error = runPasses(program, *module, [&](OpPassManager &pm) {
        // Algebra would change the axes that a stream's plan refers to.
        if (stage == Stage::PartlyStreamed)
          buildLegalizeStage(pm);
        else
          buildSimplifyStage(pm, options);
        buildStreamStage(pm, options);
      }))
    return error;
  return module;
}

llvm::Expected<PlannedModule>
unmat::planProgram(Program &program, const CompileOptions &options) {
  PlannedModule module = program.getModule().clone();
  if (llvm::Error error = normalize(program, *module))
    return error;
  return planNormalized(program, std::move(module), options);
}

static double getWorkspaceBytes(const PlanCost &cost) {
  return cost.sharedBytes + cost.scratchBytes;
}

/// Whether to compile a plan for one call's sizes, though a shared one would
/// do.
static bool isWorthCompiling(const PlanCost &own, const PlanCost &shared) {
  auto halves = [](double before, double after, double leastSaving) {
    return before >= 2 * after && before - after > leastSaving;
  };
  return halves(shared.cycles, own.cycles, policy::kCompiledCycles) ||
         halves(shared.hopedCycles, own.hopedCycles, policy::kCompiledCycles) ||
         halves(getWorkspaceBytes(shared), getWorkspaceBytes(own),
                policy::kLargeBytes);
}

namespace {

/// A plan that may not be chosen, with its remarks held back until it is.
struct Candidate {
  Candidate(Program &program, PlannedModule normalized,
            const CompileOptions &options) {
    ScopedDiagnosticHandler holder(
        normalized->getContext(),
        [&](Diagnostic &remark) { remarks.push_back(std::move(remark)); });
    plan = expectedToOptional(
        planNormalized(program, std::move(normalized), options));
  }

  PlannedModule choose() {
    for (Diagnostic &remark : remarks)
      (*plan)->getContext()->getDiagEngine().emit(std::move(remark));
    return std::move(*plan);
  }

  /// Unset if planning failed.
  std::optional<PlannedModule> plan;
  std::vector<Diagnostic> remarks;
};

} // namespace

/// Chooses between the plan for the program's own hints, which calls of many
/// sizes share, and that for `inputs`. The two modules differ only in hints.
static llvm::Expected<PlannedModule>
choosePlan(Program &program, PlannedModule general, PlannedModule exact,
           ArrayRef<InputType> inputs, const CompileOptions &options) {
  llvm::Expected<Target> target = checkOptions(options);
  if (!target)
    return target.takeError();
  auto planExact = [&] {
    return planNormalized(program, std::move(exact), options);
  };
  // A budget may be too small for the default sizes, and enough for these.
  Candidate shared(program, std::move(general), options);
  if (!shared.plan)
    return planExact();

  setSizeHints(program.findEntry(**shared.plan), inputs);
  PlanCost sharedCost = estimateCost(program.findEntry(**shared.plan), *target);
  std::optional<int64_t> budget = parseBytes(options.budget);
  if (budget && getWorkspaceBytes(sharedCost) > static_cast<double>(*budget))
    return planExact();
  if (!isWorthCompiling(PlanCost(), sharedCost))
    return shared.choose();

  Candidate own(program, std::move(exact), options);
  if (own.plan &&
      isWorthCompiling(estimateCost(program.findEntry(**own.plan), *target),
                       sharedCost))
    return own.choose();
  return shared.choose();
}

/// Some scans stream only along static extents. Returns the plan for exactly
/// the sizes of `inputs`, if that needs far less memory than `exact` does.
static std::optional<PlannedModule>
planStaticScans(Program &program, ModuleOp exact, ArrayRef<InputType> inputs,
                const CompileOptions &options) {
  auto findScan = [](ContractOp op) {
    return op.getScan() ? WalkResult::interrupt() : WalkResult::advance();
  };
  std::optional<Target> target = expectedToOptional(checkOptions(options));
  if (!target || !exact.walk(findScan).wasInterrupted())
    return std::nullopt;
  auto getBytes = [&](Candidate &candidate) {
    return candidate.plan ? getWorkspaceBytes(estimateCost(
                                program.findEntry(**candidate.plan), *target))
                          : HUGE_VAL;
  };
  Candidate dynamic(program, exact.clone(), options);
  if (getBytes(dynamic) <= policy::kLargeBytes)
    return std::nullopt;

  PlannedModule module = program.getModule().clone();
  insertViews(program.findEntry(*module), inputs);
  fixExtents(program.findEntry(*module), getDenseInputs(inputs), INT64_MAX);
  if (llvm::errorToBool(normalize(program, *module)))
    return std::nullopt;
  Candidate fixed(program, std::move(module), options);
  if (2 * getBytes(fixed) >= getBytes(dynamic))
    return std::nullopt;
  return fixed.choose();
}

llvm::Expected<PlannedModule> unmat::planCall(Program &program,
                                              ArrayRef<InputType> inputs,
                                              const CompileOptions &options) {
  if (llvm::Error error = program.checkInputs(inputs))
    return error;
  PlannedModule general = program.getModule().clone();
  insertViews(program.findEntry(*general), inputs);
  SmallVector<InputType> dense = getDenseInputs(inputs);
  bool isPlanned = findStage(*general) != Stage::Unplanned;
  if (!isPlanned)
    fixExtents(program.findEntry(*general), dense, kMaxSmallExtent);
  if (llvm::Error error = normalize(program, *general))
    return program.noteInputs(std::move(error), inputs);

  PlannedModule exact = general->clone();
  func::FuncOp entry = program.findEntry(*exact);
  bool isDynamic = setSizeHints(entry, dense);
  if (llvm::Error error =
          program.diagnose([&] { return checkRequirements(entry); }))
    return program.noteInputs(withKind(ErrorKind::Input, std::move(error)),
                              inputs);
  if (isPlanned || !isDynamic)
    return planNormalized(program, std::move(exact), options);
  if (std::optional<PlannedModule> plan =
          planStaticScans(program, *exact, inputs, options))
    return std::move(*plan);
  return choosePlan(program, std::move(general), std::move(exact), dense,
                    options);
}

void unmat::removeSizeHints(ModuleOp plan) {
  for (auto function : plan.getOps<func::FuncOp>())
    for (unsigned position = 0; position < function.getNumArguments();
         ++position)
      function.removeArgAttr(position, UnmatDialect::kSizeHintAttrName);
}

llvm::Expected<std::string> unmat::emitPlan(Program &program,
                                            PlannedModule plan,
                                            const CompileOptions &options,
                                            CodeFormat format) {
  llvm::Expected<Target> target = checkOptions(options);
  if (!target)
    return target.takeError();
  removeSizeHints(*plan);
  bool isTiled = findStage(*plan) == Stage::Tiled;
  if (llvm::Error error = runPasses(program, *plan, [&](OpPassManager &pm) {
        if (!isTiled)
          buildLinalgStage(pm, options);
        (target->isGpu() ? buildNVVMStage : buildLLVMStage)(pm, options);
      }))
    return error;

  FailureOr<std::string> code;
  if (llvm::Error error = program.diagnose([&]() -> LogicalResult {
        code = (target->isGpu() ? emitDeviceCode : emitCode)(*plan, *target,
                                                             format);
        return code;
      }))
    return error;
  return std::move(*code);
}
