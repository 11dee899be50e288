"""Checks and times one workload. It runs in a worker, since a faulty kernel ends its process."""

import contextlib
import faulthandler
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils.dlpack import from_dlpack

import tazza as tz
from bench import pytorch
from bench.kinds import Workload
from bench.report import Timing
from bench.workloads import define

Call = Callable[[], Any]

_SECONDS_UNTIL_HUNG = 90
_SECONDS_TO_SAMPLE = 0.05
_LEAST_SAMPLES, _MOST_SAMPLES = 3, 40
# Few enough that the driver's queue never fills, which would make the host wait.
_LAUNCHES_IN_A_BURST, _BURSTS = 200, 15


def describe_machine(device: str) -> dict[str, str]:
    name = torch.cuda.get_device_name() if device == "cuda" else "no GPU: a dry run"
    return {"device": name, "torch": str(torch.__version__), "tazza": tz.__version__}


def is_usable(device: str) -> bool:
    """False once a faulty kernel has spoiled this process's CUDA context."""
    try:
        _synchronize(device)
    except RuntimeError:
        return False
    return True


def warm_inductor(w: Workload, device: str) -> None:
    """Fills Inductor's disk caches."""
    with _deadline():
        inputs = pytorch.make_inputs(w, device)
        pytorch.compile_formula(w, device)(*inputs)
        _synchronize(device)
        del inputs
        torch.cuda.empty_cache()


def measure(w: Workload, who: str, device: str, lists_kernels: bool) -> Timing:
    """Of a contestant's several ways, the fastest that is right."""
    with _deadline():
        if who == "copy":
            source = torch.randn(w.traffic.total_bytes // 8, device=device)
            target = torch.empty_like(source)
            return Timing(_time(w, lambda: target.copy_(source), device))

        inputs = pytorch.make_inputs(w, device)
        if inputs:
            reference = pytorch.compute_reference(w, inputs, device)
        elif who == "tazza":
            reference = from_dlpack(tz.jit(define(w, "cpu").function)())
        else:
            # PyTorch's draws are its own.
            reference = None

        timings = []
        for call in _list_calls(w, who, inputs, device):
            try:
                timings.append(_check_and_time(w, call, reference, device, lists_kernels))
            except Exception as error:
                timings.append(Timing(fault=f"{type(error).__name__}: {error}"))
        return min(timings, key=lambda each: (bool(each.fault), each.microseconds or float("inf")))


@contextlib.contextmanager
def _deadline() -> Iterator[None]:
    faulthandler.dump_traceback_later(_SECONDS_UNTIL_HUNG, exit=True)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def _list_calls(w: Workload, who: str, inputs: list[Any], device: str) -> list[Call]:
    if who == "eager":
        return pytorch.list_eager_calls(w, inputs, device)
    function: Callable[..., Any]
    if who == "inductor":
        function = pytorch.compile_formula(w, device)
    else:
        function = tz.jit(define(w, device).function, dynamic=w.is_dynamic)
    return [lambda: function(*inputs)]


def _check_and_time(
    w: Workload, call: Call, reference: Any, device: str, lists_kernels: bool
) -> Timing:
    _synchronize(device)
    start = time.perf_counter()
    results = call()
    _synchronize(device)
    first_call = time.perf_counter() - start
    fault = None if reference is None else pytorch.describe_mismatch(w, results, reference)
    del results
    microseconds = _time(w, call, device)
    return Timing(microseconds, fault, first_call, _list_kernels(call) if lists_kernels else {})


def _synchronize(device: str) -> None:
    if device == "cuda":
        torch.cuda.synchronize()


def _time(w: Workload, call: Call, device: str) -> float:
    """The median, in microseconds: on the host for a launch, and otherwise on the device."""
    if device != "cuda":
        return _time_burst(call, _LEAST_SAMPLES, device)
    if w.is_launch:
        return statistics.median(
            _time_burst(call, _LAUNCHES_IN_A_BURST, device) for _ in range(_BURSTS)
        )
    estimate = min(_time_with_events(call, 2))
    count = min(max(int(1e6 * _SECONDS_TO_SAMPLE / estimate), _LEAST_SAMPLES), _MOST_SAMPLES)
    return statistics.median(_time_with_events(call, count))


def _time_burst(call: Call, count: int, device: str) -> float:
    _synchronize(device)
    start = time.perf_counter()
    for _ in range(count):
        call()
    return 1e6 * (time.perf_counter() - start) / count


def _time_with_events(call: Call, count: int) -> list[float]:
    make_event: Callable[..., torch.cuda.Event] = torch.cuda.Event
    events = [[make_event(enable_timing=True) for _ in range(2)] for _ in range(count)]
    # With a call already queued, the device never waits for the host's first launch.
    call()
    for start, end in events:
        start.record()
        call()
        end.record()
    torch.cuda.synchronize()
    return [1e3 * start.elapsed_time(end) for start, end in events]


def _list_kernels(call: Call) -> dict[str, float]:
    """Microseconds a call in each kernel."""
    if not torch.cuda.is_available():
        return {}
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(_LEAST_SAMPLES):
            call()
        torch.cuda.synchronize()
    times = {each.key: each.device_time_total for each in profile.key_averages()}
    return {name: total / _LEAST_SAMPLES for name, total in times.items() if total > 0}
