"""The exceptions that Tazza raises. Each also derives from the built-in one that fits."""

from tazza import _native
from tazza._base.location import find_user_line, split_location


@_native.hook
class Error(Exception):
    """The base of Tazza's exceptions. A message starts with the file and line that it is about."""

    def __init__(self, message: str) -> None:
        if not split_location(message)[0] and (location := find_user_line()):
            message = f"{location}: {message}"
        super().__init__(message)


class TraceError(Error, TypeError):
    """Code that cannot be compiled as it is written. The message says what to write."""


class InvalidValueError(Error, ValueError):
    """A wrong rank, size or value, or a malformed program."""


class DTypeError(Error, TypeError):
    """A wrong or unsupported element type."""


class OutOfRangeError(Error, IndexError):
    """An index that is out of range."""


class AxisError(InvalidValueError, OutOfRangeError):
    """An axis that is out of range. As in NumPy, it is both a ValueError and an IndexError."""


class IntegerOverflowError(InvalidValueError, OverflowError):
    """A Python int that does not fit the dtype that it meets."""


class MissingFileError(InvalidValueError, FileNotFoundError):
    """A path at which there is no file."""


class NaNError(Error, FloatingPointError):
    """A NaN that a program made, under TAZZA_DEBUG_NANS."""


class OutOfMemoryError(Error, MemoryError):
    """A result or scratch space that cannot be allocated."""


class UnsupportedError(Error, RuntimeError):
    """A target or device that is not available."""


class DeviceError(Error, RuntimeError):
    """A failure that a GPU's driver reported."""


class InternalError(Error, RuntimeError):
    """A fault in Tazza itself."""


# Keyed by tazza_status.
_CLASSES: dict[int, type[Error]] = {
    1: InvalidValueError,
    2: DTypeError,
    3: OutOfRangeError,
    4: OutOfMemoryError,
    5: UnsupportedError,
    7: DeviceError,
    8: NaNError,
}


@_native.hook
def from_status(status: int, message: str) -> Error:
    """The exception for a failure in the library."""
    return _CLASSES.get(status, InternalError)(message)
