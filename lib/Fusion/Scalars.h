//===- Scalars.h - Primitives on single elements ----------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_FUSION_SCALARS_H
#define TAZZA_FUSION_SCALARS_H

#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// What holds an element inside a kernel: a signless integer, f32 or f64. Half
/// types stay as their bits, since moving one must not call a conversion.
Type getScalarType(Type dtype);

/// What holds it in memory: the same, but a byte for a bool.
Type getStorageType(Type dtype);

Value loadFromStorage(ImplicitLocOpBuilder &b, Value stored, Type dtype);
Value convertToStorage(ImplicitLocOpBuilder &b, Value scalar);

/// The same constant, in storage types.
ElementsAttr convertToStorage(ElementsAttr elements);

/// Converts an element as `tazza.cast` does.
Value emitCast(ImplicitLocOpBuilder &b, Value scalar, Type from, Type to);

/// Computes one element of a pointwise op from its operands' elements.
Value emitPointwise(ImplicitLocOpBuilder &b, Operation *op,
                    ArrayRef<Value> operands);

/// These two work on storage types.
TypedAttr getIdentity(Combiner combiner, Type dtype);
Value emitCombiner(ImplicitLocOpBuilder &b, Combiner combiner, Type dtype,
                   Value total, Value term);

/// The running total of a scan kernel, from its term.
Value emitPrefixSum(ImplicitLocOpBuilder &b, Combiner combiner, Type dtype,
                    Value term);

} // namespace mlir::tazza

#endif // TAZZA_FUSION_SCALARS_H
