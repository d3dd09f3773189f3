//===- ContractionOrder.cpp - The order of a sum of products --------------===//

#include "unmat/Planning/ContractionOrder.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <bit>
#include <cmath>
#include <queue>

using namespace mlir;
using namespace mlir::unmat;

/// The leaves of a subtree that is reordered exactly, and the passes over a
/// tree.
static constexpr size_t kWindow = 7;
static constexpr unsigned kRefinements = 3;

namespace {

/// An operand or a product of two nodes. Its indices are sorted.
struct TreeNode {
  IndexList indices;
  double size = 1;
  std::optional<std::pair<unsigned, unsigned>> children;
};

/// A tree of products, whose first nodes are the operands.
class Tree {
public:
  Tree(ArrayRef<double> extents, ArrayRef<IndexList> operands,
       const IndexList &kept)
      : extents(extents), kept(kept) {
    for (const IndexList &operand : operands)
      addNode(operand, std::nullopt);
    numOperands = nodes.size();
  }

  void buildExactly();
  /// Takes the pair for which `result + weight * terms - operands` is least.
  void buildGreedily(double weight);
  void refine();

  double getCost() const { return getCost(root, {}); }
  /// Appends the steps. `values` has the number of each operand's value.
  void appendSteps(ContractionOrder &order, ArrayRef<unsigned> values,
                   unsigned firstResult) const;

  double getSize(ArrayRef<unsigned> indices) const {
    double size = 1;
    for (unsigned index : indices)
      size *= extents[index];
    return size;
  }

private:
  unsigned addNode(IndexList indices,
                   std::optional<std::pair<unsigned, unsigned>> children) {
    double size = getSize(indices);
    nodes.push_back({std::move(indices), size, children});
    return nodes.size() - 1;
  }
  double getPairCost(const TreeNode &lhs, const TreeNode &rhs,
                     double elements) const;
  /// The cost of the steps from `leaves` up to `node`.
  double getCost(unsigned node, ArrayRef<unsigned> leaves) const;
  SmallVector<TreeNode, 0> getSubsets(ArrayRef<unsigned> leaves,
                                      const IndexList &result) const;
  /// Adds the cheapest tree from `leaves` to a node with the indices `result`.
  unsigned addBestTree(ArrayRef<unsigned> leaves, const IndexList &result);
  SmallVector<unsigned> getProducts() const;

  ArrayRef<double> extents;
  IndexList kept;
  SmallVector<TreeNode, 0> nodes;
  unsigned numOperands = 0;
  unsigned root = 0;
};

} // namespace

static IndexList unite(const IndexList &lhs, const IndexList &rhs) {
  IndexList all;
  std::ranges::set_union(lhs, rhs, std::back_inserter(all));
  return all;
}

double Tree::getPairCost(const TreeNode &lhs, const TreeNode &rhs,
                         double elements) const {
  double terms = lhs.size;
  const unsigned *left = lhs.indices.begin();
  for (unsigned index : rhs.indices) {
    while (left != lhs.indices.end() && *left < index)
      ++left;
    if (left == lhs.indices.end() || *left != index)
      terms *= extents[index];
  }
  bool stores = lhs.children && rhs.children && lhs.indices != rhs.indices;
  return getStepCost(terms, elements) +
         (stores ? getStoreCost(std::min(lhs.size, rhs.size)) : 0);
}

double Tree::getCost(unsigned node, ArrayRef<unsigned> leaves) const {
  const auto &children = nodes[node].children;
  if (!children || llvm::is_contained(leaves, node))
    return 0;
  auto [lhs, rhs] = *children;
  return getCost(lhs, leaves) + getCost(rhs, leaves) +
         getPairCost(nodes[lhs], nodes[rhs], nodes[node].size);
}

/// The product of each subset of `leaves`, whose bits are its number.
SmallVector<TreeNode, 0> Tree::getSubsets(ArrayRef<unsigned> leaves,
                                          const IndexList &result) const {
  IndexList all;
  for (unsigned leaf : leaves)
    all = unite(all, nodes[leaf].indices);
  SmallVector<TreeNode, 0> subsets(size_t{1} << leaves.size());
  for (unsigned index : all) {
    unsigned holders = 0;
    for (auto [bit, leaf] : llvm::enumerate(leaves))
      if (llvm::is_contained(nodes[leaf].indices, index))
        holders |= 1U << bit;
    bool isKept = llvm::is_contained(result, index);
    for (auto [set, subset] : llvm::enumerate(subsets)) {
      if ((holders & set) && (isKept || (holders & ~set))) {
        subset.indices.push_back(index);
        subset.size *= extents[index];
      }
    }
  }
  for (auto [bit, leaf] : llvm::enumerate(leaves))
    subsets[size_t{1} << bit] = nodes[leaf];
  return subsets;
}

unsigned Tree::addBestTree(ArrayRef<unsigned> leaves, const IndexList &result) {
  SmallVector<TreeNode, 0> subsets = getSubsets(leaves, result);
  SmallVector<double> costs(subsets.size(), 0);
  for (unsigned set : llvm::seq<unsigned>(1, subsets.size())) {
    // The lowest leaf stays on the left, so each split is seen once.
    unsigned others = set & (set - 1);
    TreeNode &node = subsets[set];
    for (unsigned rhs = others; rhs != 0; rhs = (rhs - 1) & others) {
      unsigned lhs = set ^ rhs;
      double cost = costs[lhs] + costs[rhs];
      if (node.children && cost > costs[set])
        continue;
      cost += getPairCost(subsets[lhs], subsets[rhs], node.size);
      // Of equal splits the last wins, which joins the earlier leaves first.
      if (!node.children || cost <= costs[set]) {
        node.children = {lhs, rhs};
        costs[set] = cost;
      }
    }
  }
  auto add = [&](auto &self, unsigned set) -> unsigned {
    if (std::has_single_bit(set))
      return leaves[std::countr_zero(set)];
    unsigned lhs = self(self, subsets[set].children->first);
    unsigned rhs = self(self, subsets[set].children->second);
    return addNode(subsets[set].indices, {{lhs, rhs}});
  };
  return add(add, subsets.size() - 1);
}

void Tree::buildExactly() {
  root = addBestTree(llvm::to_vector(llvm::seq(numOperands)), kept);
}

void Tree::buildGreedily(double weight) {
  // How many of the remaining nodes, and of the result, have each index.
  SmallVector<unsigned> holders(extents.size(), 0);
  auto count = [&](const IndexList &indices, int change) {
    for (unsigned index : indices)
      holders[index] += change;
  };
  count(kept, 1);
  for (const TreeNode &node : nodes)
    count(node.indices, 1);
  auto getResult = [&](const TreeNode &lhs, const TreeNode &rhs) {
    IndexList indices = unite(lhs.indices, rhs.indices);
    llvm::erase_if(indices, [&](unsigned index) {
      return holders[index] == 2 && llvm::is_contained(lhs.indices, index) &&
             llvm::is_contained(rhs.indices, index);
    });
    return indices;
  };

  // A pair's score stays the same for as long as both of its nodes remain.
  // Outer products come last.
  using Pair = std::tuple<bool, double, unsigned, unsigned>;
  std::priority_queue<Pair, std::vector<Pair>, std::greater<>> pairs;
  SmallVector<bool> isUsed(2 * size_t{numOperands}, false);
  auto addPairs = [&](unsigned last) {
    for (unsigned other : llvm::seq(last)) {
      if (isUsed[other])
        continue;
      const TreeNode &lhs = nodes[other], &rhs = nodes[last];
      IndexList all = unite(lhs.indices, rhs.indices);
      double score = getSize(getResult(lhs, rhs)) + weight * getSize(all) -
                     lhs.size - rhs.size;
      pairs.emplace(all.size() == lhs.indices.size() + rhs.indices.size(),
                    std::isnan(score) ? HUGE_VAL : score, other, last);
    }
  };
  for (unsigned operand : llvm::seq(numOperands))
    addPairs(operand);
  while (!pairs.empty()) {
    auto [isOuter, score, lhs, rhs] = pairs.top();
    pairs.pop();
    if (isUsed[lhs] || isUsed[rhs])
      continue;
    root = addNode(getResult(nodes[lhs], nodes[rhs]), {{lhs, rhs}});
    isUsed[lhs] = isUsed[rhs] = true;
    count(nodes[lhs].indices, -1);
    count(nodes[rhs].indices, -1);
    count(nodes[root].indices, 1);
    addPairs(root);
  }
}

/// The nodes of the tree that are products, children first.
SmallVector<unsigned> Tree::getProducts() const {
  SmallVector<unsigned> products, pending = {root};
  while (!pending.empty()) {
    unsigned node = pending.pop_back_val();
    if (const auto &children = nodes[node].children) {
      products.push_back(node);
      pending.append({children->first, children->second});
    }
  }
  std::ranges::reverse(products);
  return products;
}

void Tree::refine() {
  for (unsigned pass = 0; pass < kRefinements; ++pass) {
    bool isImproved = false;
    for (unsigned top : getProducts()) {
      // Open the largest products below `top`, where the most is to be gained.
      SmallVector<unsigned> leaves = {top};
      auto getGain = [&](unsigned node) {
        return nodes[node].children ? nodes[node].size : -1;
      };
      while (leaves.size() < kWindow) {
        unsigned *leaf =
            llvm::max_element(leaves, [&](unsigned lhs, unsigned rhs) {
              return getGain(lhs) < getGain(rhs);
            });
        auto children = nodes[*leaf].children;
        if (!children)
          break;
        *leaf = children->first;
        leaves.push_back(children->second);
      }
      unsigned better = addBestTree(leaves, IndexList(nodes[top].indices));
      if (getCost(better, leaves) < getCost(top, leaves)) {
        nodes[top] = nodes[better];
        isImproved = true;
      }
    }
    if (!isImproved)
      return;
  }
}

void Tree::appendSteps(ContractionOrder &order, ArrayRef<unsigned> values,
                       unsigned firstResult) const {
  SmallVector<unsigned> numbers(values);
  numbers.resize(nodes.size());
  for (unsigned product : getProducts()) {
    auto [lhs, rhs] = *nodes[product].children;
    IndexList all = unite(nodes[lhs].indices, nodes[rhs].indices), reduced;
    std::ranges::set_difference(all, nodes[product].indices,
                                std::back_inserter(reduced));
    numbers[product] = firstResult + order.steps.size();
    order.steps.push_back({numbers[lhs], numbers[rhs], reduced});
    order.widestStep = std::max(order.widestStep, all.size());
  }
  order.cost += getCost();
}

ContractionOrder
unmat::findContractionOrder(const ContractionProblem &problem) {
  SmallVector<unsigned> holders(problem.extents.size(), 0);
  for (const IndexList &operand : problem.operands)
    for (unsigned index : operand)
      ++holders[index];
  for (unsigned index : problem.kept)
    ++holders[index];

  ContractionOrder order;
  SmallVector<IndexList> operands;
  SmallVector<unsigned> values;
  unsigned numOperands = problem.operands.size();
  for (auto [number, operand] : llvm::enumerate(problem.operands)) {
    IndexList shared, own;
    double elements = 1, terms = 1;
    for (unsigned index : operand) {
      (holders[index] > 1 ? shared : own).push_back(index);
      terms *= problem.extents[index];
      elements *= holders[index] > 1 ? problem.extents[index] : 1;
    }
    llvm::sort(shared);
    operands.push_back(shared);
    values.push_back(own.empty() ? number : numOperands + order.steps.size());
    if (!own.empty()) {
      order.steps.push_back({static_cast<unsigned>(number), std::nullopt, own});
      order.cost += getStepCost(terms, elements);
    }
  }

  Tree best(problem.extents, operands, problem.kept);
  if (numOperands <= kMaxExactOperands) {
    best.buildExactly();
  } else {
    // One favours small results, the other few terms.
    Tree other = best;
    best.buildGreedily(0);
    other.buildGreedily(1);
    best.refine();
    other.refine();
    if (other.getCost() < best.getCost())
      best = std::move(other);
  }
  best.appendSteps(order, values, numOperands);
  return order;
}
