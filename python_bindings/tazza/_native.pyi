"""The extension module: a thin client of the Tazza library's C interface."""

import enum
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, Generic, ParamSpec, TypeAlias, overload

import numpy as np
import numpy.typing as npt

_P = ParamSpec("_P")
# A dtype's code and the sizes, which may be DYNAMIC.
_Type: TypeAlias = tuple[int, list[int]]

VERSION: str
MAX_RANK: int
DYNAMIC: int

class Builder:
    """Builds a program of one function. Tensors and sizes are named by handles."""

    def __init__(self, function_name: str, /) -> None: ...
    def locate(self, file: bytes, line: int, /) -> None: ...
    def add_argument(self, dtype: int, sizes: Sequence[int], /) -> int: ...
    def add_constant(self, array: npt.NDArray[Any], /) -> int: ...
    def add_op(self, name: str, operands: Sequence[int], attributes: str, /) -> list[int]: ...
    def get_type(self, handle: int, /) -> _Type: ...
    def finish(self, results: Sequence[int], /) -> Program: ...

class Program:
    """A verified module. Its methods release the GIL."""

    @staticmethod
    def parse(text: bytes, name: bytes, /) -> Program: ...
    def text(self, stage: str, target: str | None, optimize: bool) -> str: ...
    def count_kernels(self) -> int: ...
    def split_backward(self, forward_arguments: int, forward_results: int, /) -> None: ...
    def compile(self, optimize: bool) -> Executable: ...

class Executable:
    @property
    def functions(self) -> list[tuple[str, list[_Type], list[_Type]]]:
        """Each public function's name, argument types and result types."""

class Form(enum.Enum):
    """What a result becomes in Python. The last two have rank 0."""

    ARRAY = 0
    NUMPY_SCALAR = 1
    PYTHON_SCALAR = 2

class Callable:
    """A compiled function on Python values.

    Each of `inputs` names the leaf that is passed, and the order in which its axes are. Any
    further arguments get fresh seeds. A call returns `result_tree`, with the next result in place
    of each Ellipsis.
    """

    def __init__(
        self,
        executable: Executable,
        function_index: int,
        inputs: Sequence[tuple[int, Sequence[int]]],
        results: Sequence[tuple[np.dtype[Any], Form]],
        result_tree: object,
    ) -> None: ...
    def __call__(self, leaves: Sequence[object], out: object) -> Any: ...

class Dispatcher(Generic[_P]):
    """Remembers which Callable served each signature.

    A subclass defines `_specialize(args, kwargs)`, which returns the Callable for a new signature,
    and `_inline(args, kwargs)`, which takes every call while `tracing` is not None.
    """

    def __init__(
        self,
        tracing: ContextVar[Any],
        static_positions: Sequence[int],
        static_names: frozenset[str],
        takes_out: bool,
    ) -> None: ...
    @overload
    def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> Any: ...
    @overload
    def __call__(self, *args: Any, out: Any, **kwargs: Any) -> Any: ...

def axis_order(array: npt.NDArray[Any], /) -> list[int]:
    """The axes from the outermost in memory; row-major if the array will have to be copied."""

def draw_seed() -> int: ...
def reset_seeds(seed: int, /) -> None: ...
def get_num_threads() -> int: ...
def set_num_threads(count: int, /) -> None: ...
