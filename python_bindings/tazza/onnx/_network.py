"""A loaded model, as a function that can be traced."""

from __future__ import annotations

import errno
import functools
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

import tazza as tz
from tazza import extend
from tazza.onnx._feeds import check_feed, check_names, list_open_axes
from tazza.onnx._files import Source, read_model
from tazza.onnx._graph import TOO_DEEP
from tazza.onnx._narrow import Narrow, clear_spare_bits
from tazza.onnx._reader import Reader
from tazza.onnx._values import Fed, FeedsNeededError, as_tensors, from_elements, is_small
from tazza.onnx._walk import walk

_MAX_VARIANTS = 256


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def _read_metadata(model: onnx.ModelProto) -> ModelMetadata:
    return ModelMetadata(
        model.producer_name,
        model.graph.name,
        model.domain,
        model.doc_string,
        model.graph.doc_string,
        model.model_version,
        {entry.key: entry.value for entry in model.metadata_props},
    )


class _Known(NamedTuple):
    """A feed whose elements the trace sees. Integers come with each call, and so may vary."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    data: bytes | None

    @staticmethod
    def of(name: str, feed: np.ndarray[Any, Any]) -> _Known:
        data = None if feed.dtype.kind == "i" else feed.tobytes()
        return _Known(name, feed.dtype, feed.shape, data)

    def restore(self, elements: list[Any]) -> Any:
        if self.data is None:
            return from_elements(elements, self.shape, self.dtype)
        return np.frombuffer(self.data, self.dtype).reshape(self.shape)


class _Variant(NamedTuple):
    """What one jitted function is made for."""

    outputs: tuple[str, ...]
    arrays: tuple[str, ...]
    # The feeds whose elements the trace may ask for.
    readable: tuple[str, ...]
    known: tuple[_Known, ...]
    dynamic: tuple[bool, ...] | None


class Network:
    """An ONNX model, as a function. See `load`.

    `inputs` and `outputs` list what the model declares. `defaults` lists the inputs that have an
    initializer, and so need no feed.
    """

    def __init__(self, model: Source, *, device: str | None = None, dynamic: bool = False) -> None:
        if not isinstance(model, str | os.PathLike | bytes | onnx.ModelProto):
            raise tz.DTypeError(f"a model is a path, bytes or a ModelProto, not {type(model)}")
        path = Path(model) if isinstance(model, str | os.PathLike) else None
        subject = f"cannot load {repr(str(path)) if path else 'the model'}"
        try:
            self._read(read_model(model), path)
        except tz.Error as error:
            raise type(error)(f"{subject}: {extend.strip_location(error)}") from None
        except RecursionError:
            raise tz.InvalidValueError(f"{subject}: {TOO_DEEP}") from None
        except (MemoryError, OSError, ValueError) as error:
            if isinstance(error, MemoryError) or getattr(error, "errno", 0) == errno.ENOMEM:
                raise tz.OutOfMemoryError(f"{subject}: it does not fit in memory") from None
            raise tz.InvalidValueError(f"{subject}: {error}") from None
        self._device, self._dynamic = device, dynamic
        self._declared = {x.name: x for x in (*self.inputs, *self.defaults)}
        self._known_feeds = frozenset[str]()
        self._functions: dict[_Variant, tz.Function[...]] = {}

    def _read(self, model: onnx.ModelProto, path: Path | None) -> None:
        reader = Reader(path, model.functions)
        inputs = reader.read_declarations(model.graph.input)
        self.outputs = reader.read_declarations(model.graph.output)
        self._graph = reader.read_main_graph(model)
        reader.refuse_lacks()
        self.inputs = [x for x in inputs if x.name not in self._graph.constants]
        self.defaults = [x for x in inputs if x.name in self._graph.constants]
        self.metadata = _read_metadata(model)

    def __getstate__(self) -> dict[str, Any]:
        """Compiled code stays behind."""
        return vars(self) | {"_functions": {}}

    @property
    def compile_count(self) -> int:
        """How many times a call has run the compiler. Code from the disk cache does not count."""
        return sum(function.compile_count for function in [*self._functions.values()])

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if len(args) > len(self.inputs):
            names = [x.name for x in self.inputs]
            raise tz.InvalidValueError(
                f"the model takes the inputs {names}, not {len(args)} arrays"
            )
        feeds = {declared.name: x for declared, x in zip(self.inputs, args, strict=False)}
        if twice := feeds.keys() & kwargs.keys():
            raise tz.InvalidValueError(f"the input {min(twice)!r} is given twice")
        results = self.run(None, feeds | kwargs)
        return results[0] if len(results) == 1 else tuple(results)

    def run(self, outputs: Iterable[str] | None, feeds: Mapping[str, Any]) -> list[Any]:
        """These outputs, or all. Only what they need is computed."""
        wanted = self._select(outputs)
        check_names(feeds, self.inputs, self._declared)
        given = {x.name: None for x in self.inputs}
        checked = given | {name: check_feed(self._declared[name], x) for name, x in feeds.items()}
        while True:
            try:
                return self._run(wanted, checked)
            except FeedsNeededError as error:
                self._known_feeds |= error.feeds

    def _select(self, outputs: Iterable[str] | None) -> tuple[str, ...]:
        if isinstance(outputs, str):
            raise tz.DTypeError(f"name the outputs in a list, as in [{outputs!r}]")
        if not isinstance(outputs, Iterable | None) or isinstance(outputs, Mapping):
            raise tz.DTypeError(
                f"the names of the outputs come first, in a list or as None, not {type(outputs)}"
            )
        wanted = () if outputs is None else tuple(outputs)
        for name in wanted:
            if name not in self._graph.outputs:
                raise tz.InvalidValueError(
                    f"the model has no output {name!r}, but {list(self._graph.outputs)}"
                )
        return wanted or self._graph.outputs

    def _run(self, outputs: tuple[str, ...], feeds: dict[str, Any]) -> list[Any]:
        readable = tuple(name for name, x in feeds.items() if type(x) is np.ndarray)
        asked = (name for name in readable if name in self._known_feeds)
        known = tuple(_Known.of(x, feeds[x]) for x in asked if is_small(feeds[x].shape))
        integers: list[Any] = [
            feeds[x.name].ravel().tolist() if x.data is None else [] for x in known
        ]
        feeds = feeds.copy()
        for x in known:
            del feeds[x.name]
        dynamic = None
        if self._dynamic:
            axes = (flag for x in feeds for flag in list_open_axes(self._declared[x], feeds[x]))
            dynamic = (*axes, *[True] * sum(map(len, integers)))
        variant = _Variant(outputs, tuple(feeds), readable, known, dynamic)
        function = self._functions.get(variant) or self._add_function(variant)
        arrays = tuple(feeds.values())
        if self._device not in (None, "cpu"):
            arrays = tz.tree.map(functools.partial(tz.to_device, device=self._device), arrays)
        return [*map(self._hand_over, function(arrays, integers))]

    def _hand_over(self, result: Any) -> Any:
        if type(result) is tuple:
            return [*map(self._hand_over, result)]
        if type(result) is not Narrow:
            return result
        # Only NumPy has the narrow types, and only a session has a device.
        codes = result.array if self._device is None else tz.to_device(result.array, "cpu")
        is_numpy = issubclass(type(codes), np.ndarray | np.generic)
        return codes.view(result.dtype) if is_numpy else codes

    def _add_function(self, variant: _Variant) -> Callable[..., Any]:
        graph = self._graph.select(variant.outputs)

        def model(arrays: tuple[Any, ...], integers: list[list[Any]]) -> list[Any]:
            given = dict(zip(variant.arrays, clear_spare_bits(arrays), strict=True))
            for name, x in given.items():
                # Within another trace, a NumPy array is still one, and is known as it is.
                if name in variant.readable and type(x) is not np.ndarray and is_small(x.shape):
                    given[name] = Fed(x, frozenset([name]))
            given |= {x.name: x.restore(e) for x, e in zip(variant.known, integers, strict=True)}
            return [*map(as_tensors, walk(graph, given))]

        model.__qualname__ = "the ONNX model"
        if len(self._functions) >= _MAX_VARIANTS:
            self._functions = {}
        function = extend.jit_closed(model, dynamic=variant.dynamic, device=self._device)
        return self._functions.setdefault(variant, function)


def load(model: Source) -> Network:
    """An ONNX model, as a function that can be called, traced, differentiated and exported.

    The function takes the model's inputs in their order or by name, as arrays of any library. It
    returns the one output, or a tuple of them. A sequence is a list, and an empty optional None.

    Args:
        model: A path, the bytes of a file, or an `onnx.ModelProto`.
    """
    return Network(model)
