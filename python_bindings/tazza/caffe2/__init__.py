"""Runs code that is written for Caffe2 on the compiler.

The packages below this one mirror Caffe2's. After `install()`, they answer to its names too.
"""

import importlib
import importlib.abc
import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

from tazza import UnsupportedError

__all__ = ["install"]


class _Aliases(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Makes `caffe2.x` the same module as `tazza.caffe2.x`."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] != "caffe2" or not importlib.util.find_spec(f"tazza.{name}"):
            return None
        return ModuleSpec(name, self)

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(f"tazza.{module.__name__}")


def install() -> None:
    """Makes `import caffe2` find this package, even where Caffe2 is installed."""
    if sys.modules.get("caffe2") not in (None, sys.modules[__name__]):
        raise UnsupportedError("another caffe2 is already imported; call install() before that")
    if not any(isinstance(finder, _Aliases) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Aliases())
