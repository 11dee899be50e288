"""The name prefix and the device that operators get from their surroundings."""

# ruff: noqa: N802

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

from tazza.caffe2.proto.caffe2_pb2 import DeviceOption

_T = TypeVar("_T")

_prefix = ContextVar("caffe2_name_scope", default="")
_device: ContextVar[DeviceOption | None] = ContextVar("caffe2_device_scope", default=None)


@contextmanager
def _setting(variable: ContextVar[_T], value: _T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def CurrentNameScope() -> str:
    return _prefix.get()


def CurrentDeviceScope() -> DeviceOption | None:
    return _device.get()


@contextmanager
def NameScope(prefix: str, reset: bool = False) -> Iterator[None]:
    """Within this, blob names that are given as strings start with `prefix/`."""
    with _setting(_prefix, ("" if reset else _prefix.get()) + (f"{prefix}/" if prefix else "")):
        yield


@contextmanager
def DeviceScope(scope: DeviceOption | None, node_name: str | None = None) -> Iterator[None]:
    """Within this, operators and fed blobs that have no device option get this one."""
    option, outer = DeviceOption(), _device.get()
    if scope is not None:
        option.CopyFrom(scope)
    if name := node_name or option.node_name or (outer is not None and outer.node_name):
        option.node_name = name
    with _setting(_device, option):
        yield


def EmptyNameScope() -> AbstractContextManager[None]:
    return _setting(_prefix, "")


def EmptyDeviceScope() -> AbstractContextManager[None]:
    return _setting(_device, None)
