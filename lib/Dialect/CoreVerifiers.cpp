//===- CoreVerifiers.cpp - The invariants of the core ops -----------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "unmat/Dialect/CoreOps.h"

using namespace mlir;
using namespace mlir::unmat;

static LogicalResult verifyAddressing(CoreOp op, const Twine &what, Type type,
                                      const FactorMap &map) {
  for (unsigned index : map.flatten())
    if (index >= op.getNumIndices())
      return op.emitOpError()
             << what << " uses the undeclared index " << getIndexName(index);
  auto tensor = cast<RankedTensorType>(type);
  SmallVector<int64_t> shape = map.getShape(op.getStaticExtents());
  if (failed(verifyCompatibleShape(tensor.getShape(), shape)))
    return op.emitOpError() << what << " is " << type << ", but its factors "
                            << "address " << tensor.clone(shape);
  return success();
}

static bool hasRepeats(SmallVector<unsigned> indices) {
  llvm::sort(indices);
  return llvm::unique(indices) != indices.end();
}

static LogicalResult verifyIndexing(CoreOp op) {
  ArrayRef<int64_t> extents = op.getStaticExtents();
  if (extents.size() > kMaxIndices)
    return op.emitOpError() << "has " << extents.size()
                            << " loop indices; the limit is " << kMaxIndices;
  if (llvm::any_of(extents, [](int64_t extent) {
        return extent < 0 && ShapedType::isStatic(extent);
      }))
    return op.emitOpError("has a negative extent");
  if (static_cast<size_t>(llvm::count(extents, ShapedType::kDynamic)) !=
      op.getDynamicExtents().size())
    return op.emitOpError("needs one operand for each dynamic extent");
  if (op.getInputMaps().size() != op.getInputs().size() ||
      op.getResultMaps().size() != op->getNumResults())
    return op.emitOpError("needs one factor map for each input and result");

  for (auto [position, access] : llvm::enumerate(op.getAccesses()))
    if (failed(verifyAddressing(op, "input " + Twine(position),
                                access.tensor.getType(), access.map)))
      return failure();
  for (OpResult result : op->getResults()) {
    const FactorMap &map = op.getResultMap(result.getResultNumber());
    if (failed(verifyAddressing(op, "result " + Twine(result.getResultNumber()),
                                result.getType(), map)))
      return failure();
    if (hasRepeats(map.flatten()))
      return op.emitOpError("names an index twice in a result");
  }
  return success();
}

LogicalResult MapOp::verify() {
  if (failed(verifyIndexing(*this)))
    return failure();
  SmallVector<unsigned> missing = getReducedIndices();
  if (!missing.empty())
    return emitOpError() << "omits index " << getIndexName(missing.front())
                         << " from its result; only unmat.contract reduces";
  return success();
}

static bool isScalarOp(Operation *op) {
  if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<ShapedType>))
    return false;
  return isa_and_present<arith::ArithDialect, math::MathDialect,
                         complex::ComplexDialect>(op->getDialect()) ||
         isa<IndexOp, CheckedIndexOp, YieldOp, scf::IfOp, scf::YieldOp,
             tensor::ExtractOp>(op);
}

LogicalResult MapOp::verifyRegions() {
  auto elements = llvm::map_to_vector(
      getInputs(), [](Value input) { return getElementTypeOrSelf(input); });
  if (!llvm::equal(elements, getBody()->getArgumentTypes()))
    return emitOpError("needs a region that takes an element of each input");
  auto yield = dyn_cast<YieldOp>(getBody()->back());
  if (!yield || yield.getNumOperands() != 1 ||
      getYieldedValue().getType() != getType().getElementType())
    return emitOpError() << "needs a region that yields one "
                         << getType().getElementType();
  WalkResult walk = getRegion().walk([](Operation *op) -> WalkResult {
    if (isScalarOp(op))
      return WalkResult::advance();
    return op->emitOpError("is not allowed in the scalar region of unmat.map");
  });
  return failure(walk.wasInterrupted());
}

static LogicalResult verifyElementTypes(ContractOp op) {
  Type element = op.getElementType();
  for (auto [position, input] : llvm::enumerate(op.getInputs())) {
    Type expected = position < op.getNumFactors()
                        ? element
                        : IntegerType::get(op.getContext(), 64);
    if (getElementTypeOrSelf(input) != expected)
      return op.emitOpError()
             << "input " << position << " is " << input.getType()
             << ", but must hold " << expected;
  }
  Combiner combiner = op.getCombiner();
  bool isShifted = combiner == Combiner::ShiftedSum;
  bool isArithmetic =
      combiner == Combiner::Sum || combiner == Combiner::Product;
  if (!isa<FloatType>(element) &&
      !(element.isSignlessInteger() && !isShifted) &&
      !(isa<ComplexType>(element) && isArithmetic))
    return op.emitOpError() << "cannot take the " << stringifyCombiner(combiner)
                            << " of " << element;
  Type last = getElementTypeOrSelf(op.getResults().back());
  if (getElementTypeOrSelf(op.getResult(0)) != element ||
      (isPlain(combiner) || isShifted ? last != element
                                      : !last.isSignlessInteger(64)))
    return op.emitOpError() << "must return values of " << element
                            << ", and any positions as i64";
  return success();
}

static LogicalResult verifySecondResult(ContractOp op) {
  if (op.getCombiner() != Combiner::ShiftedSum) {
    if (op.getResultMap(0) != op.getResultMap(1))
      return op.emitOpError("must address values and positions alike");
    return success();
  }
  for (unsigned index : llvm::seq(op.getNumIndices()))
    if (op.getResultMap(1).uses(index) !=
        (op.getResultMap(0).uses(index) && op.getInputMap(0).uses(index)))
      return op.emitOpError(
          "must address its shift by the kept indices of its first input");
  return success();
}

static LogicalResult verifyScan(ContractOp op) {
  std::optional<unsigned> index = op.getScan();
  if (!index)
    return op.getReversed() ? op.emitOpError("is reversed, but is no scan")
                            : success();
  if (*index >= op.getNumIndices())
    return op.emitOpError("scans along an undeclared index");
  if (!isPlain(op.getCombiner()) && op.getCombiner() != Combiner::ShiftedSum)
    return op.emitOpError(
        "can scan only a sum, product, max, min or shifted_sum");
  if (op.getScatter())
    return op.emitOpError("cannot both scan and scatter");
  SmallVector<unsigned> missing = op.getReducedIndices();
  if (!missing.empty())
    return op.emitOpError() << "omits index " << getIndexName(missing.front())
                            << " from its result; a scan keeps every index";
  return success();
}

LogicalResult ContractOp::verify() {
  Reduction reduction = getReduction();
  unsigned numResults = isPlain(reduction.combiner) ? 1 : 2;
  if (getNumResults() != numResults)
    return emitOpError() << "needs " << numResults << " result(s) for "
                         << stringifyCombiner(reduction.combiner);
  if (getInputs().size() <= reduction.scatter.size())
    return emitOpError("needs at least one input to multiply");
  if (failed(verifyIndexing(*this)) || failed(verifyElementTypes(*this)) ||
      (numResults == 2 && failed(verifySecondResult(*this))) ||
      failed(verifyScan(*this)))
    return failure();

  if (isTopK(reduction.combiner) != reduction.slot.has_value())
    return emitOpError("has a slot index exactly for largest and smallest");
  if (!reduction.scatter.empty() && !isPlain(reduction.combiner))
    return emitOpError("can scatter only a sum, product, max or min");
  auto placed = llvm::to_vector(reduction.scatter);
  if (reduction.slot)
    placed.push_back(*reduction.slot);
  if (hasRepeats(placed))
    return emitOpError("scatters along an index twice");
  for (unsigned index : placed)
    if (!getResultMap().uses(index) ||
        llvm::any_of(getAccesses(), [&](const Access &access) {
          return access.map.uses(index);
        }))
      return emitOpError() << "must keep index " << getIndexName(index)
                           << ", and use it in no input";
  return success();
}

LogicalResult IndexOp::verify() {
  auto map = (*this)->getParentOfType<MapOp>();
  if (!map || getIndex() >= map.getNumIndices())
    return emitOpError("must name a loop index of an enclosing unmat.map");
  return success();
}

/// The region of `op` must hold only `Member` ops, and yield their results.
template <typename Member>
static LogicalResult verifyMembers(Operation *op, StringRef complaint) {
  Block &body = op->getRegion(0).front();
  auto yield = dyn_cast<YieldOp>(body.back());
  if (!yield || body.getNumArguments() != 0 || op->getNumResults() == 0 ||
      !llvm::equal(yield.getOperandTypes(), op->getResultTypes()))
    return op->emitOpError(
        "needs a region that takes nothing and yields its results");
  for (Operation &member : body.without_terminator())
    if (!isa<Member>(member))
      return member.emitOpError(complaint);
  for (Value value : yield.getValues())
    if (value.getParentBlock() != &body)
      return op->emitOpError("must yield values that it computes");
  return success();
}

LogicalResult StripsOp::verifyRegions() {
  if (failed(verifyMembers<StreamOp>(
          *this, "is in a loop over strips, which holds only streams")))
    return failure();
  // Otherwise one value could be both a panel and a result.
  WalkResult walk = (*this)->walk([](YieldOp yield) -> WalkResult {
    DenseSet<Value> distinct(llvm::from_range, yield.getValues());
    if (distinct.size() != yield.getNumOperands())
      return yield.emitOpError("names a value twice in a loop over strips");
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

LogicalResult StreamOp::verifyRegions() {
  if (failed(verifyMembers<CoreOp>(
          *this, "is in a stream, which holds only core ops")))
    return failure();
  if (getStrips().has_value() != isa<StripsOp>((*this)->getParentOp()))
    return emitOpError("must have strips if and only if it is in unmat.strips");
  if (std::optional<ArrayRef<int64_t>> strips = getStrips();
      strips &&
      (strips->size() != getTiles().size() || strips->empty() ||
       *llvm::min_element(*strips) < 0 || *llvm::max_element(*strips) == 0))
    return emitOpError("needs a length of strip for each axis, with none "
                       "negative and at least one positive");
  if (llvm::any_of(getTiles(), [](int64_t tile) { return tile < 1; }))
    return emitOpError("needs positive tile sizes");
  for (std::optional<uint32_t> axis : {getLanes(), getSplit()})
    if (axis && *axis >= getTiles().size())
      return emitOpError() << "has no axis " << *axis;
  for (int32_t axis : getOrdered().value_or(ArrayRef<int32_t>()))
    if (static_cast<uint32_t>(axis) >= getTiles().size())
      return emitOpError() << "has no axis " << axis;
  return success();
}
