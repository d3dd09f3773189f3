//===- Fields.h - Values of one side of a series, in a small kernel -------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_SERIES_FIELDS_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_SERIES_FIELDS_H

#include "../Skipping/Auxiliary.h"
#include "mlir/IR/IRMapping.h"
#include "unmat/Planning/Series.h"

namespace mlir::unmat {

/// Computes Products and Sums as `f64`, at the positions of `kernel`.
class FieldBuilder {
public:
  FieldBuilder(ImplicitLocOpBuilder &body, Series &series, Auxiliary &kernel)
      : body(body), series(series), kernel(kernel) {}

  Value get(const Series::Factor &factor);
  Value get(const Series::Product &product);
  Value get(const Series::Sum &sum);
  /// The one of `values` that `position` names.
  Value choose(Value position, ArrayRef<Value> values);
  /// Converts a float.
  Value convert(Value value, Type type);

private:
  Value clone(Value value);

  ImplicitLocOpBuilder &body;
  Series &series;
  Auxiliary &kernel;
  /// The values of the program here.
  IRMapping copies;
};

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_SERIES_FIELDS_H
