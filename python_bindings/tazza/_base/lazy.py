"""Doing work at its first use, in ways that leave no lock held in the child of a fork."""

# A fork takes the lock of `logging`, which imports need. Loading that first has it taken last.
import logging  # noqa: F401
import os
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

_Value = TypeVar("_Value")


class _ForkDelay:
    """Makes other threads' forks wait. Unlike a lock, it keeps no import waiting for another."""

    def __init__(self) -> None:
        self._threads: list[int] = []
        self._changed = threading.Condition()
        os.register_at_fork(
            before=self._wait_for_others,
            after_in_parent=self._changed.release,
            after_in_child=self._changed.release,
        )

    def __enter__(self) -> None:
        with self._changed:
            self._threads.append(threading.get_ident())

    def __exit__(self, *exception: object) -> None:
        self._threads.remove(threading.get_ident())
        with self._changed:
            self._changed.notify_all()

    def _wait_for_others(self) -> None:
        self._changed.acquire()
        self._changed.wait_for(lambda: set(self._threads) <= {threading.get_ident()})


# Every import inside a function is made `with` this. The child of a fork would otherwise wait
# forever for a module that a thread of its parent was loading.
delaying_forks = _ForkDelay()


class cached_property(Generic[_Value]):  # noqa: N801
    """As that of `functools`, which in Python 3.11 holds one lock for all instances.

    Threads that race may each compute a value, and then all get the first.
    """

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> _Value:
        if instance is None:
            return cast("_Value", self)
        found: _Value = vars(instance).setdefault(self._compute.__name__, self._compute(instance))
        return found
