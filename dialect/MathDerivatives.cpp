//===- MathDerivatives.cpp - Closed forms for every order -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "HalfTurns.h"
#include "SpecialFunctions.h"

#include <numbers>

using namespace mlir;
using namespace mlir::tazza;
using std::numbers::pi;

/// Beyond this, the closed forms cancel most of their digits.
static constexpr int64_t kMaxOrder = 32;

namespace {
/// Coefficients, from the constant term up.
using Polynomial = SmallVector<double>;
} // namespace

//===----------------------------------------------------------------------===//
// Functions of one operand
//===----------------------------------------------------------------------===//

namespace {
/// A function whose derivatives all have the form `u^power * P(s)`, because
/// `u' = growth * s * u^(step + 1)` and `s' = turn(s) * u^step`.
struct Recurrence {
  Term u, s;
  double growth;
  Polynomial turn;
  int step;
  /// The first derivative is `factor * u^power`.
  double factor = 1;
  int power = 1;
};
} // namespace

/// The slope of the sigmoid, which `y * (1 - y)` would lose where y nears 1.
static Term getLogisticSlope(Term x) {
  Term small = exp(-abs(x));
  return small / square(1 + small);
}

static Recurrence getRecurrence(StringRef function, Term x) {
  if (function == "tanh")
    return {x.apply<TanhSlopeOp>(), x.apply<TanhOp>(), -2, {1, 0, -1}, 0};
  if (function == "sigmoid")
    return {
        getLogisticSlope(x), (x * 0.5).apply<TanhOp>(), -1, {.5, 0, -.5}, 0};
  if (function == "erf" || function == "erfc") {
    // By then the bell has vanished, and the polynomial is still finite.
    Term bounded = clip(x, -40, 40);
    double height = (function == "erf" ? 2 : -2) * std::numbers::inv_sqrtpi;
    return {exp(-square(x)), bounded, -2, {1}, 0, height};
  }
  if (function == "tan") {
    Term y = x.apply<TanOp>();
    return {1 + square(y), y, 2, {1, 0, 1}, 0};
  }
  if (function == "arctanh")
    return {1 / ((1 - x) * (1 + x)), x, 2, {1, 0, -1}, 1};
  if (function == "arcsin" || function == "arccos") {
    Term u = 1 / sqrt((1 - x) * (1 + x));
    return {u, x * u, 1, {1, 0, 1}, 1, function == "arcsin" ? 1.0 : -1.0};
  }
  // Far out, the root is |x|, whose square may overflow.
  Term isFar = abs(x) > 0x1p28;
  bool isArccosh = function == "arccosh";
  Term u = 1 / (isArccosh ? where(x > 0x1p28, x, sqrt(x - 1) * sqrt(x + 1))
                          : where(isFar, abs(x), sqrt(1 + square(x))));
  Term s = where(isFar, copySign(1, x), x * u);
  return {u, s, -1, {1, 0, -1}, 1, 1, function == "arctan" ? 2 : 1};
}

static Term differentiateByRecurrence(const Recurrence &f, int64_t order) {
  Polynomial p{f.factor};
  int power = f.power;
  for (; order > 1; --order, power += f.step) {
    Polynomial next(p.size() + 1);
    for (auto [degree, coefficient] : llvm::enumerate(p)) {
      next[degree + 1] += power * f.growth * coefficient;
      if (degree > 0)
        for (auto [shift, turn] : llvm::enumerate(f.turn))
          next[degree - 1 + shift] +=
              static_cast<double>(degree) * coefficient * turn;
    }
    p = next;
  }
  // One factor at a time, so that no step is out of range before the result is.
  Term y = evaluatePolynomial(f.s, p);
  for (; power > 0; --power)
    y = y * f.u;
  return y;
}

/// With `t = pi x` and `g = sin(t) / t`, Leibniz's rule on `t g = sin(t)` gives
/// each derivative from the one before. That cancels where `|t|` is below the
/// order, so there the series takes over.
static Term differentiateSinc(Term x, int64_t order) {
  auto [sine, cosine] = getHalfTurns(x);
  Term far = sine / pi / x;
  for (int64_t n : llvm::seq_inclusive<int64_t>(1, order)) {
    Term wave = n % 2 ? cosine : sine;
    far = ((n % 4 < 2 ? wave : -wave) - static_cast<double>(n) * far) / pi / x;
  }

  auto limit = static_cast<double>(order);
  Polynomial series;
  double inverseFactorial = 1;
  for (int degree = 0; inverseFactorial * std::pow(limit, degree) > 0x1p-60;
       ++degree) {
    int64_t original = degree + order;
    if (original % 2 == 0)
      series.push_back((original % 4 ? -1 : 1) * inverseFactorial /
                       static_cast<double>(original + 1));
    inverseFactorial /= degree + 1;
  }
  Term t = x * pi;
  Term near = evaluatePolynomial(square(t), series);
  return where(abs(t) < limit, order % 2 ? near * t : near, far) *
         std::pow(pi, order);
}

//===----------------------------------------------------------------------===//
// Functions of two operands
//===----------------------------------------------------------------------===//

/// Every derivative of `x^p` is a lower power times a polynomial in `log(x)`.
static Term differentiatePower(Term x, Term p, int64_t alongX, int64_t alongP) {
  SmallVector<Term> coefficients(alongP, x.splat(0));
  coefficients.push_back(x.splat(1));
  for (int64_t n : llvm::seq(alongX))
    for (auto [degree, coefficient] : llvm::enumerate(coefficients)) {
      coefficient = coefficient * (p - static_cast<double>(n));
      if (degree + 1 < coefficients.size())
        coefficient = coefficient + coefficients[degree + 1] *
                                        static_cast<double>(degree + 1);
    }
  Term factor = coefficients.pop_back_val();
  for (Term coefficient : llvm::reverse(coefficients))
    factor = where(factor == 0, 0, factor * log(x)) + coefficient;

  Term power = Term::apply<PowerOp>(x, p - static_cast<double>(alongX));
  // A whole power runs out of derivatives, however large the lower power is.
  Term vanishes = factor == 0;
  // A power outruns any logarithm. At 0^0 there is a step, which counts as
  // flat.
  if (alongP > 0)
    vanishes = vanishes | (power == 0);
  if (alongX == 0)
    vanishes = vanishes | ((x == 0) & (p == 0));
  return where(vanishes, 0, factor * power);
}

namespace {
/// `h^power * sum(q[a] * c^a * s^(degree - a))`, where `h = hypot(x, y)`,
/// `c = x / h` and `s = y / h`. Keeping every term at one degree makes
/// `c^2 + s^2 = 1` cancel here, and not in rounded arithmetic.
struct PolarForm {
  void differentiate(bool alongX);
  Term evaluate(Term x, Term y) const;

  int power;
  Polynomial q;
};
} // namespace

void PolarForm::differentiate(bool alongX) {
  if (!alongX)
    std::reverse(q.begin(), q.end());
  Polynomial next(q.size() + 1);
  int degree = static_cast<int>(q.size()) - 1;
  for (int a : llvm::seq_inclusive(0, degree)) {
    next[a + 1] += (power - degree + a) * q[a];
    if (a > 0)
      next[a - 1] += a * q[a];
  }
  q = next;
  if (!alongX)
    std::reverse(q.begin(), q.end());
  --power;
}

Term PolarForm::evaluate(Term x, Term y) const {
  // This keeps h in range. An infinite point keeps only its direction.
  Term larger = maximum(abs(x), abs(y));
  Term scale = where(larger < 0x1p-1000, 0x1p100, x.splat(1));
  scale = where(larger == kInfinity, 0, where(larger > 0x1p1000, 0.25, scale));
  x = where(isInfinite(x), copySign(1, x), x * scale);
  y = where(isInfinite(y), copySign(1, y), y * scale);
  // At the origin there is no derivative, and this gives 0.
  Term h = where(larger == 0, 1, Term::apply<HypotOp>(x, y));
  Term c = x / h, s = y / h;

  // The factors that all terms share may underflow, so they alternate with h.
  ArrayRef<double> core = q;
  SmallVector<Term> shared;
  for (; core.size() > 1 && core.front() == 0; core = core.drop_front())
    shared.push_back(c);
  for (; core.size() > 1 && core.back() == 0; core = core.drop_back())
    shared.push_back(s);
  Term result = x.splat(core.back()), sines = x.splat(1);
  for (double coefficient : llvm::reverse(core.drop_back())) {
    sines = sines * s;
    result = result * c + sines * coefficient;
  }
  for (int remaining = -power; remaining > 0 || !shared.empty(); --remaining) {
    if (!shared.empty())
      result = result * shared.pop_back_val();
    if (remaining > 0)
      result = result / h * scale;
  }
  return where(larger == 0, 0, result);
}

static Term differentiateInPlane(StringRef function, Term x, Term y,
                                 int64_t alongX, int64_t alongY) {
  PolarForm form{1, {1}};
  if (function == "arctan2") {
    form = {-1, alongX > 0 ? Polynomial{1, 0} : Polynomial{0, -1}};
    --(alongX > 0 ? alongX : alongY);
  }
  for (int64_t step : llvm::seq(alongX + alongY))
    form.differentiate(step < alongX);
  return form.evaluate(x, y);
}

//===----------------------------------------------------------------------===//
// DerivativeOp
//===----------------------------------------------------------------------===//

static bool isPlanar(StringRef function) {
  return function == "arctan2" || function == "hypot";
}

LogicalResult DerivativeOp::inferShapes(ShapeRule &rule, Adaptor op) {
  StringRef function = op.getFunction();
  int64_t arity = isPlanar(function) || function == "power" ? 2 : 1;
  ArrayRef<int64_t> orders = op.getOrders();
  int64_t numInputs = std::ssize(op.getInputs());
  if (numInputs != arity || std::ssize(orders) != arity)
    return rule.fail({"of {} needs {} operands and orders, not {} and {}",
                      function, arity, numInputs, std::ssize(orders)});
  for (int64_t order : orders)
    if (order < 0 || order > kMaxOrder)
      return rule.fail({"of {} has order {}, but the limits are 0 and {}",
                        function, order, kMaxOrder});
  if (llvm::sum_of(orders) == 0)
    return rule.fail({"of {} needs an order above 0", function});
  return rule.inferPointwise(op.getInputs());
}

/// Whether the closed form subtracts terms that may be close. The others are
/// products, which need no wider type.
static bool mayCancel(StringRef function, ArrayRef<int64_t> orders) {
  if (function == "power")
    return orders[1] > 0 && llvm::sum_of(orders) > 1;
  return isPlanar(function) || function == "sinc" || function == "gammaln" ||
         orders[0] > 2;
}

SmallVector<Value> DerivativeOp::decompose(Composer &c) {
  StringRef function = getFunction();
  ArrayRef<int64_t> orders = getOrders();
  bool needsDouble = mayCancel(function, orders);
  SmallVector<Term> inputs = llvm::map_to_vector(getInputs(), [&](Value input) {
    return needsDouble ? Term(c, input).toFloat64() : Term(c, c.widen(input));
  });
  Term y = [&] {
    if (function == "sinc")
      return differentiateSinc(inputs[0], orders[0]);
    if (function == "gammaln")
      return differentiateGammaln(inputs[0], orders[0]);
    if (function == "power")
      return differentiatePower(inputs[0], inputs[1], orders[0], orders[1]);
    if (isPlanar(function))
      return differentiateInPlane(function, inputs[0], inputs[1], orders[0],
                                  orders[1]);
    return differentiateByRecurrence(getRecurrence(function, inputs[0]),
                                     orders[0]);
  }();
  return {y.cast(getDType(getY()))};
}
