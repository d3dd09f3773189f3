//===- CoreBuilder.cpp - Builds core ops on symbolic shapes ---------------===//

#include "CoreBuilder.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::unmat;

Value unmat::capture(ImplicitLocOpBuilder &builder, Value scalar) {
  if (!matchPattern(scalar, m_Constant()))
    return scalar;
  return builder.clone(*scalar.getDefiningOp())->getResult(0);
}

Value unmat::createIndex(ImplicitLocOpBuilder &builder, unsigned index) {
  return IndexOp::create(builder, builder.getIndexType(), index);
}

SmallVector<Value> unmat::createIndices(ImplicitLocOpBuilder &builder,
                                        unsigned count) {
  return llvm::map_to_vector(llvm::seq(count), [&](unsigned index) -> Value {
    return createIndex(builder, index);
  });
}

Value unmat::createBranch(ImplicitLocOpBuilder &builder, Value index,
                          Value bound, function_ref<Value()> below,
                          function_ref<Value()> above) {
  Value isBelow =
      arith::CmpIOp::create(builder, arith::CmpIPredicate::slt, index, bound);
  return createBranch(builder, isBelow, below, above);
}

void CoreBuilder::moveAfter(Operation *op) {
  builder.setInsertionPointAfter(op);
  builder.setLoc(op->getLoc());
  prologue.setLocation(op->getLoc());
}

SmallVector<OpFoldResult> CoreBuilder::getSizes(ArrayRef<Extent> extents) {
  return llvm::map_to_vector(extents, [&](const Extent &extent) {
    return getAsOpFoldResult(solver.getValue(extent));
  });
}

static Shape select(ArrayRef<Extent> extents, ArrayRef<unsigned> indices) {
  return llvm::map_to_vector<4>(indices,
                                [&](unsigned index) { return extents[index]; });
}

Shape CoreBuilder::getShape(ArrayRef<Extent> extents, const FactorMap &map) {
  return llvm::map_to_vector<4>(map.getDims(), [&](const Factors &dim) {
    return solver.multiply(select(extents, dim));
  });
}

Tensor CoreBuilder::map(ArrayRef<Extent> shape, ArrayRef<Read> reads,
                        Body body) {
  return map(shape, reads, FactorMap::identity(shape.size()), body);
}

Tensor CoreBuilder::map(ArrayRef<Extent> extents, ArrayRef<Read> reads,
                        const FactorMap &resultMap, Body body) {
  SmallVector<Access> accesses;
  for (const Read &read : reads)
    if (!read.tensor.splat)
      accesses.push_back({read.tensor.value, read.map});
  auto buildRegion = [&](OpBuilder &outer, Location loc, ValueRange arguments) {
    ImplicitLocOpBuilder inner(loc, outer);
    unsigned next = 0;
    auto elements = llvm::map_to_vector(reads, [&](const Read &read) {
      return read.tensor.splat ? capture(inner, read.tensor.splat)
                               : arguments[next++];
    });
    return body(inner, elements);
  };
  auto op = MapOp::create(builder, getSizes(extents), accesses, resultMap,
                          buildRegion);
  ops.push_back(op);
  return {op, getShape(extents, resultMap)};
}

Tensor CoreBuilder::fill(ArrayRef<Extent> shape, Value scalar) {
  Tensor filled = map(shape, {}, [&](ImplicitLocOpBuilder &inner, ValueRange) {
    return capture(inner, scalar);
  });
  filled.splat = scalar;
  return filled;
}

Tensor CoreBuilder::view(const Tensor &input, const View &view) {
  if (input.splat)
    return fill(getShape(view.extents, view.result), input.splat);
  return map(
      view.extents, Read(input, view.input), view.result,
      [](ImplicitLocOpBuilder &, ValueRange elements) { return elements[0]; });
}

SmallVector<Tensor, 2> CoreBuilder::contract(const Reduction &reduction,
                                             ArrayRef<Extent> extents,
                                             ArrayRef<Read> reads,
                                             const FactorMap &resultMap) {
  auto accesses = llvm::map_to_vector(reads, [](const Read &read) {
    return Access{read.tensor.value, read.map};
  });
  auto op = ContractOp::create(builder, reduction, getSizes(extents), accesses,
                               resultMap);
  ops.push_back(op);
  Shape shape = getShape(extents, resultMap);
  return llvm::map_to_vector<2>(
      op.getResults(), [&](Value result) { return Tensor{result, shape}; });
}

Tensor CoreBuilder::convert(const Tensor &input, Type element) {
  if (input.getElementType() == element)
    return input;
  return map(input.shape, Read(input),
             [&](ImplicitLocOpBuilder &inner, ValueRange elements) {
               return convertFloat(inner, elements[0], element);
             });
}

Tensor CoreBuilder::widen(const Tensor &input) {
  if (!isNarrow(input.getElementType()))
    return input;
  return convert(input, builder.getF32Type());
}

Operation *CoreBuilder::clone(Operation *op) {
  return ops.emplace_back(builder.clone(*op));
}

void CoreBuilder::preferView(const Tensor &gathered, const Tensor &input,
                             std::function<std::optional<View>()> findView) {
  candidates.push_back({gathered.value.getDefiningOp<MapOp>(), input.value,
                        std::move(findView)});
}

/// Changes the op in place, as lowered tensors refer to its result.
void CoreBuilder::turnIntoView(const ViewCandidate &candidate) {
  MapOp op = candidate.op;
  moveAfter(op);
  std::optional<View> found = candidate.findView();
  if (!found)
    return;
  auto model = view({candidate.input, {}}, *found).value.getDefiningOp<MapOp>();
  op->setOperands(model->getOperands());
  op.getProperties() = model.getProperties();
  op.getRegion().takeBody(model.getRegion());
  ops.pop_back_val()->erase();
}

/// The loop index that `op` always equals, or null. An index lies within its
/// extent, so it needs no check against that, and is 0 if that is 1.
static Value getEqualIndex(Operation *op, ArrayRef<OpFoldResult> extents) {
  auto hasExtent = [&](Value position, Value size) {
    auto index = position.getDefiningOp<IndexOp>();
    return index && isEqualConstantIntOrValue(extents[index.getIndex()], size);
  };
  if (auto checked = dyn_cast<CheckedIndexOp>(op))
    return hasExtent(checked.getPosition(), checked.getExtent())
               ? checked.getPosition()
               : nullptr;
  auto select = dyn_cast<arith::SelectOp>(op);
  auto test =
      select ? select.getCondition().getDefiningOp<arith::CmpIOp>() : nullptr;
  if (test && test.getPredicate() == arith::CmpIPredicate::eq &&
      isOneInteger(test.getRhs()) && isZeroInteger(select.getTrueValue()) &&
      hasExtent(select.getFalseValue(), test.getLhs()))
    return select.getFalseValue();
  return nullptr;
}

void CoreBuilder::refine(CoreOp op) {
  op->walk([&](Operation *inner) {
    if (isa<IndexOp>(inner) && inner->use_empty())
      return inner->erase();
    for (OpOperand &operand : inner->getOpOperands()) {
      Value value = operand.get();
      if (value.getType().isIndex() &&
          !op->isAncestor(value.getParentBlock()->getParentOp()))
        operand.set(solver.getCanonical(value));
    }
  });

  SmallVector<OpFoldResult> sizes = op.getExtents();
  (void)foldDynamicIndexList(sizes, /*onlyNonNegative=*/true);
  op->walk([&](Operation *inner) {
    if (Value index = getEqualIndex(inner, sizes)) {
      inner->getResult(0).replaceAllUsesWith(index);
      inner->erase();
    }
  });
  auto [staticSizes, dynamicSizes] = decomposeMixedValues(sizes);
  llvm::TypeSwitch<Operation *>(op).Case<MapOp, ContractOp>([&](auto concrete) {
    concrete.setStaticExtents(staticSizes);
    concrete.getDynamicExtentsMutable().assign(dynamicSizes);
  });
  for (OpResult result : op->getResults())
    result.setType(cast<RankedTensorType>(result.getType())
                       .clone(op.getResultMap(result.getResultNumber())
                                  .getShape(staticSizes)));
}

void CoreBuilder::checkExtents(CoreOp op) {
  Shape extents =
      llvm::map_to_vector<4>(op.getExtents(), [&](OpFoldResult size) {
        return solver.toExtent(size);
      });
  Shape counted = select(extents, op.getResultMap().flatten());
  llvm::erase(counted, Extent(0));
  solver.requireCountable(counted);
  for (const Extent &extent : select(extents, op.getReducedIndices()))
    solver.requireCountable(extent);

  auto contract = dyn_cast<ContractOp>(op.getOperation());
  if (!contract || !contract.getSlot())
    return;
  Extent slots = extents[*contract.getSlot()];
  Extent terms = solver.multiply(select(extents, op.getReducedIndices()));
  Value wanted = solver.getValue(slots);
  solver.require(
      prologue.compare(arith::CmpIPredicate::sle, wanted,
                       solver.getValue(terms)),
      Complaint("k is ", slots, ", but its axis has ", terms, " elements"));
}

void CoreBuilder::eraseUnused(const DenseSet<Value> &kept) {
  auto isNeeded = [&](Value result) {
    return !result.use_empty() || kept.contains(result);
  };
  for (Operation *&op : llvm::reverse(ops))
    if (llvm::none_of(op->getResults(), isNeeded))
      std::exchange(op, nullptr)->erase();
  llvm::erase(ops, nullptr);
}

void CoreBuilder::finish(const DenseSet<Value> &kept) {
  solver.settle();
  for (const ViewCandidate &candidate : candidates)
    turnIntoView(candidate);
  eraseUnused(kept);
  for (Operation *op : ops) {
    prologue.setLocation(op->getLoc());
    // The plan of a stream speaks of its ops as they are.
    if (auto core = dyn_cast<CoreOp>(op))
      refine(core);
    op->walk([&](CoreOp core) { checkExtents(core); });
  }
}
