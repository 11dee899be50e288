"""Races Tazza on the CPU against each peer that is installed, and a floor that only moves bytes.

Each result is checked before it is timed. A wrong result of Tazza's fails the run, and a missed
target does not. The folder of --output gets a report in Markdown, the figures in JSON, and a chart.
"""

import argparse
import json
import platform
import sys
from dataclasses import asdict, replace

from bench.cpu import chart, report, scaling
from bench.cpu.contestants import CONTESTANTS, VARIANTS
from bench.cpu.race import describe_setting, race, run_workers
from bench.cpu.workloads import SCALING_WORKLOADS, WORKLOADS
from bench.host import add_race_options, parse_count
from bench.kinds import Workload, select
from bench.processes import unwind_when_terminated
from bench.report import Row

_OURS = ("tazza", *VARIANTS)


def _parse_shape(text: str) -> tuple[int, ...]:
    return tuple(map(parse_count, text.split("x")))


def _resize(w: Workload, shape: tuple[int, ...], groups: int | None) -> Workload:
    if len(shape) != len(w.shape):
        raise ValueError(f"{w.name} takes a shape of {len(w.shape)} sizes, not {len(shape)}")
    if w.groups == 1:
        return replace(w, shape=shape)
    channels, groups = shape[w.channel_axis], groups or w.groups
    if channels % groups:
        raise ValueError(f"{w.name} cannot split {channels} channels into {groups} groups")
    return replace(w, shape=shape, groups=groups)


def _parse_options() -> tuple[argparse.Namespace, list[Workload]]:
    parser = argparse.ArgumentParser(prog="./dev bench ops", description=__doc__)
    add_race_options(parser, CONTESTANTS)
    add = parser.add_argument
    add("--shape", nargs="+", type=_parse_shape, help="other shapes, as in 8x64x56x56")
    add("--groups", type=parse_count, metavar="N", help="another group count for shuffles")
    add("--scaling", action="store_true", help="measure growth to ten times the size instead")
    options = parser.parse_args()

    try:
        is_sampled = options.scaling and not options.shape
        workloads = [
            _resize(w, shape, options.groups)
            for w in select(SCALING_WORKLOADS if is_sampled else WORKLOADS, options.only)
            for shape in options.shape or [w.shrink().shape if options.dry_run else w.shape]
        ]
        (options.output / "logs").mkdir(parents=True, exist_ok=True)
    except (ValueError, OSError) as error:
        parser.error(str(error))
    if len(options.shape or []) > 1:
        workloads = [replace(w, name=f"{w.name} {report.write_shape(w.shape)}") for w in workloads]
    return options, scaling.list_sizes(workloads) if options.scaling else workloads


def _write(options: argparse.Namespace, setting: dict[str, str], rows: list[Row]) -> None:
    stem = options.output / ("scaling" if options.scaling else "race")
    figures = {"setting": setting, "rows": [asdict(row) for row in rows]}
    stem.with_suffix(".json").write_text(json.dumps(figures, indent=1))
    if options.scaling:
        sections = {"Scaling": scaling.write_section(rows)}
    else:
        sections = report.list_race_sections(rows)
        stem.with_suffix(".svg").unlink(missing_ok=True)
        chart.draw(rows, setting["Machine"], stem.with_suffix(".svg"))
    text = report.write_report(setting, sections, rows)
    stem.with_suffix(".md").write_text(text)
    print(text, end="")


def main() -> int:
    options, workloads = _parse_options()
    logs = options.output / "logs"
    wanted = ["floor", "tazza"] if options.scaling else options.who or CONTESTANTS
    names = [who for who in CONTESTANTS if who in wanted]
    if platform.machine() != "x86_64" and "avx2" in names:
        names.remove("avx2")

    rows = []
    with run_workers(names, [sys.executable, *options.python], logs) as (workers, absent):
        if any(who in absent for who in _OURS):
            return 1
        for w in workloads:
            if options.scaling:
                rows.append(scaling.measure(w, workers, options.rounds, logs))
            else:
                rows.append(race(w, workers, options.rounds))
            print(report.write_progress(rows[-1]), file=sys.stderr)
    versions = {who: worker.version for who, worker in workers.items() if who not in VARIANTS}
    _write(options, describe_setting(options.rounds, versions, absent), rows)
    return int(any(report.get_timing(row, who).fault for row in rows for who in _OURS))


if __name__ == "__main__":
    unwind_when_terminated()
    sys.exit(main())
