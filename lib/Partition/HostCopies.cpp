//===- HostCopies.cpp - What a host copies for the sake of a product ------===//

#include "HostCopies.h"

using namespace mlir;
using namespace mlir::unmat;

/// A copy that changes the innermost axis, against one that moves whole rows.
static constexpr double kTransposeTime = 3;

/// The one core op that defines `op`, if it is an `Op` that reads the arguments
/// as they are.
template <typename Op>
static Op getSoleOp(const HostGraph &graph, Operation *op) {
  func::FuncOp function = graph.getFacts(op).function;
  if (!function || !llvm::hasSingleElement(function.getOps<CoreOp>()))
    return nullptr;
  CoreOp sole = *function.getOps<CoreOp>().begin();
  if (!llvm::all_of(sole.getInputs(), llvm::IsaPred<BlockArgument>))
    return nullptr;
  return dyn_cast<Op>(sole.getOperation());
}

/// The indices of `map` in memory order, without those of extent 1.
static SmallVector<unsigned> getOrder(CoreOp op, const FactorMap &map) {
  return llvm::filter_to_vector(map.flatten(), [&](unsigned index) {
    return op.getStaticExtents()[index] != 1;
  });
}

/// The definition of `op`, if all that it does is to permute axes.
static MapOp matchPermutation(const HostGraph &graph, Operation *op) {
  auto map = getSoleOp<MapOp>(graph, op);
  if (!map || !map.isView())
    return nullptr;
  ArrayRef<Factors> from = map.getInputMap(0).getDims(),
                    to = map.getResultMap().getDims();
  return std::ranges::is_permutation(from, to) ? map : nullptr;
}

/// Whether `op` permutes axes so that the order of the elements changes.
static bool reorders(const HostGraph &graph, Operation *op) {
  MapOp map = matchPermutation(graph, op);
  return map &&
         getOrder(map, map.getInputMap(0)) != getOrder(map, map.getResultMap());
}

/// How the operand of `permutation` is read, if its result is read by `access`.
static FactorMap readThrough(MapOp permutation, const FactorMap &access) {
  ArrayRef<Factors> to = permutation.getResultMap().getDims();
  SmallVector<Factors> dims;
  for (const Factors &dim : permutation.getInputMap(0).getDims())
    dims.push_back(access.getDims()[llvm::find(to, dim) - to.begin()]);
  return FactorMap(dims);
}

namespace {

/// The indices of a product of two operands, by the part that they play.
struct MatrixAxes {
  explicit MatrixAxes(ContractOp product);

  /// Whether a stack of matrices with these two sides is what `access` reads.
  bool fits(const FactorMap &access, ArrayRef<unsigned> first,
            ArrayRef<unsigned> second) const;

  ContractOp product;
  SmallVector<unsigned> batch, rows, columns, terms;
  /// With those of extent 1.
  unsigned numBatchAxes = 0;
};

} // namespace

MatrixAxes::MatrixAxes(ContractOp product) : product(product) {
  const FactorMap &left = product.getInputMap(0),
                  &right = product.getInputMap(1),
                  &result = product.getResultMap();
  for (unsigned index : result.flatten())
    numBatchAxes += left.uses(index) && right.uses(index) ? 1 : 0;
  for (unsigned index : getOrder(product, result)) {
    if (!left.uses(index))
      columns.push_back(index);
    else
      (right.uses(index) ? batch : rows).push_back(index);
  }
  for (unsigned index : getOrder(product, left))
    if (!result.uses(index))
      terms.push_back(index);
}

bool MatrixAxes::fits(const FactorMap &access, ArrayRef<unsigned> first,
                      ArrayRef<unsigned> second) const {
  SmallVector<unsigned> order = getOrder(product, access);
  auto isOrder = [&](ArrayRef<unsigned> outer, ArrayRef<unsigned> inner) {
    SmallVector<unsigned> wanted = batch;
    wanted.append(outer.begin(), outer.end());
    wanted.append(inner.begin(), inner.end());
    return order == wanted;
  };
  return isOrder(first, second) ||
         (access.getRank() <= numBatchAxes + 2 && isOrder(second, first));
}

static ContractOp matchProduct(const HostGraph &graph, Operation *op) {
  if (!graph.hostIsDense || !graph.isProduct(op))
    return nullptr;
  auto product = getSoleOp<ContractOp>(graph, op);
  return product && product.getNumFactors() == 2 ? product : nullptr;
}

/// Whether a view between `value` and its base changes the elements' order.
static bool isReordered(const HostGraph &graph, Value value) {
  for (Operation *op = value.getDefiningOp(); isView(op);
       op = op->getOperand(0).getDefiningOp())
    if (reorders(graph, op))
      return true;
  return false;
}

HostCopies unmat::findOperandCopies(const HostGraph &graph, Operation *op) {
  HostCopies copies;
  ContractOp product = matchProduct(graph, op);
  if (!product)
    return copies;
  MatrixAxes axes(product);
  SmallVector<Value> operands = getTensorOperands(op);
  for (auto [place, input] : llvm::enumerate(product.getInputs())) {
    Value operand = operands[cast<BlockArgument>(input).getArgNumber()];
    Operation *source = getBase(operand).getDefiningOp();
    if (graph.canTake(source) && !graph.isProduct(source))
      continue;
    // The host folds the transposes just before a product into it, but not
    // those behind a reshape.
    FactorMap access = product.getInputMap(place);
    while (isView(operand.getDefiningOp())) {
      MapOp permutation = matchPermutation(graph, operand.getDefiningOp());
      if (!permutation)
        break;
      access = readThrough(permutation, access);
      operand = operand.getDefiningOp()->getOperand(0);
    }
    ArrayRef<unsigned> first = place == 0 ? axes.rows : axes.terms,
                       second = place == 0 ? axes.terms : axes.columns;
    bool fits = axes.fits(access, first, second);
    if (fits && !isReordered(graph, operand))
      continue;
    bool movesRows = !fits && !second.empty() &&
                     getOrder(product, access).back() == second.back();
    copies.elements += countDistinct(operand);
    copies.bytes += countBytes(operand);
    copies.cycles += 2 * countBytes(operand) / policy::kHostBytesPerCycle *
                     (movesRows ? 1 : kTransposeTime);
  }
  return copies;
}

/// Whether `op` transposes a product to an order that the host cannot give it.
static bool reordersProduct(const HostGraph &graph, Operation *op) {
  if (!reorders(graph, op))
    return false;
  ContractOp product = matchProduct(graph, op->getOperand(0).getDefiningOp());
  if (!product)
    return false;
  MapOp permutation = matchPermutation(graph, op);
  ArrayRef<Factors> from = permutation.getInputMap(0).getDims();
  SmallVector<Factors> dims;
  for (const Factors &dim : permutation.getResultMap().getDims())
    dims.push_back(
        product.getResultMap().getDims()[llvm::find(from, dim) - from.begin()]);
  MatrixAxes axes(product);
  return !axes.fits(FactorMap(dims), axes.rows, axes.columns);
}

void unmat::exposeResultCopies(const HostGraph &graph) {
  for (Operation *op : graph.getOps()) {
    if (!isView(op) || countElements(op) < policy::kCachedElements ||
        !reordersProduct(graph, op) ||
        llvm::any_of(graph.getReaders(op),
                     [&](Operation *reader) { return graph.canTake(reader); }))
      continue;
    auto host = cast<HostOp>(op);
    host.setTraits(bitEnumClear(host.getTraits(), HostTrait::View));
  }
}

bool unmat::isResultCopy(const HostGraph &graph, Operation *op) {
  return !isView(op) && reordersProduct(graph, op);
}
