//===- HeldValues.cpp - What stays in memory between steps ----------------===//

#include "unmat/Partition/HeldValues.h"

using namespace mlir;
using namespace mlir::unmat;

using Reason = HeldValue::Reason;

HeldValues HeldValues::of(const HostGraph &graph, const Steps &steps) {
  GraphOp whole = graph.op;
  DenseMap<Value, bool> isResult;
  for (auto [position, output] :
       llvm::enumerate(graph.getTerminator()->getOperands()))
    isResult.try_emplace(getBase(output), position < whole.getNumResults());
  auto isIntermediate = [&](Value value) {
    return !is(value.getDefiningOp(), HostTrait::Input | HostTrait::View) &&
           countBytes(value) > 0 &&
           (!isResult.lookup(value) || whole.getPassedOn());
  };

  HeldValues held;
  DenseMap<Value, Operation *> hostReaders;
  for (const Step &step : steps) {
    SmallVector<Value> reads = llvm::map_to_vector(step.reads, getBase);
    held.liveness.addStep(reads,
                          llvm::filter_to_vector(step.writes, isIntermediate));
    if (!step.isRegion && !isView(step.ops.front()))
      for (Value read : reads)
        hostReaders.try_emplace(read, step.ops.front());
  }

  for (auto [value, range] : held.liveness.getRanges()) {
    HeldValue &own =
        held.values.emplace_back(HeldValue{value, range, Reason::Host});
    bool isCompiled = steps[range.first].isRegion;
    if (isResult.contains(value))
      own.reason = isResult.at(value) ? Reason::PassedOn : Reason::Saved;
    else if (hostReaders.contains(value) &&
             (isCompiled || isLarge(value.getDefiningOp())))
      own.blamed = hostReaders.at(value);
    else if (!isCompiled)
      own.blamed = value.getDefiningOp();
    else
      own.reason = Reason::BetweenRegions;
  }
  return held;
}

double HeldValues::getPeakBytes(function_ref<bool(Value)> counts) const {
  return liveness.getPeakBytes([&](Value value) {
    return !counts || counts(value) ? countBytes(value) : 0;
  });
}
