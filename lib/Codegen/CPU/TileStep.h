//===- TileStep.h - The values of one step of a register tile -------------===//

#ifndef UNMAT_LIB_CODEGEN_CPU_TILESTEP_H
#define UNMAT_LIB_CODEGEN_CPU_TILESTEP_H

#include "Prefetch.h"
#include "StackCopy.h"
#include "VectorMemory.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::unmat::codegen {

/// Which copy of the body, along each loop.
using Copy = SmallVector<int64_t>;

/// What one step covers of a loop.
struct Span {
  Value start;
  /// Copies of the body.
  int64_t width;
  /// For the lane loop, those of the last copy. The others are full.
  Lanes lastLanes;
};

/// Builds the nodes and accesses of a tile inside the loops that are open. Each
/// node is built once for the copies that it depends on, in the outermost loop
/// that can hold it.
class TileStep {
public:
  TileStep(Emitter &b, const Target &target, const TileGraph &graph,
           const RegisterTile &tile);

  /// Opens the next loop of the nest, whose body the emitter is now in.
  void enter(const Span &span);
  void leave() { scopes.pop_back(); }

  /// Whether no open loop is in a remainder.
  bool isFull() const;

  /// The copies along the open `loops`, in the order that they run.
  SmallVector<Copy, 0> getCopies(LoopSet loops) const;
  /// A number for `copy` that ignores all but `loops`.
  int64_t getSlot(const Copy &copy, LoopSet loops) const;
  Lanes getLanes(const Copy &copy) const;

  /// Builds the live nodes of `copy`, given what each output holds: those of
  /// one part, or all.
  void emitBody(const Copy &copy, ArrayRef<Value> carried,
                std::optional<unsigned> part);
  /// Supplies a node that an earlier part built.
  void define(NodeId id, const Copy &copy, Value value);
  /// Builds the nodes that are interleaved, each for all copies in turn.
  void emitInterleaved(std::optional<unsigned> part);
  /// A node that is built, as a vector unless the tile is scalar.
  Value getWide(NodeId id, const Copy &copy);

  /// Asks for each line that the open copies will read later.
  void emitPrefetch(const Prefetch &prefetch);
  /// Asks for each line that they will write.
  void emitPrefetch(const Output &output);

  /// Copies what the open loops read to `buffer`, for later reads to use.
  void copyToStack(const StackCopy &plan, Value buffer);

  /// An output's values for the open copies, by slot.
  using Slots = llvm::SmallMapVector<int64_t, Value, 8>;
  Slots loadAll(const Access &access);
  void storeAll(const Access &access, const Slots &values);

private:
  struct Scope {
    Block *block;
    /// By node and slot.
    DenseMap<std::pair<NodeId, int64_t>, Value> values, splats;
  };

  Scope &moveToScope(LoopSet loops);
  bool isDue(NodeId id, std::optional<unsigned> part) const;
  Value get(NodeId id, const Copy &copy);
  Value getOperand(const Node &user, NodeId id, const Copy &copy);
  Value emitNode(NodeId id, const Copy &copy);
  Value emitIndex(unsigned loop, const Copy &copy);
  Value emitCompute(const Node &node, ArrayRef<Value> operands);
  Value emitCheck(const Node &node, Value holds, const Copy &copy);

  Value emitPointer(const Access &access, const Copy &copy);
  Value emitSlabOffset(const Access::Slab &slab, Value column);
  SmallVector<Copy, 0> getLineStarts(const Access &access) const;
  Value emitStackPointer(int64_t column);
  std::optional<unsigned> getTransposedLoop(const Access &access,
                                            const Copy &copy) const;
  /// The value for `copy`, and for any that came in one block with it.
  Slots load(const Access &access, LoopSet loops, const Copy &copy);
  Value loadOne(const Access &access, const Copy &copy, Value laneGuard);
  Value loadGuarded(const Access &access, const Copy &copy);

  Emitter &b;
  const Target &target;
  const TileGraph &graph;
  const RegisterTile &tile;
  /// By loop.
  SmallVector<Span> spans;
  /// One outside all loops, and one for each that is open.
  SmallVector<Scope> scopes;
  std::optional<StackCopy> stackCopy;
  Value stackBuffer;
};

} // namespace mlir::unmat::codegen

#endif // UNMAT_LIB_CODEGEN_CPU_TILESTEP_H
