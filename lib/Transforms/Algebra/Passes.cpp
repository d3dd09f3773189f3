//===- Passes.cpp - The passes around the rules ---------------------------===//

#include "unmat/Transforms/Algebra/Passes.h"

#include "CoreOps.h"
#include "Rules.h"

namespace mlir::unmat {
#define GEN_PASS_DEF_UNMATFOLDBROADCASTS
#define GEN_PASS_DEF_UNMATELIMINATEDIAGONALS
#define GEN_PASS_DEF_UNMATREASSOCIATE
#define GEN_PASS_DEF_UNMATSHIFTSUMS
#define GEN_PASS_DEF_UNMATFOLDSCALES
#define GEN_PASS_DEF_UNMATEXPANDSCATTERS
#define GEN_PASS_DEF_UNMATEXPANDPHASES
#define GEN_PASS_DEF_UNMATNARROWINTEGERS
#include "unmat/Transforms/Algebra/Passes.h.inc"
} // namespace mlir::unmat

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

LogicalResult algebra::checkCoreOps(func::FuncOp function, StringRef pass) {
  for (Operation &op : function.getOps()) {
    bool isSurface =
        isa_and_present<UnmatDialect>(op.getDialect())
            ? !isa<CoreOp, StreamOp, StripsOp, RequireOp, CheckedIndexOp>(op)
            : op.hasTrait<OpTrait::Elementwise>() &&
                  llvm::any_of(op.getResultTypes(), llvm::IsaPred<TensorType>);
    if (isSurface)
      return op.emitError() << "--" << pass << " expects core ops, but found "
                            << op.getName() << "; run --unmat-normalize first";
  }
  return success();
}

static LogicalResult checkStage(func::FuncOp function, StringRef pass) {
  for (Operation &op : function.getOps())
    if (isa<StreamOp, StripsOp>(op))
      return op.emitError() << "--" << pass << " runs before --unmat-stream";
  return checkCoreOps(function, pass);
}

namespace {

/// Most passes find nothing to do in most functions. This analysis hands the
/// graph on to the next pass for as long as the ops are still its export.
class SharedGraph {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SharedGraph)

  explicit SharedGraph(Operation *function)
      : function(cast<func::FuncOp>(function)) {}

  /// Returns whether the function changed.
  bool apply(function_ref<void(Graph &)> rules) {
    SmallVector<Block *> blocks = collectBlocks(function);
    bool hasChanged = false;
    for (Block *block : blocks)
      hasChanged |= apply(*block, rules, isExported && blocks.size() == 1);
    isExported = true;
    return hasChanged;
  }

private:
  bool apply(Block &block, function_ref<void(Graph &)> rules, bool mayKeep) {
    if (!graph) {
      prologueEnd = gatherPrologue(block);
      prologueLast = prologueEnd->getPrevNode();
      graph = std::make_unique<Graph>(prologueEnd);
      importOps(*graph, prologueEnd);
    }
    auto elements =
        llvm::map_range(graph->outputs, std::mem_fn(&Output::element));
    auto before = llvm::to_vector(elements);
    rules(*graph);
    if (mayKeep && llvm::equal(before, elements) &&
        prologueEnd->getPrevNode() == prologueLast)
      return false;
    exportOps(*graph, block);
    graph.reset();
    return true;
  }

  func::FuncOp function;
  bool isExported = false;
  std::unique_ptr<Graph> graph;
  Operation *prologueEnd = nullptr, *prologueLast = nullptr;
};

} // namespace

static void reportViews(Graph &graph) {
  for (const auto &[value, tensor] : graph.views) {
    bool repeats = llvm::any_of(tensor.dims, [&](const Exprs &dim) {
      return !subtract(dim, tensor.element->indices).empty();
    });
    graph.remark(value.getLoc(), Twine("never built: the users of this ") +
                                     (repeats ? "broadcast" : "view") +
                                     " read its source");
  }
}

namespace {

/// A pass that runs `Derived::apply` on the graph of a function.
template <typename Derived, template <typename> class Base>
struct RulePass : Base<Derived> {
  using Base<Derived>::Base;

  void runOnOperation() override {
    if (failed(checkStage(this->getOperation(), this->getArgument())))
      return this->signalPassFailure();
    auto rules = [&](Graph &graph) {
      graph.remarks = this->remarks;
      static_cast<Derived *>(this)->apply(graph);
    };
    if (this->template getAnalysis<SharedGraph>().apply(rules))
      this->template markAnalysesPreserved<SharedGraph>();
    else
      this->markAllAnalysesPreserved();
  }
};

struct FoldBroadcasts
    : RulePass<FoldBroadcasts, unmat::impl::UnmatFoldBroadcastsBase> {
  using RulePass::RulePass;
  void apply(Graph &graph) {
    reportViews(graph);
    joinPieces(graph);
    distributeOverPieces(graph);
    narrowProducers(graph);
  }
};

struct EliminateDiagonals
    : RulePass<EliminateDiagonals, unmat::impl::UnmatEliminateDiagonalsBase> {
  using RulePass::RulePass;
  void apply(Graph &graph) { eliminateDeltas(graph); }
};

struct ExpandScatters
    : RulePass<ExpandScatters, unmat::impl::UnmatExpandScattersBase> {
  using RulePass::RulePass;
  void apply(Graph &graph) { expandScatters(graph); }
};

struct Reassociate : RulePass<Reassociate, unmat::impl::UnmatReassociateBase> {
  using RulePass::RulePass;
  void apply(Graph &graph) {
    widenCentres(graph);
    if (strict)
      return;
    shortenRowSums(graph);
    reassociate(graph);
    delayGathers(graph);
  }
};

struct ShiftSums : RulePass<ShiftSums, unmat::impl::UnmatShiftSumsBase> {
  using RulePass::RulePass;
  void apply(Graph &graph) { shiftSums(graph); }
};

struct FoldScales : RulePass<FoldScales, unmat::impl::UnmatFoldScalesBase> {
  using RulePass::RulePass;
  void apply(Graph &graph) { foldScales(graph, strict); }
};

struct ExpandPhases
    : RulePass<ExpandPhases, unmat::impl::UnmatExpandPhasesBase> {
  using RulePass::RulePass;
  void apply(Graph &graph) { expandPhases(graph); }
};

struct NarrowIntegers
    : RulePass<NarrowIntegers, unmat::impl::UnmatNarrowIntegersBase> {
  using RulePass::RulePass;
  void apply(Graph &graph) { narrowIntegers(graph); }
};

} // namespace
