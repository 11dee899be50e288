"""Products and convolutions of narrow types, drawn from a seed, and their exact results.

    python drawn_narrow.py FIRST COUNT

Scales are powers of two and floats are small whole numbers, so no order of summing rounds.
"""

import sys
from typing import Any, NamedTuple

import numpy as np
from random_programs.arrays import allocate_guarded

import tazza as tz

SIZES = 1, 2, 3, 5, 8, 13, 16, 31, 32, 48, 65, 100, 130, 257


class Problem(NamedTuple):
    function: Any
    arguments: list
    expected: np.ndarray


class Drawer:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.arguments = []

    def choose(self, *options):
        return options[self.random.integers(len(options))]

    def draw_bytes(self, shape, dtype):
        limits = np.iinfo(dtype)
        if self.random.random() < 0.2:
            return self.random.choice([limits.min, limits.max], shape).astype(dtype)
        return self.random.integers(limits.min, limits.max + 1, shape).astype(dtype)

    def draw_scales(self, shape):
        return np.asarray(self.choose(1, 1, -1) * 2.0 ** self.random.integers(-2, 2, shape), "f4")

    def place(self, array, is_constant):
        """A function from the arguments to the array, traced or not."""
        if is_constant:
            return lambda given: array if type(given[0]) is np.ndarray else tz.asarray(array)
        self.arguments.append(allocate_guarded(array.shape, array.dtype))
        self.arguments[-1][...] = array
        number = len(self.arguments) - 1
        return lambda given: given[number]

    def quantize(self, shape, axis, dtype, is_constant):
        """Parameters are scalars, or lie along `axis`."""
        byte = self.choose("uint8", "int8")
        along = [size if i == axis else 1 for i, size in enumerate(shape)]
        values = self.place(self.draw_bytes(shape, byte), is_constant)
        zero = self.choose(None, (), along)
        if zero is not None:
            zero = self.place(self.draw_bytes(zero, byte), is_constant)
        scale = self.place(self.draw_scales(self.choose((), along)), is_constant)
        middle = self.choose("int32", dtype)

        def widen(given):
            x = values(given).astype(middle)
            x = (x if zero is None else x - zero(given).astype(middle)).astype(dtype)
            return x if dtype == "int32" else x * scale(given)

        return widen

    def narrow(self, columns, terms, is_constant):
        """Weights of [columns, terms], for a product with floats."""
        kind = self.choose("float16", "bfloat16", "int8", "nibbles", "nibbles", "across")
        if kind in ("float16", "bfloat16"):
            values = self.place(
                self.random.integers(-9, 9, (columns, terms)).astype(kind), is_constant
            )
            return lambda given: values(given).astype("float32")
        if kind == "int8":
            return self.quantize((columns, terms), 0, "float32", is_constant)
        block = self.choose(*(n for n in (2, 16, 32, 64) if terms % n == 0))
        blocks = columns, terms // block, block
        is_across = kind == "across" and columns % 2 == 0
        stored = (terms, columns // 2) if is_across else (*blocks[:2], block // 2)
        pairs = self.place(self.draw_bytes(stored, "uint8"), is_constant)
        scales = self.draw_scales((*blocks[:2], 1)).astype(self.choose("float16", "float32"))
        scales = self.place(scales, is_constant)

        def widen(given):
            codes = np.stack([pairs(given) & 15, pairs(given) >> 4], -1)
            codes = codes.reshape(terms, columns).T if is_across else codes
            return ((codes.reshape(blocks).astype("float32") - 8) * scales(given)).reshape(
                columns, -1
            )

        return widen

    def draw_product(self):
        rows, terms, columns = (self.choose(*SIZES) for _ in range(3))
        dtype, batch = self.choose("int32", "float32"), self.choose((), (), (3,))
        a = self.quantize((*batch, rows, terms), len(batch), dtype, is_constant=False)
        axis = self.choose(0, 1)
        shape = (columns, terms) if axis == 0 else (terms, columns)
        b = self.quantize(shape, self.choose(axis, axis, 1 - axis), dtype, self.choose(False, True))
        return lambda multiply, x: multiply(np.matmul, a(x), b(x).T if axis == 0 else b(x))

    def draw_convolution(self):
        groups, side = self.choose(1, 1, 1, 2, 8), self.choose(1, 3, 3, 3, 5)
        inner, outer = (self.choose(1, 3, 4, 6, 16, 35, 64) for _ in range(2))
        dtype, order = self.choose("int32", "float32"), self.choose("NCHW", "NHWC")

        def arrange(count, channels, *sizes):
            return (count, channels, *sizes) if order == "NCHW" else (count, *sizes, channels)

        sizes = (self.choose(5, 7, 12, 17) for _ in range(2))
        image = self.quantize(
            arrange(self.choose(1, 2), groups * inner, *sizes), None, dtype, False
        )
        shape = arrange(groups * outer, inner, side, side)
        filters = self.quantize(shape, 0, dtype, self.choose(False, True, True))
        options = {"stride": self.choose(1, 1, 2), "padding": self.choose(0, side // 2)}

        def convolve(x, w):
            return tz.conv(x, w, groups=groups, order=order, **options)

        return lambda multiply, x: multiply(convolve, image(x), filters(x))

    def draw_weights(self):
        rows, columns = self.choose(1, 1, 2, 5, 13, 40), self.choose(*SIZES[5:])
        terms = self.choose(6, 32, 96, 448)
        x = self.place(self.random.integers(-4, 5, (rows, terms)).astype("float32"), False)
        w = self.narrow(columns, terms, self.choose(False, True, True))
        return lambda multiply, given: multiply(np.matmul, x(given), w(given).T)


def draw(seed):
    drawer = Drawer(seed)
    build = (drawer.draw_product, drawer.draw_convolution, drawer.draw_weights)[seed % 3]()

    def function(*given):
        return build(lambda product, a, b: product(a, b), given)

    def multiply_exactly(product, a, b):
        return product(a.astype("float64"), b.astype("float64"))

    return Problem(function, drawer.arguments, build(multiply_exactly, drawer.arguments))


def assert_right(result, problem):
    """Only sums beyond 2^24 round."""
    largest = abs(problem.expected).max()
    atol = 0 if result.dtype.kind == "i" or largest < 2**16 else 2e-6 * largest
    np.testing.assert_allclose(result, problem.expected, rtol=0, atol=atol)


def check(seed):
    problem = draw(seed)
    compiled = tz.jit(problem.function, dynamic=seed % 4 == 3, optimize=seed % 7 != 6)
    assert_right(compiled(*problem.arguments), problem)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    for number in range(first, first + count):
        print(number, end="\r", file=sys.stderr)
        check(number)
