//===- WidenOddVectors.h - Keeps odd vectors in registers -------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_BACKEND_WIDENODDVECTORS_H
#define TAZZA_BACKEND_WIDENODDVECTORS_H

namespace llvm {
class Function;
} // namespace llvm

namespace mlir::tazza {

/// Pads to a power of two the vectors that pass from one block to another.
/// LLVM would otherwise hand them over lane by lane.
void widenOddVectors(llvm::Function &function);

} // namespace mlir::tazza

#endif // TAZZA_BACKEND_WIDENODDVECTORS_H
