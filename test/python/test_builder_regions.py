"""Whatever a front end does with regions, the builder gives valid IR or an error."""

import numpy as np
import pytest

import tazza as tz
from tazza import _native
from tazza._base import dtypes

FLOAT32, BOOL = (dtypes.to_code(np.dtype(kind)) for kind in (np.float32, bool))


@pytest.fixture
def builder():
    return _native.Builder("f")


def add_branch(builder, x):
    region, _ = builder.open_region([])
    (y,) = builder.add_op("tazza.negative", [x], "")
    builder.close_region([y])
    return region, y


def test_a_value_ends_with_its_region(builder):
    x = builder.add_argument(FLOAT32, [4])
    _, y = add_branch(builder, x)
    for use in builder.finish, lambda values: builder.add_op("tazza.negative", values, ""):
        with pytest.raises(tz.InvalidValueError, match="used outside its region"):
            use([y])
    assert "negative" not in builder.finish([x]).outline()


def test_an_op_that_is_refused_leaves_its_regions(builder):
    x, condition = builder.add_argument(FLOAT32, [4]), builder.add_argument(BOOL, [])
    first, second = (add_branch(builder, x)[0] for _ in range(2))
    for name, operands, regions, attributes in [
        ("tazza.cond", [x], [first, second], ""),
        ("tazza.cond", [condition], [first], ""),
        ("tazza.cond", [condition], [first, first], ""),
        ("tazza.cond", [condition], [first, 99], ""),
        ("tazza.cond", [condition], [first, second], "{stray}"),
        ("tazza.while_loop", [x], [first, second], ""),
        ("tazza.fori_loop", [], [first], ""),
        ("tazza.negative", [x], [first], ""),
        ("tazza.yield", [x], [], ""),
    ]:
        with pytest.raises((tz.InvalidValueError, tz.DTypeError)):
            builder.add_op(name, operands, attributes, regions)
    results = builder.add_op("tazza.cond", [condition], "", [first, second])
    with pytest.raises(tz.InvalidValueError, match="does not wait for an op"):
        builder.drop_region(first)
    text = builder.finish(results).text("tazza", None, True)
    assert tz.parse(text).f(np.ones(4, "f4"), True).tolist() == [-1] * 4


def test_a_region_serves_only_the_block_that_opened_it(builder):
    condition = builder.add_argument(BOOL, [])
    with pytest.raises(tz.InvalidValueError, match="no region is open"):
        builder.close_region([])
    outer, (x,) = builder.open_region([(FLOAT32, [4])])
    inner = [add_branch(builder, x)[0] for _ in range(2)]
    builder.open_region([None])
    with pytest.raises(tz.InvalidValueError, match="does not wait for an op"):
        builder.add_op("tazza.cond", [condition], "", inner)
    with pytest.raises(tz.InvalidValueError, match="still open"):
        builder.finish([])
    builder.drop_region(outer)
    with pytest.raises(tz.InvalidValueError, match="does not wait for an op"):
        builder.add_op("tazza.cond", [condition], "", inner)
    assert "cond" not in builder.finish([]).outline()


def test_ops_in_regions_count_until_they_are_dropped(builder):
    operands = [builder.add_argument(FLOAT32, [])]
    region, _ = builder.open_region([])
    for _ in range(100_000):
        builder.add_op("tazza.negative", operands, "")
    builder.close_region([])
    with pytest.raises(tz.InvalidValueError, match="at most 100000 ops"):
        builder.add_op("tazza.negative", operands, "")
    builder.drop_region(region)
    assert builder.add_op("tazza.negative", operands, "")


def test_regions_nest_no_deeper_through_calls():
    def nest(depth, innermost):
        return (
            "tazza.cond %p {\n" * depth + innermost + "tazza.yield } else { tazza.yield }\n" * depth
        )

    def define(name, body):
        return f"func.func @{name}(%p: tensor<i1>) {{\n{body} return }}\n"

    call = "func.call @inner(%p) : (tensor<i1>) -> ()\n"
    assert tz.parse(define("inner", nest(32, "")) + define("f", nest(32, call))).f(True) == ()
    for text in (
        define("f", nest(65, "")),
        define("inner", nest(33, "")) + define("f", nest(32, call)),
    ):
        with pytest.raises(tz.InvalidValueError, match="nests regions more than 64 deep"):
            tz.parse(text)
