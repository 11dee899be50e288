"""Sizes, branches, loops and functions."""

import numpy as np
import pytest
from onnx_models import compare, draw, parse

import tazza as tz
import tazza.onnx
from tazza.onnx import InferenceSession

SHAPES = """(float[b, n, 6] x) => (float[b, n, 2, 3] y, int64[b, n] positions, float[?, 6] half) {
    shape = Shape(x)
    b = Gather(shape, zero)
    n = Gather(shape, one)
    rows = Slice(shape, first, two)
    heads = Concat<axis = 0>(rows, two, rest)
    y = Reshape(x, heads)
    steps = Range(zero, n, one)
    is_open = Equal(rows, rest)
    wanted = Where(is_open, second, rows)
    positions = Expand(steps, wanted)
    count = ReduceProd(rows)
    end = Div(count, two)
    flat = Flatten<axis = 2>(x)
    half = Slice(flat, first, end)
}"""
NUMBERS = {"zero": 0, "one": 1, "first": [0], "second": [1], "two": [2], "rest": [-1]}


def parse_with_numbers(text, **constants):
    used = {name: x for name, x in NUMBERS.items() if name in text}
    return parse(text, **used, **constants)


@pytest.mark.parametrize(("dynamic", "compiles"), [(True, 1), (False, 2)])
def test_arithmetic_on_shapes_stays_symbolic(dynamic, compiles):
    feeds = [{"x": draw(b, n, 6)} for b, n in [(2, 3), (5, 4), (3, 9), (40, 40), (2, 3)]]
    session = compare(parse_with_numbers(SHAPES), *feeds, dynamic=dynamic)
    assert session.compile_count == compiles


def test_sizes_from_data():
    model = parse_with_numbers("""(float[n] x) => (float[?, 3] y) {
        found = NonZero(x)
        kept = Gather(x, found)
        column = Transpose(kept)
        greatest = ReduceMax(x)
        width = Cast<to = 7>(greatest)
        shape = Concat<axis = 0>(second, width)
        y = Expand(column, shape)
    }""")
    compare(model, {"x": np.float32([0, 3, 2, 0])}, {"x": np.float32([0, 0, 3])})


def test_a_shape_from_data_may_hold_zeros_and_minus_one():
    model = parse("""(float[2, 6] x, float[3] sizes) => (float[?, ?, ?] y) {
        positive = Abs(sizes)
        signs = Sign(sizes)
        same = Mul(positive, signs)
        shape = Cast<to = 7>(same)
        y = Reshape(x, shape)
    }""")
    shapes = [0, -1, 2], [3, 2, 2], [-1, 0, 1]
    feeds = [{"x": draw(2, 6), "sizes": np.float32(shape)} for shape in shapes]
    assert compare(model, *feeds).compile_count == 1


def test_a_size_that_is_fed_does_not_compile_for_each_value():
    model = parse("(float[20] x, int64[1] k) => (float[?] y, int64[?] i) { y, i = TopK(x, k) }")
    feeds = [{"x": draw(20), "k": np.array([k])} for k in range(2, 12)]
    assert compare(model, *feeds).compile_count == 2


BRANCH = """(float[n] x, int64 i) => (float[?] y) {
    total = ReduceSum<keepdims = 0>(x)
    is_positive = Greater(total, nothing)
    y = If(is_positive)<
        then_branch = a () => (float[?] z) { item = Gather(x, i)  z = Add(x, item) },
        else_branch = b () => (float[?] z) { %s }>
}"""


@pytest.mark.parametrize(
    "other",
    [
        "z = Neg(x)",
        "z = Concat<axis = 0>(x, x)",
        "is_low = Less(x, nothing) z = Compress(x, is_low)",
    ],
)
def test_only_the_branch_that_is_taken_runs(other):
    model = parse(BRANCH % other, nothing=np.float32(0))
    x = np.float32([1, -2, 4])
    session = compare(model, {"x": x, "i": np.array(1)}, {"x": -x, "i": np.array(9)})
    with pytest.raises(IndexError, match="'Gather' node 'item'"):
        session.run(None, {"x": x, "i": 9})


def test_a_branch_that_cannot_run_fails_only_if_it_is_taken():
    model = parse(BRANCH % "z = Reshape(x, five)", nothing=np.float32(0), five=[5])
    x = np.float32([1, -2, 4])
    session = compare(model, {"x": x, "i": np.array(1)})
    with pytest.raises(tz.InvalidValueError, match=r"'Reshape' node 'z'.*3 elements are not 5"):
        session.run(None, {"x": -x, "i": 1})


def test_a_one_from_data_keeps_the_size_that_it_expands():
    model = parse("""(float[n] x, float[1] size) => (float[?] y) {
        shape = Cast<to = 7>(size)
        y = Expand(x, shape)
    }""")
    feeds = [{"x": draw(n), "size": np.float32([size])} for n, size in [(3, 1), (4, 4), (1, 5)]]
    compare(model, *feeds, dynamic=True)


LOOP = """(int64 most, bool starts, float[2] x) => (float[?] y, float[?, 2] ys) {
    y, ys = Loop(most, starts, x)<body = step (int64 i, bool on, float[?] a) => (bool more, float[?] b, float[2] row) {
        %s
        offset = Cast<to = 1>(i)
        row = Add(x, offset)
    }>
}"""  # noqa: E501
DOUBLING = "b = Add(a, a)"
GROWING = "b = Concat<axis = 0>(a, x)"
ENDLESS = " more = Identity(on)"
BOUNDED = " total = ReduceSum<keepdims = 0>(b) more = Less(total, limit)"


def feed_loop(most, starts=True):
    return {"most": np.array(most), "starts": np.array(starts), "x": np.float32([1, 2])}


@pytest.mark.parametrize("body", [DOUBLING + ENDLESS, DOUBLING + BOUNDED, GROWING + ENDLESS])
def test_loops(body):
    model = parse(LOOP % body, limit=np.float32(50))
    session = compare(model, feed_loop(3), feed_loop(9), feed_loop(60), feed_loop(1))
    if body.startswith(DOUBLING):
        assert session.compile_count == 2
        for feeds in feed_loop(0), feed_loop(4, starts=False):
            y, ys = session.run(None, feeds)
            assert (y.tolist(), ys.shape) == ([1, 2], (0, 2))


@pytest.mark.parametrize("rank", ["", "[1]"])
def test_a_loop_over_rows_takes_its_index_as_declared(rank):
    row = "1, 3" if rank else "3"
    model = parse(f"""(float[n, 3] x) => (float[?, {row}] y) {{
        count = Shape<end = 1>(x)
        y = Loop(count, "")<body = step (int64{rank} i, bool on) => (bool more, float[{row}] row) {{
            more = Identity(on)
            row = Gather(x, i)
        }}>
    }}""")
    compare(model, *({"x": draw(n, 3)} for n in (0, 4, 5)))


def test_a_slice_at_the_index_of_a_loop_is_one_row():
    model = parse_with_numbers("""(float[n, 3] x, float[2, 3] w) => (float[2, 3] y, float[?, 1, 3] rows) {
        count = Shape<end = 1>(x)
        y, rows = Loop(count, "", w)<body = step (int64[1] i, bool on, float[2, 3] a)
            => (bool more, float[2, 3] b, float[1, 3] row) {
            more = Identity(on)
            end = Add(i, second)
            row = Slice(x, i, end)
            b = Add(a, row)
        }>
    }""")  # noqa: E501
    feeds = [{"x": draw(n, 3), "w": draw(2, 3)} for n in (4, 5, 6, 1)]
    assert compare(model, *feeds, dynamic=True).compile_count == 2


def test_a_loop_that_data_ends_may_have_any_limit():
    compare(parse(LOOP % (DOUBLING + BOUNDED), limit=np.float32(50)), feed_loop(2**63 - 1))


@pytest.mark.parametrize("end", [ENDLESS, BOUNDED])
def test_one_compile_serves_a_loop_whose_carry_grows(end):
    model = parse(LOOP % (GROWING + end), limit=np.float32(1000))
    session = compare(model, *map(feed_loop, [2, 31, 32, 33, 500]), dynamic=True)
    assert session.compile_count == 1
    y, ys = session.run(None, feed_loop(4, starts=False))
    assert (y.tolist(), ys.shape) == ([1, 2], (0, 2))


def test_carries_may_shrink_and_change_in_turn():
    model = parse_with_numbers(
        """(float[n, 3] x) => (float[?, ?] left, float[?, ?] last) {
        left, last = Loop("", "", x, x)<body = step (int64 i, bool on, float[?, ?] a, float[?, ?] b)
            => (bool more, float[?, ?] c, float[?, ?] d) {
            c = Slice(a, second, end)
            wide = Concat<axis = 1>(a, a)
            d = Transpose(wide)
            total = ReduceSum<keepdims = 0>(c)
            more = Greater(total, limit)
        }>
    }""",
        end=[2**62],
        limit=np.float32(5),
    )
    compare(model, {"x": abs(draw(9, 3))}, {"x": abs(draw(40, 3))}, dynamic=True)


def test_a_loop_whose_carry_grows_has_a_gradient():
    net = tazza.onnx.load(parse(LOOP % (GROWING + ENDLESS)))
    gradient = tz.grad(lambda x: net(np.array(40), np.array(True), x)[0].sum())
    assert gradient(np.float32([1, 2])).tolist() == [41, 41]


def test_a_loop_that_runs_twice_cannot_draw():
    body = "noise = RandomUniformLike(a) b = Add(a, noise)" + BOUNDED
    session = InferenceSession(parse(LOOP % body, limit=np.float32(50)))
    with pytest.raises(tz.TraceError, match="cannot draw random numbers"):
        session.run(None, feed_loop(99))


def test_what_a_float_decides_is_not_compiled_in():
    model = parse(
        """(float[1] x) => (float[?] y) {
        is_great = Greater(x, limit)
        shape = Cast<to = 7>(x)
        many = Expand(x, shape)
        y = If(is_great)<
            then_branch = a () => (float[?] z) { z = Neg(many) },
            else_branch = b () => (float[?] z) { z = Identity(many) }>
    }""",
        limit=np.float32(4),
    )
    assert compare(model, *({"x": np.float32([x])} for x in (2.5, 3, 7))).compile_count == 1


def test_scales_may_come_from_shapes():
    model = parse(
        """(float[1, 1, h, w] x) => (float[1, 1, ?, ?] y) {
        shape = Shape<start = 2>(x)
        sizes = Cast<to = 1>(shape)
        least = ReduceMin(sizes)
        area = ReduceProd(sizes)
        side = Sqrt(area)
        whole = Round(side)
        inverse = Reciprocal(least)
        ratio = Mul(whole, inverse)
        square = Pow(ratio, exponent)
        scale = Min(square, most)
        scales = Concat<axis = 0>(ones, scale, scale)
        y = Resize<mode = "linear">(x, "", scales)
    }""",
        exponent=2,
        most=np.float32(3),
        ones=np.float32([1, 1]),
    )
    compare(model, {"x": draw(1, 1, 4, 9)}, {"x": draw(1, 1, 20, 2)})


FUNCTIONS = """(float[3] x) => (float[3] y) { y = local.twice<slope = 0.5>(x) }
<domain: "local", opset_import: ["": 21, "local": 1]>
twice <slope> (a) => (c) { b = local.once<slope: float = @slope>(a)  c = local.%s(b) }
<domain: "local", opset_import: ["": 21]>
once <slope: float = 0.25> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }
"""


def test_functions_take_attributes_and_defaults():
    assert tazza.onnx.load(parse(FUNCTIONS % "once"))([-8, 0, 8]).tolist() == [-1, 0, 8]


def test_a_function_cannot_call_itself():
    with pytest.raises(tz.InvalidValueError, match=r"'local\.twice' calls itself"):
        tazza.onnx.load(parse(FUNCTIONS % "twice"))


def test_nodes_may_come_in_any_order():
    model = parse("(float[1] x) => (float[1] y) { y = Neg(b)  b = Add(a, a)  a = Abs(x) }")
    assert tazza.onnx.load(model)([-2]).tolist() == [-4]
