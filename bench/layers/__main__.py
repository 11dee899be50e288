"""Races Tazza's products, convolutions and attention against each peer that is installed.

Each result is checked before it is timed. A wrong result of Tazza's fails the run, and a missed
target does not. The folder of --output gets a report in Markdown, and the figures in JSON.
"""

import argparse
import json
import sys
from dataclasses import asdict

from bench.cpu.race import Suite, describe_setting, race, run_workers
from bench.cpu.report import get_timing, write_report
from bench.host import add_race_options
from bench.kinds import select
from bench.layers import reference, report
from bench.layers.contestants import CONTESTANTS, PEERS
from bench.layers.workloads import LAYERS
from bench.processes import unwind_when_terminated

_SUITE = Suite(CONTESTANTS, PEERS, reference.compute_expected)
_OURS = ("tazza", "dynamic")


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench layers", description=__doc__)
    add_race_options(parser, CONTESTANTS)
    options = parser.parse_args()
    logs = options.output / "logs/layers"
    try:
        layers = [w.shrink() if options.dry_run else w for w in select(LAYERS, options.only)]
        logs.mkdir(parents=True, exist_ok=True)
    except (ValueError, OSError) as error:
        parser.error(str(error))

    names, rows = [who for who in CONTESTANTS if who in (options.who or CONTESTANTS)], []
    with run_workers(names, [sys.executable, *options.python], logs, _SUITE) as (workers, absent):
        if any(who in absent for who in _OURS):
            return 1
        for w in layers:
            rows.append(race(w, workers, options.rounds, _SUITE))
            print(report.write_progress(rows[-1]), file=sys.stderr)

    versions = {who: worker.version for who, worker in workers.items() if who != "dynamic"}
    setting = describe_setting(options.rounds, versions, absent, _SUITE)
    figures = {"setting": setting, "rows": [asdict(row) for row in rows]}
    (options.output / "layers.json").write_text(json.dumps(figures, indent=1))
    text = write_report(setting, report.list_sections(rows), rows, "Layers")
    (options.output / "layers.md").write_text(text)
    print(text, end="")
    return int(any(get_timing(row, who).fault for row in rows for who in _OURS))


if __name__ == "__main__":
    unwind_when_terminated()
    sys.exit(main())
