//===- HostGraph.h - Questions about a host's graph -----------------------===//

#ifndef UNMAT_PARTITION_HOSTGRAPH_H
#define UNMAT_PARTITION_HOSTGRAPH_H

#include "unmat/Analysis/Target.h"
#include "unmat/Partition/Definitions.h"

namespace mlir::unmat {

/// An opaque op with no marks.
HostOp createHostOp(OpBuilder &builder, Location loc, StringRef label,
                    ValueRange operands, TypeRange results, HostTrait traits);

// These take any op. The graph's terminator has no traits and no marks.

/// Whether `op` has any of `traits`.
bool is(Operation *op, HostTrait traits);
/// Whether `op` has any of `marks`.
bool isMarked(Operation *op, HostMark marks);
void setMarks(Operation *op, HostMark marks, bool value = true);

inline bool isView(Operation *op) { return is(op, HostTrait::View); }
inline bool isLarge(Operation *op) { return isMarked(op, HostMark::Large); }
inline bool isRecomputed(Operation *op) {
  return isMarked(op, HostMark::Recomputed);
}

/// Whether `op` is composite, but the host has a good kernel for it whole.
inline bool hasOwnKernel(Operation *op) {
  return is(op, HostTrait::Tuned | HostTrait::Streaming);
}

/// Whether `op` may be moved, repeated, or dropped if nothing reads it.
bool isMovable(Operation *op);

/// 0 for a value that is no tensor.
double countElements(Value value);
/// The elements of its largest result.
double countElements(Operation *op);
/// Its elements, less those that a stride of 0 repeats.
double countDistinct(Value value);
double countBytes(Value value);
double sumBytes(ValueRange values);
inline double countBytes(Operation *op) { return sumBytes(op->getResults()); }

/// The value that owns the memory of `value`.
Value getBase(Value value);
/// The operands that are tensors.
SmallVector<Value> getTensorOperands(Operation *op);
/// The ops that define the operands of `op`.
SmallVector<Operation *> getProducers(Operation *op);
/// Puts `ops`, which are of one graph, in its order.
void sortInOrder(MutableArrayRef<Operation *> ops);

/// A graph, with what its ops mean and where they would run.
struct HostGraph {
  HostGraph withOp(GraphOp other) const {
    return {other,     definitions, target,     takesEverything,
            hostFuses, isSlab,      hostIsDense};
  }

  /// Its host ops, and then its terminator.
  SmallVector<Operation *> getOps() const;
  Operation *getTerminator() const;

  /// Whether a region may hold `op`.
  bool canTake(Operation *op) const {
    return definitions.lookUp(op) != nullptr;
  }
  /// Those of an opaque op are the defaults.
  const Definition &getFacts(Operation *op) const;
  bool isProduct(Operation *op) const { return getFacts(op).isProduct; }
  /// Whether `op` is a product that the host's library runs on matrix tiles,
  /// several times as fast as a region would.
  bool isForMatrixTiles(Operation *op) const;

  /// The users of `op`, through the views that a region may hold.
  SmallVector<Operation *> getReaders(Operation *op) const;
  /// The inputs that some op of the graph, or the host, overwrites.
  DenseSet<Value> findOverwritten() const;

  /// The ops of at least `leastElements` that are *reduced away*: in their own
  /// half of the graph, every path from them soon ends in a far smaller value.
  /// A path may pass through `products` products or tuned ops, and ends at the
  /// next.
  DenseSet<Operation *> findReducedAway(double leastElements,
                                        unsigned products = 0) const;

  GraphOp op;
  Definitions &definitions;
  const Target &target;
  /// For tests: compile every op that has a definition, whatever that gains.
  bool takesEverything = false;
  /// Whether the host fuses pointwise ops and reductions by itself.
  bool hostFuses = false;
  /// Whether it runs once for each of many slabs.
  bool isSlab = false;
  /// Whether the host's arrays have no strides, so that it copies to transpose.
  bool hostIsDense = false;
};

} // namespace mlir::unmat

#endif // UNMAT_PARTITION_HOSTGRAPH_H
