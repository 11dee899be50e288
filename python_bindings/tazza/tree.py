"""Works on trees: the nested containers that compiled functions take and return.

Tuples, lists, dataclasses and mappings are containers, and so is any class that is registered.
Children keep their container's own order. None is an empty tree, and anything else is a leaf.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from tazza._base import nodes as _nodes
from tazza._base import tree as _tree
from tazza._base.errors import DTypeError, InvalidValueError

__all__ = ["leaves", "map", "register"]

_Class = TypeVar("_Class", bound=type)


def leaves(tree: Any, is_leaf: Callable[[Any], bool] | None = None) -> list[Any]:
    """The leaves in order. `is_leaf` may pick out containers, or None, to count as leaves.

    >>> leaves({"w": 1.0, "b": (2.0, None)})
    [1.0, 2.0]
    """
    if is_leaf is not None and is_leaf(tree):
        return [tree]
    if (children := _tree.get_children(tree)) is None:
        return [] if tree is None else [tree]
    return [leaf for child in children.values() for leaf in leaves(child, is_leaf)]


def map(
    f: Callable[..., Any], tree: Any, *rest: Any, is_leaf: Callable[[Any], bool] | None = None
) -> Any:
    """A copy of `tree` with `f(leaf, *others)` in place of each leaf.

    The others are what each tree of `rest` has in that place. Mappings match by key, in any order.

    >>> map(lambda w, step: w - step, {"a": 3, "b": [4]}, {"b": [1], "a": 2})
    {'a': 1, 'b': [3]}
    """

    def visit(own: Any, others: list[tuple[Any, str]]) -> Any:
        is_picked = is_leaf is not None and is_leaf(own)
        if own is None and not is_picked:
            for other, name in others:
                if other is not None:
                    raise InvalidValueError(f"{name} must be None, as in the first tree")
            return None
        if is_picked or not _tree.is_container(own):
            return f(own, *(other for other, _ in others))
        matches = [iter(_tree.match_children(own, *other)) for other in others]
        return _tree.map_children(lambda child: visit(child, [next(m)[1:] for m in matches]), own)

    return visit(tree, [(other, f"tree {i}") for i, other in enumerate(rest, 2)])


def register(
    cls: _Class,
    flatten: Callable[[Any], tuple[Iterable[Any], Any]] | None = None,
    unflatten: Callable[[Any, Any], Any] | None = None,
) -> _Class:
    """Makes the instances of a class, but not those of its subclasses, containers. Returns it.

    As a decorator, it uses the method `tree_flatten` and the class method `tree_unflatten`.

    Args:
        cls: The class.
        flatten: Gives `(children, static)` of an instance. `static` is compiled in, so it may hold
            no arrays.
        unflatten: Makes an instance from `(static, children)`.
    """
    if not isinstance(cls, type):
        raise DTypeError(f"only a class can be registered, not {cls!r}")
    if cls in (tuple, list, dict) or (issubclass(cls, tuple) and hasattr(cls, "_fields")):
        raise InvalidValueError(f"{cls.__name__} is a container whose meaning cannot be changed")
    if cls.__module__ in ("builtins", "numpy"):
        raise InvalidValueError(f"{cls.__name__} is not a class of your own")
    if flatten is None and unflatten is None:
        flatten, unflatten = (getattr(cls, x, None) for x in ("tree_flatten", "tree_unflatten"))
        if flatten is None and _nodes.choose_splitter(cls):
            return cls
    if not (callable(flatten) and callable(unflatten)):
        raise DTypeError(
            f"registering {cls.__name__} takes two functions, flatten and unflatten, or else its "
            "methods tree_flatten and tree_unflatten"
        )
    _nodes.register(cls, flatten, unflatten)
    return cls
