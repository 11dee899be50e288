"""Devices, and the choice of one for a call."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import threading
from collections.abc import Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING

from tazza import _native
from tazza._base.errors import Error, InvalidValueError, UnsupportedError
from tazza._base.lazy import delaying_forks

if TYPE_CHECKING:
    from queue import SimpleQueue

CPU = "cpu"
# Whichever CUDA device the rest of the call is on, or else the first that is usable.
ANY_CUDA = "cuda"


def devices() -> list[str]:
    """The devices that can be computed on: "cpu", then "cuda:0" and so on.

    This loads the CUDA driver, if there is one. A GPU that is too old is left out, and so are all
    if the driver is.
    """
    try:
        usable = [i for i in range(_native.count_devices()) if _native.is_usable_device(i)]
    except Error:
        usable = []
    return [CPU, *map(get_name, usable)]


@functools.cache
def _find_default_gpu() -> int:
    try:
        return _native.choose_device()
    except Error:
        # A call on the first says why it cannot be used.
        return 0


def as_device(device: object) -> str:
    """The name of a device, which may be given as a `torch.device` too."""
    name = str(device)
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]{0,5}))?", name):
        raise UnsupportedError(f"there is no device {device!r}; use 'cpu', 'cuda' or 'cuda:N'")
    return name


def get_name(ordinal: int | None) -> str:
    return CPU if ordinal is None else f"cuda:{ordinal}"


def get_ordinal(name: str | None) -> int | None:
    """The number of a CUDA device, and otherwise None."""
    if name is None or name == CPU:
        return None
    return _find_default_gpu() if name == ANY_CUDA else int(name.partition(":")[2])


@functools.cache
def get_target(ordinal: int | None) -> str | None:
    """What to compile for."""
    return None if ordinal is None else _native.choose_target(ordinal)


class Placement:
    """The one device of a call, as far as it is known, and what decided that."""

    def __init__(self, device: str | None, cause: str, arrays: Mapping[str, str]) -> None:
        """`arrays` has the devices of the call's arrays, each with its cause."""
        self.device, self.cause = device, cause
        for entry in arrays.items():
            self.require(*entry)

    @property
    def ordinal(self) -> int | None:
        return get_ordinal(self.device)

    def require(self, device: str, cause: str) -> None:
        if self.device is None or (self.device == ANY_CUDA and device != CPU):
            self.device, self.cause = device, cause
        elif device != self.device and (device != ANY_CUDA or self.device == CPU):
            raise InvalidValueError(
                f"a call runs on one device, but {self.cause} is on {self.device} and {cause} is "
                f"on {device}. Move arrays with tz.to_device; scalars may stay on the host"
            )


# That of the function that is being traced.
active_placement: ContextVar[Placement] = ContextVar("active_placement")


def get_traced_device() -> str:
    """That of the function that is being traced, as far as it is known."""
    placement = active_placement.get(None)
    return (placement.device if placement else None) or CPU


def request_device(device: object, cause: str) -> None:
    """Puts the function that is being traced on a device, unless that is None."""
    if device is not None:
        active_placement.get().require(as_device(device), cause)


@_native.hook
def hold_until_done(ordinal: int, objects: object) -> None:
    """Keeps `objects` until the work on the device's default stream so far is done.

    This is for libraries such as JAX, which reuse memory in the order of a stream that they do not
    reveal.
    """
    _start_holder().put((ordinal, objects))


@functools.cache
def _start_holder() -> SimpleQueue[tuple[int, object]]:
    # At the top, this would slow `import tazza`.
    with delaying_forks:
        from queue import SimpleQueue

    queue = SimpleQueue[tuple[int, object]]()

    def release_forever() -> None:
        while True:
            held = [queue.get()]
            held += [queue.get() for _ in range(queue.qsize())]
            for ordinal in {ordinal for ordinal, _ in held}:
                # A device that has failed runs nothing more, and the next call reports it.
                with contextlib.suppress(Error):
                    _native.wait_for_default_stream(ordinal)
            held.clear()

    threading.Thread(target=release_forever, name="tazza-holder", daemon=True).start()
    return queue


os.register_at_fork(after_in_child=_start_holder.cache_clear)
