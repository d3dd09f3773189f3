//===- VectorMemory.h - Moves vectors between memory and registers --------===//

#ifndef UNMAT_LIB_CODEGEN_CPU_VECTORMEMORY_H
#define UNMAT_LIB_CODEGEN_CPU_VECTORMEMORY_H

#include "../Common/Support.h"
#include "unmat/Analysis/Target.h"

namespace mlir::unmat::codegen {

/// Whether `buffer` belongs to one task, and so is near its core.
bool isScratch(Value buffer);

/// The lanes of a vector that take part. The others touch no memory, and read
/// as any value.
struct Lanes {
  int64_t count;
  /// How many lanes, from the first, take part, if the mask is that simple.
  std::optional<int64_t> leading;
  /// Null when all do.
  Value mask;
};

/// Reads and writes elements of one type, held as its register type. Strides
/// and offsets count elements.
class VectorMemory {
public:
  VectorMemory(Emitter &b, const Target &target, Type element)
      : b(b), target(target), element(element) {}

  /// Whether one wide access and a shuffle serve lanes `stride` apart.
  static bool isShortStride(Value stride);

  Value loadScalar(Value pointer);
  void storeScalar(Value value, Value pointer);

  Value load(Value pointer, Value stride, const Lanes &lanes);
  void store(Value value, Value pointer, Value stride, const Lanes &lanes);
  Value gather(Value pointer, Value offsets, const Lanes &lanes);

  /// Lane l of vector c is at `pointer` + l * `stride` + c, for each of
  /// `width` vectors. The lanes must have a `leading` count.
  SmallVector<Value> loadTransposed(Value pointer, Value stride, int64_t width,
                                    const Lanes &lanes);
  void storeTransposed(ArrayRef<Value> vectors, Value pointer, Value stride,
                       const Lanes &lanes);

  /// The offset of each lane.
  Value makeOffsets(Value stride, int64_t lanes);

private:
  Value fromStorage(Value value);
  Value toStorage(Value value);
  VectorType getVectorType(int64_t lanes) const;
  unsigned getAlignment() const { return getStorageBytes(element); }
  Value getMask(const Lanes &lanes);
  Lanes spaceOut(const Lanes &lanes, int64_t stride);
  bool prefersShortVector(const Lanes &lanes) const;
  Value loadAdjacent(Value pointer, const Lanes &lanes);
  void storeAdjacent(Value value, Value pointer, const Lanes &lanes);
  int64_t getBlockSize(int64_t width, int64_t lanes) const;
  Value getRow(Value pointer, Value stride, int64_t row);

  Emitter &b;
  const Target &target;
  Type element;
};

/// The lanes of which the first `leading` take part.
Lanes makeLeadingLanes(Emitter &b, int64_t count, int64_t leading);

} // namespace mlir::unmat::codegen

#endif // UNMAT_LIB_CODEGEN_CPU_VECTORMEMORY_H
