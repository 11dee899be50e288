//===- SelectMaskedLoads.h - Avoids a miscompile in LLVM 22 -----*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_BACKEND_SELECTMASKEDLOADS_H
#define TAZZA_BACKEND_SELECTMASKEDLOADS_H

namespace llvm {
class Function;
} // namespace llvm

namespace mlir::tazza {

/// Replaces each load under a combined mask by AVX's own instructions.
///
/// Without AVX-512, LLVM 22 may load a whole register whose lanes a constant
/// turns off in another mask. It gets constants and single comparisons right.
void selectMaskedLoads(llvm::Function &function);

} // namespace mlir::tazza

#endif // TAZZA_BACKEND_SELECTMASKEDLOADS_H
