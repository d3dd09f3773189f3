//===- Abi.h - How compiled programs are called ---------------------------===//

#ifndef UNMAT_RUNTIME_ABI_H
#define UNMAT_RUNTIME_ABI_H

// A compiled function `f` becomes two C functions, `f_prepare` and `f_run`. It
// takes tensors and `index` values, and returns tensors. Tensors are dense and
// row-major, aligned to their element, and an `i1` takes one byte, 0 or 1.
//
// `extents` lists every dimension of every argument in order, static ones too.
// An `index` argument adds its value to that list, and has no buffer.
//
// Both functions return a status: kSuccess, kCancelled, or the number n > 0 of
// a failed check. The constant `f_errors` is a `const char *[]` whose entry n -
// 1 is "file:line:column: cause".

#include <cstdint>

namespace mlir::unmat::abi {

constexpr int32_t kSuccess = 0;
constexpr int32_t kCancelled = -1;
constexpr int64_t kWorkspaceAlignment = 64;
/// The cause that a check on a position from the data reports.
constexpr const char *kIndexOutOfRange = "an index is out of range";

/// A run needs `shared + threads * perThread` bytes. Both are multiples of
/// kWorkspaceAlignment.
struct WorkspaceSize {
  int64_t shared;
  int64_t perThread;
};

/// One task of a parallel loop. `scratch` has `perThread` bytes, and belongs to
/// the calling thread. It is as the task `previous` of the same loop left it,
/// unless that is -1.
using TaskFn = void (*)(void *closure, int64_t task, void *scratch,
                        int64_t previous);

/// The points of one leaf of a search's tree. They are in no order.
constexpr int64_t kLeafPoints = 16;
constexpr int64_t kMaxCoordinates = 16;
/// The `spare` words of an Ordering: so many for each point, and a fixed part.
constexpr int64_t kSpareWordsPerPoint = 4, kSpareWords = 1 << 15;

/// Asks for an order of points in which each aligned run of kLeafPoints times a
/// power of two is compact. Each of `sets` is ordered alone, and has fewer than
/// 2^31 points.
struct Ordering {
  /// Any floats, as [sets][points][coordinates].
  const float *keys;
  /// The point at each place, as [sets][places]. The places after the last
  /// point repeat it.
  int32_t *order;
  /// The place of each point, as [sets][points].
  int32_t *ranks;
  int32_t *spare;
  int64_t sets, points, places, coordinates;
  /// Bit c is set if coordinate c is not in the units of the one before it.
  int64_t newUnits;
};

/// Asks for these sums, for each of `sets`, each row i and each weight w:
///
///   sum over j of weight[w][j] * part(i, j)
///
/// The *argument* of a pair is offset[i] + offset[j], plus scale[k] times the
/// square of x[k][i] - y[k][j] for each of the first `squares` coordinates k,
/// plus x[k][i] * y[k][j] for each of the others. The *parts* of a wave are its
/// cosine and its sine. Otherwise they are its exponential, and that times
/// the first `powers` powers of each *gap*. A square's gap is x[k][i] -
/// y[k][j]. With kProductsHaveGaps, that of a product is -y[k][j].
struct Series {
  static constexpr int64_t kMaxCoordinates = 8, kMaxPowers = 2, kMaxSums = 64;
  /// A field has a value for each point, and is padded to a multiple of this.
  /// The padding repeats the last point, with weights of zero.
  static constexpr int64_t kPadding = 64;
  static constexpr int64_t kScratchBytes = 1 << 20, kSpareBytes = 4 << 20;
  /// Other kernels may compute the same exponents and round them, as backward
  /// does. Sums match theirs only if the parts of those are below this.
  static constexpr double kMostExponent = 2048;
  /// The spare bytes beyond those, for each padded point of either side. The
  /// runtime's series::Boxes lays them out.
  static constexpr int64_t getSpareBytes(int64_t coordinates, int64_t sums) {
    return (4 * coordinates) + 25 + ((2 * coordinates + sums + 2) / 2);
  }

  enum Flag : uint8_t {
    /// The fields hold doubles, and else floats.
    kIsWide = 1,
    /// The sums must be as accurate as direct ones of doubles, and else floats.
    kIsPrecise = 2,
    /// The sums of a row are relative to a shift, which is their last field.
    kIsShifted = 4,
    kIsWave = 8,
    /// The sines of a wave are read. A small one has a small error.
    kReadsSines = 16,
    /// The direct kernel skips negligible terms too.
    kDirectSkips = 32,
    kProductsHaveGaps = 64,
  };

  static constexpr int64_t countGaps(int64_t flags, int64_t coordinates,
                                     int64_t squares) {
    return (flags & kProductsHaveGaps) != 0 ? coordinates : squares;
  }
  static constexpr int64_t countParts(int64_t flags, int64_t gaps,
                                      int64_t powers) {
    return (flags & kIsWave) != 0 ? 2 : 1 + (gaps * powers);
  }

  /// As [sets][fields][padded points]. The fields are the offset, the
  /// coordinates and the columns' weights. Both are overwritten.
  void *rows, *columns;
  /// As [sets][coordinates], of which only the squares' are read.
  const double *scales;
  /// As [sets][the parts of each weight, and any shift][padded rows].
  double *sums;
  void *spare;
  /// Set to 1 if `sums` was filled, and to 0 if the direct kernel has to run.
  int64_t *isDone;
  int64_t sets, rowCount, columnCount, coordinates, squares, powers, weights;
  int64_t flags;
  /// The vector operations that the direct kernel spends on a pair.
  double directCost;
};

struct Context {
  /// Runs tasks 0 to `count` - 1 in any order on any threads, and waits for
  /// them. Starts no more once `status` is not kSuccess. Calls never nest.
  void (*parallelFor)(Context *context, TaskFn task, void *closure,
                      int64_t count);
  /// The `shared` bytes.
  void *workspace;
  /// Accessed atomically. A task that fails a check stores its number here, and
  /// anyone may store kCancelled; long tasks poll it and return early.
  int32_t status;
  /// Called outside tasks. The order does not depend on the threads.
  void (*order)(Context *context, const Ordering *ordering) = nullptr;
  /// Likewise. Its tasks need Series::kScratchBytes of scratch.
  void (*sumSeries)(Context *context, const Series *series) = nullptr;
  /// The highest degree that it has used, or -1.
  int64_t degree = -1;
  /// The terms of the kernels that may skip some by their data, and those that
  /// they skipped. Both are added to atomically.
  int64_t allTerms = 0, skippedTerms = 0;
};

/// Checks `extents`, then lists every dimension of every result. Sizes that
/// overflow fail a check.
using PrepareFn = int32_t (*)(const int64_t *extents, int64_t *resultExtents,
                              WorkspaceSize *size);

/// `buffers` has the tensor arguments, then the results, which overlap nothing.
/// `extents` must have passed the PrepareFn.
using RunFn = int32_t (*)(const int64_t *extents, void *const *buffers,
                          Context *context);

} // namespace mlir::unmat::abi

#endif // UNMAT_RUNTIME_ABI_H
