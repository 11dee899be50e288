"""Gives a program's arguments, and their sizes, the names that a C header shows."""

import contextlib
import inspect
from collections.abc import Iterator, Sequence
from typing import Any

from tazza._base.spec import Spec
from tazza._base.tree import is_container
from tazza._tracing.trace import Trace


def find_names(
    signature: inspect.Signature | None, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    """The keywords in the order of a function's parameters, and then a name for each leaf."""
    positional: dict[str, Any] = {"argument": args}
    if signature is not None:
        kwargs = {key: kwargs[key] for key in (*signature.parameters, *kwargs) if key in kwargs}
        # If the call is wrong, tracing will say how.
        with contextlib.suppress(TypeError):
            positional = signature.bind_partial(*args).arguments
    return kwargs, [*_name_leaves("", positional), *_name_leaves("", kwargs)]


def _name_leaves(name: str, tree: Any) -> Iterator[str]:
    if not is_container(tree):
        yield name
        return
    keys = tree if type(tree) is dict else getattr(tree, "_fields", range(len(tree)))
    for key, child in zip(keys, tree.values() if type(tree) is dict else tree, strict=True):
        yield from _name_leaves(f"{name}_{key}" if name else str(key), child)


def add_names(traced: Trace, parameters: Sequence[tuple[str, object]]) -> None:
    """Takes the name and the leaf of each. The compiler checks that sizes of one name are equal."""
    for position, (name, leaf) in enumerate(parameters):
        shape = leaf.shape if isinstance(leaf, Spec) else ()
        sizes = [size if isinstance(size, str) else None for size in shape]
        traced.program.name_argument(traced.symbol, position, name.encode(errors="replace"), sizes)
