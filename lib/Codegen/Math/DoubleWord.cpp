//===- DoubleWord.cpp - Arithmetic that keeps its error -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Math/DoubleWord.h"

namespace mlir::tazza::expansion {

DoubleWord exactSum(Expr a, Expr b) {
  Expr sum = a + b;
  Expr fromB = sum - a;
  Expr lostOfA = a - (sum - fromB);
  return {sum, lostOfA + (b - fromB)};
}

DoubleWord exactOrderedSum(Operand large, Expr small) {
  Expr sum = large + small;
  return {sum, small - (sum - large)};
}

/// Veltkamp's split into halves so short that their products are exact.
static DoubleWord split(Expr x) {
  Expr scaled = x * (std::ldexp(1.0, (x.getFormat().precision + 1) / 2) + 1);
  Expr high = scaled - (scaled - x);
  return {high, x - high};
}

DoubleWord exactProduct(Expr a, Expr b) {
  Expr product = a * b;
  Expr error = -product;
  if (a.getFeatures().hasFMA)
    return {product, mulAdd(a, b, error)};

  auto [aHigh, aLow] = split(a);
  auto [bHigh, bLow] = split(b);
  for (Expr aPart : {aHigh, aLow})
    for (Expr bPart : {bHigh, bLow})
      error = mulAdd(aPart, bPart, error);
  return {product, error};
}

Expr subtractProduct(Expr c, Expr a, Expr b) {
  if (a.getFeatures().hasFMA)
    return mulAdd(-a, b, c);
  auto [high, low] = exactProduct(a, b);
  return c - high - low;
}

DoubleWord multiply(DoubleWord a, Expr b) {
  auto [high, low] = exactProduct(a.high, b);
  return {high, mulAdd(a.low, b, low)};
}

DoubleWord multiply(DoubleWord a, DoubleWord b) {
  auto [high, low] = multiply(a, b.high);
  return {high, mulAdd(a.high, b.low, low)};
}

} // namespace mlir::tazza::expansion
