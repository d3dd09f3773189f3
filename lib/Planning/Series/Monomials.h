//===- Monomials.h - A scalar as a polynomial of its two sides ------------===//

#ifndef UNMAT_LIB_PLANNING_SERIES_MONOMIALS_H
#define UNMAT_LIB_PLANNING_SERIES_MONOMIALS_H

#include "unmat/Planning/Series.h"

namespace mlir::unmat {

/// Whether a series can stand for `op`.
bool isEntire(Operation *op);

/// x - sign * y, for a value x of the rows and y of the columns.
struct Difference {
  Value x, y;
  double sign;

  bool operator==(const Difference &other) const = default;
};

struct Monomial {
  /// What has neither axis goes with the rows.
  Series::Product ofRows = {}, ofColumns = {};
  bool usesRows = false;
  SmallVector<Difference, 2> differences = {};
  /// The ops for which `isEntire` holds.
  SmallVector<Operation *, 1> functions = {};
};
using Polynomial = SmallVector<Monomial, 1>;

/// Multiplies out what has both axes. A difference of the two sides stays one
/// factor, since its parts may be far larger than it is.
class Separator {
public:
  Separator(PointProgram &program, int rows, int columns)
      : program(program), rows(rows), columns(columns) {}

  /// Nothing if `value` is no such polynomial, or has too many terms, or if its
  /// terms could cancel more than they do as written.
  std::optional<Polynomial> separate(Value value);

private:
  enum Sides : uint8_t { kNeither, kRows, kColumns, kBoth, kUnknown = 7 };

  Sides getSides(Value value);
  /// The first value that was seen to read the same element as `value`.
  Value getFirstRead(Value value);
  Monomial getFactor(Value value, bool isInverse);
  std::optional<Polynomial> separateSum(Value lhs, Value rhs, double sign);
  std::optional<Polynomial> separateProduct(Value lhs, Value rhs);
  std::optional<Polynomial> separateBoth(Operation *op);

  PointProgram &program;
  int rows, columns;
  DenseMap<Value, Sides> sides;
  SmallVector<Value> reads;
  DenseMap<Value, std::optional<Polynomial>> known;
};

} // namespace mlir::unmat

#endif // UNMAT_LIB_PLANNING_SERIES_MONOMIALS_H
