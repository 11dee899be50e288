"""Reads and writes through a view, which is an array together with the ops that rearrange it."""

from collections.abc import Sequence
from typing import TypeAlias

from tazza._base.errors import TraceError
from tazza._ir import primitives
from tazza._ir.graph import Move, Value, get_graph
from tazza._ir.indexing import Selection
from tazza._ir.patches import Patch

Moves: TypeAlias = tuple[Move, ...]


def find_moves(source: Value, result: Value) -> Moves | None:
    """The ops that made one value of the other, if they only rearranged it."""
    moves = []
    while result.handle != source.handle:
        if (move := result.graph.moves.get(result.handle)) is None:
            return None
        moves.append(move)
        result = move.source
    return tuple(reversed(moves))


def read(base: Value, moves: Sequence[Move]) -> Value:
    """Repeats the moves on a later state of their array."""
    for name, _, others, shape, attributes in moves:
        (base,) = get_graph().add_op(name, [base, *others], [shape], attributes)
    return base


def write(base: Value, moves: Moves, patch: Patch) -> Value:
    """What `base` holds once its view has been patched."""
    for depth, move in reversed([*enumerate(moves)]):
        restated = _restate(patch, move)
        if restated is None:
            view = patch.values if patch.is_all else patch.apply(read(base, moves[: depth + 1]))
            restated = Patch.of_all(_undo(view, move, base, moves[:depth]))
        patch = restated
    return patch.apply(base)


def _restate(patch: Patch, move: Move) -> Patch | None:
    """The patch for the move's source, if the elements are evenly spaced there too."""
    source, attributes = move.source, move.attributes
    match move.name:
        case "slice":
            return patch.widen(source.shape, attributes["static_offsets"], attributes["steps"])
        case "transpose":
            return patch.transpose([*map(attributes["permutation"].index, range(source.rank))])
        case "flip":
            return patch.flip(attributes["axes"])
        case "reshape":
            return patch.reshape(move.shape, source.shape)
        case "bitcast":
            return patch._replace(values=primitives.bitcast(patch.values, source.dtype))
    return None


def _undo(view: Value, move: Move, base: Value, earlier: Moves) -> Value:
    """The move's source, given all of its result."""
    if move.name == "reshape":
        return primitives.reshape(view, move.source.shape)
    if move.name != "gather":
        raise TraceError("this view repeats elements, so it is read-only; assign to a .copy()")
    source = read(base, earlier)
    key = (*[slice(None)] * move.attributes["axis"], *move.others)
    return Selection(source.shape, key).write(source, view)
