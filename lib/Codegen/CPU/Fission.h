//===- Fission.h - Splits a long body into loops that run in turn ---------===//

#ifndef UNMAT_LIB_CODEGEN_CPU_FISSION_H
#define UNMAT_LIB_CODEGEN_CPU_FISSION_H

#include "../Common/TileGraph.h"

namespace mlir::unmat::codegen {

struct RegisterTile;

/// Loop fission. A long chain such as `exp(a . b)` outruns both the registers
/// and the processor's window of pending instructions. So the innermost loop is
/// split into several, one for each *part* of the chain. These take turns on
/// chunks of the loop's range, and values pass from one part to the next on the
/// stack. The bits are the same either way.
struct Fission {
  /// Parts count back from the last, which is 0 and updates the outputs.
  bool computes(NodeId id, unsigned part) const {
    return count == 1 || (computed[id] >> part & 1) != 0;
  }
  bool restores(NodeId id, unsigned part) const {
    return count != 1 && (restored[id] >> part & 1) != 0;
  }

  unsigned count = 1;
  /// Steps of the innermost loop in a chunk.
  int64_t chunk = 0;
  /// For each node, a bit for each part.
  SmallVector<uint8_t, 0> computed, restored;
  /// The nodes that some part restores.
  SmallVector<NodeId> saved;
  /// A long chain of plain operations keeps the processor busy only if its
  /// copies alternate. These nodes are built so, before the others.
  SmallVector<NodeId> interleaved;
  /// The length of that chain, and the most of its values that are live.
  int64_t chainLength = 0, chainValues = 0;
};

Fission planFission(const TileGraph &graph, const RegisterTile &tile);

/// About how many instructions `node` takes for one register.
int64_t countInstructions(const Node &node);
/// Whether `node` becomes a polynomial, with constants of its own.
bool isExpanded(const Node &node);

} // namespace mlir::unmat::codegen

#endif // UNMAT_LIB_CODEGEN_CPU_FISSION_H
