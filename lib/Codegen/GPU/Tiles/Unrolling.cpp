//===- Unrolling.cpp - Chooses how much of each loop one step covers ------===//

#include "InstructionCount.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::simt;

namespace {

class Unroller {
public:
  explicit Unroller(Tile &tile) : tile(tile), instructions(tile) {}

  void run() {
    LoopSet whole = getRegisterLoops(tile);
    for (unsigned loop : llvm::seq(tile.getNumLoops()))
      tile.spans.push_back(whole & only(loop) ? getWholeSpan(loop)
                                              : getLeastSpan(loop));
    while (grow())
      ;
  }

private:
  /// Bounds on what is unrolled by choice.
  static constexpr double kMaxStep = 1024, kMaxHeld = 64, kMaxLoaded = 64;

  int64_t getLeastSpan(unsigned loop) const {
    return std::max(tile.layouts[loop].getPeriod(), tile.getLeastStep(loop));
  }

  int64_t getWholeSpan(unsigned loop) const {
    int64_t bound = tile.graph.loops[loop].bound;
    return bound == kUnbounded
               ? kUnbounded
               : static_cast<int64_t>(llvm::alignTo(bound, getLeastSpan(loop)));
  }

  /// The next span that divides the loop, or that leaves single steps over.
  std::optional<int64_t> getNextSpan(unsigned loop) const {
    int64_t span = tile.spans[loop], whole = getWholeSpan(loop);
    if (span >= whole)
      return std::nullopt;
    LoopSet inside = tile.serial & ~(only(loop + 1) - 1);
    if ((tile.serial & only(loop)) &&
        !llvm::all_of(tile.listLoops(inside),
                      [&](unsigned inner) { return tile.isWhole(inner); }))
      return std::nullopt;
    bool mayLeaveSteps = (tile.reduced & only(loop)) && 2 * span < whole &&
                         tile.layouts[loop].empty();
    if (whole == kUnbounded || whole % (2 * span) == 0 || mayLeaveSteps)
      return 2 * span;
    return whole;
  }

  /// The time for each point, or nothing if the step is too large.
  std::optional<double> price() const {
    constexpr double kLoopCost = 6, kLatency = 200;
    Counts counts;
    for (auto [loop, span] : llvm::enumerate(tile.spans))
      counts.push_back(tile.layouts[loop].countOwn(
          tile.isWhole(loop) ? tile.getLength(loop) : span));
    double size = instructions.evaluate(counts), loaded = 0, held = 0;
    double cost = size + kLoopCost;
    for (const Use &use : llvm::concat<Use>(tile.reads, tile.writes)) {
      if (use.isIn(Scratch::Home::Registers))
        continue;
      double points = countPoints(counts, use.access->getLoops());
      int64_t bytes = getStorageBytes(use.access->element);
      int fast = use.getFastLoop();
      int64_t width =
          fast == kNoLoop ? 1 : std::min(counts[fast], kVectorBytes / bytes);
      size += points / static_cast<double>(width);
      cost += 4 * points / static_cast<double>(width);
      if (&use >= tile.reads.begin() && &use < tile.reads.end()) {
        // A guarded load holds its own condition and address too.
        if (!use.scratch && !tile.isCopy)
          loaded +=
              points * ((bytes > 4 ? 2 : 1) + (use.access->guard ? 1 : 0));
      } else if (tile.reduced != 0) {
        held += points * (bytes > 4 ? 2 : 1);
      }
    }
    if (size > kMaxStep || held > kMaxHeld || loaded > kMaxLoaded)
      return std::nullopt;
    // The loads of one step wait for memory together.
    if (loaded > 0 || tile.isCopy)
      cost += kLatency;
    return cost / countPoints(counts, tile.graph.getAllLoops());
  }

  bool grow() {
    std::optional<double> now = price();
    if (!now)
      return false;
    std::optional<std::pair<unsigned, int64_t>> best;
    double least = 0.985 * *now;
    for (unsigned loop : llvm::reverse(llvm::seq(tile.getNumLoops()))) {
      std::optional<int64_t> span = getNextSpan(loop);
      if (!span)
        continue;
      int64_t before = std::exchange(tile.spans[loop], *span);
      std::optional<double> cost = price();
      tile.spans[loop] = before;
      if (cost && *cost < least) {
        least = *cost;
        best = {loop, *span};
      }
    }
    if (best)
      tile.spans[best->first] = best->second;
    return best.has_value();
  }

  Tile &tile;
  InstructionCount instructions;
};

} // namespace

void simt::chooseUnrolling(Tile &tile) { Unroller(tile).run(); }
