//===- Host.h - Sizes that the host works out -------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_GPU_EMIT_HOST_H
#define TAZZA_CODEGEN_GPU_EMIT_HOST_H

#include "Codegen/Analysis/AccessAnalysis.h"

namespace mlir::tazza::simt {

/// Builds the host's arithmetic, ahead of a kernel's launches.
class Host : public SizeBuilder {
public:
  explicit Host(Operation *kernel, Size isWanted = 1)
      : b(kernel->getLoc(), kernel), isWanted(isWanted) {
    builder = &b;
  }
  Host(const Host &) = delete;

  Size evaluate(const Stride &stride);
  Size clamp(Size size, Size least, Size most) {
    return max(min(size, most), least);
  }
  /// These two take a positive size.
  Size ceilLog2(Size size);
  Size shiftLeft(Size size, Size count);
  /// The least power of two that reaches `size`, but no more than `most`.
  Size roundUpToPowerOf2(Size size, int64_t most);
  /// The size of the fewest pieces, as even as can be, that cover `size` and
  /// are at most `most` each.
  Size evenOut(Size size, Size most);

  ImplicitLocOpBuilder b;
  /// Whether the launches are to run at all.
  Size isWanted;
};

} // namespace mlir::tazza::simt

#endif // TAZZA_CODEGEN_GPU_EMIT_HOST_H
