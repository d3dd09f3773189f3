//===- Benefit.cpp - Whether a region beats the host ----------------------===//

#include "Benefit.h"

#include "HostCopies.h"
#include "mlir/IR/IRMapping.h"
#include "unmat/Analysis/Policy.h"

using namespace mlir;
using namespace mlir::unmat;

static bool isTensor(Value value) { return isa<TensorType>(value.getType()); }

std::string Benefit::getKey(const Step &region) {
  std::string key;
  llvm::raw_string_ostream stream(key);
  DenseMap<Value, size_t> numbers;
  auto print = [&](ValueRange values) {
    for (Value value : llvm::make_filter_range(values, isTensor))
      stream << " " << numbers.try_emplace(value, numbers.size()).first->second;
    stream << ";";
  };
  for (Operation *op : region.ops) {
    stream << cast<HostOp>(op).getDefinitionAttr().getValue();
    print(op->getOperands());
    print(op->getResults());
  }
  print(region.writes);
  return key;
}

/// The definitions of the ops of `region`, joined into one function.
static OwningOpRef<func::FuncOp> buildFunction(const HostGraph &graph,
                                               const Step &region) {
  Location loc = region.ops.back()->getLoc();
  OpBuilder builder(loc.getContext());
  SmallVector<Value> inputs = llvm::filter_to_vector(region.reads, isTensor);
  auto function = func::FuncOp::create(
      builder, loc, "region",
      builder.getFunctionType(ValueRange(inputs), ValueRange(region.writes)));
  builder.setInsertionPointToEnd(function.addEntryBlock());
  IRMapping values;
  values.map(inputs, function.getArguments());
  auto lookUp = [&](Value value) { return values.lookup(value); };
  for (Operation *op : region.ops) {
    Block &body = func::FuncOp(graph.getFacts(op).function).front();
    IRMapping inner;
    inner.map(body.getArguments(),
              llvm::map_to_vector(getTensorOperands(op), lookUp));
    for (Operation &part : body.without_terminator())
      builder.clone(part, inner);
    for (auto [result, given] :
         llvm::zip_equal(op->getResults(), body.getTerminator()->getOperands()))
      values.map(result, inner.lookup(given));
  }
  func::ReturnOp::create(builder, loc,
                         llvm::map_to_vector(region.writes, lookUp));
  return function;
}

std::optional<PlanCost> Benefit::getCost(const HostGraph &graph,
                                         const Step &region,
                                         std::optional<int64_t> budget) {
  auto [known, isNew] =
      costs.try_emplace(getKey(region) + std::to_string(budget.value_or(-1)));
  if (isNew)
    known->second = plan(buildFunction(graph, region), budget);
  return known->second;
}

/// Whether the host computes `op` as part of the ops that read it.
static bool isFusedIntoReaders(const HostGraph &graph, Operation *op) {
  return graph.hostFuses && graph.getFacts(op).isPointwise &&
         llvm::all_of(graph.getReaders(op), [&](Operation *reader) {
           return graph.canTake(reader) && !graph.isProduct(reader);
         });
}

/// The host's time for `op`, against that of a region.
static double getHostTime(const HostGraph &graph, Operation *op) {
  if (graph.isForMatrixTiles(op))
    return policy::kMatrixTileTime;
  return graph.isProduct(op) ? policy::kHostProductTime : 1;
}

bool Benefit::beatsHost(const HostGraph &graph, const Step &region) {
  if (llvm::none_of(region.ops,
                    [&](Operation *op) { return graph.isProduct(op); }))
    return true;
  std::optional<PlanCost> own = getCost(graph, region);
  // Compiling it will report the fault.
  if (!own)
    return true;
  double hostCycles = 0, copiedBytes = 0;
  Liveness liveness;
  for (Operation *op : region.ops) {
    if (isView(op))
      continue;
    Step alone = {
        {op}, getTensorOperands(op), SmallVector<Value>(op->getResults())};
    if (isFusedIntoReaders(graph, op))
      alone.writes.clear();
    else
      hostCycles += getCost(graph, alone).value_or(PlanCost()).cycles *
                    getHostTime(graph, op);
    HostCopies copies = findOperandCopies(graph, op);
    hostCycles += copies.cycles;
    copiedBytes = std::max(copiedBytes, copies.bytes);
    liveness.addStep(llvm::map_to_vector(alone.reads, getBase), alone.writes);
  }
  liveness.addStep(region.writes, {});

  double inputBytes = sumBytes(region.reads);
  double hostBytes =
      liveness.getPeakBytes([](Value value) { return countBytes(value); });
  return getPrice(own->cycles - policy::kNegligibleCycles,
                  inputBytes + sumBytes(region.writes) + own->sharedBytes) <
         getPrice(hostCycles, inputBytes + hostBytes + copiedBytes);
}
