//===- Term.h - Writes formulas with operators ------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_TERM_H
#define TAZZA_DIALECT_TERM_H

#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// A tensor in a formula. Each operator builds one op, and broadcasts as the
/// composer does.
class Term {
public:
  /// A term, or a number that takes the type of the term beside it.
  struct Operand : Composer::Operand {
    Operand(Term term)
        : Composer::Operand(term.value), composer(term.composer) {}
    Operand(double number) : Composer::Operand(number) {}

    Composer *composer = nullptr;
  };

  Term(Composer &composer, Value value) : composer(&composer), value(value) {}

  operator Value() const { return value; }
  Composer &getComposer() const { return *composer; }

  /// Another tensor of the same formula.
  Term wrap(Value other) const { return {*composer, other}; }
  /// A number, in this shape and type.
  Term splat(double number) const {
    return wrap(composer->broadcastLike(
        composer->scalar(number, getDType(value)), {}, value));
  }
  Term cast(Type dtype) const { return wrap(composer->cast(value, dtype)); }
  Term toFloat64() const { return cast(composer->getBuilder().getF64Type()); }
  Term sum(ArrayRef<int64_t> axes) const {
    return wrap(composer->reduce(Combiner::Sum, value, axes));
  }

  /// Builds an elementwise op of one operand.
  template <typename OpTy>
  Term apply() const {
    return wrap(composer->create<OpTy>(value));
  }

  template <typename OpTy>
  static Term apply(Operand lhs, Operand rhs) {
    Composer &c = getComposer(lhs, rhs);
    return {c, c.apply<OpTy>(lhs, rhs)};
  }

  static Term compare(Predicate predicate, Operand lhs, Operand rhs) {
    Composer &c = getComposer(lhs, rhs);
    return {c, c.compare(predicate, lhs, rhs)};
  }

  friend Term operator-(Term x) { return x.apply<NegativeOp>(); }
  friend Term operator+(Operand a, Operand b) { return apply<AddOp>(a, b); }
  friend Term operator-(Operand a, Operand b) {
    return apply<SubtractOp>(a, b);
  }
  friend Term operator*(Operand a, Operand b) {
    return apply<MultiplyOp>(a, b);
  }
  friend Term operator/(Operand a, Operand b) { return apply<DivideOp>(a, b); }
  friend Term operator&(Operand a, Operand b) {
    return apply<BitwiseAndOp>(a, b);
  }
  friend Term operator|(Operand a, Operand b) {
    return apply<BitwiseOrOp>(a, b);
  }
  friend Term operator==(Operand a, Operand b) {
    return compare(Predicate::EQ, a, b);
  }
  friend Term operator<(Operand a, Operand b) {
    return compare(Predicate::LT, a, b);
  }
  friend Term operator>(Operand a, Operand b) {
    return compare(Predicate::GT, a, b);
  }

private:
  static Composer &getComposer(Operand lhs, Operand rhs) {
    return lhs.composer ? *lhs.composer : *rhs.composer;
  }

  Composer *composer;
  Value value;
};

/// At least one of the choices is a term.
inline Term where(Term condition, Term::Operand onTrue, Term::Operand onFalse) {
  return condition.wrap(
      condition.getComposer().where(condition, onTrue, onFalse));
}

inline Term abs(Term x) { return x.apply<AbsOp>(); }
inline Term sqrt(Term x) { return x.apply<SqrtOp>(); }
inline Term exp(Term x) { return x.apply<ExpOp>(); }
inline Term log(Term x) { return x.apply<LogOp>(); }
inline Term square(Term x) { return x * x; }
inline Term isInfinite(Term x) { return abs(x) == kInfinity; }

inline Term maximum(Term lhs, Term::Operand rhs) {
  return Term::apply<MaximumOp>(lhs, rhs);
}
inline Term clip(Term x, double min, double max) {
  return Term::apply<MinimumOp>(maximum(x, min), max);
}
inline Term copySign(Term::Operand magnitude, Term sign) {
  return Term::apply<CopySignOp>(magnitude, sign);
}

/// Horner's rule. The coefficients start at the constant term.
inline Term evaluatePolynomial(Term x, ArrayRef<double> coefficients) {
  Term sum = x.splat(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = coefficient == 0 ? sum * x : sum * x + coefficient;
  return sum;
}

} // namespace mlir::tazza

#endif // TAZZA_DIALECT_TERM_H
