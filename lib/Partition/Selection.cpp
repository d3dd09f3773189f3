//===- Selection.cpp - The ops that may be worth compiling ----------------===//

#include "Selection.h"

#include "HostCopies.h"
#include "HostFusion.h"
#include "mlir/IR/TypeUtilities.h"
#include "unmat/Analysis/Policy.h"
#include "llvm/ADT/SparseBitVector.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::policy;

using OpSet = DenseSet<Operation *>;

/// The ops that own the memory of the operands of `op`.
static SmallVector<Operation *> getSources(Operation *op) {
  return llvm::map_to_vector(getTensorOperands(op), [](Value operand) {
    return getBase(operand).getDefiningOp();
  });
}

namespace {

class Selector {
public:
  Selector(const HostGraph &graph, const OpSet &declined)
      : graph(graph), declined(declined), ops(graph.getOps()) {}

  Selection run();

private:
  bool canTake(Operation *op) const {
    return graph.canTake(op) && !declined.contains(op);
  }
  bool isPointwise(Operation *op) const {
    return graph.getFacts(op).isPointwise && !isView(op);
  }
  bool isBuiltByHost(Operation *op) const;
  bool isInsideProductChain(Operation *op) const;
  bool isInsidePointwiseChain(Operation *op) const;
  bool isSlowOnGpu(Operation *op) const;

  void addReaders(Operation *op);
  void addOpsBetweenLarge();
  bool addPathsToProducts(Operation *op, unsigned steps, bool goesForward,
                          OpSet &found) const;
  void addNeighbouringProducts();
  void addCopiedProducts(Selection &selection);
  void addEpilogues();

  const HostGraph &graph;
  const OpSet &declined;
  SmallVector<Operation *> ops;
  OpSet core;
};

} // namespace

/// The host builds a large view only for a product.
bool Selector::isBuiltByHost(Operation *op) const {
  return isLarge(op) &&
         (!isView(op) || llvm::any_of(op->getUsers(), [&](Operation *user) {
           return graph.isProduct(user);
         }));
}

bool Selector::isInsideProductChain(Operation *op) const {
  if (!graph.isProduct(op))
    return false;
  SmallVector<Operation *> readers = graph.getReaders(op);
  if (readers.size() != 1 || !graph.isProduct(readers.front()))
    return false;
  auto countTerms = [&](Operation *product) {
    return countElements(product) * graph.getFacts(product).terms;
  };
  return countTerms(op) + countTerms(readers.front()) >= kCachedElements;
}

/// Whether `op` is one of two or more pointwise ops in a row that only
/// pointwise ops read.
bool Selector::isInsidePointwiseChain(Operation *op) const {
  // Many slabs repay the compile time of a chain that stays in the cache.
  double least = graph.isSlab ? kCachedElements : kUncachedElements;
  auto isLink = [&](Operation *link) {
    return isPointwise(link) && countElements(link) >= least;
  };
  auto isInner = [&](Operation *link) {
    return isLink(link) && llvm::all_of(link->getUsers(), isLink);
  };
  return isInner(op) && (llvm::any_of(op->getUsers(), isInner) ||
                         llvm::any_of(getProducers(op), isInner));
}

/// The host's parallel kernel is faster, unless there is a large value to
/// stream.
bool Selector::isSlowOnGpu(Operation *op) const {
  return graph.target.isGpu() && graph.getFacts(op).multipliesInTurn &&
         llvm::any_of(op->getOperands(),
                      [](Value operand) {
                        return countElements(operand) >= kCachedElements;
                      }) &&
         !isLarge(op) && llvm::none_of(getProducers(op), isLarge);
}

void Selector::addReaders(Operation *op) {
  core.insert(op);
  for (Operation *reader : graph.getReaders(op))
    if (canTake(reader))
      core.insert(reader);
}

/// Adds the ops on a path from a large value to a later one of the same origin,
/// such as the row maximum that a softmax subtracts from its scores.
void Selector::addOpsBetweenLarge() {
  // Each large op that reads no other is an origin, and has a bit. `own` has
  // the origins that reach an op through large values alone. `before` and
  // `after` have those of the ops upstream and downstream.
  struct Origins {
    llvm::SparseBitVector<> own, before, after;
  };
  DenseMap<Operation *, Origins> origins;
  for (Operation *op : ops)
    origins.try_emplace(op);
  for (auto [position, op] : llvm::enumerate(ops)) {
    if (!canTake(op))
      continue;
    Origins &mine = origins.at(op);
    for (Operation *producer : getProducers(op)) {
      if (isLarge(producer))
        mine.own |= origins.at(producer).own;
      if (isLarge(op) || !graph.isProduct(op))
        mine.before |= origins.at(producer).before;
    }
    if (isLarge(op) && mine.own.empty())
      mine.own.set(position);
    mine.before |= mine.own;
  }
  for (Operation *op : llvm::reverse(ops)) {
    Origins &mine = origins.at(op);
    mine.after = mine.own;
    if (canTake(op) && (!mine.own.empty() || !graph.isProduct(op)))
      for (Operation *user : op->getUsers())
        mine.after |= origins.at(user).after;
    if (mine.before.intersects(mine.after))
      core.insert(op);
  }
}

/// Returns whether `op` is a product, or leads to one within `steps`.
bool Selector::addPathsToProducts(Operation *op, unsigned steps,
                                  bool goesForward, OpSet &found) const {
  if (core.contains(op) || !canTake(op))
    return false;
  bool isOnPath = graph.isProduct(op);
  if (!isOnPath && steps > 0)
    for (Operation *next : goesForward ? graph.getReaders(op) : getSources(op))
      isOnPath |= addPathsToProducts(next, steps - 1, goesForward, found);
  if (isOnPath)
    found.insert(op);
  return isOnPath;
}

/// The algebra may reorder these with the sums of the core.
void Selector::addNeighbouringProducts() {
  OpSet found;
  for (Operation *op : core) {
    for (Operation *reader : graph.getReaders(op))
      addPathsToProducts(reader, kMaxDepth, /*goesForward=*/true, found);
    for (Operation *source : getSources(op))
      addPathsToProducts(source, kMaxDepth, /*goesForward=*/false, found);
  }
  core.insert_range(found);
}

void Selector::addCopiedProducts(Selection &selection) {
  for (Operation *op : ops) {
    if (canTake(op) && findOperandCopies(graph, op).areSizeable())
      core.insert(op);
    if (!isResultCopy(graph, op))
      continue;
    if (Operation *product = getProducers(op).front(); canTake(product)) {
      selection.intermediates.insert(product);
      core.insert(product);
      core.insert(op);
    }
  }
}

/// Adds the one reader for which a region would store a value, if it is a
/// reduction, or a pointwise op such as the addition of a bias. Also adds
/// quotients and logarithms: they magnify tiny values, and the compiler keeps
/// the tiniest terms only if it sees them.
void Selector::addEpilogues() {
  OpSet magnifying;
  for (Operation *op : core)
    for (Operation *reader : graph.getReaders(op))
      if (graph.getFacts(reader).magnifies &&
          !getElementTypeOrSelf(op->getResult(0)).isIntOrIndex())
        magnifying.insert(reader);
  for (Operation *op : ops) {
    if (!core.contains(op) || isView(op) || isRecomputed(op) ||
        countElements(op) < kCachedElements)
      continue;
    SmallVector<Operation *> readers = graph.getReaders(op);
    bool hasOneReader = llvm::all_equal(readers);
    llvm::erase_if(readers,
                   [&](Operation *reader) { return core.contains(reader); });
    if (readers.empty() || !llvm::all_equal(readers) ||
        !canTake(readers.front()))
      continue;
    Operation *last = readers.front();
    if (isPointwise(last)
            ? hasOneReader && countElements(last) == countElements(op)
            : !graph.isProduct(last) &&
                  kShrinkage * countElements(last) <= countElements(op))
      core.insert(last);
  }
  core.insert_range(magnifying);
}

Selection Selector::run() {
  Selection selection;
  if (graph.takesEverything) {
    for (Operation *op : ops)
      if (canTake(op))
        core.insert(op);
    selection.intermediates = core;
  } else {
    OpSet reducedAway =
        graph.findReducedAway(graph.isSlab ? kCachedElements : kFusedElements);
    OpSet fusedByHost;
    if (graph.hostFuses) {
      fusedByHost = findMereBroadcasts(graph);
      for (Operation *op : ops)
        if (!graph.isProduct(op))
          reducedAway.erase(op);
    }
    for (Operation *op : ops)
      if (canTake(op) && !fusedByHost.contains(op) &&
          (isBuiltByHost(op) || isInsideProductChain(op) ||
           reducedAway.contains(op)))
        selection.intermediates.insert(op);
    for (Operation *op : selection.intermediates)
      addReaders(op);
    addOpsBetweenLarge();
    addNeighbouringProducts();
    for (Operation *op : ops) {
      if (!graph.hostFuses && isInsidePointwiseChain(op)) {
        selection.intermediates.insert(op);
        addReaders(op);
      }
    }
    addCopiedProducts(selection);
    addEpilogues();
  }
  for (Operation *op : core)
    if (!isView(op) && !isRecomputed(op) &&
        (graph.takesEverything || !isSlowOnGpu(op)))
      selection.taken.insert(op);
  return selection;
}

Selection unmat::select(const HostGraph &graph, const OpSet &declined) {
  return Selector(graph, declined).run();
}

bool unmat::savesIntermediate(const Step &region, const Selection &selection) {
  OpSet built;
  for (Value output : region.writes)
    built.insert(output.getDefiningOp());
  return llvm::any_of(region.ops, [&](Operation *op) {
    return selection.intermediates.contains(op) &&
           !built.contains(
               isView(op) ? getBase(op->getOperand(0)).getDefiningOp() : op);
  });
}
