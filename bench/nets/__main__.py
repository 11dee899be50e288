"""Races Tazza against ONNX Runtime and OpenVINO on whole networks, each from one ONNX file.

Results are checked against ONNX Runtime's before they are timed. A wrong result of Tazza's fails
the run, and a missed target does not. The folder of --output keeps the networks and the report.
"""

import argparse
import contextlib
import fnmatch
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import tazza.onnx
from bench.cpu.report import write_table
from bench.host import describe_host, parse_count
from bench.nets.workloads import NETS, Net
from bench.processes import KEEPING_MALLOC, Worker, WorkerError, unwind_when_terminated

# The first is the judge. Tazza comes twice: with an empty cache, and then with what that left.
_ORDER = {"ort": "ort", "openvino": "openvino", "cold": "tazza", "tazza": "tazza"}
_PEERS = "ort", "openvino"
_SECONDS_UNTIL_HUNG = 600


class Standing(NamedTuple):
    milliseconds: float
    first_seconds: float
    peak_mebibytes: float


def _draw_feeds(path: Path, shape: tuple[int, ...]) -> dict[str, Any]:
    generator, feeds = np.random.default_rng(0), {}
    for x in tazza.onnx.load(path).inputs:
        if x.dtype is None or x.dtype.kind not in "biu":
            values: Any = generator.standard_normal(shape)
        elif x.name == "input_ids":
            values = generator.integers(1000, 20000, shape)
        else:
            values = np.full(shape, "mask" in x.name)
        feeds[x.name] = values.astype(x.dtype)
    return feeds


def _agree(results: list[Any], expected: list[Any], tolerance: float) -> bool:
    return all(
        x.shape == y.shape and np.linalg.norm(1.0 * x - y) <= tolerance * np.linalg.norm(y)
        for x, y in zip(results, expected, strict=True)
    )


def _race(net: Net, folder: Path, rounds: int) -> dict[str, Standing]:
    path = net.find_file(folder).absolute()
    feeds, workers, firsts, expected = _draw_feeds(path, net.shape), {}, {}, None
    with contextlib.ExitStack() as stack:
        cache = stack.enter_context(tempfile.TemporaryDirectory())
        for who, library in _ORDER.items():
            environment = KEEPING_MALLOC if who in _PEERS else {"TAZZA_CACHE_DIR": cache}
            command, log = [sys.executable, "-m", "bench.nets.worker"], folder / f"{who}.log"
            workers[who] = Worker(command, environment, log, _SECONDS_UNTIL_HUNG)
            stack.callback(workers[who].stop)
            try:
                results, *figures = workers[who].ask("open", library, str(path), feeds)
                if not _agree(results, expected := expected or results, net.tolerance):
                    raise WorkerError("its results differ from ONNX Runtime's")
                firsts[who] = figures
            except WorkerError as error:
                if who != "openvino":
                    sys.exit(f"{net.name}: {library} failed: {error}")
                print(f"{net.name}: {library} is left out: {error}", file=sys.stderr)
        turns = [{x: workers[x].ask("time") for x in firsts if x != "cold"} for _ in range(rounds)]
    return {x: Standing(min(turn.get(x, 0) for turn in turns), *firsts[x]) for x in firsts}


def _find_speed_up(row: dict[str, Standing]) -> float:
    return min(row[who].milliseconds for who in _PEERS if who in row) / row["tazza"].milliseconds


def _write_cells(net: Net, row: dict[str, Standing]) -> list[str]:
    peers = [row[who] for who in _PEERS if who in row]
    return [
        f"`{net.name}`",
        *(f"{row[who].milliseconds:.3g}" if who in row else "" for who in ("tazza", *_PEERS)),
        f"{_find_speed_up(row):.2f}",
        f"{net.target:g}",
        *(f"{row[who].first_seconds:.2f}" for who in ("cold", "tazza")),
        f"{max(x.first_seconds for x in peers):.2f}",
        f"{row['cold'].peak_mebibytes:.0f}",
        f"{max(x.peak_mebibytes for x in peers):.0f}",
    ]


def _parse_shape(text: str) -> tuple[int, ...]:
    return tuple(map(parse_count, text.split("x")))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench nets", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", default=["*"], metavar="PATTERN", help="networks, with * for any text")
    add("--model", type=Path, metavar="FILE", help="race this file instead")
    add(
        "--shape",
        type=_parse_shape,
        default="1x3x224x224",
        help="its inputs'; default: %(default)s",
    )
    add("--rounds", type=parse_count, default=5, metavar="N", help="turns each, by default 5")
    add("--output", type=Path, default="build/bench", metavar="FOLDER", help="default: %(default)s")
    options = parser.parse_args()
    nets = [x for x in NETS if any(fnmatch.fnmatch(x.name, pattern) for pattern in options.only)]
    if options.model:
        nets = [Net(options.model.stem, lambda folder: options.model, options.shape)]
    if not nets:
        parser.error(f"no network matches; they are {', '.join(x.name for x in NETS)}")

    try:
        (folder := options.output / "nets").mkdir(parents=True, exist_ok=True)
        rows = [_race(net, folder, options.rounds) for net in nets]
    except (OSError, tazza.Error) as error:
        sys.exit(str(error))
    heading = ["Network", "Tazza", "ONNX Runtime", "OpenVINO", "Speed-up", "Target"]
    heading += ["Cold", "Warm", "Slower peer", "MiB", "Larger peer"]
    text = (
        "".join(f"- {subject}: {text}\n" for subject, text in describe_host().items())
        + "\nMilliseconds a call; seconds from the file to the first result; peak memory.\n\n"
        + write_table(heading, map(_write_cells, nets, rows))
        + f"\n\nGeometric mean: {statistics.geometric_mean(map(_find_speed_up, rows)):.2f}\n"
    )
    (options.output / "nets.md").write_text(text)
    print(text, end="")


if __name__ == "__main__":
    unwind_when_terminated()
    main()
