//===- PartitionPass.cpp - The --unmat-partition pass ---------------------===//

#include "unmat/Analysis/Bytes.h"
#include "unmat/Partition/Partition.h"
#include "unmat/Pipelines/Passes.h"
#include "unmat/Pipelines/Pipelines.h"
#include "unmat/Transforms/Normalize/Passes.h"
#include "llvm/Support/Threading.h"

namespace mlir::unmat {
#define GEN_PASS_DEF_UNMATPARTITION
#include "unmat/Pipelines/Passes.h.inc"
} // namespace mlir::unmat

using namespace mlir;
using namespace mlir::unmat;

static OpPassManager buildPlanning(const CompileOptions &options) {
  OpPassManager passes(ModuleOp::getOperationName());
  buildNormalizeStage(passes);
  buildSimplifyStage(passes, options);
  buildStreamStage(passes, options);
  return passes;
}

namespace {

class PartitionPass : public unmat::impl::UnmatPartitionBase<PartitionPass> {
public:
  using Base::Base;
  explicit PartitionPass(std::string &json) : json(&json) {}

  void getDependentDialects(DialectRegistry &registry) const override {
    buildPlanning({}).getDependentDialects(registry);
  }

  void runOnOperation() override {
    if (failed(run()))
      signalPassFailure();
  }

private:
  LogicalResult run();
  std::optional<PlanCost> plan(OwningOpRef<func::FuncOp> function,
                               std::optional<int64_t> bytes,
                               const Target &target);

  std::string *json = nullptr;
};

} // namespace

std::optional<PlanCost> PartitionPass::plan(OwningOpRef<func::FuncOp> function,
                                            std::optional<int64_t> bytes,
                                            const Target &target) {
  // Passes run only on what the module holds.
  auto builder = OpBuilder::atBlockEnd(getOperation().getBody());
  OwningOpRef<ModuleOp> scratch = ModuleOp::create(builder, function->getLoc());
  scratch->push_back(function.release());
  uint64_t thread = llvm::get_threadid();
  ScopedDiagnosticHandler silencer(&getContext(), [&](Diagnostic &) {
    return success(llvm::get_threadid() == thread);
  });
  OpPassManager passes =
      buildPlanning({cpu, bytes ? std::to_string(*bytes) : "", strict});
  if (failed(runPipeline(passes, *scratch)))
    return std::nullopt;
  return estimateCost(*scratch->getOps<func::FuncOp>().begin(), target);
}

LogicalResult PartitionPass::run() {
  ModuleOp module = getOperation();
  std::optional<Target> target = Target::lookUp(cpu);
  if (!target)
    return emitError(module.getLoc()) << describeBadCpu(cpu);
  if (!budget.empty() && !parseBytes(budget))
    return emitError(module.getLoc()) << describeBadBudget(budget);
  if (host != "eager" && host != "fusing" && host != "either")
    return emitError(module.getLoc()) << "the host '" << host.getValue()
                                      << "' is not eager, fusing or either";
  if (host != "eager" && !budget.empty())
    return emitError(module.getLoc())
           << "a budget needs an eager host, whose memory is known";
  if (module.getOps<GraphOp>().empty())
    return emitError(module.getBody()->empty()
                         ? module.getLoc()
                         : module.getBody()->front().getLoc())
           << "the module has no unmat.graph, which --unmat-partition needs";
  OpPassManager normalize(ModuleOp::getOperationName());
  normalize.addPass(createNormalizePass());
  if (failed(runPipeline(normalize, module)))
    return failure();

  Definitions definitions;
  definitions.addFunctions(module);
  SmallVector<HostGraph> graphs;
  for (GraphOp graph : module.getOps<GraphOp>())
    graphs.push_back({graph, definitions, *target, everything, host == "fusing",
                      slab, dense});
  auto planFunction = [&](OwningOpRef<func::FuncOp> function,
                          std::optional<int64_t> bytes) {
    return plan(std::move(function), bytes, *target);
  };
  Partition answer = partition(
      graphs, {parseBytes(budget), strict, planFunction, host == "either",
               std::max<int64_t>(slabParts, 0), largeBytes});
  if (json) {
    llvm::raw_string_ostream stream(*json);
    answer.writeJson(stream);
  } else {
    answer.print(llvm::errs());
  }
  return success();
}

std::unique_ptr<Pass> unmat::createUnmatPartition(std::string &json) {
  return std::make_unique<PartitionPass>(json);
}
