//===- PointwiseRules.cpp - Derivatives of elementwise ops ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Requests/Rules.h"

#include "tazza/Dialect/Term.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;
using namespace mlir::tazza;

/// The next derivative of a function that has a closed form for each order.
static Value differentiateOnceMore(Composer &c, Operation *op,
                                   unsigned operand) {
  StringRef function =
      isa<ExactPowerOp>(op) ? "power" : op->getName().stripDialect();
  SmallVector<int64_t> orders(op->getNumOperands());
  if (auto derivative = dyn_cast<DerivativeOp>(op)) {
    function = derivative.getFunction();
    orders = llvm::to_vector(derivative.getOrders());
  } else if (isa<TanhSlopeOp>(op)) {
    function = "tanh";
    orders = {1};
  }
  ++orders[operand];
  return c.create<DerivativeOp>(op->getOperands(), function, orders);
}

/// Operands that tie share equally.
static Value weighExtremum(Composer &c, Operation *op, unsigned operand,
                           Value seed) {
  Value own = op->getOperand(operand);
  Value tied = c.compare(Predicate::EQ, own, op->getOperand(1 - operand));
  Value share = c.where(tied, c.apply<MultiplyOp>(seed, 0.5), seed);
  return c.where(c.isChosen(own, op->getResult(0)), share, 0.0);
}

namespace {
struct Pointwise {
  static Value weigh(Composer &c, Operation *op, unsigned operand, Value seed);
};
} // namespace

Value Pointwise::weigh(Composer &c, Operation *op, unsigned operand,
                       Value seed) {
  using std::numbers::log10e;
  using std::numbers::log2e;
  Term s(c, seed), x(c, op->getOperand(0)), y(c, op->getResult(0));
  auto other = [&] { return x.wrap(op->getOperand(1 - operand)); };
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case<AddOp, CastOp, VariableOp, tensor::CastOp>(
          [&](auto) { return seed; })
      .Case<FloorOp, CeilOp, RoundOp, FloorDivideOp, SignOp>(
          [&](auto) { return Value(); })
      .Case<MaximumOp, MinimumOp>(
          [&](auto) { return weighExtremum(c, op, operand, seed); })
      .Case<ArccosOp, ArccoshOp, ArcsinOp, ArcsinhOp, ArctanOp, Arctan2Op,
            ArctanhOp, DerivativeOp, ErfcOp, ErfOp, ExactPowerOp, GammalnOp,
            HypotOp, PowerOp, SigmoidOp, SincOp, TanOp, TanhOp, TanhSlopeOp>(
          [&](auto) {
            return s * x.wrap(differentiateOnceMore(c, op, operand));
          })
      .Case([&](SubtractOp) { return operand == 0 ? s : -s; })
      .Case([&](NextAfterOp) { return operand == 0 ? seed : Value(); })
      .Case([&](NegativeOp) { return -s; })
      .Case([&](MultiplyOp) { return s * other(); })
      .Case([&](FmaOp) { return operand == 2 ? s : s * other(); })
      .Case([&](DivideOp divide) {
        Term quotient = s / x.wrap(divide.getRhs());
        return operand == 0 ? quotient : -(quotient * y);
      })
      .Case([&](RemainderOp remainder) {
        if (operand == 0)
          return s;
        return -(s * Term::apply<FloorDivideOp>(x, x.wrap(remainder.getRhs())));
      })
      .Case([&](FmodOp fmod) {
        if (operand == 0)
          return s;
        return s * ((y - x) / x.wrap(fmod.getRhs())).apply<RoundOp>();
      })
      .Case([&](WhereOp) {
        return c.where(operand == 1 ? x : x.apply<InvertOp>(), seed, 0.0);
      })
      .Case([&](ReluOp) { return where(x > 0, s, 0); })
      .Case([&](AbsOp) { return s * x.apply<SignOp>(); })
      .Case([&](CopySignOp) -> Value {
        if (operand == 1)
          return {};
        return s * (x.apply<SignOp>() * y.apply<SignOp>());
      })
      // Adding 0 puts -0 on the side where the function is defined.
      .Case([&](SqrtOp) { return s / (y + y + 0); })
      // Quotients alone keep the higher orders clear of 0 times infinity.
      .Case([&](CbrtOp) { return s / (3 * y) / y; })
      .Case<ExpOp, Expm1Op>([&](auto) { return s * exp(x); })
      .Case([&](LogOp) { return s / (x + 0); })
      .Case([&](Log2Op) { return s * log2e / (x + 0); })
      .Case([&](Log10Op) { return s * log10e / (x + 0); })
      .Case([&](Log1pOp) { return s / (x + 1); })
      .Case([&](LogAddExpOp) {
        Term own = x.wrap(op->getOperand(operand));
        Term areEqualInfinities = isInfinite(own) & (own == other());
        return s *
               where(areEqualInfinities, 0, own - other()).apply<SigmoidOp>();
      })
      .Case([&](SinOp) { return s * x.apply<CosOp>(); })
      .Case([&](CosOp) { return -(s * x.apply<SinOp>()); })
      .Case([&](SinhOp) { return s * x.apply<CoshOp>(); })
      .Case([&](CoshOp) { return s * x.apply<SinhOp>(); })
      .DefaultUnreachable("attached to an op that is not listed");
}

template <typename... Ops>
static void attachAll(MLIRContext &context) {
  (Diagonal<Ops, Pointwise>::attach(context), ...);
}

void tazza::attachPointwiseRules(MLIRContext &context) {
  attachAll<AbsOp, AddOp, ArccosOp, ArccoshOp, ArcsinOp, ArcsinhOp, Arctan2Op,
            ArctanOp, ArctanhOp, CastOp, CbrtOp, CeilOp, CopySignOp, CosOp,
            CoshOp, DerivativeOp, DivideOp, ErfcOp, ErfOp, ExactPowerOp, ExpOp,
            Expm1Op, FloorDivideOp, FloorOp, FmaOp, FmodOp, GammalnOp, HypotOp,
            Log10Op, Log1pOp, Log2Op, LogAddExpOp, LogOp, MaximumOp, MinimumOp,
            MultiplyOp, NegativeOp, NextAfterOp, PowerOp, ReluOp, RemainderOp,
            RoundOp, SigmoidOp, SignOp, SinOp, SincOp, SinhOp, SqrtOp,
            SubtractOp, TanOp, TanhOp, TanhSlopeOp, VariableOp, WhereOp,
            tensor::CastOp>(context);
}
