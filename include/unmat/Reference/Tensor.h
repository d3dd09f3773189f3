//===- Tensor.h - The values of the reference interpreter -----------------===//

#ifndef UNMAT_REFERENCE_TENSOR_H
#define UNMAT_REFERENCE_TENSOR_H

#include "mlir/IR/Types.h"
#include "unmat/Runtime/Array.h"

#include <complex>

namespace mlir::unmat::reference {

using Complex = std::complex<double>;

/// What the interpreter needs to know of an element type.
struct Format {
  enum class Kind : uint8_t { Integer, Real, Complex };

  static Format of(ElementType type);
  /// The format of a scalar type, or of a tensor's elements, if it has one.
  static std::optional<Format> of(Type type);

  bool isInteger() const { return kind == Kind::Integer; }
  bool isComplex() const { return kind == Kind::Complex; }
  /// Whether compiled code computes in f32 on its behalf.
  bool isNarrow() const { return !isInteger() && width == 16; }

  /// The low `width` bits of `bits`, sign-extended.
  int64_t wrap(uint64_t bits) const;
  /// The low `width` bits of `integer`.
  uint64_t toUnsigned(int64_t integer) const;
  /// The nearest value of the format, with ties to even.
  double round(double real) const;

  /// The smallest type of array that holds it.
  ElementType storage;
  Kind kind;
  /// In bits, of an integer, a real, or one part of a complex number.
  unsigned width;
  /// Of floats: the gap above 1, and the range of normal values.
  double epsilon = 0, smallest = 0, largest = 0;
};

/// How far from the reference's value the numerics contract lets a compiled
/// program be. It never changes that value. See docs/contributing.md.
struct Tolerance {
  enum class Kind : uint8_t {
    /// Within `error`. An inf, a NaN or an integer must be matched.
    Bounded,
    /// Any of inf, -inf and NaN.
    NotFinite,
    /// Anything, as after a comparison of two values that are within `error`.
    Open
  };

  double error = 0;
  /// The value, had every term of its sums and products been positive. It
  /// bounds the partial results of every order.
  double magnitude = 0;
  /// A power of two that divides every term.
  double grain = 0;
  /// Roundings that were exact so far, but that a later factor may spoil.
  float roundings = 0;
  /// The same nonzero number for all copies of one computed element.
  uint32_t identity = 0;
  Kind kind = Kind::Bounded;
  /// Whether it is an element of an argument, and so no structural zero.
  bool isInput = false;
  /// Whether a product may distribute over its terms.
  bool isSum = false;
};

struct Scalar {
  /// Values that every compiled program must reproduce.
  static Scalar ofInteger(int64_t integer);
  static Scalar ofNumber(Complex number);
  static Scalar ofBool(bool flag) { return ofInteger(flag ? -1 : 0); }

  double real() const { return number.real(); }
  bool isOpen() const { return tolerance.kind == Tolerance::Kind::Open; }

  /// Of an integer, sign-extended: a true `i1` is -1.
  int64_t integer = 0;
  /// Of a real or a complex number.
  Complex number;
  Tolerance tolerance;
};

using Position = SmallVector<int64_t, 8>;

/// A row-major tensor. A scalar is a tensor of rank 0.
struct Tensor {
  /// An element takes 64 bytes, so this is 4 GiB.
  static constexpr int64_t kMaxElements = int64_t{1} << 26;

  static Tensor of(const Array &array);
  /// The elements in an array, unless there is no memory for it.
  std::optional<Array> toArray(Guard guard = Guard::None) const;

  int64_t getRank() const { return static_cast<int64_t>(shape.size()); }
  int64_t getOffset(ArrayRef<int64_t> position) const;
  Scalar &operator[](ArrayRef<int64_t> position) {
    return elements[getOffset(position)];
  }
  const Scalar &operator[](ArrayRef<int64_t> position) const {
    return elements[getOffset(position)];
  }

  Format format;
  Shape shape;
  std::vector<Scalar> elements;
};

/// The product of `shape`, saturated at the largest int64_t.
int64_t countElements(ArrayRef<int64_t> shape);

/// Visits every position within `shape`, in row-major order.
void forEachPosition(ArrayRef<int64_t> shape,
                     function_ref<void(const Position &)> visit);

} // namespace mlir::unmat::reference

#endif // UNMAT_REFERENCE_TENSOR_H
