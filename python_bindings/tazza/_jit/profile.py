"""Where a compiled function spends its time."""

import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from tazza import _native
from tazza._base.errors import TraceError
from tazza._base.lazy import delaying_forks
from tazza._ir.graph import active_graph
from tazza._jit.copies import snapshot
from tazza._jit.function import Function
from tazza._jit.programs import ModuleFunction

_SECONDS = 0.2
_MIN_CALLS = 3
_MAX_CALLS = 1000


class KernelProfile(NamedTuple):
    """One kernel's share of a call, summed over its dispatches."""

    name: str
    dispatches: int
    seconds: float
    bytes: int
    operations: int
    source: tuple[tuple[str, int], ...]


class Profile:
    """What `profile` returns. It prints as a table, and `kernels` holds the rows, slowest first."""

    def __init__(self, executable: _native.Executable) -> None:
        # At the top, this would slow `import tazza`.
        with delaying_forks:
            import json

        self._table = executable.report("table").rstrip()
        self._trace = executable.report("trace")
        self.kernels = tuple(
            KernelProfile(**row | {"source": tuple(map(tuple, row["source"]))})
            for row in json.loads(executable.report("kernels"))
        )

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes each dispatch in Chrome's trace format, which Perfetto opens too."""
        _native.write_file(path, self._trace.encode())

    def __repr__(self) -> str:
        return self._table


def profile(f: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Profile:
    """Measures each kernel of `f(*args, **kwargs)`: its time, bytes, arithmetic and source lines.

    `f` is what `jit` takes or returns, or a function of a module from `parse` or `load`. It is
    called for 0.2 s, and at least three times. The profile is that of the median call. Each
    call gets fresh copies of the arguments that it changes.

    >>> report = profile(lambda x: (x * x).sum(0), np.ones((64, 8), np.float32))
    >>> [(kernel.bytes, kernel.operations) for kernel in report.kernels]
    [(2080, 1024)]
    """
    if active_graph.get() is not None:
        raise TraceError("profile cannot be traced; call it outside jit")
    if not isinstance(f, Function | ModuleFunction):
        f = Function(f)
    executable, call, arguments, out, written = f._compile_for_profile(*args, **kwargs)
    leaves = arguments.leaves
    in_out = (i for group in arguments.group_overlaps() if group[-1] >= len(leaves) for i in group)
    originals = snapshot({i: leaves[i] for i in (*written, *in_out) if i < len(leaves)})
    deadline = time.perf_counter() + _SECONDS
    for count in range(_MAX_CALLS):
        if count >= _MIN_CALLS and time.perf_counter() > deadline:
            break
        copies = snapshot(originals)
        call([copies.get(i, leaf) for i, leaf in enumerate(leaves)], out)
    return Profile(executable)
