//===- Copies.cpp - The copies that a program is given before planning ----===//

#include "Copies.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "unmat/Analysis/Extents.h"
#include "unmat/Analysis/Policy.h"
#include "unmat/Analysis/Work.h"
#include "unmat/Dialect/CoreOps.h"

using namespace mlir;
using namespace mlir::unmat;

/// `list` with its element `dim` moved to the end.
template <typename List>
static List moveToEnd(List list, size_t dim) {
  std::rotate(list.begin() + dim, list.begin() + dim + 1, list.end());
  return list;
}

/// A copy of `tensor`, in which the dimension `last` comes after the others.
static Value createCopy(OpBuilder &builder, Location loc, Value tensor,
                        std::optional<unsigned> last = std::nullopt) {
  SmallVector<OpFoldResult> extents;
  FactorMap map;
  if (auto op = tensor.getDefiningOp<CoreOp>()) {
    // Only the extents of a core op are known before it runs.
    const FactorMap &written =
        op.getResultMap(cast<OpResult>(tensor).getResultNumber());
    SmallVector<Factors> renamed(op.getNumIndices());
    for (unsigned index : written.flatten()) {
      renamed[index] = {static_cast<unsigned>(extents.size())};
      extents.push_back(op.getExtents()[index]);
    }
    map = written.substitute(renamed);
  } else {
    extents = tensor::getMixedSizes(builder, loc, tensor);
    map = FactorMap::identity(extents.size());
  }
  FactorMap written = map;
  if (last)
    written = FactorMap(moveToEnd(llvm::to_vector(map.getDims()), *last));
  return MapOp::create(
      builder, loc, extents, Access{tensor, map}, written,
      [](OpBuilder &, Location, ValueRange elements) { return elements[0]; });
}

void unmat::isolateResults(func::ReturnOp op) {
  OpBuilder builder(op);
  DenseSet<Value> returned;
  for (OpOperand &operand : op->getOpOperands()) {
    Value source = operand.get();
    while (auto cast = source.getDefiningOp<tensor::CastOp>())
      source = cast.getSource();
    if (!isa<RankedTensorType>(source.getType()))
      continue;
    bool isGiven = isa<BlockArgument>(source) ||
                   source.getDefiningOp()->hasTrait<OpTrait::ConstantLike>();
    if (isGiven || !returned.insert(source).second)
      source = createCopy(builder, op.getLoc(), source);
    operand.set(builder.createOrFold<tensor::CastOp>(
        op.getLoc(), operand.get().getType(), source));
  }
}

namespace {
/// What a scalar in a map depends on.
struct Dependence {
  llvm::SmallDenseSet<unsigned> indices;
  bool readsData = false;
};
} // namespace

static Dependence findDependence(MapOp map, Value scalar) {
  Dependence found;
  SetVector<Value> reached;
  reached.insert(scalar);
  for (size_t next = 0; next < reached.size(); ++next) {
    Value value = reached[next];
    if (!map->getRegion(0).isAncestor(value.getParentRegion()))
      continue;
    if (auto element = dyn_cast<BlockArgument>(value)) {
      found.readsData = true;
      found.indices.insert_range(
          cast<CoreOp>(*map).getInputMap(element.getArgNumber()).flatten());
      continue;
    }
    value.getDefiningOp()->walk([&](Operation *op) {
      if (auto index = dyn_cast<IndexOp>(op))
        found.indices.insert(index.getIndex());
      found.readsData |= isa<tensor::ExtractOp>(op);
      reached.insert_range(op->getOperands());
    });
  }
  return found;
}

/// The dimension that a look-up runs along, if that is not the contiguous one.
static std::optional<unsigned> findRow(MapOp map, tensor::ExtractOp lookUp,
                                       SizeHints &hints) {
  auto dependences = llvm::map_to_vector(
      lookUp.getIndices(), [&](Value at) { return findDependence(map, at); });
  if (dependences.empty() || !dependences.back().readsData)
    return std::nullopt;
  SmallVector<OpFoldResult> extents = cast<CoreOp>(*map).getExtents();
  for (unsigned dim : llvm::reverse(llvm::seq<unsigned>(dependences.size()))) {
    auto index = lookUp.getIndices()[dim].getDefiningOp<IndexOp>();
    auto usesIndex = [&](const Dependence &dependence) {
      return dependence.indices.contains(index.getIndex());
    };
    if (index && llvm::count_if(dependences, usesIndex) == 1 &&
        hints.estimate(extents[index.getIndex()]) >= policy::kCopiedRow)
      return dim;
  }
  return std::nullopt;
}

static bool isWorthCopying(MapOp map, Value table, SizeHints &hints) {
  auto type = cast<RankedTensorType>(table.getType());
  // The extents of anything else may not be known before the function runs.
  bool isSized = type.hasStaticShape() || table.getDefiningOp<CoreOp>() ||
                 (isa<BlockArgument>(table) &&
                  isa<func::FuncOp>(table.getParentBlock()->getParentOp()));
  double bytes = hints.estimateBytes(table);
  double elements =
      bytes / static_cast<double>(getElementBytes(type.getElementType()));
  return isSized && bytes <= policy::kCopiedBytes &&
         estimatePoints(cast<CoreOp>(*map), hints) >=
             std::max(policy::kCachedElements, policy::kCopiedReuse * elements);
}

void unmat::transposeTables(Block &block) {
  SizeHints hints;
  DenseMap<std::pair<Value, unsigned>, Value> copies;
  for (MapOp map : block.getOps<MapOp>()) {
    map.walk([&](tensor::ExtractOp lookUp) {
      Value table = lookUp.getTensor();
      std::optional<unsigned> row = findRow(map, lookUp, hints);
      if (!row || !isWorthCopying(map, table, hints))
        return;
      Value &copy = copies[{table, *row}];
      OpBuilder builder(map);
      if (!copy)
        copy = createCopy(builder, map.getLoc(), table, row);
      lookUp.getTensorMutable().assign(copy);
      lookUp.getIndicesMutable().assign(
          moveToEnd(SmallVector<Value>(lookUp.getIndices()), *row));
    });
  }
}
