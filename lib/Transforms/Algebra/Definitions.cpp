//===- Definitions.cpp - Each value over the indices that it depends on ---===//

#include "ExprBuilder.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

using Kind = ExprNode::Kind;

bool ExprBuilder::isAtom(Expr expr) {
  return expr->isConstant() || expr->kind == Kind::Scalar || isDirect(expr);
}

/// Gives each part of `body` that needs fewer indices its own definition.
/// Positions stay with their gathers, and what a branch guards stays in it.
Expr ExprBuilder::hoistInvariants(Expr body) {
  auto hoist = [&](auto &self, Expr root) -> Expr {
    return transform(root, [&](Expr node) -> Expr {
      if (!node->readsData || node->type.isIndex() || isAtom(node))
        return node;
      if (node->indices.size() < body->indices.size())
        return store(node);
      if (node->kind == Kind::If)
        return branch(self(self, node->operands[0]), node->operands[1],
                      node->operands[2]);
      return nullptr;
    });
  };
  return hoist(hoist, body);
}

/// The sum of `term` over `indices`, none of which it uses.
Expr ExprBuilder::multiplyByCount(Expr term, ArrayRef<Expr> indices) {
  Type type = term->type;
  if (type.isInteger(1))
    return multiply(term, isNonEmpty(indices));
  Expr count = extent(getProduct(indices));
  if (type.isInteger())
    return multiply(term, convert(count, type));

  count = convert(count, prologue.getI64Type());
  Expr total = nullptr;
  if (auto complex = dyn_cast<ComplexType>(type)) {
    Type part = complex.getElementType();
    count = apply<arith::SIToFPOp>(count, part);
    total = apply<complex::CreateOp>(
        {multiply(apply<complex::ReOp>(term, part), count),
         multiply(apply<complex::ImOp>(term, part), count)},
        type);
  } else {
    Type wide = isNarrowFloat(type) ? prologue.getF32Type() : type;
    total = convert(
        multiply(convert(term, wide), apply<arith::SIToFPOp>(count, wide)),
        type);
  }
  // An empty sum is zero even if the term is not finite.
  return select(isNonEmpty(indices), total, number(0, type));
}

/// A scatter to the position that a term already has along some index keeps
/// that index.
void ExprBuilder::keepOwnPositions(Formula &formula) {
  for (size_t place : llvm::reverse(llvm::seq(formula.placed.size()))) {
    Expr *position = formula.operands.end() - formula.placed.size() + place;
    Expr own = toPosition(*position), target = formula.placed[place];
    if (!target->isIndex() || !llvm::is_contained(formula.reduced, own) ||
        own->extent != target->extent)
      continue;
    formula.operands.erase(position);
    formula.placed.erase(formula.placed.begin() + place);
    formula.reduced = subtract(formula.reduced, own);
    formula = substitute(formula, own, target);
  }
}

/// If `formula` needs no reduction after all, returns the expression that it
/// equals. Otherwise drops from it what does not affect the result.
Expr ExprBuilder::simplifyReduction(Formula &formula) {
  Type type = formula.getType();
  ArrayRef<Expr> operands = formula.operands;
  if (!formula.placed.empty()) {
    if (formula.isScan() || formula.combiner != Combiner::Sum ||
        !formula.reduced.empty())
      return nullptr;
    Expr term = multiply(operands.drop_back(formula.placed.size()));
    for (auto [index, at] : llvm::zip_equal(
             formula.placed, operands.take_back(formula.placed.size())))
      term = select(
          compare(arith::CmpIPredicate::eq, index, convert(at, index->type)),
          term, number(0, type));
    return term;
  }

  Exprs factors = subtract(operands, number(1, type));
  if (!factors.empty())
    formula.operands = factors;
  Exprs unused = subtract(formula.reduced, getIndices(formula.operands));
  if (formula.isSum()) {
    if (isNonEmpty(formula.reduced)->isZero())
      return number(0, type);
    if (!unused.empty()) {
      formula.reduced = subtract(formula.reduced, unused);
      return multiplyByCount(define(formula).front(), unused);
    }
  } else if (formula.combiner != Combiner::Product) {
    llvm::erase_if(formula.reduced, [&](Expr index) {
      return llvm::is_contained(unused, index) && isNonEmpty(index)->isOne();
    });
  }
  return formula.reduced.empty() ? multiply(formula.operands) : nullptr;
}

/// Orders the two factors of a product: computed values, deepest first, and
/// then arguments, as they are declared.
static std::pair<int64_t, unsigned> getRank(Expr atom) {
  if (atom->source)
    return {-int64_t{atom->source->depth} - 1, 0};
  return {0, atom->getArgumentRank()};
}

Exprs ExprBuilder::define(Formula formula) {
  Exprs &operands = formula.operands;
  llvm::SaveAndRestore inherited(
      pin, formula.pinsOperands() ? std::max(pin, formula.pin) : pin);
  if (formula.isMap()) {
    formula.pin = pin;
    operands.front() = hoistInvariants(operands.front());
    return isAtom(operands.front()) ? operands : intern(formula);
  }
  for (Expr &operand : operands)
    operand = store(operand);
  if (formula.isScatter())
    keepOwnPositions(formula);
  if (isPlain(*formula.combiner))
    if (Expr simpler = simplifyReduction(formula))
      return {store(simpler)};
  if (formula.isSum() && operands.size() == 2 &&
      getRank(operands[1]) < getRank(operands[0]))
    std::swap(operands[0], operands[1]);
  return intern(formula);
}

Formula ExprBuilder::substitute(Formula formula, ArrayRef<Expr> indices,
                                ArrayRef<Expr> positions) {
  for (Exprs *list : {&formula.operands, &formula.reduced, &formula.placed})
    for (Expr &expr : *list)
      expr = substitute(expr, indices, positions);
  return formula;
}

static Exprs collectReads(ArrayRef<Expr> operands) {
  Exprs reads;
  auto addReads = [&](ArrayRef<Expr> exprs) {
    llvm::copy_if(exprs, std::back_inserter(reads),
                  [](Expr expr) { return expr->source; });
    return true;
  };
  addReads(operands);
  walk(operands, [&](Expr node) { return addReads(node->operands); });
  return reads;
}

Exprs ExprBuilder::intern(const Formula &formula) {
  Exprs indices = formula.getIndices();
  Exprs numbered;
  for (auto [number, index] : llvm::enumerate(indices))
    numbered.push_back(getIndex(number, index->extent));

  Definition candidate;
  static_cast<Formula &>(candidate) = substitute(formula, indices, numbered);
  // The order of reduced indices means something only where a position is
  // reported, or where copies must add their terms alike.
  bool isShifted = formula.combiner == Combiner::ShiftedSum;
  bool hasOneResult = formula.isMap() || isPlain(*formula.combiner);
  if ((hasOneResult || isShifted) && !hasCopies(formula.pin))
    candidate.reduced = intersect(numbered, candidate.reduced);

  llvm::FoldingSetNodeID id;
  candidate.Profile(id);
  void *slot = nullptr;
  Definition *definition = definitions.FindNodeOrInsertPos(id, slot);
  if (!definition) {
    definition = &definitionStorage.emplace_back(std::move(candidate));
    definition->loc = loc;
    definition->reads = collectReads(definition->operands);
    for (Expr use : definition->reads)
      definition->depth = std::max(definition->depth, use->source->depth + 1);
    definitions.InsertNode(definition, slot);
  }
  definition->raisePin(formula.pin);

  Exprs results;
  for (unsigned result : llvm::seq(hasOneResult ? 1U : 2U)) {
    Exprs positions = definition->getParameters(result);
    for (Expr &parameter : positions)
      parameter = indices[parameter->number];
    results.push_back(read(definition, result, positions));
  }
  return results;
}

Formula ExprBuilder::expand(Expr read) {
  const Definition &source = *read->source;
  Exprs indices = source.getParameters(read->number);
  Exprs positions = read->operands;
  for (Expr index : subtract(source.getIndices(), indices)) {
    indices.push_back(index);
    positions.push_back(newIndex(index->extent));
  }
  return substitute(source, indices, positions);
}

Expr ExprBuilder::open(Expr expr) {
  if (expr->source && expr->source->isMap() && isDirect(expr))
    return expand(expr).operands.front();
  return expr;
}
