"""Schemas for ONNX Runtime's own operators, which the `onnx` package does not describe."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection
from typing import Any

from onnx import defs, helper

from tazza.onnx._registry import F, rule

DOMAIN = "com.microsoft"

# The stubs of `defs.OpSchema` lack most of it.
_Schema: Any = defs.OpSchema
_OPTIONS = {
    "?": _Schema.FormalParameterOption.Optional,
    "*": _Schema.FormalParameterOption.Variadic,
}
_TYPES = {int: _Schema.AttrType.INT, list: _Schema.AttrType.INTS}

SCHEMAS: dict[str, Callable[[], Any]] = {}


def _read_input(text: str) -> Any:
    name, _, kind = text.rstrip("?*").partition(":")
    option = _OPTIONS.get(text[-1], _Schema.FormalParameterOption.Single)
    return _Schema.FormalParameter(
        name, kind or "Any", param_option=option, is_homogeneous=bool(kind)
    )


def _read_attribute(name: str, default: Any) -> Any:
    if isinstance(default, type):
        return _Schema.Attribute(name, _TYPES[default])
    if default == []:
        return _Schema.Attribute(name, _TYPES[list], required=False)
    return _Schema.Attribute(name, helper.make_attribute(name, default))


def _make_schema(name: str, inputs: str, attributes: dict[str, Any]) -> Any:
    formals, outputs = [*map(_read_input, inputs.split())], [_read_input("Y")]
    return _Schema(
        name,
        DOMAIN,
        1,
        inputs=formals,
        outputs=outputs,
        type_constraints=[(kind, [], "") for kind in {x.type_str for x in formals + outputs}],
        attributes=[_read_attribute(*pair) for pair in attributes.items()],
    )


def contrib_rule(
    name: str, inputs: str, *, idle: Collection[str] = (), **attributes: Any
) -> Callable[[F], F]:
    """Declares an operator of one output, and makes a function its rule.

    In `inputs`, "A:T B:T C? D*" says that A and B share a type, C is optional and D is variadic.
    An attribute is given by its default, or by its type if it is required.
    """
    SCHEMAS[name] = functools.partial(_make_schema, name, inputs, attributes)
    return rule(name, domain=DOMAIN, idle=idle)
