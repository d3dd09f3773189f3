//===- Pairs.cpp - What to do with each pair of boxes ---------------------===//

#include "Pairs.h"

#include "Coefficients.h"
#include "Kernels.h"

#include <cfloat>
#include <cmath>

using namespace mlir::unmat;
using namespace mlir::unmat::series;

/// In epsilons.
static constexpr double kTruncation = 8, kNeglect = 4, kRounding = 4;

Limits Limits::of(const Problem &problem) {
  // The monomials of a wave add up to exp(radius), and its size is 1.
  bool isWave = problem.has(Flag::kIsWave);
  if (problem.has(Flag::kIsPrecise))
    return {DBL_EPSILON, isWave ? 2.6 : 1.3, 12};
  // A series runs in doubles, so for floats it has 29 bits to spare.
  return {FLT_EPSILON, 7, 0x1p20};
}

PairWalk::PairWalk(const Problem &problem, const Boxes &rows,
                   const Boxes &columns, Box rowBox, int64_t moments)
    : problem(problem), rows(rows), columns(columns), rowBox(rowBox),
      limits(Limits::of(problem)), mostMoments(moments), least(problem),
      roundingLeft(kRounding * limits.epsilon) {}

double PairWalk::placeSides(Box box, const Ranges &ranges,
                            Expansion &expansion) const {
  Expansion::Side &ofRows = expansion.rows, &ofColumns = expansion.columns;
  double radius = 0, swing = 0;
  for (int k = 0; k < problem.coordinates; ++k) {
    auto measure = [&](const Boxes &boxes, Box own, Expansion::Side &side) {
      double low = boxes.getLow(own, k + 1), high = boxes.getHigh(own, k + 1);
      side.centre[k] = (low / 2) + (high / 2);
      return std::max(high - side.centre[k], side.centre[k] - low);
    };
    double rowWidth = measure(rows, rowBox, ofRows);
    double width = measure(columns, box, ofColumns);
    double x = ofRows.centre[k], y = ofColumns.centre[k], cross = 1;
    ofColumns.origin[k] = y;
    if (k < problem.squares) {
      // q (X - Y)^2 = q (X - y)^2 + q dY^2 - 2q (x - y) dY - 2q dX dY
      ofRows.origin[k] = y;
      ofRows.curve[k] = ofColumns.curve[k] = problem.scales[k];
      cross = -2 * problem.scales[k];
      ofColumns.slope[k] = cross * (x - y);
    } else {
      // X Y = X y + x dY + dX dY
      ofRows.slope[k] = y;
      ofColumns.slope[k] = x;
    }
    bool hasWidth = width >= DBL_MIN;
    expansion.widths[k] = width;
    ofColumns.scale[k] = hasWidth ? 1 / width : 0;
    ofRows.scale[k] = hasWidth && rowWidth > 0 ? cross * width : 0;
    radius += std::abs(cross) * rowWidth * width;
    swing +=
        (std::abs(ofColumns.curve[k] * width) + std::abs(ofColumns.slope[k])) *
        width;
  }
  // The direct sum rounds an argument by its size, and a series by its swing.
  // The highest offset of an exponential moves from the columns to the rows.
  bool isWave = problem.has(Flag::kIsWave);
  double moved = isWave ? 0 : columns.getHigh(box, 0) - columns.getLow(box, 0);
  if (!(radius <= limits.radius &&
        swing + moved <= limits.swing + ranges.leastSize))
    return HUGE_VAL;
  if (isWave)
    return radius;
  // The factors of the columns are then at most 1, and must not underflow.
  ofRows.base = columns.getHigh(box, 0) + swing;
  ofColumns.base = -ofRows.base;
  return moved + (2 * swing) <= Boxes::kMostSpread ? radius : HUGE_VAL;
}

PairWalk::Choice PairWalk::leaveUnexpanded(Box box) const {
  return {.kind = box.level == 0 ? Choice::kSumDirectly : Choice::kSplit,
          .box = box,
          .cost = getCost(box, nullptr)};
}

PairWalk::Choice PairWalk::fit(Box box, Expansion expansion, double radius,
                               double tolerance) const {
  Choice direct = leaveUnexpanded(box);
  std::optional<Approximation> found =
      Approximation::find(problem.has(Flag::kIsWave), radius, tolerance);
  if (!found || found->degree + problem.powers > problem.basis.getMaxDegree() ||
      countMoments(problem, found->degree) +
              countCoefficients(problem, found->degree) >
          mostMoments)
    return direct;
  expansion.approximation = *found;
  for (double &scale : expansion.rows.scale)
    scale /= found->radius;
  double cost = getCost(box, &*found);
  return cost < direct.cost ? Choice{Choice::kExpand, box, expansion, cost}
                            : direct;
}

double PairWalk::getCost(Box box, const Approximation *approximation) const {
  // In vector operations, of which these kernels do about one in each cycle.
  constexpr double kFunction = 24, kEachMoment = 10, kEachPair = 3000;
  // Generated code does this many of its operations in the time of one of
  // those.
  constexpr double kSlowness = 3.6;
  auto rowCount = static_cast<double>(rows.getSpan(rowBox).size());
  auto columnCount = static_cast<double>(columns.getSpan(box).size());
  double lanes = Kernels::get().lanes;
  double each = kFunction + (4.0 * problem.coordinates);
  if (!approximation)
    return kSlowness * rowCount * columnCount * (each + problem.countSums()) /
           lanes;
  // The sums of one monomial share its load, so each further one costs less.
  auto getPointCost = [&](int degree, double sums) {
    const Basis &basis = problem.basis;
    return each +
           (static_cast<double>(basis.terms[degree]) * (0.6 * sums + 0.2)) +
           (static_cast<double>(basis.outer.count(degree)) * (sums + 2)) +
           (static_cast<double>(basis.inner.count(degree)) * 2);
  };
  int degree = approximation->degree;
  double points = (rowCount * getPointCost(degree, problem.countSums())) +
                  (columnCount * getPointCost(degree + problem.powers,
                                              problem.countMomentsOfTerm()));
  auto moments = static_cast<double>(countCoefficients(problem, degree));
  return kSlowness * ((points / lanes) + (kEachMoment * moments) + kEachPair);
}

double PairWalk::findAllowance(Box box, const Magnitudes &most) const {
  double share = static_cast<double>(columns.getSpan(box).size()) /
                 static_cast<double>(problem.columns.padded);
  return kNeglect * limits.epsilon * share * least.divide(most);
}

PairWalk::Choice PairWalk::choose(Box box) const {
  if (!columns.exists(box))
    return {Choice::kSkip, box};
  Ranges ranges(problem, rows, rowBox, columns, box);
  Magnitudes most = Magnitudes::getMost(problem, columns, box, ranges);
  double allowance = findAllowance(box, most);
  if (allowance >= 1)
    return {Choice::kSkip, box};

  Expansion expansion = {};
  double radius = placeSides(box, ranges, expansion);
  bool isWave = problem.has(Flag::kIsWave);
  double growth = std::exp(radius);
  if (isWave) {
    growth += ranges.columnSwing;
  } else if (radius < HUGE_VAL) {
    // The polynomial's error is multiplied by the factors of the two sides.
    most = Magnitudes::getMostOfSides(problem, rows, rowBox, columns, box,
                                      ranges, expansion);
    allowance = findAllowance(box, most);
    if (allowance >= growth)
      return {Choice::kSkip, box};
    allowance *= growth;
  }
  // A polynomial has one error for a wave's two parts, however small the sine.
  double sine =
      problem.has(Flag::kReadsSines) ? std::min(ranges.leastSize, 1.0) : 1;
  Choice choice = fit(box, expansion, radius,
                      std::max(kTruncation * limits.epsilon * sine, allowance));
  if (choice.kind != Choice::kExpand || (problem.powers == 0 && sine == 1))
    return choice;
  constexpr double kOperations = 32, kMostShare = 0.125;
  choice.rounding = kOperations * DBL_EPSILON * growth / least.divide(most);
  return choice.rounding <= kMostShare * roundingLeft ? choice
                                                      : leaveUnexpanded(box);
}

PairWalk::Choice PairWalk::chooseForAll() {
  Box all = columns.getRoot();
  if (problem.cancels()) {
    least = Magnitudes::findLeast(problem, rows, rowBox, columns);
    return choose(all);
  }
  Expansion expansion = {};
  double radius =
      placeSides(all, Ranges(problem, rows, rowBox, columns, all), expansion);
  return fit(all, expansion, radius, kTruncation * limits.epsilon);
}

void PairWalk::walk(const Choice &choice, const Visit &visit) {
  if (choice.kind == Choice::kSkip)
    return;
  if (choice.box.level > 0) {
    auto [left, right] = choice.box.getChildren();
    Choice first = choose(left), second = choose(right);
    if (choice.kind == Choice::kSplit ||
        first.cost + second.cost < choice.cost) {
      walk(first, visit);
      // The first may have taken some of what rounding had left.
      return walk(second.rounding > 0 ? choose(right) : second, visit);
    }
  }
  roundingLeft -= choice.rounding;
  visit(choice);
}

void PairWalk::run(const Visit &visit) {
  least = Magnitudes::findLeast(problem, rows, rowBox, columns);
  walk(choose(columns.getRoot()), visit);
}
