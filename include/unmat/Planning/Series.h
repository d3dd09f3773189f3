//===- Series.h - A sum of smooth functions, as a series ------------------===//
//
// Suppose that each term of a sum over all pairs is a polynomial times an
// exponential, a sine or a cosine. Suppose too that the function's *argument*
// is a part of each side alone, plus a few products or squared differences of
// the two. With e[i, j] = exp(sum over k of a[i, k] * b[k, j]), the gradient of
// e @ c for a is such a sum:
//
//   sum over j of e[i, j] * (sum over m of g[i, m] * c[j, m]) * b[k, j]
//     = sum over m of g[i, m] * (sum over j of e[i, j] * (c[j, m] * b[k, j]))
//
// The inner sums are an abi::Series, whose *coordinates* are those of a and b,
// and whose *weights* are the products of c and b. The runtime decides from the
// data whether it can do them accurately and faster, and otherwise the direct
// kernel runs.
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_PLANNING_SERIES_H
#define UNMAT_PLANNING_SERIES_H

#include "unmat/Planning/AllPairs.h"
#include "unmat/Planning/Cost.h"
#include "unmat/Planning/PointProgram.h"

namespace mlir::unmat {

class Series {
public:
  /// A value of the `program` that does not have both axes.
  struct Factor {
    Value value;
    bool isInverse = false;

    bool operator==(const Factor &other) const = default;
  };
  struct Product {
    double scale = 1;
    SmallVector<Factor, 2> factors = {};

    bool operator==(const Product &other) const = default;
  };
  using Sum = SmallVector<Product, 1>;

  struct Coordinate {
    Sum ofRows;
    Product ofColumns;
    /// The factor of the squared difference, or nothing for a product.
    Sum scale = {};
  };

  /// The abi::Series of one argument.
  struct Call {
    int64_t countSquares() const;
    int64_t countParts() const;
    int64_t countSums() const { return countParts() * std::ssize(weights); }

    Sum rowOffset = {}, columnOffset = {};
    /// Whether the offsets have the two halves of a difference, which cancel.
    bool splitsOffsets = false;
    /// The squared differences come first.
    SmallVector<Coordinate, 0> coordinates = {};
    SmallVector<Product, 0> weights = {};
    int64_t powers = 0, flags = 0;
  };

  /// One sum of one call, times a Product of the rows.
  struct Term {
    /// Its number among the sums of `own`, which is its call.
    int64_t getSum(const Call &own) const;

    unsigned call, weight;
    Product ofRows;
    /// It has this `power` of that `gap`.
    int64_t gap = 0, power = 0;
    bool isSine = false;
  };
  /// One element of a root is the sum of these.
  using Element = SmallVector<Term, 1>;

  struct Pass : AllPairs::Direction {
    SmallVector<Call, 0> calls = {};
    /// For each root, row-major over its short axes. A shift has none.
    SmallVector<SmallVector<Element, 0>> elements = {};
    /// For shifted sums, which have one call, the Store of their shift.
    const Node *shift = nullptr;
  };

  /// Null unless every root of `group` is such a sum, or the shift of one.
  static std::unique_ptr<Series> plan(const Group &group, const Target &target);

  /// It is worth trying if a visit to every pair takes one core this long for
  /// each row and column.
  double getLeastCyclesPerPoint() const;
  /// The `cost` of that visit, with the memory of the series.
  KernelCost addMemory(KernelCost cost) const;

  const Group &group;
  AllPairs pairs;
  /// Each position of these axes is a set of its own.
  AxisSet batch;
  PointProgram program;
  SmallVector<Pass, 0> passes;

private:
  Series(const Group &group, AllPairs pairs)
      : group(group), pairs(std::move(pairs)),
        program(group, group.nodes.front()->op->getLoc(), /*unrolls=*/true) {}
};

/// Each way to hold the static `axes` of `group`, in row-major order.
SmallVector<Fixed> listPositions(const Group &group, AxisSet axes,
                                 const Fixed &outer = {});

} // namespace mlir::unmat

#endif // UNMAT_PLANNING_SERIES_H
