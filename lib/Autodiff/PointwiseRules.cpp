//===- PointwiseRules.cpp - Derivatives of elementwise ops ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Autodiff/Rules.h"

#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;
using namespace mlir::tazza;

static Value weighPower(Composer &c, PowerOp op, unsigned operand, Value seed) {
  Value base = op.getLhs(), exponent = op.getRhs();
  Value atZero = c.compare(Predicate::EQ, base, 0.0);
  Value slope;
  if (operand == 0) {
    // x^0 is flat at 0 too, where 0 * 0^-1 would be NaN.
    Value isFlat =
        c.apply<BitwiseAndOp>(atZero, c.compare(Predicate::EQ, exponent, 0.0));
    Value lowered = c.where(isFlat, 1.0, c.apply<SubtractOp>(exponent, 1.0));
    slope = c.apply<MultiplyOp>(exponent, c.apply<PowerOp>(base, lowered));
  } else {
    slope = c.apply<MultiplyOp>(op.getResult(),
                                c.apply<LogOp>(c.where(atZero, 1.0, base)));
  }
  return c.apply<MultiplyOp>(seed, slope);
}

/// Operands that tie share equally.
static Value weighExtremum(Composer &c, Operation *op, unsigned operand,
                           Value seed) {
  Value own = op->getOperand(operand);
  Value tied = c.compare(Predicate::EQ, own, op->getOperand(1 - operand));
  Value share = c.where(tied, c.apply<MultiplyOp>(seed, 0.5), seed);
  return c.where(isChosen(c, own, op->getResult(0)), share, 0.0);
}

namespace {
struct Pointwise {
  static Value weigh(Composer &c, Operation *op, unsigned operand, Value seed);
};
} // namespace

Value Pointwise::weigh(Composer &c, Operation *op, unsigned operand,
                       Value seed) {
  Value x = op->getOperand(0), y = op->getResult(0);
  auto times = [&](Value slope) { return c.apply<MultiplyOp>(seed, slope); };
  auto over = [&](Value divisor) { return c.apply<DivideOp>(seed, divisor); };
  auto minus = [&](Value value) { return c.apply<NegativeOp>(value); };
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case<AddOp, CastOp, VariableOp, tensor::CastOp>(
          [&](auto) { return seed; })
      .Case<FloorOp, CeilOp, RoundOp, FloorDivideOp, SignOp>(
          [&](auto) { return Value(); })
      .Case<MaximumOp, MinimumOp>(
          [&](auto) { return weighExtremum(c, op, operand, seed); })
      .Case([&](SubtractOp) { return operand == 0 ? seed : minus(seed); })
      .Case([&](NegativeOp) { return minus(seed); })
      .Case([&](MultiplyOp) { return times(op->getOperand(1 - operand)); })
      .Case([&](FmaOp) {
        return operand == 2 ? seed : times(op->getOperand(1 - operand));
      })
      .Case([&](DivideOp divide) {
        Value quotient = over(divide.getRhs());
        return operand == 0 ? quotient
                            : minus(c.apply<MultiplyOp>(quotient, y));
      })
      .Case([&](RemainderOp remainder) {
        if (operand == 0)
          return seed;
        return minus(times(c.apply<FloorDivideOp>(x, remainder.getRhs())));
      })
      .Case([&](PowerOp power) { return weighPower(c, power, operand, seed); })
      .Case([&](WhereOp) {
        return operand == 1 ? c.where(x, seed, 0.0) : c.where(x, 0.0, seed);
      })
      .Case([&](AbsOp) { return times(c.create<SignOp>(x)); })
      .Case([&](SqrtOp) { return over(c.apply<AddOp>(y, y)); })
      .Case<ExpOp, Expm1Op>([&](auto) { return times(c.apply<ExpOp>(x)); })
      .Case([&](LogOp) { return over(x); })
      .Case([&](Log1pOp) { return over(c.apply<AddOp>(x, 1.0)); })
      .Case([&](SinOp) { return times(c.apply<CosOp>(x)); })
      .Case([&](CosOp) { return minus(times(c.apply<SinOp>(x))); })
      .Case([&](TanhOp) {
        Value below = c.apply<SubtractOp>(1.0, y);
        return times(c.apply<MultiplyOp>(below, c.apply<AddOp>(1.0, y)));
      })
      .Case([&](ErfOp) {
        Value bell = c.apply<ExpOp>(minus(c.apply<MultiplyOp>(x, x)));
        return times(c.apply<MultiplyOp>(bell, 2 * std::numbers::inv_sqrtpi));
      })
      .Case([&](ReluOp) {
        return c.where(c.compare(Predicate::GT, x, 0.0), seed, 0.0);
      })
      .Case([&](SigmoidOp) {
        return times(c.apply<MultiplyOp>(y, c.apply<SubtractOp>(1.0, y)));
      })
      .DefaultUnreachable("attached to an op that is not listed");
}

template <typename... Ops>
static void attachAll(MLIRContext &context) {
  (Diagonal<Ops, Pointwise>::attach(context), ...);
}

void tazza::attachPointwiseRules(MLIRContext &context) {
  attachAll<AbsOp, AddOp, CastOp, CeilOp, CosOp, DivideOp, ErfOp, ExpOp,
            Expm1Op, FloorDivideOp, FloorOp, FmaOp, Log1pOp, LogOp, MaximumOp,
            MinimumOp, MultiplyOp, NegativeOp, PowerOp, ReluOp, RemainderOp,
            RoundOp, SigmoidOp, SignOp, SinOp, SqrtOp, SubtractOp, TanhOp,
            VariableOp, WhereOp, tensor::CastOp>(context);
}
