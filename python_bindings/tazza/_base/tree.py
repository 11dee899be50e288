"""Nested containers. What nests, and in what order, must agree with native/Tree.h."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from tazza import _native
from tazza._base.errors import InvalidValueError
from tazza._base.nodes import Node, Outline


def is_builtin_container(tree: object) -> bool:
    return type(tree) is dict or is_sequence(tree)


def is_container(tree: object) -> bool:
    if type(tree) in (tuple, list, dict) or _native.find_splitter(tree):
        return True
    return _is_named_tuple(tree)


def is_sequence(tree: object) -> bool:
    return type(tree) in (tuple, list) or _is_named_tuple(tree)


def _is_named_tuple(tree: object) -> bool:
    return issubclass(type(tree), tuple) and hasattr(type(tree), "_fields")


def _split(tree: object) -> Node | None:
    """The parts of a container that is not built in."""
    split = _native.find_splitter(tree)
    return None if split is None else split(tree)


def map_children(function: Callable[[Any], Any], container: Any) -> Any:
    """A copy of `container` with `function(child)` in place of each child."""
    kind = type(container)
    if kind is dict:
        return {key: function(child) for key, child in container.items()}
    if kind in (tuple, list):
        return kind([*map(function, container)])
    if node := _split(container):
        return node.shell.fill([*map(function, node.children)])
    return kind._make([*map(function, container)])


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """A copy of `tree` with `function(leaf)` in place of each leaf."""
    if not is_container(tree):
        return function(tree)
    return map_children(partial(map_leaves, function), tree)


def outline(function: Callable[[Any], Any], tree: Any) -> Any:
    """As `map_leaves`, for a function that gives placeholders. Mapping the result gives a tree."""
    if node := _split(tree):
        return Outline(Node(node.shell, outline(function, node.children)))
    if not is_builtin_container(tree):
        return function(tree)
    return map_children(partial(outline, function), tree)


def map_static_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """As `map_leaves`, for a static value, in which only the built-in containers nest."""
    if not is_builtin_container(tree):
        return function(tree)
    return map_children(partial(map_static_leaves, function), tree)


def get_children(tree: Any) -> Mapping[Any, Any] | None:
    """By their keys, attributes or positions. A leaf gives None."""
    if type(tree) is dict:
        return tree
    if node := _split(tree):
        return dict(zip(node.shell.keys, node.children, strict=True))
    return dict(enumerate(tree)) if is_sequence(tree) else None


def get_leaves(tree: object) -> list[Any]:
    leaves: list[Any] = []
    outline(leaves.append, tree)
    return leaves


def _get_containers(tree: Any) -> Iterator[tuple[Iterable[Any], Any]]:
    """The keys and the static data of each container that has them."""
    if type(tree) is dict:
        yield tree, ()
        tree = [*tree.values()]
    elif node := _split(tree):
        yield node.shell.keys, node.shell.static
        tree = node.children
    for child in tree if is_sequence(tree) else ():
        yield from _get_containers(child)


def get_keys(tree: Any) -> list[Any]:
    return [key for keys, _ in _get_containers(tree) for key in keys]


def get_static_data(tree: Any) -> list[Any]:
    """The leaves of what its containers hold beside their keys and children."""
    leaves: list[Any] = []
    map_static_leaves(leaves.append, [static for _, static in _get_containers(tree)])
    return leaves


def replace_leaves(tree: Any, leaves: Iterable[Any]) -> Any:
    remaining = iter(leaves)
    return map_leaves(lambda _: next(remaining), tree)


def order_like(out: Any, results: Any) -> Any:
    """A copy of `results` whose keys come in the order of those of `out`, where it has them."""
    wanted, given = get_children(out), get_children(results)
    if wanted is None or given is None:
        return results
    if is_sequence(out) or is_sequence(results):
        models = iter(wanted.values())
        return map_children(lambda child: order_like(next(models, None), child), results)
    if not wanted.keys() <= given.keys():
        raise InvalidValueError(f"out= must be {_describe(results)}, not {_describe(out)}")
    children = {key: order_like(wanted.get(key), given[key]) for key in {**wanted, **given}}
    if (node := _split(results)) is None:
        return children
    return node.shell._replace(keys=tuple(children)).fill([*children.values()])


def match_leaves(model: Any, tree: Any, name: str) -> list[Any]:
    """The leaves of `tree`, which must nest as `model` does. Mappings match by key."""
    if not is_container(model) and not is_container(tree):
        return [tree]
    return [leaf for part in match_children(model, tree, name) for leaf in match_leaves(*part)]


def match_children(model: Any, tree: Any, name: str) -> Sequence[tuple[Any, Any, str]]:
    """Each child of `model`, with its counterpart in `tree`, and a name for that."""
    wanted, given = get_children(model), get_children(tree)
    family = _get_family(model)
    if (
        wanted is None
        or given is None
        or (family, wanted.keys()) != (_get_family(tree), given.keys())
        # A named tuple may stand for a plain one, but not for one of other names.
        or len({x._fields for x in (model, tree) if _is_named_tuple(x)}) > 1
    ):
        raise InvalidValueError(f"{name} must be {_describe(model)}, not {_describe(tree)}")
    is_indexed = family in (Mapping, Sequence)
    return [
        (child, given[key], f"{name}[{key!r}]" if is_indexed else f"{name}.{key}")
        for key, child in wanted.items()
    ]


def _get_family(tree: Any) -> object:
    """Equal for containers that can stand for each other."""
    if (node := _split(tree)) is None:
        return Mapping if type(tree) is dict else Sequence
    kind = node.shell.kind
    return Mapping if issubclass(kind, Mapping) else (kind, identify(node.shell.static))


def _describe(tree: Any) -> str:
    if (children := get_children(tree)) is None:
        return "one array or number"
    if _is_named_tuple(tree):
        return f"a {type(tree).__name__} with the fields {list(tree._fields)}"
    if is_sequence(tree):
        return f"a {type(tree).__name__} of length {len(tree)}"
    node = _split(tree)
    kind = node.shell.kind if node else dict
    if node is None or issubclass(kind, Mapping):
        return f"a {kind.__name__} with the keys {list(children)}"
    static = f" and the static data {node.shell.static!r}" if node.shell.static else ""
    return f"a {kind.__name__} with the children {list(children)}{static}"


def get_structure(tree: Any) -> Hashable:
    """Equal for two trees that differ only in their leaves."""
    if type(tree) is dict:
        return dict, *((identify(key), get_structure(child)) for key, child in tree.items())
    if node := _split(tree):
        return identify(node.shell), *map(get_structure, node.children)
    return (type(tree), *map(get_structure, tree)) if is_sequence(tree) else None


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
