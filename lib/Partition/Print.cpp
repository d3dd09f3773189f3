//===- Print.cpp - A partition as text and as JSON ------------------------===//

#include "unmat/Analysis/Bytes.h"
#include "unmat/Partition/Partition.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace mlir::unmat;

static StringRef getName(HeldValue::Reason reason) {
  constexpr std::array<StringRef, 4> kNames = {"saved", "passed on", "host",
                                               "between regions"};
  return kNames[static_cast<size_t>(reason)];
}

static StringRef getLabel(Operation *op) { return cast<HostOp>(op).getLabel(); }

void Partition::print(raw_ostream &stream) const {
  auto printLabels = [&](auto &&ops) {
    llvm::interleaveComma(ops, stream,
                          [&](Operation *op) { stream << getLabel(op); });
  };
  auto getProducer = [](Value value) { return value.getDefiningOp(); };
  stream << "graph " << choice + 1 << (hostFuses ? ", for a fusing host" : "")
         << "\n";
  for (const Step &step : steps) {
    if (!isa<HostOp>(step.ops.front()) ||
        is(step.ops.front(), HostTrait::Input))
      continue;
    stream << (step.isRegion ? "  region: " : "  host: ");
    printLabels(step.ops);
    if (step.isRegion) {
      stream << " -> ";
      printLabels(llvm::map_range(step.writes, getProducer));
    }
    stream << "\n";
  }
  for (const HeldValue &each : held.values) {
    stream << "  held: " << getLabel(getProducer(each.value)) << ", "
           << formatBytes(countBytes(each.value)) << ", "
           << getName(each.reason);
    if (each.blamed)
      stream << " runs " << getLabel(each.blamed);
    stream << "\n";
  }
}

void Partition::writeJson(raw_ostream &stream) const {
  using llvm::json::Array;
  using llvm::json::Object;
  DenseMap<Operation *, int64_t> positions;
  Array marks, listedSteps, listedHeld;
  for (Operation &op : graph->getRegion(0).front()) {
    positions.try_emplace(&op, positions.size());
    if (auto host = dyn_cast<HostOp>(op))
      marks.push_back(stringifyHostMark(host.getMarks()));
  }
  auto getPosition = [&](Operation *op) { return positions.at(op); };
  auto getPlace = [&](Value value) -> llvm::json::Value {
    return Array{getPosition(value.getDefiningOp()),
                 cast<OpResult>(value).getResultNumber()};
  };
  for (const Step &step : steps) {
    if (step.isRegion)
      listedSteps.push_back(
          Object{{"ops", Array(llvm::map_range(step.ops, getPosition))},
                 {"outputs", Array(llvm::map_range(step.writes, getPlace))}});
    else
      listedSteps.push_back(getPosition(step.ops.front()));
  }
  for (const HeldValue &each : held.values)
    listedHeld.push_back(
        Object{{"value", getPlace(each.value)},
               {"first", each.range.first},
               {"last", each.range.last},
               {"reason", getName(each.reason)},
               {"blamed", each.blamed ? getPosition(each.blamed) : -1}});
  stream << llvm::json::Value(Object{{"choice", choice},
                                     {"fuses", hostFuses},
                                     {"marks", std::move(marks)},
                                     {"steps", std::move(listedSteps)},
                                     {"held", std::move(listedHeld)}});
}
