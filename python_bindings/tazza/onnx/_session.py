"""ONNX Runtime's interface."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

import tazza as tz
from tazza import extend
from tazza.onnx._files import Source
from tazza.onnx._network import ModelMetadata, Network
from tazza.onnx._types import NodeArg
from tazza.onnx._values import is_small

Provider: TypeAlias = str | tuple[str, Mapping[str, Any]]

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


def get_available_providers() -> list[str]:
    """The names that `providers=` can have on this machine."""
    return [_CUDA, _CPU] if len(tz.devices()) > 1 else [_CPU]


def _pair_up(provider: object, options: object) -> tuple[str, Mapping[str, Any]]:
    match provider if isinstance(provider, tuple | list) else (provider, options):
        case str(name), Mapping() as own:
            return name, own
    raise tz.DTypeError(
        f"a provider is a name, or a pair of a name and a dict of options, not {provider!r}"
    )


def _choose_device(providers: Sequence[Provider], options: Sequence[Mapping[str, Any]]) -> str:
    if not isinstance(options, Sequence) or not all(isinstance(x, Mapping) for x in options):
        raise tz.DTypeError(
            f"provider_options has a dict for each provider, and is not {options!r}"
        )
    for position, provider in enumerate(providers):
        name, own = _pair_up(provider, options[position] if position < len(options) else {})
        if name == _CPU:
            return "cpu"
        if name == _CUDA and _CUDA in get_available_providers():
            return f"cuda:{own['device_id']}" if "device_id" in own else "cuda"
    raise tz.UnsupportedError(
        f"none of the providers {list(providers)} is available, only {get_available_providers()}"
    )


def _make_readable(feed: Any) -> Any:
    """Only a NumPy array's elements can be compiled in, as those of an axis must be."""
    is_foreign = not isinstance(feed, np.ndarray) and extend.get_dtype(feed) is not None
    return tz.to_device(feed, "cpu") if is_foreign and is_small(tuple(feed.shape)) else feed


def _fetch(result: Any) -> Any:
    if type(result) is list:
        return [*map(_fetch, result)]
    if result is None:
        return None
    is_numpy = isinstance(result, np.ndarray | np.generic)
    return np.asarray(result if is_numpy else tz.to_device(result, "cpu"), order="C")


class InferenceSession:
    """Runs an ONNX model, as ONNX Runtime's class of this name does. Threads may share one.

    Args:
        path_or_bytes: A path, the bytes of a file, or an `onnx.ModelProto`.
        sess_options: Is accepted and has no effect.
        providers: The first of these that is available is used: "CUDAExecutionProvider", whose
            options may have a "device_id", or "CPUExecutionProvider", which is the default.
        provider_options: The options of each provider.
        dynamic: Leaves every size that the model leaves open to run time, from the first call on.
            By default that call is compiled for its sizes, and those that then change are left.
        disabled_optimizers: Is accepted and has no effect.
        enable_fallback: Is accepted and has no effect.
    """

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: object = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        dynamic: bool = False,
        disabled_optimizers: object = None,
        enable_fallback: object = None,
    ) -> None:
        listed = [providers] if isinstance(providers, str) else providers or [_CPU]
        self._device = _choose_device(listed, provider_options or ())
        self._network = Network(path_or_bytes, device=self._device, dynamic=dynamic)

    def run(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, Any],
        run_options: object = None,
    ) -> list[Any]:
        """The named outputs, or all, as row-major NumPy arrays. `run_options` has no effect."""
        if self._device == "cpu" and isinstance(input_feed, Mapping):
            input_feed = {name: _make_readable(x) for name, x in input_feed.items()}
        return [*map(_fetch, self._network.run(output_names, input_feed))]

    def get_inputs(self) -> list[NodeArg]:
        return list(self._network.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._network.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return list(self._network.defaults)

    def get_modelmeta(self) -> ModelMetadata:
        return self._network.metadata

    def get_providers(self) -> list[str]:
        return [_CPU if self._device == "cpu" else _CUDA]

    @property
    def compile_count(self) -> int:
        """How many times a call has run the compiler. Code from the disk cache does not count."""
        return self._network.compile_count
