"""Caffe2's loader of operator libraries."""

# ruff: noqa: N802

from pathlib import Path

from tazza.caffe2._errors import RefusalError


def InitOpsLibrary(name: str, trigger_lazy: bool = True) -> None:
    """Accepts the name of a build target, since every operator is built in."""
    if Path(name).is_file():
        raise RefusalError(f"cannot load {name}: Tazza does not run Caffe2's C++ operators")
    print(f"{name} is not a file, so no operators are loaded from it")
