//===- TensorUses.h - Who else needs a tensor -------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DISPATCH_TENSORUSES_H
#define TAZZA_DISPATCH_TENSORUSES_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "tazza/Dialect/Size.h"

namespace mlir::tazza {

Value skipReshapes(Value tensor);

/// The tensor whose memory `tensor` is, or is a part of.
Value getWhole(Value tensor);

/// The uses of that memory by `op`, and by the later ops of its block.
SmallVector<OpOperand *> getUsesFrom(Value tensor, Operation *op);

/// Whether no other such use follows, or belongs to the same op.
bool isLastUse(OpOperand &use);

/// The operand whose contents `result` starts from, if there is one.
OpOperand *getUpdatedOperand(Value result);

/// Whether the op is a nest that may write, at each point, what it read there.
bool canWorkInPlace(Operation *op);

/// Whether two operands of a nest go through their elements in the same order.
bool haveSameOrder(OpOperand &lhs, OpOperand &rhs);

/// The op that alone takes a result of a nest, to put it into another tensor.
tensor::InsertSliceOp findInsertion(Value result);

/// The map with which an operand of a nest goes through a slice that has its
/// elements, and differs from its `shape` only in axes of size 1. Null if the
/// slice is not of that kind.
AffineMap adaptMap(OpOperand &operand, const Shape &shape, const Shape &slice);

} // namespace mlir::tazza

#endif // TAZZA_DISPATCH_TENSORUSES_H
