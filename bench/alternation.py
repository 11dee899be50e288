"""Times Tazza's kernels and PyTorch's alone and in alternation: `python -m bench.alternation`.

A pair should take no longer than its halves do alone. Tazza's kernel runs on PyTorch's threads when
it is given tensors, and on Tazza's own when it is given NumPy's views of the same memory.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

import tazza as tz

Call = Callable[[], object]

_SHAPES = ((4, 64, 14, 14), (8, 64, 28, 28), (16, 64, 56, 56))
_SECONDS_TO_SAMPLE = 0.1
_LEAST_CALLS = 2
# Long enough for an idle pool to stop spinning, which in LLVM's OpenMP can take 0.2 s.
_SECONDS_TO_WARM_UP = 0.2


@tz.jit
def _scale_and_clip(x: Any, scale: Any, bias: Any) -> Any:
    return tz.relu(tz.affine_channel(x, scale, bias))


def _list_torch_calls(x: torch.Tensor) -> dict[str, Call]:
    channels = x.shape[1]
    filters, matrix = torch.randn(channels, channels, 3, 3), torch.randn(channels, channels)
    rows, result = x.view(-1, channels), torch.empty_like(x)
    return {
        "convolution": lambda: torch.conv2d(x, filters, padding=1),
        "matmul": lambda: torch.mm(rows, matrix, out=result.view_as(rows)),
        "add": lambda: torch.add(x, 1, out=result),
    }


def _repeat(calls: Sequence[Call], seconds: float) -> float:
    """The mean time of the calls in turn, in microseconds. A median would hide rare long stalls."""
    count, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds or count < _LEAST_CALLS:
        for call in calls:
            call()
        count += 1
    return 1e6 * elapsed / count


def _time(calls: Sequence[Call]) -> float:
    _repeat(calls, _SECONDS_TO_WARM_UP)
    return _repeat(calls, _SECONDS_TO_SAMPLE)


def _measure(shape: tuple[int, ...], rounds: int) -> Iterator[list[str]]:
    """A row of the table for each of PyTorch's kernels."""
    tensors = [torch.randn(shape), torch.randn(shape[1]), torch.randn(shape[1])]
    result = torch.empty(shape)
    arrays, result_array = [tensor.numpy() for tensor in tensors], result.numpy()
    pools: list[Call] = [
        lambda: _scale_and_clip(*tensors, out=result),
        lambda: _scale_and_clip(*arrays, out=result_array),
    ]
    for name, theirs in _list_torch_calls(result).items():
        columns = [[theirs], *([ours] for ours in pools), *([ours, theirs] for ours in pools)]
        samples = [[_time(calls) for calls in columns] for _ in range(rounds)]
        medians = [statistics.median(column) for column in zip(*samples, strict=True)]
        yield ["x".join(map(str, shape)), name, *(f"{median:,.0f}" for median in medians)]


def _parse_shape(text: str) -> tuple[int, ...]:
    batch, channels, height, width = map(int, text.split("x"))
    return batch, channels, height, width


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", nargs="+", type=_parse_shape, default=_SHAPES, metavar="NxCxHxW")
    parser.add_argument("--rounds", type=int, default=5, help="their median counts")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads. Microseconds.\n")
    headings = ["Shape", "PyTorch's kernel", "It alone"]
    headings += [f"{what}, {pool}" for what in ("Tazza's", "Both") for pool in ("shared", "own")]
    print(f"| {' | '.join(headings)} |\n|---|---|{'--:|' * (len(headings) - 2)}")
    for shape in options.shape:
        for row in _measure(shape, options.rounds):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
