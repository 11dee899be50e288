"""usage: python -m tazza.caffe2 SCRIPT [ARGUMENT...]
       python -m tazza.caffe2 -m MODULE [ARGUMENT...]
       python -m tazza.caffe2 import NET -o FILE.mlir [OPTION...]

The first two run Python code with Tazza in Caffe2's place. The last converts a net to MLIR.
"""

import importlib.util
import runpy
import sys
from pathlib import Path

from tazza.caffe2 import install


def _is_importable(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ImportError:
        return False


def _run_module(module: str, arguments: list[str]) -> None:
    if not _is_importable(module):
        sys.exit(f"error: there is no module named {module!r}")
    sys.argv = [module, *arguments]
    runpy.run_module(module, run_name="__main__", alter_sys=True)


def _run_script(script: str, arguments: list[str]) -> None:
    if not Path(script).exists():
        sys.exit(f"error: there is no script {script!r}")
    sys.argv = [script, *arguments]
    # As in `python script.py`, its folder takes the place of the working directory.
    if not sys.flags.safe_path:
        sys.path[0] = str(Path(script).resolve().parent)
    runpy.run_path(script, run_name="__main__")


def main(command: list[str]) -> None:
    install()
    match command:
        case ["-h" | "--help"]:
            print(__doc__, end="")
        case _ if not _is_importable("google.protobuf"):
            sys.exit("error: tazza.caffe2 needs protobuf; install 'tazza[caffe2]'")
        case ["import", *arguments]:
            from tazza.caffe2 import _import_command

            _import_command.main(arguments)
        case ["-m", module, *arguments]:
            _run_module(module, arguments)
        case [script, *arguments] if not script.startswith("-"):
            _run_script(script, arguments)
        case _:
            print(__doc__, end="", file=sys.stderr)
            sys.exit(2)


if __name__ == "__main__":
    main(sys.argv[1:])
