//===- Power.cpp - Powers of floats and of integers -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Math/ControlFlow.h"
#include "Codegen/Math/Functions.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

namespace mlir::tazza::expansion {

static Expr powerBySquaring(Expr base, uint64_t exponent) {
  if (exponent == 1)
    return base;
  Expr root = powerBySquaring(base, exponent / 2);
  Expr square = root * root;
  return exponent % 2 ? square * base : square;
}

/// exp(y log(x)). exp magnifies the error of its argument, so that is formed
/// with extra bits, enough to make exact what the type can hold exactly.
static Expr powOfMagnitude(Expr x, Expr y) {
  Type type = x.getElementType();
  if (type.isF64())
    return extendedExp(multiply(extendedLog(x), y));
  Type f64 = x.getBuilder().getF64Type();
  Expr logarithm = shortLog(x.to<arith::ExtFOp>(f64));
  return shortExp(logarithm * y.to<arith::ExtFOp>(f64))
      .to<arith::TruncFOp>(type);
}

Expr pow(Expr x, Expr y) {
  // Each multiplication may cost an ulp, so larger exponents go the long way.
  APFloat constant(0.0);
  if (matchPattern(y.getValue(), m_ConstantFloat(&constant)))
    for (int exponent : {1, 2, 3, 4})
      if (constant.isExactlyValue(exponent))
        return powerBySquaring(x, exponent);

  Expr a = abs(x);
  Expr result = powOfMagnitude(a, y);
  result = select(a == 1, 1, result);
  result = select(y == 0, 1, result);

  // Infinity counts as an even whole number, as C wants.
  Expr whole = roundEven(y);
  Expr half = whole * 0.5;
  Expr isWhole = whole == y;
  Expr isOdd = roundEven(half) != half;
  Expr withSign = select(isOdd, copySign(result, x), result);
  Expr isNegative = x < 0;
  Expr hasNoRoot = isNegative & (a < INFINITY);
  return select(isWhole, withSign, select(hasNoRoot, NAN, result));
}

Expr integerPow(Expr base, Expr exponent) {
  APInt constant;
  if (matchPattern(exponent.getValue(), m_ConstantInt(&constant)) &&
      constant.isStrictlyPositive())
    return powerBySquaring(base, constant.getZExtValue());

  // 1 and -1 are their own reciprocals, so only the parity matters for them.
  Expr isNegative = exponent < 0;
  Expr remaining = select(isNegative, exponent & 1, exponent);
  Expr result = Operand(1).materialize(base);
  Expr square = base;
  repeatWhileAnyLane({&result, &square, &remaining}, [&] {
    result = result * select((remaining & 1) != 0, square, 1);
    square = square * square;
    remaining = remaining >> 1;
    return remaining != 0;
  });
  Expr isOne = base == 1;
  Expr reciprocal = select(isOne | (base == -1), result, 0);
  return select(isNegative, reciprocal, result);
}

} // namespace mlir::tazza::expansion
