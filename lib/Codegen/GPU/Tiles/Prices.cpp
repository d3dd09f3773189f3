//===- Prices.cpp - What a choice of thread layouts costs -----------------===//

#include "Prices.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::simt;
using Home = Scratch::Home;

// In the time of one arithmetic instruction.
static constexpr double kSharedCost = 1.5, kBarrierCost = 40;

unsigned simt::getThreadMask(ArrayRef<ThreadLayout> layouts) {
  unsigned mask = 0;
  for (const ThreadLayout &layout : layouts)
    mask |= layout.getThreadMask();
  return mask;
}

/// How `layouts` share out each dimension of the buffer of `use`.
static ThreadLayouts project(const Use &use, ArrayRef<ThreadLayout> layouts) {
  return llvm::map_to_vector(use.subscripts, [&](Use::Subscript subscript) {
    return subscript.loop == kNoLoop ? ThreadLayout() : layouts[subscript.loop];
  });
}

static double countRegisters(const Scratch &scratch,
                             ArrayRef<ThreadLayout> layouts) {
  auto count = static_cast<double>(getWords(scratch.element));
  for (auto [dimension, layout] : llvm::zip(scratch.dimensions, layouts))
    count *= static_cast<double>(layout.countOwn(dimension.extent));
  return count;
}

int simt::getFastLoop(const Use &use) {
  if (use.subscripts.empty())
    return use.getFastLoop();
  return use.scratch->fast ? use.subscripts[*use.scratch->fast].loop : kNoLoop;
}

int64_t simt::getWidestRun(const Tile &tile, const Use &use) {
  int fast = getFastLoop(use);
  int64_t run = kVectorBytes / getStorageBytes(use.access->element);
  if (!use.subscripts.empty())
    return run;
  run = std::min({run, use.offset.getAlignment(),
                  Amount::of(tile.graph.loops[fast].size).getAlignment()});
  for (auto [loop, stride] : llvm::enumerate(use.strides))
    if (static_cast<int>(loop) != fast)
      run = std::min(run, stride.getAlignment());
  return run;
}

/// The cost of one element of global memory, by how much of what a warp fetches
/// at once is contiguous.
static double priceGlobal(const Tile &tile, const Use &use,
                          ArrayRef<ThreadLayout> layouts) {
  constexpr int64_t kLineBytes = 128;
  auto countLanes = [&](unsigned loop) {
    return 1 << llvm::popcount(layouts[loop].getThreadMask() & kLaneMask);
  };
  if (llvm::all_of(tile.listLoops(use.access->getLoops()),
                   [&](unsigned loop) { return countLanes(loop) == 1; }))
    return 3;
  int64_t element = getStorageBytes(use.access->element), run = 1;
  for (bool isWhole = true; isWhole;) {
    const auto *found = llvm::find(use.strides, Amount::of(run));
    if (found == use.strides.end())
      break;
    auto loop = static_cast<unsigned>(found - use.strides.begin());
    int64_t own = layouts[loop].empty() ? 2 * kVectorBytes / element
                                        : layouts[loop].getRun();
    int64_t length = tile.getLength(loop);
    isWhole = length > 1 && own * countLanes(loop) >= length;
    run *= std::min(own * countLanes(loop), length);
  }
  int fast = use.getFastLoop();
  int64_t width = fast == kNoLoop ? 1 : getWidestRun(tile, use);
  if (fast != kNoLoop && !layouts[fast].empty())
    width = std::min(width, layouts[fast].getRun());
  return (4 / static_cast<double>(width)) +
         (static_cast<double>(kLineBytes) /
          static_cast<double>(std::min(run * element, kLineBytes)));
}

static bool mayBeInRegisters(const Tile &tile, const Use &use,
                             ArrayRef<ThreadLayout> layouts) {
  // A factor that is staged in shared memory stays there: reading it with
  // `ldmatrix` costs less than the registers that would hold it.
  bool isStagedFactor = tile.product && use.scratch->fast;
  return use.scratch->isRegular && !isRightFactor(tile, use) &&
         !isStagedFactor &&
         countRegisters(*use.scratch, project(use, layouts)) <=
             kMaxBufferRegisters;
}

double Prices::priceScratch(const Tile &tile, const Use &use,
                            ArrayRef<ThreadLayout> layouts,
                            double points) const {
  ThreadLayouts own = project(use, layouts);
  // A vector for each of up to 8 lanes takes one trip through the banks.
  int lanes = 1 << llvm::popcount(getThreadMask(own) & kLaneMask);
  double each = lanes == 1 ? 0.55 : std::max(lanes / 20.0, 0.7);
  double shared = points * (own.empty() ? kSharedCost : each);
  if (auto found = claims.find(use.scratch); found != claims.end()) {
    const Claim &claim = found->second;
    if (claim.isShared)
      return shared;
    if (claim.layouts == own && mayBeInRegisters(tile, use, layouts))
      return 0;
    return shared + kBarrierCost +
           (claim.costIfShared / std::max(tile.frequency, 1.0));
  }
  if (!mayBeInRegisters(tile, use, layouts))
    return shared;
  for (auto [dimension, layout] : llvm::zip(use.scratch->dimensions, own))
    if (axisLayouts[dimension.axis] && *axisLayouts[dimension.axis] != layout)
      return (2 * shared) + kBarrierCost;
  // If several threads hold the same element in registers, each of them has to
  // compute it.
  return getThreadMask(own) == getThreadMask(layouts) ? 0 : shared;
}

double Prices::priceMerges(const Tile &tile, ArrayRef<ThreadLayout> layouts,
                           const Counts &counts) const {
  unsigned merged = 0;
  double cost = 0;
  for (unsigned loop : llvm::seq(tile.getNumLoops())) {
    unsigned mask = layouts[loop].getThreadMask();
    // Threads that share a ragged loop mask each of its terms.
    std::optional<int64_t> size = tile.graph.loops[loop].staticSize;
    if ((tile.reduced & only(loop)) && mask != 0 && !tile.product &&
        (!size || *size % layouts[loop].getPeriod() != 0))
      cost += countPoints(counts, tile.graph.getAllLoops());
    if (tile.reduced & only(loop))
      merged |= tile.product ? 0 : mask;
    else if (kernel.isReduced[tile.axes[loop]] && mask > kLaneMask &&
             tile.reduced != 0)
      // Another tile reduces this axis, and would have to merge across warps.
      cost +=
          4 * (kBarrierCost + kSharedCost * countPoints(counts, ~tile.reduced));
  }
  double each = 4.0 * llvm::popcount(merged & kLaneMask);
  if (merged > kLaneMask) {
    each += 4.0 * (1 << llvm::popcount(merged & ~kLaneMask));
    cost += 2 * kBarrierCost;
  }
  return cost + (each * countPoints(counts, ~tile.reduced) *
                 static_cast<double>(tile.writes.size()));
}

double Prices::price(const Tile &tile, const InstructionCount &instructions,
                     ArrayRef<ThreadLayout> layouts) const {
  Counts counts = countOwn(tile, layouts);
  double cost =
      instructions.evaluate(counts) + priceMerges(tile, layouts, counts);
  double held = 0;
  for (const Use &use : getUses(tile)) {
    double points = countPoints(counts, use.access->getLoops());
    if (isRightFactor(tile, use))
      points /= 2;
    if (tile.reduced != 0 && (use.access->getLoops() & tile.reduced) == 0)
      held += points * static_cast<double>(getWords(use.access->element));
    cost += use.scratch ? priceScratch(tile, use, layouts, points)
                        : points * priceGlobal(tile, use, layouts);
  }
  // Summing in runs takes a second set of accumulators beside the total's, so
  // the registers spill.
  if (tile.product && tile.product->isInRuns && 2 * held > kMaxLiveRegisters)
    cost *= 2;
  // What is held across a reduction leaves registers for fewer warps.
  return cost * (1 + (std::min(held, 512.0) / 1024));
}

void Prices::commit(const Tile &tile) {
  Counts counts = countOwn(tile, tile.layouts);
  for (const Use &use : getUses(tile)) {
    if (!use.scratch)
      continue;
    ThreadLayouts own = project(use, tile.layouts);
    Claim &claim =
        claims.try_emplace(use.scratch, Claim{own, false}).first->second;
    claim.isShared |=
        claim.layouts != own || !mayBeInRegisters(tile, use, tile.layouts);
    claim.costIfShared += tile.frequency * kSharedCost *
                          countPoints(counts, use.access->getLoops());
  }
  for (auto [loop, layout] : llvm::enumerate(tile.layouts)) {
    bool hasSay =
        !(tile.reduced & only(loop)) || (!layout.empty() && !tile.product);
    if (hasSay && !axisLayouts[tile.axes[loop]])
      axisLayouts[tile.axes[loop]] = layout;
  }
}

void Prices::settle() {
  for (Scratch &scratch : kernel.scratch) {
    auto claim = claims.find(&scratch);
    bool isShared = claim == claims.end() || claim->second.isShared;
    scratch.home = isShared ? Home::Plain : Home::Registers;
    if (!isShared)
      for (auto [dimension, layout] :
           llvm::zip(scratch.dimensions, claim->second.layouts))
        dimension.layout = layout;
  }
  fitRegisters(kernel);
  for (auto &[scratch, claim] : claims)
    claim.isShared = scratch->home != Home::Registers;
}
