//===- ChooseLayouts.cpp - Chooses thread layouts and registers -----------===//

// Tiles choose their thread layouts in order of their work. The first to touch
// a scratch buffer claims it for registers in its own layouts, and the first to
// keep an axis sets the preferred layout of that axis. A later tile either
// follows these choices, or takes other layouts and pays for passing the buffer
// through shared memory.

#include "Prices.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::simt;
using Home = Scratch::Home;

namespace {

class Chooser {
public:
  Chooser(Kernel &kernel, unsigned threadBits)
      : kernel(kernel), allThreads((1U << threadBits) - 1), prices(kernel) {
    kernel.threadBits = threadBits;
  }

  /// Makes the choices, and returns the time that one thread takes.
  double run();

private:
  SmallVector<unsigned> orderLoops(const Tile &tile) const;
  ThreadLayouts followAxisLayouts(const Tile &tile, bool alsoReduced) const;
  ThreadLayouts complete(const Tile &tile, const InstructionCount &instructions,
                         const ThreadLayouts &start, bool isSquare) const;
  void choosePlain(Tile &tile) const;
  void chooseProduct(Tile &tile) const;

  Kernel &kernel;
  unsigned allThreads;
  Prices prices;
};

} // namespace

/// The loops that may be divided between threads, by their need for the lanes
/// of one warp.
SmallVector<unsigned> Chooser::orderLoops(const Tile &tile) const {
  SmallVector<unsigned> loops = tile.listLoops(~tile.serial);
  Counts lengths = countOwn(tile, ThreadLayouts(tile.getNumLoops()));
  double volume = countPoints(lengths, tile.graph.getAllLoops());
  SmallVector<double> needs(tile.getNumLoops());
  for (unsigned loop : loops)
    if (kernel.isReduced[tile.axes[loop]] || (tile.reduced & only(loop)))
      needs[loop] = 4;
  for (const Use &use : getUses(tile)) {
    int fast = getFastLoop(use);
    if (fast == kNoLoop)
      continue;
    double share = countPoints(lengths, use.access->getLoops()) / volume;
    if (use.scratch || share < 0.25) {
      needs[fast] += share;
      continue;
    }
    // Coalescing comes first, and goes on into the next loop of a short row.
    for (auto [loop, stride] : llvm::enumerate(use.strides))
      if (!stride.value && stride.constant != 0)
        needs[loop] += 16 * share / std::log2(1 + std::abs(stride.constant));
  }
  std::reverse(loops.begin(), loops.end());
  llvm::stable_sort(loops, [&](unsigned lhs, unsigned rhs) {
    return needs[lhs] > needs[rhs];
  });
  return loops;
}

ThreadLayouts Chooser::followAxisLayouts(const Tile &tile,
                                         bool alsoReduced) const {
  ThreadLayouts layouts(tile.getNumLoops());
  for (LoopSet loops : {~tile.reduced, alsoReduced ? tile.reduced : 0}) {
    for (unsigned loop : tile.listLoops(loops & ~tile.serial)) {
      const std::optional<ThreadLayout> &preferred =
          prices.axisLayouts[tile.axes[loop]];
      if (preferred &&
          (preferred->getThreadMask() & getThreadMask(layouts)) == 0)
        layouts[loop] = *preferred;
    }
  }
  return layouts;
}

/// Gives the free thread bits, one by one, to the loop that gains most. If
/// `isSquare`, a warp is 8 by 4 lanes, which reads the least for a product.
ThreadLayouts Chooser::complete(const Tile &tile,
                                const InstructionCount &instructions,
                                const ThreadLayouts &start,
                                bool isSquare) const {
  SmallVector<unsigned> loops = orderLoops(tile);
  llvm::erase_if(loops, [&](unsigned loop) { return !start[loop].empty(); });
  SmallVector<int64_t> runs(tile.getNumLoops(), 1);
  for (const Use &use : getUses(tile))
    if (int fast = getFastLoop(use); fast != kNoLoop)
      runs[fast] = std::max(runs[fast], getWidestRun(tile, use));

  unsigned free = allThreads & ~getThreadMask(start);
  SmallVector<unsigned> shares(tile.getNumLoops());
  auto build = [&] {
    ThreadLayouts layouts = start;
    unsigned rest = free;
    auto give = [&](unsigned loop, unsigned most) {
      uint64_t each = llvm::PowerOf2Ceil(tile.getLength(loop)) >> shares[loop];
      unsigned indexBit = llvm::Log2_64(std::min<uint64_t>(runs[loop], each));
      for (unsigned step = llvm::popcount(layouts[loop].getThreadMask());
           step < std::min(shares[loop], most); ++step, rest &= rest - 1)
        layouts[loop].add(indexBit + step, llvm::countr_zero(rest));
    };
    constexpr unsigned kSideBits = 3;
    if (isSquare)
      for (unsigned loop : loops)
        give(loop, kSideBits);
    for (unsigned loop : loops)
      give(loop, kernel.threadBits);
    return layouts;
  };

  ThreadLayouts best = start;
  double least = prices.price(tile, instructions, best);
  // The first thread bit of a loop may cost more than it gains, so the search
  // hands out all bits and keeps the best layouts that it has seen.
  for (int left = llvm::popcount(free); left > 0; --left) {
    std::optional<std::pair<double, unsigned>> next;
    for (unsigned loop : loops) {
      if ((int64_t{1} << shares[loop]) >= tile.getLength(loop))
        continue;
      ++shares[loop];
      double cost = prices.price(tile, instructions, build());
      --shares[loop];
      if (!next || cost < next->first)
        next = {cost, loop};
    }
    if (!next)
      break;
    ++shares[next->second];
    if (next->first < least)
      std::tie(best, least) = std::pair(build(), next->first);
  }
  return best;
}

void Chooser::choosePlain(Tile &tile) const {
  InstructionCount instructions(tile);
  SmallVector<ThreadLayouts, 3> starts;
  for (const ThreadLayouts &start :
       {followAxisLayouts(tile, true), followAxisLayouts(tile, false),
        ThreadLayouts(tile.getNumLoops())})
    if (!llvm::is_contained(starts, start))
      starts.push_back(start);
  double least = HUGE_VAL;
  for (const ThreadLayouts &start : starts) {
    for (bool isSquare : {false, true}) {
      if (isSquare && (tile.reduced == 0 || tile.reads.size() < 2))
        continue;
      ThreadLayouts layouts = complete(tile, instructions, start, isSquare);
      double cost = prices.price(tile, instructions, layouts);
      if (cost < least)
        std::tie(tile.layouts, least) = std::tie(layouts, cost);
    }
  }
}

/// The lanes lie as `mma.sync` wants them. What is left to choose is which
/// factor has the rows, and how the warps divide the result.
void Chooser::chooseProduct(Tile &tile) const {
  InstructionCount instructions(tile);
  unsigned warpBits = kernel.threadBits - kLaneBits;
  Product given = *tile.product;
  if (given.lhs > given.rhs) {
    std::swap(given.lhs, given.rhs);
    std::swap(given.rows, given.columns);
  }
  Product swapped = given;
  std::swap(swapped.lhs, swapped.rhs);
  std::swap(swapped.rows, swapped.columns);
  Product best = given;
  double least = HUGE_VAL;
  for (const Product &product : {given, swapped}) {
    tile.product = product;
    auto countUsefulBits = [&](unsigned loop) {
      return llvm::Log2_64_Ceil(tile.getLength(loop) / tile.getFragment(loop));
    };
    for (unsigned across : llvm::seq_inclusive(
             0U, std::min(warpBits, countUsefulBits(product.columns)))) {
      unsigned down =
          std::min(warpBits - across, countUsefulBits(product.rows));
      ThreadLayouts layouts(tile.getNumLoops());
      layouts[product.rows].add(0, 2, 3).add(4, kLaneBits, down);
      layouts[product.columns].add(1, 0, 2).add(3, kLaneBits + down, across);
      layouts[product.inner].add(1, 0, 2);
      double cost = prices.price(tile, instructions, layouts);
      if (cost < least)
        std::tie(tile.layouts, best, least) = std::tie(layouts, product, cost);
    }
  }
  tile.product = best;
}

double Chooser::run() {
  SmallVector<std::pair<double, Tile *>> order;
  for (Tile &tile : kernel.tiles) {
    Counts lengths = countOwn(tile, ThreadLayouts(tile.getNumLoops()));
    double work = InstructionCount(tile).evaluate(lengths) +
                  countPoints(lengths, tile.graph.getAllLoops());
    // Of two equal products, the one with more results has more to lose.
    if (!tile.product)
      work *= 1 + (std::log2(countPoints(lengths, ~tile.reduced)) / 100);
    // Tensor cores leave the least choice, and copies can adapt to anything.
    work *= tile.isCopy ? 1e-6 : tile.frequency;
    order.emplace_back(tile.product ? -1e6 * work : -work, &tile);
  }
  llvm::stable_sort(order, llvm::less_first());
  for (Tile *tile : llvm::make_second_range(order)) {
    if (tile->product)
      chooseProduct(*tile);
    else
      choosePlain(*tile);
    prices.commit(*tile);
  }

  prices.settle();

  double time = 0;
  for (const Tile &tile : kernel.tiles)
    time += tile.frequency *
            prices.price(tile, InstructionCount(tile), tile.layouts);
  return time;
}

/// The time of a task on a multiprocessor that runs as many at once as it can.
static double estimateTime(Kernel &kernel, unsigned threadBits,
                           const Target &target) {
  // The threads that keep a multiprocessor busy, and the registers that each
  // takes beside its tiles.
  constexpr double kBusyThreads = 384, kOtherRegisters = 48;
  constexpr double kStartCost = 30;
  Chooser chooser(kernel, threadBits);
  double time = kStartCost + chooser.run();

  double threads = 1 << threadBits, shared = 1, tasks = 1;
  for (const Scratch &scratch : kernel.scratch) {
    auto bytes = static_cast<double>(getStorageBytes(scratch.element));
    for (const Scratch::Dimension &dimension : scratch.dimensions)
      bytes *= static_cast<double>(dimension.allocated);
    shared += scratch.home == Home::Registers ? 0 : 2 * bytes;
  }
  for (int64_t count : kernel.tasks.getStaticUpperBound())
    tasks *= ShapedType::isDynamic(count) ? 1024 : static_cast<double>(count);
  double blocks =
      std::min({Target::kGpuBlocks, tasks / static_cast<double>(target.cores),
                static_cast<double>(target.sharedMemoryBytes) / shared,
                Target::kGpuRegisters / threads /
                    (countLiveRegisters(kernel) + kOtherRegisters)});
  return time * std::max(threads, kBusyThreads / std::max(blocks, 1.0));
}

void simt::chooseThreadLayouts(Kernel &kernel, const Target &target) {
  unsigned best = 0;
  double least = HUGE_VAL;
  // Blocks of 128 threads divide evenly between a multiprocessor's schedulers,
  // so another size has to gain something real.
  for (unsigned threadBits : {7, 8, 6, 5}) {
    double time = estimateTime(kernel, threadBits, target);
    if (best == 0 || time < 0.93 * least)
      std::tie(best, least) = std::tie(threadBits, time);
  }
  Chooser(kernel, best).run();
}
