"""The operators that get their formulas from the compiler's autodiff pass."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tazza as tz
from tazza.caffe2._definition import Definition
from tazza.caffe2._errors import RefusalError
from tazza.caffe2._operators.common import is_equal, require_shape
from tazza.caffe2._registry import (
    ANY_DTYPE,
    FLOATS,
    MANY,
    SCHEMAS,
    Gradient,
    Kernel,
    Schema,
    check_dtypes,
    find_schema,
    operator,
)
from tazza.caffe2._values import Sizes, Tensor, Value


def pull_back(
    forward: Callable[[list[Value]], Sequence[Value]],
    inputs: Sequence[Value],
    count: int,
    seeds: Mapping[int, Tensor],
) -> list[Tensor]:
    """The gradients of the first `count` inputs, given those of some outputs. Integers have 0."""
    varied = [i for i in range(count) if inputs[i].dtype.kind == "f"]

    def compute(*variables: Tensor) -> list[Tensor]:
        replaced = dict(zip(varied, variables, strict=True))
        outputs = forward([replaced.get(i, value) for i, value in enumerate(inputs)])
        return [y.to_tensor() if isinstance(y := outputs[j], Sizes) else y for j in seeds]

    outputs, pullback = tz.vjp(compute, *(inputs[i] for i in varied))
    cotangents = []
    for output, seed in zip(outputs, seeds.values(), strict=True):
        check_dtypes([seed], ANY_DTYPE)
        # An explicit gradient need not be told whether a reduction kept its axes.
        if len(seed.shape) == len(output.shape) or not is_equal(seed.size, output.size):
            require_shape(seed.shape, output.shape, "the gradient of an output")
        cotangents.append(seed.astype(output.dtype).reshape(output.shape))
    gradients = dict(zip(varied, pullback(cotangents), strict=True))
    return [gradients[i] if i in gradients else tz.zeros_like(inputs[i]) for i in range(count)]


def _get_forward(op: Definition) -> tuple[Schema, Definition, tuple[int, ...]]:
    """The operator that `op` is the gradient of, and which of its outputs have gradients."""
    order = sum(name.startswith("forward_type") for name in op.arguments)
    own = [f"{name}_{order}" for name in ("forward_type", "forward_output_count", "seeded_outputs")]
    seeded = op.get_ints(own[2])
    forward = dataclasses.replace(
        op,
        type=op.get_text(own[0]),
        input_count=op.input_count - len(seeded),
        output_count=op.get_int(own[1]),
        in_place=frozenset(),
        arguments={name: value for name, value in op.arguments.items() if name not in own},
    )
    schema = find_schema(forward.type, op.engine)
    derived = Gradient.DERIVED, Gradient.DERIVED_AT_OUTPUT
    if schema is None or schema.gradient not in derived:
        raise RefusalError(f"there is no derivative of {forward.type!r}")
    dataclasses.replace(schema, always_in_place=()).check_blobs(forward)
    is_valid = len(set(seeded) & set(range(forward.output_count))) == len(seeded)
    if not is_valid or op.output_count > forward.input_count:
        raise RefusalError(f"its gradients do not match the blobs of {forward.type}")
    return schema, forward, seeded


def _widen_integers(schema: Schema, inputs: Sequence[Value]) -> list[Value]:
    """Caffe2 differentiates an operator on integers by the formula for floats."""
    data = inputs[: schema.typed_inputs]
    check_dtypes(data, schema.dtypes)
    floats = [dtype for dtype in FLOATS if dtype in schema.dtypes]
    if not (data and floats and data[0].dtype.kind in "iu"):
        return [*inputs]
    return [*(x.astype(floats[-1]) for x in data), *inputs[len(data) :]]


@operator(
    "Backward",
    inputs=MANY,
    outputs=MANY,
    typed_inputs=0,
    in_place=None,
    count_differentiable=lambda op: op.input_count,
)
def _backward(op: Definition) -> Kernel:
    """From an operator's inputs and its outputs' gradients, to its first inputs' gradients."""
    schema, forward, seeded = _get_forward(op)
    kernel = schema.make_kernel(forward)
    if kernel.is_host_data or any(i < op.output_count for i in kernel.size_inputs):
        raise RefusalError(f"there is no derivative of this {forward.type}")

    def build(*values: Value) -> list[Tensor]:
        inputs, seeds = values[: forward.input_count], values[forward.input_count :]
        for value in inputs[: op.output_count]:
            check_dtypes([value], ANY_DTYPE)
        gradients = pull_back(
            lambda inputs: schema.apply(kernel, inputs),
            _widen_integers(schema, inputs),
            op.output_count,
            dict(zip(seeded, seeds, strict=True)),
        )
        return [dx.astype(x.dtype) for dx, x in zip(gradients, inputs, strict=False)]

    return Kernel(build, size_inputs=kernel.size_inputs)


def derive_gradient(name: str, layout: str, **traits: Any) -> None:
    """Enters the explicit gradient operator of `name`.

    `layout` has a word for each of its inputs: `x` for an input of `name`, `dy` for the gradient of
    an output, and `y` for an output, which is not needed.
    """
    schema, roles = SCHEMAS[name, ""], layout.split()

    @operator(
        f"{name}Gradient",
        inputs=len(roles),
        outputs=roles.count("x"),
        dtypes=[dtype for dtype in schema.dtypes if dtype in FLOATS],
        gradient=Gradient.REFUSED,
        **traits,
    )
    def _entry(op: Definition) -> Callable[..., list[Tensor]]:
        kernel = schema.make_kernel(op)

        def build(*values: Tensor) -> list[Tensor]:
            inputs, seeds = (
                [value for value, role in zip(values, roles, strict=True) if role == wanted]
                for wanted in ("x", "dy")
            )
            return pull_back(
                lambda inputs: schema.apply(kernel, inputs),
                inputs,
                len(inputs),
                dict(enumerate(seeds)),
            )

        return build
