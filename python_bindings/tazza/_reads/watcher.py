"""Has Python report the instructions that a function runs, beside any debugger or coverage tool."""

import inspect
import os
import sys
from collections.abc import Callable, Iterable
from types import FrameType, ModuleType
from typing import Any, TypeAlias, TypeVar

import numpy as np

from tazza._reads import sources
from tazza._reads.follower import Follower
from tazza._reads.guards import Guards
from tazza._reads.objects import ATOMS, is_a
from tazza._reads.origins import Origin, find_origin
from tazza._reads.state import State
from tazza._tracing.proxy import Proxy

_Result = TypeVar("_Result")
_Hook: TypeAlias = Callable[[FrameType, Any, Any], Any]


def watch(
    run: Callable[[], _Result], roots: Iterable[tuple[object, str]]
) -> tuple[_Result, Guards]:
    """Calls `run`, and returns guards for what that read. Refuses a random draw.

    `roots` are the function that it calls and its static arguments, each with a label.
    """
    state = State()
    state.keep(os.environ, "os.environ")
    state.escape(*(state.keep(root, label) for root, label in roots))
    # At a debugger's prompt, hooks are otherwise off.
    result: _Result = sys.call_tracing(_Watcher(state).run, (run,))
    state.draws.refuse()
    state.guards.finish()
    return result, state.guards


def run_unwatched(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Calls one of Tazza's own functions, without the hook that would make it far slower.

    The hook stays if an argument could call the user's code, or if a debugger needs it too.
    """
    hook = sys.gettrace()
    if type(hook) is not _Watcher or hook.outer is not None or not _is_plain(arguments):
        return function(*arguments)
    sys.settrace(None)
    try:
        return function(*arguments)
    finally:
        sys.settrace(hook)


def _is_plain(value: Any) -> bool:
    kind = type(value)
    if kind is tuple or kind is list:
        return all(map(_is_plain, value))
    if kind is dict:
        return all(map(_is_plain, value.values()))
    if kind is np.ndarray:
        return not value.dtype.hasobject
    return kind in ATOMS or kind is type or issubclass(kind, (Proxy, np.generic, np.dtype))


class _Watcher:
    def __init__(self, state: State) -> None:
        self.state = state
        # The ids of the code of frames that are followed, and have not been seen to end.
        self.open_frames: list[int] = []
        self.is_aside = False
        self.outer: _Hook | None = sys.gettrace()
        self._origins: dict[object, Origin] = {}

    def run(self, function: Callable[[], _Result]) -> _Result:
        # Python 3.12 reports instructions only if some frame asked for them before this.
        sys._getframe().f_trace_opcodes = True
        sys._getframe().f_trace_opcodes = False
        sys.settrace(self)
        try:
            return function()
        finally:
            current: object = sys.gettrace()
            if self.open_frames or current is not self:
                self.state.guards.give_up("a debugger hid what it reads")
            # A debugger that has started meanwhile stays.
            if current is None or current is self:
                sys.settrace(self.outer)

    def __call__(self, frame: FrameType, event: str, argument: Any) -> _Hook | None:
        outer = None
        if self.outer is not None:
            outer = self.outer(frame, event, argument)
            # Coverage's hook installs itself whenever it is called.
            if sys.gettrace() is self.outer:
                sys.settrace(self)
        origin = self._origins.get(name := id(frame.f_globals))
        if origin is None:
            origin = find_origin(frame.f_globals)
            # The globals of the user's code may be short-lived.
            if origin is not Origin.USER:
                self._origins[name] = origin
        # Nearly all frames end here.
        if origin is Origin.TAZZA and frame.f_code.co_name not in sources.UNREPEATABLE_NAMES:
            return outer
        if self.is_aside or self.state.guards.obstacle:
            return outer
        if origin is Origin.ASIDE:
            self.is_aside = True
            return _FrameHook(self, None, outer)
        try:
            follower = self._follow(frame, origin)
        except Exception as error:
            self.give_up(frame, error)
            follower = None
        _refresh_locals(frame)
        if follower is None:
            return outer
        self.open_frames.append(id(frame.f_code))
        frame.f_trace = hook = _FrameHook(self, follower, outer)
        frame.f_trace_opcodes = True
        return hook

    def _follow(self, frame: FrameType, origin: Origin) -> Follower | None:
        state, code, is_users = self.state, frame.f_code, origin is Origin.USER
        if not is_users:
            if sources.is_unrepeatable_call(frame):
                state.guards.give_up(f"it calls {code.co_qualname}")
            state.draws.hear_library(frame)
            # From 3.13 on, a frame that is not followed silences the others of its code.
            matters = id(code) in self.open_frames
            if origin is Origin.TAZZA or not (
                matters or any(map(state.holds_state, frame.f_locals.values()))
            ):
                return None
        else:
            state.open_cells(code)
            if code.co_argcount and "." in code.co_qualname and code.co_name.startswith("__"):
                state.read_method(frame.f_locals.get(code.co_varnames[0]), code.co_name)
        return Follower(state, frame, is_users=is_users)

    def give_up(self, frame: FrameType, error: Exception) -> None:
        """An object may behave in any way, and that must not fail the function that uses it."""
        name = frame.f_code.co_qualname
        self.state.guards.give_up(f"what {name} reads could not be followed ({error!r})")


class _FrameHook:
    """Hears the events of one frame. Without a follower, the frame is an aside."""

    def __init__(self, watcher: _Watcher, follower: Follower | None, outer: _Hook | None) -> None:
        self._watcher = watcher
        self._follower = follower
        self._outer = outer

    def __call__(self, frame: FrameType, event: str, argument: Any) -> _Hook | None:
        watcher, follower = self._watcher, self._follower
        if event != "opcode" and self._outer is not None:
            self._outer = self._outer(frame, event, argument) or self._outer
        try:
            if follower is None:
                if event == "return" and is_a(argument, ModuleType):
                    watcher.state.escape(argument)
            elif watcher.state.guards.obstacle:
                frame.f_trace_opcodes = False
            elif event == "opcode":
                follower.step()
            elif event != "line":
                follower.leave()
        except Exception as error:
            watcher.give_up(frame, error)
        if event == "return":
            if follower is not None:
                watcher.open_frames.pop()
            watcher.is_aside = False
            frame.f_trace = self._outer
            # A generator's frame lives on. This would also silence the callers that share its code.
            if self._outer is not None and frame.f_code.co_flags & inspect.CO_GENERATOR:
                frame.f_trace_opcodes = False
        _refresh_locals(frame)
        return self._outer if event == "return" else self


def _refresh_locals(frame: FrameType) -> None:
    """Before 3.13, Python writes this copy back after a hook, which must undo no thread's store."""
    if frame.f_code.co_freevars or frame.f_code.co_cellvars:
        _ = frame.f_locals
