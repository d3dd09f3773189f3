//===- Ordering.cpp - Puts nearby points side by side ---------------------===//
//
// The order is that of a k-d tree's leaves. A run of points is cut along its
// widest coordinate, into parts whose length is a power of two, and so on down
// to the leaves. A run that is long and thin gets many parts at once.
//
// A cut is a counting sort into buckets of equal width. Only the buckets that
// straddle two parts are sorted further. Any order is a valid one, so widths
// are taken from samples.
//
//===----------------------------------------------------------------------===//

#include "Ordering.h"

#include "Tasks.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

using namespace mlir::unmat;

namespace {

struct Entry {
  float key;
  int32_t point;
};

/// Points of one set that are yet to be ordered.
struct Run {
  /// As many entries of `spare` are free.
  Entry *entries, *spare;
  /// The place of the first in its set.
  int64_t set, first, size;

  Run getPart(int64_t begin, int64_t end) const {
    return {entries + begin, spare + begin, set, first + begin, end - begin};
  }
  std::span<Entry> getEntries() const { return {entries, entries + size}; }
};

struct Range {
  float low = FLT_MAX, high = -FLT_MAX;

  void add(float key) {
    low = key < low ? key : low;
    high = key > high ? key : high;
  }
  double getWidth() const { return std::max(double{high} - low, 0.0); }
};

/// Runs are cut into parts of `length` entries, a power of two.
struct Cut {
  int64_t coordinate, length;
  Range range;
};

/// Buckets of equal width. The first and the last take what lies outside.
class Buckets {
public:
  static constexpr int64_t kMost = 1024;

  Buckets(Range range, int64_t entries)
      : count(std::clamp<int64_t>(entries / 2, 2, kMost)), low(range.low),
        scale(static_cast<float>(std::min<double>(
            static_cast<double>(count) / range.getWidth(), FLT_MAX))),
        last(static_cast<float>(count - 1)) {}

  int32_t find(float key) const {
    float position = (key - low) * scale;
    position = position > 0 ? position : 0;
    return static_cast<int32_t>(position < last ? position : last);
  }

  void tally(const Run &run, int32_t *counts) const {
    std::fill_n(counts, count, 0);
    for (Entry entry : run.getEntries())
      ++counts[find(entry.key)];
  }

  /// `places` has the next free place in each bucket.
  void distribute(const Run &run, int32_t *places, Entry *target) const {
    for (Entry entry : run.getEntries())
      target[places[find(entry.key)]++] = entry;
  }

  const int64_t count;

private:
  float low, scale, last;
};

class Orderer {
public:
  Orderer(abi::Context &context, const abi::Ordering &ordering)
      : context(context), ordering(ordering) {}

  void run(Entry *entries);

private:
  /// A longer run is cut by all threads, while the runs are too few for them.
  static constexpr int64_t kTaskPoints = 8192, kEnoughTasks = 64;
  static constexpr int64_t kChunks = abi::kSpareWords / Buckets::kMost;
  using Ranges = std::array<Range, abi::kMaxCoordinates>;

  const float *getKeys(const Run &run) const {
    return ordering.keys + (run.set * ordering.points * ordering.coordinates);
  }

  Ranges sample(const Run &run) const;
  void findUnits(const Run &run);
  Cut chooseCut(const Run &run) const;
  void fetchKeys(const Run &run, int64_t coordinate) const;
  void cutTogether(Run run, std::vector<Run> &parts);
  void finish(Run run) const;

  abi::Context &context;
  const abi::Ordering &ordering;
  /// The width of each coordinate that counts as 1.
  std::array<double, abi::kMaxCoordinates> units = {};
};

} // namespace

static void refine(const Run &run, int64_t length, int depth);

/// Refines the buckets of `run` that straddle two parts. The first starts at
/// `begin`.
static void refineBuckets(const Run &run, int64_t begin,
                          std::span<const int32_t> ends, int64_t length,
                          int depth) {
  for (int64_t end : ends) {
    if (((run.first + begin) ^ (run.first + end - 1)) >= length &&
        end - begin > 1)
      refine(run.getPart(begin, end), length, depth);
    begin = end;
  }
}

/// Cuts `run` by the keys that it holds. Its two arrays change places.
static void cut(Run &run, Range range, int64_t length, int depth) {
  Buckets buckets(range, run.size);
  std::array<int32_t, Buckets::kMost> places; // NOLINT(*-member-init)
  buckets.tally(run, places.data());
  std::span used(places.data(), buckets.count);
  for (int32_t next = 0; int32_t &place : used)
    next += std::exchange(place, next);
  buckets.distribute(run, places.data(), run.spare);
  std::swap(run.entries, run.spare);
  refineBuckets(run, 0, used, length, depth + 1);
}

static void refine(const Run &run, int64_t length, int depth) {
  // Buckets of equal width do not divide keys that span many magnitudes.
  constexpr int kMaxDepth = 3, kFewEntries = 16;
  Range range;
  if (run.size > kFewEntries) {
    for (Entry entry : run.getEntries())
      range.add(entry.key);
    if (range.low == range.high)
      return;
  }
  if (run.size <= kFewEntries || depth > kMaxDepth) {
    std::ranges::sort(run.getEntries(), {}, &Entry::key);
    return;
  }
  Run moved = run;
  cut(moved, range, length, depth);
  std::ranges::copy(moved.getEntries(), run.entries);
}

/// The narrower of two samples, so that an outlier does not count.
Orderer::Ranges Orderer::sample(const Run &run) const {
  int64_t count = std::clamp<int64_t>(run.size / 32, 8, 128);
  int64_t step = std::max<int64_t>(run.size / (2 * count), 1);
  const float *keys = getKeys(run);
  std::array<Ranges, 2> halves;
  for (int64_t taken = 0; taken < 2 * count && taken * step < run.size;
       ++taken) {
    const float *point =
        keys + (run.entries[taken * step].point * ordering.coordinates);
    for (int64_t own = 0; own < ordering.coordinates; ++own)
      if (std::isfinite(point[own]))
        halves[taken % 2][own].add(point[own]);
  }
  for (int64_t own = 0; own < ordering.coordinates; ++own)
    if (halves[1][own].getWidth() < halves[0][own].getWidth())
      halves[0][own] = halves[1][own];
  return halves[0];
}

void Orderer::findUnits(const Run &run) {
  Ranges ranges = sample(run);
  for (int64_t begin = 0, end = 0; begin < ordering.coordinates; begin = end) {
    double widest = 0;
    do {
      widest = std::max(widest, ranges[end++].getWidth());
    } while (end < ordering.coordinates && (ordering.newUnits >> end) % 2 == 0);
    std::fill(units.begin() + begin, units.begin() + end,
              widest > 0 ? widest : 1);
  }
}

Cut Orderer::chooseCut(const Run &run) const {
  Ranges ranges = sample(run);
  int64_t widest = 0;
  double first = 0, second = 0;
  for (int64_t own = 0; own < ordering.coordinates; ++own) {
    double width = ranges[own].getWidth() / units[own];
    second = std::max(second, std::min(first, width));
    if (width > first)
      std::tie(widest, first) = std::tie(own, width);
  }
  // The parts come out about as wide as they are long. Large runs get twice as
  // many, which halves the passes over them.
  constexpr int64_t kSmallRun = 256, kMostParts = 256, kCachedRun = 4096;
  auto whole = static_cast<int64_t>(std::bit_ceil<uint64_t>(run.size));
  double parts = run.size > kSmallRun ? 4 : 2;
  if (ordering.coordinates == 1 || first > second)
    parts = std::min<double>(second > 0 ? parts * first / second : HUGE_VAL,
                             kMostParts);
  int64_t length = whole / static_cast<int64_t>(
                               std::bit_floor(static_cast<uint64_t>(parts)));
  if (whole > kCachedRun * 2)
    length = std::max(length, kCachedRun);
  return {widest, std::max(length, abi::kLeafPoints), ranges[widest]};
}

/// A NaN goes last, with the infinities.
void Orderer::fetchKeys(const Run &run, int64_t coordinate) const {
  const float *keys = getKeys(run) + coordinate;
  int64_t stride = ordering.coordinates;
  for (Entry &entry : run.getEntries()) {
    float key = keys[entry.point * stride];
    key = key < FLT_MAX ? key : FLT_MAX;
    entry.key = key > -FLT_MAX ? key : -FLT_MAX;
  }
}

void Orderer::cutTogether(Run run, std::vector<Run> &parts) {
  Cut chosen = chooseCut(run);
  Buckets buckets(chosen.range, run.size);
  int64_t chunks = std::min(kChunks, 2 * run.size / kTaskPoints);
  auto getChunk = [&](int64_t chunk) {
    return run.getPart(run.size * chunk / chunks,
                       run.size * (chunk + 1) / chunks);
  };
  auto getPlaces = [&](int64_t chunk) {
    return ordering.spare + (chunk * Buckets::kMost);
  };
  runTasks(context, chunks, [&](int64_t chunk, void *) {
    fetchKeys(getChunk(chunk), chosen.coordinate);
    buckets.tally(getChunk(chunk), getPlaces(chunk));
  });
  if (!goesOn(context))
    return;
  int32_t next = 0;
  for (int64_t bucket = 0; bucket < buckets.count; ++bucket)
    for (int64_t chunk = 0; chunk < chunks; ++chunk)
      next += std::exchange(getPlaces(chunk)[bucket], next);
  runTasks(context, chunks, [&](int64_t chunk, void *) {
    buckets.distribute(getChunk(chunk), getPlaces(chunk), run.spare);
  });
  std::swap(run.entries, run.spare);
  const int32_t *ends = getPlaces(chunks - 1);
  runTasks(context, chunks, [&](int64_t chunk, void *) {
    int64_t begin = buckets.count * chunk / chunks;
    refineBuckets(run, begin == 0 ? 0 : ends[begin - 1],
                  {ends + begin, ends + (buckets.count * (chunk + 1) / chunks)},
                  chosen.length, 1);
  });
  for (int64_t begin = 0; begin < run.size; begin += chosen.length)
    parts.push_back(
        run.getPart(begin, std::min(begin + chosen.length, run.size)));
}

void Orderer::finish(Run run) const {
  int64_t length = run.size;
  if (run.size > abi::kLeafPoints) {
    Cut chosen = chooseCut(run);
    length = chosen.length;
    fetchKeys(run, chosen.coordinate);
    cut(run, chosen.range, length, 0);
  }
  if (length > abi::kLeafPoints) {
    for (int64_t begin = 0; begin < run.size; begin += length)
      finish(run.getPart(begin, std::min(begin + length, run.size)));
    return;
  }
  int32_t *order = ordering.order + (run.set * ordering.places);
  int32_t *ranks = ordering.ranks + (run.set * ordering.points);
  int64_t place = run.first;
  for (Entry entry : run.getEntries()) {
    ranks[entry.point] = static_cast<int32_t>(place);
    order[place++] = entry.point;
  }
  if (place == ordering.points)
    std::fill(order + place, order + ordering.places, order[place - 1]);
}

void Orderer::run(Entry *entries) {
  int64_t all = ordering.sets * ordering.points;
  runTasks(context, (all + kTaskPoints - 1) / kTaskPoints,
           [&](int64_t task, void *) {
             int64_t begin = task * kTaskPoints,
                     point = begin % ordering.points;
             for (Entry &entry : std::span(
                      entries + begin, std::min(kTaskPoints, all - begin))) {
               entry = {0, static_cast<int32_t>(point)};
               point = point + 1 == ordering.points ? 0 : point + 1;
             }
           });
  if (all == 0 || !goesOn(context))
    return;
  std::vector<Run> runs;
  for (int64_t set = 0; set < ordering.sets; ++set) {
    Entry *own = entries + (set * ordering.points);
    runs.push_back({own, own + all, set, 0, ordering.points});
  }
  findUnits(runs.front());
  auto isLong = [](const Run &run) { return run.size > kTaskPoints; };
  while (std::ssize(runs) < kEnoughTasks && std::ranges::any_of(runs, isLong)) {
    for (const Run &run : std::exchange(runs, {})) {
      if (!goesOn(context))
        return;
      if (isLong(run))
        cutTogether(run, runs);
      else
        runs.push_back(run);
    }
  }
  runTasks(context, std::ssize(runs),
           [&](int64_t task, void *) { finish(runs[task]); });
}

void mlir::unmat::orderPoints(abi::Context *context,
                              const abi::Ordering *ordering) {
  orderPointsIn(*context, *ordering, ordering->spare + abi::kSpareWords);
}

void mlir::unmat::orderPointsIn(abi::Context &context,
                                const abi::Ordering &ordering,
                                int32_t *pointWords) {
  Orderer(context, ordering).run(reinterpret_cast<Entry *>(pointWords));
}
