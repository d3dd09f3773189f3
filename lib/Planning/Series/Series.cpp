//===- Series.cpp - A sum of exponentials, as a series --------------------===//

#include "unmat/Planning/Series.h"

#include "Monomials.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "unmat/Runtime/Abi.h"

#include <numbers>

using namespace mlir;
using namespace mlir::unmat;
using Kind = Node::Kind;
using Flag = abi::Series::Flag;

SmallVector<Fixed> unmat::listPositions(const Group &group, AxisSet axes,
                                        const Fixed &outer) {
  Builder builder(group.nodes.front()->type.getContext());
  SmallVector<Fixed> all = {outer};
  for (int axis : axes.list())
    for (const Fixed &fixed : std::exchange(all, {}))
      for (int64_t position : llvm::seq(group.axes[axis].size))
        all.push_back(fixed.with(axis, builder.getIndexAttr(position)));
  return all;
}

/// The exponent of a shifted sum, or of its shift. Null for any other node.
static const Node *getShiftedExponent(const Node &node) {
  if (node.kind != Kind::ShiftedMerge &&
      !(node.isShift && !node.sweeps.empty()))
    return nullptr;
  return node.inputs[0]->inputs[0]->inputs[0];
}

static bool takesExponential(const Node &node) {
  return node.kind == Kind::Map &&
         node.op
             ->walk([](Operation *op) {
               return isa<math::ExpOp, math::Exp2Op>(op)
                          ? WalkResult::interrupt()
                          : WalkResult::advance();
             })
             .wasInterrupted();
}

namespace {

class PassPlanner {
public:
  PassPlanner(Series &series, Series::Pass &pass)
      : series(series), group(series.group), pass(pass),
        separator(series.program, pass.rows, pass.columns) {}

  LogicalResult run() {
    for (unsigned root : pass.roots)
      if (failed(addRoot(group.roots[root])))
        return failure();
    // Doubles have no bits to spare for a difference that is taken apart.
    bool isPrecise = (pass.flags & Flag::kIsPrecise) != 0;
    return success(!(isPrecise && hasSplitDifference) &&
                   !pass.weights.empty() && !pass.coordinates.empty() &&
                   std::ssize(pass.weights) <= abi::Series::kMaxWeights &&
                   std::ssize(pass.coordinates) <=
                       abi::Series::kMaxCoordinates);
  }

private:
  static Series::Coordinate getSquare(Difference difference) {
    return {{{1, {{difference.x}}}}, {difference.sign, {{difference.y}}}};
  }

  Series::Coordinate *findSquare(Difference difference) {
    Series::Coordinate wanted = getSquare(difference);
    auto *found = llvm::find_if(pass.coordinates, [&](const auto &own) {
      return !own.scale.empty() && own.ofRows == wanted.ofRows &&
             own.ofColumns == wanted.ofColumns;
    });
    return found == pass.coordinates.end() ? nullptr : found;
  }

  LogicalResult addToExponent(Monomial term) {
    bool hasColumns = !term.ofColumns.factors.empty();
    bool isScalar = !term.usesRows && !hasColumns;
    if (!term.exponentials.empty() || (!term.differences.empty() && !isScalar))
      return failure();
    if (term.differences.size() == 1) {
      auto [x, y, sign] = term.differences.front();
      pass.rowOffset.emplace_back(term.ofRows).factors.push_back({x});
      pass.columnOffset.emplace_back(term.ofRows).factors.push_back({y});
      pass.columnOffset.back().scale *= -sign;
      pass.flags |= Flag::kIsWide;
      hasSplitDifference |= sign > 0;
    } else if (!term.differences.empty()) {
      Difference difference = term.differences.front();
      if (term.differences.size() > 2 || !llvm::all_equal(term.differences))
        return failure();
      Series::Coordinate *square = findSquare(difference);
      if (!square)
        square = pass.coordinates.insert(pass.coordinates.begin() +
                                             pass.countSquares(),
                                         getSquare(difference));
      square->scale.push_back(term.ofRows);
    } else if (!hasColumns) {
      pass.rowOffset.push_back(term.ofRows);
    } else if (!term.usesRows) {
      llvm::append_range(term.ofRows.factors, term.ofColumns.factors);
      pass.columnOffset.push_back(term.ofRows);
    } else {
      pass.coordinates.push_back({{term.ofRows}, term.ofColumns});
    }
    return success();
  }

  /// All terms must have one exponent, which is `scale` times `value`.
  LogicalResult setExponent(Value value, double scale, bool isShifted) {
    if (exponent)
      return success(exponent == value && exponentScale == scale &&
                     isShifted == ((pass.flags & Flag::kIsShifted) != 0));
    exponent = value;
    exponentScale = scale;
    if (value.getType().isF64())
      pass.flags |= Flag::kIsPrecise | Flag::kIsWide;
    if (isShifted)
      pass.flags |= Flag::kIsShifted | Flag::kIsWide;
    std::optional<Polynomial> terms = separator.separate(value);
    return success(terms && llvm::all_of(*terms, [&](Monomial term) {
                     term.ofRows.scale *= scale;
                     return succeeded(addToExponent(term));
                   }));
  }

  /// A factor x - y is taken apart only if the exponent has its square, which
  /// tells the runtime how much it cancels.
  LogicalResult addTerm(Monomial term, Series::Element &element) {
    constexpr size_t kMaxDifferences = 2;
    if (term.differences.size() > kMaxDifferences)
      return failure();
    if (!term.differences.empty()) {
      Difference difference = term.differences.pop_back_val();
      if (!findSquare(difference))
        return failure();
      pass.flags |= Flag::kCancels | Flag::kIsWide;
      hasSplitDifference = true;
      Monomial other = term;
      term.ofRows.factors.push_back({difference.x, false, difference.x});
      other.ofColumns.factors.push_back(
          {difference.y, false, difference.x, difference.sign});
      other.ofRows.scale *= -difference.sign;
      return success(succeeded(addTerm(term, element)) &&
                     succeeded(addTerm(other, element)));
    }
    const auto *weight =
        llvm::find_if(pass.weights, [&](const Series::Product &own) {
          return std::ranges::is_permutation(own.factors,
                                             term.ofColumns.factors);
        });
    element.emplace_back(weight - pass.weights.begin(), term.ofRows);
    if (weight == pass.weights.end())
      pass.weights.push_back(term.ofColumns);
    return success();
  }

  LogicalResult addTerms(ArrayRef<const Node *> factors, const Fixed &fixed,
                         bool isShifted, Series::Element &element) {
    std::optional<Polynomial> terms = Polynomial(1);
    if (!factors.empty())
      terms = separator.separate(series.program.getProduct(factors, fixed));
    if (!terms)
      return failure();
    for (const Monomial &term : *terms) {
      if (term.exponentials.size() != (isShifted ? 0 : 1))
        return failure();
      if (!isShifted) {
        Operation *op = term.exponentials.front().getDefiningOp();
        double scale = isa<math::Exp2Op>(op) ? std::numbers::ln2 : 1;
        if (failed(setExponent(op->getOperand(0), scale, /*isShifted=*/false)))
          return failure();
      }
      if (failed(addTerm(term, element)))
        return failure();
    }
    return success();
  }

  LogicalResult addRoot(const Group::Root &root) {
    constexpr double kMaxElements = 256;
    const Node &sum = *root.store->inputs.front();
    SmallVector<Series::Element, 0> &elements = pass.elements.emplace_back();
    AxisSet kept = sum.dims - series.pairs.both - series.batch;
    AxisSet reduced = sum.sweeps - series.pairs.both;
    ArrayRef<const Node *> factors = sum.inputs;
    const Node *shifted = getShiftedExponent(sum);
    if (shifted) {
      if (failed(setExponent(series.program.getElement(shifted), 1,
                             /*isShifted=*/true)))
        return failure();
      if (sum.isShift)
        return success();
      pass.shift = root.companionStore;
      factors = ArrayRef(sum.inputs[1]->inputs).drop_front();
    } else if (!sum.isRounded() || sum.combiner != Combiner::Sum) {
      return failure();
    }
    if (group.getVolume(kept | reduced) > kMaxElements)
      return failure();
    for (const Fixed &position : listPositions(group, kept)) {
      Series::Element &element = elements.emplace_back();
      for (const Fixed &fixed : listPositions(group, reduced, position))
        if (failed(addTerms(factors, fixed, shifted != nullptr, element)))
          return failure();
    }
    return success();
  }

  Series &series;
  const Group &group;
  Series::Pass &pass;
  Separator separator;
  Value exponent;
  double exponentScale = 1;
  bool hasSplitDifference = false;
};

} // namespace

std::unique_ptr<Series> Series::plan(const Group &group, const Target &target) {
  std::optional<AllPairs> pairs = AllPairs::find(group);
  if (target.isGpu() || !pairs)
    return nullptr;
  AxisSet ofExponents;
  for (const std::unique_ptr<Node> &node : group.nodes)
    if (const Node *exponent =
            takesExponential(*node) ? node.get() : getShiftedExponent(*node);
        exponent && (exponent->dims & pairs->both) == pairs->both)
      ofExponents = ofExponents | exponent->dims;
  AxisSet batch = ofExponents - pairs->both;
  if (ofExponents.empty() ||
      failed(pairs->completeBatch(group, abi::Series::kMaxWeights, batch)))
    return nullptr;
  std::unique_ptr<Series> series(new Series(group, *pairs));
  series->batch = batch;
  for (const AllPairs::Direction &direction : pairs->directions)
    if (failed(
            PassPlanner(*series, series->passes.emplace_back(Pass{direction}))
                .run()))
      return nullptr;
  return series;
}

int64_t Series::Pass::countSquares() const {
  return llvm::count_if(
      coordinates, [](const Coordinate &own) { return !own.scale.empty(); });
}

double Series::getLeastCyclesPerPoint() const {
  // What is lost where the data is too wide: the fields are written and read.
  constexpr double kMostLoss = 0.02, kFieldCycles = 12, kPointCycles = 100;
  const Pass &first = passes.front();
  auto fields =
      static_cast<double>(1 + first.coordinates.size() + first.weights.size());
  return (kPointCycles + (kFieldCycles * fields)) / kMostLoss;
}

KernelCost Series::addMemory(KernelCost cost) const {
  for (const Pass &pass : passes) {
    auto getPadded = [&](int axis) {
      return static_cast<double>(group.axes[axis].size + abi::Series::kPadding);
    };
    int64_t coordinates = std::ssize(pass.coordinates),
            weights = std::ssize(pass.weights);
    double bytes =
        (pass.flags & Flag::kIsWide) != 0 ? sizeof(double) : sizeof(float);
    // The rows have a sum for each weight, a shift and its exact twin.
    double perPoint =
        (group.getVolume(batch) * bytes *
         static_cast<double>(coordinates + weights + 3)) +
        static_cast<double>(abi::Series::getSpareBytes(coordinates, weights));
    cost.partialBytes += roundToCacheLine(
        (perPoint * (getPadded(pass.rows) + getPadded(pass.columns))) +
        abi::Series::kSpareBytes);
  }
  // The direct kernel's roots are copied out of their branch.
  for (const Group::Root &root : group.roots)
    cost.partialBytes += roundToCacheLine(
        group.getVolume(root.store->dims) *
        static_cast<double>(getElementBytes(root.store->type)));
  cost.scratchBytes =
      std::max<double>(cost.scratchBytes, abi::Series::kScratchBytes);
  return cost;
}
