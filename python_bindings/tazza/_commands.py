"""The commands that a wheel installs, each of which becomes the native tool of its name."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def _become(name: str) -> NoReturn:
    # Python ignores these, which the tool would inherit.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    tool = Path(__file__).with_name("bin") / name
    try:
        os.execv(tool, [name, *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"{name}: error: cannot run {tool}: {error.strerror}")


def tazza_compile() -> NoReturn:
    _become("tazza-compile")


def tazza_opt() -> NoReturn:
    _become("tazza-opt")


def tazza_run() -> NoReturn:
    _become("tazza-run")
