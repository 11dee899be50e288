//===- ActivationOps.cpp - Smooth activations -----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza/Dialect/Term.h"

#include <numbers>

using namespace mlir;
using namespace mlir::tazza;
using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

/// `x * sigmoid(u)`, without what a sigmoid spends on its subnormal results.
static Term applyLogisticGate(Term x, Term u) { return x / (1 + exp(-u)); }

SmallVector<Value> SiluOp::decompose(Composer &c) {
  Term x(c, c.widen(getX()));
  return {applyLogisticGate(x, x).cast(getDType(getX()))};
}

SmallVector<Value> SoftplusOp::decompose(Composer &c) {
  Term x(c, c.widen(getX()));
  Term y = x.apply<ReluOp>() + exp(-abs(x)).apply<Log1pOp>();
  return {y.cast(getDType(getX()))};
}

//===----------------------------------------------------------------------===//
// GeluOp
//===----------------------------------------------------------------------===//

// `(1 + tanh(u)) / 2` is `sigmoid(2 * u)`, which does not cancel in the tail.
static constexpr double kGeluLinear = 2 * sqrt2 * inv_sqrtpi;
static constexpr double kGeluCubic = 0.044715 * kGeluLinear;

static Term buildLogit(Term x) {
  return x * (kGeluLinear + kGeluCubic * square(x));
}

/// The normal distribution function, or what stands in for it.
static Term buildGate(Term x, bool approximate) {
  if (approximate)
    return buildLogit(x).apply<SigmoidOp>();
  return 0.5 * (1 + (x * (1 / sqrt2)).apply<ErfOp>());
}

SmallVector<Value> GeluOp::decompose(Composer &c) {
  Term x(c, c.widen(getX()));
  Term y = getApproximate() ? applyLogisticGate(x, buildLogit(x))
                            : x * buildGate(x, /*approximate=*/false);
  return {y.cast(getDType(getX()))};
}

Value GeluOp::buildSlope(Composer &c) {
  Term x(c, c.widen(getX()));
  if (!getApproximate())
    return buildGate(x, /*approximate=*/false) +
           x * exp(-0.5 * x * x) * (inv_sqrtpi / sqrt2);
  // Past this the slope is exactly 0 or 1, but its own would overflow.
  constexpr double kFlat = 32;
  x = clip(x, -kFlat, kFlat);
  Term gate = buildGate(x, /*approximate=*/true);
  Term bell = gate * (1 - gate) * x;
  return gate + (bell * kGeluLinear + bell * x * x * (3 * kGeluCubic));
}
