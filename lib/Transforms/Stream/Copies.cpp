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

/// A copy of `tensor`, with its dimensions in `order` if there is one.
static Value createCopy(OpBuilder &builder, Location loc, Value tensor,
                        ArrayRef<unsigned> order = {}) {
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
  if (!order.empty())
    written = FactorMap(llvm::map_to_vector(
        order, [&](unsigned dim) { return map.getDims()[dim]; }));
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

static bool isWorthCopying(CoreOp user, Value table, SizeHints &hints) {
  auto type = cast<RankedTensorType>(table.getType());
  // The extents of anything else may not be known before the function runs.
  bool isSized = type.hasStaticShape() || table.getDefiningOp<CoreOp>() ||
                 (isa<BlockArgument>(table) &&
                  isa<func::FuncOp>(table.getParentBlock()->getParentOp()));
  double bytes = hints.estimateBytes(table);
  double elements =
      bytes / static_cast<double>(getElementBytes(type.getElementType()));
  return isSized && bytes <= policy::kCopiedBytes &&
         estimatePoints(user, hints) >=
             std::max(policy::kCachedElements, policy::kCopiedReuse * elements);
}

void unmat::transposeTables(Block &block) {
  SizeHints hints;
  DenseMap<std::pair<Value, unsigned>, Value> copies;
  for (MapOp map : block.getOps<MapOp>()) {
    map.walk([&](tensor::ExtractOp lookUp) {
      Value table = lookUp.getTensor();
      std::optional<unsigned> row = findRow(map, lookUp, hints);
      if (!row || !isWorthCopying(CoreOp(map), table, hints))
        return;
      Value &copy = copies[{table, *row}];
      OpBuilder builder(map);
      if (!copy)
        copy = createCopy(builder, map.getLoc(), table,
                          moveToEnd(llvm::to_vector(llvm::seq<unsigned>(
                                        lookUp.getIndices().size())),
                                    *row));
      lookUp.getTensorMutable().assign(copy);
      lookUp.getIndicesMutable().assign(
          moveToEnd(SmallVector<Value>(lookUp.getIndices()), *row));
    });
  }
}

/// The dimension of the result of `op` that had better be last, since the one
/// that is last now is scattered.
static std::optional<unsigned> findRow(ContractOp op, SizeHints &hints) {
  Reduction reduction = op.getReduction();
  ArrayRef<Factors> dims = op.getResultMap().getDims();
  auto isScattered = [&](const Factors &dim) {
    return llvm::any_of(dim, [&](unsigned index) {
      return llvm::is_contained(reduction.scatter, index);
    });
  };
  if (op->getNumResults() != 1 || dims.empty() || !isScattered(dims.back()))
    return std::nullopt;
  // A row whose elements have positions of their own is no run in any layout.
  auto movesPositions = [&](unsigned index) {
    return llvm::any_of(
        llvm::drop_begin(op.getAccesses(), op.getNumFactors()),
        [&](const Access &positions) { return positions.map.uses(index); });
  };
  for (unsigned dim : llvm::reverse(llvm::seq<unsigned>(dims.size())))
    if (dims[dim].size() == 1 && !isScattered(dims[dim]) &&
        !movesPositions(dims[dim].front()) &&
        hints.estimate(op.getExtents()[dims[dim].front()]) >=
            policy::kCopiedRow)
      return dim;
  return std::nullopt;
}

void unmat::transposeScatters(Block &block) {
  SizeHints hints;
  for (ContractOp op : llvm::make_early_inc_range(block.getOps<ContractOp>())) {
    std::optional<unsigned> row = findRow(op, hints);
    if (!row || !isWorthCopying(CoreOp(op), op->getResult(0), hints))
      continue;
    OpBuilder builder(op);
    FactorMap written(
        moveToEnd(llvm::to_vector(op.getResultMap().getDims()), *row));
    Value result =
        ContractOp::create(builder, op.getLoc(), op.getReduction(),
                           op.getExtents(), op.getAccesses(), written)
            ->getResult(0);
    SmallVector<unsigned> order =
        llvm::to_vector(llvm::seq<unsigned>(written.getRank()));
    std::rotate(order.begin() + *row, order.end() - 1, order.end());
    op->replaceAllUsesWith(
        ValueRange{createCopy(builder, op.getLoc(), result, order)});
    op.erase();
  }
}
