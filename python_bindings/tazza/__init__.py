"""Compiles NumPy-style tensor programs into fused, vectorized, threaded kernels.

>>> import numpy as np, tazza as tz
>>> @tz.jit
... def block(x, scale, bias):
...     return np.maximum(tz.affine_channel(x, scale, bias), 0)

Every op also works outside `jit`, on arrays, through the same compiler, and takes `out=`.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from tazza import _native, _pickling
from tazza import debug as debug
from tazza import tree as tree
from tazza._base import lazy as _lazy
from tazza._base.errors import (
    AxisError,
    DeviceError,
    DTypeError,
    Error,
    IntegerOverflowError,
    InternalError,
    InvalidValueError,
    NaNError,
    OutOfMemoryError,
    OutOfRangeError,
    TraceError,
    UnsupportedError,
)
from tazza._base.settings import clear_cache, get_num_threads, manual_seed, set_num_threads
from tazza._base.spec import Spec
from tazza._interop.devices import devices
from tazza._jit import Function, jit
from tazza._jit.bundles import export
from tazza._jit.copies import to_device
from tazza._jit.profile import KernelProfile, Profile, profile
from tazza._jit.programs import Lowered, Module, ModuleFunction, load, parse
from tazza._native import DeviceArray
from tazza._ops.arithmetic import (
    absolute,
    add,
    ceil,
    clip,
    copysign,
    cos,
    divide,
    divmod,
    exp,
    expm1,
    fabs,
    floor,
    floor_divide,
    fmax,
    fmin,
    log,
    log1p,
    maximum,
    minimum,
    multiply,
    negative,
    nextafter,
    positive,
    power,
    reciprocal,
    remainder,
    rint,
    round,
    sign,
    signbit,
    sin,
    sqrt,
    square,
    subtract,
    tanh,
    trunc,
)
from tazza._ops.attention import attention
from tazza._ops.channels import (
    affine_channel,
    batch_norm,
    channel_backprop_stats,
    channel_moments,
    channel_shuffle,
    channel_stats,
)
from tazza._ops.checks import check
from tazza._ops.convolution import conv, conv_transpose
from tazza._ops.creation import (
    arange,
    asarray,
    astype,
    copy,
    full,
    full_like,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from tazza._ops.fills import constant_fill, diagonal_fill, lengths_range_fill, range_fill
from tazza._ops.images import integral_image, resize
from tazza._ops.joining import concatenate, pad, split, stack
from tazza._ops.logic import (
    bitwise_and,
    bitwise_or,
    bitwise_xor,
    equal,
    greater,
    greater_equal,
    invert,
    isfinite,
    isinf,
    isnan,
    left_shift,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    not_equal,
    right_shift,
    where,
)
from tazza._ops.neural import (
    erf,
    gelu,
    log_softmax,
    one_hot,
    relu,
    rsqrt,
    sigmoid,
    silu,
    softmax,
    softplus,
)
from tazza._ops.normalization import group_norm, layer_norm, rms_norm
from tazza._ops.pooling import avg_pool, max_pool
from tazza._ops.products import matmul
from tazza._ops.quantization import choose_qparams, dequantize, fake_quantize, quantize
from tazza._ops.random_fills import (
    bernoulli_fill,
    categorical_fill,
    gaussian_fill,
    msra_fill,
    permutation_fill,
    uniform_fill,
    uniform_int_fill,
    xavier_fill,
)
from tazza._ops.reductions import (
    all,
    any,
    argmax,
    argmin,
    cumsum,
    logsumexp,
    max,
    mean,
    min,
    norm,
    prod,
    std,
    sum,
    var,
)
from tazza._ops.shapes import (
    broadcast_to,
    expand_dims,
    flip,
    moveaxis,
    ravel,
    reshape,
    squeeze,
    swapaxes,
    take,
    transpose,
    with_layout,
)
from tazza._ops.sorting import argsort, sort, top_k
from tazza._ops.special import digamma, erfc, gammaln
from tazza._tracing.constant import constant
from tazza._transforms.batching import vmap
from tazza._transforms.checkpoint import checkpoint
from tazza._transforms.control_flow import cond, fori_loop, scan, while_loop
from tazza._transforms.custom_rules import custom_jvp, custom_vjp
from tazza._transforms.derivatives import grad, jvp, stop_gradient, value_and_grad, vjp
from tazza._transforms.jacobians import hessian, jacfwd, jacrev

__version__ = _native.VERSION

abs = absolute
bitwise_not = invert
mod = remainder
pow = power
true_divide = divide

if TYPE_CHECKING:
    from tazza import array_api as array_api
    from tazza import testing as testing
else:

    def __getattr__(name: str) -> ModuleType:
        if name not in ("array_api", "testing"):
            raise AttributeError(f"module 'tazza' has no attribute '{name}'")
        with _lazy.delaying_forks:
            return importlib.import_module(f"tazza.{name}")


__all__ = [
    "AxisError",
    "DTypeError",
    "DeviceArray",
    "DeviceError",
    "Error",
    "Function",
    "IntegerOverflowError",
    "InternalError",
    "InvalidValueError",
    "KernelProfile",
    "Lowered",
    "Module",
    "ModuleFunction",
    "NaNError",
    "OutOfMemoryError",
    "OutOfRangeError",
    "Profile",
    "Spec",
    "TraceError",
    "UnsupportedError",
    "abs",
    "absolute",
    "add",
    "affine_channel",
    "all",
    "any",
    "arange",
    "argmax",
    "argmin",
    "argsort",
    "asarray",
    "astype",
    "attention",
    "avg_pool",
    "batch_norm",
    "bernoulli_fill",
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "bitwise_xor",
    "broadcast_to",
    "categorical_fill",
    "ceil",
    "channel_backprop_stats",
    "channel_moments",
    "channel_shuffle",
    "channel_stats",
    "check",
    "checkpoint",
    "choose_qparams",
    "clear_cache",
    "clip",
    "concatenate",
    "cond",
    "constant",
    "constant_fill",
    "conv",
    "conv_transpose",
    "copy",
    "copysign",
    "cos",
    "cumsum",
    "custom_jvp",
    "custom_vjp",
    "dequantize",
    "devices",
    "diagonal_fill",
    "digamma",
    "divide",
    "divmod",
    "equal",
    "erf",
    "erfc",
    "exp",
    "expand_dims",
    "expm1",
    "export",
    "fabs",
    "fake_quantize",
    "flip",
    "floor",
    "floor_divide",
    "fmax",
    "fmin",
    "fori_loop",
    "full",
    "full_like",
    "gammaln",
    "gaussian_fill",
    "gelu",
    "get_num_threads",
    "grad",
    "greater",
    "greater_equal",
    "group_norm",
    "hessian",
    "integral_image",
    "invert",
    "isfinite",
    "isinf",
    "isnan",
    "jacfwd",
    "jacrev",
    "jit",
    "jvp",
    "layer_norm",
    "left_shift",
    "lengths_range_fill",
    "less",
    "less_equal",
    "load",
    "log",
    "log1p",
    "log_softmax",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "logsumexp",
    "manual_seed",
    "matmul",
    "max",
    "max_pool",
    "maximum",
    "mean",
    "min",
    "minimum",
    "mod",
    "moveaxis",
    "msra_fill",
    "multiply",
    "negative",
    "nextafter",
    "norm",
    "not_equal",
    "one_hot",
    "ones",
    "ones_like",
    "pad",
    "parse",
    "permutation_fill",
    "positive",
    "pow",
    "power",
    "prod",
    "profile",
    "quantize",
    "range_fill",
    "ravel",
    "reciprocal",
    "relu",
    "remainder",
    "reshape",
    "resize",
    "right_shift",
    "rint",
    "rms_norm",
    "round",
    "rsqrt",
    "scan",
    "set_num_threads",
    "sigmoid",
    "sign",
    "signbit",
    "silu",
    "sin",
    "softmax",
    "softplus",
    "sort",
    "split",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "std",
    "stop_gradient",
    "subtract",
    "sum",
    "swapaxes",
    "take",
    "tanh",
    "to_device",
    "top_k",
    "transpose",
    "true_divide",
    "trunc",
    "uniform_fill",
    "uniform_int_fill",
    "value_and_grad",
    "var",
    "vjp",
    "vmap",
    "where",
    "while_loop",
    "with_layout",
    "xavier_fill",
    "zeros",
    "zeros_like",
]

_pickling.publish({name: globals()[name] for name in __all__})
