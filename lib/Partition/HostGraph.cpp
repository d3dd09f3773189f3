//===- HostGraph.cpp - Questions about a host's graph ---------------------===//

#include "unmat/Partition/HostGraph.h"

#include "unmat/Analysis/Extents.h"
#include "unmat/Analysis/Policy.h"

using namespace mlir;
using namespace mlir::unmat;

HostOp unmat::createHostOp(OpBuilder &builder, Location loc, StringRef label,
                           ValueRange operands, TypeRange results,
                           HostTrait traits) {
  HostOp::Properties properties;
  properties.label = builder.getStringAttr(label);
  properties.traits = traits;
  return HostOp::create(builder, loc, results, operands, properties);
}

bool unmat::is(Operation *op, HostTrait traits) {
  auto host = dyn_cast<HostOp>(op);
  return host && bitEnumContainsAny(host.getTraits(), traits);
}

bool unmat::isMarked(Operation *op, HostMark marks) {
  auto host = dyn_cast<HostOp>(op);
  return host && bitEnumContainsAny(host.getMarks(), marks);
}

void unmat::setMarks(Operation *op, HostMark marks, bool value) {
  if (auto host = dyn_cast<HostOp>(op))
    host.setMarks(bitEnumSet(host.getMarks(), marks, value));
}

bool unmat::isMovable(Operation *op) {
  return isa<HostOp>(op) &&
         !is(op, HostTrait::Input | HostTrait::Needed | HostTrait::Check |
                     HostTrait::Ordered | HostTrait::Write);
}

double unmat::countElements(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type)
    return 0;
  double count = 1;
  for (int64_t size : type.getShape())
    count *= static_cast<double>(size);
  return count;
}

double unmat::countElements(Operation *op) {
  double most = 0;
  for (Value result : op->getResults())
    most = std::max(most, countElements(result));
  return most;
}

double unmat::countDistinct(Value value) {
  auto distinct = value.getDefiningOp<HostOp>().getDistinct();
  return distinct ? static_cast<double>(
                        (*distinct)[cast<OpResult>(value).getResultNumber()])
                  : countElements(value);
}

double unmat::countBytes(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type ? countDistinct(value) *
                    static_cast<double>(getElementBytes(type.getElementType()))
              : 0;
}

double unmat::sumBytes(ValueRange values) {
  double bytes = 0;
  for (Value value : values)
    bytes += countBytes(value);
  return bytes;
}

Value unmat::getBase(Value value) {
  while (isView(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

SmallVector<Value> unmat::getTensorOperands(Operation *op) {
  return llvm::filter_to_vector(op->getOperands(), [](Value operand) {
    return isa<TensorType>(operand.getType());
  });
}

SmallVector<Operation *> unmat::getProducers(Operation *op) {
  return llvm::map_to_vector(
      op->getOperands(), [](Value operand) { return operand.getDefiningOp(); });
}

void unmat::sortInOrder(MutableArrayRef<Operation *> ops) {
  llvm::sort(ops, [](Operation *lhs, Operation *rhs) {
    return lhs->isBeforeInBlock(rhs);
  });
}

SmallVector<Operation *> HostGraph::getOps() const {
  return llvm::to_vector(llvm::make_pointer_range(op->getRegion(0).front()));
}

Operation *HostGraph::getTerminator() const {
  return &op->getRegion(0).front().back();
}

const Definition &HostGraph::getFacts(Operation *op) const {
  static const Definition kOpaque;
  const Definition *facts = definitions.lookUp(op);
  return facts ? *facts : kOpaque;
}

bool HostGraph::isForMatrixTiles(Operation *op) const {
  return target.hasMatrixTiles && isProduct(op) &&
         getFacts(op).terms > policy::kFewTerms &&
         llvm::all_of(getTensorOperands(op), [](Value operand) {
           return cast<TensorType>(operand.getType()).getElementType().isBF16();
         });
}

SmallVector<Operation *> HostGraph::getReaders(Operation *op) const {
  SmallVector<Operation *> readers, views = {op};
  while (!views.empty())
    for (Operation *user : views.pop_back_val()->getUsers())
      (isView(user) && canTake(user) ? views : readers).push_back(user);
  return readers;
}

DenseSet<Value> HostGraph::findOverwritten() const {
  DenseSet<Value> overwritten;
  for (Operation *op : getOps()) {
    if (is(op, HostTrait::Write))
      overwritten.insert(getBase(op->getOperand(0)));
    if (is(op, HostTrait::Overwritten))
      overwritten.insert_range(op->getResults());
  }
  return overwritten;
}

DenseSet<Operation *> HostGraph::findReducedAway(double leastElements,
                                                 unsigned products) const {
  auto isOpen = [&](Operation *op) {
    return canTake(op) || is(op, HostTrait::Composite);
  };
  // For each op that is reduced away, the elements of the largest value that
  // it is reduced to. `fewer` is the same with one product less on the way.
  DenseMap<Operation *, double> ends, fewer;
  auto findEnd = [&](Operation *reader) {
    if (!isOpen(reader))
      return HUGE_VAL;
    bool isBarrier = isProduct(reader) || hasOwnKernel(reader);
    return (isBarrier ? fewer : ends).lookup_or(reader, countElements(reader));
  };
  SmallVector<Operation *> ops = getOps();
  for (unsigned round = 0; round <= products; ++round) {
    fewer.swap(ends);
    ends.clear();
    for (Operation *op : llvm::reverse(ops)) {
      if (!isOpen(op) || isView(op) || countElements(op) < leastElements)
        continue;
      std::optional<double> end;
      for (Operation *reader : getReaders(op))
        if (!is(reader, HostTrait::Backward) || is(op, HostTrait::Backward))
          end = std::max(end.value_or(0), findEnd(reader));
      if (end && *end * policy::kShrinkage <= countElements(op))
        ends[op] = *end;
    }
  }
  return {llvm::from_range, llvm::make_first_range(ends)};
}
