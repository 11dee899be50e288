//===- Scalars.cpp - Primitives on single elements ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Fusion/Scalars.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tazza;

using FloatIs = arith::CmpFPredicate;
using IntIs = arith::CmpIPredicate;

/// Bools count as unsigned, so that true is the greater.
static bool isSigned(Type dtype) {
  return dtype.isSignlessInteger() && !dtype.isInteger(1);
}

Type tazza::getScalarType(Type dtype) {
  if (dtype.isF32() || dtype.isF64())
    return dtype;
  return IntegerType::get(dtype.getContext(), dtype.getIntOrFloatBitWidth());
}

Type tazza::getStorageType(Type dtype) {
  return dtype.isInteger(1) ? IntegerType::get(dtype.getContext(), 8)
                            : getScalarType(dtype);
}

Value tazza::loadFromStorage(ImplicitLocOpBuilder &b, Value stored,
                             Type dtype) {
  if (!dtype.isInteger(1))
    return stored;
  Value zero = arith::ConstantIntOp::create(b, stored.getType(), 0);
  return b.createOrFold<arith::CmpIOp>(IntIs::ne, stored, zero);
}

Value tazza::convertToStorage(ImplicitLocOpBuilder &b, Value scalar) {
  if (!scalar.getType().isInteger(1))
    return scalar;
  return arith::ExtUIOp::create(b, b.getI8Type(), scalar);
}

ElementsAttr tazza::convertToStorage(ElementsAttr elements) {
  Type storage = getStorageType(elements.getElementType());
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(elements))
    return DenseResourceElementsAttr::get(resource.getType().clone(storage),
                                          resource.getRawHandle());
  auto value = cast<DenseElementsAttr>(elements);
  if (!value.getElementType().isInteger(1))
    return value.bitcast(storage);
  return value.mapValues(storage, [](const APInt &bit) { return bit.zext(8); });
}

namespace {
/// Terse scalar arithmetic.
class Scalars {
public:
  explicit Scalars(ImplicitLocOpBuilder &b) : b(b) {}

  Value emitOnFloats(Operation *op, ArrayRef<Value> operands);
  Value emitOnIntegers(Operation *op, ArrayRef<Value> operands, bool isSigned);
  Value emitCast(Value scalar, Type from, Type to);

  /// A half's bits as an f32; any other scalar as it is.
  Value widen(Value scalar, Type dtype) {
    if (!isHalf(dtype))
      return scalar;
    return make<arith::ExtFOp>(b.getF32Type(),
                               make<arith::BitcastOp>(dtype, scalar));
  }

  /// Rounds a float to `dtype`, giving a half as its bits.
  Value narrow(Value scalar, Type dtype) {
    if (!isHalf(dtype))
      return scalar;
    return make<arith::BitcastOp>(b.getI16Type(),
                                  make<arith::TruncFOp>(dtype, scalar));
  }

private:
  struct Division {
    Value quotient, remainder;
  };

  /// Folding shows later steps which operands are constant, as the exponent in
  /// the derivative of a power is. Math ops would fold with the host's library.
  template <typename OpTy, typename... Args>
  Value make(Args... args) {
    if (OpTy::getOperationName().starts_with("arith."))
      return b.createOrFold<OpTy>(args...);
    return OpTy::create(b, args...);
  }
  Value number(Type type, double value) {
    return arith::ConstantOp::create(b, b.getFloatAttr(type, value));
  }
  Value integer(Type type, const APInt &value) {
    return arith::ConstantOp::create(b, b.getIntegerAttr(type, value));
  }
  Value integer(Type type, int64_t value) {
    return arith::ConstantOp::create(b, b.getIntegerAttr(type, value));
  }
  Value test(FloatIs predicate, Value lhs, Value rhs) {
    return make<arith::CmpFOp>(predicate, lhs, rhs);
  }
  Value test(IntIs predicate, Value lhs, Value rhs) {
    return make<arith::CmpIOp>(predicate, lhs, rhs);
  }
  Value select(Value condition, Value onTrue, Value onFalse) {
    return make<arith::SelectOp>(condition, onTrue, onFalse);
  }

  Value emitExtremum(FloatIs prefersLhs, Value lhs, Value rhs);
  Division divideFloats(Value lhs, Value rhs);
  Division divideIntegers(Value lhs, Value rhs, bool isSigned);
  Value emitIntegerFmod(Value lhs, Value rhs, bool isSigned);
  Value emitShift(Value value, Value count, bool left, bool isSigned);
  Value emitIntegerPower(Value base, Value exponent, bool isSigned);
  Value emitSaturatingCast(Value scalar, Type to);

  ImplicitLocOpBuilder &b;
};
} // namespace

/// Unlike arith.maximumf, this need not order the zeros, which halves its cost.
Value Scalars::emitExtremum(FloatIs prefersLhs, Value lhs, Value rhs) {
  // One comparison will do, if what it picks on failing may be the NaN.
  APFloat bound(0.0);
  if (matchPattern(rhs, m_ConstantFloat(&bound)) && !bound.isNaN()) {
    bool isMaximum = prefersLhs == FloatIs::OGT;
    // A tie goes to `rhs`, which shows only in the sign of zero.
    FloatIs orTies = isMaximum ? FloatIs::OGE : FloatIs::OLE;
    return select(test(bound.isZero() ? orTies : prefersLhs, rhs, lhs), rhs,
                  lhs);
  }
  Value ordered = select(test(prefersLhs, lhs, rhs), lhs, rhs);
  return select(test(FloatIs::UNO, lhs, lhs), lhs, ordered);
}

/// Starts from the exact remainder, as NumPy does: floor(lhs / rhs) is off by
/// one where the quotient rounds up to an integer.
Scalars::Division Scalars::divideFloats(Value lhs, Value rhs) {
  Type type = lhs.getType();
  Value zero = number(type, 0), one = number(type, 1);
  Value rest = make<arith::RemFOp>(lhs, rhs);
  Value whole = make<arith::DivFOp>(make<arith::SubFOp>(lhs, rest), rhs);

  Value isExact = test(FloatIs::OEQ, rest, zero);
  Value restIsNegative = test(FloatIs::OLT, rest, zero);
  Value signsDiffer =
      make<arith::XOrIOp>(restIsNegative, test(FloatIs::OLT, rhs, zero));
  Value remainder = select(signsDiffer, make<arith::AddFOp>(rest, rhs), rest);
  remainder = select(isExact, make<math::CopySignOp>(zero, rhs), remainder);
  Value lowered = select(signsDiffer, make<arith::SubFOp>(whole, one), whole);
  whole = select(isExact, whole, lowered);

  Value quotient = make<math::FloorOp>(whole);
  Value excess = make<arith::SubFOp>(whole, quotient);
  Value roundsUp = test(FloatIs::OGT, excess, number(type, 0.5));
  quotient = select(roundsUp, make<arith::AddFOp>(quotient, one), quotient);
  Value ratio = make<arith::DivFOp>(lhs, rhs);
  Value signedZero = make<math::CopySignOp>(zero, ratio);
  quotient = select(test(FloatIs::OEQ, whole, zero), signedZero, quotient);
  return {select(test(FloatIs::OEQ, rhs, zero), ratio, quotient), remainder};
}

Scalars::Division Scalars::divideIntegers(Value lhs, Value rhs, bool isSigned) {
  Type type = lhs.getType();
  Value zero = integer(type, 0), one = integer(type, 1);
  Value byZero = test(IntIs::eq, rhs, zero);
  if (!isSigned) {
    Value divisor = select(byZero, one, rhs);
    return {select(byZero, zero, make<arith::DivUIOp>(lhs, divisor)),
            make<arith::RemUIOp>(lhs, divisor)};
  }
  // Both 0 and -1 can trap, and for both the quotient is lhs * rhs.
  Value mayTrap =
      make<arith::OrIOp>(byZero, test(IntIs::eq, rhs, integer(type, -1)));
  Value divisor = select(mayTrap, one, rhs);
  Value quotient = make<arith::DivSIOp>(lhs, divisor);
  Value rest = make<arith::SubIOp>(lhs, make<arith::MulIOp>(quotient, divisor));
  Value signsDiffer = test(IntIs::slt, make<arith::XOrIOp>(rest, rhs), zero);
  Value adjust = make<arith::AndIOp>(signsDiffer, test(IntIs::ne, rest, zero));
  quotient = select(adjust, make<arith::SubIOp>(quotient, one), quotient);
  return {select(mayTrap, make<arith::MulIOp>(lhs, rhs), quotient),
          select(adjust, make<arith::AddIOp>(rest, rhs), rest)};
}

Value Scalars::emitIntegerFmod(Value lhs, Value rhs, bool isSigned) {
  if (!isSigned)
    return divideIntegers(lhs, rhs, isSigned).remainder;
  // Read as unsigned, even the least integer has a magnitude.
  Value zero = integer(lhs.getType(), 0);
  Value rest = emitIntegerFmod(make<math::AbsIOp>(lhs), make<math::AbsIOp>(rhs),
                               /*isSigned=*/false);
  return select(test(IntIs::slt, lhs, zero), make<arith::SubIOp>(zero, rest),
                rest);
}

Value Scalars::emitShift(Value value, Value count, bool left, bool isSigned) {
  Type type = value.getType();
  Value most = integer(type, type.getIntOrFloatBitWidth() - 1);
  Value capped = make<arith::MinUIOp>(count, most);
  if (!left && isSigned)
    return make<arith::ShRSIOp>(value, capped);
  Value shifted = left ? make<arith::ShLIOp>(value, capped)
                       : make<arith::ShRUIOp>(value, capped);
  Value inRange = test(IntIs::ule, count, most);
  return select(inRange, shifted, integer(type, 0));
}

Value Scalars::emitIntegerPower(Value base, Value exponent, bool isSigned) {
  if (!isSigned) {
    // math.ipowi reads the top bit as a sign. Modulo 2^w, the powers 2^(w-1)
    // and 2^(w-2) of any number are the same, so that bit can move down.
    Type type = base.getType();
    unsigned width = type.getIntOrFloatBitWidth();
    Value isLarge = test(IntIs::slt, exponent, integer(type, 0));
    Value moved = make<arith::AndIOp>(
        exponent, integer(type, APInt::getSignedMaxValue(width)));
    moved = make<arith::OrIOp>(
        moved, integer(type, APInt::getOneBitSet(width, width - 2)));
    exponent = select(isLarge, moved, exponent);
  }
  return make<math::IPowIOp>(base, exponent);
}

Value Scalars::emitOnFloats(Operation *op, ArrayRef<Value> operands) {
  Value x = operands.front(), y = operands.back();
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](AddOp) { return make<arith::AddFOp>(x, y); })
      .Case([&](SubtractOp) { return make<arith::SubFOp>(x, y); })
      .Case([&](MultiplyOp) { return make<arith::MulFOp>(x, y); })
      .Case([&](DivideOp) { return make<arith::DivFOp>(x, y); })
      .Case([&](FloorDivideOp) { return divideFloats(x, y).quotient; })
      .Case([&](RemainderOp) { return divideFloats(x, y).remainder; })
      .Case([&](FmodOp) { return make<arith::RemFOp>(x, y); })
      .Case([&](CopySignOp) { return make<math::CopySignOp>(x, y); })
      .Case([&](PowerOp) { return make<math::PowFOp>(x, y); })
      .Case([&](MaximumOp) { return emitExtremum(FloatIs::OGT, x, y); })
      .Case([&](MinimumOp) { return emitExtremum(FloatIs::OLT, x, y); })
      .Case([&](NegativeOp) { return make<arith::NegFOp>(x); })
      .Case([&](AbsOp) { return make<math::AbsFOp>(x); })
      .Case([&](FloorOp) { return make<math::FloorOp>(x); })
      .Case([&](CeilOp) { return make<math::CeilOp>(x); })
      .Case([&](RoundOp) { return make<math::RoundEvenOp>(x); })
      .Case([&](SqrtOp) { return make<math::SqrtOp>(x); })
      .Case([&](FmaOp) { return make<math::FmaOp>(x, operands[1], y); })
      .Case([&](ExpOp) { return make<math::ExpOp>(x); })
      .Case([&](Expm1Op) { return make<math::ExpM1Op>(x); })
      .Case([&](LogOp) { return make<math::LogOp>(x); })
      .Case([&](Log1pOp) { return make<math::Log1pOp>(x); })
      .Case([&](SinOp) { return make<math::SinOp>(x); })
      .Case([&](CosOp) { return make<math::CosOp>(x); })
      .Case([&](TanhOp) { return make<math::TanhOp>(x); })
      .Case([&](TanhSlopeOp) { return make<SechSquaredOp>(x.getType(), x); })
      .Case([&](ErfOp) { return make<math::ErfOp>(x); })
      .Case([&](CompareOp compare) {
        constexpr FloatIs predicates[] = {FloatIs::OEQ, FloatIs::UNE,
                                          FloatIs::OLT, FloatIs::OLE,
                                          FloatIs::OGT, FloatIs::OGE};
        return test(predicates[llvm::to_underlying(compare.getPredicate())], x,
                    y);
      })
      .DefaultUnreachable("the verifier allows no other op on floats");
}

Value Scalars::emitOnIntegers(Operation *op, ArrayRef<Value> operands,
                              bool isSigned) {
  Value x = operands.front(), y = operands.back();
  Type type = x.getType();
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](AddOp) { return make<arith::AddIOp>(x, y); })
      .Case([&](SubtractOp) { return make<arith::SubIOp>(x, y); })
      .Case([&](MultiplyOp) { return make<arith::MulIOp>(x, y); })
      .Case([&](FloorDivideOp) {
        return divideIntegers(x, y, isSigned).quotient;
      })
      .Case(
          [&](RemainderOp) { return divideIntegers(x, y, isSigned).remainder; })
      .Case([&](FmodOp) { return emitIntegerFmod(x, y, isSigned); })
      .Case([&](PowerOp) { return emitIntegerPower(x, y, isSigned); })
      .Case([&](MaximumOp) {
        return isSigned ? make<arith::MaxSIOp>(x, y)
                        : make<arith::MaxUIOp>(x, y);
      })
      .Case([&](MinimumOp) {
        return isSigned ? make<arith::MinSIOp>(x, y)
                        : make<arith::MinUIOp>(x, y);
      })
      .Case(
          [&](NegativeOp) { return make<arith::SubIOp>(integer(type, 0), x); })
      .Case([&](AbsOp) { return isSigned ? make<math::AbsIOp>(x) : x; })
      .Case([&](BitwiseAndOp) { return make<arith::AndIOp>(x, y); })
      .Case([&](BitwiseOrOp) { return make<arith::OrIOp>(x, y); })
      .Case([&](BitwiseXorOp) { return make<arith::XOrIOp>(x, y); })
      .Case([&](InvertOp) {
        APInt ones = APInt::getAllOnes(type.getIntOrFloatBitWidth());
        return make<arith::XOrIOp>(x, integer(type, ones));
      })
      .Case([&](LeftShiftOp) { return emitShift(x, y, true, isSigned); })
      .Case([&](RightShiftOp) { return emitShift(x, y, false, isSigned); })
      .Case([&](CompareOp compare) {
        constexpr IntIs predicates[][2] = {
            {IntIs::eq, IntIs::eq},   {IntIs::ne, IntIs::ne},
            {IntIs::ult, IntIs::slt}, {IntIs::ule, IntIs::sle},
            {IntIs::ugt, IntIs::sgt}, {IntIs::uge, IntIs::sge}};
        return test(
            predicates[llvm::to_underlying(compare.getPredicate())][isSigned],
            x, y);
      })
      .DefaultUnreachable("the verifier allows no other op on integers");
}

Value Scalars::emitSaturatingCast(Value scalar, Type to) {
  Type type = scalar.getType(), result = getScalarType(to);
  unsigned width = to.getIntOrFloatBitWidth();
  bool hasSign = isSigned(to);
  double end = std::ldexp(1.0, width - hasSign);
  Value least = number(type, hasSign ? -end : 0);
  if (hasSign)
    scalar =
        select(test(FloatIs::UNO, scalar, scalar), number(type, 0), scalar);
  scalar = select(test(FloatIs::OGT, scalar, least), scalar, least);

  // The greatest value of a narrow type is itself a float.
  if (width < 32) {
    Value most = number(type, end - 1);
    scalar = select(test(FloatIs::OLT, scalar, most), scalar, most);
    return make<arith::TruncIOp>(result,
                                 make<arith::FPToSIOp>(b.getI32Type(), scalar));
  }
  Value fits = test(FloatIs::OLT, scalar, number(type, end));
  // What does not fit converts to poison, which the select drops.
  Value converted = hasSign ? make<arith::FPToSIOp>(result, scalar)
                            : make<arith::FPToUIOp>(result, scalar);
  APInt most = APInt::getLowBitsSet(width, width - hasSign);
  return select(fits, converted, integer(result, most));
}

Value Scalars::emitCast(Value scalar, Type from, Type to) {
  if (from == to)
    return scalar;
  scalar = widen(scalar, from);
  Type type = scalar.getType();
  bool fromFloat = isa<FloatType>(type);
  if (to.isInteger(1))
    return fromFloat ? test(FloatIs::UNE, scalar, number(type, 0))
                     : test(IntIs::ne, scalar, integer(type, 0));
  if (fromFloat && isa<IntegerType>(to))
    return emitSaturatingCast(scalar, to);

  // On the way to a half type, take a float that holds the value exactly.
  Type next = getScalarType(to);
  if (isHalf(to)) {
    bool needsDouble = to.isBF16() && type.getIntOrFloatBitWidth() >= 32;
    next = fromFloat ? type : needsDouble ? b.getF64Type() : b.getF32Type();
  }
  return narrow(convertScalarToDtype(b, b.getLoc(), scalar, next,
                                     /*isUnsignedCast=*/!isSigned(from)),
                to);
}

Value tazza::emitCast(ImplicitLocOpBuilder &b, Value scalar, Type from,
                      Type to) {
  return Scalars(b).emitCast(scalar, from, to);
}

Value tazza::emitPointwise(ImplicitLocOpBuilder &b, Operation *op,
                           ArrayRef<Value> operands) {
  Scalars scalars(b);
  Type from = getDType(op->getOperand(0)), to = getDType(op->getResult(0));
  if (isa<WhereOp>(op))
    return b.createOrFold<arith::SelectOp>(operands[0], operands[1],
                                           operands[2]);
  if (isa<BitcastOp>(op))
    return b.createOrFold<arith::BitcastOp>(getScalarType(to), operands[0]);
  if (isa<CastOp>(op))
    return scalars.emitCast(operands[0], from, to);
  if (isa<IntegerType>(from))
    return scalars.emitOnIntegers(op, operands, isSigned(from));
  SmallVector<Value> wide = llvm::map_to_vector(
      operands, [&](Value operand) { return scalars.widen(operand, from); });
  return scalars.narrow(scalars.emitOnFloats(op, wide), to);
}

static arith::AtomicRMWKind getArithKind(Combiner combiner, Type dtype) {
  using Kind = arith::AtomicRMWKind;
  bool isFloat = isa<FloatType>(dtype), hasSign = isSigned(dtype);
  switch (combiner) {
  case Combiner::Sum:
    return isFloat ? Kind::addf : Kind::addi;
  case Combiner::Prod:
    return isFloat ? Kind::mulf : Kind::muli;
  case Combiner::Max:
    return isFloat ? Kind::maximumf : hasSign ? Kind::maxs : Kind::maxu;
  case Combiner::Min:
    return isFloat ? Kind::minimumf : hasSign ? Kind::mins : Kind::minu;
  }
  llvm_unreachable("unknown combiner");
}

TypedAttr tazza::getIdentity(Combiner combiner, Type dtype) {
  OpBuilder builder(dtype.getContext());
  if (dtype.isInteger(1))
    return builder.getI8IntegerAttr(combiner == Combiner::Min ? 1 : 0);
  return arith::getIdentityValueAttr(getArithKind(combiner, dtype),
                                     getStorageType(dtype), builder,
                                     builder.getUnknownLoc());
}

Value tazza::emitCombiner(ImplicitLocOpBuilder &b, Combiner combiner,
                          Type dtype, Value total, Value term) {
  Scalars scalars(b);
  total = scalars.widen(total, dtype);
  Value combined =
      arith::getReductionOp(getArithKind(combiner, dtype), b, b.getLoc(), total,
                            scalars.widen(term, dtype));
  return scalars.narrow(combined, dtype);
}

Value tazza::emitPrefixSum(ImplicitLocOpBuilder &b, Combiner combiner,
                           Type dtype, Value term) {
  bool compares = combiner == Combiner::Max || combiner == Combiner::Min;
  if (!compares || !dtype.isUnsignedInteger())
    return PrefixSumOp::create(b, term, combiner);
  // With their top bits flipped, unsigned integers compare as signed ones.
  Value top = arith::ConstantOp::create(
      b, b.getIntegerAttr(term.getType(),
                          APInt::getSignMask(dtype.getIntOrFloatBitWidth())));
  Value flipped = arith::XOrIOp::create(b, term, top);
  return arith::XOrIOp::create(b, PrefixSumOp::create(b, flipped, combiner),
                               top);
}
