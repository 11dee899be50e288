//===- UnmaskStores.h - Avoids a miscompile in LLVM 22 ----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_BACKEND_UNMASKSTORES_H
#define TAZZA_BACKEND_UNMASKSTORES_H

namespace llvm {
class Function;
} // namespace llvm

namespace mlir::tazza {

/// Replaces each store of integers under a constant mask by plain stores.
///
/// LLVM 22's x86 back end merges a truncation into such a store and then, where
/// one lane is on, stores that lane at its old width: past the end of the
/// buffer. This must run last, since any pass may find a mask to be constant.
void unmaskStores(llvm::Function &function);

} // namespace mlir::tazza

#endif // TAZZA_BACKEND_UNMASKSTORES_H
