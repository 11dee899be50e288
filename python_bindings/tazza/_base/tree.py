"""Nested tuples, lists and dicts. What nests, and in what order, must agree with native/Tree.h."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

from tazza import _native
from tazza._base.errors import InvalidValueError


def is_container(tree: object) -> bool:
    kind = type(tree)
    return kind in (tuple, list, dict) or (issubclass(kind, tuple) and hasattr(kind, "_fields"))


def is_sequence(tree: object) -> bool:
    return is_container(tree) and type(tree) is not dict


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """A copy of `tree` with `function(leaf)` in place of each leaf."""
    if not is_container(tree):
        return function(tree)
    kind = type(tree)
    if kind is dict:
        return {key: map_leaves(function, child) for key, child in tree.items()}
    children = [map_leaves(function, child) for child in tree]
    return kind(children) if kind in (tuple, list) else kind._make(children)


def get_leaves(tree: object) -> list[Any]:
    leaves: list[Any] = []
    map_leaves(leaves.append, tree)
    return leaves


def get_keys(tree: Any) -> Iterator[Any]:
    """The keys of all its dicts."""
    if type(tree) is dict:
        yield from tree
        tree = [*tree.values()]
    for child in tree if is_container(tree) else ():
        yield from get_keys(child)


def replace_leaves(tree: Any, leaves: Iterable[Any]) -> Any:
    remaining = iter(leaves)
    return map_leaves(lambda _: next(remaining), tree)


def match_leaves(model: Any, tree: Any, name: str) -> list[Any]:
    """The leaves of `tree`, which must nest as `model` does. Dicts match by key."""
    if not is_container(model) and not is_container(tree):
        return [tree]
    keys = _get_subscripts(model)
    if keys != _get_subscripts(tree):
        raise InvalidValueError(f"{name} must be {_describe(model)}, not {_describe(tree)}")
    return [
        leaf
        for key in keys or ()
        for leaf in match_leaves(model[key], tree[key], f"{name}[{key!r}]")
    ]


def _get_subscripts(tree: Any) -> Iterable[Any] | None:
    if not is_container(tree):
        return None
    return tree.keys() if type(tree) is dict else range(len(tree))


def _describe(tree: Any) -> str:
    if not is_container(tree):
        return "one array or number"
    if type(tree) is dict:
        return f"a dict with the keys {list(tree)}"
    return f"a {type(tree).__name__} of length {len(tree)}"


def get_structure(tree: Any) -> Hashable:
    """Equal for two trees that differ only in their leaves."""
    if not is_container(tree):
        return None
    if type(tree) is dict:
        return dict, *((identify(key), get_structure(child)) for key, child in tree.items())
    return type(tree), *map(get_structure, tree)


class _Identity:
    """As the dispatcher's key for one value."""

    def __init__(self, value: object) -> None:
        # The addresses of the pinned objects are among the words.
        self._words, objects, self._pinned = _native.identify(value)
        self._objects = [*map(type, objects), *objects]

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, _Identity)
            and self._words == other._words
            and self._objects == other._objects
        )

    def __hash__(self) -> int:
        return hash(self._words)


def identify(value: Any) -> Hashable:
    """Equal for two static values that no code tells apart, which rules out 0, 0.0 and -0.0."""
    return value if type(value) is str else _Identity(value)
