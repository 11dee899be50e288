"""What libraries keep to themselves, and yet let decide a result."""

import functools
import sys
from collections.abc import Callable, Iterator
from types import BuiltinFunctionType, FrameType
from typing import Any, NamedTuple

import numpy as np

from tazza._reads.origins import get_package

# These only report something, so a guard can call them too.
_QUERIES = "ContextVar.get current_thread get_ident get_num_threads getcwd getpid getrecursionlimit"


class Setting(NamedTuple):
    label: str
    query: Callable[[], object]
    is_used_by: Callable[[Any], bool]


def is_query(function: Callable[..., Any]) -> bool:
    return function.__qualname__ in _QUERIES.split()


def list_settings() -> Iterator[Setting]:
    """Those that a `with` block can change, so that they must be read before the function runs."""
    for getter in (np.geterr, np.get_printoptions):
        yield _report(getter, functools.partial(_describe, getter))
    if get_context := getattr(sys.modules.get("decimal"), "getcontext", None):
        yield Setting("the decimal context", lambda: _describe_context(get_context()), _is_decimal)
    torch = sys.modules.get("torch")
    # Another thread may be importing it.
    if torch and hasattr(torch, "is_grad_enabled"):
        yield _report(torch.is_grad_enabled)
        yield _report(torch.is_inference_mode_enabled)
        autocasts = torch.is_autocast_enabled
        yield _report(autocasts, lambda: (autocasts("cpu"), autocasts("cuda")))
        yield Setting("PyTorch's default dtype", torch.get_default_dtype, _is_torch_function)


def find_logger_query(frame: FrameType) -> functools.partial[object] | None:
    """What repeats the call, if that tells a logger's level."""
    if get_package(frame.f_globals) != "logging":
        return None
    code, variables = frame.f_code, frame.f_locals
    if code.co_name == "getLogger":
        return functools.partial(_get_level, variables["name"])
    if code.co_name not in ("getEffectiveLevel", "isEnabledFor"):
        return None
    logger, *arguments = (variables[name] for name in code.co_varnames[: code.co_argcount])
    return functools.partial(getattr(logger, code.co_name), *arguments)


def _report(getter: Callable[[], object], query: Callable[[], object] | None = None) -> Setting:
    return Setting(f"{getter.__name__}()", query or getter, lambda value: value is getter)


def _describe(getter: Callable[[], object]) -> str:
    return repr(getter())


def _describe_context(context: Any) -> object:
    return context.prec, context.rounding, context.Emin, context.Emax, context.clamp


def _get_level(name: str | None) -> object:
    return sys.modules["logging"].getLogger(name).level


def _is_decimal(value: Any) -> bool:
    is_named = type(value) in (type, BuiltinFunctionType)
    return (value if is_named else type(value)).__module__ == "decimal"


def _is_torch_function(value: Any) -> bool:
    return type(value) is BuiltinFunctionType and value.__module__ == "torch"
