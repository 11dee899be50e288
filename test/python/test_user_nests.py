"""A user's own linalg ops, in a source program."""

import gpu_harness
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tazza as tz

ELEMENTS = {
    "bool": "i1",
    "uint8": "ui8",
    "int32": "i32",
    "int64": "i64",
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
}


def sample(*shape, dtype=np.float32):
    """Small whole numbers, so that sums are exact in any order."""
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(dtype)


def spell(array, dynamic):
    sizes = ["?" if dynamic else str(size) for size in array.shape]
    return f"tensor<{'x'.join([*sizes, ELEMENTS[array.dtype.name]])}>"


@pytest.fixture(params=["tuned", "plain", pytest.param("cuda", marks=pytest.mark.cuda)])
def call(request):
    """Runs the function @f of a text."""
    if request.param == "cuda":
        request.getfixturevalue("cuda")
        return lambda text, *arrays: gpu_harness.run(tz.parse(text, device="cuda").f, *arrays)
    return lambda text, *arrays: tz.parse(text, optimize=request.param == "tuned").f(*arrays)


def write_nest(maps, body, ins, outs, dynamic, *, reduced=""):
    """A function of one nest. `maps` reads "i, j: i, j; i", and `body` names %a, %b and so on."""
    loops, indices = maps.split(":")
    types = [spell(array, dynamic) for array in (*ins, *outs)]
    names = [f"%t{number}" for number in range(len(types))]
    elements = [ELEMENTS[array.dtype.name] for array in (*ins, *outs)]
    kinds = ["reduction" if loop in reduced else "parallel" for loop in loops.split(", ")]

    def join(items):
        return ", ".join(items)

    def clause(word, part):
        return f"{word}({join(names[part])} : {join(types[part])})" if names[part] else ""

    results = join(types[len(ins) :])
    return f"""
    func.func @f({join(map("{}: {}".format, names, types))}) -> ({results}) {{
      %r:{len(outs)} = linalg.generic {{
          indexing_maps = [{join(f"affine_map<({loops}) -> ({i})>" for i in indices.split(";"))}],
          iterator_types = [{join(f'"{kind}"' for kind in kinds)}]}}
          {clause("ins", slice(len(ins)))} {clause("outs", slice(len(ins), None))} {{
      ^bb0({join(map("%{}: {}".format, "abcdef", elements))}):
        {body}
      }} -> ({results})
      return {join(f"%r#{number}" for number in range(len(outs)))} : {results}
    }}"""


@pytest.fixture(params=[False, True], ids=["static", "dynamic"])
def nest(request, call):
    def run(maps, body, ins, outs, **options):
        return call(write_nest(maps, body, ins, outs, request.param, **options), *ins, *outs)

    return run


def binary(op, operands, element="f32"):
    return f"%y = arith.{op} {operands} : {element}\n linalg.yield %y : {element}"


X, ROW, COLUMN = sample(37, 70), sample(70), sample(37)
COPY = "linalg.yield %a : f32"


def fold(step, start, terms):
    for term in terms:
        start = step(start, term)
    return start


@pytest.mark.parametrize(
    ("op", "operands", "step"),
    [
        ("addf", "%b, %a", np.add),
        ("addf", "%a, %b", np.add),
        ("maximumf", "%a, %b", np.maximum),
        ("minnumf", "%a, %b", np.fmin),
        ("subf", "%b, %a", np.subtract),
        ("subf", "%a, %b", lambda total, term: term - total),
    ],
)
def test_a_reduction_goes_on_from_its_start(nest, op, operands, step):
    rows = nest("i, j: i, j; i", binary(op, operands), [X], [COLUMN], reduced="j")
    assert_array_equal(rows, fold(step, COLUMN, X.T))
    columns = nest("i, j: i, j; j", binary(op, operands), [X], [ROW], reduced="i")
    assert_array_equal(columns, fold(step, ROW, X))


def test_a_reduction_of_nothing_gives_its_start(nest):
    for op in ("addf", "subf"):
        total = nest("i, j: i, j; i", binary(op, "%a, %b"), [sample(37, 0)], [COLUMN], reduced="j")
        assert_array_equal(total, COLUMN)


def test_a_reduction_of_bits(nest):
    x, start = X.astype(np.int32) * 12345, COLUMN.astype(np.int32)
    total = nest("i, j: i, j; i", binary("xori", "%a, %b", "i32"), [x], [start], reduced="j")
    assert_array_equal(total, np.bitwise_xor.reduce(x, 1) ^ start)


def test_two_totals_that_depend_on_each_other(nest):
    body = """
        %j = linalg.index 1 : index
        %at = arith.index_cast %j : index to i64
        %wins = arith.cmpf ogt, %a, %b : f32
        %best:2 = scf.if %wins -> (f32, i64) {
          scf.yield %a, %at : f32, i64
        } else {
          scf.yield %b, %c : f32, i64
        }
        linalg.yield %best#0, %best#1 : f32, i64"""
    starts = [np.full(37, -np.inf, np.float32), np.zeros(37, np.int64)]
    values, places = nest("i, j: i, j; i; i", body, [X], starts, reduced="j")
    assert_array_equal(values, X.max(1))
    assert_array_equal(places, X.argmax(1))


def test_totals_along_different_loops(nest):
    body = """
        %p = arith.addf %b, %a : f32
        %q = arith.addf %c, %a : f32
        linalg.yield %p, %q, %a : f32, f32, f32"""
    results = nest("i, j: i, j; i; j; j, i", body, [X], [COLUMN, ROW, X.T.copy()], reduced="ij")
    for result, expected in zip(results, (COLUMN + X.sum(1), ROW + X.sum(0), X.T), strict=True):
        assert_array_equal(result, expected)


def test_outputs_that_are_read_and_permuted(nest):
    x, y = sample(5, 18, 33), sample(33, 5, 18)
    body = "%y = arith.subf %b, %a : f32\n linalg.yield %y, %b : f32, f32"
    first, second = nest("i, j, k: i, j, k; k, i, j; i, j, k", body, [x], [y, x])
    assert_array_equal(first, y - x.transpose(2, 0, 1))
    assert_array_equal(second, y.transpose(1, 2, 0))


def test_a_reduction_to_a_permuted_output(nest):
    x, y = sample(18, 7, 33), sample(33, 18)
    total = nest("i, j, k: i, j, k; k, i", binary("addf", "%a, %b"), [x], [y], reduced="j")
    assert_array_equal(total, y + x.sum(1).T)


@pytest.mark.parametrize(
    ("indices", "pick"),
    [
        ("i, i", lambda i: (i, i)),
        ("3, 2 * i + 1", lambda i: (3, 2 * i + 1)),
        ("32 - i, i mod 4", lambda i: (32 - i, i % 4)),
        ("(i - 5) floordiv 3 + 2, i ceildiv 2", lambda i: ((i - 5) // 3 + 2, -(-i // 2))),
    ],
)
def test_an_input_with_a_general_map(nest, indices, pick):
    x = sample(33, 33 if indices == "i, i" else 70)
    assert_array_equal(nest(f"i: {indices}; i", COPY, [x], [sample(33)]), x[pick(np.arange(33))])


def test_windows(nest):
    body = "%p = arith.mulf %a, %b : f32\n" + binary("addf", "%c, %p")
    taps, start = sample(5), sample(66)
    result = nest("i, j: i + j; j; i", body, [ROW, taps], [start], reduced="j")
    assert_array_equal(result, start + np.correlate(ROW, taps))


def test_an_output_with_a_general_map_keeps_the_rest(nest):
    expected = X.copy()
    expected[np.arange(30) + 1, 2 * np.arange(30)] = ROW[:30]
    assert_array_equal(nest("i: i; i + 1, 2 * i", COPY, [ROW[:30]], [X]), expected)


def test_indices_may_be_negative(nest):
    body = """
        %i = linalg.index 0 : index
        %j = linalg.index 1 : index
        %gap = arith.subi %i, %j : index
        %three = arith.constant 3 : index
        %rest = arith.remui %gap, %three : index
        %y = arith.index_cast %rest : index to i64
        linalg.yield %y : i64"""
    i, j = np.indices(X.shape)
    assert_array_equal(nest("i, j: i, j", body, [], [i]), (i - j).astype(np.uint64) % 3)


def test_a_division_never_traps(nest):
    x = np.array([7, -9, 5, -(2**31), 8], np.int32)
    y = np.array([2, 4, 0, -1, -1], np.int32)
    quotients = nest("i: i; i; i", binary("divsi", "%a, %b", "i32"), [x, y], [x])
    assert_array_equal(quotients[[0, 1, 4]], [3, -2, -8])


def test_a_read_outside_a_tensor_gives_zero(call):
    text = write_nest("i: i; i", "BODY", [sample(5, dtype=np.int32)], [sample(5)], True).replace(
        "BODY",
        """%at = arith.index_cast %a : i32 to index
           %y = tensor.extract %t1[%at] : tensor<?xf32>
           linalg.yield %y : f32""",
    )
    places, table = np.array([4, -1, 0, 5, 2**30], np.int32), np.arange(1, 6, dtype=np.float32)
    assert_array_equal(call(text, places, table), [5, 0, 1, 0, 0])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_halves_round_at_each_op(nest, dtype):
    element = ELEMENTS[np.dtype(dtype).name]
    body = f"""
        %third = arith.constant 3.0 : {element}
        %q = arith.divf %a, %third : {element}
        %y = arith.addf %q, %b : {element}
        linalg.yield %y : {element}"""
    x = ROW.astype(dtype)
    assert_array_equal(nest("i: i; i", body, [x], [x]), x / dtype(3) + x)


def test_bools_and_unsigned_bytes(nest):
    body = """
        %bits = builtin.unrealized_conversion_cast %a : ui8 to i8
        %x = arith.uitofp %bits : i8 to f32
        %limit = arith.constant 254.5 : f32
        %high = arith.cmpf ogt, %x, %limit : f32
        %y = arith.ori %high, %b : i1
        linalg.yield %y : i1"""
    x, start = X[:, :5].astype(np.int32).astype(np.uint8), COLUMN > 2
    result = nest("i, j: i, j; i", body, [x], [start], reduced="j")
    assert_array_equal(result, start | (x == 255).any(1))


def test_one_bit_is_an_integer_like_any_other(nest):
    body = """
        %power = math.ipowi %a, %b : i1
        %whole = arith.fptoui %c : f32 to i1
        linalg.yield %power, %whole : i1, i1"""
    a, b = np.array([[0, 1, 1], [0, 0, 1]], bool)
    x = np.array([0.5, 1.5, -0.5], np.float32)
    powers, wholes = nest("i: i; i; i; i; i", body, [a, b, x], [a, a])
    assert_array_equal(powers, [True, True, True])
    assert_array_equal(wholes, [False, True, False])


@pytest.mark.parametrize(
    ("maps", "size", "message"),
    [
        ("i: i; i", 71, "has a loop of 70 steps, but axis 0 of operand 1 has size 71"),
        ("i: i; i", 0, "has a loop of 70 steps, but axis 0 of operand 1 has size 0"),
        ("i: i + 1; i", 70, "indexes axis 0 of operand 0 from 1 to 70, but it has size 70"),
        (f"i: i * {2**62}; i", 5, "overflows 64 bits in the map of operand 0, over a loop of 5"),
        (f"i: (i * {2**30} floordiv 3 * {2**30}) floordiv 7 * {2**30}; i", 5, "overflows 64 bits"),
        ("i: 5 - i; i", 7, "indexes axis 0 of operand 0 from -1 to 5"),
    ],
)
def test_sizes_that_disagree(call, maps, size, message):
    with pytest.raises(tz.InvalidValueError, match=message):
        call(write_nest(maps, COPY, [ROW], [ROW], True), ROW, sample(size))


def test_named_ops_among_the_dialects_own(call):
    text = """
    !Matrix = tensor<?x?xf32>
    func.func @f(%x: !Matrix, %w: !Matrix) -> !Matrix {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %m = tensor.dim %x, %c0 : !Matrix
      %n = tensor.dim %w, %c1 : !Matrix
      %half = arith.constant 0.5 : f32
      %empty = tensor.empty(%m, %n) : !Matrix
      %start = linalg.fill ins(%half : f32) outs(%empty : !Matrix) -> !Matrix
      %a = tazza.abs %x : !Matrix
      %p = linalg.matmul ins(%a, %w : !Matrix, !Matrix) outs(%start : !Matrix) -> !Matrix
      %t = linalg.map { math.tanh } ins(%p : !Matrix) outs(%empty : !Matrix)
      %y = tazza.add %t, %p : !Matrix
      return %y : !Matrix
    }"""
    w = sample(70, 19)
    product = abs(X) @ w + 0.5
    assert_allclose(call(text, X, w), np.tanh(product) + product, rtol=1e-6)


def test_a_transposed_output_is_not_taken_for_a_row(call):
    text = """
    #ij = affine_map<(i, j) -> (i, j)>
    !Square = tensor<40x40xf32>
    !Row = tensor<40xf32>
    func.func @f(%x: !Square) -> !Square {
      %zeros = arith.constant dense<0.0> : !Row
      %r:3 = linalg.generic {
          indexing_maps = [#ij, #ij, affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i)>],
          iterator_types = ["parallel", "reduction"]}
          ins(%x : !Square) outs(%x, %x, %zeros : !Square, !Square, !Row) {
      ^bb0(%a: f32, %b: f32, %c: f32, %total: f32):
        %sum = arith.addf %total, %a : f32
        linalg.yield %a, %a, %sum : f32, f32, f32
      } -> (!Square, !Square, !Row)
      %y = tazza.negative %r#1 : !Square
      return %y : !Square
    }"""
    x = sample(40, 40)
    assert_array_equal(call(text, x), -x.T)


def test_a_function_that_no_back_end_has_is_refused():
    body = "%y = math.cbrt %a : f32\n linalg.yield %y : f32"
    with pytest.raises(tz.InvalidValueError, match=r":\d+:\d+: 'math.cbrt' op cannot be part of"):
        tz.parse(write_nest("i: i; i", body, [ROW], [ROW], True))


def test_a_nest_has_no_derivative_even_through_its_body():
    text = """
    func.func @f(%x: tensor<f32>) -> tensor<f32> {
      %empty = tensor.empty() : tensor<f32>
      %y = linalg.generic {indexing_maps = [affine_map<() -> ()>], iterator_types = []}
          outs(%empty : tensor<f32>) {
      ^bb0(%out: f32):
        %a = tensor.extract %x[] : tensor<f32>
        linalg.yield %a : f32
      } -> tensor<f32>
      return %y : tensor<f32>
    }
    func.func private @df(tensor<f32>) -> tensor<f32> attributes {tazza.grad = @f}"""
    with pytest.raises(tz.InvalidValueError, match=r"'linalg\.generic' op has no derivative"):
        tz.parse(text)
