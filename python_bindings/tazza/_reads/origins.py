"""Tells the user's code from that of libraries."""

import enum
import os
import sys
from collections.abc import Mapping
from typing import Any

_PACKAGES = frozenset(["jax", "jaxlib", "cupy", "ml_dtypes", "numpy", "scipy", "torch"])
# What these read decides no result. A module that is imported runs only once.
_ASIDES = frozenset(
    [
        "_frozen_importlib",
        "_frozen_importlib_external",
        "bdb",
        "importlib",
        "logging",
        "pdb",
        "traceback",
        "warnings",
    ]
)
_STANDARD_FOLDER = os.__file__.rpartition(os.sep)[0]
_IMMUTABLE_TYPE_FLAG = 1 << 8


class Origin(enum.Enum):
    # Everything that it reads counts.
    USER = enum.auto()
    # Its own globals are taken to be fixed, but it may read the user's objects.
    LIBRARY = enum.auto()
    # It reads only what it is handed, as a whole.
    TAZZA = enum.auto()
    # Neither it nor anything that it calls counts.
    ASIDE = enum.auto()


def get_package(namespace: Mapping[str, Any]) -> str:
    return str(namespace.get("__name__")).partition(".")[0]


def find_origin(namespace: Mapping[str, Any]) -> Origin:
    """Whose code has these globals."""
    package = get_package(namespace)
    # The others make named tuples, and hand a proxy's operators on to the ufuncs.
    is_glue = package.startswith("namedtuple_") or namespace.get("__name__") == "numpy.lib.mixins"
    if package == "tazza" or is_glue:
        return Origin.TAZZA
    # A user's module may have the name of a standard one.
    file = str(namespace.get("__file__") or _STANDARD_FOLDER)
    if package in sys.stdlib_module_names and file.startswith(_STANDARD_FOLDER):
        return Origin.ASIDE if package in _ASIDES else Origin.LIBRARY
    return Origin.LIBRARY if package in _PACKAGES else Origin.USER


def is_numeric_library(kind: type) -> bool:
    return str(kind.__module__).partition(".")[0] in (*_PACKAGES, "tazza")


def is_mutable(kind: type) -> bool:
    return not kind.__flags__ & _IMMUTABLE_TYPE_FLAG


def find_class_origin(kind: type) -> Origin:
    module = sys.modules.get(str(kind.__module__))
    origin = find_origin(getattr(module, "__dict__", {}))
    if origin is Origin.USER:
        return origin if is_mutable(kind) else Origin.LIBRARY
    # `exec` and `types.new_class`, which `make_dataclass` calls, leave their module's name on it.
    is_made = kind.__module__ in ("abc", "builtins", "types") and is_mutable(kind)
    return Origin.USER if is_made and kind.__name__ not in vars(module) else origin
