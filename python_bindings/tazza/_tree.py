"""Nested tuples, lists and dicts. What nests, and in what order, must agree with native/Tree.h."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np


def is_container(tree: object) -> bool:
    kind = type(tree)
    return kind in (tuple, list, dict) or (issubclass(kind, tuple) and hasattr(kind, "_fields"))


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


def get_structure(tree: Any) -> Hashable:
    """Equal for two trees that differ only in their leaves."""
    if not is_container(tree):
        return None
    if type(tree) is dict:
        return dict, *((identify(key), get_structure(child)) for key, child in tree.items())
    return type(tree), *map(get_structure, tree)


def identify(value: Any) -> tuple[object, ...]:
    """Equal for two static values that no code tells apart, which rules out 0, 0.0 and -0.0."""
    if type(value) is float or isinstance(value, np.generic):
        return type(value), np.asarray(value).dtype, np.asarray(value).tobytes()
    if is_container(value):
        return type(value), *map(identify, value)
    return type(value), value
