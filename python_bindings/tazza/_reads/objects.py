"""Looks at any object without running its Python code, which could have effects."""

import functools
import io
import types
from collections import OrderedDict, deque
from typing import Any

import numpy as np

from tazza import _native
from tazza._reads import sources
from tazza._reads.guards import MISSING
from tazza._reads.origins import (
    Origin,
    find_class_origin,
    find_origin,
    is_mutable,
    is_numeric_library,
)

ATOMS = frozenset([type(None), bool, int, float, complex, str, bytes, range, type(...), object])
_NUMPY_ATOMS = np.number, np.bool, np.dtype
MAPPINGS = OrderedDict, dict, types.MappingProxyType
COLLECTIONS = list, set, deque, *map(type, ({}.keys(), {}.values(), {}.items()))
METHODS = (
    types.MethodType,
    types.MethodWrapperType,
    types.BuiltinFunctionType,
    *types.BuiltinFunctionType.__subclasses__(),
)
_TELLS_NOTHING = frozenset(["acquire", "flush", "put", "put_nowait", "release", "write"])


def is_a(value: object, kinds: type | tuple[type, ...]) -> bool:
    """As `isinstance`, which would ask the value itself."""
    return issubclass(type(value), kinds)


def is_atom(value: object) -> bool:
    kind = type(value)
    return kind in ATOMS or (is_a(value, _NUMPY_ATOMS) and not kind.__dictoffset__)


def look_up(kind: type, name: str) -> Any:
    """What a class or its bases define."""
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), MISSING)


def has_fields(value: Any) -> bool:
    """Whether it may have attributes that are the user's."""
    if is_a(value, type):
        return find_class_origin(value) is Origin.USER
    if is_a(value, types.ModuleType):
        return find_origin(vars(value)) is Origin.USER
    if type(value) in (*MAPPINGS, *COLLECTIONS, *METHODS, tuple, np.ndarray):
        return False
    if type(value) is types.FunctionType:
        return bool(vars(value)) and find_origin(value.__globals__) is Origin.USER
    is_known = is_a(value, (io.IOBase, np.ufunc)) or sources.is_generator(value)
    return not is_known and find_class_origin(type(value)) in (Origin.USER, Origin.LIBRARY)


def can_gain_fields(value: Any) -> bool:
    """Whether the user's code is likely to give it attributes that it lacks."""
    kind = type(value)
    return has_fields(value) and (is_mutable(kind) or not is_numeric_library(kind))


def is_native_iterator(value: object) -> bool:
    is_native = type(look_up(type(value), "__next__")) is types.WrapperDescriptorType
    return is_native and not (isinstance(value, io.IOBase) and value.writable())


def hides_state(owner: object, method: str) -> bool:
    """Whether a native method may tell what no guard can see, as a queue's or a camera's would."""
    kind = type(owner)
    if method in _TELLS_NOTHING or method.startswith("__") or look_up(kind, method) is MISSING:
        return False
    # What hashes by its value does not change.
    if look_up(kind, "__hash__") not in (None, object.__hash__):
        return False
    is_guarded = is_a(owner, (*MAPPINGS, *COLLECTIONS, type)) or _native.is_array(owner)
    return not (is_guarded or sources.is_generator(owner) or is_numeric_library(kind))


def find_getter(owner: Any, name: str) -> Any:
    """What computes the attribute, unless it can be read without running Python code."""
    kind = type(owner)
    if type(getter := look_up(kind, "__getattribute__")) is not types.WrapperDescriptorType:
        return getter
    found = look_up(kind, name)
    if look_up(type(found), "__set__") is MISSING:
        if is_a(owner, type) and (own := look_up(owner, name)) is not MISSING:
            found = own
        elif name in get_dict(owner):
            return None
    if is_a(found, property):
        return found.fget
    getter = look_up(kind, "__getattr__") if found is MISSING else look_up(type(found), "__get__")
    is_native = found is not MISSING and type(getter) is types.WrapperDescriptorType
    return None if getter is MISSING or is_native else getter


def get_attribute(owner: object, name: str) -> Any:
    try:
        return getattr(owner, name)
    except Exception:
        return MISSING


def get_dict(owner: object) -> Any:
    getter = look_up(type(owner), "__getattribute__")
    native = getter if type(getter) is types.WrapperDescriptorType else object.__getattribute__
    try:
        return native(owner, "__dict__")
    except (AttributeError, TypeError):
        return {}


def get_contents(cell: types.CellType) -> Any:
    return get_attribute(cell, "cell_contents")


def list_items(container: Any) -> list[tuple[Any, tuple[Any, ...]]]:
    """Queries that together tell what it holds, each with its answer now."""
    base = next((kind for kind in MAPPINGS if is_a(container, kind)), None)
    views: list[Any] = [base.keys(container), base.values(container)] if base else [container]
    return [(functools.partial(tuple, view), tuple(view)) for view in views]
