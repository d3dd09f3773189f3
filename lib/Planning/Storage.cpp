//===- Storage.cpp - Which values are stored, and which stream ------------===//
//
// One walk from the results back to the arguments. By the time it reaches an
// op, it knows every kernel that would recompute it and roughly how often, and
// weighs that against writing the value once and reading it back.
//
//===----------------------------------------------------------------------===//

#include "unmat/Planning/Storage.h"

#include "StoragePrice.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "unmat/Analysis/Policy.h"
#include "unmat/Analysis/Work.h"
#include "unmat/Planning/Cost.h"
#include "unmat/Planning/IndexClasses.h"
#include "unmat/Planning/MatrixProduct.h"

using namespace mlir;
using namespace mlir::unmat;

StringRef unmat::describe(StorageReason reason) {
  switch (reason) {
  case StorageReason::Escapes:
    return "an op that unmat does not plan reads it";
  case StorageReason::Gathered:
    return "it is read at computed positions";
  case StorageReason::Unfactored:
    return "it is reshaped in a way that does not line up with its indices";
  case StorageReason::InPlace:
    return "its elements are written at computed positions";
  case StorageReason::OutOfOrder:
    return "it is a scan, and its readers cannot take its tiles in order";
  case StorageReason::TooComplex:
    return "the kernel that would recompute it is too large to compile";
  case StorageReason::Searched:
    return "its rows may be computed in another order";
  case StorageReason::Sorted:
    return "it may be sorted";
  case StorageReason::Panel:
    return "several kernels share each strip of it";
  case StorageReason::SmallReduction:
    return "it is the small result of a reduction";
  case StorageReason::CostlyToRecompute:
    return "recomputing it would be slower";
  case StorageReason::Library:
    return "cuBLAS reads or writes it";
  }
  llvm_unreachable("unknown reason");
}

namespace {

/// One place where an op would be recomputed.
struct Use {
  /// The stored op whose kernel it is.
  Operation *root;
  /// How deep the loop over each index is: 0 for those that the root keeps.
  SmallVector<unsigned> depths;
  /// At each depth, the tiles of the loops that the op does not depend on.
  SmallVector<double> repeats;
};

class StorageChooser {
public:
  StorageChooser(Block &block, const Target &target, SizeHints &hints,
                 const StorageOverrides &overrides)
      : block(block), target(target), hints(hints), overrides(overrides) {}

  Storage run() {
    SmallVector<CoreOp> ops = llvm::to_vector(block.getOps<CoreOp>());
    for (BlockArgument argument : block.getArguments())
      noteCallerTensor(argument);
    if (block.mightHaveTerminator())
      for (Value result : block.getTerminator()->getOperands())
        noteCallerTensor(result);
    for (CoreOp op : ops)
      measure(op);
    if (target.hasCublas)
      llvm::for_each(block.getOps<ContractOp>(),
                     [&](ContractOp op) { considerLibrary(op); });

    SmallVector<std::pair<Operation *, StorageReason>> stored;
    for (CoreOp op : llvm::reverse(ops)) {
      std::optional<StorageReason> reason = findReason(op);
      if (reason) {
        stored.emplace_back(op, *reason);
        uses[op] = {Use{op, SmallVector<unsigned>(op.getNumIndices()), {1}}};
      }
      for (Use &use : uses.lookup(op))
        propagate(op, use);
    }
    Storage storage;
    for (const auto &entry : llvm::reverse(stored))
      storage.insert(entry);
    return storage;
  }

private:
  /// The ops in one kernel beyond which all values are stored.
  static constexpr unsigned kMaxOps = 1500;
  static constexpr size_t kMaxUses = 64;
  /// A cycle here is the time of one vector operation, and a multiprocessor
  /// issues this many in one of its own.
  static constexpr double kCyclesOfGpuCycle = 4;

  struct Facts {
    double bytes;
    /// The cycles for the op itself, and with the producers that it would drag
    /// along.
    double own, total;
    /// The most reductions on a path from the arguments to its results.
    unsigned level;
  };

  struct KernelFacts {
    unsigned ops = 0;
    double cycles = 0;
  };

  void noteCallerTensor(Value value) {
    if (isa<RankedTensorType>(value.getType()))
      price.callerBytes += hints.estimateBytes(value);
  }

  /// Whether halving the time would pay for storing `bytes`.
  bool fitsEasily(double bytes) const { return price.lowersPrice(bytes, 1, 2); }

  void measure(CoreOp op) {
    Facts own = {};
    for (Value result : op->getResults())
      own.bytes += hints.estimateBytes(result);
    int64_t element = getElementBytes(getElementTypeOrSelf(op->getResult(0)));
    own.own = getWorkPerPoint(op, target.getOpCosts()) *
              estimatePoints(op, hints) /
              static_cast<double>(
                  target.getLanes(std::clamp<int64_t>(element, 4, 8)));
    double inputs = 0;
    for (Value input : op.getInputs()) {
      double bytes = hints.estimateBytes(input);
      double cycles = price.getTraffic(bytes) / 2;
      if (auto found = facts.find(input.getDefiningOp());
          found != facts.end()) {
        cycles = fitsEasily(bytes) ? std::min(found->second.total, 3 * cycles)
                                   : found->second.total;
        own.level = std::max(own.level, found->second.level);
      }
      inputs = std::max(inputs, cycles);
    }
    own.total = own.own + inputs;
    own.level += op.getReducedIndices().empty() ? 0 : 1;
    facts[op] = own;
  }

  std::optional<StorageReason> findNecessity(CoreOp op) const {
    for (OpOperand &use : op->getUses()) {
      Operation *user = use.getOwner();
      auto consumer = dyn_cast<CoreOp>(user);
      if (user->getParentOfType<MapOp>())
        return StorageReason::Gathered;
      if (!consumer || user->getBlock() != &block)
        return StorageReason::Escapes;
      if (accumulatesInPlace(op))
        return StorageReason::InPlace;
      if (!matchIndices(consumer, use.getOperandNumber()))
        return StorageReason::Unfactored;
    }
    if (overrides.panels.contains(op))
      return StorageReason::Panel;
    if (overrides.searched.contains(op))
      return StorageReason::Searched;
    if (overrides.sorted.contains(op))
      return StorageReason::Sorted;
    if (overrides.stored.contains(op))
      return getScanIndex(op) ? StorageReason::OutOfOrder
                              : StorageReason::TooComplex;
    return std::nullopt;
  }

  static bool endsInWidening(Value value) {
    auto map = value.getDefiningOp<MapOp>();
    return map && getElementTypeOrSelf(value).isF32() &&
           map.getYieldedValue().getDefiningOp<arith::ExtFOp>();
  }

  /// The kernel that cuBLAS would be for `product`, with its root last. It has
  /// the conversions from and to a narrow type, where it can.
  SmallVector<CoreOp> getLibraryOps(ContractOp product, bool rounds) const {
    SmallVector<CoreOp> ops;
    for (Value input : product.getInputs())
      if (auto map = input.getDefiningOp<CoreOp>();
          map && getWidenedValue(map) && map->getBlock() == &block &&
          !findNecessity(map))
        ops.push_back(map);
    if (ops.size() != product.getInputs().size())
      ops.clear();
    ops.push_back(CoreOp(product));
    if (rounds)
      ops.push_back(cast<CoreOp>(*product->user_begin()));
    return ops;
  }

  /// cuBLAS multiplies faster than a kernel of ours, but only stored tensors.
  /// A product goes to it if
  ///
  ///   multiply-adds * (1 / own rate - 1 / cuBLAS's rate)
  ///       > launches + traffic of the values that it makes us store.
  ///
  /// In bf16 on sm_90, the left side is 0.0013 cycles for each term of a sum,
  /// and writing a result and reading it back takes 0.33. So the logits of 2048
  /// terms go to cuBLAS, and attention's scores of 64 do not.
  void considerLibrary(ContractOp op) {
    // Our kernels multiply such factors in their narrow type, whatever else the
    // maps do, and cuBLAS would have to take them in the wide one.
    if (llvm::all_of(op.getInputs(), endsInWidening) &&
        getLibraryOps(op, /*rounds=*/false).size() == 1)
      return;
    bool mayRound = op->hasOneUse() && getRoundedValue(*op->user_begin()) &&
                    !findNecessity(CoreOp(op)) &&
                    !overrides.accumulated.contains(op);
    for (bool rounds : {mayRound, false}) {
      SmallVector<CoreOp> ops = getLibraryOps(op, rounds);
      Value root = ops.back()->getResult(0);
      std::unique_ptr<Group> group = Group::build(ops, root, target, hints);
      std::optional<MatrixProduct> product =
          group ? MatrixProduct::match(*group, target) : std::nullopt;
      if (!product)
        continue;
      double gain =
          kCyclesOfGpuCycle * (product->countCycles(target.ownRates) -
                               product->countCycles(target.cublasRates));
      SmallVector<Operation *> stored;
      for (Value value :
           {product->loads[0]->tensor, product->loads[1]->tensor, root}) {
        auto producer = value.getDefiningOp<CoreOp>();
        if (!producer || producer->getBlock() != &block ||
            findNecessity(producer))
          continue;
        if (overrides.streamed.contains(producer))
          return;
        stored.push_back(producer);
        gain -=
            price.getLaunch() + price.getTraffic(hints.estimateBytes(value));
      }
      if (gain > 0) {
        aroundLibrary.insert_range(stored);
        for (CoreOp inner : llvm::drop_end(ops))
          inLibrary.insert(inner);
      }
      return;
    }
  }

  std::optional<StorageReason> findReason(CoreOp op) {
    if (std::optional<StorageReason> reason = findNecessity(op))
      return reason;
    if (aroundLibrary.contains(op))
      return StorageReason::Library;
    if (inLibrary.contains(op))
      return std::nullopt;
    ArrayRef<Use> own = uses[op];
    if (own.empty())
      return std::nullopt;
    unsigned mostOps = 0;
    for (const Use &use : own)
      mostOps = std::max(mostOps, kernels[use.root].ops);
    if (mostOps >= kMaxOps || own.size() > kMaxUses)
      return StorageReason::TooComplex;
    if (overrides.streamed.contains(op))
      return std::nullopt;

    bool isSmall = facts[op].bytes <= policy::kLargeBytes;
    // A small reduction is stored, since as a kernel of its own it can be split
    // between tasks and can have its lanes along its terms. A recomputed sum
    // can do neither. `formKernels` fuses it with its readers again where that
    // is faster.
    bool isCached =
        facts[op].bytes <= static_cast<double>(target.sharedCacheBytes);
    if (overrides.accumulated.contains(op) ||
        (isSmall && countTerms(op) > policy::kFewTerms &&
         (isCached || readsEachPoint(op))))
      return StorageReason::SmallReduction;
    if ((isSmall && mostOps >= policy::kManyOps) || isCostlyToRecompute(op))
      return StorageReason::CostlyToRecompute;
    return std::nullopt;
  }

  /// Whether `op`, or a map close below it, reads another element of memory at
  /// each of its points.
  static bool readsEachPoint(CoreOp op, unsigned depth = 0) {
    constexpr unsigned kMaxDepth = 3;
    if (op->walk([](tensor::ExtractOp) {
            return WalkResult::interrupt();
          }).wasInterrupted())
      return true;
    return llvm::any_of(op.getAccesses(), [&](const Access &access) {
      if (access.map.flatten().size() < op.getNumIndices())
        return false;
      auto producer = access.tensor.getDefiningOp<CoreOp>();
      return !producer || (isa<MapOp>(producer) && depth < kMaxDepth &&
                           readsEachPoint(producer, depth + 1));
    });
  }

  double countTerms(CoreOp op) {
    double terms = 1;
    SmallVector<OpFoldResult> extents = op.getExtents();
    SmallVector<unsigned> merged = op.getReducedIndices();
    if (std::optional<unsigned> index = getScanIndex(op))
      merged.push_back(*index);
    for (unsigned index : merged)
      terms *= static_cast<double>(hints.estimate(extents[index]));
    return terms;
  }

  /// Whether storing the results of `op` is enough faster than recomputing them
  /// in each kernel that reads them. All readers must have passed their uses on
  /// to `op`, and there must be at least one. In cycles,
  ///
  ///   streamed = readers + times * compute
  ///   stored   = readers + compute + launch + traffic * (1 + times / 2)
  ///
  /// `readers` is the work found so far in the reading kernels. `compute` is
  /// one evaluation of `op` with the producers that it needs, and `times` is
  /// how many evaluations the readers would make. `traffic` writes the value
  /// and reads it back, and each of the `times` passes costs half as much
  /// again.
  ///
  /// A value that is not large is stored if streamed > 1.02 * stored. A
  /// larger one is stored only if streamed > 1.5 * stored and that
  /// `lowersPrice`, with its bytes counted twice, since the next value may be
  /// as big. A scan that fits easily is also stored if it is a minor part of
  /// its readers' work.
  ///
  /// Take `h @ w`, where `h` is 4096 x 4096 in f32 (64 MiB), and suppose that
  /// compute = 400 and traffic = 50 million cycles, beside which a launch is
  /// nothing. Each tile of 512 columns of `w` evaluates `h` once:
  ///
  ///   columns  times  readers  streamed  stored  so `h` is
  ///       512      1      100       500     575  recomputed
  ///      4096      8      800      4000    1450  stored
  bool isCostlyToRecompute(CoreOp op) {
    const Facts &own = facts[op];
    double times = 0, readers = 0;
    ArrayRef<Use> all = uses[op];
    for (auto [position, use] : llvm::enumerate(all)) {
      // Independent reductions along the same axis will come to share a sweep.
      // So will those along different axes, where it pays to rotate.
      auto sharesSweep = [&](const Use &other) {
        bool mayRotate =
            own.bytes > policy::kLargeBytes && other.repeats.size() > 1;
        return use.repeats.size() > 1 &&
               (other.depths == use.depths || mayRotate) &&
               facts.lookup(other.root).level == facts.lookup(use.root).level;
      };
      if (llvm::none_of(all.take_front(position), sharesSweep))
        times += llvm::product_of(use.repeats, 1.0);
      readers += kernels[use.root].cycles;
    }
    // Recomputing a scan would keep its readers from dividing the scan's axis
    // between tasks, however small a part of their work the scan is.
    if (getScanIndex(op) && readers > policy::kMinorScan * times * own.total &&
        fitsEasily(own.bytes))
      return true;
    double streamed = readers + times * own.total;
    double stored = readers + own.total + price.getLaunch() +
                    price.getTraffic(own.bytes) * (1 + times / 2);
    return price.isWorthStoring(own.bytes, stored, streamed);
  }

  /// Passes a use of `op` on to its producers.
  void propagate(CoreOp op, Use &use) {
    KernelFacts &kernel = kernels[use.root];
    ++kernel.ops;
    kernel.cycles += facts[op].own * llvm::product_of(use.repeats, 1.0);
    SmallVector<unsigned> reduced = op.getReducedIndices();
    for (unsigned index : reduced)
      use.depths[index] = use.repeats.size();
    if (!reduced.empty())
      use.repeats.push_back(1);

    auto tiles = llvm::map_to_vector(op.getExtents(), [&](OpFoldResult extent) {
      return std::ceil(static_cast<double>(hints.estimate(extent)) /
                       policy::kTileReach);
    });
    // No loop runs over the destinations of a scatter.
    if (auto contract = dyn_cast<ContractOp>(*op))
      for (unsigned index : contract.getReduction().scatter)
        tiles[index] = 1;
    for (auto [position, access] : llvm::enumerate(op.getAccesses())) {
      std::optional<IndexPairs> pairs = matchIndices(op, position);
      if (!pairs)
        continue;
      auto producer = access.tensor.getDefiningOp<CoreOp>();
      Use next = {use.root, SmallVector<unsigned>(producer.getNumIndices()),
                  use.repeats};
      // The producer is hoisted out of every loop deeper than those it needs.
      unsigned deepest = 0;
      for (auto [read, written] : *pairs)
        if (tiles[read] > 1)
          deepest = std::max(deepest, next.depths[written] = use.depths[read]);
      for (unsigned index : llvm::seq(op.getNumIndices()))
        if (!access.map.uses(index))
          next.repeats[use.depths[index]] *= std::max(tiles[index], 1.0);
      next.repeats.truncate(deepest + 1);
      addUse(producer, std::move(next));
    }
  }

  /// Uses at the same depths of one kernel share their tiles.
  void addUse(CoreOp op, Use use) {
    for (Use &other : uses[op]) {
      if (other.root != use.root || other.depths != use.depths)
        continue;
      for (auto [ours, theirs] : llvm::zip(other.repeats, use.repeats))
        ours = std::max(ours, theirs);
      return;
    }
    if (uses[op].size() <= kMaxUses)
      uses[op].push_back(std::move(use));
  }

  Block &block;
  const Target &target;
  SizeHints &hints;
  const StorageOverrides &overrides;

  StoragePrice price = {target};
  DenseMap<Operation *, Facts> facts;
  DenseMap<Operation *, SmallVector<Use, 1>> uses;
  DenseMap<Operation *, KernelFacts> kernels;
  /// What calls of cuBLAS read and write, and what lies within them.
  DenseSet<Operation *> aroundLibrary, inLibrary;
};

} // namespace

Storage unmat::chooseStorage(Block &block, const Target &target,
                             SizeHints &hints,
                             const StorageOverrides &overrides) {
  return StorageChooser(block, target, hints, overrides).run();
}
