"""Reads a model's file, and the tensors in it or beside it."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import mmap
import os
import re
import stat
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import numpy_helper

import tazza as tz
from tazza import extend
from tazza.onnx._codes import BITS
from tazza.onnx._narrow import Narrow
from tazza.onnx._types import LackError, find_dtype, read_name
from tazza.onnx._values import MAX_LISTED

Source: TypeAlias = str | os.PathLike[str] | bytes | onnx.ModelProto
Array: TypeAlias = np.ndarray[Any, Any]

# Protobuf's own limit.
_MAX_BYTES = 2**31


def _measure(path: Path) -> int:
    try:
        status = path.stat()
    except FileNotFoundError:
        raise extend.MissingFileError(f"there is no file {str(path)!r}") from None
    if not stat.S_ISREG(status.st_mode):
        kind = "a folder" if path.is_dir() else "not a regular file"
        raise tz.InvalidValueError(f"{str(path)!r} is {kind}")
    return status.st_size


def _allocate(size: int) -> memoryview:
    """Unlike the heap's, these pages go back to the system once their data has been copied."""
    pages = mmap.mmap(-1, size + 1, mmap.MAP_PRIVATE)
    # Filling small pages takes three times as long, but a system may have no others.
    with contextlib.suppress(OSError):
        pages.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(pages)[:size]


def _describe_other_form(data: bytes) -> str | None:
    if data[4:8] == b"ORTM":
        return "in ONNX Runtime's own format; give the .onnx file that it was made from"
    if re.match(rb"\s*<(!doctype|html)", data[:100], re.IGNORECASE):
        return "a web page; download the file itself"
    if re.match(rb'[\s<{"]*ir_?version', data[:100], re.IGNORECASE):
        return "a model in one of ONNX's text formats; read it with onnx.load, and give that"
    return None


def _parse(data: bytes) -> onnx.ModelProto:
    if not data:
        raise tz.InvalidValueError("it is empty")
    try:
        model = onnx.ModelProto.FromString(data)
        if model.HasField("graph") and model.opset_import:
            return model
        reason = f"it has no {'opset' if model.HasField('graph') else 'graph'}"
    except DecodeError:
        reason = "protobuf cannot parse it"
    if kind := extend.describe_file(data) or _describe_other_form(data):
        raise tz.InvalidValueError(f"it is {kind}")
    raise tz.InvalidValueError(f"it is cut short, damaged or not an ONNX model: {reason}")


def read_model(source: Source) -> onnx.ModelProto:
    if isinstance(source, onnx.ModelProto):
        return source
    if isinstance(source, bytes):
        return _parse(source)
    if (size := _measure(Path(source))) >= _MAX_BYTES:
        raise tz.InvalidValueError(
            f"it has {size} bytes, and an ONNX file holds under 2 GiB beside its external data"
        )
    return _parse(Path(source).read_bytes())


def _find_external(location: str, model: Path | None) -> Path:
    if model is None:
        raise tz.InvalidValueError(
            f"its data is in the file {location!r}, so load the model by its path"
        )
    if not location or "\0" in location:
        raise tz.InvalidValueError(f"{location!r} is not the name of a file")
    path = model.parent / location
    # A hub's cache has links to the model and to its data, which lead into one other folder.
    folders = model.parent.resolve(), model.resolve().parent
    is_inside = any(map(Path(os.path.realpath(path)).is_relative_to, folders))
    if Path(location).is_absolute() or ".." in Path(location).parts or not is_inside:
        raise tz.InvalidValueError(f"the path of its data, {location!r}, leaves the model's folder")
    return path


def _read_external(
    tensor: onnx.TensorProto, shape: tuple[int, ...], dtype: np.dtype[Any], model: Path | None
) -> Array:
    entries = {entry.key: read_name(entry.value) for entry in tensor.external_data}
    path = _find_external(entries.get("location", ""), model)
    count, size = math.prod(shape), _measure(path)
    offset, needed = int(entries.get("offset", 0)), count * dtype.itemsize
    if (length := int(entries.get("length", needed))) != needed:
        raise tz.InvalidValueError(f"its shape needs {needed} bytes, but its length is {length}")
    with path.open("rb") as file:
        if not 0 <= offset <= size - needed:
            kind = extend.describe_file(file.read(1024))
            raise tz.InvalidValueError(
                f"it takes {needed} bytes at offset {offset} of {str(path)!r}, which has {size}"
                + (f" and is {kind}" if kind else "")
            )
        pages = _allocate(needed)
        file.seek(offset)
        if file.readinto(pages) != needed:
            raise tz.InvalidValueError(f"{str(path)!r} shrank while it was read")
    return np.frombuffer(pages, dtype, count).reshape(shape)


def keep(array: Any) -> Any:
    if type(array) is Narrow:
        return dataclasses.replace(array, array=keep(array.array))
    # A frozen array lies beside the code, whose compiler then cannot see its values.
    return np.array(array) if array.size <= MAX_LISTED else tz.constant(array)


def _read_narrow(tensor: onnx.TensorProto, dtype: np.dtype[Any], model: Path | None) -> Narrow:
    """The bytes stay as the file has them."""
    shape = Narrow.shape_bytes(tuple(tensor.dims), dtype)
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        data = _read_external(tensor, shape, np.dtype(np.uint8), model)
    elif tensor.HasField("raw_data"):
        data = np.frombuffer(tensor.raw_data, np.uint8)
    else:
        data = np.array(tensor.int32_data, np.int32).astype(np.uint8)
    if data.size != math.prod(shape):
        raise ValueError(f"its shape needs {math.prod(shape)} bytes, but it has {data.size}")
    if BITS[dtype] == 8:
        return Narrow(data.reshape(tuple(tensor.dims)), dtype)
    return Narrow(data.reshape(shape), dtype, tuple(tensor.dims))


def read_tensor(tensor: onnx.TensorProto, model: Path | None) -> Any:
    dtype = find_dtype(tensor.data_type)
    try:
        if len(tensor.dims) > extend.MAX_RANK or min(tensor.dims, default=0) < 0:
            raise ValueError(f"no array has the shape {tensor.dims[: extend.MAX_RANK + 1]}")
        if dtype in BITS:
            return keep(_read_narrow(tensor, dtype, model))
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            array = _read_external(tensor, tuple(tensor.dims), dtype, model)
        else:
            array = numpy_helper.to_array(tensor)
        # Any byte but 0 is true.
        return keep(array.view(np.uint8) != 0 if dtype == np.bool else array)
    except extend.MissingFileError:
        raise
    except ValueError as error:
        raise tz.InvalidValueError(
            f"the tensor {tensor.name!r} cannot be read: {extend.strip_location(error)}"
        ) from None


def read_sparse_tensor(tensor: onnx.SparseTensorProto, model: Path | None) -> Any:
    values, indices = (read_tensor(part, model) for part in (tensor.values, tensor.indices))
    for part in values, indices:
        if type(part) is Narrow:
            raise LackError(f"sparse tensors of {part.dtype}")
    try:
        if math.prod(tensor.dims) * values.itemsize >= _MAX_BYTES:
            raise ValueError(f"its shape, {tensor.dims}, takes 2 GiB or more")
        dense = np.zeros(tuple(tensor.dims), values.dtype)
        places = np.unravel_index(indices, dense.shape) if indices.ndim == 1 else tuple(indices.T)
        dense[places] = values
    except (ValueError, IndexError, TypeError) as error:
        raise tz.InvalidValueError(
            f"the sparse tensor {tensor.values.name!r} cannot be read: {error}"
        ) from None
    return keep(dense)
