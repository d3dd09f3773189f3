//===- Magnitudes.cpp - Bounds on the sums of a box of rows ---------------===//

#include "Magnitudes.h"

#include <span>

using namespace mlir::unmat;
using namespace mlir::unmat::series;

Ranges::Ranges(const Problem &problem, const Boxes &rows, Box rowBox,
               const Boxes &columns, Box box) {
  for (int k = 0; k < problem.coordinates; ++k) {
    double x0 = rows.getLow(rowBox, k + 1), x1 = rows.getHigh(rowBox, k + 1);
    double y0 = columns.getLow(box, k + 1), y1 = columns.getHigh(box, k + 1);
    std::pair<double, double> ends;
    double rowSlope = std::max(-y0, y1), columnSlope = std::max(-x0, x1);
    if (k < problem.squares) {
      near[k] = std::max({x0 - y1, y0 - x1, 0.0});
      far[k] = std::max(x1 - y0, y1 - x0);
      double scale = problem.scales[k];
      ends = std::minmax({scale * near[k] * near[k], scale * far[k] * far[k]});
      rowSlope = columnSlope = 2 * std::abs(scale) * far[k];
    } else {
      near[k] = std::max({-y1, y0, 0.0});
      far[k] = rowSlope;
      ends = std::minmax({x0 * y0, x0 * y1, x1 * y0, x1 * y1});
    }
    low += ends.first;
    high += ends.second;
    leastSize += std::max({ends.first, -ends.second, 0.0});
    rowSwing += rowSlope * (x1 - x0);
    columnSwing += columnSlope * (y1 - y0);
  }
}

Magnitudes Magnitudes::getMost(const Problem &problem, const Boxes &columns,
                               Box box, const Ranges &ranges) {
  Magnitudes most(problem);
  most.exponent = problem.has(Flag::kIsWave) ? 0 : ranges.high;
  for (int weight = 0; weight < problem.weights; ++weight) {
    double *parts = &most.factors[weight * problem.parts];
    std::fill_n(parts, problem.parts, columns.getMass(box, weight));
    for (int power = 1; power <= problem.powers; ++power)
      for (int k = 0; k < problem.gaps; ++k)
        parts[problem.getPart(k, power)] *=
            ranges.far[k] * (power > 1 ? ranges.far[k] : 1);
  }
  return most;
}

/// The largest argument of one side in `box`, without its offset and its base.
static double findHighest(const Problem &problem, const Boxes &boxes, Box box,
                          const Expansion::Side &side) {
  double highest = 0;
  for (int k = 0; k < problem.coordinates; ++k) {
    double low = boxes.getLow(box, k + 1) - side.origin[k];
    double high = boxes.getHigh(box, k + 1) - side.origin[k];
    double curve = side.curve[k], slope = side.slope[k];
    auto getAt = [&](double gap) { return ((curve * gap) + slope) * gap; };
    highest += curve < 0 ? getAt(std::clamp(-slope / (2 * curve), low, high))
                         : std::max(getAt(low), getAt(high));
  }
  return highest;
}

Magnitudes Magnitudes::getMostOfSides(const Problem &problem, const Boxes &rows,
                                      Box rowBox, const Boxes &columns, Box box,
                                      Ranges ranges,
                                      const Expansion &expansion) {
  // Few columns are near the corner where their factor is highest, so it is
  // bounded in smaller boxes. Their work is little beside that of their leaves.
  constexpr int kMostDepth = 4;
  int depth = std::min(box.level, kMostDepth);
  double ofRows = findHighest(problem, rows, rowBox, expansion.rows);
  Magnitudes most(problem);
  for (int64_t number = 0; number < 1 << depth; ++number) {
    Box part = {box.level - depth, (box.position << depth) + number};
    if (!columns.exists(part))
      break;
    ranges.high =
        ofRows + findHighest(problem, columns, part, expansion.columns);
    most.add(getMost(problem, columns, part, ranges));
  }
  return most;
}

Magnitudes Magnitudes::getLeast(const Problem &problem, const Boxes &columns,
                                Box box, const Ranges &ranges) {
  Magnitudes least(problem);
  least.exponent = problem.has(Flag::kIsWave) ? 0 : ranges.low;
  for (int weight = 0; weight < problem.weights; ++weight) {
    double *parts = &least.factors[weight * problem.parts];
    double mass = columns.getMass(box, weight);
    std::fill_n(parts, problem.parts, mass);
    if (problem.has(Flag::kReadsSines))
      parts[1] *= std::min(ranges.leastSize, 1.0);
    for (int k = 0; k < problem.gaps; ++k) {
      // The distances have their least sum at an x inside the box, from where
      // none exceeds its width.
      double inertia = columns.getInertia(box, weight, k);
      double width = columns.getHigh(box, k + 1) - columns.getLow(box, k + 1);
      double near = ranges.near[k];
      parts[problem.getPart(k, 1)] =
          std::max(mass * near, width > 0 ? inertia / width : 0);
      if (problem.powers > 1)
        parts[problem.getPart(k, 2)] = (mass * near * near) + inertia;
    }
  }
  return least;
}

void Magnitudes::raiseExponent(double wanted) {
  if (!(exponent < wanted))
    return;
  double ratio = std::exp(exponent - wanted);
  for (double &factor : std::span(factors).first(count))
    factor *= ratio;
  exponent = wanted;
}

void Magnitudes::add(Magnitudes other) {
  raiseExponent(other.exponent);
  other.raiseExponent(exponent);
  for (int sum = 0; sum < count; ++sum)
    factors[sum] += other.factors[sum];
}

void Magnitudes::lowerTo(Magnitudes other) {
  raiseExponent(other.exponent);
  other.raiseExponent(exponent);
  for (int sum = 0; sum < count; ++sum)
    factors[sum] = std::min(factors[sum], other.factors[sum]);
}

double Magnitudes::divide(const Magnitudes &other) const {
  bool isZero = true;
  double least = std::numeric_limits<double>::max();
  for (int sum = 0; sum < count; ++sum) {
    if (other.factors[sum] != 0) {
      least = std::min(least, factors[sum] / other.factors[sum]);
      isZero = false;
    }
  }
  return isZero ? HUGE_VAL
                : std::exp(std::log(least) + (exponent - other.exponent));
}

namespace {

/// Adds up what the nearest small boxes of columns give to one box of rows.
struct LeastWalk {
  void walk(Box box, const Ranges &ranges) {
    constexpr double kLittle = 16;
    if (total.divide(Magnitudes::getMost(problem, columns, box, ranges)) >
        kLittle)
      return;
    if (box.level == 0 || ranges.columnSwing <= 1 || splits == 0)
      return total.add(Magnitudes::getLeast(problem, columns, box, ranges));
    auto [first, second] = box.getChildren();
    if (!columns.exists(second))
      return walk(first, ranges);
    --splits;
    Ranges own(problem, rows, rowBox, columns, first);
    Ranges other(problem, rows, rowBox, columns, second);
    if (std::pair(other.high, other.low) > std::pair(own.high, own.low)) {
      std::swap(first, second);
      std::swap(own, other);
    }
    walk(first, own);
    walk(second, other);
  }

  const Problem &problem;
  const Boxes &rows, &columns;
  Box rowBox;
  Magnitudes total;
  /// It may split this many more boxes, which bounds its time.
  int splits = 64;
};

} // namespace

/// The bound is tighter for a small box, so it halves the rows `depth` times.
static Magnitudes findLeastOfParts(const Problem &problem, const Boxes &rows,
                                   Box rowBox, const Boxes &columns,
                                   int depth) {
  Ranges ranges(problem, rows, rowBox, columns, columns.getRoot());
  if (depth == 0 || rowBox.level == 0 || ranges.rowSwing <= 1) {
    LeastWalk walk = {problem, rows, columns, rowBox, Magnitudes(problem)};
    walk.walk(columns.getRoot(), ranges);
    return walk.total;
  }
  auto [first, second] = rowBox.getChildren();
  Magnitudes least = findLeastOfParts(problem, rows, first, columns, depth - 1);
  if (rows.exists(second))
    least.lowerTo(findLeastOfParts(problem, rows, second, columns, depth - 1));
  return least;
}

Magnitudes Magnitudes::findLeast(const Problem &problem, const Boxes &rows,
                                 Box rowBox, const Boxes &columns) {
  constexpr int kMostDepth = 4;
  return findLeastOfParts(problem, rows, rowBox, columns,
                          std::min(problem.coordinates + 1, kMostDepth));
}
