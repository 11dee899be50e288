//===- NestShapes.h - What a nest requires of sizes -------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_NESTSHAPES_H
#define TAZZA_TRANSFORMS_NESTSHAPES_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "tazza/Dialect/ShapeRule.h"

namespace mlir::tazza {

/// Requires that the operands agree on the extents of the loops, and that every
/// index stays inside its operand. Returns the extents. `rule` builds with `b`.
Shape requireNestShapes(ShapeRule &rule, ImplicitLocOpBuilder &b,
                        linalg::LinalgOp nest);

/// The value of an index of such a nest at a point.
Size evaluateIndex(ImplicitLocOpBuilder &b, AffineExpr index,
                   ArrayRef<Size> point);

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_NESTSHAPES_H
