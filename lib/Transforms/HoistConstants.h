//===- HoistConstants.h - Sets apart work on constants alone ----*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_HOISTCONSTANTS_H
#define TAZZA_TRANSFORMS_HOISTCONSTANTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::tazza {

/// On a function: the resources whose data are its results.
inline constexpr StringLiteral kInitializesAttr = "tazza.initializes";

/// Work on fewer bytes of constants takes microseconds, and would not repay the
/// compiling of another function.
inline constexpr uint64_t kMinHoistedBytes = 16 << 10;

/// See --tazza-hoist-constants. Returns the function that it adds, or null.
func::FuncOp hoistConstants(ModuleOp module,
                            uint64_t minBytes = kMinHoistedBytes);

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_HOISTCONSTANTS_H
