"""A generator of problems for each fast path, and for each kind of corner."""

import math
import random
from dataclasses import replace

from numpy_oracle import DTYPES, FLOATS

from drawn_products.cores import Convolution, Correlation, Product
from drawn_products.problem import Problem
from drawn_products.surroundings import EPILOGUES, PROLOGUES

_MAX_ATTEMPTS = 300
_MAX_ELEMENTS = 2_000_000
# The compiler packs a constant operand of 16 KiB.
_PACKED_ELEMENTS = 4096
_GRADIENT_ROLES = ("transpose", "input_gradient", "filter_gradient")


class _Source(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def choose(self, *options):
        return self.choice(options)

    def size(self, low, high):
        """Small sizes are as likely as large ones, and many lie at or beside a multiple of 16."""
        size = int(math.exp(self.uniform(math.log(low), math.log(high + 1))))
        if size > 12 and self.chance(0.5):
            size = round(size / 16) * 16 + self.choose(-1, 0, 0, 0, 1)
        return min(max(size, low), high)


# Products


def _multiply(r, m, n, k):
    subscripts = f"{r.choose('mk', 'mk', 'km')},{r.choose('kn', 'nk')}->mn"
    return Product(subscripts, (k, m, n))


def matrices(r):
    return _multiply(r, r.size(11, 600), r.size(11, 600), r.size(2, 512))


def small_matrices(r):
    return _multiply(r, r.size(1, 70), r.size(1, 70), r.size(1, 70))


def deep(r):
    return _multiply(r, r.size(2, 200), r.size(2, 200), r.size(513, 5000))


def split(r):
    return _multiply(r, r.size(1, 70), r.size(1, 70), r.size(8193, 70_000))


def narrow(r):
    return _multiply(r, *r.sample([r.randint(1, 10), r.size(1, 5000)], 2), r.size(1, 1100))


def batched(r):
    subscripts = r.choose(
        "bmk,bkn->bmn", "bmk,bnk->bmn", "bkm,bkn->bmn", "bmk,kn->bmn", "mk,bkn->bmn", "mbk,nbk->bmn"
    )
    return Product(subscripts, (r.size(2, 24), *(r.size(2, 130) for _ in range(3))))


def tiny_batched(r):
    subscripts = r.choose("bmk,bkn->bmn", "bmk,bnk->bmn", "mkb,knb->mnb", "bmk,bk->bm")
    sizes = [r.randint(1, 8) for _ in range(2 + ("n" in subscripts))]
    return Product(subscripts, (r.size(2, 5000), *sizes))


def tensors(r):
    """Up to two axes of each sort, in any order."""
    batch, rows, columns = (letters[: r.randint(0, 2)] for letters in ("ab", "mp", "nq"))
    terms, rows = r.choose("k", "kl"), rows if batch + rows + columns else "m"
    lists = (batch + rows + terms, batch + terms + columns, batch + rows + columns)
    subscripts = "{},{}->{}".format(*("".join(r.sample(x, len(x))) for x in lists))
    return Product(subscripts, tuple(r.size(1, 40) for _ in batch + rows + columns + terms))


def vectors(r):
    lengths = r.size(1, 20_000), r.size(1, 300)
    function, mode = r.choose("convolve", "correlate"), r.choose("valid", "same", "full")
    return Correlation(function, mode, lengths[::-1] if r.chance(0.2) else lengths)


# Convolutions


def _convolve(r, channels, *, groups=1, window=None, is_regular=None):
    """A regular one is as in most networks: square, with a dense window that it pads for."""
    rank = len(window) if window else r.choose(1, 2, 2, 2, 2, 3)
    if r.chance(0.5) if is_regular is None else is_regular:
        window = window or (r.choose(3, 3, 3, 5, 7) if rank < 3 else 3,) * rank
        stride, dilation = (r.choose(1, 1, 2),) * rank, (1,) * rank
        padding = tuple((length // 2,) * 2 for length in window)
    else:
        window = window or tuple(r.choose(1, 2, 3, 3, 4, 5) for _ in range(rank))
        stride = tuple(r.choose(1, 1, 2, 2, 3, 4) for _ in window)
        dilation = tuple(r.choose(1, 1, 1, 2, 3) for _ in window)
        padding = tuple((r.choose(0, 0, 1, 2, 5), r.choose(0, 0, 1, 2, 5)) for _ in window)
    size = tuple(
        max(r.size(1, (400, 60, 14)[rank - 1]), (length - 1) * gap + 1 - sum(ends))
        for length, gap, ends in zip(window, dilation, padding, strict=True)
    )
    batch, order = r.choose(1, 1, 2, 3, 8), r.choose("NHWC", "NCHW")
    return Convolution(batch, size, window, channels, stride, padding, dilation, groups, order)


def convolution(r):
    return _convolve(r, (r.size(1, 130), r.size(1, 130)))


def pointwise(r):
    core = _convolve(r, (r.size(8, 600), r.size(8, 300)), window=(1, 1), is_regular=r.chance(0.8))
    return replace(core, dilation=(1, 1))


def stem(r):
    window = (r.choose(3, 4, 7),) * 2
    return _convolve(r, (3, r.choose(16, 24, 32, 64, 96)), window=window, is_regular=True)


def three_by_three(r):
    core = _convolve(r, (r.size(32, 260), r.size(32, 260)), window=(3, 3), is_regular=True)
    is_unpadded = min(core.size) > 2 and r.chance(0.2)
    return replace(core, stride=(1, 1), padding=((0, 0),) * 2 if is_unpadded else core.padding)


def depthwise(r):
    return _convolve(r, (1, r.choose(1, 1, 1, 2, 3, 4)), groups=r.size(2, 250))


def grouped(r):
    inputs = r.choose(2, 3, 4, 8, 16)
    outputs = inputs if r.chance(0.7) else r.choose(1, 2, 3, 4, 8, 16, 24)
    return _convolve(r, (inputs, outputs), groups=r.choose(2, 3, 4, 5, 8, 32))


def _any_convolution(r):
    return r.choose(convolution, pointwise, stem, three_by_three, depthwise, grouped)(r)


def _any_core(r):
    if r.chance(0.5):
        return r.choose(
            matrices, small_matrices, deep, split, narrow, batched, tiny_batched, tensors
        )(r)
    core = vectors(r) if r.chance(0.1) else _any_convolution(r)
    has_role = isinstance(core, Convolution) and r.chance(0.3)
    return replace(core, role=r.choice(_GRADIENT_ROLES)) if has_role else core


def _in_role(role):
    return lambda r: replace(_any_convolution(r), role=role)


def degenerate(r):
    if r.chance(0.6):
        core = r.choose(small_matrices, batched, tensors)(r)
        return replace(core, sizes=tuple(r.choose(0, 1, 1, n, n) for n in core.sizes))
    core = r.choose(convolution, grouped)(r)
    channels = tuple(r.choose(0, 1, n) for n in core.channels)
    role = r.choose("forward", *_GRADIENT_ROLES)
    return replace(core, batch=r.choose(0, 1, 1), channels=channels, role=role)


# Whole problems


def _choose_axes(r, core):
    share = r.choose(0, 0.3, 0.6, 1)
    # With a share of 0, it is the commonest case: the batch or the rows.
    return tuple(
        tuple(axis for axis in range(len(shape)) if r.chance(share) or axis == i == share == 0)
        for i, shape in enumerate(core.shapes)
    )


def _dress(r, core, insists=None):
    """Adds each feature now and then, and that which the kind `insists` on always."""

    def has(feature, probability):
        return feature == insists or r.chance(probability)

    problem = Problem(core, guard=r.choose("end", "end", "start"), seed=r.randrange(1000))
    dtype = r.choice(DTYPES).name if has("dtypes", 0) else r.choose(*["float32"] * 4, "float64")
    if isinstance(core, Convolution) and dtype not in FLOATS:
        # Only floats have gradients, and bools have no convolution.
        dtype = "float16" if "gradient" in core.role or dtype == "bool" else dtype
    problem = replace(problem, dtype=dtype)
    if has("constants", 0.25):
        problem = replace(problem, constant=r.choose(0, 1, 1))
    if has("dynamic", 0.25):
        problem = replace(problem, dynamic=_choose_axes(r, core))
    if dtype not in FLOATS:
        return problem
    if has("prologues", 0.15):
        names = [r.choice([*PROLOGUES][1:]), r.choice([*PROLOGUES]) if r.chance(0.4) else None]
        problem = replace(problem, prologues=tuple(r.sample(names, 2)))
    if has("epilogues", 0.3):
        problem = replace(problem, epilogue=r.choice([*EPILOGUES][1:]))
    if has("special", 0.15):
        return replace(problem, values="special")
    return replace(problem, values="normal") if not problem.epilogue and r.chance(0.3) else problem


_CORES = {
    function.__name__: function
    for function in (
        *(matrices, small_matrices, deep, split, narrow, batched, tiny_batched, tensors, vectors),
        *(convolution, pointwise, stem, three_by_three, depthwise, grouped, degenerate),
    )
} | {role: _in_role(role) for role in _GRADIENT_ROLES}
_FEATURES = ("constants", "dynamic", "prologues", "epilogues", "special", "dtypes")
KINDS = (*_CORES, *_FEATURES)


def draw(kind, seed, most_work):
    """The first problem that is small enough, or else the smallest."""
    r, problems = _Source(f"{kind} {seed}"), []
    while len(problems) < _MAX_ATTEMPTS:
        problem = _dress(r, _CORES.get(kind, _any_core)(r), kind)
        sizes = [*map(math.prod, (*problem.core.shapes, problem.core.result_shape))]
        if kind == "constants" and sizes[problem.constant] < _PACKED_ELEMENTS:
            continue
        # NumPy multiplies integers without BLAS.
        limit = most_work if problem.dtype in FLOATS else min(most_work, 1e7)
        if problem.core.work <= limit and max(sizes) <= _MAX_ELEMENTS:
            return problem
        problems.append(problem)
    return min(problems, key=lambda problem: problem.core.work)
