//===- Kernels.cpp - Stored values gathered into kernels ------------------===//

#include "unmat/Planning/Kernels.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "unmat/Analysis/Policy.h"
#include "unmat/Analysis/Work.h"
#include "unmat/Planning/IndexClasses.h"
#include "unmat/Planning/Strips.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::unmat;

SmallVector<Value> unmat::getTensorsRead(ArrayRef<CoreOp> ops) {
  DenseSet<Operation *> inside(ops.begin(), ops.end());
  SetVector<Value> tensors;
  for (CoreOp op : ops) {
    op->walk([&](Operation *reader) {
      for (Value operand : reader->getOperands())
        if (isa<TensorType>(operand.getType()) &&
            !inside.contains(operand.getDefiningOp()))
          tensors.insert(operand);
    });
  }
  return llvm::to_vector(tensors);
}

Tiler unmat::makeTiler(const Kernel &kernel, const Storage &storage,
                       const Target &target) {
  return {*kernel.group, target,
          [&](Operation *op) { return !storage.contains(op); }};
}

SmallVector<Operation *> unmat::findSharedProducts(ArrayRef<Kernel> kernels,
                                                   const Target &target,
                                                   SizeHints &hints) {
  double total = 0;
  llvm::MapVector<Operation *, unsigned> readers;
  for (const Kernel &kernel : kernels) {
    total += kernel.tiling.cost.arithmetic;
    SetVector<Operation *> read;
    for (CoreOp op : kernel.ops)
      for (Value input : op.getInputs())
        if (auto producer = input.getDefiningOp<ContractOp>())
          read.insert(producer);
    for (Operation *op : read)
      ++readers[op];
  }
  SmallVector<std::pair<double, Operation *>> products;
  for (auto [op, count] : readers) {
    double bytes = hints.estimateBytes(op->getResult(0));
    double work = getWorkPerPoint(cast<CoreOp>(op), target.getOpCosts()) *
                  estimatePoints(cast<CoreOp>(op), hints);
    double shared = work * (count - 1);
    if (op->getNumResults() == 1 && bytes > policy::kLargeBytes &&
        work >= policy::kPanelWorkPerByte * bytes &&
        shared >= policy::kSharedWork * total)
      products.emplace_back(-shared, op);
  }
  llvm::stable_sort(products, llvm::less_first());
  return llvm::to_vector(llvm::make_second_range(products));
}

static void sortByPosition(SmallVector<CoreOp> &ops) {
  llvm::sort(ops,
             [](CoreOp lhs, CoreOp rhs) { return lhs->isBeforeInBlock(rhs); });
  ops.erase(llvm::unique(ops), ops.end());
}

namespace {

class KernelFormer {
public:
  KernelFormer(Block &block, const Storage &storage,
               const StorageOverrides &overrides, const Target &target,
               SizeHints &hints, TilingCache &tilings)
      : block(block), storage(storage), overrides(overrides), target(target),
        hints(hints), tilings(tilings) {}

  void addKernels() {
    DenseMap<Operation *, Operation *> deadlines = findDeadlines();
    for (Operation *op : llvm::make_first_range(storage)) {
      Kernel kernel;
      kernel.ops = collectOps(op);
      kernel.before = deadlines.lookup(op);
      for (Value result : op->getResults())
        if (!result.use_empty() || accumulatesInPlace(op))
          kernel.roots.push_back(result);
      install(entries.size(), std::move(kernel));
    }
  }

  /// Puts the kernels from each panel to its readers in a section of their own.
  LogicalResult addLoops() {
    // Loops get the odd sections. The even section between two loops is for the
    // kernels that need the results of the first loop.
    unsigned next = 1;
    for (auto [index, entry] : llvm::enumerate(storage)) {
      if (entry.second != StorageReason::Panel || entries[index].kernel.loop)
        continue;
      if (failed(addLoop(index, overrides.panels.at(entry.first), next)))
        return failure();
      next += 2;
    }
    for (auto [index, entry] : llvm::enumerate(entries)) {
      Kernel &kernel = entry.kernel;
      for (size_t producer : getProducers(index)) {
        const Kernel &earlier = entries[producer].kernel;
        if (!kernel.loop)
          kernel.section = std::max(kernel.section,
                                    earlier.section + (earlier.loop ? 1 : 0));
        else if (earlier.section > kernel.section)
          return failure();
      }
    }
    return success();
  }

  LogicalResult scheduleAll(SmallVector<CoreOp> &tooComplex) {
    for (Entry &entry : entries) {
      if (failed(schedule(entry.kernel))) {
        tooComplex = entry.kernel.ops;
        return failure();
      }
    }
    return success();
  }

  /// Kernels that recompute the same op gain the most, so they join first.
  /// Siblings go before the rest, since a reduction that has been fused with
  /// its reader can no longer rotate or be split.
  void join() {
    searchedOps = 0;
    for (Overlap overlap : {Overlap::SiblingWork, Overlap::Work, Overlap::Data})
      for (size_t index : llvm::seq(entries.size()))
        while (entries[index].isAlive && searchedOps < kMaxSearchedOps &&
               joinAny(index, overlap))
          ;
  }

  std::vector<Kernel> takeInOrder() {
    // Depth first, so that each value is made just before it is needed.
    std::vector<Kernel> order;
    std::vector<bool> isPlaced(entries.size());
    for (size_t start : llvm::seq(entries.size())) {
      SmallVector<size_t> stack = {start};
      while (!stack.empty()) {
        size_t top = stack.back();
        if (!entries[top].isAlive || isPlaced[top]) {
          stack.pop_back();
          continue;
        }
        size_t height = stack.size();
        SmallVector<size_t> producers = getProducers(top);
        for (size_t producer : llvm::reverse(producers))
          if (!isPlaced[producer])
            stack.push_back(producer);
        if (stack.size() == height) {
          isPlaced[top] = true;
          order.push_back(entries[top].kernel);
        }
      }
    }
    llvm::stable_sort(order, [](const Kernel &lhs, const Kernel &rhs) {
      return lhs.before == rhs.before ? lhs.section < rhs.section
                                      : lhs.before->isBeforeInBlock(rhs.before);
    });
    return order;
  }

private:
  /// These bound planning time, and the size of a kernel's code.
  static constexpr size_t kMaxJoinedOps = 96;
  static constexpr size_t kMaxJoinedAxes = 10;
  static constexpr size_t kMaxCandidates = 8;
  static constexpr size_t kMaxSearchedKernels = 256;
  static constexpr size_t kMaxSearchedOps = 6000;

  /// Why two kernels might be fused. With `Work` they compute the same op, and
  /// with `SiblingWork` neither reads the other. With `Data`, one reads
  /// the result of the other, or both read the same large tensor.
  enum class Overlap : uint8_t { SiblingWork, Work, Data };

  struct Entry {
    Kernel kernel;
    SmallVector<Value> reads;
    bool isAlive = true;
    /// Distinguishes the kernels that have held this entry.
    unsigned version = 0;
  };

  /// For each core op, the next op of another kind that reads any core op.
  DenseMap<Operation *, Operation *> findDeadlines() {
    DenseSet<Operation *> readers;
    for (CoreOp op : block.getOps<CoreOp>())
      for (Operation *user : op->getUsers())
        if (Operation *reader = block.findAncestorOpInBlock(*user))
          readers.insert(reader);
    DenseMap<Operation *, Operation *> deadlines;
    Operation *next = &block.back();
    for (Operation &op : llvm::reverse(block)) {
      if (isa<CoreOp>(op))
        deadlines[&op] = next;
      else if (readers.contains(&op))
        next = &op;
    }
    return deadlines;
  }

  SmallVector<CoreOp> collectOps(Operation *root) const {
    SetVector<Operation *> found;
    found.insert(root);
    for (size_t next = 0; next < found.size(); ++next)
      for (Value input : cast<CoreOp>(found[next]).getInputs())
        if (auto producer = input.getDefiningOp<CoreOp>())
          if (producer->getBlock() == &block && !storage.contains(producer))
            found.insert(producer);
    auto ops = llvm::map_to_vector(found, llvm::CastTo<CoreOp>);
    sortByPosition(ops);
    return ops;
  }

  bool writesPanel(size_t index) const {
    Operation *op = entries[index].kernel.roots.front().getDefiningOp();
    return storage.lookup(op) == StorageReason::Panel;
  }

  /// The kernels on the paths from entry `first` to the readers of its panel,
  /// and on to the readers of any panels that those kernels write.
  SmallVector<size_t> findPathsToReaders(size_t first) {
    BitVector follows(entries.size()), leads(entries.size());
    follows.set(first);
    for (size_t index : llvm::seq(first, entries.size()))
      for (size_t producer : getProducers(index))
        follows[index] = follows[index] || follows[producer];
    for (SmallVector<size_t> pending = {first}; !pending.empty();) {
      size_t index = pending.pop_back_val();
      if (leads[index] || !follows[index])
        continue;
      leads.set(index);
      pending.append(getProducers(index));
      if (writesPanel(index))
        llvm::append_range(pending,
                           readers[entries[index].kernel.roots.front()]);
    }
    return llvm::to_vector_of<size_t>(leads.set_bits());
  }

  LogicalResult addLoop(size_t first, StripChoice choice, unsigned section) {
    SmallVector<size_t> members = findPathsToReaders(first);
    SmallVector<const Group *> groups;
    SmallVector<Value> panels;
    for (size_t index : members) {
      Kernel &kernel = entries[index].kernel;
      kernel.group = Group::build(kernel.ops, kernel.roots, target, hints);
      if (!kernel.group || kernel.loop ||
          kernel.before != entries[first].kernel.before)
        return failure();
      groups.push_back(kernel.group.get());
      if (writesPanel(index))
        panels.push_back(kernel.roots.front());
    }
    std::optional<StripLoop> chosen = StripLoop::choose(groups, panels, choice);
    if (!chosen)
      return failure();
    auto loop = std::make_shared<StripLoop>(std::move(*chosen));
    for (size_t index : members) {
      entries[index].kernel.loop = loop;
      entries[index].kernel.section = section;
    }
    return success();
  }

  LogicalResult schedule(Kernel &kernel, size_t maxAxes = AxisSet::kCapacity) {
    StripLoop *loop = kernel.loop.get();
    if (loop)
      std::stable_partition(kernel.roots.begin(), kernel.roots.end(),
                            [&](Value root) { return loop->hasPanel(root); });
    kernel.group = Group::build(kernel.ops, kernel.roots, target, hints);
    if (!kernel.group || kernel.group->axes.size() > maxAxes ||
        (loop && failed(loop->cut(*kernel.group))))
      return failure();
    Tiler tiler = makeTiler(kernel, storage, target);
    std::vector<uint64_t> signature = tiler.getSignature();
    signature.push_back(kernel.group->strips.getBits());
    signature.push_back(llvm::bit_cast<uint64_t>(kernel.group->countStrips()));
    auto [entry, isNew] = tilings.try_emplace(std::move(signature));
    std::optional<Tiling> &tiling = entry->second;
    if (isNew)
      tiling = tiler.findFastest();
    // Counted even if cached, so that no plan depends on those before it.
    if (searched.insert(&tiling).second)
      searchedOps += kernel.ops.size();
    if (!tiling)
      return failure();
    kernel.tiling = *tiling;
    addShortcuts(kernel);
    return success();
  }

  void addShortcuts(Kernel &kernel) const {
    if (!llvm::all_of(kernel.roots, [&](Value root) {
          return overrides.searched.contains(root.getDefiningOp());
        }))
      return;
    Shortcuts found =
        Shortcuts::plan(*kernel.group, target, overrides.shortcuts);
    KernelCost &cost = kernel.tiling.cost;
    if (!overrides.shortcuts.isForced)
      found.keepWorthTrying(cost.cycles, target);
    kernel.shortcuts = {found.search != nullptr, found.series != nullptr,
                        found && overrides.shortcuts.isForced};
    cost = found.addMemory(cost);
  }

  void install(size_t index, Kernel kernel) {
    if (index == entries.size())
      entries.emplace_back();
    Entry &entry = entries[index];
    entry = {std::move(kernel), {}, true, ++versions};
    entry.reads = getTensorsRead(entry.kernel.ops);
    for (Value root : entry.kernel.roots)
      writers[root] = index;
    for (Value read : entry.reads)
      readers[read].insert(index);
    for (CoreOp op : entry.kernel.ops)
      holders[op].insert(index);
  }

  void remove(size_t index) {
    Entry &entry = entries[index];
    entry.isAlive = false;
    for (Value root : entry.kernel.roots)
      writers.erase(root);
    for (Value read : entry.reads)
      readers[read].remove(index);
    for (CoreOp op : entry.kernel.ops)
      holders[op].remove(index);
  }

  SmallVector<size_t> getProducers(size_t index) const {
    SmallVector<size_t> producers;
    for (Value read : entries[index].reads)
      if (auto found = writers.find(read); found != writers.end())
        producers.push_back(found->second);
    return producers;
  }

  /// Whether `from` may feed `to` through some third kernel.
  bool mayFeedIndirectly(size_t from, size_t to) {
    SetVector<size_t> reached;
    reached.insert(from);
    for (size_t next = 0; next < reached.size(); ++next) {
      if (next == kMaxSearchedKernels)
        return true;
      for (Value root : entries[reached[next]].kernel.roots) {
        for (size_t reader : readers[root]) {
          if (reader == to && next != 0)
            return true;
          // Entries beyond the frontier are as they began: in program order.
          if (reader != to && reader <= frontier)
            reached.insert(reader);
        }
      }
    }
    return false;
  }

  bool joinAny(size_t index, Overlap overlap) {
    const Entry &entry = entries[index];
    SetVector<size_t> candidates;
    auto addEarlier = [&](auto &&indices) {
      for (size_t other : llvm::reverse(indices))
        if (other < index && candidates.size() < kMaxCandidates)
          candidates.insert(other);
    };
    if (overlap != Overlap::Data) {
      for (CoreOp op : entry.kernel.ops)
        addEarlier(holders[op]);
      if (overlap == Overlap::SiblingWork)
        for (size_t producer : getProducers(index))
          candidates.remove(producer);
    } else {
      addEarlier(getProducers(index));
      for (Value read : entry.reads)
        if (hints.estimateBytes(read) > static_cast<double>(target.l2Bytes))
          addEarlier(readers[read]);
    }
    return llvm::any_of(candidates,
                        [&](size_t other) { return tryJoin(other, index); });
  }

  bool isNeededOutside(Value root, size_t first, size_t second) {
    StorageReason reason = storage.lookup(root.getDefiningOp());
    return !(isByCost(reason) || reason == StorageReason::Panel) ||
           llvm::any_of(readers[root], [&](size_t reader) {
             return reader != first && reader != second;
           });
  }

  /// Whether `kernel` would lose a shortcut in `joined` that matters. It gains
  /// little beside a kernel that visits every pair anyway.
  static bool losesShortcut(const Kernel &kernel, const Kernel &other,
                            const Kernel &joined) {
    bool loses = (kernel.shortcuts.searches && !joined.shortcuts.searches) ||
                 (kernel.shortcuts.expands && !joined.shortcuts.expands);
    return loses &&
           (other.hasShortcut() || other.tiling.cost.cycles * policy::kGrowth <
                                       kernel.tiling.cost.cycles);
  }

  bool tryJoin(size_t first, size_t second) {
    const Kernel &lhs = entries[first].kernel, &rhs = entries[second].kernel;
    if (lhs.before != rhs.before || lhs.section != rhs.section ||
        !tried.insert({entries[first].version, entries[second].version}).second)
      return false;
    Kernel joined;
    joined.before = lhs.before;
    joined.section = lhs.section;
    joined.loop = lhs.loop;
    joined.ops = llvm::to_vector(llvm::concat<const CoreOp>(lhs.ops, rhs.ops));
    sortByPosition(joined.ops);
    frontier = std::max(frontier, second);
    if (joined.ops.size() > kMaxJoinedOps || mayFeedIndirectly(first, second) ||
        mayFeedIndirectly(second, first))
      return false;
    for (Value root : llvm::concat<const Value>(rhs.roots, lhs.roots))
      if (isNeededOutside(root, first, second))
        joined.roots.push_back(root);
    if (joined.roots.empty() ||
        failed(
            schedule(joined, std::max({kMaxJoinedAxes, lhs.group->axes.size(),
                                       rhs.group->axes.size()}))))
      return false;

    if (losesShortcut(lhs, rhs, joined) || losesShortcut(rhs, lhs, joined))
      return false;

    // Saving a buffer is worth a little time.
    bool savesBuffer =
        joined.roots.size() < lhs.roots.size() + rhs.roots.size();
    if (joined.tiling.cost.cycles >
        (lhs.tiling.cost.cycles + rhs.tiling.cost.cycles) *
            (savesBuffer ? 1.03 : 1))
      return false;
    remove(first);
    remove(second);
    install(second, std::move(joined));
    return true;
  }

  Block &block;
  const Storage &storage;
  const StorageOverrides &overrides;
  const Target &target;
  SizeHints &hints;
  TilingCache &tilings;

  std::vector<Entry> entries;
  unsigned versions = 0;
  /// The ops of the joined kernels whose tilings have been searched for.
  size_t searchedOps = 0;
  /// The last entry that a join has touched.
  size_t frontier = 0;
  DenseMap<Value, size_t> writers;
  DenseMap<Value, llvm::SmallSetVector<size_t, 2>> readers;
  DenseMap<Operation *, llvm::SmallSetVector<size_t, 2>> holders;
  DenseSet<std::pair<unsigned, unsigned>> tried;
  DenseSet<const std::optional<Tiling> *> searched;
};

} // namespace

FailureOr<std::vector<Kernel>>
unmat::formKernels(Block &block, const Storage &storage,
                   const StorageOverrides &overrides, const Target &target,
                   SizeHints &hints, TilingCache &tilings,
                   SmallVector<CoreOp> &tooComplex) {
  KernelFormer former(block, storage, overrides, target, hints, tilings);
  former.addKernels();
  if (failed(former.addLoops()) || failed(former.scheduleAll(tooComplex)))
    return failure();
  former.join();
  return former.takeInOrder();
}

bool unmat::canFormLoops(Block &block, const Storage &storage,
                         const StorageOverrides &overrides,
                         const Target &target, SizeHints &hints) {
  TilingCache unused;
  KernelFormer former(block, storage, overrides, target, hints, unused);
  former.addKernels();
  return succeeded(former.addLoops());
}
