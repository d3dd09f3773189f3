//===- Boxes.cpp - A tree of bounds over the points of one side -----------===//

#include "Boxes.h"

#include "../Ordering.h"
#include "../Tasks.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <tuple>

using namespace mlir::unmat;
using namespace mlir::unmat::series;

static constexpr int64_t kTaskPoints = 8192;

/// Calls `visit` on runs of the points below `count`, in parallel.
template <typename Visit>
static void forEachRun(abi::Context &context, int64_t count, Visit visit) {
  runTasks(context, (count + kTaskPoints - 1) / kTaskPoints,
           [&](int64_t task, void *) {
             visit(Span{task * kTaskPoints,
                        std::min((task + 1) * kTaskPoints, count)});
           });
}

/// Calls `visit` with the elements of one field, in their own type.
template <typename Visit>
static void withField(const Fields &fields, int64_t field, Visit visit) {
  void *start = fields.getAddress(field, 0);
  if (fields.isWide)
    visit(static_cast<double *>(start));
  else
    visit(static_cast<float *>(start));
}

Boxes::Boxes(const Fields &fields, int coordinates, std::byte *memory)
    : fields(fields), bounded(coordinates + 1),
      nodeSize(fields.count + bounded),
      order(reinterpret_cast<int32_t *>(memory)), ranks(order + fields.padded),
      spare(reinterpret_cast<std::byte *>(ranks + fields.padded)) {
  nodes = reinterpret_cast<double *>(spare +
                                     ((coordinates + abi::kSpareWordsPerPoint) *
                                      fields.padded * sizeof(int32_t)));
  for (int64_t count = fields.padded / kLeafPoints;;
       count = (count + 1) / 2, ++height) {
    starts[height + 1] = starts[height] + count;
    if (count == 1)
      break;
  }
}

template <typename Visit>
void Boxes::forEachLeaf(abi::Context &context, Visit visit) const {
  forEachRun(context, fields.padded, [&](Span run) {
    for (int64_t first = run.begin; first < run.end; first += kLeafPoints)
      visit(first, getNode({0, first / kLeafPoints}));
  });
}

template <typename Merge>
void Boxes::forEachParent(Merge merge) const {
  for (int level = 1; level <= height; ++level) {
    for (int64_t position = 0; position < countBoxes(level); ++position) {
      Box second = {level - 1, (2 * position) + 1};
      merge(getNode({level, position}), getNode({level - 1, 2 * position}),
            exists(second) ? getNode(second) : nullptr);
    }
  }
}

/// The bounds of a leaf, which are NaN unless all its values are finite. It
/// goes by lanes, which a compiler turns into vectors.
template <typename Real>
static std::pair<double, double> findEnds(const Real *values) {
  constexpr int kLanes = 8;
  std::array<Real, kLanes> low, high, zeros = {};
  std::copy_n(values, kLanes, low.begin());
  high = low;
  for (int first = 0; first < Boxes::kLeafPoints; first += kLanes) {
    for (int lane = 0; lane < kLanes; ++lane) {
      Real value = values[first + lane];
      low[lane] = value < low[lane] ? value : low[lane];
      high[lane] = value > high[lane] ? value : high[lane];
      zeros[lane] += value * 0;
    }
  }
  double zero = 0;
  for (Real own : zeros)
    zero += own;
  return {std::ranges::min(low) + zero, std::ranges::max(high) + zero};
}

bool Boxes::measure(abi::Context &context) {
  std::atomic<bool> isFinite = true;
  forEachLeaf(context, [&](int64_t first, double *node) {
    for (int field = 0; field < bounded; ++field) {
      withField(fields, field, [&](const auto *values) {
        std::tie(node[field], node[bounded + field]) = findEnds(values + first);
      });
      if (std::isnan(node[field]))
        isFinite = false;
    }
  });
  if (!isFinite || !goesOn(context))
    return false;
  forEachParent([&](double *node, const double *first, const double *second) {
    second = second ? second : first;
    for (int low = 0, high = bounded; low < bounded; ++low, ++high) {
      node[low] = std::min(first[low], second[low]);
      node[high] = std::max(first[high], second[high]);
    }
  });
  return true;
}

bool Boxes::weigh(abi::Context &context) {
  // The least weight times the exponential of minus this is still normal.
  constexpr double kMostSpread = 600;
  double top = getHigh(getRoot(), 0);
  if (top - getLow(getRoot(), 0) > kMostSpread)
    return false;
  int64_t begin = int64_t{2} * bounded;
  forEachLeaf(context, [&](int64_t first, double *node) {
    std::array<double, kLeafPoints> factors;
    for (int64_t point = 0; point < kLeafPoints; ++point) {
      double offset = fields.get(0, first + point) - top;
      factors[point] = offset == 0 ? 1 : std::exp(offset);
    }
    for (int64_t field = bounded; field < fields.count; ++field) {
      withField(fields, field, [&](const auto *weights) {
        std::array<double, 4> sums = {};
        for (int64_t point = 0; point < kLeafPoints; ++point)
          sums[point % 4] += std::abs(weights[first + point]) * factors[point];
        node[bounded + field] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
      });
    }
  });
  if (!goesOn(context))
    return false;
  forEachParent([&](double *node, const double *first, const double *second) {
    for (int64_t own = begin; own < nodeSize; ++own)
      node[own] = first[own] + (second ? second[own] : 0);
  });
  forEachRun(context, starts[height + 1], [&](Span run) {
    for (int64_t node = run.begin; node < run.end; ++node)
      for (double &sum :
           std::span(nodes + (node * nodeSize), nodeSize).subspan(begin))
        sum = std::log(sum);
  });
  for (int weight = 0; begin + weight < nodeSize; ++weight)
    if (!(getLogWeight(getRoot(), weight) < HUGE_VAL))
      return false;
  return goesOn(context);
}

void Boxes::permute(abi::Context &context, const Fields &moved,
                    const int32_t *sources, int64_t count) const {
  for (int64_t field = 0; field < moved.count; ++field) {
    withField(moved, field, [&]<typename Real>(Real *values) {
      auto *copy = reinterpret_cast<Real *>(spare);
      forEachRun(context, count, [&](Span run) {
        for (int64_t point = run.begin; point < run.end; ++point)
          copy[point] = values[sources[point]];
      });
      forEachRun(context, count, [&](Span run) {
        std::copy(copy + run.begin, copy + run.end, values + run.begin);
      });
    });
  }
}

void Boxes::sort(abi::Context &context, const Coordinates &centres,
                 const Coordinates &scales, int32_t *words) {
  int coordinates = bounded - 1;
  auto *keys = reinterpret_cast<float *>(spare);
  forEachRun(context, fields.points, [&](Span run) {
    for (int64_t point = run.begin; point < run.end; ++point)
      for (int k = 0; k < coordinates; ++k)
        keys[(point * coordinates) + k] = static_cast<float>(
            (fields.get(k + 1, point) - centres[k]) * scales[k]);
  });
  abi::Ordering ordering = {.keys = keys,
                            .order = order,
                            .ranks = ranks,
                            .spare = words,
                            .sets = 1,
                            .points = fields.points,
                            .places = fields.padded,
                            .coordinates = coordinates,
                            .newUnits = 1};
  orderPointsIn(
      context, ordering,
      reinterpret_cast<int32_t *>(keys + (fields.padded * coordinates)));
  permute(context, fields, order, fields.padded);
  for (int64_t field = bounded; field < fields.count; ++field)
    withField(fields, field, [&](auto *weights) {
      std::fill(weights + fields.points, weights + fields.padded, 0);
    });
}

void Boxes::restore(abi::Context &context, const Fields &others) const {
  permute(context, others, ranks, others.points);
}
