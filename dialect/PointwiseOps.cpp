//===- PointwiseOps.cpp - Elementwise primitives --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Folding.h"

using namespace mlir;
using namespace mlir::tazza;

OpFoldResult CastOp::fold(FoldAdaptor) { return foldTo(*this, getInput()); }

OpFoldResult BitcastOp::fold(FoldAdaptor) { return foldTo(*this, getInput()); }

LogicalResult BitcastOp::verify() {
  Type from = getDType(getInput());
  if (from.getIntOrFloatBitWidth() != getDtype().getIntOrFloatBitWidth())
    return emitOpError("needs types of one width, not ")
           << from << " and " << getDtype();
  return success();
}
