//===- Coefficients.h - From the columns' moments to the polynomials ------===//

#ifndef UNMAT_LIB_RUNTIME_SERIES_COEFFICIENTS_H
#define UNMAT_LIB_RUNTIME_SERIES_COEFFICIENTS_H

#include "Problem.h"

namespace mlir::unmat::series {

inline int64_t countMoments(const Problem &problem, int degree) {
  return problem.basis.terms[degree + problem.powers] *
         problem.countMomentsOfTerm();
}
inline int64_t countCoefficients(const Problem &problem, int degree) {
  return problem.basis.terms[degree] * problem.countSums();
}

/// Fills the `coefficients` of the polynomials that the rows evaluate.
void findCoefficients(const Problem &problem, const Expansion &expansion,
                      const double *moments, double *coefficients);

} // namespace mlir::unmat::series

#endif // UNMAT_LIB_RUNTIME_SERIES_COEFFICIENTS_H
