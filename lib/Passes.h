//===- Passes.h - Tazza's passes --------------------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PASSES_H
#define TAZZA_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::tazza {

/// On a declaration: the function that it is a derivative of, in one of three
/// ways, and the positions of the arguments concerned.
inline constexpr StringLiteral kGradAttr = "tazza.grad";
inline constexpr StringLiteral kVJPAttr = "tazza.vjp";
inline constexpr StringLiteral kJVPAttr = "tazza.jvp";
inline constexpr StringLiteral kWithRespectToAttr = "tazza.wrt";

/// On a function that has left the tazza dialect: the type it had there.
inline constexpr StringLiteral kSignatureAttr = "tazza.signature";
/// On such a function: its shape function, if it needs one.
inline constexpr StringLiteral kShapeFunctionAttr = "tazza.shapes";
/// On a function whose primitives have become kernels.
inline constexpr StringLiteral kFusedAttr = "tazza.fused";
/// On a kernel: how to run it.
inline constexpr StringLiteral kScheduleAttr = "tazza.schedule";
/// On a branch in a kernel: either side may be evaluated where it is not taken.
inline constexpr StringLiteral kSpeculatableAttr = "tazza.speculatable";
/// On a function, the positions of the scalars that a GPU takes from the host.
inline constexpr StringLiteral kHostArgumentsAttr = "tazza.host_arguments";
/// On a module whose functions run on a GPU, an `#nvvm.target`.
inline constexpr StringLiteral kDeviceAttr = "tazza.device";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Passes.h.inc"

} // namespace mlir::tazza

#endif // TAZZA_PASSES_H
