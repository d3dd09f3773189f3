//===- Pressure.cpp - Many medium values at once --------------------------===//

#include "Pressure.h"

#include "Policy.h"
#include "unmat/Planning/Cost.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::unmat;

Pressure::Pressure(const HostGraph &graph) : graph(graph) {
  auto isMember = [&](Operation *op) {
    return graph.canTake(op) && (isLarge(op) || !graph.isProduct(op) ||
                                 llvm::any_of(getProducers(op), isLarge));
  };
  for (Operation *start : graph.getOps()) {
    if (!isLarge(start) || isView(start) || clusterOf.contains(start))
      continue;
    SetVector<Operation *> members;
    members.insert(start);
    SetVector<Value> boundary;
    for (size_t next = 0; next < members.size(); ++next) {
      Operation *op = members[next];
      clusterOf[op] = clusters.size();
      auto visit = [&](Operation *neighbour, Value shared) {
        if (isMember(neighbour))
          members.insert(neighbour);
        else if (Value base = getBase(shared);
                 !isRecomputed(base.getDefiningOp()))
          boundary.insert(base);
      };
      for (Value operand : op->getOperands())
        visit(operand.getDefiningOp(), operand);
      for (OpOperand &use : op->getUses())
        visit(use.getOwner(), use.get());
    }
    double bytes = 0;
    for (Value value : boundary)
      bytes += countBytes(value);
    clusters.push_back(
        {llvm::to_vector(members), kProcessBytes / 2 + 2 * bytes});
  }
}

void Pressure::add(const Half &half, const HeldValues &held) {
  DenseMap<Value, size_t> avoidable;
  std::vector<double> totals(clusters.size());
  for (const HeldValue &each : held.values) {
    Operation *op = half.originals.at(each.value.getDefiningOp());
    auto found = clusterOf.find(op);
    if (found != clusterOf.end() &&
        llvm::all_of(graph.getReaders(op), [&](Operation *reader) {
          return graph.canTake(reader) || reader == graph.getTerminator();
        })) {
      avoidable[each.value] = found->second;
      totals[found->second] += countBytes(each.value);
    }
  }
  for (auto [number, cluster] : llvm::enumerate(clusters))
    if (totals[number] > cluster.allowedBytes)
      cluster.storesTooMuch |= held.getPeakBytes([&](Value value) {
        return avoidable.lookup_or(value, clusters.size()) == number;
      }) > cluster.allowedBytes;
}

DenseSet<Operation *> Pressure::findOpsToRecompute() const {
  DenseSet<Operation *> ops;
  for (const Cluster &cluster : clusters)
    for (Operation *op : cluster.ops)
      if (cluster.storesTooMuch && graph.getFacts(op).terms < 2 &&
          !graph.isProduct(op) &&
          countBytes(op) * policy::kStoredShares[1] > cluster.allowedBytes)
        ops.insert(op);
  return ops;
}
