//===- WidenNibbles.h - Masks bytes once they are widened -------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_BACKEND_WIDENNIBBLES_H
#define TAZZA_BACKEND_WIDENNIBBLES_H

namespace llvm {
class Function;
} // namespace llvm

namespace mlir::tazza {

/// Where part of a loaded byte becomes a float, extends the byte first. x86 can
/// extend as it loads, and has no shifts of bytes, but LLVM narrows what it
/// can.
void widenNibbles(llvm::Function &function);

} // namespace mlir::tazza

#endif // TAZZA_BACKEND_WIDENNIBBLES_H
