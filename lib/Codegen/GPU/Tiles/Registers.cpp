//===- Registers.cpp - Keeps what is in registers within bounds -----------===//

#include "Prices.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::simt;
using Home = Scratch::Home;

static bool isLive(const Scratch &scratch, const Tile &tile) {
  Block *block = scratch.buffer.getDefiningOp()->getBlock();
  auto getStep = [&](const Tile *member) {
    return block->findAncestorOpInBlock(*member->op);
  };
  Operation *step = getStep(&tile);
  return step && !step->isBeforeInBlock(getStep(scratch.uses.front().first)) &&
         !getStep(scratch.uses.back().first)->isBeforeInBlock(step);
}

static SmallVector<Scratch *> findLive(Kernel &kernel, const Tile &tile) {
  SmallVector<Scratch *> live;
  for (Scratch &scratch : kernel.scratch)
    if (scratch.home == Home::Registers && isLive(scratch, tile))
      live.push_back(&scratch);
  return live;
}

static int64_t countRegisters(ArrayRef<Scratch *> buffers) {
  int64_t total = 0;
  for (const Scratch *scratch : buffers)
    total += scratch->countOwn() * getWords(scratch->element);
  return total;
}

/// A buffer that has to leave the registers for the sake of `tile`, if any.
static Scratch *findExcess(Kernel &kernel, const Tile &tile) {
  unsigned allThreads = (1U << kernel.threadBits) - 1;
  auto isSmaller = [](const Scratch *lhs, const Scratch *rhs) {
    return lhs->countOwn() < rhs->countOwn();
  };
  SmallVector<Scratch *> used;
  for (const Use &use : getUses(tile))
    if (use.isIn(Home::Registers))
      used.push_back(use.scratch);

  Counts counts = countOwn(tile, tile.layouts);
  LoopSet unrolled = getRegisterLoops(tile);
  bool isBounded = llvm::all_of(tile.listLoops(unrolled), [&](unsigned loop) {
    return tile.graph.loops[loop].bound != kUnbounded;
  });
  for (unsigned loop : tile.listLoops(~unrolled))
    counts[loop] = tile.layouts[loop].countOwn(tile.getFragment(loop));
  if (!isBounded || (!used.empty() && InstructionCount(tile).evaluate(counts) +
                                              countPoints(counts, unrolled) >
                                          kMaxInstructions))
    return *llvm::max_element(used, isSmaller);

  // Of the threads that do the same work only one updates memory, and the
  // others cannot know what it held.
  for (auto [use, output] : llvm::zip(tile.writes, tile.graph.outputs)) {
    if (use.isIn(Home::Registers) || output.accumulates ||
        tile.graph.nodes[output.carried].uses == 0 ||
        tile.getThreadMask(use.access->getLoops()) == allThreads)
      continue;
    for (const Use &other : tile.writes)
      if (other.isIn(Home::Registers))
        return other.scratch;
  }

  SmallVector<Scratch *> live = findLive(kernel, tile);
  return countRegisters(live) > kMaxLiveRegisters
             ? *llvm::max_element(live, isSmaller)
             : nullptr;
}

void simt::fitRegisters(Kernel &kernel) {
  for (bool changed = true; changed;) {
    changed = false;
    for (const Tile &tile : kernel.tiles) {
      while (Scratch *excess = findExcess(kernel, tile)) {
        excess->home = Home::Plain;
        changed = true;
      }
    }
  }
}

double simt::countLiveRegisters(Kernel &kernel) {
  int64_t most = 0;
  for (const Tile &tile : kernel.tiles)
    most = std::max(most, countRegisters(findLive(kernel, tile)));
  return static_cast<double>(most);
}
