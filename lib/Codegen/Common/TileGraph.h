//===- TileGraph.h - A linalg tile as loops, addresses and values ---------===//

#ifndef UNMAT_LIB_CODEGEN_COMMON_TILEGRAPH_H
#define UNMAT_LIB_CODEGEN_COMMON_TILEGRAPH_H

#include "View.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::unmat::codegen {

/// One bit for each loop of a tile.
using LoopSet = uint64_t;
constexpr unsigned kMaxLoops = 63;
inline LoopSet only(unsigned loop) { return LoopSet{1} << loop; }

using NodeId = unsigned;

/// offset + sum of strides[l] * (index of loop l) + sum of factor * node.
/// The offset, strides and factors are the same all over the tile.
struct LinearForm {
  struct Term {
    NodeId node;
    Value factor;
  };

  Value offset;
  SmallVector<Value> strides;
  SmallVector<Term> terms;
};

/// An operand, an output, or an op on a memref: they differ in nothing else.
struct Access {
  /// The loops with a stride, or on which a term depends.
  LoopSet getLoops() const { return stridedLoops | termLoops; }

  /// The last loop's indices lie in runs of `width`, which are `stride` apart.
  struct Slab {
    int64_t width, stride;
  };

  Value buffer, base;
  /// Never complex: each part has an access of its own.
  Type element;
  LinearForm position;
  LoopSet stridedLoops = 0, termLoops = 0;
  /// The condition under which a read may happen, if it has one.
  std::optional<NodeId> guard;
  std::optional<Slab> slab;
};

/// One scalar of the body. Branches have become selects and guards.
struct Node {
  enum class Kind : uint8_t {
    Invariant, ///< `value`
    Index,     ///< the index of loop `number`
    Load,      ///< reads access `number`
    Carried,   ///< what output `number` holds so far
    Select,
    Compute, ///< `op` on the operands
    Check,   ///< the `cf.assert` `op` on the operand
  };

  Kind kind;
  /// Never `index` or complex.
  Type type;
  SmallVector<NodeId, 3> operands = {};
  Operation *op = nullptr;
  Value value = nullptr;
  unsigned number = 0;
  /// The loops along which the value may change.
  LoopSet loops = 0;
  /// By outputs and live nodes. A check counts as used.
  unsigned uses = 0;
};

struct Output {
  Access access;
  NodeId carried, next;
  /// The value of a fill that was fused, in place of what memory holds.
  Value initial = nullptr;
  /// Whether `next` is OP(carried, x) for an associative OP, and nothing else
  /// sees either value.
  bool accumulates = false;
  /// Set for a `memref.atomic_rmw`, which merges `next` at every point.
  std::optional<arith::AtomicRMWKind> atomic = std::nullopt;
};

struct TileGraph {
  struct Loop {
    Value size;
    std::optional<int64_t> staticSize;
    int64_t bound;
  };

  LoopSet getAllLoops() const { return only(loops.size()) - 1; }

  SmallVector<Loop> loops;
  /// Those that some output omits.
  LoopSet reducedLoops = 0;
  /// Operands come before their users.
  SmallVector<Node, 0> nodes;
  SmallVector<Access, 0> reads;
  SmallVector<Output, 0> outputs;
};

LogicalResult checkTile(linalg::LinalgOp op);
/// Moves what does not depend on the loops of `tile` before it.
void hoistInvariants(linalg::LinalgOp tile);
/// Makes `copy` a tile.
void replaceCopy(memref::CopyOp copy);

/// The size of each loop of `op`, which works on memrefs.
SmallVector<TileGraph::Loop> getTileLoops(Emitter &b, linalg::LinalgOp op);

/// Describes `op`, and builds what is invariant in it at `b`. `initial` has the
/// fused fill value, or null, for each output.
FailureOr<TileGraph> buildTileGraph(Emitter &b, linalg::LinalgOp op,
                                    ArrayRef<TileGraph::Loop> loops,
                                    ArrayRef<Value> initial);

/// Whether the op by which an output accumulates is a float sum.
bool isFloatSum(Operation *step);
/// The value that such an op leaves unchanged whatever it is merged with.
TypedAttr getIdentity(Operation *step);

/// A Compute node on scalars or vectors, which have register types.
Value emitArithmetic(Emitter &b, const TileGraph &graph, const Node &node,
                     ArrayRef<Value> operands);

/// The position in its buffer of one element of `view`.
Value getOffset(Emitter &b, const View &view, ValueRange indices);

} // namespace mlir::unmat::codegen

#endif // UNMAT_LIB_CODEGEN_COMMON_TILEGRAPH_H
