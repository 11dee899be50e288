"""Caffe2 reports every refusal as a RuntimeError."""

import re

import tazza as tz


class RefusalError(tz.Error, RuntimeError):
    """An operator, net or blob that cannot be used as asked."""


class MissingInputError(RefusalError, IndexError):
    """An input that only some arguments call for is absent. Caffe2 raises IndexError here."""


def get_reason(error: tz.Error) -> str:
    """The message, without the caller's file and line."""
    return re.sub(r"\A[^\n]+?:\d+: ", "", str(error))


def blame(culprit: str, error: tz.Error) -> tz.Error:
    """The error as a RuntimeError that names the operator or net that it came from."""
    kind = type(error) if isinstance(error, RuntimeError) else RefusalError
    return kind(f"{culprit}: {get_reason(error)}")
