//===- Prices.cpp - What a choice of spreads costs ------------------------===//

#include "Prices.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::simt;
using Home = Scratch::Home;

// In the time of one arithmetic instruction.
static constexpr double kSharedCost = 1.5, kBarrierCost = 40;

unsigned simt::getThreadMask(ArrayRef<Spread> spreads) {
  unsigned mask = 0;
  for (const Spread &spread : spreads)
    mask |= spread.getThreadMask();
  return mask;
}

/// How `spreads` share out each dimension of the buffer of `use`.
static Spreads project(const Use &use, ArrayRef<Spread> spreads) {
  return llvm::map_to_vector(use.subscripts, [&](Use::Subscript subscript) {
    return subscript.loop == kNoLoop ? Spread() : spreads[subscript.loop];
  });
}

static double countRegisters(const Scratch &scratch, ArrayRef<Spread> spreads) {
  auto count = static_cast<double>(getWords(scratch.element));
  for (auto [dimension, spread] : llvm::zip(scratch.dimensions, spreads))
    count *= static_cast<double>(spread.countOwn(dimension.extent));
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
                          ArrayRef<Spread> spreads) {
  constexpr int64_t kLineBytes = 128;
  auto countLanes = [&](unsigned loop) {
    return 1 << llvm::popcount(spreads[loop].getThreadMask() & kLaneMask);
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
    int64_t own = spreads[loop].empty() ? 2 * kVectorBytes / element
                                        : spreads[loop].getRun();
    int64_t length = tile.getLength(loop);
    isWhole = length > 1 && own * countLanes(loop) >= length;
    run *= std::min(own * countLanes(loop), length);
  }
  int fast = use.getFastLoop();
  int64_t width = fast == kNoLoop ? 1 : getWidestRun(tile, use);
  if (fast != kNoLoop && !spreads[fast].empty())
    width = std::min(width, spreads[fast].getRun());
  return (4 / static_cast<double>(width)) +
         (static_cast<double>(kLineBytes) /
          static_cast<double>(std::min(run * element, kLineBytes)));
}

static bool mayBeInRegisters(const Tile &tile, const Use &use,
                             ArrayRef<Spread> spreads) {
  // `ldmatrix` takes a staged factor for less than its registers are worth.
  bool isStagedFactor = tile.product && use.scratch->fast;
  return use.scratch->isRegular && !isRightFactor(tile, use) &&
         !isStagedFactor &&
         countRegisters(*use.scratch, project(use, spreads)) <=
             kMaxBufferRegisters;
}

double Prices::priceScratch(const Tile &tile, const Use &use,
                            ArrayRef<Spread> spreads, double points) const {
  Spreads own = project(use, spreads);
  // A vector for each of up to 8 lanes takes one trip through the banks.
  int lanes = 1 << llvm::popcount(getThreadMask(own) & kLaneMask);
  double each = lanes == 1 ? 0.55 : std::max(lanes / 20.0, 0.7);
  double shared = points * (own.empty() ? kSharedCost : each);
  if (auto found = claims.find(use.scratch); found != claims.end()) {
    const Claim &claim = found->second;
    if (claim.isShared)
      return shared;
    if (claim.spreads == own && mayBeInRegisters(tile, use, spreads))
      return 0;
    return shared + kBarrierCost +
           (claim.stake / std::max(tile.frequency, 1.0));
  }
  if (!mayBeInRegisters(tile, use, spreads))
    return shared;
  for (auto [dimension, spread] : llvm::zip(use.scratch->dimensions, own))
    if (habits[dimension.axis] && *habits[dimension.axis] != spread)
      return (2 * shared) + kBarrierCost;
  // Each of the threads that share an element would have to make it.
  return getThreadMask(own) == getThreadMask(spreads) ? 0 : shared;
}

double Prices::priceMerges(const Tile &tile, ArrayRef<Spread> spreads,
                           const Counts &counts) const {
  unsigned merged = 0;
  double cost = 0;
  for (unsigned loop : llvm::seq(tile.getNumLoops())) {
    unsigned mask = spreads[loop].getThreadMask();
    // Threads that share a ragged loop mask each of its terms.
    std::optional<int64_t> size = tile.graph.loops[loop].staticSize;
    if ((tile.reduced & only(loop)) && mask != 0 && !tile.product &&
        (!size || *size % spreads[loop].getPeriod() != 0))
      cost += countPoints(counts, tile.graph.getAllLoops());
    if (tile.reduced & only(loop))
      merged |= tile.product ? 0 : mask;
    else if (kernel.isReduced[tile.axes[loop]] && mask > kLaneMask &&
             tile.reduced != 0)
      // Whichever tile reduces it would need it from other warps.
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

double Prices::price(const Tile &tile, const Effort &effort,
                     ArrayRef<Spread> spreads) const {
  Counts counts = countOwn(tile, spreads);
  double cost =
      effort.countInstructions(counts) + priceMerges(tile, spreads, counts);
  double held = 0;
  for (const Use &use : getUses(tile)) {
    double points = countPoints(counts, use.access->getLoops());
    if (isRightFactor(tile, use))
      points /= 2;
    if (tile.reduced != 0 && (use.access->getLoops() & tile.reduced) == 0)
      held += points * static_cast<double>(getWords(use.access->element));
    cost += use.scratch ? priceScratch(tile, use, spreads, points)
                        : points * priceGlobal(tile, use, spreads);
  }
  // A run has fragments of its own beside those of the sum, which then spill.
  if (tile.product && tile.product->isInRuns && 2 * held > kMaxLiveRegisters)
    cost *= 2;
  // What is held across a reduction leaves registers for fewer warps.
  return cost * (1 + (std::min(held, 512.0) / 1024));
}

void Prices::commit(const Tile &tile) {
  Counts counts = countOwn(tile, tile.spreads);
  for (const Use &use : getUses(tile)) {
    if (!use.scratch)
      continue;
    Spreads own = project(use, tile.spreads);
    Claim &claim =
        claims.try_emplace(use.scratch, Claim{own, false}).first->second;
    claim.isShared |=
        claim.spreads != own || !mayBeInRegisters(tile, use, tile.spreads);
    claim.stake += tile.frequency * kSharedCost *
                   countPoints(counts, use.access->getLoops());
  }
  for (auto [loop, spread] : llvm::enumerate(tile.spreads)) {
    bool hasSay =
        !(tile.reduced & only(loop)) || (!spread.empty() && !tile.product);
    if (hasSay && !habits[tile.axes[loop]])
      habits[tile.axes[loop]] = spread;
  }
}

void Prices::settle() {
  for (Scratch &scratch : kernel.scratch) {
    auto claim = claims.find(&scratch);
    bool isShared = claim == claims.end() || claim->second.isShared;
    scratch.home = isShared ? Home::Plain : Home::Registers;
    if (!isShared)
      for (auto [dimension, spread] :
           llvm::zip(scratch.dimensions, claim->second.spreads))
        dimension.spread = spread;
  }
  fitRegisters(kernel);
  for (auto &[scratch, claim] : claims)
    claim.isShared = scratch->home != Home::Registers;
}
