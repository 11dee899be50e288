//===- Expr.cpp - Writes arithmetic as C++ formulas -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Math/Expr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::tazza::expansion {

Type Expr::getElementType() const { return getElementTypeOrSelf(value); }

Type Expr::reshape(Type elementType) const {
  if (auto vector = dyn_cast<VectorType>(value.getType()))
    return vector.clone(elementType);
  return elementType;
}

Expr Expr::splat(TypedAttr element) const {
  TypedAttr constant = element;
  if (auto vector = dyn_cast<VectorType>(reshape(element.getType())))
    constant = DenseElementsAttr::get(vector, element);
  return wrap(emitter->constants.getOrCreateConstant(
      getBuilder().getInsertionBlock(),
      value.getContext()->getLoadedDialect<arith::ArithDialect>(), constant,
      constant.getType()));
}

Expr Expr::splat(double number) const {
  return splat(FloatAttr::get(getElementType(), number));
}

Expr Expr::splat(const APInt &number) const {
  return splat(IntegerAttr::get(
      getBuilder().getIntegerType(number.getBitWidth()), number));
}

Expr Expr::asBits() const {
  return to<arith::BitcastOp>(getBuilder().getIntegerType(getFormat().width));
}

Expr Expr::asFloat() const {
  return to<arith::BitcastOp>(getElementType().isInteger(32)
                                  ? getBuilder().getF32Type()
                                  : getBuilder().getF64Type());
}

Expr Expr::resize(unsigned width) const {
  unsigned oldWidth = getElementType().getIntOrFloatBitWidth();
  if (width == oldWidth)
    return *this;
  Type type = getBuilder().getIntegerType(width);
  return width < oldWidth ? to<arith::TruncIOp>(type)
                          : to<arith::ExtUIOp>(type);
}

Expr Operand::materialize(Expr like) const {
  if (const Expr *expr = getIfExpr())
    return *expr;
  if (const double *number = std::get_if<double>(&content))
    return like.splat(*number);
  int64_t integer = std::get<int64_t>(content);
  if (like.isFloat())
    return like.splat(static_cast<double>(integer));
  return like.splat(APInt(like.getElementType().getIntOrFloatBitWidth(),
                          integer, /*isSigned=*/true, /*implicitTrunc=*/true));
}

/// Gives both operands one type. At least one is an expression.
static std::pair<Expr, Expr> conform(Operand lhs, Operand rhs) {
  Expr like = lhs.getIfExpr() ? *lhs.getIfExpr() : *rhs.getIfExpr();
  return {lhs.materialize(like), rhs.materialize(like)};
}

template <typename IntegerOp, typename FloatOp = IntegerOp>
static Expr apply(Operand lhs, Operand rhs) {
  auto [a, b] = conform(lhs, rhs);
  return a.isFloat() ? a.create<FloatOp>(a.getValue(), b.getValue())
                     : a.create<IntegerOp>(a.getValue(), b.getValue());
}

static Expr compare(arith::CmpIPredicate onIntegers,
                    arith::CmpFPredicate onFloats, Operand lhs, Operand rhs) {
  auto [a, b] = conform(lhs, rhs);
  return a.isFloat()
             ? a.create<arith::CmpFOp>(onFloats, a.getValue(), b.getValue())
             : a.create<arith::CmpIOp>(onIntegers, a.getValue(), b.getValue());
}

Expr operator-(Expr x) { return x.create<arith::NegFOp>(x.getValue()); }

Expr operator+(Operand lhs, Operand rhs) {
  return apply<arith::AddIOp, arith::AddFOp>(lhs, rhs);
}

Expr operator-(Operand lhs, Operand rhs) {
  return apply<arith::SubIOp, arith::SubFOp>(lhs, rhs);
}

Expr operator*(Operand lhs, Operand rhs) {
  return apply<arith::MulIOp, arith::MulFOp>(lhs, rhs);
}

Expr operator/(Operand lhs, Operand rhs) {
  return apply<arith::DivSIOp, arith::DivFOp>(lhs, rhs);
}

Expr operator&(Operand lhs, Operand rhs) {
  return apply<arith::AndIOp>(lhs, rhs);
}

Expr operator|(Operand lhs, Operand rhs) {
  return apply<arith::OrIOp>(lhs, rhs);
}

Expr operator^(Operand lhs, Operand rhs) {
  return apply<arith::XOrIOp>(lhs, rhs);
}

Expr operator<<(Operand lhs, Operand rhs) {
  return apply<arith::ShLIOp>(lhs, rhs);
}

Expr operator>>(Operand lhs, Operand rhs) {
  return apply<arith::ShRUIOp>(lhs, rhs);
}

Expr shiftRightSigned(Operand lhs, Operand rhs) {
  return apply<arith::ShRSIOp>(lhs, rhs);
}

Expr operator==(Operand lhs, Operand rhs) {
  return compare(arith::CmpIPredicate::eq, arith::CmpFPredicate::OEQ, lhs, rhs);
}

Expr operator!=(Operand lhs, Operand rhs) {
  return compare(arith::CmpIPredicate::ne, arith::CmpFPredicate::UNE, lhs, rhs);
}

Expr operator<(Operand lhs, Operand rhs) {
  return compare(arith::CmpIPredicate::slt, arith::CmpFPredicate::OLT, lhs,
                 rhs);
}

Expr operator>(Operand lhs, Operand rhs) {
  return compare(arith::CmpIPredicate::sgt, arith::CmpFPredicate::OGT, lhs,
                 rhs);
}

Expr operator>=(Operand lhs, Operand rhs) {
  return compare(arith::CmpIPredicate::sge, arith::CmpFPredicate::OGE, lhs,
                 rhs);
}

Expr select(Expr condition, Operand onTrue, Operand onFalse) {
  auto [a, b] = conform(onTrue, onFalse);
  return a.create<arith::SelectOp>(condition.getValue(), a.getValue(),
                                   b.getValue());
}

// These two selects are one instruction on x86, unlike arith.minimumf.
Expr atMost(Expr x, Operand bound) { return select(x > bound, bound, x); }

Expr atLeast(Expr x, Operand bound) { return select(x < bound, bound, x); }

Expr isNaN(Expr x) {
  return x.create<arith::CmpFOp>(arith::CmpFPredicate::UNO, x.getValue(),
                                 x.getValue());
}

Expr abs(Expr x) { return x.create<math::AbsFOp>(x.getValue()); }

Expr copySign(Expr magnitude, Expr sign) {
  return sign.create<math::CopySignOp>(magnitude.getValue(), sign.getValue());
}

Expr mulAdd(Expr a, Operand b, Operand c) {
  if (!a.getFeatures().hasFMA)
    return a * b + c;
  return a.create<math::FmaOp>(a.getValue(), b.materialize(a).getValue(),
                               c.materialize(a).getValue());
}

/// Horner's rule on every `stride`th coefficient.
static Operand horner(Expr x, ArrayRef<double> coefficients, size_t stride) {
  if (coefficients.size() <= stride)
    return coefficients.front();
  return mulAdd(x, horner(x, coefficients.drop_front(stride), stride),
                coefficients.front());
}

Expr polynomial(Expr x, ArrayRef<double> coefficients) {
  constexpr size_t kLongestChain = 6;
  if (coefficients.size() <= kLongestChain)
    return horner(x, coefficients, 1).materialize(x);

  // A long chain waits on its own latency, so odd and even powers run side by
  // side. The constant term is still added last, for accuracy.
  Expr square = x * x;
  Operand odd = horner(square, coefficients.drop_front(1), 2);
  Operand even = horner(square, coefficients.drop_front(2), 2);
  return mulAdd(x, mulAdd(x, even, odd), coefficients.front());
}

/// Floats near this number are one apart, so adding it rounds.
static double getShifter(Expr x, int offset) {
  return std::ldexp(1.5, x.getFormat().fractionBits) + offset;
}

Whole roundWhole(Expr x, int offset) {
  Expr shifted = x + getShifter(x, offset);
  return {shifted - getShifter(x, offset), shifted.asBits()};
}

Whole roundProduct(Expr x, Operand factor, int offset) {
  Expr shifted = mulAdd(x, factor, getShifter(x, offset));
  return {shifted - getShifter(x, offset), shifted.asBits()};
}

} // namespace mlir::tazza::expansion
