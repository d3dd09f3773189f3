//===- Graph.h - The definitions that a function's results need -----------===//

#ifndef UNMAT_LIB_TRANSFORMS_ALGEBRA_GRAPH_H
#define UNMAT_LIB_TRANSFORMS_ALGEBRA_GRAPH_H

#include "ExprBuilder.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::unmat::algebra {

/// A tensor in terms of indices: each dimension's factors, and its element.
struct Tensor {
  SmallVector<Exprs> dims;
  Expr element = nullptr;
};

/// A result of a core op that must exist, with its shape, before `user`.
struct Output : Tensor {
  Value value;
  Operation *user = nullptr;
};

struct Uses {
  /// Once for each read.
  SmallVector<const Definition *, 2> users;
  bool isOutput = false;

  bool isSingle() const { return users.size() == 1 && !isOutput; }
};
using UseMap = DenseMap<const Definition *, Uses>;

class Graph : public ExprBuilder {
public:
  using ExprBuilder::ExprBuilder;

  /// What `roots` need, producers first, but for those that are `known`.
  static SmallVector<const Definition *>
  sort(ArrayRef<Expr> roots, function_ref<bool(const Definition *)> known);
  /// What the outputs need, producers first.
  SmallVector<const Definition *> getDefinitions() const;
  UseMap getUses() const;

  /// Asks `rule` for a new formula for each definition that is still needed,
  /// consumers first. The rule sees the graph as it was, so uses can be
  /// counted.
  void rewriteFromOutputs(
      function_ref<std::optional<Formula>(const Definition &)> rule);
  /// Asks `rule` for an atom to replace each formula, producers first. The rule
  /// sees what became of the producers, and may return null.
  void rewriteFromInputs(function_ref<Expr(const Formula &)> rule);
  /// The same with an atom for each result, or none.
  void replaceFromInputs(function_ref<Exprs(const Formula &)> rule);
  /// Asks `rule` for a replacement of each node of each map, operands first.
  void rewriteScalars(function_ref<Expr(Expr, const Definition &)> rule);

  void remark(Location at, const Twine &message) const;

  bool remarks = false;
  SmallVector<Output> outputs;
  /// The core ops that the graph stands for, in order.
  SmallVector<Operation *> ops;
  /// Those of them that only moved elements, and need no definition.
  SmallVector<std::pair<Value, Tensor>> views;

private:
  void rewrite(function_ref<std::optional<Formula>(const Definition &)> before,
               function_ref<Exprs(const Formula &)> after);
};

/// The blocks that hold core ops. The bodies of loops come first, as an outer
/// block may replace their inputs.
SmallVector<Block *> collectBlocks(func::FuncOp function);
/// Moves the scalar ops that need no core op to the start of `block`, and
/// returns the first op after them.
Operation *gatherPrologue(Block &block);
/// Fills `graph` from the core ops that follow the prologue.
void importOps(Graph &graph, Operation *prologueEnd);
/// Replaces those ops by ones that compute the graph's outputs.
void exportOps(Graph &graph, Block &block);

} // namespace mlir::unmat::algebra

#endif // UNMAT_LIB_TRANSFORMS_ALGEBRA_GRAPH_H
