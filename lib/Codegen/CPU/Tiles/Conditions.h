//===- Conditions.h - Terms that a condition leaves out ---------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_TILES_CONDITIONS_H
#define TAZZA_CODEGEN_CPU_TILES_CONDITIONS_H

#include "Codegen/CPU/Tiles/Blocks.h"

namespace mlir::tazza {

/// Tiles take a term that is left out for zero times `rhs`, which is wrong only
/// if that is not finite. Some sum is then not finite either, whatever the
/// blocks are, and all is computed anew.
class ConditionGuard {
public:
  /// Does nothing, here and below, unless the sum is of floats and has a
  /// condition.
  explicit ConditionGuard(BlockedNest &nest);

  void inspect(ValueRange sums);
  /// Builds, after the tiles, the scalar loops that put their results right.
  void repair();

private:
  using Visitor = function_ref<Value(Vectorizer &, Value)>;
  /// Sums over all steps of some loops, one point at a time.
  Value sumOver(ArrayRef<unsigned> loops, Value total, Visitor add);
  Size hasSpecialFactor();

  BlockedNest &nest;
  ImplicitLocOpBuilder &b;
  ProductSumOp product;
  /// One byte, which any task may set.
  Value flag;
};

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_TILES_CONDITIONS_H
