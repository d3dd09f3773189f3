//===- Cut.cpp - The halves of a joint graph ------------------------------===//

#include "Cut.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::unmat;

void Half::copyMarks() const {
  for (auto [copy, original] : originals)
    if (!is(copy, HostTrait::Input))
      cast<HostOp>(copy).setMarks(cast<HostOp>(original).getMarks());
}

/// The graph that has `inputs`, runs `ops`, and yields `outputs`.
static Half extract(GraphOp whole, ArrayRef<Value> inputs,
                    ArrayRef<Operation *> ops, ValueRange outputs,
                    unsigned numResults) {
  Half half;
  half.graph = whole.cloneWithoutRegions();
  half.graph->setJoint(false);
  half.graph->setHalf(true);
  half.graph->setNumResults(numResults);
  auto builder = OpBuilder::atBlockEnd(&half.graph->getRegion().emplaceBlock());
  IRMapping mapping;
  for (Value value : inputs) {
    auto original = value.getDefiningOp<HostOp>();
    auto input = createHostOp(builder, value.getLoc(), original.getLabel(), {},
                              value.getType(), HostTrait::Input);
    if (original.getDistinct())
      input.setDistinct({{static_cast<int64_t>(countDistinct(value))}});
    mapping.map(value, input.getResult(0));
    half.originals[input] = original;
  }
  SmallVector<Operation *> sorted(ops);
  sortInOrder(sorted);
  for (Operation *op : sorted) {
    auto copy = cast<HostOp>(builder.clone(*op, mapping));
    copy.setTraits(bitEnumClear(copy.getTraits(), HostTrait::Backward));
    half.originals[copy] = op;
  }
  YieldOp::create(builder, whole.getLoc(),
                  llvm::map_to_vector(outputs, [&](Value output) {
                    return mapping.lookup(output);
                  }));
  return half;
}

namespace {

/// The ops that one half runs, and the values that it takes from the other.
struct Needs {
  SetVector<Operation *> ops;
  SetVector<Value> inputs;
};

} // namespace

static Needs findNeeds(const HostGraph &graph, ValueRange outputs,
                       bool isBackward) {
  Needs needs;
  auto need = [&](Value value) {
    if (isBackward && isMarked(value.getDefiningOp(), HostMark::Saved))
      needs.inputs.insert(value);
    else
      needs.ops.insert(value.getDefiningOp());
  };
  llvm::for_each(outputs, need);
  for (Operation *op : graph.getOps())
    if (isa<HostOp>(op) && !isMovable(op) &&
        is(op, HostTrait::Backward) == isBackward)
      needs.ops.insert(op);
  // The list grows as it is read.
  size_t next = 0;
  while (next < needs.ops.size())
    llvm::for_each(needs.ops[next++]->getOperands(), need);
  return needs;
}

SmallVector<Half, 2> unmat::cut(const HostGraph &graph) {
  GraphOp whole = graph.op;
  SmallVector<Operation *> ops = graph.getOps();
  ValueRange outputs = ops.pop_back_val()->getOperands();
  SmallVector<Half, 2> halves;
  if (!whole.getJoint()) {
    halves.push_back(extract(whole, {}, ops, outputs, whole.getNumResults()));
    return halves;
  }

  DenseSet<Value> overwritten = graph.findOverwritten();
  for (Operation *op : ops) {
    bool isStable = llvm::none_of(op->getOperands(), [&](Value operand) {
      return overwritten.contains(getBase(operand));
    });
    bool isRepeated =
        isRecomputed(op) || (is(op, HostTrait::View | HostTrait::Checkpoint) &&
                             isMovable(op) && isStable);
    setMarks(op, HostMark::Saved, !is(op, HostTrait::Backward) && !isRepeated);
  }

  ValueRange results = outputs.take_front(whole.getNumResults());
  ValueRange gradients = outputs.drop_front(whole.getNumResults());
  Needs backward = findNeeds(graph, gradients, /*isBackward=*/true);
  SmallVector<Value> passed(results);
  llvm::append_range(passed, backward.inputs);
  Needs forward = findNeeds(graph, passed, /*isBackward=*/false);
  halves.push_back(
      extract(whole, {}, llvm::to_vector(forward.ops), passed, results.size()));
  halves.push_back(extract(whole, backward.inputs.getArrayRef(),
                           llvm::to_vector(backward.ops), gradients,
                           gradients.size()));
  halves.back().graph->setPassedOn(false);

  DenseSet<Value> counted(llvm::from_range, llvm::map_range(results, getBase));
  for (Value base : llvm::map_range(backward.inputs, getBase))
    if (!is(base.getDefiningOp(), HostTrait::Input) &&
        counted.insert(base).second)
      halves.back().saved.push_back(base);
  return halves;
}
