"""The table of operators.

A rule is a function of a node's inputs, with its attributes as keywords in snake case. It gets the
defaults of the operator's version, and None for what is left out. Where an attribute became an
input in a later opset, one parameter takes both. Annotations say what is handed over: the aliases
here for inputs, and for attributes `ElementType` or a `Literal` of the values that the rule serves.
`None` marks an input that it does not serve. Attributes that rules share come as `Unpack[...]`.

An operator without a rule, or whose rule returns `NotImplemented`, runs the function that ONNX
defines it by.
"""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Collection
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, TypeVar

from tazza import extend
from tazza.onnx import _values
from tazza.onnx._types import find_dtype

F = TypeVar("F", bound=Callable[..., Any])

# The rules are written for what operators have meant from the first of these to the second.
OLDEST_OPSET, NEWEST_OPSET = 7, 29

# Whatever flows there, as it is.
Value: TypeAlias = Any
Tensor: TypeAlias = Annotated[Any, _values.as_tensor]
# These also take the narrow types: as their values, and as they are.
Decoded: TypeAlias = Annotated[Any, _values.as_decoded]
Tree: TypeAlias = Annotated[Any, _values.as_tree]
Items: TypeAlias = Annotated[tuple[Any, ...], _values.as_sequence]
# These may be known only at run time.
Sizes: TypeAlias = Annotated[list[Any], _values.as_sizes]
Size: TypeAlias = Annotated[Any, lambda x: _values.get_only(_values.as_sizes(x))]
# These are compiled in.
Numbers: TypeAlias = Annotated[list[Any], _values.as_numbers]
Number: TypeAlias = Annotated[Any, lambda x: _values.get_only(_values.as_numbers(x))]
# An attribute that names an element type, where 0 stands for none.
ElementType: TypeAlias = Annotated[Any, lambda code: find_dtype(code) if code else None]

# A rule with this keyword is told how many outputs its node has, up to the last that is named.
OUTPUT_COUNT = "output_count"


# A domain, an operator and an opset.
_Key: TypeAlias = tuple[str, str, int]


class Parameter(NamedTuple):
    kind: inspect._ParameterKind
    is_required: bool
    convert: Callable[[Any], Any]
    # Empty if any value will do.
    choices: tuple[Any, ...]
    is_served: bool


def _read_parameter(parameter: inspect.Parameter) -> Parameter:
    annotation = parameter.annotation
    is_optional = typing.get_origin(annotation) is typing.Union
    if is_optional:
        annotation = typing.get_args(annotation)[0]
    origin, details = typing.get_origin(annotation), typing.get_args(annotation)
    return Parameter(
        parameter.kind,
        parameter.default is parameter.empty and not is_optional,
        details[1] if origin is Annotated else lambda value: value,
        details if origin is Literal else (),
        annotation is not None,
    )


def _unpack(parameter: inspect.Parameter) -> list[inspect.Parameter]:
    if parameter.kind is not parameter.VAR_KEYWORD:
        return [parameter]
    (options,) = typing.get_args(parameter.annotation)
    return [
        inspect.Parameter(name, parameter.KEYWORD_ONLY, annotation=annotation)
        for name, annotation in typing.get_type_hints(options, include_extras=True).items()
    ]


class Rule:
    def __init__(self, function: Callable[..., Any], idle: Collection[str], key: _Key) -> None:
        self.function = function
        self.idle = idle
        self._key = key

    def __reduce__(self) -> tuple[Any, ...]:
        return find_rule, self._key

    @extend.cached_property
    def parameters(self) -> dict[str, Parameter]:
        signature = inspect.signature(self.function, eval_str=True)
        listed = (x for given in signature.parameters.values() for x in _unpack(given))
        return {x.name: _read_parameter(x) for x in listed}

    def __call__(self, inputs: list[Any], attributes: dict[str, Any]) -> Any:
        """An operand that is left out is None."""
        operands: list[Any] = []
        for position, (name, parameter) in enumerate(self.parameters.items()):
            if parameter.kind is inspect.Parameter.VAR_POSITIONAL:
                operands += map(parameter.convert, inputs[position:])
            elif parameter.kind is inspect.Parameter.KEYWORD_ONLY or name in attributes:
                break
            elif position < len(inputs) and inputs[position] is not None:
                operands.append(parameter.convert(inputs[position]))
            else:
                operands.append(parameter.convert(None) if parameter.is_required else None)
        return self.function(*operands, **attributes)


_RULES: dict[tuple[str, str], dict[int, Rule]] = {}


def rule(
    *names: str, since: int = 1, domain: str = "", idle: Collection[str] = ()
) -> Callable[[F], F]:
    """Makes a function the rule of some operators, from an opset on.

    `idle` lists the attributes that have no effect on the types that Tazza has.
    """

    def register(function: F) -> F:
        for name in names:
            _RULES.setdefault((domain, name), {})[since] = Rule(
                function, idle, (domain, name, since)
            )
        return function

    return register


def find_rule(domain: str, name: str, opset: int) -> Rule | None:
    versions = _RULES.get((domain, name), {})
    return versions.get(max((since for since in versions if since <= opset), default=0))
