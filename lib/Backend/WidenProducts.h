//===- WidenProducts.h - Works around a fault in ptxas ----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_BACKEND_WIDENPRODUCTS_H
#define TAZZA_BACKEND_WIDENPRODUCTS_H

#include "mlir/Support/LLVM.h"

#include <string>

namespace mlir::tazza {

/// Rewrites each 32-bit `mul.hi` in `ptx` as the high half of a `mul.wide`,
/// which is as fast.
///
/// NVIDIA's assembler, as of CUDA 13.0, merges a `mul.hi` into a 64-bit
/// subtraction from it, and then loses the carry if the low word that it
/// subtracts is 0. LLVM makes these products while it selects instructions, for
/// any division by a constant, so only the text shows them all.
std::string widenHighProducts(StringRef ptx);

} // namespace mlir::tazza

#endif // TAZZA_BACKEND_WIDENPRODUCTS_H
