//===- CoreOps.cpp - Builders and queries of the core ops -----------------===//

#include "unmat/Dialect/CoreOps.h"

#include "Bytecode.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "unmat/Dialect/HostOps.h"

using namespace mlir;
using namespace mlir::unmat;

#include "unmat/Dialect/CoreOpInterface.cpp.inc"

#define GET_OP_CLASSES
#include "unmat/Dialect/CoreOps.cpp.inc"

void UnmatDialect::registerCoreOps() {
  addOperations<
#define GET_OP_LIST
#include "unmat/Dialect/CoreOps.cpp.inc"
      >();
}

/// Adds the operands and properties that both core ops have, and returns the
/// static extents.
template <typename Op>
static SmallVector<int64_t>
addIndexing(OpBuilder &builder, OperationState &state,
            ArrayRef<OpFoldResult> extents, ArrayRef<Access> accesses,
            ArrayRef<FactorMap> resultMaps) {
  SmallVector<int64_t> staticExtents;
  SmallVector<Value> dynamicExtents;
  for (OpFoldResult extent : extents) {
    // A negative constant fails an `unmat.require`, and must reach it.
    std::optional<int64_t> constant = getConstantIntValue(extent);
    if (constant && (*constant >= 0 || isa<Attribute>(extent))) {
      staticExtents.push_back(*constant);
    } else {
      staticExtents.push_back(ShapedType::kDynamic);
      dynamicExtents.push_back(cast<Value>(extent));
    }
  }
  auto toAttr = [&](const FactorMap &map) -> Attribute {
    return FactorMapAttr::get(builder.getContext(), map);
  };
  SmallVector<Attribute> inputMaps;
  for (const Access &access : accesses) {
    state.addOperands(access.tensor);
    inputMaps.push_back(toAttr(access.map));
  }
  state.addOperands(dynamicExtents);

  auto &properties = state.getOrAddProperties<typename Op::Properties>();
  properties.operandSegmentSizes = {
      static_cast<int32_t>(accesses.size()),
      static_cast<int32_t>(dynamicExtents.size())};
  properties.setStaticExtents(builder.getDenseI64ArrayAttr(staticExtents));
  properties.setInputMaps(builder.getArrayAttr(inputMaps));
  properties.setResultMaps(
      builder.getArrayAttr(llvm::map_to_vector(resultMaps, toAttr)));
  return staticExtents;
}

void MapOp::build(OpBuilder &builder, OperationState &state,
                  ArrayRef<OpFoldResult> extents, ArrayRef<Access> accesses,
                  const FactorMap &resultMap,
                  function_ref<Value(OpBuilder &, Location, ValueRange)> body) {
  SmallVector<int64_t> staticExtents =
      addIndexing<MapOp>(builder, state, extents, accesses, resultMap);
  OpBuilder::InsertionGuard guard(builder);
  Block *block = builder.createBlock(state.addRegion());
  for (const Access &access : accesses)
    block->addArgument(getElementTypeOrSelf(access.tensor), state.location);
  Value element = body(builder, state.location, block->getArguments());
  YieldOp::create(builder, state.location, element);
  state.addTypes(RankedTensorType::get(resultMap.getShape(staticExtents),
                                       element.getType()));
}

Value MapOp::getYieldedValue() {
  return getBody()->getTerminator()->getOperand(0);
}

bool MapOp::isView() {
  return getInputs().size() == 1 &&
         getYieldedValue() == getBody()->getArgument(0);
}

void ContractOp::build(OpBuilder &builder, OperationState &state,
                       const Reduction &reduction,
                       ArrayRef<OpFoldResult> extents,
                       ArrayRef<Access> accesses, const FactorMap &resultMap) {
  Type element = getElementTypeOrSelf(accesses.front().tensor);
  SmallVector<FactorMap> maps = {resultMap};
  SmallVector<Type> elements = {element};
  if (reduction.combiner == Combiner::ShiftedSum) {
    SmallVector<Factors> dims(resultMap.getDims());
    for (Factors &dim : dims)
      llvm::erase_if(dim, [&](unsigned index) {
        return !accesses.front().map.uses(index);
      });
    maps.emplace_back(dims);
    elements.push_back(element);
  } else if (!isPlain(reduction.combiner)) {
    maps.push_back(resultMap);
    elements.push_back(builder.getI64Type());
  }
  SmallVector<int64_t> staticExtents =
      addIndexing<ContractOp>(builder, state, extents, accesses, maps);
  for (auto [map, type] : llvm::zip_equal(maps, elements))
    state.addTypes(RankedTensorType::get(map.getShape(staticExtents), type));

  auto &properties = state.getOrAddProperties<Properties>();
  properties.combiner =
      CombinerAttr::get(builder.getContext(), reduction.combiner);
  if (reduction.isUnsigned)
    properties.is_unsigned = builder.getUnitAttr();
  if (reduction.slot)
    properties.slot =
        builder.getI32IntegerAttr(static_cast<int32_t>(*reduction.slot));
  if (!reduction.scatter.empty())
    properties.scatter = builder.getDenseI32ArrayAttr(
        llvm::to_vector_of<int32_t>(reduction.scatter));
  if (reduction.scan)
    properties.scan =
        builder.getI32IntegerAttr(static_cast<int32_t>(*reduction.scan));
  if (reduction.isReversed)
    properties.reversed = builder.getUnitAttr();
  properties.pin = reduction.pin;
}

Reduction ContractOp::getReduction() {
  Reduction reduction = {getCombiner(), getIsUnsigned(), getSlot(), {},
                         getScan(),     getReversed(),   getPin()};
  if (std::optional<ArrayRef<int32_t>> scatter = getScatter())
    llvm::append_range(reduction.scatter, *scatter);
  return reduction;
}

unsigned ContractOp::getNumFactors() {
  return getInputs().size() - getReduction().scatter.size();
}

Type ContractOp::getElementType() {
  return getElementTypeOrSelf(getInputs().front());
}

std::string
RequireOp::formatMessage(function_ref<std::optional<int64_t>(Value)> evaluate) {
  std::string text = getMessage().str();
  for (auto [position, value] : llvm::enumerate(getValues())) {
    std::optional<int64_t> known = evaluate(value);
    std::string marker = "{" + std::to_string(position) + "}";
    for (size_t at = text.find(marker); at != std::string::npos;
         at = text.find(marker, at))
      text.replace(at, marker.size(), known ? std::to_string(*known) : "?");
  }
  return text;
}

LogicalResult RequireOp::canonicalize(RequireOp op, PatternRewriter &rewriter) {
  if (!matchPattern(op.getCondition(), m_One()))
    return failure();
  rewriter.eraseOp(op);
  return success();
}
