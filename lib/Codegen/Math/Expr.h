//===- Expr.h - Writes arithmetic as C++ formulas ---------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_MATH_EXPR_H
#define TAZZA_CODEGEN_MATH_EXPR_H

#include "Codegen/Math/ExpandMath.h"
#include "mlir/IR/Builders.h"
#include "mlir/Transforms/FoldUtils.h"

#include <cmath>
#include <concepts>
#include <variant>

namespace mlir::tazza::expansion {

/// Where the ops of a formula go, and what target they are for.
struct Emitter {
  Emitter(Operation *root, const MathFeatures &features)
      : builder(root->getLoc(), root->getContext()),
        constants(root->getContext()), features(features) {}

  ImplicitLocOpBuilder builder;
  /// Emits each constant once a function.
  OperationFolder constants;
  MathFeatures features;
};

/// The layout of a binary floating-point type.
struct Format {
  explicit Format(FloatType type)
      : width(type.getWidth()), precision(type.getFPMantissaWidth()),
        fractionBits(precision - 1), bias((1 << (width - precision - 1)) - 1) {}

  uint64_t getSignMask() const { return uint64_t{1} << (width - 1); }
  uint64_t getFractionMask() const { return getExponentUnit() - 1; }
  uint64_t getExponentUnit() const { return uint64_t{1} << fractionBits; }
  /// Also the bits of infinity.
  uint64_t getExponentMask() const { return getSignMask() - getExponentUnit(); }
  double getSmallestNormal() const { return std::ldexp(1.0, 1 - bias); }

  int width;
  int precision;
  int fractionBits;
  int bias;
};

/// A scalar or a vector of floats, integers or conditions. Each operator emits
/// one op, which rounds as IEEE 754 says and is never contracted.
class Expr {
public:
  Expr(Emitter &emitter, Value value) : emitter(&emitter), value(value) {}

  Value getValue() const { return value; }
  Type getElementType() const;
  bool isFloat() const { return isa<FloatType>(getElementType()); }
  Format getFormat() const { return Format(cast<FloatType>(getElementType())); }
  ImplicitLocOpBuilder &getBuilder() const { return emitter->builder; }
  const MathFeatures &getFeatures() const { return emitter->features; }

  /// Picks the constant, or the array of them, that suits this float type.
  double pick(double f32, double f64) const {
    return getElementType().isF32() ? f32 : f64;
  }
  ArrayRef<double> pick(ArrayRef<double> f32, ArrayRef<double> f64) const {
    return getElementType().isF32() ? f32 : f64;
  }

  /// A constant of this shape and type.
  Expr splat(double number) const;
  /// A constant of this shape, whose integer type is as wide as `number`.
  Expr splat(const APInt &number) const;

  /// Another value of the same formula.
  Expr wrap(Value other) const { return {*emitter, other}; }

  template <typename OpTy, typename... Args>
  Expr create(Args &&...args) const {
    return wrap(OpTy::create(getBuilder(), std::forward<Args>(args)...));
  }

  /// Converts with the cast op `OpTy`, keeping the shape.
  template <typename OpTy>
  Expr to(Type elementType) const {
    return wrap(getBuilder().createOrFold<OpTy>(reshape(elementType), value));
  }

  /// Reinterprets floats as integers.
  Expr asBits() const;
  /// Reinterprets i32 as f32, and i64 as f64.
  Expr asFloat() const;
  /// Truncates integers, or extends them with zeros.
  Expr resize(unsigned width) const;

private:
  Type reshape(Type elementType) const;
  Expr splat(TypedAttr element) const;

  Emitter *emitter;
  Value value;
};

/// An expression, or a number that takes the type of the expression beside it.
class Operand {
public:
  Operand(Expr expr) : content(expr) {}
  Operand(double number) : content(number) {}
  Operand(std::integral auto number) : content(static_cast<int64_t>(number)) {}

  const Expr *getIfExpr() const { return std::get_if<Expr>(&content); }
  Expr materialize(Expr like) const;

private:
  std::variant<Expr, double, int64_t> content;
};

Expr operator-(Expr x);
Expr operator+(Operand lhs, Operand rhs);
Expr operator-(Operand lhs, Operand rhs);
Expr operator*(Operand lhs, Operand rhs);
Expr operator/(Operand lhs, Operand rhs);

Expr operator&(Operand lhs, Operand rhs);
Expr operator|(Operand lhs, Operand rhs);
Expr operator^(Operand lhs, Operand rhs);
Expr operator<<(Operand lhs, Operand rhs);
/// Shifts zeros in.
Expr operator>>(Operand lhs, Operand rhs);
/// Shifts copies of the sign bit in.
Expr shiftRightSigned(Operand lhs, Operand rhs);

// Integers compare as signed. As in C, only != holds for NaN.
Expr operator==(Operand lhs, Operand rhs);
Expr operator!=(Operand lhs, Operand rhs);
Expr operator<(Operand lhs, Operand rhs);
Expr operator>(Operand lhs, Operand rhs);
Expr operator>=(Operand lhs, Operand rhs);

Expr select(Expr condition, Operand onTrue, Operand onFalse);
/// Bounds floats. A NaN in `x` passes through, and one in `bound` is ignored.
Expr atMost(Expr x, Operand bound);
Expr atLeast(Expr x, Operand bound);
Expr isNaN(Expr x);
Expr abs(Expr x);
Expr copySign(Expr magnitude, Expr sign);

/// a * b + c, fused if the target has FMA.
Expr mulAdd(Expr a, Operand b, Operand c);
/// Evaluates a polynomial, whose coefficients start at the constant term.
Expr polynomial(Expr x, ArrayRef<double> coefficients);

/// A whole number in two forms.
struct Whole {
  Expr value;
  /// An integer whose low bits, all but two of a significand's, hold the number
  /// plus an offset.
  Expr bits;
};

/// These round x, or x * factor, to the nearest whole number, using no
/// instruction that rounds or converts.
Whole roundWhole(Expr x, int offset);
Whole roundProduct(Expr x, Operand factor, int offset = 0);

} // namespace mlir::tazza::expansion

#endif // TAZZA_CODEGEN_MATH_EXPR_H
