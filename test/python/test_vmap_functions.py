"""Every function of `tz` under `vmap`, in values and gradients, against a Python loop."""

from functools import partial

import numpy as np
import pytest
from batching_oracle import assert_same, count_loops, differentiate, loop_map

import tazza as tz

ROWS = 2
_random = np.random.default_rng(0)


def real(*shape):
    return _random.normal(size=(ROWS, *shape))


def positive(*shape):
    return _random.uniform(0.5, 2, (ROWS, *shape))


def whole(low, high, *shape, dtype="int64"):
    return _random.integers(low, high, (ROWS, *shape)).astype(dtype)


def seeds():
    return whole(0, 2**60, dtype="uint64")


def each(names, *args, **options):
    """Functions that take the same arguments make one case."""
    functions = [partial(getattr(tz, name), **options) for name in names.split()]
    return names, lambda *rows: [f(*rows) for f in functions], args


def case(names, f, *args):
    return names, f, args


CASES = [
    each("abs absolute fabs negative positive copy sign square reciprocal relu", real(3)),
    each("floor ceil trunc rint round isfinite isinf isnan signbit logical_not", real(3)),
    each("exp expm1 sin cos tanh erf sigmoid silu softplus gelu stop_gradient", real(3)),
    each("log log1p sqrt rsqrt erfc gammaln digamma", positive(3)),
    each("asarray ravel squeeze transpose flip zeros_like ones_like", real(2, 1, 3)),
    each("add subtract multiply divide true_divide copysign", real(2, 3), real(3)),
    each("maximum minimum fmax fmin nextafter", real(3), real()),
    each("floor_divide mod remainder divmod pow power", positive(3), positive(3)),
    each("equal not_equal less less_equal greater greater_equal", real(3), real(3)),
    each("logical_and logical_or logical_xor", whole(0, 2, 4), whole(0, 2, 4)),
    each("bitwise_and bitwise_or bitwise_xor", whole(0, 99, 3), whole(0, 99, 3)),
    each("left_shift right_shift", whole(0, 99, 3), whole(0, 5)),
    each("invert bitwise_not", whole(0, 99, 3)),
    each("clip", real(4), -positive(), positive(4)),
    each("where", whole(0, 2, 4, dtype=bool), real(4), real()),
    case("astype", lambda x: tz.astype(x, "float32"), real(3)),
    each("sum mean max min any all argmax argmin cumsum", real(3, 4), axis=0),
    each("prod var std norm", real(3, 4), axis=1),
    each("softmax log_softmax logsumexp", real(3, 4), axis=0),
    each("sort argsort", real(4, 3), axis=0),
    case("top_k", lambda x: tz.top_k(x, 2), real(3, 5)),
    case("reshape", lambda x: tz.reshape(x, (3, -1)), real(2, 3)),
    case(
        "swapaxes moveaxis", lambda x: (tz.swapaxes(x, 0, 2), tz.moveaxis(x, 0, 2)), real(2, 3, 4)
    ),
    case(
        "expand_dims broadcast_to",
        lambda x: tz.broadcast_to(tz.expand_dims(x, 1), (2, 3, 4)),
        real(3),
    ),
    case("with_layout", lambda x: tz.with_layout(x, (1, 0)), real(2, 3)),
    case(
        "concatenate stack",
        lambda x, y: (tz.concatenate([x, y], 1), tz.stack([y, x], 1)),
        real(2, 3),
        real(2, 3),
    ),
    case("split", lambda x: tz.split(x, [1], 1), real(2, 3)),
    case(
        "pad",
        lambda x, v: (tz.pad(x, 1, constant_values=v), tz.pad(x, 2, "reflect")),
        real(3, 4),
        real(),
    ),
    each("take", real(3, 5, 2), whole(-5, 5, 2, 3), axis=1),
    case("one_hot", lambda i: tz.one_hot(i, 5), whole(0, 5, 3)),
    case(
        "full full_like constant_fill diagonal_fill",
        lambda v, x: (
            tz.full((2, 3), v),
            tz.full_like(x, v),
            tz.constant_fill((2,), v),
            tz.diagonal_fill((2, 3), v),
        ),
        real(),
        real(3),
    ),
    case(
        "zeros ones arange range_fill",
        lambda x: x + tz.zeros(3) + tz.ones(3) * tz.arange(3) + tz.range_fill((3,)),
        real(3),
    ),
    each("matmul", real(2, 3, 4), real(4, 5)),
    each("conv", real(2, 4, 6), real(6, 2, 3), real(6), groups=2, stride=2, padding=1),
    each("conv_transpose", real(1, 3, 4, 2), real(2, 2, 3, 3), stride=2, order="NHWC"),
    each("attention", real(4, 3, 5), real(2, 6, 5), real(2, 6, 2), causal=True),
    case(
        "attention",
        lambda q, k, bias: tz.attention(q, k, k, mask=bias),
        real(3, 5),
        real(6, 5),
        real(6),
    ),
    case(
        "max_pool avg_pool",
        lambda x: (tz.max_pool(x, (2, 2)), tz.avg_pool(x, (3, 2), padding=1)),
        real(1, 2, 4, 5),
    ),
    case("resize", lambda x: tz.resize(x, (5, 3)), real(1, 2, 3, 4)),
    each("integral_image", real(2, 3, 4)),
    each("affine_channel", real(2, 3, 2), real(3), real(3)),
    each("batch_norm", real(4, 3, 2), real(3), real(3), return_stats=True),
    each("batch_norm", real(2, 2, 3), real(3), real(3), real(3), positive(3), order="NHWC"),
    each("channel_stats channel_moments", real(2, 3, 2)),
    each("channel_backprop_stats", real(2, 3), real(3), positive(3), real(2, 3)),
    each("channel_shuffle", real(2, 6), groups=2),
    each("layer_norm", real(3, 4), real(4), real(4)),
    each("rms_norm", real(3, 4), real(4)),
    case("group_norm", lambda x, w: tz.group_norm(x, 2, w), real(2, 4, 3), real(4)),
    case(
        "choose_qparams",
        lambda x: (tz.choose_qparams(x), tz.choose_qparams(x, axis=-1)),
        real(5, 3),
    ),
    each("quantize fake_quantize", real(5), positive() / 50, whole(90, 140, dtype="int32")),
    each("fake_quantize", real(2, 3), positive(3) / 50, whole(90, 140, 3, dtype="int32"), axis=1),
    each("dequantize", whole(0, 255, 4, dtype="uint8"), positive(), whole(0, 9, dtype="int32")),
    case(
        "uniform_fill",
        lambda low, high, s: tz.uniform_fill((2, 3), low, high, dtype="float64", seed=s),
        -positive(),
        positive(),
        seeds(),
    ),
    case(
        "gaussian_fill",
        lambda std, s, at: tz.gaussian_fill(
            (5,), 1, std, dtype="float64", seed=3, stream=s, offset=at
        ),
        positive(),
        seeds(),
        seeds(),
    ),
    case(
        "uniform_int_fill",
        lambda high, s: tz.uniform_int_fill((5,), 0, high, seed=s),
        whole(5, 99, dtype="int32"),
        seeds(),
    ),
    case(
        "bernoulli_fill", lambda p, s: tz.bernoulli_fill((9,), p, seed=s), positive(9) / 2, seeds()
    ),
    case("categorical_fill", lambda x, s: tz.categorical_fill((9,), x, seed=s), real(4), seeds()),
    case("permutation_fill", lambda s: tz.permutation_fill((2, 5), seed=s), seeds()),
    case(
        "xavier_fill msra_fill",
        lambda s: (tz.xavier_fill((2, 3), seed=s), tz.msra_fill((2, 3), seed=s)),
        seeds(),
    ),
]

# These compute nothing, or are tested with the transforms and with control flow.
OTHERS = """
    clear_cache constant devices export get_num_threads jit load manual_seed parse profile
    set_num_threads to_device check checkpoint cond custom_jvp custom_vjp fori_loop grad hessian
    jacfwd jacrev jvp lengths_range_fill scan value_and_grad vjp vmap while_loop
"""


def test_the_table_has_every_function():
    public = {name: getattr(tz, name) for name in tz.__all__}
    functions = {name for name, x in public.items() if callable(x) and not isinstance(x, type)}
    assert functions - {name for names, *_ in CASES for name in names.split()} <= {*OTHERS.split()}


@pytest.mark.parametrize(("f", "args"), [pytest.param(*rest, id=names) for names, *rest in CASES])
def test_a_batch_is_a_loop(f, args):
    def run(mapper, *batches):
        """With all arguments mapped, with the first alone, and with all but that."""
        rest = len(batches) - 1
        choices = [(0,) + (0,) * rest, (0,) + (None,) * rest, (None,) + (0,) * rest]
        return [
            differentiate(mapper(f, axes))(
                *(x[0] if axis is None else x for x, axis in zip(batches, axes, strict=True))
            )
            for axes in choices[: 3 if rest else 1]
        ]

    expected = tz.jit(partial(run, loop_map), optimize=False)(*args)
    assert_same(tz.jit(partial(run, tz.vmap), optimize=False)(*args), expected)
    assert count_loops(tz.vmap(f), *args) == 0
