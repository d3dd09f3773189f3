//===- Series.cpp - Sums of exponentials in linear time -------------------===//
//
// Within a box of rows and a box of columns, the argument is a part of each
// side alone, plus a small dot product. A polynomial of that product is a dot
// product of monomials. So the columns are summed once for each monomial, into
// *moments*, and each row then evaluates one polynomial.
//
// If all points fit in one such pair of boxes, nothing is sorted. Otherwise
// each box of rows walks the tree of the columns, as Pairs.h describes.
//
//===----------------------------------------------------------------------===//

#include "Series.h"

#include "../Tasks.h"
#include "Coefficients.h"
#include "Kernels.h"
#include "Pairs.h"

#include <cfloat>
#include <cmath>
#include <numeric>
#include <ranges>
#include <span>
#include <tuple>
#include <utility>

using namespace mlir::unmat;
using namespace mlir::unmat::series;
using Choice = PairWalk::Choice;

namespace {

/// Where one side lies, and the scale at which a box of half-width 1 along one
/// coordinate adds about 1 to a radius.
struct Frame {
  /// The radius of an expansion between `box` and one of the same size.
  double getRadius(const Problem &problem, const Boxes &boxes, Box box) const {
    double radius = 0;
    for (int k = 0; k < problem.coordinates; ++k) {
      double half = (boxes.getHigh(box, k + 1) - boxes.getLow(box, k + 1)) *
                    scales[k] / 2;
      radius += half * half;
    }
    return radius;
  }

  Coordinates centres, scales;
};

class Summer {
public:
  Summer(abi::Context &context, const abi::Series &series,
         const Problem &problem)
      : context(context), series(series), problem(problem),
        shared(static_cast<double *>(series.spare)),
        rows(problem, problem.rows, getMemory(0)),
        columns(problem, problem.columns, getMemory(problem.rows.padded)) {}

  /// Returns whether it filled the sums.
  bool run();

  std::atomic<int64_t> degree = -1, directPairs = 0;

private:
  /// The estimates are rough, so a series has to promise a clear gain.
  static constexpr double kMargin = 0.75;
  static constexpr int64_t kSharedMoments = abi::Series::kSpareBytes / 8;
  static constexpr int64_t kOwnMoments =
      (abi::Series::kScratchBytes - Kernels::kScratchBytes) / 8;

  std::byte *getMemory(int64_t points) const {
    return static_cast<std::byte *>(series.spare) + abi::Series::kSpareBytes +
           (points * abi::Series::getSpareBytes(series.coordinates,
                                                problem.countSums()));
  }
  double getDirectCost() const {
    return static_cast<double>(series.rowCount) *
           static_cast<double>(series.columnCount) * series.directCost;
  }
  /// All threads work on such a box, and each of the others is one task.
  bool isLarge(Box box) const {
    constexpr int64_t kShare = 8;
    return rows.getSpan(box).size() * kShare > problem.rows.padded;
  }
  PairWalk startWalk(Box box) const {
    return {problem, rows, columns, box,
            isLarge(box) ? kSharedMoments / 4 : kOwnMoments};
  }

  bool isArgumentModerate() const;
  double boundExponent(Box rowBox, Box box) const;
  bool hasFarRow() const;
  bool isSkippedByDirect(Box rowBox, Box box) const;
  std::array<Frame, 2> findFrames() const;
  bool isDense(const Fields &fields, const Frame &frame) const;
  void findRowBoxes(Box box, const Frame &frame, double radius,
                    std::vector<Box> &found) const;
  double estimateShare(std::span<const Box> boxes) const;
  bool sumInBoxes();
  void sumBox(Box box, void *scratch);
  void sumPair(Span own, Span other, const Expansion *expansion, bool isFirst,
               void *scratch);
  bool areSumsFit();

  abi::Context &context;
  const abi::Series &series;
  const Problem &problem;
  const Kernels &kernels = Kernels::get();
  double *shared;
  Boxes rows, columns;
};

} // namespace

/// With no `scratch`, it runs tasks of its own.
void Summer::sumPair(Span own, Span other, const Expansion *expansion,
                     bool isFirst, void *scratch) {
  constexpr int64_t kLeastLeaves = 16, kMostParts = 256;
  // Calls `task` on each of up to `most` parts of `span`, and counts them.
  auto divide = [&](Span span, int64_t most, auto task) -> int64_t {
    int64_t leaves = span.size() / Boxes::kLeafPoints;
    int64_t parts = std::clamp<int64_t>(leaves / kLeastLeaves, 1, most);
    if (scratch) {
      task(0, span, scratch);
      return 1;
    }
    auto getStart = [&](int64_t part) {
      return span.begin + (leaves * part / parts * Boxes::kLeafPoints);
    };
    runTasks(context, parts, [&](int64_t part, void *memory) {
      task(part, Span{getStart(part), getStart(part + 1)}, memory);
    });
    return parts;
  };
  if (!expansion) {
    directPairs += own.size() * other.size();
    divide(own, kMostParts, [&](int64_t, Span part, void *) {
      kernels.sumDirectly(problem, part, other, isFirst);
    });
    return;
  }

  const Approximation &approximation = expansion->approximation;
  for (int64_t known = degree;
       known < approximation.degree &&
       !degree.compare_exchange_weak(known, approximation.degree);)
    ;
  int64_t size = countMoments(problem, approximation.degree);
  int64_t taken = countCoefficients(problem, approximation.degree);
  double *coefficients =
      scratch ? static_cast<double *>(scratch) + (Kernels::kScratchBytes / 8)
              : shared;
  double *moments = coefficients + taken;
  int64_t parts =
      divide(other, std::min((kSharedMoments - taken) / size, kMostParts),
             [&](int64_t number, Span part, void *memory) {
               double *sums = moments + (number * size);
               std::fill_n(sums, size, 0);
               kernels.addMoments(problem, *expansion, part, sums, memory);
             });
  for (int64_t part = 1; part < parts; ++part)
    for (int64_t moment = 0; moment < size; ++moment)
      moments[moment] += moments[(part * size) + moment];
  findCoefficients(problem, *expansion, moments, coefficients);
  divide(own, kMostParts, [&](int64_t, Span part, void *memory) {
    kernels.evaluate(problem, *expansion, part, coefficients, isFirst, memory);
  });
}

void Summer::sumBox(Box box, void *scratch) {
  Span own = rows.getSpan(box);
  bool isFirst = true;
  startWalk(box).run([&](const Choice &choice) {
    if (goesOn(context))
      sumPair(own, columns.getSpan(choice.box),
              choice.kind == Choice::kExpand ? &choice.expansion : nullptr,
              std::exchange(isFirst, false), scratch);
  });
  // All boxes were skipped, since every weight is zero. The sums and any shift
  // must still be set, which summing one leaf does.
  if (isFirst)
    sumPair(own, columns.getSpan({0, 0}), nullptr, isFirst, scratch);
}

/// Whether no term of the argument is too large to be computed as the direct
/// kernel would. A far pair of a decaying kernel does not matter.
bool Summer::isArgumentModerate() const {
  constexpr double kMostAngle = 0x1p30;
  auto getLargest = [](const Boxes &boxes, int field) {
    return std::max(-boxes.getLow(boxes.getRoot(), field),
                    boxes.getHigh(boxes.getRoot(), field));
  };
  bool isWave = problem.has(Flag::kIsWave);
  Ranges ranges(problem, rows, rows.getRoot(), columns, columns.getRoot());
  double size = 0;
  for (int k = 0; k < problem.coordinates; ++k) {
    if (k >= problem.squares)
      size += getLargest(rows, k + 1) * getLargest(columns, k + 1);
    else if (isWave || problem.scales[k] > 0)
      size += std::abs(problem.scales[k]) * ranges.far[k] * ranges.far[k];
  }
  // What overflows in the direct kernel may become a NaN there.
  double largest = problem.has(Flag::kIsPrecise) ? DBL_MAX : FLT_MAX;
  for (int k = 0; k < problem.squares; ++k)
    if (!(ranges.far[k] * ranges.far[k] < largest / kMaxCoordinates))
      return false;
  return std::isfinite(ranges.low) &&
         size <= (isWave ? kMostAngle : abi::Series::kMostExponent);
}

/// Whether some row lies so far outside the columns that its shift is too low.
bool Summer::hasFarRow() const {
  Box own = rows.getRoot(), other = columns.getRoot();
  double most = boundExponent(own, other);
  return std::ranges::any_of(std::views::iota(0, problem.squares), [&](int k) {
    double gap =
        std::max({rows.getHigh(own, k + 1) - columns.getHigh(other, k + 1),
                  columns.getLow(other, k + 1) - rows.getLow(own, k + 1), 0.0});
    return most + (problem.scales[k] * gap * gap) < -abi::Series::kMostExponent;
  });
}

/// No term of these two boxes has a larger exponent.
double Summer::boundExponent(Box rowBox, Box box) const {
  return rows.getHigh(rowBox, 0) + columns.getHigh(box, 0) +
         Ranges(problem, rows, rowBox, columns, box).high;
}

/// Whether all these terms underflow, so that a search would not compute them.
bool Summer::isSkippedByDirect(Box rowBox, Box box) const {
  double least = problem.has(Flag::kIsPrecise) ? DBL_MIN : FLT_MIN;
  return problem.has(Flag::kDirectSkips) && !problem.has(Flag::kIsShifted) &&
         !problem.has(Flag::kIsWave) &&
         boundExponent(rowBox, box) < std::log(least);
}

std::array<Frame, 2> Summer::findFrames() const {
  constexpr int64_t kSamples = 64, kOutliers = 2;
  std::array<Frame, 2> frames = {};
  for (int k = 0; k < problem.coordinates; ++k) {
    auto measure = [&](const Fields &fields, Frame &frame) {
      std::array<double, kSamples> values;
      for (int64_t sample = 0; sample < kSamples; ++sample)
        values[sample] = fields.get(k + 1, sample * fields.points / kSamples);
      std::ranges::sort(values);
      frame.centres[k] = values[kSamples / 2];
      return values[kSamples - 1 - kOutliers] - values[kOutliers];
    };
    double ratio =
        measure(problem.columns, frames[1]) / measure(problem.rows, frames[0]);
    ratio = std::isnormal(ratio) ? std::sqrt(ratio) : 1;
    double own =
        k < problem.squares ? std::sqrt(2 * std::abs(problem.scales[k])) : 0;
    frames[0].scales[k] = k < problem.squares ? own : ratio;
    frames[1].scales[k] = k < problem.squares ? own : 1 / ratio;
  }
  return frames;
}

/// Whether a typical box has more points than its expansion has terms. A sample
/// of pairs tells that before anything is sorted.
bool Summer::isDense(const Fields &fields, const Frame &frame) const {
  constexpr int kTypicalDegree = 8;
  constexpr double kSquaredReach = 4, kExpectedHits = 16;
  const Basis &basis = problem.basis;
  auto points = static_cast<double>(fields.points);
  double needed =
      static_cast<double>(
          basis.terms[std::min(kTypicalDegree, basis.getMaxDegree())]) /
      points;
  auto count = static_cast<int64_t>(
      std::min(std::sqrt(2 * kExpectedHits / needed) + 2, points));
  std::vector<Coordinates> samples(count);
  double hits = 0;
  for (int64_t next = 0; next < count; ++next) {
    // Steps of the golden ratio follow no order that the points may have.
    double position = static_cast<double>(next) * 0.6180339887498949;
    auto point =
        static_cast<int64_t>((position - std::floor(position)) * points);
    for (int k = 0; k < problem.coordinates; ++k)
      samples[next][k] = fields.get(k + 1, point) * frame.scales[k];
    for (const Coordinates &other : std::span(samples).first(next)) {
      double square = 0;
      for (int k = 0; k < problem.coordinates; ++k)
        square += (samples[next][k] - other[k]) * (samples[next][k] - other[k]);
      hits += square <= kSquaredReach ? 1 : 0;
    }
  }
  return 2 * hits >= needed * static_cast<double>(count * (count - 1));
}

void Summer::findRowBoxes(Box box, const Frame &frame, double radius,
                          std::vector<Box> &found) const {
  if (!rows.exists(box))
    return;
  // Only a direct sum is accurate for a row whose sines are all tiny.
  bool hasTinySines = problem.has(Flag::kReadsSines);
  for (int k = problem.squares; k < problem.coordinates; ++k)
    hasTinySines &=
        rows.getLow(box, k + 1) <= 0 && rows.getHigh(box, k + 1) >= 0;
  if (box.level == 0 || (frame.getRadius(problem, rows, box) <= radius &&
                         !(hasTinySines && problem.squares == 0)))
    return found.push_back(box);
  for (Box child : box.getChildren())
    findRowBoxes(child, frame, radius, found);
}

/// The cost, as a share of the direct kernel's. It walks the boxes of a few
/// evenly spaced rows.
double Summer::estimateShare(std::span<const Box> boxes) const {
  constexpr int64_t kSamples = 24;
  std::array<double, kSamples> costs = {}, visited = {};
  runTasks(context, kSamples, [&](int64_t sample, void *) {
    int64_t row = ((2 * sample) + 1) * problem.rows.points / (2 * kSamples);
    Box box = *std::ranges::partition_point(
        boxes, [&](Box own) { return rows.getSpan(own).end <= row; });
    startWalk(box).run([&](const Choice &choice) {
      costs[sample] +=
          choice.cost / static_cast<double>(rows.getSpan(box).size());
      if (!isSkippedByDirect(box, choice.box))
        visited[sample] +=
            static_cast<double>(columns.getSpan(choice.box).size());
    });
  });
  double cost = std::reduce(costs.begin(), costs.end());
  double pairs = std::reduce(visited.begin(), visited.end());
  // A search reaches fewer pairs, with its smaller boxes, but is slower on
  // each.
  auto all = static_cast<double>(kSamples * series.columnCount);
  pairs = problem.has(Flag::kDirectSkips) ? std::min(1.25 * pairs, all) : all;
  return cost / std::max(pairs, 1.0) / series.directCost;
}

bool Summer::sumInBoxes() {
  // The operations that sort and measure one point, and the share of the direct
  // kernel's that they may waste. Data that fits a few boxes seldom wastes
  // them.
  constexpr double kPointCost = 1200, kMostLoss = 0.04, kMostRareLoss = 0.25;
  constexpr double kFewBoxes = 4;
  auto [ofRows, ofColumns] = findFrames();
  double most = Limits::of(problem).radius;
  bool isSmall =
      std::max(ofRows.getRadius(problem, rows, rows.getRoot()),
               ofColumns.getRadius(problem, columns, columns.getRoot())) <=
      kFewBoxes * most;
  double loss = kPointCost *
                static_cast<double>(series.rowCount + series.columnCount) /
                getDirectCost();
  if (!std::isinf(series.directCost) &&
      (loss > (isSmall ? kMostRareLoss : kMostLoss) ||
       !isDense(problem.rows, ofRows) || !isDense(problem.columns, ofColumns)))
    return false;
  auto *words = static_cast<int32_t *>(series.spare);
  rows.sort(context, ofRows.centres, ofRows.scales, words);
  columns.sort(context, ofColumns.centres, ofColumns.scales, words);
  if (!rows.measure(context) || !columns.measure(context) ||
      !columns.weigh(context))
    return false;

  // Larger boxes have fewer neighbours, but higher degrees.
  std::vector<Box> boxes;
  double least = kMargin;
  for (double part : {1.0, 0.5, 0.25}) {
    std::vector<Box> own;
    findRowBoxes(rows.getRoot(), ofRows, part * most, own);
    double share = estimateShare(own);
    if (share < least)
      std::tie(least, boxes) = std::tuple(share, own);
  }
  if (boxes.empty())
    return false;
  auto small =
      std::ranges::partition(boxes, [&](Box box) { return isLarge(box); });
  for (Box box : std::span(boxes.begin(), small.begin()))
    sumBox(box, nullptr);
  runTasks(context, std::ssize(small),
           [&](int64_t task, void *scratch) { sumBox(small[task], scratch); });
  rows.restore(context, problem.sums);
  return true;
}

/// Only the direct kernel knows what an overflow gives, and how a large shift
/// rounds.
bool Summer::areSumsFit() {
  const Fields &sums = problem.sums;
  std::atomic<bool> isFit = true;
  forEachRun(context, sums.points, [&](Span run) {
    int64_t faults = 0;
    for (int64_t field = 0; field < sums.count; ++field) {
      double most =
          field < problem.countSums() ? DBL_MAX : abi::Series::kMostExponent;
      for (int64_t point = run.begin; point < run.end; ++point)
        faults += std::abs(sums.get(field, point)) <= most ? 0 : 1;
    }
    if (faults != 0)
      isFit = false;
  });
  return isFit;
}

bool Summer::run() {
  // Without `weigh`, a weight that is not finite leaves a sum that is not.
  if (!rows.measure(context) || !columns.measure(context) ||
      !isArgumentModerate() || (problem.has(Flag::kIsShifted) && hasFarRow()) ||
      isSkippedByDirect(rows.getRoot(), columns.getRoot()) ||
      (problem.cancels() && !columns.weigh(context)))
    return false;
  Choice whole = startWalk(rows.getRoot()).chooseForAll();
  if (whole.kind == Choice::kExpand && whole.cost < kMargin * getDirectCost())
    sumPair(rows.getSpan(rows.getRoot()), columns.getSpan(columns.getRoot()),
            &whole.expansion, /*isFirst=*/true, nullptr);
  else if (!sumInBoxes())
    return false;
  return areSumsFit() && goesOn(context);
}

void mlir::unmat::sumBySeries(abi::Context *context,
                              const abi::Series *series) {
  *series->isDone = 0;
  if (series->rowCount == 0 || series->columnCount == 0 ||
      series->directCost == 0)
    return;
  bool isWide = (series->flags & Flag::kIsWide) != 0;
  bool isShifted = (series->flags & Flag::kIsShifted) != 0;
  auto coordinates = static_cast<int>(series->coordinates);
  int64_t gaps =
      series->powers == 0
          ? 0
          : abi::Series::countGaps(series->flags, coordinates, series->squares);
  int64_t parts = abi::Series::countParts(series->flags, gaps, series->powers);
  Basis basis(coordinates);
  int64_t degree = -1, directPairs = 0;
  for (int64_t set = 0; set < series->sets; ++set) {
    auto getFields = [&](void *data, bool isWide, int64_t count,
                         int64_t points) {
      constexpr int64_t kPadding = abi::Series::kPadding;
      Fields fields = {static_cast<std::byte *>(data), isWide, count, points,
                       (points + kPadding - 1) / kPadding * kPadding};
      fields.data = fields.getAddress(set * count, 0);
      return fields;
    };
    Problem problem = {
        .rows =
            getFields(series->rows, isWide, 1 + coordinates, series->rowCount),
        .columns =
            getFields(series->columns, isWide,
                      1 + coordinates + series->weights, series->columnCount),
        .sums = getFields(series->sums, /*isWide=*/true,
                          (series->weights * parts) + (isShifted ? 1 : 0),
                          series->rowCount),
        .coordinates = coordinates,
        .squares = static_cast<int>(series->squares),
        .gaps = static_cast<int>(gaps),
        .powers = static_cast<int>(series->powers),
        .weights = static_cast<int>(series->weights),
        .parts = static_cast<int>(parts),
        .flags = series->flags,
        .scales = {},
        .basis = basis};
    for (int k = 0; k < problem.squares; ++k)
      problem.scales[k] = series->scales[(set * coordinates) + k];
    // To decline now would cost the direct sums of the finished sets too.
    abi::Series own = *series;
    own.directCost *= static_cast<double>(series->sets) /
                      static_cast<double>(series->sets - set);
    Summer summer(*context, own, problem);
    if (!summer.run())
      return;
    degree = std::max<int64_t>(degree, summer.degree);
    directPairs += summer.directPairs;
  }
  *series->isDone = 1;
  int64_t pairs = series->sets * series->rowCount * series->columnCount;
  context->degree = std::max(context->degree, degree);
  context->allTerms += pairs;
  context->skippedTerms += std::max<int64_t>(pairs - directPairs, 0);
}
