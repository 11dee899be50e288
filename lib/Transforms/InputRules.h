//===- InputRules.h - What counts as a Tazza program ------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_INPUTRULES_H
#define TAZZA_TRANSFORMS_INPUTRULES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::tazza {

inline constexpr int64_t kMaxOpsPerFunction = 100'000;
/// Once named ops are replaced by their formulas.
inline constexpr int64_t kMaxPrimitivesPerFunction = 1'000'000;
/// Of arguments, and of results.
inline constexpr int64_t kMaxTensorsPerCall = 10'000;
inline constexpr int64_t kMaxNesting = 256;
/// Of the regions of control flow and of requests.
inline constexpr int64_t kMaxRegionDepth = 64;
inline constexpr int64_t kMaxAliasUses = 100'000;

/// Reports a fault of the program, where a pass's other errors are Tazza's own.
LogicalResult emitInputError(Operation *op, const Twine &message);

StringRef dropByteOrderMark(StringRef text);

/// Refuses text that would overflow the stack of MLIR's recursive parser or
/// printer, or whose aliases multiply without bound.
LogicalResult verifyNesting(StringRef text, StringRef name,
                            MLIRContext *context);

/// The attribute that declares a function to be a derivative, if it has one.
StringRef getDerivativeKind(Operation *function);

/// Accepts a list of the positions of some arguments of rank 0.
LogicalResult verifyHostArguments(FunctionOpInterface function,
                                  Attribute positions);

/// Accepts the types and the annotations of a function's arguments and results.
LogicalResult verifyInterface(FunctionOpInterface function);

/// How many ops a program and its subprograms have, less their terminators.
int64_t countOps(Region &program);

/// Accepts the ops of the dialect, linalg's structured ops, calls, and
/// arithmetic on sizes. It does not look into subprograms.
LogicalResult verifyInputOp(Operation *op);

/// Accepts a function whose regions nest at most `kMaxRegionDepth` deep, if its
/// body stands inside `depth` others.
LogicalResult verifyRegionDepth(FunctionOpInterface function, int64_t depth);

/// Accepts a module of single-block functions on tensors, made of such ops, and
/// of declared derivatives.
LogicalResult verifyInput(ModuleOp module);

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_INPUTRULES_H
