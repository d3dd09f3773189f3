//===- Scalars.h - Scalar constants, conversions and branches -------------===//

#ifndef UNMAT_DIALECT_SCALARS_H
#define UNMAT_DIALECT_SCALARS_H

#include "mlir/IR/Builders.h"

namespace mlir::unmat {

/// A scalar constant. A complex one is an ArrayAttr of its two parts.
Value createConstant(ImplicitLocOpBuilder &builder, Attribute value, Type type);

/// An integer as a scalar constant of any element type.
Value createNumber(ImplicitLocOpBuilder &builder, int64_t value, Type type);
Attribute getNumberAttr(int64_t value, Type type);

/// Whether `type` is f16 or bf16, which are stored but not computed in.
inline bool isNarrow(Type type) { return isa<Float16Type, BFloat16Type>(type); }

/// Extends or truncates a float.
Value convertFloat(ImplicitLocOpBuilder &builder, Value value, Type type);

/// `condition ? taken() : other()`, which runs only the side that it takes.
Value createBranch(ImplicitLocOpBuilder &builder, Value condition,
                   function_ref<Value()> taken, function_ref<Value()> other);

} // namespace mlir::unmat

#endif // UNMAT_DIALECT_SCALARS_H
