//===- MatrixProduct.cpp - Groups that cuBLAS can compute -----------------===//

#include "unmat/Planning/MatrixProduct.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::unmat;
using Kind = Node::Kind;
using Axes = MatrixSides::Axes;

template <typename Conversion>
static Value getConverted(Operation *op) {
  auto map = dyn_cast_if_present<MapOp>(op);
  if (!map || map.getInputs().size() != 1 ||
      map.getInputMap(0).flatten().size() != map.getNumIndices())
    return nullptr;
  auto conversion = map.getYieldedValue().getDefiningOp<Conversion>();
  Block &body = op->getRegion(0).front();
  return conversion && conversion.getIn() == body.getArgument(0) &&
                 llvm::hasSingleElement(body.without_terminator())
             ? map.getInputs().front()
             : nullptr;
}

Value unmat::getWidenedValue(Operation *op) {
  return getConverted<arith::ExtFOp>(op);
}

Value unmat::getRoundedValue(Operation *op) {
  return getConverted<arith::TruncFOp>(op);
}

/// Whether `order` is the runs `one` and `other` either way round, with the run
/// `batch` anywhere but last, or nowhere.
static bool isMadeOf(ArrayRef<unsigned> order, const Axes &batch,
                     const Axes &one, const Axes &other) {
  Axes rest(order);
  if (auto run = std::ranges::search(rest, batch);
      !run.empty() && run.end() != rest.end()) {
    auto before = static_cast<size_t>(run.begin() - rest.begin());
    bool isBetween =
        before == (order.back() == one.back() ? other : one).size();
    if (before == 0 || isBetween)
      rest.erase(run.begin(), run.end());
  }
  return llvm::equal(rest, llvm::concat<const unsigned>(one, other)) ||
         llvm::equal(rest, llvm::concat<const unsigned>(other, one));
}

std::optional<MatrixSides> MatrixSides::match(ArrayRef<unsigned> first,
                                              ArrayRef<unsigned> second,
                                              ArrayRef<unsigned> result) {
  if (result.empty())
    return std::nullopt;
  auto select = [](ArrayRef<unsigned> order, AxisSet axes) {
    return llvm::filter_to_vector<4>(order, [&](unsigned axis) {
      return axes.contains(static_cast<int>(axis));
    });
  };
  MatrixSides sides;
  sides.isSwapped = llvm::is_contained(first, result.back());
  if (sides.isSwapped)
    std::swap(first, second);
  AxisSet left = AxisSet::of(first), right = AxisSet::of(second);
  sides.inner = select(first, left - AxisSet::of(result));

  // Tries the fewest batch axes first. Treating an axis that one operand lacks
  // as a batch axis makes the matrices smaller.
  for (size_t length : llvm::seq(result.size())) {
    AxisSet batch = (left & right) | AxisSet::of(result.take_front(length));
    sides.batch = select(result, batch);
    sides.rows = select(result, left - batch);
    sides.columns = select(result, right - batch);
    if (!sides.rows.empty() && !sides.columns.empty() && !sides.inner.empty() &&
        isMadeOf(first, sides.batch, sides.rows, sides.inner) &&
        isMadeOf(second, sides.batch, sides.inner, sides.columns) &&
        isMadeOf(result, sides.batch, sides.rows, sides.columns))
      return sides;
  }
  return std::nullopt;
}

/// The elements of one side. A strip of it has one stride only if it takes a
/// single element of each axis before the one that it cuts short.
static std::optional<double> measure(const Group &group, const Axes &side) {
  double size = 1;
  for (unsigned position : side) {
    const Axis &axis = group.axes[position];
    if (axis.extent != axis.fullExtent && size != 1)
      return std::nullopt;
    // A dynamic axis may be longer than its hint of 1.
    size *= static_cast<double>(
        std::max<int64_t>(axis.size, axis.isStatic ? 0 : 2));
  }
  return size;
}

std::optional<MatrixProduct> MatrixProduct::match(const Group &group,
                                                  const Target &target) {
  if (!target.hasCublas || group.roots.size() != 1)
    return std::nullopt;
  auto lookThrough = [](const Node *node, Value (*getOperand)(Operation *)) {
    return node->kind == Kind::Map && getOperand(node->op) ? node->inputs[0]
                                                           : node;
  };
  const Node *store = group.roots.front().store;
  const Node *sum = lookThrough(store->inputs.front(), getRoundedValue);
  // The copies of a repeated sum would not all have cuBLAS's bits.
  if (sum->kind != Kind::Reduce || sum->combiner != Combiner::Sum ||
      sum->inputs.size() != 2 || CoreOp(sum->op).getPin() == Pin::Repeated)
    return std::nullopt;
  const Node *first = lookThrough(sum->inputs[0], getWidenedValue);
  const Node *second = lookThrough(sum->inputs[1], getWidenedValue);
  Type type = first->type;
  bool isNarrow = type.isF16() || type.isBF16();
  if (first->kind != Kind::Load || second->kind != Kind::Load ||
      second->type != type || (first->dims | second->dims) != sum->domain ||
      !(isNarrow ? sum->type.isF32()
                 : sum->type == type && (type.isF32() || type.isF64())) ||
      (store->type != type && store->type != sum->type))
    return std::nullopt;

  // Off tensor cores, our kernels give all copies of a sum the same bits.
  bool isTf32 = type.isF32() && target.allowsTf32;
  if (sum->isCopied() && !isNarrow && !isTf32)
    return std::nullopt;

  std::optional<MatrixSides> sides = MatrixSides::match(
      first->map.flatten(), second->map.flatten(), store->map.flatten());
  if (!sides)
    return std::nullopt;
  std::optional<double> batch = measure(group, sides->batch);
  std::optional<double> rows = measure(group, sides->rows);
  std::optional<double> columns = measure(group, sides->columns);
  std::optional<double> inner = measure(group, sides->inner);
  if (!batch || !rows || !columns || !inner)
    return std::nullopt;
  return MatrixProduct{{first, second}, sum,      store,  *batch,
                       *rows,           *columns, *inner, isTf32};
}

double MatrixProduct::countCycles(const Target::ProductRates &rates) const {
  Type type = loads.front()->type;
  double rate = type.isF64() ? rates.f64 : rates.narrow;
  if (type.isF32())
    rate = isTf32 ? rates.tf32 : rates.f32;
  return batch * rows * columns * inner / rate;
}
