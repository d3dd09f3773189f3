//===- HostCopies.h - What a host copies for the sake of a product --------===//
//
// A host whose arrays have strides multiplies them where they lie. A *dense*
// host, such as XLA on a CPU, has only row-major arrays, and its product takes
// and gives stacks of matrices:
//
//   result[batch, rows, columns] = sum  left[batch, rows, terms]
//                                     * right[batch, terms, columns]
//
// Each name stands for any number of axes. A matrix of just two axes may also
// be transposed. For any other order the host makes a copy, which a region does
// not need:
//
//   a[i, k] * b[j, k]          no copy, since b is a transposed matrix
//   a[i, k] * b[n, k, j]       b is copied to [k, n, j]
//   a[n, b, i, k] * c[b, k, j] a is copied to [b, n, i, k], and the result is
//                              copied too if it is wanted as [n, b, i, j]
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_LIB_PARTITION_HOSTCOPIES_H
#define UNMAT_LIB_PARTITION_HOSTCOPIES_H

#include "unmat/Analysis/Policy.h"
#include "unmat/Partition/HostGraph.h"

namespace mlir::unmat {

struct HostCopies {
  /// Whether they leave the cache, and so are a reason for a region.
  bool areSizeable() const { return elements >= policy::kCachedElements; }

  double elements = 0, bytes = 0, cycles = 0;
};

/// The copies of its operands that the host makes for `op`. They are none
/// unless the host is dense and `op` is a product. An operand that the host
/// computes by a fusible op needs none, since it can be written in any order.
HostCopies findOperandCopies(const HostGraph &graph, Operation *op);

/// Takes the trait `view` from each transpose that a dense host has to build,
/// because it reorders a product for readers that no region can hold. A region
/// can then give that value, in place of the product.
void exposeResultCopies(const HostGraph &graph);

/// Whether `op` is such a transpose.
bool isResultCopy(const HostGraph &graph, Operation *op);

} // namespace mlir::unmat

#endif // UNMAT_LIB_PARTITION_HOSTCOPIES_H
