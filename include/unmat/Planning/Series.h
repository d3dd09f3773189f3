//===- Series.h - A sum of exponentials, as a series ----------------------===//
//
// Suppose that each term of a sum over all pairs is one exponential times a
// polynomial, and that its exponent is a part of each side alone plus a few
// products or squared differences of the two. The gradient of exp(a @ b) @ c is
//
//   sum over j of exp(sum over k of a[i, k] * b[k, j]) * (g[i] . c[j]) * b[l,
//   j]
//     = sum over m of g[i, m] * (sum over j of exp(...) * (c[j, m] * b[l, j]))
//
// The inner sums are an abi::Series, whose *coordinates* are a[i, k] and b[k,
// j], and whose *weights* are the products of c and b. The runtime decides from
// the data whether it can do them accurately and faster, and otherwise the
// direct kernel runs.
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
    /// If set, this value of the first row is taken off, times `centreSign`.
    Value centre = nullptr;
    double centreSign = 1;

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

  /// One element of a root: the sum of each weight, times a Product of the
  /// rows.
  using Element = SmallVector<std::pair<unsigned, Product>, 2>;

  struct Pass : AllPairs::Direction {
    Sum rowOffset = {}, columnOffset = {};
    /// The squared differences come first.
    SmallVector<Coordinate, 0> coordinates = {};
    SmallVector<Product, 0> weights = {};
    /// For each root, row-major over its short axes. A shift has none.
    SmallVector<SmallVector<Element, 0>> elements = {};
    /// Those of abi::Series.
    int64_t flags = 0;
    /// For shifted sums, the Store of their shift.
    const Node *shift = nullptr;

    int64_t countSquares() const;
  };

  /// Null unless every root of `group` is such a sum, or the shift of one.
  static std::unique_ptr<Series> plan(const Group &group, const Target &target);

  /// As for a Search.
  double getLeastCyclesPerPoint() const;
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
