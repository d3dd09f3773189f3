//===- Graph.cpp - Walks and rewrites, each in one visit to a definition --===//

#include "Graph.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

namespace {
using Sources = SmallVector<const Definition *>;
} // namespace

static Sources getSources(ArrayRef<Expr> exprs) {
  Sources sources;
  walk(exprs, [&](Expr node) {
    if (node->source)
      sources.push_back(node->source);
    return node->readsData;
  });
  return sources;
}

/// A depth-first search on a stack of its own, since programs are long. `enter`
/// returns the sources to finish before `leave` is called.
static void searchDepthFirst(const Sources &roots,
                             function_ref<Sources(const Definition *)> enter,
                             function_ref<void(const Definition *)> leave) {
  DenseSet<const Definition *> entered;
  SmallVector<std::pair<const Definition *, bool>> stack;
  auto push = [&](const Sources &sources) {
    for (const Definition *source : llvm::reverse(sources))
      stack.emplace_back(source, false);
  };
  push(roots);
  while (!stack.empty()) {
    auto [definition, isLeaving] = stack.pop_back_val();
    if (isLeaving) {
      leave(definition);
    } else if (entered.insert(definition).second) {
      stack.emplace_back(definition, true);
      push(enter(definition));
    }
  }
}

static Exprs getElements(ArrayRef<Output> outputs) {
  return llvm::map_to_vector<4>(
      outputs, [](const Output &output) { return output.element; });
}

Sources Graph::sort(ArrayRef<Expr> roots,
                    function_ref<bool(const Definition *)> known) {
  Sources sorted;
  searchDepthFirst(
      getSources(roots),
      [&](const Definition *definition) {
        return known(definition) ? Sources() : getSources(definition->operands);
      },
      [&](const Definition *definition) {
        if (!known(definition))
          sorted.push_back(definition);
      });
  return sorted;
}

Sources Graph::getDefinitions() const {
  return sort(getElements(outputs), [](const Definition *) { return false; });
}

UseMap Graph::getUses() const {
  UseMap uses;
  for (const Definition *source : getSources(getElements(outputs)))
    uses[source].isOutput = true;
  for (const Definition *definition : getDefinitions())
    for (Expr use : definition->reads)
      uses[use->source].users.push_back(definition);
  return uses;
}

void Graph::rewrite(
    function_ref<std::optional<Formula>(const Definition &)> before,
    function_ref<Exprs(const Formula &)> after) {
  DenseMap<const Definition *, Formula> formulas;
  DenseSet<const Definition *> untouched;
  // The new results of each definition that has changed.
  DenseMap<const Definition *, Exprs> results;
  // A formula may read the definition that it replaces, and gets the old one.
  auto update = [&](auto &self, Expr expr) -> Expr {
    return transform(expr, [&](Expr node) -> Expr {
      auto found = results.find(node->source);
      if (found == results.end())
        return node->readsData ? nullptr : node;
      Exprs positions;
      for (Expr position : node->operands)
        positions.push_back(self(self, position));
      return substitute(found->second[node->number],
                        node->source->getParameters(node->number), positions);
    });
  };
  auto moveTo = [&](const Definition *definition) {
    loc = definition->loc;
    pin = definition->pinsOperands() ? definition->pin : Pin::Free;
  };
  auto enter = [&](const Definition *definition) {
    moveTo(definition);
    std::optional<Formula> own = before(*definition);
    if (!own)
      untouched.insert(definition);
    Formula formula = std::move(own).value_or(*definition);
    return getSources((formulas[definition] = formula).operands);
  };
  auto leave = [&](const Definition *definition) {
    moveTo(definition);
    Formula formula = std::move(formulas[definition]);
    for (Expr &operand : formula.operands)
      operand = update(update, operand);
    Exprs replacements = after(formula);
    if (!replacements.empty())
      results[definition] = replacements;
    else if (!untouched.contains(definition) ||
             formula.operands != definition->operands)
      results[definition] = define(formula);
    // The replacement of a pinned value feeds the same decisions, so it is
    // pinned too.
    for (Expr result : results.lookup(definition))
      if (result->source)
        result->source->raisePin(std::min(definition->pin, Pin::Pinned));
  };
  searchDepthFirst(getSources(getElements(outputs)), enter, leave);
  pin = Pin::Free;
  for (Output &output : outputs) {
    loc = output.value.getLoc();
    output.element = store(update(update, output.element));
  }
}

void Graph::rewriteFromOutputs(
    function_ref<std::optional<Formula>(const Definition &)> rule) {
  rewrite(rule, [](const Formula &) { return Exprs(); });
}

void Graph::rewriteFromInputs(function_ref<Expr(const Formula &)> rule) {
  replaceFromInputs([&](const Formula &formula) {
    Expr replacement = rule(formula);
    return replacement ? Exprs{replacement} : Exprs();
  });
}

void Graph::replaceFromInputs(function_ref<Exprs(const Formula &)> rule) {
  rewrite([](const Definition &) { return std::nullopt; }, rule);
}

void Graph::rewriteScalars(function_ref<Expr(Expr, const Definition &)> rule) {
  rewriteFromOutputs(
      [&](const Definition &definition) -> std::optional<Formula> {
        if (!definition.isMap())
          return std::nullopt;
        DenseMap<Expr, Expr> done;
        auto visit = [&](auto &self, Expr node) -> Expr {
          if (Expr known = done.lookup(node))
            return known;
          Expr rebuilt = withOperands(
              node, llvm::map_to_vector(node->operands, [&](Expr operand) {
                return self(self, operand);
              }));
          Expr replaced = rule(rebuilt, definition);
          return done[node] = replaced ? replaced : rebuilt;
        };
        return Formula::map(visit(visit, definition.operands.front()));
      });
}

void Graph::remark(Location at, const Twine &message) const {
  if (remarks)
    emitRemark(at, message);
}
