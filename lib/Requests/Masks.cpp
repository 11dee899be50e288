//===- Masks.cpp - Derivatives that are zero by choice --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Requests/Masks.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tazza;

bool tazza::isAllZeros(Value tensor) {
  if (auto broadcast = tensor.getDefiningOp<BroadcastOp>())
    tensor = broadcast.getInput();
  return matchPattern(tensor, m_PosZeroFloat());
}

Masked Masked::split(Value derivative) {
  auto where = derivative.getDefiningOp<WhereOp>();
  if (where && isAllZeros(where.getOnFalse()))
    return {where.getCondition(), where.getOnTrue()};
  return {Value(), derivative};
}

Value Masked::join(Composer &c) const {
  if (!mask || !value)
    return value;
  Masked inner = split(value);
  return c.where(inner.mask ? c.apply<BitwiseAndOp>(mask, inner.mask) : mask,
                 inner.value, 0.0);
}

Value tazza::mapUnderMask(Composer &c, Value derivative,
                          function_ref<Value(Value)> function) {
  auto [mask, value] = Masked::split(derivative);
  Value mapped = function(value);
  return mapped == value ? derivative : Masked{mask, mapped}.join(c);
}

Value tazza::moveWithMask(Composer &c, Value derivative,
                          function_ref<Value(Value)> function) {
  auto [mask, value] = Masked::split(derivative);
  return Masked{mask ? function(mask) : mask, function(value)}.join(c);
}

Value tazza::sumUnderMask(Composer &c, Value derivative,
                          ArrayRef<int64_t> axes) {
  auto [mask, value] = Masked::split(derivative);
  auto spread = mask ? mask.getDefiningOp<BroadcastOp>() : nullptr;
  if (!spread ||
      !llvm::equal(getOtherAxes(getRank(mask), spread.getAxes()), axes))
    return c.reduce(Combiner::Sum, derivative, axes);
  return Masked{spread.getInput(), c.reduce(Combiner::Sum, value, axes)}.join(
      c);
}

Value tazza::addDerivatives(Composer &c, Value lhs, Value rhs) {
  if (!lhs || !rhs)
    return lhs ? lhs : rhs;
  Masked left = Masked::split(lhs), right = Masked::split(rhs);
  if (!left.mask || !right.mask)
    return c.apply<AddOp>(lhs, rhs);
  if (left.mask == right.mask)
    return Masked{left.mask, c.apply<AddOp>(left.value, right.value)}.join(c);
  return Masked{c.apply<BitwiseOrOp>(left.mask, right.mask),
                c.apply<AddOp>(lhs, rhs)}
      .join(c);
}
