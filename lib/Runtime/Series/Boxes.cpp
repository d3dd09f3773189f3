//===- Boxes.cpp - A tree of bounds over the points of one side -----------===//

#include "Boxes.h"

#include "../Ordering.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <tuple>

using namespace mlir::unmat;
using namespace mlir::unmat::series;

/// Calls `visit` with the elements of one field, in their own type.
template <typename Visit>
static void withField(const Fields &fields, int64_t field, Visit visit) {
  void *start = fields.getAddress(field, 0);
  if (fields.isWide)
    visit(static_cast<double *>(start));
  else
    visit(static_cast<float *>(start));
}

Boxes::Boxes(const Problem &problem, const Fields &fields, std::byte *memory)
    : fields(fields), isWave(problem.has(Flag::kIsWave)),
      bounded(problem.coordinates + 1), perWeight(1 + problem.gaps),
      nodeSize((int64_t{2} * bounded) + ((fields.count - bounded) * perWeight)),
      order(reinterpret_cast<int32_t *>(memory)), ranks(order + fields.padded),
      spare(reinterpret_cast<std::byte *>(ranks + fields.padded)) {
  nodes = reinterpret_cast<double *>(
      spare + ((problem.coordinates + abi::kSpareWordsPerPoint) *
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
/// halves the leaf again and again, which a compiler turns into vectors.
template <typename Real>
static std::pair<double, double> findEnds(const Real *values) {
  std::array<Real, Boxes::kLeafPoints> low, high, zeros;
  for (int point = 0; point < Boxes::kLeafPoints; ++point) {
    low[point] = high[point] = values[point];
    zeros[point] = values[point] * 0;
  }
  auto halve = [&](int half) {
    for (int point = 0; point < half; ++point) {
      low[point] = std::min(low[point], low[point + half]);
      high[point] = std::max(high[point], high[point + half]);
      zeros[point] += zeros[point + half];
    }
  };
  for (int half : {32, 16, 8, 4, 2, 1})
    halve(half);
  static_assert(Boxes::kLeafPoints == 64);
  return {low[0] + zeros[0], high[0] + zeros[0]};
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

void Boxes::weighLeaf(int64_t first, double *masses) const {
  using Leaf = std::array<double, kLeafPoints>;
  auto read = [&](int64_t field) {
    Leaf values;
    withField(fields, field, [&](const auto *own) {
      std::copy_n(own + first, kLeafPoints, values.begin());
    });
    return values;
  };
  Leaf factors = read(0);
  double top = getHigh(getRoot(), 0);
  for (double &factor : factors)
    factor = isWave || factor == top ? 1 : std::exp(factor - top);
  for (int64_t field = bounded; field < fields.count; ++field) {
    Leaf own = read(field);
    for (int64_t point = 0; point < kLeafPoints; ++point)
      own[point] = std::abs(own[point]) * factors[point];
    double mass = *masses++ = std::reduce(own.begin(), own.end());
    for (int k = 1; k < perWeight; ++k) {
      // Points that coincide with the heaviest add exactly nothing.
      Leaf gaps = read(k);
      double origin = gaps[std::ranges::max_element(own) - own.begin()];
      for (double &gap : gaps)
        gap -= origin;
      double moment =
          std::transform_reduce(own.begin(), own.end(), gaps.begin(), 0.0);
      double mean = mass > 0 ? moment / mass : 0;
      for (double &gap : gaps)
        gap = (gap - mean) * (gap - mean);
      *masses++ =
          std::transform_reduce(own.begin(), own.end(), gaps.begin(), 0.0);
    }
  }
}

bool Boxes::weigh(abi::Context &context) {
  if (!isWave && getHigh(getRoot(), 0) - getLow(getRoot(), 0) > kMostSpread)
    return false;
  int64_t begin = int64_t{2} * bounded;
  forEachLeaf(context, [&](int64_t first, double *node) {
    weighLeaf(first, node + begin);
  });
  if (!goesOn(context))
    return false;
  forEachParent([&](double *node, const double *first, const double *second) {
    for (int64_t own = begin; own < nodeSize; ++own)
      node[own] = first[own] + (second ? second[own] : 0);
  });
  return std::ranges::all_of(
      std::span(getNode(getRoot()), nodeSize).subspan(begin),
      [](double mass) { return std::isfinite(mass); });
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
