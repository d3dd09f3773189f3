//===- Fission.cpp - Splits a long body into loops that run in turn -------===//

#include "Fission.h"

#include "RegisterTile.h"
#include "unmat/Analysis/OpCosts.h"
#include "llvm/ADT/BitVector.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::codegen;

constexpr unsigned kMaxParts = 4;
/// Instructions in a row that make a part worth its store and load.
constexpr int64_t kMinChain = 4;
/// Plain instructions in a row that fill the window of pending ones.
constexpr int64_t kLongChain = 8;
constexpr int64_t kMaxChunk = 32, kMinChunk = 8;
/// The most stack that one tile op saves values in: a small part of the
/// first-level cache.
constexpr int64_t kMaxBytes = 8192;

bool codegen::isExpanded(const Node &node) {
  return node.op && isExpandedFunction(node.op);
}

int64_t codegen::countInstructions(const Node &node) {
  if (!node.op)
    return node.kind == Node::Kind::Select || node.kind == Node::Kind::Index;
  return static_cast<int64_t>(kCpuOpCosts.of(node.op));
}

/// For each node, the longest chain of instructions in the innermost loop that
/// ends in it, or nothing if it needs what an output holds.
static SmallVector<std::optional<int64_t>>
measureChains(const TileGraph &graph, LoopSet innermost, bool onlyPlain) {
  SmallVector<std::optional<int64_t>> chains;
  for (const Node &node : graph.nodes) {
    int64_t longest = 0;
    bool isFree = node.kind != Node::Kind::Carried;
    for (NodeId operand : node.operands) {
      isFree &= chains[operand].has_value();
      longest = std::max(longest, chains[operand].value_or(0));
    }
    if (node.loops & innermost)
      longest =
          onlyPlain && isExpanded(node) ? 0 : longest + countInstructions(node);
    chains.push_back(isFree ? std::optional(longest) : std::nullopt);
  }
  return chains;
}

static Fission cutChains(const TileGraph &graph, const RegisterTile &tile) {
  unsigned loop = tile.nest.back();
  int64_t steps =
      graph.loops[loop].bound / (tile.unroll[loop] * tile.getStep(loop));
  if (steps < 2 * kMinChunk)
    return {};
  // Scalars and plain loads cost no more to repeat than to restore.
  auto isWorthSaving = [&](const Node &node) {
    return (node.loops & only(loop)) && (node.loops & tile.laneLoop) &&
           !node.operands.empty();
  };
  SmallVector<std::optional<int64_t>> chains =
      measureChains(graph, only(loop), /*onlyPlain=*/false);

  Fission fission;
  fission.computed.resize(graph.nodes.size());
  fission.restored.resize(graph.nodes.size());
  for (const Output &output : graph.outputs)
    fission.computed[output.next] = 1;
  int64_t bytes = 0;
  for (NodeId id : llvm::reverse(llvm::seq<NodeId>(graph.nodes.size()))) {
    const Node &node = graph.nodes[id];
    uint8_t &needed = fission.computed[id];
    needed |= node.kind == Node::Kind::Check ? 1 : 0;
    if (isWorthSaving(node) && llvm::popcount(needed) > 1) {
      fission.restored[id] = needed - llvm::bit_floor(needed);
      needed = llvm::bit_floor(needed);
      fission.saved.push_back(id);
      fission.count =
          std::max<unsigned>(fission.count, llvm::bit_width(needed));
      bytes += getStorageBytes(node.type) * tile.lanes *
               tile.countCopies(node.loops);
    }
    for (NodeId operand : node.operands) {
      bool startsPart = isExpanded(node) && chains[operand] >= kMinChain &&
                        isWorthSaving(graph.nodes[operand]) &&
                        needed < (1 << (kMaxParts - 1));
      fission.computed[operand] |= startsPart ? needed | needed << 1 : needed;
    }
  }
  if (bytes == 0 || bytes * kMinChunk > kMaxBytes)
    return {};
  fission.chunk = std::min(kMaxChunk, kMaxBytes / bytes);
  return fission;
}

/// The polynomials of the innermost loop that need no output, and what they
/// read.
static SmallVector<NodeId>
findPolynomials(const TileGraph &graph, LoopSet innermost,
                ArrayRef<std::optional<int64_t>> chains) {
  BitVector isNeeded(graph.nodes.size());
  for (NodeId id : llvm::reverse(llvm::seq<NodeId>(graph.nodes.size()))) {
    const Node &node = graph.nodes[id];
    if (isExpanded(node) && chains[id] && node.uses != 0 &&
        (node.loops & innermost))
      isNeeded.set(id);
    if (isNeeded[id])
      for (NodeId operand : node.operands)
        isNeeded.set(operand);
  }
  return llvm::to_vector_of<NodeId>(isNeeded.set_bits());
}

static void interleaveChains(const TileGraph &graph, const RegisterTile &tile,
                             Fission &fission) {
  LoopSet innermost = only(tile.nest.back());
  SmallVector<std::optional<int64_t>> chains =
      measureChains(graph, innermost, /*onlyPlain=*/true);
  int64_t longest = llvm::max_element(chains)->value_or(0);
  if (longest < kLongChain) {
    fission.interleaved = findPolynomials(graph, innermost, chains);
    return;
  }
  fission.chainLength = longest;
  SmallVector<unsigned> usesLeft(graph.nodes.size(), 0);
  int64_t live = 0;
  for (auto [id, node] : llvm::enumerate(graph.nodes)) {
    if (!chains[id] || node.uses == 0 || node.operands.empty())
      continue;
    fission.interleaved.push_back(id);
    for (NodeId operand : node.operands)
      if (usesLeft[operand] != 0 && --usesLeft[operand] == 0)
        --live;
    if (node.loops & innermost) {
      usesLeft[id] = node.uses;
      fission.chainValues = std::max(fission.chainValues, ++live);
    }
  }
}

Fission codegen::planFission(const TileGraph &graph, const RegisterTile &tile) {
  if (!tile.laneLoop)
    return {};
  Fission fission = cutChains(graph, tile);
  interleaveChains(graph, tile, fission);
  return fission;
}
