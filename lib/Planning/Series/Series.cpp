//===- Series.cpp - A sum of smooth functions, as a series ----------------===//

#include "unmat/Planning/Series.h"

#include "Monomials.h"
#include "Readers.h"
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

static bool takesEntireFunction(const Node &node) {
  return node.kind == Kind::Map && node.op
                                       ->walk([](Operation *op) {
                                         return isEntire(op)
                                                    ? WalkResult::interrupt()
                                                    : WalkResult::advance();
                                       })
                                       .wasInterrupted();
}

static Series::Coordinate getSquare(Difference difference) {
  return {{{1, {{difference.x}}}}, {difference.sign, {{difference.y}}}};
}

static Series::Coordinate *findSquare(Series::Call &call,
                                      Difference difference) {
  Series::Coordinate wanted = getSquare(difference);
  auto *found = llvm::find_if(call.coordinates, [&](const auto &own) {
    return !own.scale.empty() && own.ofRows == wanted.ofRows &&
           own.ofColumns == wanted.ofColumns;
  });
  return found == call.coordinates.end() ? nullptr : found;
}

/// Fields of floats would lose the digits and the range of a double.
static void widenFor(Series::Call &call, const Monomial &term) {
  auto isDouble = [](const Series::Factor &factor) {
    return factor.value.getType().isF64();
  };
  if (llvm::any_of(term.ofRows.factors, isDouble) ||
      llvm::any_of(term.ofColumns.factors, isDouble) ||
      llvm::any_of(term.differences,
                   [](Difference own) { return own.x.getType().isF64(); }))
    call.flags |= Flag::kIsWide;
}

static LogicalResult addToArgument(Series::Call &call, Monomial term) {
  bool hasColumns = !term.ofColumns.factors.empty();
  bool isScalar = !term.usesRows && !hasColumns;
  if (!term.functions.empty() || (!term.differences.empty() && !isScalar))
    return failure();
  widenFor(call, term);
  if (term.differences.size() == 1) {
    auto [x, y, sign] = term.differences.front();
    call.rowOffset.emplace_back(term.ofRows).factors.push_back({x});
    call.columnOffset.emplace_back(term.ofRows).factors.push_back({y});
    call.columnOffset.back().scale *= -sign;
    call.flags |= Flag::kIsWide;
    call.splitsOffsets = true;
  } else if (!term.differences.empty()) {
    Difference difference = term.differences.front();
    if (term.differences.size() > 2 || !llvm::all_equal(term.differences))
      return failure();
    Series::Coordinate *square = findSquare(call, difference);
    if (!square)
      square = call.coordinates.insert(call.coordinates.begin() +
                                           call.countSquares(),
                                       getSquare(difference));
    square->scale.push_back(term.ofRows);
  } else if (!hasColumns) {
    call.rowOffset.push_back(term.ofRows);
  } else if (!term.usesRows) {
    llvm::append_range(term.ofRows.factors, term.ofColumns.factors);
    call.columnOffset.push_back(term.ofRows);
  } else {
    call.coordinates.push_back({{term.ofRows}, term.ofColumns});
  }
  return success();
}

static bool isWithinLimits(const Series::Call &call) {
  // Doubles have no bits to spare for a gap that is taken apart, and a tiny
  // sine has none for the halves of a difference.
  return !(call.powers > 0 && (call.flags & Flag::kIsPrecise) != 0) &&
         !(call.splitsOffsets && (call.flags & Flag::kReadsSines) != 0) &&
         !call.weights.empty() && !call.coordinates.empty() &&
         call.countSums() <= abi::Series::kMaxSums &&
         std::ssize(call.coordinates) <= abi::Series::kMaxCoordinates;
}

namespace {

class PassPlanner {
public:
  /// With `productsHaveGaps`, a factor that is a coordinate of the columns is a
  /// gap, and no part of a weight.
  PassPlanner(Series &series, Series::Pass &pass, bool productsHaveGaps)
      : series(series), group(series.group), pass(pass),
        productsHaveGaps(productsHaveGaps),
        separator(series.program, pass.rows, pass.columns) {}

  LogicalResult run() {
    for (unsigned root : pass.roots)
      if (failed(addRoot(group.roots[root])))
        return failure();
    return success(llvm::all_of(pass.calls, isWithinLimits) &&
                   pass.calls.size() <= (pass.shift ? 1 : kMaxCalls));
  }

private:
  static constexpr size_t kMaxCalls = 8;

  /// It is the sum of these values, each times its number.
  struct Argument {
    SmallVector<std::pair<Value, double>, 1> parts;
    /// kIsShifted, kIsWave or neither.
    int64_t flags = 0;

    bool operator==(const Argument &other) const = default;
  };

  /// The exponentials of a product share one argument, and a wave has its own.
  static std::optional<Argument> getArgument(ArrayRef<Operation *> functions) {
    Argument argument;
    for (Operation *op : functions) {
      argument.parts.emplace_back(
          op->getOperand(0), isa<math::Exp2Op>(op) ? std::numbers::ln2 : 1);
      if (isa<math::SinOp, math::CosOp>(op))
        argument.flags = Flag::kIsWave;
    }
    if (functions.empty() || (argument.flags != 0 && functions.size() > 1))
      return std::nullopt;
    return argument;
  }

  /// The number of the call for `argument`, which it adds if there is none.
  std::optional<unsigned> getCall(const Argument &argument) {
    unsigned number = llvm::find(arguments, argument) - arguments.begin();
    if (number < arguments.size())
      return number;
    arguments.push_back(argument);
    Series::Call &call = pass.calls.emplace_back();
    call.flags = argument.flags == 0 ? 0 : argument.flags | Flag::kIsWide;
    for (auto [value, scale] : argument.parts) {
      if (value.getType().isF64())
        call.flags |= Flag::kIsPrecise | Flag::kIsWide;
      std::optional<Polynomial> terms = separator.separate(value);
      if (!terms)
        return std::nullopt;
      for (Monomial &term : *terms) {
        term.ofRows.scale *= scale;
        if (failed(addToArgument(call, term)))
          return std::nullopt;
      }
    }
    return number;
  }

  /// Takes one factor out of `monomial` if it is the gap of a product.
  static std::optional<int64_t> takeGap(Series::Call &call,
                                        Monomial &monomial) {
    auto &factors = monomial.ofColumns.factors;
    for (int64_t gap :
         llvm::seq(call.countSquares(), std::ssize(call.coordinates))) {
      const auto &wanted = call.coordinates[gap].ofColumns.factors;
      auto *found = llvm::find(factors, wanted.front());
      if (wanted.size() > 1 || found == factors.end())
        continue;
      factors.erase(found);
      monomial.ofRows.scale *= -1;
      call.flags |= Flag::kProductsHaveGaps;
      call.powers = std::max<int64_t>(call.powers, 1);
      return gap;
    }
    return std::nullopt;
  }

  LogicalResult addTerm(Monomial monomial, unsigned number,
                        Series::Element &element) {
    Series::Call &call = pass.calls[number];
    widenFor(call, monomial);
    std::optional<int64_t> gap;
    if (productsHaveGaps && monomial.differences.empty() &&
        (call.flags & Flag::kIsWave) == 0)
      gap = takeGap(call, monomial);
    const auto *weight =
        llvm::find_if(call.weights, [&](const Series::Product &own) {
          return std::ranges::is_permutation(own.factors,
                                             monomial.ofColumns.factors);
        });
    Series::Term &term = element.emplace_back(Series::Term{
        number, static_cast<unsigned>(weight - call.weights.begin()),
        monomial.ofRows, gap.value_or(0), gap ? 1 : 0});
    if (weight == call.weights.end())
      call.weights.push_back(monomial.ofColumns);
    term.isSine = llvm::any_of(monomial.functions, llvm::IsaPred<math::SinOp>);
    if (term.isSine)
      call.flags |= Flag::kReadsSines;
    if (monomial.differences.empty())
      return success();

    // The runtime can keep a difference whole only if it is a coordinate.
    Series::Coordinate *square = findSquare(call, monomial.differences.front());
    term.power = std::ssize(monomial.differences);
    if (!square || (call.flags & Flag::kIsWave) != 0 ||
        term.power > abi::Series::kMaxPowers ||
        !llvm::all_equal(monomial.differences))
      return failure();
    term.gap = square - call.coordinates.begin();
    call.powers = std::max(call.powers, term.power);
    return success();
  }

  /// In a shifted sum, all terms belong to the call `shifted`.
  LogicalResult addTerms(ArrayRef<const Node *> factors, const Fixed &fixed,
                         std::optional<unsigned> shifted,
                         Series::Element &element) {
    std::optional<Polynomial> terms = Polynomial(1);
    if (!factors.empty())
      terms = separator.separate(series.program.getProduct(factors, fixed));
    if (!terms)
      return failure();
    for (const Monomial &term : *terms) {
      std::optional<unsigned> call = shifted;
      if (!term.functions.empty()) {
        std::optional<Argument> argument = getArgument(term.functions);
        call = argument && !shifted ? getCall(*argument) : std::nullopt;
      }
      if (!call || failed(addTerm(term, *call, element)))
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
    std::optional<unsigned> shifted;
    if (const Node *exponent = getShiftedExponent(sum)) {
      shifted = getCall(
          {{{series.program.getElement(exponent), 1}}, Flag::kIsShifted});
      if (!shifted || sum.isShift)
        return success(shifted.has_value());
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
        if (failed(addTerms(factors, fixed, shifted, element)))
          return failure();
    }
    return success();
  }

  Series &series;
  const Group &group;
  Series::Pass &pass;
  bool productsHaveGaps;
  Separator separator;
  /// Of each call.
  SmallVector<Argument, 1> arguments;
};

} // namespace

/// The operations of `pass` for each monomial. The moments of gaps are those of
/// a higher degree, which has about half as many monomials again.
static double countWork(const Group &group, const Series::Pass &pass) {
  double work = 0;
  for (const Series::Call &call : pass.calls)
    work += static_cast<double>(group.axes[pass.rows].size * call.countSums()) +
            (static_cast<double>(group.axes[pass.columns].size *
                                 std::ssize(call.weights)) *
             std::pow(1.5, call.powers));
  return work;
}

std::unique_ptr<Series> Series::plan(const Group &group, const Target &target) {
  std::optional<AllPairs> pairs = AllPairs::find(group);
  if (target.isGpu() || !pairs)
    return nullptr;
  for (const std::unique_ptr<Node> &node : group.nodes)
    if (node->kind == Kind::Map && (node->dims & pairs->both) == pairs->both &&
        !hasOnlySummedFunctions(cast<MapOp>(&*node->op)))
      return nullptr;
  AxisSet ofExponents;
  for (const std::unique_ptr<Node> &node : group.nodes)
    if (const Node *exponent =
            takesEntireFunction(*node) ? node.get() : getShiftedExponent(*node);
        exponent && (exponent->dims & pairs->both) == pairs->both)
      ofExponents = ofExponents | exponent->dims;
  AxisSet batch = ofExponents - pairs->both;
  if (ofExponents.empty() ||
      failed(pairs->completeBatch(group, abi::Series::kMaxSums, batch)))
    return nullptr;
  std::unique_ptr<Series> series(new Series(group, *pairs));
  series->batch = batch;
  for (const AllPairs::Direction &direction : pairs->directions) {
    std::optional<Pass> best;
    for (bool productsHaveGaps : {false, true})
      if (Pass own = {direction};
          succeeded(PassPlanner(*series, own, productsHaveGaps).run()) &&
          (!best || countWork(group, own) < countWork(group, *best)))
        best = std::move(own);
    if (!best)
      return nullptr;
    series->passes.push_back(std::move(*best));
  }
  return series;
}

int64_t Series::Call::countSquares() const {
  return llvm::count_if(
      coordinates, [](const Coordinate &own) { return !own.scale.empty(); });
}

int64_t Series::Call::countParts() const {
  return abi::Series::countParts(
      flags,
      abi::Series::countGaps(flags, std::ssize(coordinates), countSquares()),
      powers);
}

int64_t Series::Term::getSum(const Call &own) const {
  return (weight * own.countParts()) + (gap * own.powers) + power +
         (isSine ? 1 : 0);
}

double Series::getLeastCyclesPerPoint() const {
  // What is lost where the data is too wide: the fields are written and read.
  constexpr double kMostLoss = 0.02, kFieldCycles = 12, kPointCycles = 100;
  double cycles = 0;
  for (const Call &call : passes.front().calls)
    cycles += kPointCycles +
              (kFieldCycles * static_cast<double>(1 + call.coordinates.size() +
                                                  call.weights.size()));
  return cycles / kMostLoss;
}

KernelCost Series::addMemory(KernelCost cost) const {
  auto getPadded = [&](int axis) {
    return static_cast<double>(group.axes[axis].size + abi::Series::kPadding);
  };
  // The scales and the answer of a set, and the alignment of its tensors.
  constexpr double kSmallBytes = 512;
  double sets = group.getVolume(batch);
  for (const Pass &pass : passes) {
    double rows = getPadded(pass.rows), columns = getPadded(pass.columns);
    for (const Call &call : pass.calls) {
      int64_t coordinates = std::ssize(call.coordinates);
      double fields =
          (static_cast<double>(coordinates + 1) * (rows + columns)) +
          (static_cast<double>(call.weights.size()) * columns);
      double bytes =
          (call.flags & Flag::kIsWide) != 0 ? sizeof(double) : sizeof(float);
      // A shifted sum also has the runtime's shift, and the exact maximum in
      // two layouts.
      double sums =
          static_cast<double>(call.countSums() + (pass.shift ? 3 : 0)) * rows;
      double spare = static_cast<double>(
          abi::Series::getSpareBytes(coordinates, call.countSums()));
      cost.partialBytes += roundToCacheLine(
          (sets * ((fields * bytes) + (sums * sizeof(double)))) +
          (spare * (rows + columns)) + abi::Series::kSpareBytes +
          (sets * kSmallBytes));
    }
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
