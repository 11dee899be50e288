# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Prints the polynomials of dialect/RandomOps.cpp, and their largest errors.

With s = -log(1 - x^2), the normal quantile at (1 + x) / 2 is x times a smooth function of s. One
polynomial covers s < 5, and another, in sqrt(s), the tails as far as 32 random bits reach.
"""

import mpmath as mp

mp.mp.prec = 128
TERMS = 8


def quantile_over_x(s: mp.mpf) -> mp.mpf:
    x = mp.sqrt(-mp.expm1(-s))
    return mp.sqrt(2) * mp.erfinv(x) / x if x else mp.sqrt(mp.pi / 2)


def main() -> None:
    tail = [mp.sqrt(5) - 3.5, mp.sqrt(30 * mp.log(2) + 1) - 3.5]
    for name, function, interval in [
        ("kCenter", lambda t: quantile_over_x(t + 2.5), [-2.5, 2.5]),
        ("kTail", lambda t: quantile_over_x((t + 3.5) ** 2), tail),
    ]:
        coefficients, error = mp.chebyfit(function, interval, TERMS, error=True)
        listed = ", ".join(f"{float(coefficient):.9g}" for coefficient in coefficients)
        print(f"// Within {float(error):.1e}.\nstatic constexpr double {name}[] = {{{listed}}};")


if __name__ == "__main__":
    main()
