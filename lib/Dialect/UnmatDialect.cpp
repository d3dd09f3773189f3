//===- UnmatDialect.cpp - The unmat dialect and its attributes ------------===//

#include "unmat/Dialect/UnmatDialect.h"

#include "Bytecode.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::unmat;

#include "unmat/Dialect/UnmatDialect.cpp.inc"
#include "unmat/Dialect/UnmatEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "unmat/Dialect/UnmatAttrs.cpp.inc"

void UnmatDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "unmat/Dialect/UnmatAttrs.cpp.inc"
      >();
  registerCoreOps();
  registerHostOps();
  registerSurfaceOps();
  addBytecodeInterface(*this);
}

LogicalResult UnmatDialect::verifyRegionArgAttribute(Operation *op,
                                                     unsigned regionIndex,
                                                     unsigned argIndex,
                                                     NamedAttribute attribute) {
  auto function = dyn_cast<FunctionOpInterface>(op);
  if (!function || attribute.getName() != kSizeHintAttrName)
    return op->emitError() << "unknown argument attribute "
                           << attribute.getName();
  auto type = dyn_cast<RankedTensorType>(function.getArgumentTypes()[argIndex]);
  int64_t count = type ? type.getRank() : 1;
  auto hint = dyn_cast<DenseI64ArrayAttr>(attribute.getValue());
  // An index may be negative, as the bound of a slice.
  if (!hint || hint.size() != count ||
      (type &&
       llvm::any_of(hint.asArrayRef(), [](int64_t size) { return size < 0; })))
    return op->emitError() << "the size hint of argument " << argIndex
                           << " must be an array<i64> of " << count
                           << " sizes, none negative";
  return success();
}

Attribute FactorMapAttr::parse(AsmParser &parser, Type) {
  if (parser.parseLess())
    return {};
  FailureOr<FactorMap> map = FactorMap::parse(parser, parseIndexName);
  if (failed(map) || parser.parseGreater())
    return {};
  return get(parser.getContext(), *map);
}

void FactorMapAttr::print(AsmPrinter &printer) const {
  printer << '<';
  getValue().print(printer.getStream());
  printer << '>';
}
