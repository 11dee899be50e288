//===- SizeExport.h - Computes a region's sizes outside it ------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_SIZEEXPORT_H
#define TAZZA_TRANSFORMS_SIZEEXPORT_H

#include "mlir/IR/IRMapping.h"
#include "tazza/Dialect/Size.h"

namespace mlir::tazza {

/// Repeats, just ahead of an op, the arithmetic on sizes within its regions.
/// That runs whether or not they do, and ahead of their checks, so it is made
/// safe for any operands.
class SizeExporter {
public:
  explicit SizeExporter(Operation *op) : op(op), b(op->getLoc(), op) {}

  /// Nothing if a size depends on a region's arguments, or on data there.
  std::optional<Shape> get(ArrayRef<Size> shape);

private:
  Value get(Value size);
  void copy(Operation *arithmetic);

  Operation *op;
  ImplicitLocOpBuilder b;
  IRMapping copies;
};

/// Whether the op divides integers, and so traps on a divisor of 0, and on -1
/// for the least dividend.
bool isDivision(Operation *op);

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_SIZEEXPORT_H
