//===- InstructionCount.cpp - A thread's instructions for a tile ----------===//

#include "InstructionCount.h"

#include "unmat/Analysis/OpCosts.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::simt;

Counts simt::countOwn(const Tile &tile, ArrayRef<ThreadLayout> layouts) {
  Counts counts;
  for (auto [loop, layout] : llvm::enumerate(layouts))
    counts.push_back(layout.countOwn(tile.getLength(loop)));
  return counts;
}

double simt::countPoints(ArrayRef<int64_t> counts, LoopSet loops) {
  double points = 1;
  for (size_t loop = 0; loop < counts.size(); ++loop)
    if (loops & only(loop))
      points *= static_cast<double>(counts[loop]);
  return points;
}

static double countInstructions(const Node &node) {
  if (node.kind == Node::Kind::Select || node.kind == Node::Kind::Check)
    return 1;
  return node.kind == Node::Kind::Compute ? kGpuOpCosts.of(node.op) : 0;
}

InstructionCount::InstructionCount(const Tile &tile) {
  for (auto [id, node] : llvm::enumerate(tile.graph.nodes)) {
    double instructions = node.uses == 0 ? 0 : ::countInstructions(node);
    // One `mma.sync` covers 16 of a thread's points, in the time of 8
    // instructions, and widens its factors itself.
    if (tile.product && id == tile.graph.outputs[0].next)
      instructions /= 2;
    else if (tile.product && isa_and_present<arith::ExtFOp>(node.op))
      instructions = 0;
    auto *part = llvm::find_if(
        parts, [&](const auto &known) { return known.first == node.loops; });
    if (part == parts.end())
      parts.emplace_back(node.loops, instructions);
    else
      part->second += instructions;
  }
}

double InstructionCount::evaluate(ArrayRef<int64_t> counts) const {
  double total = 0;
  for (auto [loops, instructions] : parts)
    total += instructions * countPoints(counts, loops);
  return total;
}

LoopSet simt::getRegisterLoops(const Tile &tile) {
  LoopSet loops = 0;
  for (const Use &use : tile.reads)
    if (use.isIn(Scratch::Home::Registers))
      loops |= use.access->getLoops();
  for (auto [use, output] : llvm::zip(tile.writes, tile.graph.outputs))
    if (use.isIn(Scratch::Home::Registers))
      loops |= tile.isHeld(output) ? use.access->getLoops()
                                   : tile.graph.getAllLoops();
  // Unrolling an outer loop into an inner one would change the order of steps.
  bool isInside = false;
  for (unsigned loop : tile.listLoops(tile.serial)) {
    isInside |= (loops & only(loop)) && tile.graph.loops[loop].bound > 1;
    if (isInside)
      loops |= only(loop);
  }
  return loops;
}

bool simt::isRightFactor(const Tile &tile, const Use &use) {
  return tile.product && &use != tile.writes.data() &&
         (use.access->getLoops() & only(tile.product->columns));
}
