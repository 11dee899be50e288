"""Keeps pickles, which name each function and class by its module, apart from the layout."""

import sys
from collections.abc import Mapping
from types import ModuleType

from tazza._base.errors import MissingFileError
from tazza._jit.programs import _Library, _Text

# All that the first release's pickles can name, where that module is no longer.
_STORED_NAMES = {
    "tazza._arrays": "to_device",
    "tazza._constant": "constant",
    "tazza._derivatives": "grad jvp stop_gradient value_and_grad vjp",
    "tazza._devices": "devices",
    "tazza._errors": """
        AxisError DTypeError DeviceError Error IntegerOverflowError InternalError InvalidValueError
        MissingFileError OutOfMemoryError OutOfRangeError TraceError UnsupportedError
    """,
    "tazza._programs": "Lowered Module ModuleFunction _Library _Text load parse",
    "tazza._settings": "clear_cache get_num_threads manual_seed set_num_threads",
    "tazza._spec": "Spec",
}


def publish(public: Mapping[str, object]) -> None:
    """Has these pickle, and print, as names in `tazza`. Lets stored pickles find them too."""
    for value in public.values():
        if value.__module__ != "tazza":
            value.__module__ = "tazza"
    known = {**public, **{kind.__name__: kind for kind in (MissingFileError, _Library, _Text)}}
    for path, names in _STORED_NAMES.items():
        module = sys.modules[path] = ModuleType(path, "Serves stored pickles only.")
        vars(module).update((name, known[name]) for name in names.split())
