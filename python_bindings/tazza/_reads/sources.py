"""What gives another value each time that it is asked: generators, clocks and files."""

import functools
import io
import pickle
import re
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from tazza._base.errors import TraceError
from tazza._base.location import Location
from tazza._reads.origins import Origin, find_origin, get_package

# The names of PyTorch's functions and methods that draw.
_DRAWING_NAME = re.compile(
    r"(rand|randn|randint)(_like)?|randperm|(log_)?normal_?|(uniform|random|cauchy|geometric)_"
    r"|exponential_|bernoulli_?|(multi|bi)nomial|poisson|rrelu_?|\w*dropout_?|_standard_gamma"
    r"|_sample_dirichlet|(manual_)?seed"
)

# Native functions by their qualified names, and others with their packages before those.
_CLOCKS = """
    clock_gettime clock_gettime_ns gmtime localtime monotonic monotonic_ns perf_counter
    perf_counter_ns process_time process_time_ns strftime thread_time thread_time_ns time time_ns
    date.today datetime.now datetime.today datetime.utcnow
"""
_NATIVE_FILES = "access fromfile input listdir lstat open scandir stat"
_FILES = f"""
    {_NATIVE_FILES} numpy.genfromtxt numpy.load numpy.loadtxt numpy.memmap.__new__ tazza.load
    torch.load
"""
_ENTROPY = """
    getrandom urandom Generator.seed cupy.get_random_state random.SystemRandom.getrandbits
    random.SystemRandom.randbytes random.SystemRandom.random uuid.uuid1 uuid.uuid4
"""
# A function that puts a generator's state back can draw from it unnoticed.
_GENERATOR_STATES = """
    Generator.get_state Generator.initial_seed RandomState.get_state random.Random.getstate
    torch.get_rng_state torch.initial_seed
"""
# What other threads and Tazza's own code do is not followed.
_UNSEEN = """
    threading.Thread.start concurrent.ProcessPoolExecutor.submit
    concurrent.ThreadPoolExecutor.submit multiprocessing.ApplyResult.get
    multiprocessing.IMapIterator.next tazza.manual_seed
    tazza.Workspace.fetch_blob tazza.Workspace.fetch_int8_blob
"""
_UNREPEATABLE = frozenset(f"{_CLOCKS} {_FILES} {_ENTROPY} {_GENERATOR_STATES} {_UNSEEN}".split())
UNREPEATABLE_NAMES = frozenset(name.rpartition(".")[2] for name in _UNREPEATABLE)
_FILE_NAMES = frozenset(_NATIVE_FILES.split())


def is_unrepeatable(function: Any) -> bool:
    """For a native function or method."""
    if issubclass(type(function.__self__), io.IOBase):
        return str(function.__name__).startswith("read")
    return getattr(function, "__qualname__", None) in _UNREPEATABLE


def is_unrepeatable_call(frame: FrameType) -> bool:
    """Whether the frame, which is not the user's, asks the world outside."""
    if f"{get_package(frame.f_globals)}.{frame.f_code.co_qualname}" not in _UNREPEATABLE:
        return False
    # RandomState(seed) takes entropy too, and then discards it.
    return not (frame.f_back and "RandomState" in frame.f_back.f_code.co_names)


def may_read_file(frame: FrameType) -> bool:
    """Whether a library's frame may do so for the user, and not for Tazza."""
    if _FILE_NAMES.isdisjoint(frame.f_code.co_names):
        return False
    while frame.f_back and find_origin(frame.f_globals) is Origin.LIBRARY:
        frame = frame.f_back
    return find_origin(frame.f_globals) is Origin.USER


def is_unseeded(callee: object, arguments: list[Any]) -> bool:
    """Whether the call makes a generator that seeds itself from the system out of our sight."""
    kinds = _find("numpy.random", "RandomState"), _find("random", "Random")
    return any(callee is kind for kind in kinds if kind) and all(x is None for x in arguments)


def uses_numpys_generator(callee: object) -> bool:
    """Whether it is one of the few functions of `numpy.random` that are no generator's methods."""
    functions = (_find("numpy.random", name) for name in ("ranf", "sample", "seed", "set_state"))
    return any(callee is function for function in functions if function)


def is_generator(value: object) -> bool:
    kinds = [
        *(_find("numpy.random", name) for name in ("Generator", "RandomState")),
        *(_find("numpy.random", name) for name in ("BitGenerator", "SeedSequence")),
        _find("random", "Random"),
        _find("torch", "Generator"),
    ]
    return any(kind in type(value).__mro__ for kind in kinds)


@functools.lru_cache(4096)
def may_draw(name: str) -> bool:
    return _DRAWING_NAME.fullmatch(name) is not None


class Draws:
    """Notices a draw from a generator that outlives the call, by the change of its state."""

    def __init__(self) -> None:
        self._reached: list[tuple[Any, object]] = []
        self._global = [(generator, _get_state(generator)) for generator in _list_global()]
        self._was_alone = _is_only_thread()
        # The packages whose global generators the function may have used unseen, and where.
        self._suspects: set[str] = set()
        self._location: Location | None = None

    def watch(self, generator: object) -> None:
        self._reached.append((generator, _get_state(generator)))

    def suspect(self, frame: FrameType | None, package: str = "") -> None:
        """Hears of code that looks like a draw."""
        self._suspects.add(package)
        while frame and find_origin(frame.f_globals) is not Origin.USER:
            frame = frame.f_back
        self._location = frame and Location(frame.f_code.co_filename, frame.f_lineno)

    def hear_library(self, frame: FrameType) -> None:
        package, names = get_package(frame.f_globals), frame.f_code.co_names
        if package == "torch" and any(map(may_draw, names)):
            self.suspect(frame, "torch")
        elif any("random" in name for name in names):
            self.suspect(frame, "numpy")
            self.suspect(frame, "random")

    def refuse(self) -> None:
        # Another thread is free to use a global generator meanwhile.
        is_alone = self._was_alone and _is_only_thread()
        ours = [x for x in self._global if is_alone or _get_package(x[0]) in self._suspects]
        for generator, state in self._reached + ours:
            if _get_state(generator) != state:
                raise TraceError(
                    f"{f'{self._location}: ' if self._location else ''}the function draws from or "
                    f"seeds a generator of {_get_package(generator)} that outlives the call, and "
                    "compiled code would repeat that draw. Use a random fill (tz.uniform_fill, "
                    "tz.uniform_int_fill, tz.gaussian_fill), or draw outside and pass the values "
                    "as an argument"
                )


def _is_only_thread() -> bool:
    return len(sys._current_frames()) == 1


def _get_package(generator: object) -> str:
    return type(generator).__module__.partition(".")[0]


def _find(module: str, name: str) -> Any:
    """A library that is not loaded has no objects."""
    return getattr(sys.modules.get(module), name, None)


def _list_global() -> list[Any]:
    generators = [
        getattr(_find("numpy.random", "rand"), "__self__", None),
        getattr(_find("random", "random"), "__self__", None),
        _find("torch", "default_generator"),
    ]
    on_gpus = _find("torch.cuda", "default_generators")
    # PyTorch does not tell their state while a CUDA graph is captured.
    if on_gpus and not _find("torch.cuda", "is_current_stream_capturing")():
        generators += on_gpus
    return [*filter(is_generator, generators)]


def _get_state(generator: Any) -> object:
    kinds = type(generator).__mro__
    if _find("torch", "Generator") in kinds:
        return generator.get_state().tolist()
    if (kind := _find("random", "Random")) in kinds:
        get_state: Callable[[object], object] = kind.getstate
        return get_state(generator)
    return pickle.dumps(generator)
