//===- SpecialFunctions.cpp - erfc, gammaln and the polygammas ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// The formulas work in float64, with fewer terms for a narrower result.

#include "SpecialFunctions.h"

#include "HalfTurns.h"

#include <numbers>

using namespace mlir;
using namespace mlir::tazza;
using std::numbers::pi;

// From utils/derive_special_constants.py.
// Within 1.3e-08.
static constexpr double kScaledErfcF32[] = {
    0.2874938712538094, -0.012827312596285232, -1.8026757092404864,
    6.296756402836943,  -13.4250985666337,     20.623088653901036,
    -23.51190087430331, 19.22522199733582,     -9.752838259908177,
    1.2148387860310217, 1.817696973469274,     -0.8756387307314509};
// Within 1.6e-17.
static constexpr double kScaledErfcF64[] = {
    0.2874938781059861,   -0.012827612513939237, -1.8026787988494894,
    6.296805188097301,    -13.424931194916763,   20.620719717005223,
    -23.51257662978244,   19.269562002694574,    -9.82436233320036,
    0.9706623966761405,   2.6748455338364443,    -1.5688392829468591,
    -0.4090463774920744,  0.7096375619923098,    0.024092102562035995,
    -0.2938830607994897,  0.00404385105396547,   0.13311038958615695,
    0.010707854237795864, -0.09162244469716448,  0.03218054061432194,
    0.013328908151668697, -0.007636191251921343};
// Within 1.0e-09.
static constexpr double kGammalnF32[] = {
    0.42278433509846713,     -0.20063459712675116,   0.031542698741145306,
    -0.0006527005104478811,  -7.346629858860263e-05, -5.2355656301169494e-05,
    -9.382607816566842e-06,  6.743263307848213e-06,  -8.62331728629098e-10,
    -3.8956522398992666e-07, 4.264423281029278e-08};
// Within 6.2e-18.
static constexpr double kGammalnF64[] = {
    0.42278433509846713,     -0.20063460334870795,    0.03154270081026941,
    -0.000652635620460719,   -7.348804213220027e-05,  -5.254575679082e-05,
    -9.317655928675332e-06,  6.97161634460629e-06,    -8.20374889486062e-08,
    -5.105240126341416e-07,  8.955528303719722e-08,   2.36261505405951e-08,
    -1.189183596645646e-08,  1.8615716531758492e-10,  1.0719416353811372e-09,
    -2.0898119595419813e-10, -7.028711941099114e-11,  3.0755066722959436e-11,
    2.4921929261966438e-12,  -2.8458629260912263e-12, 8.761742197034097e-14,
    1.4022493462378404e-13,  -1.333386988989737e-14};
static constexpr double kDigammaRoot[] = {1.4616321449683622,
                                          9.549995429965697e-17};
static constexpr double kErfcPivot = 4, kErfcCenter = 0.25, kErfcLimit = 28;
static constexpr double kStirlingStart = 8;

/// The Bernoulli numbers of index 2, 4, 6 and so on.
static constexpr double kEvenBernoulli[] = {
    1.0 / 6,       -1.0 / 30, 1.0 / 42,      -1.0 / 30,    5.0 / 66,
    -691.0 / 2730, 7.0 / 6,   -3617.0 / 510, 43867.0 / 798};

/// Skips `seldom` where no lane needs it.
static Term whereRarely(Term condition, Term seldom, Term usual) {
  return condition.wrap(condition.getComposer().create<WhereOp>(
      Value(condition), Value(seldom), Value(usual), /*rare=*/true));
}

//===----------------------------------------------------------------------===//
// ErfcOp
//===----------------------------------------------------------------------===//

SmallVector<Value> ErfcOp::decompose(Composer &c) {
  Type dtype = getDType(getX());
  Term x = Term(c, getX()).toFloat64();
  Term a = Term::apply<MinimumOp>(abs(x), kErfcLimit);
  // `(1 + 2 a) exp(a^2) erfc(a)` stays near 1, and is smooth in t.
  Term t = a / (a + kErfcPivot) - kErfcCenter;
  Term excess =
      evaluatePolynomial(t, dtype.isF64() ? ArrayRef<double>(kScaledErfcF64)
                                          : ArrayRef<double>(kScaledErfcF32));
  // The exponent and the divisor are exact for a's leading bits. What the
  // others change is small, and joins the excess.
  Term head = a;
  if (dtype.isF64()) {
    head = (a * 0x1p20).apply<RoundOp>() * 0x1p-20;
    Term rest =
        evaluatePolynomial((head - a) * (head + a), {0.0, 1.0, 0.5, 1.0 / 6});
    rest = rest - (1 + rest) * (a - head) / (a + 0.5);
    excess = excess + (1 + excess) * rest;
  }
  Term bell = exp(-square(head));
  Term y = (bell + bell * excess) / (1 + 2 * head);
  return {where(x < 0, 2 - y, y).cast(dtype)};
}

//===----------------------------------------------------------------------===//
// GammalnOp
//===----------------------------------------------------------------------===//

/// Stirling's series, given `level = log(x / 2)`.
static Term approximateLargeGammaln(Term x, Term level, bool isDouble) {
  SmallVector<double> series;
  for (int k : llvm::seq(isDouble ? 8 : 3))
    series.push_back(kEvenBernoulli[k] / ((2 * k + 2) * (2 * k + 1)));
  constexpr double kLogOfRootOfTwoPiOverE = 0.4189385332046727;
  Term inverse = 1 / x;
  return (x - 0.5) * (level + (std::numbers::ln2 - 1)) +
         (inverse * evaluatePolynomial(square(inverse), series) +
          kLogOfRootOfTwoPiOverE);
}

SmallVector<Value> GammalnOp::decompose(Composer &c) {
  Type dtype = getDType(getX());
  Term x = Term(c, getX()).toFloat64(), a = abs(x);
  // Near 0 the function is taken at x + 1. Its roots, 1 and 2, are factored
  // out, so results near them keep their digits.
  Term isSmall = a < 0.5;
  Term level = log(where(isSmall, x + 1, a) * 0.5);
  Term roots = where(isSmall, x * (x - 1), (a - 1) * (a - 2));
  Term near = roots * evaluatePolynomial(
                          level, dtype.isF64() ? ArrayRef<double>(kGammalnF64)
                                               : ArrayRef<double>(kGammalnF32));
  Term y = where(a < kStirlingStart, near + 0,
                 approximateLargeGammaln(a, level, dtype.isF64()));

  Term sine = getHalfTurns(x).sine;
  Term reflected = where(sine == 0, kInfinity, -y - log(abs(x * sine / pi)));
  y = whereRarely(x < 0, where(isInfinite(x), x, where(isSmall, y, reflected)),
                  y);
  return {whereRarely(isSmall, y - log(a), y).cast(dtype)};
}

//===----------------------------------------------------------------------===//
// The derivatives of gammaln
//===----------------------------------------------------------------------===//

/// From so far out, the asymptotic series of digamma is good to float64.
static constexpr int kDigammaShift = 10;

/// For x >= 0. It is taken as the difference from the value at its root, from
/// which the distance to that root factors out, so that nothing cancels.
static Term computeDigamma(Term x) {
  Term distance = x - kDigammaRoot[0] - kDigammaRoot[1];
  Term sum = x.splat(0);
  for (int k : llvm::reverse(llvm::seq(kDigammaShift)))
    // Adding 0 would lose the side from which -0 nears the pole.
    sum = sum + 1 / (kDigammaRoot[0] + k) / (k == 0 ? x : x + k);

  // Far out, digamma(z) is log(z) less a polynomial in 1 / z. Synthetic
  // division gives that polynomial's slope between two points.
  SmallVector<double> slope{0.5};
  for (auto [k, bernoulli] : llvm::enumerate(kEvenBernoulli))
    slope.append({bernoulli / static_cast<double>(2 * k + 2), 0.0});
  double rootInverse = 1 / (kDigammaRoot[0] + kDigammaShift), carry = 0;
  for (double &coefficient : llvm::reverse(slope))
    coefficient = carry = carry * rootInverse + coefficient;
  Term inverse = 1 / (x + kDigammaShift);
  sum = sum + inverse * rootInverse * evaluatePolynomial(inverse, slope);
  Term y = (distance * rootInverse).apply<Log1pOp>() + distance * sum;
  return where(x == kInfinity, x, y);
}

/// `factor * x^exponent`, for an exponent above 0. No step is out of range
/// before the result is.
static Term multiplyByPower(Term factor, Term x, int64_t exponent) {
  for (; exponent > 1; exponent /= 2, x = square(x))
    if (exponent % 2)
      factor = factor * x;
  return factor * x;
}

/// The sum of `(order - 1)! / (x + k)^order` over all k >= 0, for x >= 0. Euler
/// and Maclaurin's formula gives its tail.
static Term sumInversePowers(Term x, int64_t order) {
  auto s = static_cast<double>(order);
  double factorial = std::tgamma(s), weight = factorial * s / 2;
  SmallVector<double> series{factorial / (s - 1), factorial / 2};
  for (auto [k, bernoulli] : llvm::enumerate(kEvenBernoulli)) {
    series.append({bernoulli * weight, 0.0});
    auto n = static_cast<double>(2 * k + 2);
    weight *= (s + n - 1) * (s + n) / ((n + 1) * (n + 2));
  }
  int64_t shift = kDigammaShift + order;
  Term inverse = 1 / (x + static_cast<double>(shift));
  Term sum =
      multiplyByPower(evaluatePolynomial(inverse, series), inverse, order - 1);
  for (int64_t k : llvm::reverse(llvm::seq(shift)))
    sum = sum + multiplyByPower(x.splat(factorial),
                                1 / (x + static_cast<double>(k)), order);
  return sum;
}

/// A derivative of `log |sin(pi x)|`. Each is a polynomial in the cotangent.
static Term differentiateLogSine(Term x, int64_t order) {
  SmallVector<double> p{0.0, pi};
  for (; order > 1; --order) {
    SmallVector<double> next(p.size() + 1);
    for (size_t degree : llvm::seq<size_t>(1, p.size()))
      for (size_t to : {degree - 1, degree + 1})
        next[to] -= pi * static_cast<double>(degree) * p[degree];
    p = next;
  }
  HalfTurns turns = getHalfTurns(x);
  return evaluatePolynomial(turns.cosine / turns.sine, p);
}

Term tazza::differentiateGammaln(Term x, int64_t order) {
  Term isNegative = x < 0;
  Term mirrored = where(isNegative, 1 - x, x);
  bool isOdd = order % 2 != 0;
  Term y = order == 1 ? computeDigamma(mirrored)
           : isOdd    ? -sumInversePowers(mirrored, order)
                      : sumInversePowers(mirrored, order);
  Term reflected = (isOdd ? y : -y) - differentiateLogSine(x, order);
  // An odd order has opposite signs on the two sides of a pole.
  if (isOdd)
    reflected = where(x == x.apply<RoundOp>(), NAN, reflected);
  return whereRarely(isNegative, reflected, y);
}
