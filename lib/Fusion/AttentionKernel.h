//===- AttentionKernel.h - Builds the kernel for attention ------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Both functions take a `tazza.attend` or a `tazza.attend_gradient`.

#ifndef TAZZA_FUSION_ATTENTIONKERNEL_H
#define TAZZA_FUSION_ATTENTIONKERNEL_H

#include "Fusion/Memory.h"

namespace mlir::tazza {

/// What must be in memory for the kernel, which computes the rest of the masks.
SmallVector<Value> getTensorsReadByAttention(Operation *op);

/// Returns the tensors for the op's results, less any last ones without a use.
ValueRange buildAttention(ImplicitLocOpBuilder &builder, Operation *op,
                          Memory &memory, SizeAnalysis &sizes);

} // namespace mlir::tazza

#endif // TAZZA_FUSION_ATTENTIONKERNEL_H
