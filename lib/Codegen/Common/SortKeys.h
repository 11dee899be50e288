//===- SortKeys.h - Integers in the order of a sort -------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_COMMON_SORTKEYS_H
#define TAZZA_CODEGEN_COMMON_SORTKEYS_H

#include "mlir/IR/Builders.h"

namespace mlir::tazza {

// These take scalars or vectors.

/// An integer constant of the type of `like`.
Value createIntegerLike(ImplicitLocOpBuilder &b, Value like,
                        const APInt &number);

/// The bits of floats as integers. Integers stay as they are.
Value convertToBits(ImplicitLocOpBuilder &b, Value elements);

/// Signed integers that ascend as `tazza.order` ranks the elements. Both zeros
/// have one key, and so have all NaNs.
Value encodeSortKeys(ImplicitLocOpBuilder &b, Value elements, bool descending);

/// The inverse, which gives +0 for a zero and the usual NaN for any.
Value decodeSortKeys(ImplicitLocOpBuilder &b, Value keys, Type dtype,
                     bool descending);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_COMMON_SORTKEYS_H
