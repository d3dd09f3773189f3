//===- Pairs.cpp - What to do with each pair of boxes ---------------------===//

#include "Pairs.h"

#include <cfloat>
#include <cmath>

using namespace mlir::unmat;
using namespace mlir::unmat::series;

Limits Limits::of(int64_t flags) {
  // A series runs in doubles, so for floats it has 29 bits to spare.
  if ((flags & abi::Series::kIsPrecise) != 0)
    return {8 * DBL_EPSILON, DBL_EPSILON, 1.3, 24};
  // An expanded difference needs half of those bits. What is neglected does not
  // cancel along with the rest, so it too has to be that much smaller.
  if ((flags & abi::Series::kCancels) != 0)
    return {8 * FLT_EPSILON, 0x1p-16 * FLT_EPSILON, 3, 100};
  return {8 * FLT_EPSILON, FLT_EPSILON, 7, 100};
}

PairWalk::PairWalk(const Problem &problem, const Boxes &rows,
                   const Boxes &columns, Box rowBox, Limits limits,
                   double radius, int64_t moments)
    : problem(problem), rows(rows), columns(columns), rowBox(rowBox),
      limits(limits), mostMoments(moments) {
  this->limits.radius = std::min(limits.radius, radius);
  reached.fill(-HUGE_VAL);
}

std::optional<Expansion> PairWalk::expand(Box box, double tolerance) const {
  Expansion expansion = {};
  auto &[ofRows, ofColumns, approximation] = expansion;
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
    bool hasWidth = rowWidth >= DBL_MIN;
    ofRows.scale[k] = hasWidth ? 1 / rowWidth : 0;
    ofColumns.scale[k] = hasWidth ? cross * rowWidth : 0;
    radius += std::abs(cross) * rowWidth * width;
    swing +=
        (std::abs(ofColumns.curve[k] * width) + std::abs(ofColumns.slope[k])) *
        width;
  }
  // The factors of the columns, which are at most 1, must not underflow.
  constexpr double kMostSpread = 600;
  double top = columns.getHigh(box, 0);
  if (!(radius <= limits.radius && swing <= limits.swing &&
        top - columns.getLow(box, 0) + (2 * swing) <= kMostSpread))
    return std::nullopt;
  std::optional<Approximation> found = Approximation::find(radius, tolerance);
  if (!found || found->degree > problem.basis.getMaxDegree() ||
      problem.basis.terms[found->degree] * problem.weights > mostMoments)
    return std::nullopt;
  approximation = *found;
  for (double &scale : ofColumns.scale)
    scale /= approximation.radius;
  ofRows.base = top + swing;
  ofColumns.base = -ofRows.base;
  return expansion;
}

double PairWalk::getCost(Box box, const Expansion *expansion) const {
  constexpr double kExponential = 24, kEachMoment = 8, kEachPair = 1500;
  auto count = [](Span span) {
    return static_cast<double>(span.end - span.begin);
  };
  double rowCount = count(rows.getSpan(rowBox));
  double columnCount = count(columns.getSpan(box));
  double lanes = Kernels::get().lanes, weights = problem.weights;
  double each = kExponential + (4.0 * problem.coordinates) + weights;
  // Generated code does several of its operations in the time of one of these,
  // and more so if few weights share each load.
  double slowness = 3 + (4 / weights);
  if (!expansion)
    return slowness * rowCount * columnCount * each / lanes;
  const Basis &basis = problem.basis;
  int degree = expansion->approximation.degree;
  double moments = static_cast<double>(basis.terms[degree]) * weights;
  each += moments +
          (static_cast<double>(basis.outer.count(degree)) * (weights + 2)) +
          (static_cast<double>(basis.inner.count(degree)) * 2);
  return slowness * (((rowCount + columnCount) * each / lanes) +
                     (kEachMoment * moments) + kEachPair);
}

std::pair<double, double> PairWalk::findRange(Box box) const {
  double low = 0, high = 0;
  for (int k = 0; k < problem.coordinates; ++k) {
    double x0 = rows.getLow(rowBox, k + 1), x1 = rows.getHigh(rowBox, k + 1);
    double y0 = columns.getLow(box, k + 1), y1 = columns.getHigh(box, k + 1);
    std::pair<double, double> ends;
    if (k < problem.squares) {
      double near = std::max({x0 - y1, y0 - x1, 0.0});
      double far = std::max(x1 - y0, y1 - x0);
      ends = std::minmax(
          {problem.scales[k] * near * near, problem.scales[k] * far * far});
    } else {
      ends = std::minmax({x0 * y0, x0 * y1, x1 * y0, x1 * y1});
    }
    low += ends.first;
    high += ends.second;
  }
  return {low, high};
}

/// The relative error that the terms of `box` may have, since they are small.
double PairWalk::findAllowance(Box box, double high) const {
  double least = HUGE_VAL;
  for (int w = 0; w < problem.weights; ++w)
    if (double weight = columns.getLogWeight(box, w); weight > -HUGE_VAL)
      least = std::min(least, reached[w] - weight);
  Span span = columns.getSpan(box);
  double share = static_cast<double>(span.end - span.begin) /
                 static_cast<double>(problem.columns.padded);
  return limits.neglect * share * std::exp(least - high);
}

void PairWalk::walk(Box box, const Visit &visit) {
  auto [low, high] = findRange(box);
  double allowance = findAllowance(box, high);
  if (allowance >= 1)
    return;
  std::optional<Expansion> expansion = expand(
      box, allowance > limits.truncation ? allowance : limits.truncation);
  if (expansion && getCost(box, &*expansion) > getCost(box, nullptr))
    expansion.reset();
  if (expansion || box.level == 0) {
    visit(box, expansion ? &*expansion : nullptr);
    for (int w = 0; w < problem.weights; ++w)
      reached[w] = std::max(reached[w], columns.getLogWeight(box, w) + low);
    return;
  }
  Box first = {box.level - 1, 2 * box.position};
  Box second = {first.level, first.position + 1};
  if (!columns.exists(second))
    return walk(first, visit);
  auto getPromise = [&](Box child) {
    auto [own, most] = findRange(child);
    return std::pair(most, own);
  };
  if (getPromise(second) > getPromise(first))
    std::swap(first, second);
  walk(first, visit);
  walk(second, visit);
}
