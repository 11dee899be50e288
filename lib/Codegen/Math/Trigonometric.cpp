//===- Trigonometric.cpp - sin and cos ------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Math/Constants.h"
#include "Codegen/Math/ControlFlow.h"
#include "Codegen/Math/Functions.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numbers>

namespace mlir::tazza::expansion {

/// The first `count` bits of a string of hexadecimal digits.
static APInt getLeadingBits(StringRef digits, unsigned count) {
  APInt all(4 * digits.size(), digits, /*radix=*/16);
  return all.extractBits(count, all.getBitWidth() - count);
}

/// The low `width` bits of table >> shift, for a scalar shift. It reads just
/// the words that matter, since LLVM is slow to compile a shift of the whole
/// table.
static Expr readWindow(const APInt &table, Expr shift, unsigned width) {
  ImplicitLocOpBuilder &builder = shift.getBuilder();
  Type wordType = shift.getElementType();
  unsigned wordWidth = wordType.getIntOrFloatBitWidth();
  SmallVector<APInt> words;
  for (unsigned bit = 0; bit < table.getBitWidth(); bit += wordWidth)
    words.push_back(table.lshr(bit).trunc(wordWidth));
  Value wordVector = arith::ConstantOp::create(
      builder,
      DenseElementsAttr::get(VectorType::get(words.size(), wordType), words));

  Expr firstWord = shift >> llvm::Log2_32(wordWidth);
  unsigned spanWidth = width + wordWidth;
  Expr span = shift.splat(APInt::getZero(spanWidth));
  for (unsigned bit = 0; bit < spanWidth; bit += wordWidth) {
    Expr index = (firstWord + bit / wordWidth)
                     .to<arith::IndexCastOp>(builder.getIndexType());
    Expr word = shift.create<vector::ExtractOp>(wordVector, index.getValue());
    span = span | (word.resize(spanWidth) << bit);
  }
  return (span >> (shift & (wordWidth - 1)).resize(spanWidth)).resize(width);
}

/// Converts a wide signed integer, read as a number in [-1, 1), to the type of
/// `like`. Each piece converts exactly, so leading zeros cost no accuracy.
static Expr convertFixedPoint(Expr fixed, Expr like) {
  Format format = like.getFormat();
  int width = fixed.getElementType().getIntOrFloatBitWidth();
  auto convert = [&](Expr piece, int shift) {
    return piece.to<arith::SIToFPOp>(like.getElementType()) *
           std::ldexp(1.0, shift + 1 - width);
  };

  int shift = width - format.precision;
  Expr sum =
      convert(shiftRightSigned(fixed, shift).resize(format.width), shift);
  while ((shift -= format.precision) >= 0) {
    Expr piece = (fixed >> shift).resize(format.width);
    sum = sum + convert(piece & (2 * format.getExponentUnit() - 1), shift);
  }
  return sum;
}

/// Payne and Hanek's reduction of a large finite scalar. The exponent selects a
/// window of 2/pi: earlier bits add whole turns, and later ones too little.
static void reduceLargeAngle(Expr angle, Expr &quadrant, Expr &r) {
  Format format = angle.getFormat();
  // This holds the significand twice, and the most bits that ever cancel: 30
  // for f32 and 62 for f64.
  int width = 3 * format.width;
  int tableWidth = format.bias - format.fractionBits + width - 2;

  Expr bits = angle.asBits();
  Expr shift = 2 * format.bias - (bits >> format.fractionBits);
  Expr window =
      readWindow(getLeadingBits(kTwoOverPiDigits, tableWidth), shift, width);
  Expr significand =
      (bits & format.getFractionMask()) | format.getExponentUnit();
  Expr turns = window * significand.resize(width);

  // The top two bits are the quadrant. Read as signed, the rest is the distance
  // to the nearest one.
  quadrant = ((turns >> (width - 3)).resize(format.width) + 1) >> 1;
  Expr distance = shiftRightSigned(turns << 2, format.width);
  APInt quarterPi = getLeadingBits(kQuarterPiDigits, format.width).zext(width);
  r = convertFixedPoint(distance * angle.splat(quarterPi), angle);
}

ReducedAngle reduceAngle(Expr x) {
  bool fused = x.getFeatures().hasFMA;
  ArrayRef<double> halfPi = fused
                                ? x.pick(kFusedHalfPiF32, kFusedHalfPiF64)
                                : x.pick(kUnfusedHalfPiF32, kUnfusedHalfPiF64);
  double limit = fused ? x.pick(kFusedAngleLimitF32, kFusedAngleLimitF64)
                       : x.pick(kUnfusedAngleLimitF32, kUnfusedAngleLimitF64);

  // Cody and Waite's reduction, which also turns infinity into NaN.
  Expr angle = abs(x);
  Whole n = roundProduct(angle, 2 * std::numbers::inv_pi);
  Expr quadrant = n.bits;
  Expr r = angle;
  for (double part : halfPi)
    r = mulAdd(n.value, -part, r);

  ifAnyLane(angle > limit, {&quadrant, &r}, [&] {
    forEachLane(angle, {&quadrant, &r}, [&](Expr lane) {
      Expr isLarge = lane > limit;
      ifAnyLane(isLarge & (lane < INFINITY), {&quadrant, &r},
                [&] { reduceLargeAngle(lane, quadrant, r); });
    });
  });

  Expr square = r * r;
  Expr cubic = polynomial(square, x.pick(kSinF32, kSinF64));
  Expr quadratic = polynomial(square, x.pick(kCosF32, kCosF64));
  return {x, quadrant, mulAdd(r * square, cubic, r),
          mulAdd(square, quadratic, 1)};
}

/// Negates `x` where the top bit of the integer `sign` is set.
static Expr flipSign(Expr x, Expr sign) {
  Expr topBit = sign & x.getFormat().getSignMask();
  return (x.asBits() ^ topBit).asFloat();
}

Expr sin(const ReducedAngle &angle) {
  Expr value = select((angle.quadrant & 1) == 0, angle.sinR, angle.cosR);
  Expr sign = angle.quadrant << (value.getFormat().width - 2);
  return flipSign(value, sign ^ angle.x.asBits());
}

Expr cos(const ReducedAngle &angle) {
  Expr value = select((angle.quadrant & 1) == 0, angle.cosR, angle.sinR);
  return flipSign(value, (angle.quadrant + 1) << (value.getFormat().width - 2));
}

} // namespace mlir::tazza::expansion
