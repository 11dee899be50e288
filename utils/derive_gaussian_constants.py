# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Prints the polynomials of dialect/RandomOps.cpp, and their largest errors.

The normal quantile at (1 + x) / 2 is x times a smooth function of log2(1 - x^2). One polynomial
covers all but one draw in 6,000, and another the tails, as far as 32 random bits reach. Both take
a `level`: that logarithm plus a constant, chosen so that it costs no addition.
"""

from collections.abc import Sequence

import mpmath as mp

mp.mp.prec = 128
# As in RandomOps.cpp.
LEVEL_OFFSET, TAIL_START, TAIL_MIDDLE = 3, -5, -15
LEAST_LOGARITHM = -31


def show(name: str, coefficients: Sequence[mp.mpf], error: mp.mpf) -> None:
    listed = ", ".join(f"{float(coefficient):.9g}" for coefficient in coefficients)
    print(f"// Within {float(error):.1e}.\nstatic constexpr double {name}[] = {{{listed}}};")


def main() -> None:
    (*log2, constant), error = mp.chebyfit(lambda m: mp.log(m, 2), [1, 2], 7, error=True)
    show("kLog2", log2, error)
    top = LEVEL_OFFSET - constant

    def ratio(level: mp.mpf) -> mp.mpf:
        x = mp.sqrt(max(-mp.powm1(2, level - top), 0))
        return mp.sqrt(2) * mp.erfinv(x) / x if x else mp.sqrt(mp.pi / 2)

    show("kCenter", *mp.chebyfit(ratio, [TAIL_START, top], 9, error=True))
    tail = [top + LEAST_LOGARITHM - TAIL_MIDDLE, TAIL_START - TAIL_MIDDLE]
    show("kTail", *mp.chebyfit(lambda t: ratio(t + TAIL_MIDDLE), tail, 9, error=True))


if __name__ == "__main__":
    main()
