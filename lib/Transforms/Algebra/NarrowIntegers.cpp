//===- NarrowIntegers.cpp - Arithmetic on positions in 32 bits ------------===//
//
// Masks and biases are arithmetic on `arange`, which is i64. Beside 32-bit
// floats, that takes two vectors for one, and AVX2 can neither multiply nor
// convert it in vectors. Where the extents bound it, i32 gives the same values.
//
//===----------------------------------------------------------------------===//

#include "Rules.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "unmat/Analysis/Policy.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

namespace {

class IntegerNarrower {
public:
  explicit IntegerNarrower(Graph &graph)
      : graph(graph), type(IntegerType::get(graph.loc.getContext(), 32)) {}

  /// A comparison or a conversion to a float, on i32 operands. Or null.
  Expr rewrite(Expr node) {
    bool applies = node->is<arith::CmpIOp, arith::SIToFPOp>() &&
                   node->operands[0]->type.isInteger(64) && isLarge(node) &&
                   operandsFit(node);
    return applies ? withNarrowOperands(node, node->type, 0) : nullptr;
  }

private:
  /// How many maps are opened on the way to a leaf.
  static constexpr unsigned kMaxDepth = 16;

  bool isLarge(Expr expr) {
    return graph.estimate(expr->indices) >= policy::kCachedElements;
  }
  static bool operandsFit(Expr node);
  Expr withNarrowOperands(Expr node, Type result, unsigned depth);
  Expr narrow(Expr integer, unsigned depth);

  Graph &graph;
  Type type;
  DenseMap<Expr, Expr> narrowed;
};

} // namespace

/// The least i32 is left out, since its negation does not fit.
bool IntegerNarrower::operandsFit(Expr node) {
  return llvm::all_of(node->operands, [&](Expr operand) {
    return !operand->type.isInteger(64) ||
           (operand->range.getSignedMin().sge(-INT32_MAX) &&
            operand->range.getSignedMax().sle(INT32_MAX));
  });
}

Expr IntegerNarrower::withNarrowOperands(Expr node, Type result,
                                         unsigned depth) {
  auto operands = llvm::map_to_vector(node->operands, [&](Expr operand) {
    return operand->type.isInteger(64) ? narrow(operand, depth) : operand;
  });
  return graph.apply(*node->name, result, operands,
                     cast<DictionaryAttr>(node->attribute), node->loc);
}

/// What is smaller than the value that reads it is truncated once.
Expr IntegerNarrower::narrow(Expr integer, unsigned depth) {
  if (Expr known = narrowed.lookup(integer))
    return known;
  Expr node = depth < kMaxDepth ? graph.open(integer) : integer;
  bool isAnyWidth = node->is<arith::AddIOp, arith::SubIOp, arith::MulIOp,
                             arith::DivSIOp, arith::RemSIOp, arith::MinSIOp,
                             arith::MaxSIOp, arith::SelectOp, math::AbsIOp>();
  if (!isAnyWidth || !isLarge(integer) || !operandsFit(node))
    return narrowed[integer] = graph.apply<arith::TruncIOp>(integer, type);
  Expr result = withNarrowOperands(node, type, depth + (node != integer));
  return narrowed[integer] = node == integer ? result : graph.store(result);
}

void algebra::narrowIntegers(Graph &graph) {
  IntegerNarrower narrower(graph);
  graph.rewriteScalars(
      [&](Expr node, const Definition &) { return narrower.rewrite(node); });
}
