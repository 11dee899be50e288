//===- Bounds.cpp - Bounds on a tensor's elements -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Transforms/Bounds.h"

using namespace mlir;
using namespace mlir::tazza;

static constexpr int kMaxBoundingDepth = 10;

Bounds Bounds::of(Type dtype) {
  if (!dtype.isInteger())
    return {};
  double count = std::exp2(dtype.getIntOrFloatBitWidth());
  if (dtype.isUnsignedInteger() || dtype.isInteger(1))
    return {0, count - 1, true};
  return {-count / 2, count / 2 - 1, true};
}

static Bounds unite(const Bounds &lhs, const Bounds &rhs) {
  return {std::min(lhs.low, rhs.low), std::max(lhs.high, rhs.high),
          lhs.areWhole && rhs.areWhole};
}

static Bounds findLiteralBounds(DenseElementsAttr literal) {
  Bounds all{kInfinity, -kInfinity, true};
  bool isSigned = Bounds::of(literal.getElementType()).low < 0;
  for (Attribute element : literal.getValues<Attribute>()) {
    auto integer = dyn_cast<IntegerAttr>(element);
    double number = integer ? integer.getValue().roundToDouble(isSigned)
                            : cast<FloatAttr>(element).getValueAsDouble();
    if (std::isnan(number))
      return {};
    all = unite(all, {number, number, number == std::trunc(number)});
    if (literal.isSplat())
      break;
  }
  return all;
}

static Bounds findBounds(Value tensor, int depth) {
  Type dtype = getDType(tensor);
  Bounds allowed = Bounds::of(dtype);
  Operation *op = tensor.getDefiningOp();
  if (auto constant = dyn_cast_if_present<ConstantOp>(op))
    if (auto literal = dyn_cast<DenseElementsAttr>(constant.getValue()))
      return findLiteralBounds(literal);
  if (!op || depth == kMaxBoundingDepth)
    return allowed;
  auto bound = [&](unsigned operand) {
    return findBounds(op->getOperand(operand), depth + 1);
  };
  if (isa<BroadcastOp, ReshapeOp, SliceOp, TransposeOp, tensor::CastOp>(op))
    return bound(0);
  if (isa<WhereOp>(op))
    return unite(bound(1), bound(2));
  if (isa<MaximumOp, MinimumOp>(op)) {
    Bounds lhs = bound(0), rhs = bound(1), both = unite(lhs, rhs);
    if (isa<MaximumOp>(op))
      both.low = std::max(lhs.low, rhs.low);
    else
      both.high = std::min(lhs.high, rhs.high);
    return both;
  }

  Bounds exact;
  if (isa<SubtractOp>(op)) {
    Bounds lhs = bound(0), rhs = bound(1);
    exact = {lhs.low - rhs.high, lhs.high - rhs.low,
             lhs.areWhole && rhs.areWhole};
  } else if (isa<CastOp, RoundOp>(op)) {
    exact = bound(0);
    if (exact.low == exact.high && std::isinf(exact.low) && !dtype.isInteger())
      return exact;
    // An integer takes zero for NaN.
    if (!exact.areWhole && dtype.isInteger())
      exact = unite(exact, {0, 0});
    exact.areWhole |= dtype.isInteger();
  }
  exact = {std::floor(exact.low), std::ceil(exact.high), exact.areWhole};
  // These neither wrap nor round.
  constexpr Bounds kSmall{-256, 256};
  return kSmall.contains(exact) && allowed.contains(exact) ? exact : allowed;
}

Bounds Bounds::find(Value tensor) { return findBounds(tensor, 0); }
