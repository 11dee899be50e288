//===- Segments.h - Checks on groups of operands ----------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_SEGMENTS_H
#define TAZZA_DIALECT_SEGMENTS_H

#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// Requires each of an op's first `count` groups to be one operand. ODS lets
/// `operandSegmentSizes` say otherwise, and then reads the wrong operands.
template <typename Adaptor>
LogicalResult requireSingleOperands(ShapeRule &rule, Adaptor op,
                                    int64_t count) {
  for (int64_t group : llvm::seq(count))
    if (int64_t size = op.getODSOperands(group).size(); size != 1)
      return rule.fail({"needs 1 operand in group {}, not {}", group, size});
  return success();
}

} // namespace mlir::tazza

#endif // TAZZA_DIALECT_SEGMENTS_H
