//===- SharedMemory.cpp - Lays out scratch, and finds what to fetch ahead -===//

#include "InstructionCount.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::simt;
using Home = Scratch::Home;

namespace {

struct MemoryLayout {
  SmallVector<int64_t> strides;
  int64_t elements = 1;
};

} // namespace

static int64_t getBytes(const Scratch &scratch, int64_t elements) {
  return static_cast<int64_t>(
      llvm::alignTo(elements * getStorageBytes(scratch.element), kVectorBytes));
}

/// The dimension along which the busiest tile could read whole vectors.
static unsigned chooseFastDimension(const Scratch &scratch) {
  if (scratch.fast)
    return *scratch.fast;
  SmallVector<double> gains(scratch.dimensions.size());
  for (auto [tile, use] : scratch.uses) {
    Counts counts = countOwn(*tile, tile->layouts);
    double weight =
        tile->frequency * countPoints(counts, use->access->getLoops());
    for (auto [gain, subscript] : llvm::zip(gains, use->subscripts)) {
      if (subscript.loop == kNoLoop)
        continue;
      const ThreadLayout &layout = tile->layouts[subscript.loop];
      int64_t run = layout.empty() ? counts[subscript.loop] : layout.getRun();
      // Favours a dimension along which neighbouring lanes read neighbouring
      // banks.
      gain += weight * (static_cast<double>(std::min<int64_t>(run, 4)) +
                        2 * (layout.getThreadMask() & 1));
    }
  }
  return llvm::max_element(gains) - gains.begin();
}

/// Gives room for every index that a thread may form.
static MemoryLayout pad(const Scratch &scratch) {
  size_t rank = scratch.dimensions.size();
  MemoryLayout memory = {SmallVector<int64_t>(rank)};
  if (rank == 0)
    return memory;
  unsigned fast = chooseFastDimension(scratch);
  SmallVector<int64_t> sizes;
  bool hasLanesAcrossRows = false;
  for (auto [index, dimension] : llvm::enumerate(scratch.dimensions)) {
    int64_t &size = sizes.emplace_back(dimension.extent);
    for (auto [tile, use] : scratch.uses) {
      int loop = use->subscripts[index].loop;
      if (loop == kNoLoop)
        continue;
      const ThreadLayout &layout = tile->layouts[loop];
      int64_t step = std::max(layout.getPeriod(), tile->getLeastStep(loop));
      size = std::max(size, static_cast<int64_t>(
                                llvm::alignTo(tile->getLength(loop), step)));
      hasLanesAcrossRows |= index != fast && !tile->isCopy &&
                            (layout.getThreadMask() & kLaneMask);
    }
  }
  // Rows that are an odd number of vectors apart start in different banks.
  int64_t vector = kVectorBytes / getStorageBytes(scratch.element);
  if (hasLanesAcrossRows && sizes[fast] % (2 * vector) == 0)
    sizes[fast] += vector;

  memory.strides[fast] = 1;
  memory.elements = sizes[fast];
  for (size_t index : llvm::reverse(llvm::seq(rank))) {
    if (index == fast)
      continue;
    memory.strides[index] = memory.elements;
    memory.elements *= sizes[index];
  }
  return memory;
}

static void apply(Scratch &scratch, const MemoryLayout &memory) {
  scratch.home = Home::Padded;
  scratch.bytes = getBytes(scratch, memory.elements);
  for (auto [tile, use] : scratch.uses) {
    use->offset = Amount::of(0);
    for (auto [subscript, stride] :
         llvm::zip(use->subscripts, memory.strides)) {
      use->offset.constant += subscript.constant * stride;
      if (subscript.loop != kNoLoop)
        use->strides[subscript.loop] = Amount::of(stride);
    }
  }
}

/// Whether all that is known before `op` in its block follows from what is
/// known at the block's start, so that it can be found for a later step.
static bool isPredictable(Operation *op) {
  return llvm::all_of(
      llvm::make_range(op->getBlock()->begin(), op->getIterator()),
      [](Operation &earlier) {
        return earlier.getNumResults() == 0 || isa<memref::AllocOp>(earlier) ||
               (earlier.getNumRegions() == 0 && isMemoryEffectFree(&earlier));
      });
}

/// Adds `copy` to the pipeline of the sweep around it, if it can run ahead.
static bool fetchAhead(Kernel &kernel, Tile &copy) {
  const Scratch &scratch = *copy.writes[0].scratch;
  Operation *op = copy.op;
  bool isOnlyWriter = llvm::none_of(scratch.uses, [&](const auto &entry) {
    return entry.first != &copy &&
           llvm::any_of(entry.first->writes, [&](const Use &write) {
             return &write == entry.second;
           });
  });
  if (!isOnlyWriter || !isPredictable(op) ||
      scratch.buffer.getDefiningOp()->getBlock() != op->getBlock())
    return false;
  auto branch = dyn_cast<scf::IfOp>(op->getParentOp());
  if (branch &&
      (op->getBlock() != branch.thenBlock() || !isPredictable(branch)))
    return false;
  auto loop = dyn_cast<scf::ForOp>((branch ? branch : op)->getParentOp());
  if (!loop || loop.getNumResults() != 0)
    return false;
  Pipeline &pipeline =
      kernel.pipelines.try_emplace(loop, Pipeline{branch, {}}).first->second;
  if (pipeline.branch != branch)
    return false;
  pipeline.copies.push_back(&copy);
  return true;
}

LogicalResult simt::placeInSharedMemory(Kernel &kernel, const Target &target) {
  bool mergesWarps = llvm::any_of(kernel.tiles, [](const Tile &tile) {
    return tile.getThreadMask(tile.reduced) > kLaneMask;
  });
  int64_t start = mergesWarps ? kExchangeBytes : 0, total = start;
  SmallVector<Scratch *> shared;
  for (Scratch &scratch : kernel.scratch) {
    if (scratch.home == Home::Registers)
      continue;
    int64_t elements = 1;
    for (const Scratch::Dimension &dimension : scratch.dimensions)
      if (llvm::MulOverflow(elements, dimension.allocated, elements))
        elements = kUnbounded;
    scratch.bytes = getBytes(scratch, std::min(elements, int64_t{1} << 40));
    total += scratch.bytes;
    shared.push_back(&scratch);
  }
  if (total > target.sharedMemoryBytes)
    return emitError(kernel.tasks.getLoc())
           << "this kernel's tiles take " << total
           << " bytes of shared memory, and a block has "
           << target.sharedMemoryBytes << ": its plan is not for " << target.cpu
           << ", or it keeps a top-k of too many terms";

  // Padding and double buffering are optional, so they get only the shared
  // memory that is left.
  auto reserve = [&](int64_t bytes) {
    if (total + bytes > target.sharedMemoryBytes)
      return false;
    total += bytes;
    return true;
  };
  for (Scratch *scratch : shared) {
    if (!scratch->isRegular)
      continue;
    MemoryLayout memory = pad(*scratch);
    if (reserve(getBytes(*scratch, memory.elements) - scratch->bytes))
      apply(*scratch, memory);
  }
  for (Tile &tile : kernel.tiles) {
    if (!tile.isCopy || !tile.writes[0].isIn(Home::Padded))
      continue;
    Scratch &scratch = *tile.writes[0].scratch;
    scratch.isFetchedAhead =
        total + scratch.bytes <= target.sharedMemoryBytes &&
        fetchAhead(kernel, tile) && reserve(scratch.bytes);
  }

  for (Scratch *scratch : shared) {
    scratch->offset = start;
    start += scratch->bytes * (scratch->isFetchedAhead ? 2 : 1);
  }
  kernel.sharedBytes = total;
  return success();
}
