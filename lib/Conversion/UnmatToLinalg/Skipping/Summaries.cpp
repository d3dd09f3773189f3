//===- Summaries.cpp - What a kernel finds out about data beforehand ------===//

#include "Summaries.h"

#include "../Kernel.h"
#include "Auxiliary.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::unmat;

Value Summaries::request(Key key, unsigned rank, Type element, Build build) {
  for (const Request &known : requests)
    if (known.key == key)
      return known.standIn;
  kernel =
      block->findAncestorOpInBlock(*builder.getInsertionBlock()->getParentOp());
  ImplicitLocOpBuilder before(builder.getLoc(), kernel);
  auto type = RankedTensorType::get(
      SmallVector<int64_t>(rank, ShapedType::kDynamic), element);
  Value standIn = UnrealizedConversionCastOp::create(before, type, ValueRange())
                      .getResult(0);
  requests.push_back({std::move(key), standIn, std::move(build)});
  return standIn;
}

Value Summaries::getMagnitude(ImplicitLocOpBuilder &body, const Access &access,
                              ArrayRef<OpFoldResult> extents) {
  auto build = [this, access, extents = llvm::to_vector(extents)](
                   ImplicitLocOpBuilder &before) {
    FactorMap all = FactorMap::identity(extents.size());
    auto sizes = MapOp::create(
        before, extents, access, all,
        [](OpBuilder &nested, Location loc, ValueRange elements) -> Value {
          ImplicitLocOpBuilder own(loc, nested);
          return math::AbsFOp::create(own, widen(own, elements[0]));
        });
    auto maximum = ContractOp::create(before, Reduction{Combiner::Max}, extents,
                                      Access{sizes, all}, FactorMap());
    return emitAuxiliary(before, nest, {sizes, maximum}, {},
                         kMagnitudePartialBytes);
  };
  Value maximum =
      request({getKey(access.tensor.getAsOpaquePointer())}, 0,
              getWideType(getElementTypeOrSelf(access.tensor)), build);
  return tensor::ExtractOp::create(body, maximum, ValueRange());
}

Value Summaries::getMagnitude(ImplicitLocOpBuilder &body, const Node &load) {
  if (load.isPanel)
    return nullptr;
  // A diagonal's factors get an index each, so that all of the tensor counts.
  SmallVector<OpFoldResult> extents;
  SmallVector<Factors> dims(load.map.getDims());
  for (Factors &dim : dims)
    for (unsigned &factor : dim) {
      extents.push_back(nest.group.axes[factor].fullExtent);
      factor = extents.size() - 1;
    }
  return getMagnitude(body, {load.tensor, FactorMap(dims)}, extents);
}

Value Summaries::getMagnitude(ImplicitLocOpBuilder &body, Value gathered) {
  auto type = cast<RankedTensorType>(gathered.getType());
  if (!type.hasStaticShape())
    return nullptr;
  return getMagnitude(
      body, {gathered, FactorMap::identity(type.getRank())},
      getAsIndexOpFoldResult(type.getContext(), type.getShape()));
}

void Summaries::emit() {
  if (requests.empty())
    return;
  eraseDeadScalars(kernel);
  ImplicitLocOpBuilder before(kernel->getLoc(), kernel);
  for (Request &request : requests) {
    if (!request.standIn.use_empty())
      request.standIn.replaceAllUsesWith(request.build(before));
    request.standIn.getDefiningOp()->erase();
  }
  requests.clear();
}
