//===- PrintTiles.cpp - A tile graph as text ------------------------------===//

#include "Stage.h"
#include "TileGraph.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "unmat/Codegen/Common/Passes.h"

namespace mlir::unmat {
#define GEN_PASS_DEF_UNMATPRINTTILES
#include "unmat/Codegen/Common/Passes.h.inc"
} // namespace mlir::unmat

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::codegen;
using Kind = codegen::Node::Kind;

static void printValue(raw_ostream &os, Value value) {
  Attribute constant;
  if (matchPattern(value, m_Constant(&constant)))
    constant.print(os, /*elideType=*/true);
  else
    os << "?";
}

static void printAccess(raw_ostream &os, const Access &access) {
  os << access.element << " at ";
  printValue(os, access.position.offset);
  for (auto [loop, stride] : llvm::enumerate(access.position.strides)) {
    if (access.stridedLoops & only(loop)) {
      printValue(os << " + ", stride);
      os << " l" << loop;
    }
  }
  for (const LinearForm::Term &term : access.position.terms) {
    printValue(os << " + ", term.factor);
    os << " v" << term.node;
  }
  if (access.guard)
    os << " if v" << *access.guard;
}

static void printNode(raw_ostream &os, const TileGraph &graph,
                      const Node &node) {
  switch (node.kind) {
  case Kind::Invariant:
    return printValue(os, node.value);
  case Kind::Index:
    os << "l" << node.number;
    return;
  case Kind::Load:
    return printAccess(os << "load ", graph.reads[node.number]);
  case Kind::Carried:
    os << "output " << node.number << " so far";
    return;
  case Kind::Select:
    os << "select ";
    break;
  case Kind::Compute:
  case Kind::Check:
    os << node.op->getName().stripDialect() << " ";
  }
  llvm::interleaveComma(node.operands, os, [&](NodeId id) { os << "v" << id; });
}

static void print(raw_ostream &os, const TileGraph &graph) {
  for (auto [number, loop] : llvm::enumerate(graph.loops)) {
    printValue(os << "  l" << number << " < ", loop.size);
    if (!loop.staticSize && loop.bound != kUnbounded)
      os << ", at most " << loop.bound;
    os << (graph.reducedLoops & only(number) ? ", reduced\n" : "\n");
  }
  for (auto [id, node] : llvm::enumerate(graph.nodes)) {
    if (node.uses == 0)
      continue;
    os << "  v" << id << "[";
    llvm::ListSeparator comma;
    for (unsigned loop : llvm::seq<unsigned>(graph.loops.size()))
      if (node.loops & only(loop))
        os << comma << "l" << loop;
    printNode(os << "] = ", graph, node);
    os << "\n";
  }
  for (auto [number, output] : llvm::enumerate(graph.outputs)) {
    printAccess(os << "  output " << number << ", ", output.access);
    os << (output.atomic ? ", atomically merges v" : ", becomes v")
       << output.next << "\n";
  }
}

namespace {

struct PrintTiles : unmat::impl::UnmatPrintTilesBase<PrintTiles> {
  void runOnOperation() override {
    if (failed(checkOnlyUpstreamOps(getOperation())))
      return signalPassFailure();
    // Describing a tile builds its invariants.
    OwningOpRef<ModuleOp> copy = getOperation().clone();
    unsigned count = 0;
    WalkResult walk = copy->walk([&](linalg::LinalgOp op) -> WalkResult {
      if (failed(checkTile(op)))
        return failure();
      hoistInvariants(op);
      Emitter b(op.getLoc(), op);
      FailureOr<TileGraph> graph = buildTileGraph(
          b, op, getTileLoops(b, op), SmallVector<Value>(op.getNumDpsInits()));
      if (succeeded(graph))
        print(llvm::errs() << "tile " << ++count << "\n", *graph);
      return LogicalResult(graph);
    });
    if (walk.wasInterrupted())
      return signalPassFailure();
    markAllAnalysesPreserved();
  }
};

} // namespace
