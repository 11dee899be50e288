//===- Masks.h - Derivatives that are zero by choice ------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// What a `where` does not choose has a derivative of 0, even if its slope is
// infinite or NaN. Multiplying by that slope would give NaN, so a rule works on
// the derivative as it was before the choice, and then chooses again.

#ifndef TAZZA_REQUESTS_MASKS_H
#define TAZZA_REQUESTS_MASKS_H

#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// Whether the ops that make a float tensor show it to be +0 everywhere.
bool isAllZeros(Value tensor);

/// A derivative that is `value` where `mask` holds, and else 0.
struct Masked {
  /// Reads the mask from the op that made `derivative`. It is null if none.
  static Masked split(Value derivative);
  Value join(Composer &c) const;

  Value mask, value;
};

/// Applies a function that is linear in each element, and may give null.
Value mapUnderMask(Composer &c, Value derivative,
                   function_ref<Value(Value)> function);

/// Applies a function that only moves or repeats elements, or adds zeros.
Value moveWithMask(Composer &c, Value derivative,
                   function_ref<Value(Value)> function);

/// Sums along `axes`, keeping a mask that is the same all along them.
Value sumUnderMask(Composer &c, Value derivative, ArrayRef<int64_t> axes);

/// The sum of two derivatives, where null stands for zero.
Value addDerivatives(Composer &c, Value lhs, Value rhs);

} // namespace mlir::tazza

#endif // TAZZA_REQUESTS_MASKS_H
