//===- HostRegions.cpp - Taking regions out, and putting them back --------===//

#include "unmat/Conversion/HostRegions.h"

#include "mlir/IR/IRMapping.h"
#include "unmat/Dialect/CoreOps.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::unmat;

func::FuncOp HostRegion::outline(OpBuilder &builder, SizeHints &hints,
                                 IRMapping &mapping) const {
  Location loc = ops.back()->getLoc();
  auto function = func::FuncOp::create(
      builder, loc, "region",
      builder.getFunctionType(ValueRange(inputs), ValueRange(outputs)));
  Block *body = function.addEntryBlock();
  SmallVector<DictionaryAttr> attributes;
  for (auto [input, argument] : llvm::zip_equal(inputs, body->getArguments())) {
    mapping.map(input, argument);
    argument.setLoc(input.getLoc());
    NamedAttrList own;
    if (input.getType().isIndex() || isa<RankedTensorType>(input.getType()))
      own.set(UnmatDialect::kSizeHintAttrName,
              builder.getDenseI64ArrayAttr(
                  input.getType().isIndex()
                      ? SmallVector<int64_t>{hints.estimate(input)}
                      : hints.estimateShape(input)));
    attributes.push_back(own.getDictionary(builder.getContext()));
  }
  function.setAllArgAttrs(attributes);

  OpBuilder inside = OpBuilder::atBlockEnd(body);
  for (Operation *op : ops)
    inside.clone(*op, mapping);
  func::ReturnOp::create(inside, loc,
                         llvm::map_to_vector(outputs, [&](Value output) {
                           return mapping.lookup(output);
                         }));
  return function;
}

/// The ops up to `last` that depend on `outputs`, in program order.
static SmallVector<Operation *> findEarlyUsers(ArrayRef<Value> outputs,
                                               Operation *last) {
  SetVector<Operation *> early;
  SmallVector<Value> pending(outputs);
  while (!pending.empty()) {
    for (Operation *nested : pending.pop_back_val().getUsers()) {
      Operation *user = last->getBlock()->findAncestorOpInBlock(*nested);
      if (user && !last->isBeforeInBlock(user) && early.insert(user))
        llvm::append_range(pending, user->getResults());
    }
  }
  SmallVector<Operation *> sorted = early.takeVector();
  llvm::sort(sorted, [](Operation *lhs, Operation *rhs) {
    return lhs->isBeforeInBlock(rhs);
  });
  return sorted;
}

/// The new ops go where the region ends. Ops that use its outputs before then
/// move after them.
static void replace(const HostRegion &region, func::FuncOp function) {
  Block *block = region.ops.back()->getBlock();
  // Replacing a later region may have moved some of the ops.
  Operation *last = region.ops.back();
  for (Operation *op : region.ops)
    if (op->getBlock() == block && last->isBeforeInBlock(op))
      last = op;
  SmallVector<Operation *> early = findEarlyUsers(region.outputs, last);

  Block &body = function.front();
  IRMapping mapping;
  mapping.map(body.getArguments(), region.inputs);
  OpBuilder builder(block, std::next(last->getIterator()));
  for (Operation &op : body.without_terminator())
    builder.clone(op, mapping);
  for (Operation *user : early)
    user->moveBefore(block, builder.getInsertionPoint());
  for (auto [output, result] :
       llvm::zip_equal(region.outputs, body.getTerminator()->getOperands()))
    Value(output).replaceAllUsesWith(mapping.lookup(result));
}

void unmat::replaceHostRegions(ArrayRef<HostRegion> regions,
                               ArrayRef<OwningOpRef<func::FuncOp>> functions) {
  // Last first, so that the new ops of each read the old inputs, which are then
  // replaced in turn.
  SetVector<Operation *> replaced;
  for (auto [region, function] :
       llvm::reverse(llvm::zip_equal(regions, functions))) {
    if (!function)
      continue;
    replace(region, function.get());
    replaced.insert_range(region.ops);
  }
  // A recomputed op stays if the host, or a region that is left as written,
  // still reads it.
  DenseSet<Operation *> remaining(llvm::from_range, replaced);
  SmallVector<Operation *> pending = replaced.takeVector();
  while (!pending.empty()) {
    Operation *op = pending.pop_back_val();
    if (!remaining.contains(op) || !op->use_empty())
      continue;
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        if (remaining.contains(operand.getDefiningOp()))
          pending.push_back(operand.getDefiningOp());
    });
    remaining.erase(op);
    op->erase();
  }
}
