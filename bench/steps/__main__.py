"""Races an LSTM, per-example gradients, an Adam step and a loop on one number against JAX.

Each result is checked before it is timed. A wrong result of Tazza's fails the run, and a slower one
does not. The folder of --output gets a report in Markdown, and the figures in JSON.
"""

import argparse
import json
import sys
from dataclasses import asdict

from bench.cpu.contestants import Contestant
from bench.cpu.race import Suite, describe_setting, race, run_workers
from bench.cpu.report import get_timing, write_report, write_table, write_time
from bench.host import add_race_options
from bench.kinds import select
from bench.processes import unwind_when_terminated
from bench.report import Row
from bench.steps.reference import compute_expected
from bench.steps.workloads import STEPS

_CONTESTANTS = {
    "xla": Contestant("XLA", "bench.steps.with_jax"),
    "tazza": Contestant("Tazza", "bench.steps.with_tazza"),
}
_SUITE = Suite(_CONTESTANTS, ["xla"], compute_expected)
_ORDER = ("tazza", "xla")


def _write_times(row: Row) -> list[str]:
    speed_up = row.compare_with("xla")
    firsts = (get_timing(row, who).first_call_seconds for who in _ORDER)
    return [
        f"`{row.workload.name}`",
        *(write_time(row, who) for who in _ORDER),
        f"{speed_up:.2f}" if speed_up else "",
        *(f"{1e3 * seconds:.0f}" if seconds else "" for seconds in firsts),
    ]


def _write_time_per_step(row: Row) -> list[str]:
    times = (get_timing(row, who).microseconds for who in _ORDER)
    cells = (f"{1e3 * time / row.workload.shape[0]:.1f} ns" if time else "" for time in times)
    return [f"`{row.workload.name}`", *cells]


def _list_sections(rows: list[Row]) -> dict[str, str]:
    heading = ["Step", "Tazza", "XLA", "Speed-up", "Tazza's first call", "XLA's first call"]
    lead = "Times are in milliseconds. A first call traces, compiles and runs, with no disk cache."
    loops = [_write_time_per_step(row) for row in rows if row.workload.kind == "scalar_loop"]
    return {
        "Standings": f"{lead}\n\n{write_table(heading, map(_write_times, rows))}",
        "One step on a number": write_table(["Loop", "Tazza", "XLA"], loops) if loops else "",
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench steps", description=__doc__)
    add_race_options(parser, _CONTESTANTS)
    options = parser.parse_args()
    logs = options.output / "logs/steps"
    try:
        steps = [w.shrink() if options.dry_run else w for w in select(STEPS, options.only)]
        logs.mkdir(parents=True, exist_ok=True)
    except (ValueError, OSError) as error:
        parser.error(str(error))

    names, rows = [who for who in _CONTESTANTS if who in (options.who or _CONTESTANTS)], []
    with run_workers(names, [sys.executable, *options.python], logs, _SUITE) as (workers, absent):
        if "tazza" in absent:
            return 1
        for w in steps:
            rows.append(race(w, workers, options.rounds, _SUITE))
            times = ", ".join(f"{who} {write_time(rows[-1], who)}" for who in rows[-1].timings)
            print(f"{w.name}: {times}", file=sys.stderr)

    versions = {who: worker.version for who, worker in workers.items()}
    setting = describe_setting(options.rounds, versions, absent, _SUITE)
    setting["Errors allowed"] = (
        "2e-5 of a result's largest element, 3e-7 for Adam; 10 times for XLA"
    )
    figures = {"setting": setting, "rows": [asdict(row) for row in rows]}
    (options.output / "steps.json").write_text(json.dumps(figures, indent=1))
    text = write_report(setting, _list_sections(rows), rows, "Steps")
    (options.output / "steps.md").write_text(text)
    print(text, end="")
    return int(any(get_timing(row, "tazza").fault for row in rows))


if __name__ == "__main__":
    unwind_when_terminated()
    sys.exit(main())
