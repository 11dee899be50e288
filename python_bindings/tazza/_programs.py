"""Programs in the tazza dialect: looking at traced ones, and running ones written as text."""

import os
from typing import Any

import numpy as np

from tazza import _dtypes, _native
from tazza._dtypes import DType
from tazza._errors import DTypeError, IntegerOverflowError, TraceError
from tazza._native import Form
from tazza._tracing.operands import require_plain_array
from tazza._tracing.proxy import Proxy


class Lowered:
    """A traced function, as `Function.lower` returns it."""

    def __init__(self, program: _native.Program, *, target: str | None, optimize: bool) -> None:
        self._program = program
        self._target = target
        self._optimize = optimize

    def text(self, stage: str = "tazza") -> str:
        """The program at a stage of compilation: "tazza", "linalg", "loops", "llvm" or "asm"."""
        return self._program.text(stage, self._target, self._optimize)

    @property
    def kernel_count(self) -> int:
        """How many loop nests over full-size data the program compiles to."""
        return self._program.count_kernels()


class ModuleFunction:
    """A function of a `Module`. It returns its one result, or else a tuple, and takes `out=`."""

    def __init__(self, executable: _native.Executable, index: int) -> None:
        self.__name__, arguments, results = executable.functions[index]
        self._dtypes = [_dtypes.from_code(code) for code, _ in arguments]
        self._code = _native.Callable(
            executable,
            index,
            inputs=[(leaf, ()) for leaf in range(len(arguments))],
            results=[(_dtypes.from_code(code), Form.ARRAY) for code, _ in results],
            result_tree=... if len(results) == 1 else (...,) * len(results),
        )

    def __call__(self, *args: Any, out: Any = None) -> Any:
        if len(args) != len(self._dtypes):
            raise DTypeError(
                f"function '{self.__name__}' takes {len(self._dtypes)} arguments, not {len(args)}"
            )
        return self._code([*map(_as_array, args, self._dtypes)], out)

    def __repr__(self) -> str:
        return f"<tazza.ModuleFunction {self.__name__}>"


class Module:
    """A compiled module. Its public functions are its attributes, and its items by name."""

    def __init__(self, program: _native.Program, *, optimize: bool) -> None:
        executable = program.compile(optimize)
        functions = (ModuleFunction(executable, i) for i in range(len(executable.functions)))
        self._functions = {function.__name__: function for function in functions}

    def __getitem__(self, name: str) -> ModuleFunction:
        return self._functions[name]

    def __getattr__(self, name: str) -> ModuleFunction:
        functions: dict[str, ModuleFunction] = vars(self).get("_functions", {})
        if name not in functions:
            raise AttributeError(f"the module has no function '{name}', only {list(functions)}")
        return functions[name]

    def __dir__(self) -> list[str]:
        return list(self._functions)

    def __repr__(self) -> str:
        return f"<tazza.Module of {', '.join(self._functions)}>"


def parse(text: str, *, optimize: bool = True) -> Module:
    """Compiles MLIR text. `optimize=False` selects plain loops, without vectors or threads."""
    program = _native.Program.parse(text.encode(errors="replace"), b"<text>")
    return Module(program, optimize=optimize)


def load(path: str | os.PathLike[str], *, optimize: bool = True) -> Module:
    """Compiles a .mlir file. `optimize=False` selects plain loops, without vectors or threads."""
    # At the top, this would be a quarter of the time that `import tazza` takes.
    from pathlib import Path

    program = _native.Program.parse(Path(path).read_bytes(), os.fsencode(path))
    return Module(program, optimize=optimize)


def _as_array(argument: Any, dtype: DType) -> Any:
    """Gives a Python number its parameter's dtype, unless that is of a lower kind."""
    if isinstance(argument, Proxy):
        raise TraceError("a module's functions cannot be traced; call them outside jit")
    if isinstance(argument, np.ndarray):
        require_plain_array(argument)
    if type(argument) not in (bool, int, float):
        return argument
    if np.result_type(dtype, type(argument)()) != dtype:
        raise DTypeError(f"cannot pass the {type(argument).__name__} {argument} as {dtype}")
    try:
        with np.errstate(over="ignore"):
            return np.asarray(argument, dtype)
    except OverflowError as error:
        raise IntegerOverflowError(str(error)) from None
