//===- Fences.h - Keeps LLVM from wrong merges ------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A fence emits no code, but LLVM does not look through it.

#ifndef TAZZA_BACKEND_FENCES_H
#define TAZZA_BACKEND_FENCES_H

namespace llvm {
class Function;
} // namespace llvm

namespace mlir::tazza {

/// LLVM 22 merges a float select into the next as if both were maxima, which
/// loses their different handling of NaN.
void fenceFloatSelects(llvm::Function &function);

/// LLVM 22 looks through conversions for the sign that a copysign takes, and
/// may then convert float64 to float16 in one step, with a library's function.
void fenceCopiedSigns(llvm::Function &function);

/// LLVM 22 takes two adjacent slices from the middle of a vector for a register
/// of that vector, even if it has an odd number of those. It then reads the one
/// that the middle lies in.
void fenceOddSlices(llvm::Function &function, unsigned vectorBits);

} // namespace mlir::tazza

#endif // TAZZA_BACKEND_FENCES_H
