//===- Summaries.h - What a kernel finds out about data beforehand --------===//
//
// Zero times NaN is NaN, so a tile whose weights are all zero may be skipped
// only if what they multiply is finite. A small kernel finds the largest
// magnitude of each tensor beforehand, and interval arithmetic does the rest:
//
//   |q| <= 4, |k| <= 5    gives    sum of 64 products q * k in [-2560, 2560]
//
// Bounds on blocks are found in the same way. The analysis asks for more than
// its conditions turn out to need, so only those that are read get a kernel.
//
//===----------------------------------------------------------------------===//

#ifndef UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_SUMMARIES_H
#define UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_SUMMARIES_H

#include "mlir/IR/Builders.h"
#include "unmat/Planning/Nest.h"

#include <functional>

namespace mlir::unmat {

class Summaries {
public:
  using Key = SmallVector<uint64_t>;
  using Build = std::function<Value(ImplicitLocOpBuilder &)>;

  /// `builder` stands where the kernel is about to be built.
  Summaries(ImplicitLocOpBuilder &builder, const Nest &nest)
      : builder(builder), nest(nest), block(builder.getInsertionBlock()) {}

  // In the following, `builder` stands inside the kernel.

  /// Stands for the tensor that `build` will make before the kernel, which only
  /// `tensor.extract` may read. Equal keys get the same one.
  Value request(Key key, unsigned rank, Type element, Build build);
  /// The largest magnitude, as a scalar in `body`, or null. `load` belongs to
  /// the group of the nest.
  Value getMagnitude(ImplicitLocOpBuilder &body, const Node &load);
  Value getMagnitude(ImplicitLocOpBuilder &body, Value gathered);

  /// Builds those that the finished kernel reads.
  void emit();

private:
  struct Request {
    Key key;
    Value standIn;
    Build build;
  };

  Value getMagnitude(ImplicitLocOpBuilder &body, const Access &access,
                     ArrayRef<OpFoldResult> extents);

  ImplicitLocOpBuilder &builder;
  const Nest &nest;
  Block *block;
  Operation *kernel = nullptr;
  SmallVector<Request, 0> requests;
};

inline uint64_t getKey(const void *pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

} // namespace mlir::unmat

#endif // UNMAT_LIB_CONVERSION_UNMATTOLINALG_SKIPPING_SUMMARIES_H
