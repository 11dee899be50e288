//===- Quantized.h - Tensors that stand for bytes ---------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_QUANTIZED_H
#define TAZZA_TRANSFORMS_QUANTIZED_H

#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// A tensor that is repeated along all but some axes of a larger one. It may be
/// null.
struct Repeated {
  /// Looks through broadcasts, and the elementwise ops that follow them.
  static Repeated find(Composer &c, Value tensor);

  /// Gives each the axes that any has.
  static SmallVector<Repeated, 2> conform(Composer &c, ArrayRef<Repeated> all);
  /// Applies an elementwise op, along the axes that either has.
  template <typename OpTy>
  Repeated combine(Composer &c, const Repeated &other) const {
    SmallVector<Repeated, 2> both = conform(c, {*this, other});
    return {c.apply<OpTy>(both[0].tensor, both[1].tensor), both[0].axes};
  }
  /// Where the larger tensor's axes go to `places`.
  Repeated moveTo(Composer &c, ArrayRef<int64_t> places) const;
  explicit operator bool() const { return static_cast<bool>(tensor); }

  Value tensor;
  /// Ascending.
  SmallVector<int64_t> axes = {};

private:
  static Repeated find(Composer &c, Value tensor, int depth);
};

/// A tensor that equals `(bytes - zero) * scale`, but for rounding.
struct Quantized {
  /// Builds the bytes in the tensor's own shape. What it builds is dead if
  /// nothing comes of it.
  static std::optional<Quantized> match(Composer &c, Value tensor);

  Value bytes;
  /// Of i32, with values that the bytes can have. Null for 0.
  Repeated zero = {};
  /// Of floats. Null for 1.
  Repeated scale = {};
};

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_QUANTIZED_H
