//===- FuseFactors.cpp - Cheaper terms for a sum that keeps its order -----===//

#include "FuseFactors.h"
#include "Network.h"

#include "Combiners.h"
#include "Precision.h"
#include "Products.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

/// A constant is moved only if that shrinks a value by at most this many binary
/// places. Only values that close to underflow can then lose digits.
static constexpr int kMaxScaleExponent = 24;

/// Whether `statistic` reduces `terms` by `combiner`, apart from the constant
/// that stands in for a row which is masked whole.
static bool isStatisticOf(Graph &graph, Expr statistic, Combiner combiner,
                          Expr terms) {
  auto isLowest = [](Expr expr) {
    std::optional<APFloat> real = expr->getFloat();
    return real && real->isNegative() &&
           (real->isLargest() || real->isInfinity());
  };
  Expr body = graph.open(statistic);
  if (body->is<arith::SelectOp>() && body->operands[1]->isConstant())
    statistic = body->operands[2];
  else if (body->is<arith::MaximumFOp>() &&
           llvm::any_of(body->operands, isLowest))
    statistic = body->operands[isLowest(body->operands[0]) ? 1 : 0];
  const Definition *source = statistic->source;
  return source && source->combiner == combiner && source->placed.empty() &&
         source->operands.size() == 1 &&
         readsSameValue(source->operands.front(), terms);
}

std::optional<Softmax> algebra::matchSoftmax(Graph &graph, Expr expr) {
  if (!expr->is<arith::DivFOp, arith::MulFOp>())
    return std::nullopt;
  Expr powers = expr->operands[0], total = expr->operands[1];
  if (expr->is<arith::MulFOp>()) {
    Expr reciprocal = graph.open(total);
    if (!reciprocal->is<arith::DivFOp>() || !reciprocal->operands[0]->isOne())
      return std::nullopt;
    total = reciprocal->operands[1];
  }
  Expr power = graph.open(powers);
  Expr exponent =
      power->is<math::ExpOp>() ? graph.open(power->operands[0]) : power;
  if (exponent == power || !exponent->is<arith::SubFOp>() ||
      !isStatisticOf(graph, exponent->operands[1], Combiner::Max,
                     exponent->operands[0]) ||
      !isStatisticOf(graph, total, Combiner::Sum, powers))
    return std::nullopt;
  return Softmax{powers, total};
}

namespace {

class Fuser {
public:
  Fuser(Graph &graph, const UseMap &uses, const Definition &sum)
      : graph(graph), uses(uses), sum(sum), factors(sum.operands) {}

  Expr run();

private:
  /// The body of a map that only this sum needs, or else `atom`.
  Expr openPrivate(Expr atom) const;
  Expr takeConstants(Expr factor);
  Expr &getSmallestFactor();
  Expr takeSoftmaxDivisor();
  Expr sumBeforeDividing(Expr divisor);

  Graph &graph;
  const UseMap &uses;
  const Definition &sum;
  Exprs factors;
  /// The product of the constants that were taken out of the factors.
  double scale = 1;
};

} // namespace

Expr Fuser::openPrivate(Expr atom) const {
  bool isPrivate = atom->source && uses.lookup(atom->source).isSingle() &&
                   !atom->source->isPinned() && graph.isWhole(atom);
  return isPrivate ? graph.open(atom) : atom;
}

Expr Fuser::takeConstants(Expr factor) {
  // A scaled 16-bit operand would be rounded once more, and a pinned sum may be
  // exact only with its terms as they are.
  if (isNarrowFloat(factor->type) || sum.isPinned())
    return factor;
  while (std::optional<Scaled> scaled = matchScaled(openPrivate(factor))) {
    double product = scale * scaled->factor;
    if (!std::isnormal(product) ||
        std::abs(std::ilogb(product)) > kMaxScaleExponent)
      break;
    scale = product;
    factor = graph.store(scaled->value);
  }
  return factor;
}

Expr &Fuser::getSmallestFactor() {
  return *llvm::min_element(factors, [&](Expr lhs, Expr rhs) {
    return graph.estimate(lhs->indices) < graph.estimate(rhs->indices);
  });
}

/// Leaves the exponentials of a softmax among the factors, and returns its
/// divisor. Null if there is none that is constant along a reduced index.
Expr Fuser::takeSoftmaxDivisor() {
  Expr weights = nullptr;
  std::optional<Softmax> softmax;
  auto findWeights = [&](Expr node, bool) -> Expr {
    // Rounding 16-bit weights would keep the division inside the sum.
    bool isRounded = node->is<arith::TruncFOp>() && isNarrowFloat(node->type);
    weights = node;
    softmax =
        matchSoftmax(graph, isRounded ? graph.open(node->operands[0]) : node);
    bool leaves = softmax && !subtract(intersect(sum.reduced, node->indices),
                                       softmax->total->indices)
                                  .empty();
    return leaves ? node : nullptr;
  };
  auto isNeeded = [&](const Definition *map) {
    return map->isPinned() || uses.lookup(map).isOutput;
  };
  for (Expr &factor : factors) {
    FactorSearch search(graph, FactorSearch::Reach::Linear);
    Expr opened = search.run(factor, findWeights);
    if (!opened || !softmax || llvm::any_of(search.maps, isNeeded))
      continue;
    Type type =
        isNarrowFloat(factor->type) ? softmax->total->type : factor->type;
    factor = widenProduct(graph, opened, type, [&](Expr node) {
      return node == weights ? softmax->powers : nullptr;
    });
    std::swap(factor, factors.front());
    return graph.convert(softmax->total, type);
  }
  return nullptr;
}

/// The least power of two above the number of points of `indices`.
static Expr getCountBound(Graph &graph, ArrayRef<Expr> indices) {
  Builder types(graph.loc.getContext());
  Expr count = graph.convert(
      graph.extent(graph.add(getCount(graph, indices), graph.position(1))),
      types.getI64Type());
  Expr twice =
      graph.multiply(graph.apply<arith::SIToFPOp>(count, types.getF32Type()),
                     graph.number(2, types.getF32Type()));
  constexpr double kExponentBits = 0x7f800000;
  Expr bits = graph.apply<arith::BitcastOp>(twice, types.getI32Type());
  bits = graph.apply<arith::AndIOp>(
      {bits, graph.number(kExponentBits, bits->type)});
  return graph.apply<arith::BitcastOp>(bits, types.getF32Type());
}

/// Sums first, and divides by `divisor` afterwards. The first factor has the
/// exponentials, which may add up to their count where the weights added up to
/// 1. So that the sum cannot overflow, another factor is scaled down by that
/// count until the division.
Expr Fuser::sumBeforeDividing(Expr divisor) {
  Type type = divisor->type;
  Exprs inner = subtract(sum.reduced, divisor->indices);
  // No sum of f16 values overflows in f32.
  if (!sum.getType().isF16()) {
    Expr bound = getCountBound(graph, inner);
    Expr share =
        graph.apply<arith::DivFOp>({graph.number(1, bound->type), bound});
    factors.back() = graph.multiply(factors.back(),
                                    graph.convert(share, factors.back()->type));
    divisor = graph.multiply(divisor, graph.convert(share, type));
  }
  for (Expr &factor : factors)
    factor = graph.convert(factor, type);
  Expr quotient = graph.apply<arith::DivFOp>(
      {graph.define(Formula::sum(factors, inner)).front(), divisor});
  // An empty sum is zero, although its divisor is zero too.
  quotient =
      graph.select(graph.isNonEmpty(inner), quotient, graph.number(0, type));
  return graph.define(Formula::sum(quotient, subtract(sum.reduced, inner)))
      .front();
}

Expr Fuser::run() {
  for (Expr &factor : factors)
    factor = takeConstants(factor);
  if (Expr body = openPrivate(factors.front()); factors.size() == 1 &&
                                                body->isProduct() &&
                                                !decidesByNarrowProducts(sum)) {
    graph.remark(factors.front()->source->loc,
                 "never built: this product is fused with its sum");
    factors = {takeConstants(graph.store(body->operands[0])),
               takeConstants(graph.store(body->operands[1]))};
  }
  Expr divisor = takeSoftmaxDivisor();
  if (!divisor && factors == sum.operands)
    return nullptr;

  Type type = sum.getType();
  if (std::abs(scale) < 1) {
    Expr constant = graph.number(std::exchange(scale, 1), type);
    if (factors.size() == 1)
      factors.push_back(constant);
    else
      getSmallestFactor() = graph.multiply(getSmallestFactor(), constant);
  }
  Expr result = nullptr;
  if (divisor) {
    graph.remark(sum.loc, "the division of this softmax follows the sum");
    result = graph.convert(sumBeforeDividing(divisor), type);
  } else {
    result = graph.define(Formula::sum(factors, sum.reduced)).front();
  }
  if (scale != 1)
    result = graph.multiply(result, graph.number(scale, type));
  return graph.store(result);
}

Expr algebra::fuseFactors(Graph &graph, const UseMap &uses,
                          const Definition &sum) {
  return Fuser(graph, uses, sum).run();
}
