//===- Kernel.h - One kernel's tiles and buffers, and the choices made ----===//

#ifndef UNMAT_LIB_CODEGEN_GPU_TILES_KERNEL_H
#define UNMAT_LIB_CODEGEN_GPU_TILES_KERNEL_H

#include "../../Common/TileGraph.h"
#include "ThreadLayout.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <deque>

namespace mlir::unmat::simt {

/// The widest access, and the alignment of every buffer.
constexpr int64_t kVectorBytes = 16;
/// At the start of shared memory, for merges across warps.
constexpr int64_t kExchangeBytes = 2048;
constexpr int kNoLoop = -1;

struct Tile;
struct Use;

/// A buffer that lives within one task.
struct Scratch {
  enum class Home : uint8_t {
    /// In shared memory, laid out as it was allocated.
    Plain,
    /// In shared memory, with room for what threads do beyond a ragged edge.
    Padded,
    Registers,
  };

  struct Dimension {
    int64_t allocated;
    /// The most that is used.
    int64_t extent = 1;
    unsigned axis = 0;
    /// In registers.
    ThreadLayout layout = {};
  };

  /// The elements that each thread holds, were they in registers.
  int64_t countOwn() const;

  Value buffer;
  Type element;
  SmallVector<Dimension> dimensions = {};
  SmallVector<std::pair<Tile *, Use *>> uses = {};
  /// Whether each dimension is only ever indexed by one loop or a constant,
  /// which leaves its memory layout free.
  bool isRegular = true;
  /// The dimension that should be contiguous, if the source of a copy says so.
  std::optional<unsigned> fast = std::nullopt;

  Home home = Home::Plain;
  /// In shared memory. A buffer that is fetched ahead takes `bytes` twice.
  int64_t offset = 0, bytes = 0;
  bool isFetchedAhead = false;
};

/// A constant, or else a value that is the same all over a tile.
struct Amount {
  static Amount of(Value value);
  static Amount of(int64_t constant) { return {nullptr, constant}; }
  bool isZero() const { return !value && constant == 0; }
  bool operator==(const Amount &other) const = default;
  /// A power of two that divides it, and is at most 64.
  int64_t getAlignment() const;

  Value value;
  int64_t constant = 0;
};

/// An access of a tile, and where it really goes.
struct Use {
  /// How a regular scratch buffer's dimension is indexed.
  struct Subscript {
    int loop = kNoLoop;
    int64_t constant = 0;
  };

  bool isIn(Scratch::Home home) const {
    return scratch && scratch->home == home;
  }
  /// The loop along which it is contiguous.
  int getFastLoop() const;

  const Access *access;
  Value buffer;
  /// Null in global memory.
  Scratch *scratch = nullptr;
  SmallVector<Subscript> subscripts = {};
  /// In elements, with a stride for each loop.
  Amount offset = {};
  SmallVector<Amount> strides = {};
};

/// A tile that tensor cores compute: rows * inner times inner * columns.
struct Product {
  /// What the factors are rounded to.
  Type type;
  /// The factors, before they were widened.
  NodeId lhs, rhs;
  unsigned rows, columns, inner;
  /// See kInRunsMark.
  bool isInRuns;
};

/// One linalg op.
struct Tile {
  unsigned getNumLoops() const { return graph.loops.size(); }
  SmallVector<unsigned> listLoops(LoopSet loops) const;
  /// The most indices of `loop` that matter, rounded up to whole fragments.
  int64_t getLength(unsigned loop) const;
  /// The side of a fragment along `loop`, which is 1 without tensor cores.
  int64_t getFragment(unsigned loop) const;
  /// The fewest indices of `loop` that one unrolled step may cover.
  int64_t getLeastStep(unsigned loop) const;
  /// Whether `output` can stay in registers across all the reduced loops.
  bool isHeld(const Output &output) const {
    return reduced != 0 && (output.access.getLoops() & reduced) == 0;
  }
  bool isWhole(unsigned loop) const {
    return spans[loop] >= graph.loops[loop].bound;
  }
  unsigned getThreadMask(LoopSet loops) const;

  linalg::LinalgOp op;
  TileGraph graph;
  /// One for each read and each output of the graph.
  SmallVector<Use, 0> reads = {}, writes = {};
  /// Loops that meet in a scratch buffer have the same axis.
  SmallVector<unsigned> axes = {};
  LoopSet reduced = 0;
  /// The loops whose steps one thread must take, in order.
  LoopSet serial = 0;
  bool isInOrder = false;
  /// Whether it only moves read-only global memory to scratch.
  bool isCopy = false;
  /// How it merges its one output into memory, if atomically.
  std::optional<LLVM::AtomicBinOp> atomic = std::nullopt;
  std::optional<Product> product = std::nullopt;
  /// How often a task is likely to run it.
  double frequency = 1;

  /// For each loop.
  SmallVector<ThreadLayout> layouts = {};
  /// The indices that one unrolled step of each loop covers, over all threads.
  SmallVector<int64_t> spans = {};
};

/// A sweep whose copies run one step ahead of the tiles that read them.
struct Pipeline {
  /// The branch that skips masked steps, if the copies are in one.
  scf::IfOp branch;
  SmallVector<const Tile *> copies;
};

struct Kernel {
  /// Describes `tasks`, and builds what is invariant in each tile before it.
  LogicalResult analyze(scf::ForallOp tasks);

  scf::ForallOp tasks;
  /// In program order.
  std::deque<Tile> tiles;
  std::deque<Scratch> scratch;
  DenseMap<Operation *, Tile *> tileOfOp;
  DenseMap<Value, Scratch *> scratchOfBuffer;
  DenseSet<Value> written;
  /// For a `memref.load` of scratch outside any tile, in elements.
  DenseMap<Operation *, Value> offsetOfLoad;
  /// For each axis, whether some tile would rather have it within one warp:
  /// one that reduces a whole tile along it, or a product for tensor cores.
  SmallVector<bool> isReduced;

  /// A block has 2 ** threadBits threads.
  unsigned threadBits = kLaneBits;
  int64_t sharedBytes = 0;
  DenseMap<Operation *, Pipeline> pipelines;
};

// The choices, in the order that they are made.

/// Sets the size of a block, the thread layouts and what stays in registers.
void chooseThreadLayouts(Kernel &kernel, const Target &target);
/// Lays out the other scratch, and finds the sweeps to fetch ahead in.
LogicalResult placeInSharedMemory(Kernel &kernel, const Target &target);
/// Sets the spans.
void chooseUnrolling(Tile &tile);

/// The ops that a barrier goes before, and whether it first waits for copies.
using Barriers = DenseMap<Operation *, bool>;
Barriers placeBarriers(const Kernel &kernel);

/// Builds the `gpu.launch` before the tasks.
LogicalResult emitLaunch(const Kernel &kernel);

} // namespace mlir::unmat::simt

#endif // UNMAT_LIB_CODEGEN_GPU_TILES_KERNEL_H
