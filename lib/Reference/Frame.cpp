//===- Frame.cpp - The values of one running function ---------------------===//

#include "Frame.h"

#include "Arithmetic.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <atomic>

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::reference;

std::string reference::formatShape(ArrayRef<int64_t> shape) {
  return "[" + llvm::join(llvm::map_range(shape, llvm::itostr), ", ") + "]";
}

int64_t Frame::getSize(OpFoldResult size) const {
  if (auto value = dyn_cast<Value>(size))
    return get(value).elements.front().integer;
  return cast<IntegerAttr>(cast<Attribute>(size)).getValue().getSExtValue();
}

Shape Frame::getSizes(ArrayRef<OpFoldResult> sizes) const {
  Shape shape;
  for (OpFoldResult size : sizes)
    shape.push_back(getSize(size));
  return shape;
}

std::string reference::describeExcess(StringRef what, const Shape &shape) {
  return llvm::formatv("{0} {1} is too large for the reference interpreter, "
                       "whose limit is {2} elements",
                       what, formatShape(shape), Tensor::kMaxElements);
}

/// Why a value of `type` cannot have `shape`, or nothing.
static std::string describeBadShape(Type type, const Shape &shape) {
  if (!Format::of(type))
    return llvm::formatv("the reference interpreter has no values of {0}",
                         type);
  if (llvm::any_of(shape, [](int64_t extent) { return extent < 0; }))
    return "the shape " + formatShape(shape) + " has a negative extent";
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (tensor ? failed(verifyCompatibleShape(tensor.getShape(), shape))
             : !shape.empty())
    return llvm::formatv("the shape {0} is not that of {1}", formatShape(shape),
                         type);
  if (countElements(shape) > Tensor::kMaxElements)
    return describeExcess("the shape", shape);
  return {};
}

Tensor *Frame::allocate(Value value, const Shape &shape) {
  std::string problem = describeBadShape(value.getType(), shape);
  if (!problem.empty()) {
    (void)fail(value.getLoc(), problem);
    return nullptr;
  }
  Format format = *Format::of(value.getType());
  std::vector<Scalar> zeros(countElements(shape), getZero(format));
  values[value] =
      std::make_unique<Tensor>(Tensor{format, shape, std::move(zeros)});
  return values[value].get();
}

LogicalResult Frame::define(Value value, const Shape &shape,
                            ElementFn element) {
  Tensor *tensor = allocate(value, shape);
  if (!tensor)
    return failure();
  Scalar *next = tensor->elements.data();
  forEachPosition(shape, [&](const Position &at) { *next++ = element(at); });
  return failure(hasFailed());
}

LogicalResult Frame::copy(Value value, const Tensor &source) {
  return define(value, source.shape,
                [&](const Position &at) { return source[at]; });
}

void Frame::round(Value value) {
  static std::atomic<uint32_t> lastIdentity = 0;
  Tensor &tensor = *values[value];
  for (Scalar &element : tensor.elements) {
    element = roundTo(element, tensor.format);
    if (element.tolerance.error > 0 && element.tolerance.identity == 0)
      element.tolerance.identity = ++lastIdentity;
  }
}

LogicalResult Frame::fail(Location loc, const Twine &cause) {
  if (!std::exchange(failureSeen, true))
    emitError(loc, cause);
  return failure();
}

std::optional<int64_t> Frame::checkPosition(Location loc, int64_t position,
                                            int64_t extent) {
  if (position >= 0 && position < extent)
    return position;
  (void)fail(loc, "position " + Twine(position) +
                      " is out of range for an extent of " + Twine(extent));
  return std::nullopt;
}

LogicalResult Frame::checkEqual(Location loc, const Shape &lhs,
                                const Shape &rhs) {
  if (lhs == rhs)
    return success();
  return fail(loc, "extents differ: " + formatShape(lhs) + " and " +
                       formatShape(rhs));
}

LogicalResult Frame::checkTermCount(Location loc, const Shape &extents) {
  if (countElements(extents) <= Tensor::kMaxElements)
    return success();
  return fail(loc, describeExcess("a reduction over", extents));
}

LogicalResult Frame::checkScanLength(Location loc, int64_t length) {
  constexpr int64_t kMaxLength = 1 << 14;
  if (length <= kMaxLength)
    return success();
  return fail(loc, "a scan of " + Twine(length) +
                       " terms is too long for the reference; its limit is " +
                       Twine(kMaxLength));
}

Scalar reference::makeNumber(int64_t number, const Format &format) {
  if (format.isInteger())
    return Scalar::ofInteger(format.wrap(number));
  return convert(Scalar::ofNumber(static_cast<double>(number)), format);
}

Scalar reference::makeConstant(Attribute attribute) {
  if (auto integer = dyn_cast<IntegerAttr>(attribute))
    return Scalar::ofInteger(integer.getValue().getSExtValue());
  if (auto real = dyn_cast<FloatAttr>(attribute))
    return Scalar::ofNumber(real.getValueAsDouble());
  auto parts = cast<ArrayAttr>(attribute);
  return Scalar::ofNumber({cast<FloatAttr>(parts[0]).getValueAsDouble(),
                           cast<FloatAttr>(parts[1]).getValueAsDouble()});
}

ScalarFunction reference::getScalarFunction(OpResult result, Frame &frame) {
  Operation *op = result.getOwner();
  auto hasFormat = [](Type type) { return Format::of(type).has_value(); };
  ScalarFunction scalarFunction;
  if (op->getNumOperands() > 0 && hasFormat(result.getType()) &&
      llvm::all_of(op->getOperandTypes(), hasFormat)) {
    scalarFunction = getIntegerFunction(result);
    if (!scalarFunction)
      scalarFunction = getFloatFunction(result);
  }
  if (!scalarFunction)
    (void)frame.fail(op->getLoc(), "the reference interpreter cannot run '" +
                                       op->getName().getStringRef() +
                                       "' on these types");
  return scalarFunction;
}
