"""NumPy's products: their meaning, dtypes, errors and derivatives.

test_drawn_products.py has the sizes that reach the fast paths.
"""

import numpy as np
import pytest
from numpy_oracle import (
    BFLOAT16,
    assert_same,
    assert_sum,
    check,
    compile_for_any_sizes,
    sample,
    whole_numbers,
)

import tazza as tz
from tazza.testing import check_grads


def make_operands(*shapes, dtype="float32"):
    return [whole_numbers(shape, dtype, seed) for seed, shape in enumerate(shapes)]


# ---- matmul ----


@pytest.mark.parametrize(
    "shapes",
    [
        [(5, 7), (7, 3)],
        [(7,), (7,)],
        [(7,), (2, 7, 3)],
        [(2, 5, 7), (7,)],
        [(2, 5, 7), (7, 3)],
        [(2, 1, 5, 7), (4, 7, 3)],
        [(1, 1, 7), (1, 7, 1)],
        [(5, 1), (1, 3)],
        [(0, 2, 3), (1, 3, 4)],
    ],
    ids=str,
)
def test_matmul_broadcasts(either_jit, shapes):
    check(either_jit, lambda a, b: a @ b, *make_operands(*shapes))


def test_a_sum_of_no_terms_overwrites_dirty_memory():
    out = np.full((2, 3), np.nan, np.float32)
    tz.matmul(*make_operands((2, 0), (0, 3)), out=out)
    assert_same(out, np.zeros((2, 3), np.float32))


def test_an_operand_is_never_broadcast():
    for shapes in [(4, 5, 7), (7, 3)], [(4, 1, 5, 7), (6, 7, 3)]:
        assert "broadcast" not in tz.jit(np.matmul).lower(*make_operands(*shapes)).text()


def test_a_product_with_a_vector_and_a_spelled_one_stay_sums():
    a, b = sample((3, 4001)) + 1, sample((4001, 2), seed=1) + 1
    wide = a.astype(np.float64)
    for function in (lambda a, b: a @ b[:, 0], lambda a, b: (a[:, :, None] * b).sum(1)):
        assert "contract" not in tz.jit(function).lower(a, b).text("linalg")
        assert_sum(tz.jit(function)(a, b), function(wide, b), function(abs(wide), abs(b)))


@pytest.mark.parametrize(
    "dtypes",
    [
        ("bool", "bool"),
        ("bool", "int8"),
        ("uint8", "int8"),
        ("int16", "int16"),
        ("int64", "float16"),
    ],
    ids=str,
)
def test_dtypes_promote_and_integers_wrap(either_jit, dtypes):
    a, b = sample((5, 3), dtypes[0]), sample((3, 4), dtypes[1], seed=1)
    check(either_jit, lambda a, b: (a @ b, a @ b[:, 0], np.kron(a, b)), a, b, rtol=1e-12)


def test_dtype_widens():
    a, b = np.uint8([[255, 255]] * 2), np.int8([[127, -128]] * 2)
    assert_same(tz.matmul(a, b, dtype="int32"), np.int32([[64770, -65280]] * 2))
    halves = np.full((2, 3), 300, np.float16)
    assert_same(tz.matmul(halves, halves.T, dtype="float32"), np.full((2, 2), 27e4, np.float32))
    with pytest.raises(tz.DTypeError, match="rules out float16 to int32"):
        tz.matmul(halves, halves.T, dtype="int32")


@pytest.mark.parametrize("dtype", [np.dtype("float16"), BFLOAT16], ids=str)
def test_halves_accumulate_in_float32(dtype):
    ones = np.ones((2, 4096), dtype)
    assert_same(tz.matmul(ones, ones.T), np.full((2, 2), 4096, dtype))


def test_in_place_and_with_out(either_jit):
    def update(a, b):
        c, d = a.copy(), np.zeros_like(a)
        c @= b
        np.dot(c, b, out=d)
        return c, d, np.matmul(d, b, out=c.copy()), a.dot(b)

    check(either_jit, update, *make_operands((5, 3), (3, 3)))


# ---- The other products ----

PRODUCTS = {
    "dot": (np.dot, (2, 5, 7), (3, 7, 4)),
    "dot with a scalar": (np.dot, (), (3, 7)),
    "inner": (np.inner, (2, 5, 7), (3, 7)),
    "tensordot": (np.tensordot, (2, 5, 7), (5, 7, 3)),
    "tensordot to rank 0": (np.tensordot, (5, 7), (5, 7)),
    "tensordot over none": (lambda a, b: np.tensordot(a, b, 0), (2, 3), (4,)),
    "tensordot by lists": (
        lambda a, b: np.tensordot(a, b, ([2, 0], [0, -1])),
        (2, 5, 7),
        (7, 3, 2),
    ),
    "kron": (np.kron, (2, 3), (4, 5)),
    "kron of two ranks": (np.kron, (3,), (2, 4, 5)),
    "multi_dot": (lambda *x: np.linalg.multi_dot(x), (2, 9), (9, 3), (3, 8), (8, 4)),
    "multi_dot of vectors": (lambda *x: np.linalg.multi_dot(x), (9,), (9, 3), (3,)),
    "sublists": (lambda a, b: np.einsum(a, [..., 30, 2], b, [2, 1]), (2, 5, 7), (7, 3)),
    "sublists with a result": (lambda a, b: np.einsum(a, [0, 1], b, [1, 2], [2]), (5, 7), (7, 3)),
}


@pytest.mark.parametrize("name", PRODUCTS)
def test_a_product_is_numpys(either_jit, name):
    function, *shapes = PRODUCTS[name]
    check(either_jit, lambda *arrays: function(*arrays), *make_operands(*shapes))


EINSUMS = {
    "ij,jk": [(5, 7), (7, 3)],
    "aB, BA": [(5, 7), (7, 3)],
    "ji": [(5, 7)],
    "ii": [(4, 4)],
    "iji->ji": [(4, 3, 4)],
    "iii,ij->j": [(3, 3, 3), (3, 2)],
    "ij,ij->i": [(5, 7), (5, 7)],
    "ij,kl->li": [(5, 7), (2, 3)],
    ",ij": [(), (2, 3)],
    "...ij,...jk": [(4, 1, 5, 7), (2, 7, 3)],
    "i...j,j...->...i": [(5, 2, 4, 7), (7, 4)],
    "ij,jk->ik": [(5, 1), (7, 3)],
    "bij,bjk->kbi": [(1, 5, 7), (4, 7, 3)],
    "ij,jk,jl->ikl": [(5, 7), (7, 3), (7, 2)],
    "ab,bc,cd,de,ef,fa": [(2, 3), (3, 2)] * 3,
}


@pytest.mark.parametrize("subscripts", EINSUMS)
def test_einsum(either_jit, subscripts):
    operands = make_operands(*EINSUMS[subscripts])
    check(either_jit, lambda *arrays: np.einsum(subscripts, *arrays), *operands)


def test_einsum_sums_a_label_that_one_operand_has(jit):
    def count(*shape):
        return np.arange(np.prod(shape)).reshape(shape)

    assert jit(lambda x: np.einsum("iij->i", x))(count(2, 2, 3)).tolist() == [3, 30]
    chain = jit(lambda *x: np.einsum("abc,cd,def->abd", *x, optimize="greedy"))
    assert chain(count(1, 2, 2), count(2, 2), count(2, 2, 2)).tolist() == [[[12, 66], [36, 242]]]


@pytest.mark.parametrize("length", [1000, "n"])
def test_the_order_of_products_avoids_a_large_one(length):
    tall, wide = tz.Spec((length, 4), "float32"), tz.Spec((4, length), "float32")
    for function in (
        lambda a, b, c: np.einsum("ij,jk,kl->il", a, b, c),
        lambda a, b, c: np.linalg.multi_dot([a, b, c]),
    ):
        assert "-> tensor<4x4xf32>" in tz.jit(function).lower(tall, wide, tall).text()


@pytest.mark.parametrize("dtype", ["bool", "int8"])
def test_einsum_sums_in_the_dtype_of_out(jit, dtype):
    def count(a):
        return np.einsum("ij,kj", a, a, out=np.zeros_like(a, np.int32, shape=(2, 2)))

    assert_same(jit(count)(np.ones((2, 300), dtype)), np.full((2, 2), 300, np.int32))


def test_writing_to_einsums_view_is_not_lost(either_jit):
    def set_diagonal(x):
        x = x.copy()
        np.einsum("ii->i", x)[:] = 0
        return x

    check(either_jit, set_diagonal, sample((3, 3)))


# ---- Vectors that slide ----


@pytest.mark.parametrize("function", [np.convolve, np.correlate], ids=lambda f: f.__name__)
def test_every_mode_with_either_vector_longer(function):
    def slide(a, v):
        return tuple(function(a, v, mode) for mode in ("valid", "same", "full"))

    for compiled in tz.jit(slide, dynamic=True), compile_for_any_sizes(slide, *make_operands(2, 2)):
        for lengths in (9, 4), (4, 9), (9, 3), (3, 8), (4, 4), (1, 5):
            a, v = make_operands(*lengths)
            assert_same(compiled(a, v), slide(a, v))


def test_an_infinite_tap_meets_nothing_past_the_ends(jit):
    check(jit, lambda a, v: np.convolve(a, v), np.float32([1, 2, 3, 4]), np.float32([1, np.inf, 2]))


# ---- Kernels ----


def test_a_linear_layer_with_gelu_is_one_kernel():
    x, w, bias = sample((40, 96)), sample((96, 80)), sample(80)
    assert tz.jit(lambda x, w, b: tz.gelu(x @ w + b)).lower(x, w, bias).kernel_count == 1
    w, bias = tz.constant(w.T), tz.constant(bias)
    layer = tz.jit(lambda x: tz.gelu(x @ w.T + bias))
    assert layer.lower(tz.Spec(("batch", "length", 96), "float32")).kernel_count == 1


def test_one_function_serves_every_size():
    product = tz.jit(lambda a, b: a @ b, dynamic=True)
    for rows, terms, columns in (3, 4, 5), (17, 2, 33), (2, 0, 2), (0, 9, 4):
        a, b = make_operands((rows, terms), (terms, columns))
        assert_same(product(a, b), a @ b)
    assert product.compile_count == 1


# ---- Derivatives ----


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (np.matmul, [(2, 1, 3, 4), (2, 4, 2)]),
        (lambda a, b: np.einsum("iij,kj,kl->il", a, b, b), [(2, 2, 3), (4, 3)]),
        (np.convolve, [(6,), (3,)]),
    ],
    ids=["matmul", "einsum", "convolve"],
)
def test_two_orders_in_both_modes(function, shapes):
    operands = [sample(shape, "float64", seed) for seed, shape in enumerate(shapes)]
    check_grads(lambda a, b: np.sin(function(a, b)), operands, order=2)


def test_a_gradient_is_one_product_for_each_operand(either_jit):
    def pull_back(a, b, dy):
        return tz.vjp(np.matmul, a, b)[1](dy)

    def reference(a, b, dy):
        return dy @ b.T, np.einsum("bmk,bmn->kn", a, dy)

    operands = make_operands((2, 5, 7), (7, 3), (2, 5, 3))
    check(either_jit, pull_back, *operands, reference=reference)
    assert either_jit(pull_back).lower(*operands).kernel_count == 2


# ---- Errors ----


def in_place(a, b):
    a = a.copy()
    a @= b
    return a


@pytest.mark.parametrize(
    ("function", "shapes", "message"),
    [
        (np.matmul, [(2, 3), (4, 5)], r"\[2, 3\] and \[4, 5\]: axis 1 .* size 3, and axis 0 .* 4"),
        (np.matmul, [(2, 1), (4, 5)], r"\[2, 1\] and \[4, 5\]"),
        (np.matmul, [(2, 3), (1,)], "3 terms by 1"),
        (np.matmul, [(2, 3, 4), (5, 4, 3)], r"2, 3, 4.* and .5, 4, 3.*2.* and .*5"),
        (np.matmul, [(), (4, 5)], r"as matrices; use \*"),
        (in_place, [(2, 3), (3, 1)], "size 3 where the product has 1"),
        (np.tensordot, [(2, 3, 4), (4, 3, 2)], r"\[2, 3, 4\] and \[4, 3, 2\]"),
        (
            lambda a, b: np.tensordot(a, b, ([0, 1], 0)),
            [(2, 3), (2, 3)],
            r"\(0, 1\) with .* \(0,\)",
        ),
        (lambda *x: np.linalg.multi_dot(x), [(2, 3), (3,), (3, 2)], "vectors at the ends"),
        (np.convolve, [(3,), (0,)], "0 elements along 3"),
        (np.convolve, [(3, 2), (2,)], "needs vectors"),
        (lambda a, v: np.correlate(a, v, "most"), [(3,), (2,)], "not 'most'"),
        (lambda a: np.einsum("ii", a), [(2, 3)], "'i' stands for sizes 2 and 3"),
        (lambda a, b: np.einsum("ij,jk", a, b), [(2, 3), (4, 5)], "2, 3.* and .4, 5"),
        (lambda a: np.einsum("ij,jk", a), [(2, 3)], "for 2 operands, not 1"),
        (lambda a: np.einsum("ijk", a), [(2, 3)], "'ijk' do not suit"),
        (lambda a: np.einsum("ij->k", a), [(2, 3)], "'k' must be in an operand"),
        (lambda a: np.einsum("ij->ii", a), [(2, 3)], "only once"),
        (lambda a: np.einsum("i...->i", a), [(2, 3)], "needs '...' for 1 more"),
        (lambda a: np.einsum("i.j", a), [(2, 3)], "must be letters"),
        (lambda a: np.einsum(a, [0, 52]), [(2, 3)], "from 0 to 51, not 52"),
    ],
)
def test_errors_name_the_numbers(function, shapes, message):
    operands = make_operands(*shapes)
    with pytest.raises(ValueError):  # noqa: PT011
        function(*operands)
    with pytest.raises(tz.InvalidValueError, match=message):
        tz.jit(lambda *arrays: function(*arrays))(*operands)
    with pytest.raises(tz.InvalidValueError, match=message):
        compile_for_any_sizes(function, *operands)(*operands)
