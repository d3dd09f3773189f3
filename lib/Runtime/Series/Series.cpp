//===- Series.cpp - Sums of exponentials in linear time -------------------===//
//
// Within a box of rows and a box of columns, the exponent is a part of each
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
#include "Pairs.h"

#include <cmath>
#include <span>
#include <tuple>
#include <utility>

using namespace mlir::unmat;
using namespace mlir::unmat::series;
using Flag = abi::Series::Flag;

namespace {

/// Where one side lies, and the scale at which a box of half-width 1 along one
/// coordinate adds about 1 to a radius.
struct Frame {
  Coordinates centres, scales;
};

class Summer {
public:
  Summer(abi::Context &context, const abi::Series &series,
         const Problem &problem)
      : context(context), series(series), problem(problem),
        limits(Limits::of(series.flags)),
        shared(static_cast<double *>(series.spare)),
        rows(problem.rows, problem.coordinates, getMemory(0)),
        columns(problem.columns, problem.coordinates,
                getMemory(problem.rows.padded)) {}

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
           (points *
            abi::Series::getSpareBytes(series.coordinates, series.weights));
  }
  bool has(Flag flag) const { return (series.flags & flag) != 0; }
  double getDirectCost() const {
    return static_cast<double>(series.rowCount) *
           static_cast<double>(series.columnCount) * series.directCost;
  }
  /// All threads work on such a box, and each of the others is one task.
  bool isLarge(Box box) const {
    constexpr int64_t kShare = 8;
    Span span = rows.getSpan(box);
    return (span.end - span.begin) * kShare > problem.rows.padded;
  }
  PairWalk startWalk(Box box, double radius) const {
    return {problem,
            rows,
            columns,
            box,
            limits,
            radius,
            isLarge(box) ? kSharedMoments / 4 : kOwnMoments};
  }

  bool isWithinReach() const;
  std::array<Frame, 2> findFrames() const;
  bool isDense(const Fields &fields, const Frame &frame) const;
  void findRowBoxes(Box box, const Frame &frame, double radius,
                    std::vector<Box> &found) const;
  double estimateShare(std::span<const Box> boxes, double radius) const;
  bool sumInBoxes();
  void sumBox(Box box, double radius, void *scratch);
  void sumPair(Span own, Span other, const Expansion *expansion, bool isFirst,
               void *scratch);
  void finishMoments(const Approximation &approximation, double *moments) const;
  bool areSumsFinite();

  abi::Context &context;
  const abi::Series &series;
  const Problem &problem;
  const Kernels &kernels = Kernels::get();
  Limits limits;
  double *shared;
  Boxes rows, columns;
};

} // namespace

/// (x . y)^n is the sum of n! / (the factorials of the powers) times each
/// monomial of x and that of y.
void Summer::finishMoments(const Approximation &approximation,
                           double *moments) const {
  std::array<double, kMaxDegree + 1> factors = approximation.getCoefficients();
  double factorial = 1;
  for (int n = 1; n <= approximation.degree; ++n)
    factors[n] *= factorial *= n;
  const Basis &basis = problem.basis;
  for (int64_t first = 0; first < basis.outer.count(approximation.degree);
       ++first) {
    const Monomials::Monomial &outer = basis.outer[first];
    int64_t count = basis.inner.count(approximation.degree - outer.degree);
    for (int64_t second = 0; second < count; ++second) {
      const Monomials::Monomial &inner = basis.inner[second];
      double factor =
          factors[outer.degree + inner.degree] * outer.scale * inner.scale;
      for (int w = 0; w < problem.weights; ++w)
        *moments++ *= factor;
    }
  }
}

/// With no `scratch`, it runs tasks of its own.
void Summer::sumPair(Span own, Span other, const Expansion *expansion,
                     bool isFirst, void *scratch) {
  constexpr int64_t kLeastLeaves = 16, kMostParts = 256;
  // Calls `task` on each of up to `most` parts of `span`, and counts them.
  auto divide = [&](Span span, int64_t most, auto task) -> int64_t {
    int64_t leaves = (span.end - span.begin) / Boxes::kLeafPoints;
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
    directPairs += (own.end - own.begin) * (other.end - other.begin);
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
  int64_t size = problem.basis.terms[approximation.degree] * problem.weights;
  double *moments =
      scratch ? static_cast<double *>(scratch) + (Kernels::kScratchBytes / 8)
              : shared;
  int64_t parts =
      divide(other, std::min(kSharedMoments / size, kMostParts),
             [&](int64_t number, Span part, void *memory) {
               double *sums = moments + (number * size);
               std::fill_n(sums, size, 0);
               kernels.addMoments(problem, *expansion, part, sums, memory);
             });
  for (int64_t part = 1; part < parts; ++part)
    for (int64_t moment = 0; moment < size; ++moment)
      moments[moment] += moments[(part * size) + moment];
  finishMoments(approximation, moments);
  divide(own, kMostParts, [&](int64_t, Span part, void *memory) {
    kernels.evaluate(problem, *expansion, part, moments, isFirst, memory);
  });
}

void Summer::sumBox(Box box, double radius, void *scratch) {
  Span own = rows.getSpan(box);
  bool isFirst = true;
  startWalk(box, radius).run([&](Box other, const Expansion *expansion) {
    if (goesOn(context))
      sumPair(own, columns.getSpan(other), expansion,
              std::exchange(isFirst, false), scratch);
  });
  // Every weight is zero. One leaf gives that, and a shift.
  if (isFirst)
    sumPair(own, columns.getSpan({0, 0}), nullptr, isFirst, scratch);
}

/// An expanded factor x - y cancels by about the width of the data over that of
/// the kernel.
bool Summer::isWithinReach() const {
  constexpr double kMostSquare = 1 << 18;
  for (int k = 0; k < problem.squares; ++k) {
    double width = std::max(rows.getHigh(rows.getRoot(), k + 1),
                            columns.getHigh(columns.getRoot(), k + 1)) -
                   std::min(rows.getLow(rows.getRoot(), k + 1),
                            columns.getLow(columns.getRoot(), k + 1));
    if (has(Flag::kCancels) &&
        std::abs(problem.scales[k]) * width * width > kMostSquare)
      return false;
    if (!std::isfinite(problem.scales[k]))
      return false;
  }
  return true;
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
  double square = 0;
  for (int k = 0; k < problem.coordinates; ++k) {
    double half = (rows.getHigh(box, k + 1) - rows.getLow(box, k + 1)) *
                  frame.scales[k] / 2;
    square += half * half;
  }
  if (box.level == 0 || square <= radius)
    return found.push_back(box);
  for (int64_t child : {0, 1})
    findRowBoxes({box.level - 1, (2 * box.position) + child}, frame, radius,
                 found);
}

/// The cost, as a share of the direct kernel's. It walks the boxes of a few
/// evenly spaced rows.
double Summer::estimateShare(std::span<const Box> boxes, double radius) const {
  constexpr int64_t kSamples = 24;
  double cost = 0, pairs = 0;
  auto box = boxes.begin();
  for (int64_t sample = 0; sample < kSamples; ++sample) {
    int64_t row = ((2 * sample) + 1) * problem.rows.points / (2 * kSamples);
    while (rows.getSpan(*box).end <= row)
      ++box;
    Span own = rows.getSpan(*box);
    PairWalk walk = startWalk(*box, radius);
    walk.run([&](Box other, const Expansion *expansion) {
      cost += walk.getCost(other, expansion) /
              static_cast<double>(own.end - own.begin);
      Span span = columns.getSpan(other);
      pairs += static_cast<double>(span.end - span.begin);
    });
  }
  // A search reaches fewer pairs, with its smaller boxes, but is slower on
  // each.
  auto all = static_cast<double>(kSamples * series.columnCount);
  pairs = has(Flag::kDirectSkips) ? std::min(1.5 * pairs, all) : all;
  return cost / std::max(pairs, 1.0) / series.directCost;
}

bool Summer::sumInBoxes() {
  // The operations that sort and measure one point, and the share of the direct
  // kernel's that they may waste.
  constexpr double kPointCost = 1200, kMostLoss = 0.05;
  auto [ofRows, ofColumns] = findFrames();
  bool isForced = std::isinf(series.directCost);
  if (!isForced &&
      (kPointCost * static_cast<double>(series.rowCount + series.columnCount) >
           kMostLoss * getDirectCost() ||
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
  double least = kMargin, radius = 0;
  for (double part : {1.0, 0.5, 0.25}) {
    std::vector<Box> own;
    findRowBoxes(rows.getRoot(), ofRows, part * limits.radius, own);
    double share = estimateShare(own, part * limits.radius);
    if (share < least)
      std::tie(least, radius, boxes) =
          std::tuple(share, part * limits.radius, own);
  }
  if (boxes.empty())
    return false;
  auto small =
      std::ranges::partition(boxes, [&](Box box) { return isLarge(box); });
  for (Box box : std::span(boxes.begin(), small.begin()))
    sumBox(box, radius, nullptr);
  runTasks(context, std::ssize(small), [&](int64_t task, void *scratch) {
    sumBox(small[task], radius, scratch);
  });
  rows.restore(context, problem.sums);
  return true;
}

/// Only the direct kernel knows what an overflow gives.
bool Summer::areSumsFinite() {
  constexpr int64_t kTaskPoints = 16384;
  const Fields &sums = problem.sums;
  std::atomic<bool> isFinite = true;
  runTasks(context, (sums.points + kTaskPoints - 1) / kTaskPoints,
           [&](int64_t task, void *) {
             int64_t end = std::min((task + 1) * kTaskPoints, sums.points);
             int64_t faults = 0;
             for (int64_t field = 0; field < sums.count; ++field)
               for (int64_t point = task * kTaskPoints; point < end; ++point)
                 faults += std::isfinite(sums.get(field, point)) ? 0 : 1;
             if (faults != 0)
               isFinite = false;
           });
  return isFinite;
}

bool Summer::run() {
  if (!rows.measure(context) || !columns.measure(context) || !isWithinReach())
    return false;
  // A weight that is not finite leaves a sum that is not.
  PairWalk walk = startWalk(rows.getRoot(), HUGE_VAL);
  std::optional<Expansion> whole =
      walk.expand(columns.getRoot(), limits.truncation);
  if (whole &&
      walk.getCost(columns.getRoot(), &*whole) < kMargin * getDirectCost())
    sumPair(rows.getSpan(rows.getRoot()), columns.getSpan(columns.getRoot()),
            &*whole,
            /*isFirst=*/true, nullptr);
  else if (!sumInBoxes())
    return false;
  return areSumsFinite() && goesOn(context);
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
  Basis basis(coordinates);
  int64_t degree = -1, directPairs = 0;
  for (int64_t set = 0; set < series->sets; ++set) {
    auto getFields = [&](void *data, int64_t count, int64_t points) {
      constexpr int64_t kPadding = abi::Series::kPadding;
      Fields fields = {static_cast<std::byte *>(data), isWide, count, points,
                       (points + kPadding - 1) / kPadding * kPadding};
      fields.data = fields.getAddress(set * count, 0);
      return fields;
    };
    Problem problem = {
        .rows = getFields(series->rows, 1 + coordinates, series->rowCount),
        .columns = getFields(series->columns, 1 + coordinates + series->weights,
                             series->columnCount),
        .sums = getFields(series->sums, series->weights + (isShifted ? 1 : 0),
                          series->rowCount),
        .coordinates = coordinates,
        .squares = static_cast<int>(series->squares),
        .weights = static_cast<int>(series->weights),
        .scales = {},
        .isShifted = isShifted,
        .basis = basis};
    for (int k = 0; k < problem.squares; ++k)
      problem.scales[k] = series->scales[(set * coordinates) + k];
    Summer summer(*context, *series, problem);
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
