//===- Patches.h - Derivatives that are zero but for a part -----*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Reading a row has a derivative as large as the whole array. Adding that to
// another would cost the array each time, and so make a loop over the rows
// quadratic. Such a patch is added by updating its own elements instead.

#ifndef TAZZA_REQUESTS_PATCHES_H
#define TAZZA_REQUESTS_PATCHES_H

#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// A tensor's number of elements, with a guess for each dynamic size.
int64_t guessNumElements(Value tensor);

/// False only if the types show that `part` is much of `whole`.
bool mayBeSmallPart(Value part, Value whole);

/// Whether what a slice leaves out may depend on data, on a loop's index or on
/// the row of a `tazza.vmap`.
bool mayMoveWithData(SliceOp op);

/// Builds a `tazza.update_slice` at the place that `op` reads or writes.
template <typename OpTy>
Value updateSameSlice(Composer &c, OpTy op, Value update, Value input) {
  return c.create<UpdateSliceOp>(update, input, op.getOffsets(),
                                 op.getStaticOffsets(), op.getSteps());
}

/// Slices `input` at the place that `op` writes.
Value readSameSlice(Composer &c, UpdateSliceOp op, Value input);

/// As `addDerivatives`. Where the sum is not repeated, most patches are better
/// fused with their neighbours, and are left to that.
Value addWithPatches(Composer &c, Value lhs, Value rhs, bool isRepeated);

} // namespace mlir::tazza

#endif // TAZZA_REQUESTS_PATCHES_H
