//===- LibraryProduct.cpp - A matrix product that cuBLAS computes ---------===//

#include "LibraryProduct.h"

#include "Kernel.h"
#include "Tiles.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "unmat/Analysis/TileMarks.h"
#include "unmat/Planning/MatrixProduct.h"

using namespace mlir;
using namespace mlir::unmat;

/// The current strip of what `load` reads, with a dimension for each axis.
static Slice getOperand(Tiles &tiles, Node load) {
  ImplicitLocOpBuilder &builder = tiles.builder;
  SmallVector<OpFoldResult> sizes =
      getFactoredSizes(builder, tiles.nest.group, load, load.isPanel);
  auto type =
      RankedTensorType::get(decomposeMixedValues(sizes).first, load.type);
  SmallVector<ReassociationIndices> groups = getFactorGroups(load.map);
  load.tensor = builder.createOrFold<tensor::CastOp>(
      tensor::CollapseShapeOp::inferCollapsedType(type, groups), load.tensor);
  if (groups.size() != sizes.size())
    load.tensor = tensor::ExpandShapeOp::create(builder, type, load.tensor,
                                                groups, sizes);
  return tiles.getSlice(load, {});
}

Value unmat::emitLibraryProduct(ImplicitLocOpBuilder &builder, const Nest &nest,
                                Value destination) {
  MatrixProduct product = *MatrixProduct::match(nest.group, nest.target);
  Tiles tiles(builder, nest);
  std::array<Slice, 3> slices = {
      getOperand(tiles, *product.loads[0]),
      getOperand(tiles, *product.loads[1]),
      tiles.getSlice(destination, getFactoredLayout(product.store->map), {},
                     {})};
  auto operands = llvm::map_to_vector(
      slices, [&](const Slice &slice) { return slice.extract(builder); });
  Value start = operands.pop_back_val();
  if (!nest.isFilledFirst(*product.sum)) {
    Value zero = arith::ConstantOp::create(
        builder, builder.getZeroAttr(product.store->type));
    start = linalg::FillOp::create(builder, zero, start).getResult(0);
  }

  size_t count = nest.group.axes.size();
  auto maps = llvm::map_to_vector(slices, [&](const Slice &slice) {
    return AffineMap::getMultiDimMapWithTargets(
        count, llvm::to_vector_of<unsigned>(slice.axes), builder.getContext());
  });
  auto iterators = llvm::map_to_vector(llvm::seq<int>(count), [&](int axis) {
    return product.sum->dims.contains(axis) ? utils::IteratorType::parallel
                                            : utils::IteratorType::reduction;
  });
  auto generic = linalg::GenericOp::create(
      builder, start.getType(), operands, start, maps, iterators, /*doc=*/"",
      kCublasCall, [&](OpBuilder &body, Location loc, ValueRange elements) {
        auto convert = [&](Value value, Type type) {
          return convertScalarToDtype(body, loc, value, type, false);
        };
        auto wide = llvm::map_to_vector(elements, [&](Value element) {
          return convert(element, product.sum->type);
        });
        Value term = arith::MulFOp::create(body, loc, wide[0], wide[1]);
        Value sum = arith::AddFOp::create(body, loc, wide[2], term);
        linalg::YieldOp::create(body, loc, convert(sum, product.store->type));
      });
  return slices.back().insert(builder, generic.getResult(0));
}
