"""Gives a program's arguments, and their sizes, the names that a C header shows."""

import contextlib
import inspect
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from tazza._base.spec import Spec
from tazza._base.tree import get_children
from tazza._tracing.arguments import Arguments
from tazza._tracing.trace import Trace


def name_arguments(
    signature: inspect.Signature | None,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    static: Collection[int | str],
) -> tuple[Arguments, list[str]]:
    """The arguments in the order of a function's parameters, and a name for each leaf."""
    if signature is not None:
        kwargs = {key: kwargs[key] for key in (*signature.parameters, *kwargs) if key in kwargs}
    arguments = Arguments(args, kwargs, static)
    by_position, by_keyword = arguments.tree
    positional: dict[str, Any] = {"argument": by_position}
    if signature is not None:
        # If the call is wrong, tracing will say how.
        with contextlib.suppress(TypeError):
            positional = signature.bind_partial(*by_position).arguments
    return arguments, [*_name_leaves("", positional), *_name_leaves("", by_keyword)]


def _name_leaves(name: str, tree: Any) -> Iterator[str]:
    if (children := get_children(tree)) is None:
        yield name
        return
    for key, child in zip(getattr(tree, "_fields", children), children.values(), strict=True):
        yield from _name_leaves(f"{name}_{key}" if name else str(key), child)


def add_names(traced: Trace, parameters: Sequence[tuple[str, object]]) -> None:
    """Takes the name and the leaf of each. The compiler checks that sizes of one name are equal."""
    for position, (name, leaf) in enumerate(parameters):
        shape = leaf.shape if isinstance(leaf, Spec) else ()
        sizes = [size if isinstance(size, str) else None for size in shape]
        traced.program.name_argument(traced.symbol, position, name.encode(errors="replace"), sizes)
