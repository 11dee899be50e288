"""Prints from compiled code."""

from __future__ import annotations

import string
from typing import Any

import numpy as np

from tazza._base.errors import InvalidValueError
from tazza._base.opaque import opaque
from tazza._base.printing import format_message, print_message
from tazza._base.tree import is_container, map_leaves
from tazza._interop import arrays
from tazza._ir.graph import active_graph
from tazza._ir.operands import as_value
from tazza._tracing.proxy import Proxy, unwrap

# It marks the place of an array in the text of a container, whose strings show it escaped.
_HOLE = "\0"


@opaque
def print(fmt: str, /, *args: Any, ordered: bool = False, **kwargs: Any) -> None:
    """Prints `fmt.format(*args, **kwargs)` each time that the program comes here, with its values.

    The arguments may be arrays, numbers and trees of them. A specification, as in `{:.3f}`, applies
    to each element. Prints always come in order, so `ordered` has no effect. Under `vmap` there is
    one for each row.

    >>> print("{} has the sum {total:.1f}", np.arange(3), total=3.0)
    [0 1 2] has the sum 3.0
    """
    if not isinstance(fmt, str):
        raise InvalidValueError('debug.print needs a format string first, as in print("{}", x)')
    template = _Template()
    message = template.vformat(fmt, args, kwargs)
    graph = active_graph.get()
    if graph is None:
        hosted = (
            arrays.to_host(arrays.detach(x)) if arrays.is_foreign(x) else x for x in template.leaves
        )
        print_message(message, [*map(np.asarray, hosted)])
        return
    values = [as_value(unwrap(leaf)) for leaf in template.leaves]
    try:
        format_message(message, [np.zeros((), value.dtype) for value in values])
    except (TypeError, ValueError) as error:
        raise InvalidValueError(f"debug.print cannot show {fmt!r}: {error}") from None
    graph.add_op("print", values, [], {"message": message})


def _is_data(leaf: object) -> bool:
    is_numpys = isinstance(leaf, np.ndarray | np.generic) and leaf.dtype.kind not in "cOSUMm"
    return is_numpys or isinstance(leaf, Proxy) or arrays.is_foreign(leaf)


def _escape(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}").replace(_HOLE, "\\x00")


class _Hole:
    def __repr__(self) -> str:
        return _HOLE


class _Template(string.Formatter):
    """Formats what is known now. It leaves a format string with a field for each of `leaves`."""

    def __init__(self) -> None:
        self.leaves: list[Any] = []

    def vformat(self, format_string: Any, args: Any, kwargs: Any) -> Any:
        parts, count = [], 0
        for text, field, specification, conversion in self.parse(format_string):
            parts.append(_escape(text))
            if field is None:
                continue
            if field[:1] in ("", ".", "["):
                field, count = f"{count}{field}", count + 1
            specified = (specification or "").format(*args, **kwargs)
            parts.append(self._show(self.get_field(field, args, kwargs)[0], conversion, specified))
        return "".join(parts)

    def _show(self, value: Any, conversion: str | None, specification: str) -> str:
        if _is_data(value):
            return self._add_field(value, conversion, specification)
        if not is_container(value):
            return _escape(format(self.convert_field(value, conversion), specification))
        fields = []

        def hide(leaf: Any) -> Any:
            if not _is_data(leaf):
                return leaf
            has_axes = getattr(leaf, "ndim", 0) and not specification
            fields.append(self._add_field(leaf, "r" if has_axes else None, specification))
            return _Hole()

        first, *rest = map(_escape, repr(map_leaves(hide, value)).split(_HOLE))
        return first + "".join(field + text for field, text in zip(fields, rest, strict=True))

    def _add_field(self, leaf: Any, conversion: str | None, specification: str) -> str:
        self.leaves.append(leaf)
        converted = f"!{conversion}" if conversion else ""
        return f"{{{converted}:{specification}}}" if specification else f"{{{converted}}}"
