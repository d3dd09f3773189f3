//===- NetworkSearch.cpp - The cheapest way to evaluate a sum of products -===//

#include "NetworkSearch.h"

#include "Precision.h"
#include "unmat/Analysis/Policy.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

/// A longer product is ordered in parts of this many factors.
static constexpr size_t kMaxFactors = 256;
/// How many choices are tried one by one.
static constexpr size_t kMaxChoices = 4;
/// How many additions of a network are tried, and how many of them at once.
static constexpr size_t kMaxAdditions = 2;

double Candidate::getCost() const {
  return (order.cost + network.outsideCost) *
         (network.repeatsSum ? policy::kClearGain : 1);
}

/// Orders the factors, and merges the constants into the last.
void NetworkSearch::canonicalize(const Definition &root, Network &network) {
  sortFactors(network.factors, keptOrders.at(&root));
  Type type = getWorkingType(root.getType());
  Expr constant = graph.number(1, type);
  llvm::erase_if(network.factors, [&](const Factor &factor) {
    if (factor.divides || !factor.value->isConstant() || isa<ComplexType>(type))
      return false;
    Expr product = graph.multiply(constant, graph.convert(factor.value, type));
    std::optional<APFloat> real = product->getFloat();
    if (real && !real->isNormal())
      return false;
    constant = product;
    return true;
  });
  if (!constant->isOne() || network.factors.empty())
    network.factors.push_back({constant, false});
}

Candidate NetworkSearch::solve(const Definition &root, Network network) {
  canonicalize(root, network);
  Candidate candidate;
  ContractionProblem problem;
  for (const Factor &factor : network.factors) {
    IndexList &operand = problem.operands.emplace_back();
    for (Expr index : factor.value->indices) {
      unsigned number =
          llvm::find(candidate.indices, index) - candidate.indices.begin();
      operand.push_back(number);
      if (number < candidate.indices.size())
        continue;
      candidate.indices.push_back(index);
      problem.extents.push_back(graph.estimate(index));
      if (!llvm::is_contained(network.reduced, index))
        problem.kept.push_back(number);
    }
  }
  candidate.order = findContractionOrder(problem);
  candidate.network = std::move(network);
  return candidate;
}

Candidate NetworkSearch::choose(const Definition &root, size_t maxFactors,
                                Collect collect) {
  DefinitionSet chosen;
  auto isChosen = [&](const Definition *choice) {
    return chosen.contains(choice);
  };
  Network base = collect(isChosen, maxFactors);
  // Merging the optional definitions may not turn a small search into a large
  // one.
  size_t limit = std::max(base.factors.size() + 2, kMaxExactOperands);
  Network all = collect([](const Definition *) { return true; }, limit);

  Candidate best = solve(root, std::move(base));
  auto consider = [&](Network network) {
    Candidate candidate = solve(root, std::move(network));
    bool isBetter = candidate.getCost() < best.getCost();
    if (isBetter)
      best = std::move(candidate);
    return isBetter;
  };
  DefinitionSet choices = all.choices;
  if (choices.size() > 1 && consider(std::move(all)))
    chosen = choices;
  for (const Definition *choice :
       choices.getArrayRef().take_front(kMaxChoices)) {
    auto toggle = [&] {
      return chosen.insert(choice) || chosen.remove(choice);
    };
    toggle();
    if (!consider(collect(isChosen, limit)))
      toggle();
  }
  return best;
}

std::optional<Candidate> NetworkSearch::findOrder(const Definition &root) {
  auto collect = [&](IsChosen isChosen, size_t maxFactors) {
    return collectNetwork(graph, uses, root, isChosen, maxFactors);
  };
  // A product without a sum has no order worth changing.
  auto hasSum = [&](bool mergesChoices, size_t maxFactors) {
    auto isChosen = [&](const Definition *) { return mergesChoices; };
    return !collect(isChosen, maxFactors).reduced.empty();
  };
  if (!hasSum(false, kMaxFactors) && !hasSum(true, kMaxExactOperands))
    return std::nullopt;
  Candidate best = choose(root, kMaxFactors, collect);
  if (best.network.reduced.empty())
    return std::nullopt;
  return best;
}

Distribution NetworkSearch::distributeOver(const Definition &root,
                                           Network network, size_t place,
                                           ArrayRef<Expr> addends, double share,
                                           unsigned depth) {
  Distribution sum;
  sum.additions.insert(network.factors[place].value->source);
  // The terms have their other factors in common.
  auto count = static_cast<double>(addends.size());
  network.outsideCost /= count;
  for (Expr addend : addends) {
    auto collect = [&](IsChosen isChosen, size_t maxFactors) {
      return replaceFactor(graph, uses, network, place, addend, isChosen,
                           maxFactors);
    };
    Distribution part =
        distribute(root, choose(root, kMaxExactOperands, collect),
                   share / count, depth + 1);
    llvm::append_range(sum.terms, part.terms);
    sum.additions.insert_range(part.additions);
    sum.cost += part.cost;
  }
  return sum;
}

/// `share` is this term's part of the cost of the additions that it keeps.
Distribution NetworkSearch::distribute(const Definition &root,
                                       const Candidate &whole, double share,
                                       unsigned depth) {
  const Network &network = whole.network;
  Distribution best = {{whole}, {}, whole.getCost()};
  SmallVector<std::pair<size_t, Addition>> additions;
  for (size_t place : llvm::seq(network.factors.size())) {
    if (std::optional<Addition> addition =
            matchAddition(graph, uses, network, place)) {
      best.cost += share * addition->cost;
      additions.emplace_back(place, std::move(*addition));
    }
  }
  double wholeCost = best.cost;
  if (depth == kMaxAdditions || wholeCost < policy::kCachedElements ||
      !survivesCancellation(root.getType()) ||
      network.factors.size() >= kMaxExactOperands)
    additions.clear();

  llvm::sort(additions, [](const auto &lhs, const auto &rhs) {
    return std::pair(-lhs.second.cost, lhs.first) <
           std::pair(-rhs.second.cost, rhs.first);
  });
  for (const auto &[place, addition] :
       ArrayRef(additions).take_front(kMaxAdditions)) {
    Distribution trial =
        distributeOver(root, network, place, addition.addends, share, depth);
    if (trial.cost < best.cost)
      best = std::move(trial);
  }
  best.wholeCost = wholeCost;
  return best;
}
