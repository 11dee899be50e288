"""Calls of every NumPy function that works under jit, and the kinds of operand to make them with.

A call's first parameter is the function. Each other is an operand, whose name says what it holds:

- x, y, z: signed numbers, in a matrix or alone
- p, q: the same but positive, so that they convert to any dtype
- v, w: signed numbers, in a vector or alone
- i, j: numbers from 0 to 2, in a vector or alone
"""

import inspect
import itertools
import math
import operator
import random
from collections import defaultdict

import numpy as np
import scipy.special  # noqa: F401
from numpy.lib.stride_tricks import sliding_window_view

import tazza as tz
from tazza._ops.numpy_api.rare import scipy_special
from tazza._tracing.proxy import OVERRIDES

scipy_special.register_imported()
CALLS = defaultdict(list)

_NUMBERS = {
    "x": [[0.5, -1.5, 2.25], [100.75, 0, -3]],
    "y": [[2.5, 3, -1.25], [100, 1.5, -3]],
    "z": [[7.5, 0.25, 3], [-2, 4.5, 1]],
    "p": [[1.5, 0.5, 2.25], [100.75, 0, 3]],
    "q": [[2.5, 3, 1.25], [100, 1.5, 0]],
    "v": [-2.5, 0.75, 100],
    "w": [3.25, -1, 2.5],
    "i": [2, 0, 2],
    "j": [1, 1, 0],
}
_DTYPES = "bool int8 uint8 int32 int64 uint64 float16 float32 float64"

# Each is a form and a dtype. These are arguments of the jitted function, and so are traced.
_TRACED = [
    *(("array", dtype) for dtype in _DTYPES.split()),
    ("rank 0", "int16"),
    ("scalar", "uint8"),
    ("scalar", "float32"),
    ("number", "int64"),
    ("number", "float64"),
]
_KINDS = [
    *_TRACED,
    ("captured array", "int16"),
    ("captured array", "float32"),
    ("captured scalar", "int8"),
    ("captured scalar", "float64"),
    ("captured number", "bool"),
    ("captured number", "int64"),
    ("captured number", "float64"),
    ("captured list", "int64"),
    ("captured list", "float64"),
]


def get_name(function):
    owner = getattr(function, "__self__", None)
    if isinstance(owner, np.ufunc):
        return f"{owner.__name__}.{function.__name__}"
    module = getattr(function, "__module__", None) or "numpy"
    return f"{module}.{function.__name__}".removeprefix("numpy.")


def get_roles(call):
    return [*inspect.signature(call).parameters][1:]


def is_traced(kind):
    return kind in _TRACED


def make_operand(role, kind):
    form, dtype = kind[0].removeprefix("captured "), np.dtype(kind[1])
    numbers = np.array(_NUMBERS[role], float)
    array = (abs(numbers) if dtype.kind == "u" else numbers).astype(dtype)
    if form in ("array", "list"):
        return array if form == "array" else array.tolist()
    # The third is not zero in any dtype.
    scalar = array.flat[2 if role in "xp" else 0]
    return {"rank 0": np.array(scalar), "scalar": scalar, "number": scalar.item()}[form]


def list_kinds(call, seed):
    """The ways to call it that have a traced operand, in an order that mixes the kinds."""
    arity, generator = len(get_roles(call)), random.Random(seed)
    ways = [way for way in itertools.product(_KINDS, repeat=arity) if any(map(is_traced, way))]
    generator.shuffle(ways)
    # Floats beside integers, both ways round, come first: they are what a careless cast spoils.
    pairs = [("float32", "int64"), ("int8", "float64"), ("int32", "uint8")]
    first = [tuple(("array", dtype) for dtype in (a, b, b)[:arity]) for a, b in pairs]
    return [*dict.fromkeys([*first, *ways])]


def calls(names, *spellings):
    """Enters ways to call the functions, which are given as they are or by their names in NumPy."""
    functions = [getattr(np, name) for name in names.split()] if isinstance(names, str) else names
    for function in functions:
        CALLS[function] += spellings


def own(x):
    """An array that may be assigned to."""
    return (tz.asarray if is_being_traced(x) else np.asarray)(x).copy()


def is_being_traced(x):
    return type(x) is not x.__class__


def updated(target, update):
    target = own(target)
    update(target)
    return target


# Ufuncs

_UFUNCS = [f for f in OVERRIDES if isinstance(f, np.ufunc) and f.signature is None]
_UNARY, _BINARY = ([f for f in _UFUNCS if f.nin == count] for count in (1, 2))
calls([f for f in _UNARY if f is not np.reciprocal], lambda f, x: f(x))
# What NumPy makes of an integer 0 depends on the CPU.
calls("reciprocal", lambda f, y: f(y))
calls(_BINARY, lambda f, x, y: f(x, y))
calls([f.outer for f in _BINARY if f.outer in OVERRIDES], lambda f, v, w: f(v, w))
calls(
    "add divide power less",
    lambda f, x, y, z: updated(x, lambda out: f(y, z, out=out)),
    lambda f, x, y, z: updated(x, lambda out: f(y, z, out=out, where=np.greater(z, 0))),
    lambda f, p, q: updated(p, lambda out: f(q, 1, out=out, casting="unsafe")),
)
calls("multiply maximum", lambda f, x, y: f(x, y, dtype="float32"))
calls("multiply maximum", lambda f, x, y: f(x, y, dtype="int16"))
calls("sqrt negative", lambda f, x, y: updated(x, lambda out: f(y, out=out, where=[True] * 3)))
calls(
    [f.reduce for f in (np.add, np.multiply, np.maximum, np.minimum, np.fmax, np.fmin)],
    lambda f, x: f(x),
    lambda f, x, p: f(x, None, initial=p),
    lambda f, p: f(p, -1, "int16", keepdims=True),
)
calls([np.logical_or.reduce, np.logical_and.reduce], lambda f, x: f(x), lambda f, x: f(x, None))
calls(
    [np.ufunc.reduce],
    lambda f, x: [f(g, x) for g in (np.bitwise_and, np.bitwise_or, np.bitwise_xor)],
    lambda f, x: f(np.logical_xor, x, None, keepdims=True),
    lambda f, x: [f(g, x, -1) for g in (np.logaddexp, np.hypot, np.subtract)],
    lambda f, x, y: f(np.gcd, x, None, initial=12, where=np.greater(y, 2)),
    lambda f, y: f(np.divide, y, initial=2),
)
calls(
    [np.ufunc.accumulate],
    lambda f, x: [f(g, x) for g in (np.add, np.maximum, np.fmin, np.logical_xor)],
    lambda f, p: f(np.add, p, 1, "int8"),
    lambda f, x: f(np.subtract, x, -1),
)
calls(
    [np.ufunc.at],
    lambda f, v, w: updated(v, lambda a: f(np.add, a, [0, 0, 2], w)),
    lambda f, v, i: updated(v, lambda a: f(np.add, a, i, 1)),
    lambda f, x, v: updated(x, lambda a: f(np.add, a, 1, v)),
    lambda f, p, i: updated(p, lambda a: f(np.add, a, (slice(None), [1, 1, 1]), i)),
    lambda f, v, i, j: updated(v, lambda a: f(np.maximum, a, i, j)),
    lambda f, v, j: updated(v, lambda a: f(np.subtract, a, [1, 1, 0], j)),
    lambda f, v, i: updated(v, lambda a: f(np.negative, a, i)),
)
calls(
    [np.ufunc.reduceat],
    lambda f, v, i: f(np.add, v, i),
    lambda f, x: f(np.minimum, x, [0, 2, 1], 1),
)

# Sorting

calls("sort argsort", lambda f, x: f(x), lambda f, x: f(x, None, "stable"))
calls("partition", lambda f, v: f(v, 1), lambda f, v, i: f(v, i)[i])
calls("argpartition", lambda f, v: f(v, -2))
calls("lexsort", lambda f, v, i: f((v, i)), lambda f, x: f(x))
calls("median nanmedian", lambda f, x: f(x), lambda f, x: f(x, -1, keepdims=True))
calls(
    "quantile nanquantile",
    lambda f, p: f(p, [0.25, 1], -1),
    lambda f, p, j: f(p, np.divide(j, 2)),
    lambda f, p: f(p, 1),
)
calls("percentile nanpercentile", lambda f, p, i: f(p, i, method="higher"), lambda f, p: f(p, 30))
calls("unique", lambda f, i: f(i, True, True, True), lambda f, x: f(x, axis=-1))
calls("unique_all unique_counts unique_inverse", lambda f, i: f(i))
calls("unique_values", lambda f, i: np.sort(f(i)))
calls("isin union1d intersect1d setdiff1d setxor1d", lambda f, x, y: f(x, y))
calls("searchsorted", lambda f, v, x: f(np.sort(v), x), lambda f, v, x: f(v, x, "right", [0, 1, 2]))
calls("digitize", lambda f, x, v: f(x, v), lambda f, x: f(x, [3, 2, 0], right=True))
calls("interp", lambda f, x, v, w: f(x, v, w), lambda f, x, w: f(x, [0, 1, 2], w, period=4))
calls("histogram histogram_bin_edges", lambda f, x: f(x, 4), lambda f, x, v: f(x, v))
calls("histogram", lambda f, x, p: f(x, 3, (0, 3), True, p))
calls("histogram histogram_bin_edges", lambda f, x: f(x, "auto"))
calls("histogram2d", lambda f, v, w: f(v, w, 2))
calls("histogramdd", lambda f, x: f(x, 2))
calls("cumprod nancumprod", lambda f, x: f(x), lambda f, p: f(p, -1, "int16"))
calls("cumulative_sum cumulative_prod", lambda f, v: f(v, include_initial=True))
calls("put", lambda f, x, i, j: updated(x, lambda a: f(a, i, j)))
calls("put_along_axis", lambda f, v, i, j: updated(v, lambda a: f(a, i, j, 0)))

# Elementwise

calls("sinc fix isposinf isneginf real imag iscomplexobj isrealobj", lambda f, x: f(x))
calls("round around", lambda f, x: f(x), lambda f, x: f(x, 1), lambda f, x: f(x, -1))
calls("isclose allclose array_equal", lambda f, x, y: f(x, y), lambda f, x: f(x, x))
calls("isclose", lambda f, x, y, p: f(x, y, 0.5, p))
calls("angle isreal iscomplex real_if_close", lambda f, x: f(x))
calls("array_equiv", lambda f, x, v: f(x, v), lambda f, x: f(x, x))
calls("packbits", lambda f, x: f(x), lambda f, x: f(x, 0, bitorder="little"))
calls("unpackbits", lambda f, x: f(x), lambda f, x: f(x, 1, 27), lambda f, x: f(x, 0, -3, "little"))
calls("unwrap", lambda f, x: f(x), lambda f, x: f(x, 1, 0, period=4))
calls("polyval", lambda f, v, x: f(v, x))
calls("polyadd polysub polymul", lambda f, v, w: f(v, w), lambda f, v: f([0, 1], v))
calls("polyder polyint vander", lambda f, v: f(v), lambda f, v: f(v, 2))
calls("choose", lambda f, i, v, w: f(i, [v, w, v]), lambda f, v, w: f(v, [w, 1], mode="wrap"))
calls("piecewise", lambda f, x, y: f(x, [np.greater(y, 2)], [lambda a: a * a, 1]))
calls("where", lambda f, x, y, z: f(x, y, z), lambda f, x: f(x))
calls("select", lambda f, x, y, z: f([np.greater(x, 1), np.less(x, 0)], [np.add(x, x), y], z))
calls("select", lambda f, x, y: f([x], [y]))
calls("clip", lambda f, x, y, z: f(x, y, z), lambda f, x, y: f(x, None, y))
calls("clip", lambda f, x: f(x, -300, 300), lambda f, x: f(x, None, None))
calls(
    "nan_to_num",
    lambda f, x: f(x),
    lambda f, x: updated(x, lambda a: f(a, copy=False)),
    lambda f, x: f(x[...], copy=False),
    lambda f, x, y: f(np.divide(x, 0), nan=y, posinf=y),
)
calls(
    "copyto",
    lambda f, x, y: updated(x, lambda a: f(a, y)),
    lambda f, x, p: updated(x, lambda a: f(a, p, "unsafe")),
    lambda f, x, y: updated(x, lambda a: f(a, 1, where=y)),
)

# Reductions

_TOTALS, _EXTREMES = "sum nansum prod nanprod", "max amax nanmax min amin nanmin"
_MOMENTS = "mean nanmean var nanvar std nanstd"
calls(
    f"{_TOTALS} {_EXTREMES} {_MOMENTS} any all argmax argmin nanargmax nanargmin ptp count_nonzero",
    lambda f, x: f(x),
    lambda f, x: f(x, axis=-1, keepdims=True),
)
calls(f"{_TOTALS} {_EXTREMES}", lambda f, x, p: f(x, initial=p, where=np.less(x, 50)))
calls("sum any", lambda f, x, y: f(x, axis=0, where=y))
calls("mean std nanvar", lambda f, x, y: f(x, axis=0, where=np.not_equal(y, 3)))
calls("sum prod cumsum nancumsum trace", lambda f, p: f(p, dtype="int8"))
calls("sum mean nanmean var cumsum", lambda f, x: f(x, dtype="float32"))
calls("sum mean max argmax", lambda f, v, x: updated(v, lambda a: f(x, axis=0, out=a)))
# NumPy does not check the shape of this out=, and may crash.
calls("cumsum", lambda f, v, w: updated(np.tile(v, 3)[:3], lambda a: f(np.tile(w, 3)[:3], out=a)))
calls("var std", lambda f, x, j: f(x, ddof=j))
calls("var nanstd", lambda f, x, y: f(x, mean=np.add(y, 0.5)))
calls("cumsum nancumsum", lambda f, x: f(x), lambda f, x: f(x, 0))
calls("average", lambda f, x: f(x), lambda f, x, p: f(x, weights=p, returned=True))
calls("average", lambda f, x, w: f(x, 1, w))
calls([np.linalg.norm], lambda f, x: f(x), lambda f, v: f(v, 1), lambda f, x: f(x, math.inf, 0))
calls("trapezoid", lambda f, x, v: f(x, v), lambda f, x, y: f(x, dx=y))
calls("diff", lambda f, x: f(x), lambda f, x: f(x, 0), lambda f, x, y: f(x, prepend=y))
calls("gradient", lambda f, x: f(x), lambda f, v, w: f(v, w), lambda f, v: f(v, edge_order=2))
calls("ediff1d", lambda f, x: f(x), lambda f, x, v: f(x, v, v))
calls("cov corrcoef", lambda f, x: f(x), lambda f, v, w: f(v, w), lambda f, x: f(x, rowvar=False))
calls("cov", lambda f, x, j: f(x, fweights=j), lambda f, x, i: f(x, bias=True, aweights=i))
calls("apply_over_axes", lambda f, x: f(np.sum, x, [0]))
calls("apply_along_axis", lambda f, x: f(np.cumsum, 0, x), lambda f, x: f(np.max, -1, x))
calls([np.linalg.vector_norm, np.linalg.matrix_norm], lambda f, x: f(x), lambda f, x: f(x, ord=1))
calls([np.linalg.matrix_norm], lambda f, x: f(x, ord=-math.inf, keepdims=True))
calls("bincount", lambda f, i: f(i), lambda f, i, v: f(i, v), lambda f, i, v: f(i, minlength=v))

# Products

calls("dot inner matmul vecdot", lambda f, x, v: f(x, v), lambda f, v, w: f(v, w))
calls([np.linalg.vecdot, np.vdot, np.outer, np.inner], lambda f, x, y: f(x, y))
calls([np.dot, np.matmul, np.linalg.matmul], lambda f, x, y: f(x, np.transpose(y)))
calls([np.cross, np.linalg.cross], lambda f, x, v: f(x, v))
calls("cross", lambda f, x, y: f(x, y, axis=0), lambda f, x, v: f(x, v, 0, axisc=0))
calls([np.linalg.matrix_power], lambda f, x, i: f(own(x)[:, :2], i), lambda f, x: f(x, 2))
if hasattr(np, "matvec"):
    calls("matvec", lambda f, x, v: f(x, v))
    calls("vecmat", lambda f, x, v: f(v, np.transpose(x)))
calls("tensordot kron", lambda f, x, y: f(x, y))
calls("tensordot", lambda f, x, v: f(x, v, 1), lambda f, x, y: f(x, y, (0, 0)))
calls([np.linalg.tensordot], lambda f, x, y: f(x, y, axes=([1], [1])))
calls([np.linalg.outer, np.convolve, np.correlate], lambda f, v, w: f(v, w))
calls("convolve correlate", lambda f, v, w: f(v, w, "same"))
calls("einsum", lambda f, x, y: f("...j,...j", x, y), lambda f, x, v: f("ij,k->ki", x, v))
calls([np.linalg.multi_dot], lambda f, x, y: f([x, np.transpose(y)]))

# Shapes

calls(
    """ravel transpose matrix_transpose squeeze flip flipud fliplr rot90 atleast_1d atleast_2d
    atleast_3d copy shape ndim size zeros_like ones_like diag diagonal trace tril triu nonzero
    flatnonzero argwhere""",
    lambda f, x: f(x),
)
calls("ravel copy diag tril flip transpose", lambda f, v: f(v))
calls("diag diagonal trace tril triu rot90", lambda f, x, j: f(x, j))
calls("rot90", lambda f, x: f(x, 4))
calls("ravel copy", lambda f, x: f(x, order="F"))
calls("reshape", lambda f, x: f(x, -1), lambda f, x: f(x, (3, 2), order="F"))
calls("reshape", lambda f, x: f(x, np.shape(x)), lambda f, x, i: f(x, (i, -1)))
if "copy" in inspect.signature(np.reshape).parameters:
    calls("reshape", lambda f, x: f(x, -1, copy=True), lambda f, x: f(x, np.shape(x), copy=True))
calls("swapaxes moveaxis", lambda f, x: f(x, 0, 1), lambda f, x: f(x, 1, 1))
calls("expand_dims", lambda f, x: f(x, 0))
calls("broadcast_to", lambda f, x: f(x, (2, 3)), lambda f, v, i: f(v, (i, 3)))
calls("broadcast_arrays meshgrid result_type", lambda f, x, v: f(x, v))
calls("concatenate stack hstack vstack dstack column_stack", lambda f, x, y: f([x, y]))
calls("concatenate stack hstack vstack", lambda f, x: f([x]), lambda f, x: f(x))
calls("concatenate", lambda f, x, v: f([x, v], axis=None))
calls("concatenate stack hstack vstack", lambda f, x, y: f([x, y], dtype="float32"))
calls("block", lambda f, x, v: f([[x], [v]]), lambda f, x, y: f([x, y]), lambda f, x: f(x))
# NumPy adds to the indices in their own dtype, which fails if that is unsigned.
calls("insert", lambda f, p, i: f(p, i + np.int64(0), 7), lambda f, p, q: f(p, -1, q))
calls("insert", lambda f, p, v: f(p, v + np.int64(0), 1, axis=1))
calls("delete", lambda f, x, i: f(x, i), lambda f, x, v: f(x, v, 1), lambda f, x: f(x, [-1], 0))
calls("resize", lambda f, x: f(x, (2, 4)), lambda f, x, i: f(x, i))
calls("trim_zeros", lambda f, j: f(j), lambda f, j: f(j, "f"))
calls("rollaxis", lambda f, x: f(x, 1), lambda f, x: f(x, 0, 2))
calls("diagflat tril_indices_from triu_indices_from diag_indices_from", lambda f, x: f(x))
calls("diag_indices_from", lambda f, v: f(np.diag(v)))
calls([np.linalg.diagonal, np.linalg.trace, np.linalg.matrix_transpose], lambda f, x: f(x))
if hasattr(np, "unstack"):
    calls("unstack", lambda f, x: f(x, axis=-1))
calls("append", lambda f, x, v: f(x, v))
calls("split array_split hsplit vsplit", lambda f, x, j: f(x, j), lambda f, x: f(x, [1]))
calls("vsplit dsplit", lambda f, v: f(v, 1))
calls("dsplit", lambda f, x: f(np.atleast_3d(x), 1))
calls("tile roll", lambda f, x, j: f(x, j), lambda f, x: f(x, 0), lambda f, x: f(x, 1))
calls("repeat", lambda f, v, i: f(v, i), lambda f, x, v: f(x, v, 1), lambda f, x: f(x, 1, 0))
calls("pad", lambda f, x, p: f(x, 1, constant_values=p), lambda f, x: f(x, 0))
calls("pad", lambda f, x, i: f(x, i, "reflect"))
calls("pad", lambda f, x: f(x, (1, 2), "mean"), lambda f, x: f(x, 1, "maximum", stat_length=2))
calls("pad", lambda f, p: f(p, 2, "linear_ramp", end_values=(1, 5)))
calls([sliding_window_view], lambda f, v, i: f(v, i), lambda f, v, w: f(v, w), lambda f, v: f(v, 2))

# Selection

calls("take", lambda f, x, i: f(x, i), lambda f, x, v: f(x, v, mode="wrap"))
calls("take", lambda f, x, v: f(x, v, 1, mode="clip"))
calls("take_along_axis", lambda f, v, i: f(v, i, 0))
calls("unravel_index", lambda f, i: f(i, (2, 2)), lambda f, i: f(i, (3,)))
calls("unravel_index", lambda f, i: f(i, np.array([2, 3]), "F"))
calls("ravel_multi_index", lambda f, i, j: f((i, j), (3, 2)), lambda f, v: f([v], 4, "clip"))
calls("ix_", lambda f, i, j: f(i, j))
calls("compress", lambda f, j, x: f(j, x, 1), lambda f, j, x: f(j, x))
calls("extract", lambda f, x, y: f(x, y))
calls("place putmask", lambda f, x, y, i: updated(x, lambda a: f(a, np.greater(y, 2), i)))
calls("fill_diagonal", lambda f, x, p: updated(x, lambda a: f(a, p)))
calls("fill_diagonal", lambda f, x, i: updated(np.tile(x, (3, 1)), lambda a: f(a, i, wrap=True)))
calls("fill_diagonal", lambda f, v, i: updated(np.tile(v, (3, 3, 1)), lambda a: f(a, i)))

# Creation

calls("astype", lambda f, p: f(p, "uint8"), lambda f, x: f(x, x.dtype))
calls("astype", lambda f, x: f(x, x.dtype, copy=False), lambda f, x: f(x, "float16", copy=False))
calls("full_like", lambda f, x, p: f(x, p), lambda f, x, p: f(x, p, "int8"))
calls("empty_like", lambda f, x: np.zeros_like(f(x)))
calls("linspace", lambda f, x, y: f(x, y, 4), lambda f, x, y: f(x, y, 3, False))
calls("linspace", lambda f, x, i: f(x, 9, i), lambda f, p: f(0, p, 3, True, True, "int16", -1))
calls("logspace", lambda f, i, j: f(i, j, 3), lambda f, i, j: f(0, j, 3, base=i))
calls("geomspace", lambda f, y, z: f(y, z, 3), lambda f, p: f(1, p, 3, False))
calls("eye tri", lambda f, x: f(2, 3, 1, like=own(x)), lambda f, x: f(2, dtype=bool, like=own(x)))
calls("identity", lambda f, x: f(2, like=own(x)))
calls("can_cast", lambda f, x: f(x, "float32"))
calls("common_type", lambda f, x, y: f(x, y))
calls(
    "array asarray asanyarray ascontiguousarray",
    lambda f, x: f(x, like=own(x)),
    lambda f, p: f(p, "int16", like=own(p)),
    lambda f, x, y: f([x, y], like=own(x)),
)
calls("array asarray", lambda f, x: f(x, copy=True, like=own(x)))
calls("array asarray", lambda f, x: f(x, copy=None, like=own(x)))
calls("array asarray", lambda f, p: f(p, "float32", copy=False, like=own(p)))
calls("arange", lambda f, v, w: f(v, w, like=own(v)), lambda f, j, w: f(0, 9, w, like=own(j)))
calls("zeros ones", lambda f, x: f(2, like=own(x)), lambda f, x: f(2, x.dtype, like=own(x)))
calls("empty", lambda f, x: np.zeros_like(f(2, like=own(x))))
calls("full", lambda f, x: f((2, 3), x, like=own(x)), lambda f, p: f(3, p, "int8", like=own(p)))

# Operators, indexing and methods, which have code of their own on the way to the functions

_OPERATORS = "add sub mul truediv floordiv mod pow lshift and_ lt eq"
calls([getattr(operator, name) for name in _OPERATORS.split()], lambda f, x, y: f(x, y))
calls([operator.iadd, operator.itruediv, operator.ipow], lambda f, x, y: f(own(x), y))
calls([operator.getitem], lambda f, x, i: f(own(x).T, i), lambda f, x, j: f(own(x), (j, ...)))
calls(
    [operator.setitem],
    lambda f, x, p: updated(x, lambda a: f(a, ..., p)),
    lambda f, x, p: updated(x, lambda a: f(a, a > 0, p)),
    lambda f, x, p: updated(x, lambda a: f(a, (slice(None), [2, 0, 2]), p)),
    lambda f, x, j: updated(x, lambda a: f(a, j, 7)),
)
