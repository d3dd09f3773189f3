//===- Pipelines.cpp - The order of passes --------------------------------===//

#include "unmat/Pipelines/Pipelines.h"

#include "MergeDuplicates.h"
#include "ToLinalg.h"
#include "WithinBudget.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"
#include "unmat/Codegen/CPU/Passes.h"
#include "unmat/Codegen/Common/Passes.h"
#include "unmat/Codegen/GPU/Emit.h"
#include "unmat/Codegen/GPU/Passes.h"
#include "unmat/Codegen/GPU/Tiles/Passes.h"
#include "unmat/Codegen/Math/Passes.h"
#include "unmat/Conversion/Passes.h"
#include "unmat/Pipelines/Passes.h"
#include "unmat/Transforms/Algebra/Passes.h"
#include "unmat/Transforms/Normalize/Passes.h"
#include "unmat/Transforms/Stream/Passes.h"

#include <mutex>

using namespace mlir;
using namespace mlir::unmat;

void unmat::buildNormalizeStage(OpPassManager &pm) {
  pm.addPass(createUnmatImport());
  pm.addPass(createNormalizePass());
}

void unmat::buildSimplifyStage(OpPassManager &pm,
                               const CompileOptions &options) {
  pm.addPass(createUnmatSink({options.cpu, options.budget, options.remarks}));
  OpPassManager &algebra = pm.nest<func::FuncOp>();
  algebra.addPass(createUnmatFoldBroadcasts({options.remarks}));
  algebra.addPass(createUnmatEliminateDiagonals({options.remarks}));
  algebra.addPass(createUnmatExpandScatters({options.remarks}));
  // Deltas leave diagonals and gathers, which narrow their producers in turn.
  algebra.addPass(createUnmatFoldBroadcasts({options.remarks}));
  algebra.addPass(createUnmatReassociate({options.remarks, options.strict}));
  algebra.addPass(createUnmatShiftSums({options.remarks}));
  algebra.addPass(createUnmatFoldScales({options.remarks, options.strict}));
  algebra.addPass(createUnmatExpandPhases({options.remarks}));
  algebra.addPass(createUnmatNarrowIntegers({options.remarks}));
  buildLegalizeStage(pm);
  pm.addNestedPass<func::FuncOp>(createMergeDuplicatesPass());
}

void unmat::buildLegalizeStage(OpPassManager &pm) {
  pm.addNestedPass<func::FuncOp>(createLegalizeTypesPass());
}

void unmat::buildStreamStage(OpPassManager &pm, const CompileOptions &options) {
  auto addPasses = [&](OpPassManager &to, bool isLean) {
    to.addNestedPass<func::FuncOp>(
        createUnmatParallelize({options.remarks, options.cpu, isLean}));
    to.addPass(createUnmatStream({options.cpu, options.budget, options.remarks,
                                  options.search, !options.strict}));
  };
  if (options.budget.empty())
    return addPasses(pm, /*isLean=*/false);
  // Parallel forms store a little more, which a budget may not allow. Nor may
  // it allow the values that are still kept for loops.
  OpPassManager fast(ModuleOp::getOperationName());
  OpPassManager lean(ModuleOp::getOperationName());
  addPasses(fast, /*isLean=*/false);
  lean.addPass(createUnmatSink({options.cpu, /*budget=*/"1", options.remarks}));
  addPasses(lean, /*isLean=*/true);
  pm.addPass(createWithinBudgetPass(std::move(fast), std::move(lean)));
}

void unmat::buildLinalgStage(OpPassManager &pm, const CompileOptions &options) {
  pm.addPass(createUnmatLowerStreams({options.cpu}));
}

void unmat::buildLLVMStage(OpPassManager &pm, const CompileOptions &options) {
  pm.addPass(createUnmatBufferize());
  pm.addPass(createUnmatVectorizeTiles({options.cpu}));
  pm.addPass(createUnmatLowerToAbi());
  pm.addPass(createCSEPass());
  pm.addPass(createUnmatLegalizeArith({options.cpu}));
  pm.addPass(createUnmatExpandMath({options.cpu}));
  pm.addPass(createUnmatConvertToLLVM());
}

void unmat::buildNVVMStage(OpPassManager &pm, const CompileOptions &options) {
  pm.addPass(createUnmatBufferize());
  pm.addPass(createUnmatCallCublas({options.cpu}));
  pm.addPass(createUnmatDistributeTiles({options.cpu}));
  pm.addPass(createUnmatLowerDeviceMemory());
  pm.addPass(createUnmatLowerToDeviceAbi());
  pm.addPass(createCSEPass());
  OpPassManager &host = pm.nest<func::FuncOp>();
  host.addPass(createUnmatLegalizeArith({getBaselineCpu()}));
  host.addPass(createUnmatExpandMath({getBaselineCpu()}));
  OpPassManager &device = pm.nest(kDeviceModuleOp);
  device.addPass(createUnmatLegalizeArith({options.cpu}));
  device.addPass(createUnmatExpandMath({options.cpu}));
  device.addPass(createUnmatConvertGpuOps());
  pm.addPass(createUnmatConvertToLLVM());
}

namespace {

template <typename Derived>
struct PlanOptions : ListedPipelineOptions<Derived> {
  template <typename T>
  using Option = mlir::detail::PassOptions::Option<T>;

  Option<std::string> budget{
      *this, "budget",
      llvm::cl::desc("A bound on the workspace, such as `64MiB`")};
  Option<bool> strict{*this, "strict",
                      llvm::cl::desc("Keep the written order of products"),
                      llvm::cl::init(false)};
  Option<bool> remarks{*this, "remarks",
                       llvm::cl::desc("Say what was done, and what was not"),
                       llvm::cl::init(false)};
};

struct PipelineOptions : PlanOptions<PipelineOptions> {
  CompileOptions get() const { return {cpu, budget, strict, remarks}; }

  Option<std::string> cpu{
      *this, "cpu",
      llvm::cl::desc("The processor, by its name in LLVM, or `native`"),
      llvm::cl::init(Target::kDefaultCpu)};
};

struct GpuPipelineOptions : PlanOptions<GpuPipelineOptions> {
  CompileOptions get() const {
    return {Target::nameGpu(arch, tf32, cublas), budget, strict, remarks};
  }

  Option<std::string> arch{*this, "arch",
                           llvm::cl::desc("The GPU's architecture"),
                           llvm::cl::init(kDefaultArchitecture)};
  Option<bool> tf32{*this, "tf32",
                    llvm::cl::desc("Round the factors of f32 products to TF32"),
                    llvm::cl::init(false)};
  Option<bool> cublas{*this, "cublas",
                      llvm::cl::desc("Leave large plain products to cuBLAS"),
                      llvm::cl::init(false)};
};

} // namespace

static void buildToLinalg(OpPassManager &pm, const PipelineOptions &options) {
  // Only unmat's own runtime can sort, or sum a series.
  CompileOptions own = options.get();
  own.search = "never";
  pm.addPass(createToLinalgPass(own));
}

template <typename Options>
static void buildToTiles(OpPassManager &pm, const Options &options) {
  buildNormalizeStage(pm);
  buildSimplifyStage(pm, options.get());
  buildStreamStage(pm, options.get());
  buildLinalgStage(pm, options.get());
}

static void buildToLLVM(OpPassManager &pm, const PipelineOptions &options) {
  buildToTiles(pm, options);
  buildLLVMStage(pm, options.get());
}

static void buildToNVVM(OpPassManager &pm, const GpuPipelineOptions &options) {
  buildToTiles(pm, options);
  buildNVVMStage(pm, options.get());
}

static void registerAll() {
  registerNormalizePasses();
  registerAlgebraPasses();
  registerStreamPasses();
  registerConversionPasses();
  registerCommonPasses();
  registerCPUPasses();
  registerGPUTilesPasses();
  registerGPUPasses();
  registerMathPasses();
  registerPipelinesPasses();
  PassPipelineRegistration<PipelineOptions>(
      "unmat-to-linalg",
      "Optimise and lower to scf loops around linalg tiles, leaving only "
      "upstream dialects",
      buildToLinalg);
  PassPipelineRegistration<PipelineOptions>(
      "unmat-to-llvm", "Optimise and lower to the LLVM dialect", buildToLLVM);
  PassPipelineRegistration<GpuPipelineOptions>(
      "unmat-to-nvvm",
      "Optimise and lower to NVVM kernels, and the LLVM dialect that launches "
      "them",
      buildToNVVM);
}

void unmat::registerPassesAndPipelines() {
  // Upstream ends the process if a pipeline is registered twice.
  static std::once_flag once;
  std::call_once(once, registerAll);
}
