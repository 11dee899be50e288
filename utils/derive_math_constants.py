# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Derives the polynomials and constants of the math expansions.

    .venv/bin/python utils/derive_math_constants.py | clang-format-22 > lib/Codegen/Math/Constants.h

Each polynomial minimizes the largest relative error of the function that it is part of.
"""

import itertools
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import mpmath as mp
from mpmath import mpf

mp.mp.prec = 256

# The significant bits of each type.
PRECISION = {"F32": 24, "F64": 53}
GRID_POINTS = 1500

Function = Callable[[mpf], mpf]


@dataclass(frozen=True)
class Target:
    """What a polynomial P stands for, and what an error in P costs the whole formula."""

    formula: str
    exact: Function
    weight: Function
    low: mpf
    high: mpf


def round_to(value: mpf, bits: int) -> mpf:
    with mp.workprec(bits):
        return +value


def evaluate(coefficients: Sequence[mpf], x: mpf) -> mpf:
    result = mpf(0)
    for coefficient in reversed(coefficients):
        result = result * x + coefficient
    return result


def alternating_peaks(errors: Sequence[mpf], count: int) -> list[int]:
    """Finds the peak of each run of one sign, and drops the lower end until `count` are left."""
    runs = itertools.groupby(range(len(errors)), key=lambda i: errors[i] > 0)
    peaks = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def fit(target: Target, terms: int, bits: int) -> tuple[list[mpf], mpf]:
    """Runs Remez's exchange. Returns the coefficients, rounded to `bits`, and their error."""
    middle, radius = (target.high + target.low) / 2, (target.high - target.low) / 2
    # Chebyshev nodes miss the middle and the ends, where the formulas divide by zero.
    grid = [middle - radius * mp.cospi(mpf(i + 0.5) / GRID_POINTS) for i in range(GRID_POINTS)]
    samples = [(x, target.exact(x), abs(target.weight(x))) for x in grid]

    def errors(coefficients: Sequence[mpf]) -> list[mpf]:
        return [weight * (evaluate(coefficients, x) - exact) for x, exact, weight in samples]

    previous: list[int] = []
    nodes = [(3 * i + 1) * GRID_POINTS // (3 * terms + 3) for i in range(terms + 1)]
    while nodes != previous:
        chosen = [samples[node] for node in nodes]
        rows = [
            [*(x**power for power in range(terms)), (-1) ** i / weight]
            for i, (x, _, weight) in enumerate(chosen)
        ]
        *coefficients, _ = mp.lu_solve(rows, [exact for _, exact, _ in chosen])
        previous, nodes = nodes, alternating_peaks(errors(coefficients), terms + 1)
    rounded = [round_to(coefficient, bits) for coefficient in coefficients]
    return rounded, max(map(abs, errors(rounded)))


def comment(text: str) -> str:
    return "\n" + textwrap.fill(text, 80, initial_indent="/// ", subsequent_indent="/// ")


def scalar(name: str, value: mpf) -> str:
    return f"inline constexpr double {name} = {float(value)!r};"


def array(name: str, values: Sequence[mpf]) -> str:
    return f"inline constexpr double {name}[] = {{{', '.join(repr(float(v)) for v in values)}}};"


def digits(name: str, label: str, value: mpf, bits: int) -> str:
    lines = textwrap.wrap(f"{int(mp.ldexp(value, bits)):X}", 64)
    literal = "\n".join(f'"{line}"' for line in lines)
    summary = f"The hexadecimal digits of {label} after the point."
    return f"{comment(summary)}\ninline constexpr char {name}[] = {literal};"


def polynomial(name: str, target: Target, terms: int, dtype: str) -> str:
    coefficients, error = fit(target, terms, PRECISION[dtype])
    summary = f"{target.formula}, within 2^{float(mp.log(error, 2)):.1f}."
    return f"{comment(summary)}\n{array(name + dtype, coefficients)}"


def split(value: mpf, fraction_bits: Sequence[int], dtype: str) -> list[mpf]:
    """Cuts a value at each of `fraction_bits` after the point. The last part is a whole float."""
    parts: list[mpf] = []
    for bits in fraction_bits:
        parts.append(mp.ldexp(mp.nint(mp.ldexp(value - sum(parts), bits)), -bits))
    return [*parts, round_to(value - sum(parts), PRECISION[dtype])]


def split_fully(value: mpf, count: int, dtype: str) -> list[mpf]:
    """Writes a value as the sum of `count` floats that use all their bits."""
    parts: list[mpf] = []
    for _ in range(count):
        parts.append(round_to(value - sum(parts), PRECISION[dtype]))
    return parts


def exponential() -> Iterator[str]:
    yield comment("ln 2 as a sum. The first part times any exponent of the type is exact.")
    yield array("kLn2F32", split(mp.ln2, [16], "F32"))
    yield array("kLn2F64", split(mp.ln2, [42], "F64"))

    # The margin is for the error in the quotient x / ln 2.
    radius = mp.ln2 / 2 * mpf("1.0002")
    exp = Target(
        "exp(r) = 1 + r P(r)", lambda r: mp.expm1(r) / r, lambda r: r / mp.exp(r), -radius, radius
    )
    yield polynomial("kExp", exp, 5, "F32")
    yield polynomial("kExp", exp, 11, "F64")

    half = radius / mp.ln2
    exp2 = Target("2^r = 1 + r P(r)", lambda r: mp.powm1(2, r) / r, lambda r: r / 2**r, -half, half)
    yield polynomial("kShortExp2", exp2, 6, "F64")

    expm1 = Target(
        "expm1(r) = r + r^2 P(r)",
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / mp.expm1(r),
        -radius,
        radius,
    )
    yield polynomial("kExpm1", expm1, 5, "F32")
    yield polynomial("kExpm1", expm1, 11, "F64")

    tanh = Target(
        "r coth(r) / 2 = 1/2 + r^2 P(r^2)",
        lambda z: (mp.sqrt(z) * mp.coth(mp.sqrt(z)) - 1) / 2 / z,
        lambda z: 2 * z,
        mpf(0),
        (radius / 2) ** 2,
    )
    yield polynomial("kCoth", tanh, 2, "F32")
    yield polynomial("kCoth", tanh, 5, "F64")

    decay = Target(
        "1 - 2^-r = r P(r)",
        lambda r: -mp.powm1(2, -r) / r,
        lambda r: r / mp.powm1(2, -r),
        -half,
        half,
    )
    yield polynomial("kDecay", decay, 6, "F32")
    yield polynomial("kDecay", decay, 12, "F64")

    for dtype, limit, terms in ("F32", 4, 9), ("F64", 6, 24):
        erf = Target(
            "erf(x) = 1 - 2^(-x P(x))",
            lambda x: -mp.log(mp.erfc(x), 2) / x,
            lambda x: mp.ln2 * x * mp.erfc(x) / mp.erf(x),
            mpf(0),
            mpf(limit),
        )
        yield polynomial("kErf", erf, terms, dtype)
        yield scalar(f"kErfLimit{dtype}", mpf(limit))


def logarithm() -> Iterator[str]:
    direct = Target(
        "log1p(f) = f + f^2 P(f)",
        lambda f: (mp.log1p(f) - f) / f**2,
        lambda f: f**2 / mp.log1p(f),
        mp.sqrt(0.5) - 1,
        mp.sqrt(2) - 1,
    )
    yield polynomial("kLog", direct, 8, "F32")

    binary = Target(
        "log2(1 + f) = f P(f)",
        lambda f: mp.log1p(f) / mp.ln2 / f,
        lambda f: mp.ln2 * f / mp.log1p(f),
        direct.low,
        direct.high,
    )
    yield polynomial("kShortLog2", binary, 12, "F64")

    def ratio(z: mpf) -> mpf:
        return 2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z)

    high = ((mp.sqrt(2) - 1) / (mp.sqrt(2) + 1)) ** 2
    atanh = Target(
        "2 atanh(s) = 2 s + s^3 P(s^2)",
        lambda z: (ratio(z) - 2) / z,
        lambda z: z / ratio(z),
        mpf(0),
        high,
    )
    yield polynomial("kAtanh", atanh, 7, "F64")

    tail = Target(
        "2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2)",
        lambda z: (ratio(z) - 2 - 2 * z / 3) / z**2,
        lambda z: z**2 / ratio(z),
        mpf(0),
        high,
    )
    yield polynomial("kAtanhTail", tail, 8, "F64")
    yield array("kTwoThirdsF64", split_fully(mpf(2) / 3, 2, "F64"))


def trigonometric() -> Iterator[str]:
    # The margins are for the error in the quotient x / (pi/2), at the limits below.
    for dtype, radius, sin_terms, cos_terms in ("F32", "0.83", 3, 4), ("F64", "0.79", 6, 7):
        sin = Target(
            "sin(r) = r + r^3 P(r^2)",
            lambda z: (mp.sinc(mp.sqrt(z)) - 1) / z,
            lambda z: z / mp.sinc(mp.sqrt(z)),
            mpf(0),
            mpf(radius) ** 2,
        )
        cos = Target(
            "cos(r) = 1 + r^2 P(r^2)",
            lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
            lambda z: z / mp.cos(mp.sqrt(z)),
            mpf(0),
            mpf(radius) ** 2,
        )
        yield polynomial("kSin", sin, sin_terms, dtype)
        yield polynomial("kCos", cos, cos_terms, dtype)

    yield comment("pi/2 as a sum, and the largest angle that it reduces accurately with FMA.")
    for dtype, limit in ("F32", 2**20), ("F64", 2**45):
        yield array(f"kFusedHalfPi{dtype}", split_fully(mp.pi / 2, 3, dtype))
        yield scalar(f"kFusedAngleLimit{dtype}", mpf(limit))

    yield comment("The same without FMA. Up to the limit, all products but the last are exact.")
    for dtype, cuts, limit in ("F32", [11, 24, 37], 2**12), ("F64", [27, 53, 83], 2**24):
        yield array(f"kUnfusedHalfPi{dtype}", split(mp.pi / 2, cuts, dtype))
        yield scalar(f"kUnfusedAngleLimit{dtype}", mpf(limit))

    with mp.workprec(2048):
        yield digits("kQuarterPiDigits", "pi/4", mp.pi / 4, 64)
        yield digits("kTwoOverPiDigits", "2/pi", 2 / mp.pi, 1216)


HEADER = """\
//===- Constants.h - Coefficients of the expansions -------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Written by utils/derive_math_constants.py: edit that instead. Polynomials
// start at their constant term, and errors are relative.

#ifndef TAZZA_CODEGEN_MATH_CONSTANTS_H
#define TAZZA_CODEGEN_MATH_CONSTANTS_H

namespace mlir::tazza::expansion {"""

FOOTER = """
} // namespace mlir::tazza::expansion

#endif // TAZZA_CODEGEN_MATH_CONSTANTS_H"""

if __name__ == "__main__":
    print(HEADER, *exponential(), *logarithm(), *trigonometric(), FOOTER, sep="\n")
