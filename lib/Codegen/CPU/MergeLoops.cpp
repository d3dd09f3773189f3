//===- MergeLoops.cpp - Adjacent loops of a tile that act as one ----------===//

#include "MergeLoops.h"

#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::codegen;

static bool isMultiple(Value product, Value stride, int64_t factor) {
  if (std::optional<int64_t> known = getConstantIntValue(stride)) {
    std::optional<int64_t> wanted = llvm::checkedMul(*known, factor);
    return wanted && isConstantIntValue(product, *wanted);
  }
  auto op = product.getDefiningOp<arith::MulIOp>();
  return op && op.getLhs() == stride && isConstantIntValue(op.getRhs(), factor);
}

static bool canMerge(const TileGraph &graph, unsigned outer, unsigned inner) {
  std::optional<int64_t> size = graph.loops[inner].staticSize;
  if (!size)
    return false;
  LoopSet both = only(outer) | only(inner);
  auto isEven = [&](const Access &access) {
    ArrayRef<Value> strides = access.position.strides;
    return llvm::popcount(access.stridedLoops & both) != 1 &&
           isMultiple(strides[outer], strides[inner], *size);
  };
  return llvm::none_of(graph.nodes,
                       [&](const Node &node) {
                         return node.kind == Node::Kind::Index &&
                                node.uses != 0 && (node.loops & both);
                       }) &&
         llvm::all_of(graph.reads, isEven) &&
         llvm::all_of(graph.outputs, [&](const Output &output) {
           return isEven(output.access);
         });
}

void codegen::mergeLoops(Emitter &b, TileGraph &graph) {
  if (graph.loops.size() < 3)
    return;
  unsigned inner = graph.loops.size() - 2;
  for (unsigned outer : llvm::reverse(llvm::seq(inner))) {
    TileGraph::Loop &from = graph.loops[outer], &to = graph.loops[inner];
    if (from.staticSize == 1)
      continue;
    if (to.staticSize == 1 || !canMerge(graph, outer, inner)) {
      inner = outer;
      continue;
    }
    to.size = multiply(b, from.size, to.size);
    to.staticSize = getConstantIntValue(to.size);
    to.bound = llvm::checkedMul(from.bound, to.bound).value_or(kUnbounded);
    from = {makeI64(b, 1), 1, 1};
  }
}
