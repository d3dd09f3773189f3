//===- Pressure.cpp - Many medium values at once --------------------------===//

#include "Pressure.h"

#include "unmat/Analysis/Policy.h"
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
    clusters.push_back(
        {llvm::to_vector(members),
         kProcessBytes / 2 + 2 * sumBytes(boundary.getArrayRef())});
  }
}

/// The cluster that could do without the results of `op`, or one past the last.
size_t Pressure::findAvoider(Operation *op) const {
  bool isAvoidable = llvm::all_of(graph.getReaders(op), [&](Operation *reader) {
    return graph.canTake(reader) || reader == graph.getTerminator();
  });
  return isAvoidable ? clusterOf.lookup_or(op, clusters.size())
                     : clusters.size();
}

void Pressure::add(const Half &half, const HeldValues &held) {
  std::vector<double> saved(clusters.size() + 1);
  for (Value value : half.saved)
    saved[findAvoider(value.getDefiningOp())] += countBytes(value);
  std::vector<double> totals = saved;
  DenseMap<Value, size_t> avoiders;
  for (const HeldValue &each : held.values) {
    avoiders[each.value] =
        findAvoider(half.originals.at(each.value.getDefiningOp()));
    totals[avoiders[each.value]] += countBytes(each.value);
  }
  for (auto [number, cluster] : llvm::enumerate(clusters)) {
    auto isOwn = [&](Value value) { return avoiders.at(value) == number; };
    cluster.storesTooMuch |=
        totals[number] > cluster.allowedBytes &&
        saved[number] + held.getPeakBytes(isOwn) > cluster.allowedBytes;
  }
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
