//===- Prices.h - What a choice of thread layouts costs -------------------===//

#ifndef UNMAT_LIB_CODEGEN_GPU_TILES_PRICES_H
#define UNMAT_LIB_CODEGEN_GPU_TILES_PRICES_H

#include "InstructionCount.h"

namespace mlir::unmat::simt {

/// The most 32-bit registers for one buffer, and for all buffers that are live
/// at once. A thread has 255, and the rest hold operands and addresses.
constexpr int64_t kMaxBufferRegisters = 128, kMaxLiveRegisters = 168;

using ThreadLayouts = SmallVector<ThreadLayout>;

unsigned getThreadMask(ArrayRef<ThreadLayout> layouts);

/// The registers that one element takes.
inline int64_t getWords(Type element) {
  return getStorageBytes(element) > 4 ? 2 : 1;
}

inline auto getUses(const Tile &tile) {
  return llvm::concat<const Use>(tile.reads, tile.writes);
}

/// The loop along which `use` is, or will be, contiguous in memory.
int getFastLoop(const Use &use);
/// The elements that one access of `use` could take along that loop.
int64_t getWidestRun(const Tile &tile, const Use &use);

/// Moves buffers out of registers until those that stay can.
void fitRegisters(Kernel &kernel);
/// The most registers that buffers take at once.
double countLiveRegisters(Kernel &kernel);

/// Prices the layouts of a tile, given those of the tiles that chose before it.
class Prices {
public:
  explicit Prices(Kernel &kernel)
      : axisLayouts(kernel.isReduced.size()), kernel(kernel) {}

  /// The time of one thread, in arithmetic instructions.
  double price(const Tile &tile, const InstructionCount &instructions,
               ArrayRef<ThreadLayout> layouts) const;
  /// Records the layouts that `tile` has chosen.
  void commit(const Tile &tile);
  /// Once all have chosen, sets which buffers are in registers.
  void settle();

  /// For each axis, the layout of the first tile that kept it. Later tiles
  /// prefer that layout, since it lets them share buffers in registers.
  SmallVector<std::optional<ThreadLayout>, 0> axisLayouts;

private:
  /// What the tiles so far have made of a scratch buffer.
  struct Claim {
    ThreadLayouts layouts;
    bool isShared;
    /// What their accesses would cost if the buffer moved to shared memory.
    double costIfShared = 0;
  };

  double priceScratch(const Tile &tile, const Use &use,
                      ArrayRef<ThreadLayout> layouts, double points) const;
  double priceMerges(const Tile &tile, ArrayRef<ThreadLayout> layouts,
                     const Counts &counts) const;

  Kernel &kernel;
  DenseMap<const Scratch *, Claim> claims;
};

} // namespace mlir::unmat::simt

#endif // UNMAT_LIB_CODEGEN_GPU_TILES_PRICES_H
