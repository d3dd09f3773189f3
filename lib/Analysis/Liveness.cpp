//===- Liveness.cpp - When values are in memory ---------------------------===//

#include "unmat/Analysis/Liveness.h"

#include <numeric>

using namespace mlir;
using namespace mlir::unmat;

void Liveness::addStep(ArrayRef<Value> reads, ArrayRef<Value> writes) {
  for (Value value : writes)
    ranges.insert({value, {numSteps, numSteps}});
  for (Value value : reads)
    if (auto *found = ranges.find(value); found != ranges.end())
      found->second.last = numSteps;
  ++numSteps;
}

SmallVector<Value> Liveness::getAliveAt(size_t step) const {
  SmallVector<Value> alive;
  for (auto [value, range] : ranges)
    if (range.first <= step && step <= range.last)
      alive.push_back(value);
  return alive;
}

SmallVector<double>
Liveness::getBytesByStep(function_ref<double(Value)> getBytes) const {
  SmallVector<double> changes(numSteps + 1);
  for (auto [value, range] : ranges) {
    double bytes = getBytes(value);
    changes[range.first] += bytes;
    changes[range.last + 1] -= bytes;
  }
  changes.pop_back();
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return changes;
}

double Liveness::getPeakBytes(function_ref<double(Value)> getBytes) const {
  return numSteps == 0 ? 0 : *llvm::max_element(getBytesByStep(getBytes));
}
