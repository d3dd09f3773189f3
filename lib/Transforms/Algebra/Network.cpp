//===- Network.cpp - Nested sums and products as one sum of products ------===//

#include "Network.h"

#include "FuseFactors.h"
#include "Precision.h"
#include "Products.h"
#include "unmat/Analysis/OpCosts.h"
#include "unmat/Planning/ContractionOrder.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

/// Whether `body` is a product as it stands, so that merging it loses nothing.
static bool isPlainProduct(Expr body) {
  return body->isProduct() || matchScaled(body);
}

bool algebra::decidesByNarrowProducts(const Definition &sum) {
  return sum.isPinned() && llvm::any_of(sum.operands, [](Expr factor) {
           return isNarrowFloat(factor->type) && factor->source &&
                  factor->source->isMap() &&
                  factor->source->operands.front()->isProduct();
         });
}

bool algebra::canBeRoot(const Definition &definition) {
  if (definition.isSum())
    return !hasCopies(definition.pin) && !decidesByNarrowProducts(definition);
  return definition.isMap() && !definition.isPinned() &&
         isPlainProduct(definition.operands.front());
}

static bool widensToF64(Expr body) {
  return body->is<arith::ExtFOp>() && body->type.isF64();
}

/// Whether `definition` may join a network. Merging computes it anew, with
/// other bits, so a pinned one may not.
static bool canMerge(const Definition *definition) {
  Expr body = definition->operands.front();
  return !definition->isPinned() &&
         (definition->isSum() ||
          (definition->isMap() && (isProductLike(body) || widensToF64(body))));
}

static bool isShared(const UseMap &uses, const Definition *definition) {
  auto found = uses.find(definition);
  return found != uses.end() && !found->second.isSingle();
}

static double getCost(Graph &graph, const Formula &formula) {
  double products =
      std::max(static_cast<double>(formula.operands.size()) - 1, 1.0);
  return getStepCost(products * graph.estimate(formula.getIndices()),
                     graph.estimate(formula.getKept()));
}

/// What `formula` costs if no order changes, in multiply-adds. Maps then stay
/// in registers, and `fuseFactors` takes the constants and a softmax's divisor.
static double getWrittenCost(Graph &graph, const Formula &formula) {
  Expr body = formula.operands.front();
  double elements = graph.estimate(formula.getKept());
  if (!formula.isMap()) {
    bool isFused =
        formula.operands.size() == 1 && graph.open(body)->isProduct();
    return getCost(graph, formula) -
           (isFused ? graph.estimate(body->indices) : 0);
  }
  if (matchSoftmax(graph, body) || widensToF64(body))
    return 0;
  if (!body->is<arith::DivFOp>() || matchScaled(body) ||
      body->operands[1]->indices.size() == body->indices.size())
    return elements;
  // A division takes as long again if it needs a second sweep.
  return elements * kCpuOpCosts.division * (body->operands[1]->source ? 2 : 1);
}

/// The part of a definition's cost that one user saves by merging it: none if
/// another user cannot merge it too.
static double getShare(const UseMap &uses, const Definition *definition) {
  constexpr size_t kMaxUsers = 16;
  if (!isShared(uses, definition))
    return 1;
  const Uses &own = uses.at(definition);
  if (own.isOutput || own.users.size() > kMaxUsers ||
      !llvm::all_of(own.users, [](const Definition *user) {
        return canMerge(user) || canBeRoot(*user);
      }))
    return 0;
  return 1.0 / static_cast<double>(own.users.size());
}

static double getAvoidableCost(Graph &graph, const UseMap &uses,
                               const Definition *definition,
                               unsigned depth = 0) {
  constexpr unsigned kMaxDepth = 2;
  double cost = getCost(graph, *definition);
  for (Expr read : definition->reads)
    if (depth < kMaxDepth && canMerge(read->source))
      cost += getAvoidableCost(graph, uses, read->source, depth + 1);
  return cost * getShare(uses, definition);
}

namespace {

class Collector {
public:
  Collector(Graph &graph, const UseMap &uses, IsChosen isChosen,
            size_t maxFactors, Type type, Network start = {})
      : network(std::move(start)), graph(graph), uses(uses), isChosen(isChosen),
        isWidened(survivesCancellation(type)), maxFactors(maxFactors),
        numFactors(network.factors.size() + 1) {}

  void merge(const Formula &formula, Exprs within);
  void addFactor(Expr factor, const Exprs &within);

  Network network;

private:
  bool mayMerge(Expr factor) const;
  void addBody(Expr body, const Exprs &within);
  void addDivisor(Expr divisor, ArrayRef<Expr> sums);
  void addMasked(const Masked &masked, const Exprs &within);

  Graph &graph;
  const UseMap &uses;
  IsChosen isChosen;
  bool isWidened;
  /// How many sums have been merged side by side, and so are multiplied out.
  unsigned expanded = 0;
  DenseSet<Expr> mergedSums;
  /// The share of the current definition's cost that merging it saves.
  double share = 1;
  size_t maxFactors;
  /// The factors so far, with those that are still to be opened.
  size_t numFactors;
  size_t numMerged = 0;
};

} // namespace

void Collector::merge(const Formula &formula, Exprs within) {
  network.writtenCost += share * getWrittenCost(graph, formula);
  if (formula.isMap())
    return addBody(formula.operands.front(), within);
  llvm::append_range(network.reduced, formula.reduced);
  llvm::append_range(within, formula.reduced);
  numFactors += formula.operands.size() - 1;
  for (Expr operand : formula.operands)
    addFactor(operand, within);
}

void Collector::addBody(Expr body, const Exprs &within) {
  ++numFactors;
  if (std::optional<Masked> masked = matchMasked(body))
    return addMasked(*masked, within);
  size_t outerSums = network.reduced.size();
  addFactor(body->operands[0], within);
  if (body->isProduct())
    addFactor(body->operands[1], within);
  else if (body->is<arith::NegFOp>())
    addFactor(graph.number(-1, body->type), within);
  else if (body->is<arith::DivFOp>())
    addDivisor(body->operands[1],
               ArrayRef(network.reduced).drop_front(outerSums));
}

void Collector::addDivisor(Expr divisor, ArrayRef<Expr> sums) {
  network.factors.push_back({graph.store(divisor), true});
  if (!divisor->isConstant() || divisor->isZero())
    network.divided = unite(network.divided, sums);
}

/// A mask hides infinities and NaNs, so it is no mere factor of 0 or 1: each
/// factor under it is replaced wherever no term counts it.
void Collector::addMasked(const Masked &masked, const Exprs &within) {
  Expr mask = masked.getMask(graph);
  Type type = masked.value->type;
  size_t first = network.factors.size();
  addFactor(masked.value, within);

  bool isApplied = false;
  for (Factor &factor : llvm::drop_begin(network.factors, first)) {
    if (factor.value->isConstant()) {
      std::optional<APFloat> real = factor.value->getFloat();
      if (!real || (factor.divides ? real->isNormal() : real->isFinite()))
        continue;
    }
    Exprs missing = subtract(mask->indices, factor.value->indices);
    // Along a kept index, a factor's NaN would reach results that mask it.
    if (!subtract(missing, within).empty())
      network.outsideCost = HUGE_VAL;
    Expr counts = graph.define(Formula::sum(mask, missing)).front();
    factor.value = graph.store(
        graph.select(counts, factor.value,
                     graph.number(factor.divides ? 1 : 0, factor.value->type)));
    isApplied |= missing.empty() && !factor.divides;
    network.outsideCost += getCost(graph, Formula::map(factor.value));
  }
  if (!isApplied)
    network.factors.push_back(
        {graph.store(
             graph.select(mask, graph.number(1, type), graph.number(0, type))),
         false});
}

bool Collector::mayMerge(Expr factor) const {
  const Definition *source = factor->source;
  if (!source || !canMerge(source) || !graph.isWhole(factor) ||
      numFactors + source->operands.size() > maxFactors ||
      numMerged >= 2 * maxFactors ||
      network.reduced.size() + source->reduced.size() > 4 * maxFactors)
    return false;
  if (factor->type.isIntOrIndex())
    return true;
  // Multiplying out two sums squares their cancellation, which takes all the
  // digits that a wider type has.
  if (source->isSum())
    return expanded < (isWidened ? 2 : 1);
  // Without a wider type, factors are scaled to stay in range. No one scale
  // suits all elements of a divisor, so only a scalar divisor may merge.
  Expr body = source->operands.front();
  return isWidened || !body->is<arith::DivFOp>() ||
         body->operands[1]->indices.empty();
}

void Collector::addFactor(Expr factor, const Exprs &within) {
  factor = graph.store(factor);
  const Definition *source = factor->source;
  if (!mayMerge(factor)) {
    network.factors.push_back({factor, false});
    return;
  }
  if (isShared(uses, source) ||
      !(canBeRoot(*source) || widensToF64(source->operands.front()))) {
    network.choices.insert(source);
    if (!isChosen(source)) {
      network.outsideCost += getAvoidableCost(graph, uses, source);
      network.factors.push_back({factor, false});
      return;
    }
  }
  ++numMerged;
  network.merged.insert(source);
  network.repeatsSum |= isShared(uses, source) && source->isSum();
  llvm::SaveAndRestore outer(share, share * getShare(uses, source));
  unsigned before = expanded;
  merge(graph.expand(factor), within);
  if (source->isSum() && expanded == before)
    ++expanded;
  if (source->isSum())
    network.squaresSum |= !mergedSums.insert(factor).second;
}

Network algebra::collectNetwork(Graph &graph, const UseMap &uses,
                                const Definition &root, IsChosen isChosen,
                                size_t maxFactors) {
  Collector collector(graph, uses, isChosen, maxFactors, root.getType());
  collector.merge(root, {});
  return std::move(collector.network);
}

Network algebra::replaceFactor(Graph &graph, const UseMap &uses,
                               Network network, size_t place, Expr addend,
                               IsChosen isChosen, size_t maxFactors) {
  network.factors.erase(network.factors.begin() + place);
  network.choices.clear();
  Exprs within = network.reduced;
  Collector collector(graph, uses, isChosen, maxFactors, addend->type,
                      std::move(network));
  collector.addFactor(addend, within);
  Network term = std::move(collector.network);

  // Where a mean is now over equal terms, their count joins its divisor, so
  // that it is still 0 / 0 if there are none.
  Exprs counted = term.divided;
  for (const Factor &factor : term.factors)
    counted = subtract(counted, factor.value->indices);
  counted = intersect(counted, term.reduced);
  if (!counted.empty()) {
    Expr one = graph.number(1, getWorkingType(addend->type));
    term.factors.push_back({graph.define(Formula::sum(one, counted)).front()});
    term.reduced = subtract(term.reduced, counted);
  }
  return term;
}

static bool readsAddition(Graph &graph, Expr atom) {
  return atom->source && atom->source->isMap() && !atom->source->isPinned() &&
         atom->source->operands.front()->isAddition() && graph.isWhole(atom);
}

std::optional<Addition> algebra::matchAddition(Graph &graph, const UseMap &uses,
                                               const Network &network,
                                               size_t place) {
  constexpr size_t kMaxAddends = 4;
  auto [sum, divides] = network.factors[place];
  // An addition that is squared is not multiplied out, since the terms of the
  // expansion would cancel.
  auto isSame = [&](const Factor &other) { return other.value == sum; };
  if (divides || !readsAddition(graph, sum) ||
      llvm::count_if(network.factors, isSame) > 1)
    return std::nullopt;

  Addition addition;
  Exprs pending = {sum};
  while (!pending.empty()) {
    Expr atom = pending.pop_back_val();
    if (isNegative(graph, atom))
      return std::nullopt;
    if (readsAddition(graph, atom) &&
        (atom == sum || !isShared(uses, atom->source)) &&
        addition.addends.size() + pending.size() + 2 <= kMaxAddends) {
      addition.cost += getCost(graph, *atom->source);
      for (Expr operand : llvm::reverse(graph.open(atom)->operands))
        pending.push_back(graph.store(operand));
      continue;
    }
    addition.addends.push_back(atom);
    if (atom->source && canMerge(atom->source))
      addition.cost += getAvoidableCost(graph, uses, atom->source);
  }
  addition.cost *= getShare(uses, sum->source);
  return addition;
}
