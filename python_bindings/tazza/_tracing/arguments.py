"""Sorts a call's arguments into run-time inputs and static values."""

import enum
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from tazza import _dtypes, _native
from tazza._dtypes import DType
from tazza._errors import InvalidValueError, TraceError
from tazza._spec import Spec
from tazza._tracing.operands import require_plain_array
from tazza._tracing.proxy import Proxy
from tazza._tracing.sizes import INT64_MIN, Bounds
from tazza._tree import get_leaves, get_structure, identify, replace_leaves

# Compiled code gets an int's low 64 bits, which serves both int64 and uint64.
INT_BOUNDS = Bounds(INT64_MIN, 2**64 - 1)

# Values that cannot change, and so are static without being named in static_argnames.
IMMUTABLE = (type(None), bool, int, str, bytes, range, type, np.dtype, enum.Enum)

# An axis's size or an int's value. Only a Spec has names and None.
Extent: TypeAlias = int | str | None


class Kind(enum.Enum):
    ARRAY = enum.auto()
    NUMPY_SCALAR = enum.auto()
    FLOAT = enum.auto()
    INT = enum.auto()


@dataclass(frozen=True)
class Input:
    """A leaf that can be passed at run time, apart from its sizes."""

    leaf: int
    kind: Kind
    dtype: DType
    # The axes, from the outermost in memory.
    order: tuple[int, ...] = ()

    @property
    def extent_count(self) -> int:
        return 1 if self.kind is Kind.INT else len(self.order)


class Arguments:
    """The arguments of one call. Leaves are numbered as the dispatcher numbers them."""

    def __init__(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], static: Collection[int | str]
    ) -> None:
        self._tree = args, kwargs
        self.leaves: list[Any] = []
        self.inputs: list[Input] = []
        # Those of all inputs in order, and for each whether it is an int's value.
        self.extents: list[Extent] = []
        self.is_int: list[bool] = []
        self.has_specs = False
        self._static_values: list[Hashable] = []
        named: list[tuple[int | str, Any]] = [*enumerate(args), *kwargs.items()]
        for name, tree in named:
            for leaf in get_leaves(tree):
                self._add(name, leaf, is_static=name in static)
                self.leaves.append(leaf)

    @property
    def family(self) -> Hashable:
        """Equal for calls that differ only in their extents and data."""
        return get_structure(self._tree), tuple(self.inputs), tuple(self._static_values)

    def substitute(self, replacements: dict[int, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments, with the leaves of the given numbers replaced."""
        leaves = (replacements.get(i, leaf) for i, leaf in enumerate(self.leaves))
        args, kwargs = replace_leaves(self._tree, leaves)
        return args, kwargs

    def _add(self, name: int | str, leaf: Any, *, is_static: bool) -> None:
        if isinstance(leaf, Proxy):
            raise TraceError(
                f"argument {name!r} is a value from another trace. Return such values from their "
                "function, instead of storing them in a global, an attribute or a closure"
            )
        if is_static:
            self._add_static(name, leaf)
        elif isinstance(leaf, np.ndarray | Spec):
            self._add_array(name, leaf)
        elif isinstance(leaf, np.generic) and not isinstance(leaf, np.character):
            self._add_input(Kind.NUMPY_SCALAR, _dtypes.as_dtype(leaf.dtype))
        elif type(leaf) is float:
            self._add_input(Kind.FLOAT, _dtypes.FLOAT64)
        elif type(leaf) is int and INT_BOUNDS.low <= leaf <= INT_BOUNDS.high:
            self._add_input(Kind.INT, _dtypes.INT64)
            self.extents.append(leaf)
            self.is_int.append(True)
        elif isinstance(leaf, IMMUTABLE):
            self._add_static(name, leaf)
        else:
            raise TraceError(
                f"argument {name!r} holds a {type(leaf).__name__}. Pass NumPy arrays, numbers, and "
                "tuples, lists and dicts of them, or name the argument in static_argnames"
            )

    def _add_array(self, name: int | str, array: np.ndarray[Any, Any] | Spec) -> None:
        rank = len(array.shape)
        if rank > _native.MAX_RANK:
            raise InvalidValueError(
                f"argument {name!r} has rank {rank}, but the limit is {_native.MAX_RANK}"
            )
        if isinstance(array, Spec):
            self.has_specs = True
            order = tuple(range(rank))
        else:
            require_plain_array(array)
            order = tuple(_native.axis_order(array))
        self._add_input(Kind.ARRAY, _dtypes.as_dtype(array.dtype), order)
        self.extents.extend(array.shape)
        self.is_int.extend([False] * rank)

    def _add_input(self, kind: Kind, dtype: DType, order: tuple[int, ...] = ()) -> None:
        self.inputs.append(Input(len(self.leaves), kind, dtype, order))

    def _add_static(self, name: int | str, leaf: Any) -> None:
        try:
            hash(leaf)
        except TypeError:
            raise TraceError(
                f"static argument {name!r} holds a {type(leaf).__name__}, which is not hashable. "
                "Pass numbers, strings and tuples there"
            ) from None
        self._static_values.append(identify(leaf))
