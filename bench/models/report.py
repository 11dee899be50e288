"""The race's tables, and its verdicts on the targets."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bench.cpu.report import write_table
from bench.models.cases import CONTESTANTS, Case, Record, Results

_COMPILE_SPEED_UP = 3
_MAX_FAULT = 300


class Verdict(NamedTuple):
    target: str
    speed_up: str
    verdict: str


def _write_step(record: Record) -> str:
    if not record.step_seconds:
        return "fault"
    low, median, high = 1e3 * np.percentile(record.step_seconds, [25, 50, 75])
    return f"{median:.1f} ± {(high - low) / 2:.1f}"


def _write_cold(record: Record) -> str:
    return f"{record.cold_seconds:.1f}" if record.cold_seconds else ""


def _write_differences(record: Record) -> str:
    return ", ".join(f"{kind} {each:.0e}" for kind, each in record.differences.items())


def _tabulate(caption: str, results: Results, write: Callable[[Record], str]) -> str:
    """Leaves out the columns that are empty."""
    cells = {case: {who: write(each) for who, each in row.items()} for case, row in results.items()}
    names = [who for who in CONTESTANTS if any(row.get(who) for row in cells.values())]
    if not names:
        return ""
    rows = ([case.label, *(row.get(who) or "-" for who in names)] for case, row in cells.items())
    heading = ["Case", *(CONTESTANTS[who].label for who in names)]
    return f"{caption}\n\n{write_table(heading, rows)}"


def _judge_steps(target: str, ours: Sequence[float], theirs: Sequence[float]) -> Verdict:
    # The times of one round share the machine's state, so ratios vary less than times do.
    low, median, high = np.percentile(np.divide(theirs, ours), [25, 50, 75])
    verdict = ("met" if median >= 1 else "missed") + ", within the noise" * bool(low < 1 <= high)
    return Verdict(target, f"{median:.2f}x ({low:.2f} to {high:.2f})", verdict)


def judge(case: Case, records: dict[str, Record]) -> Iterator[Verdict]:
    """The targets that were measured."""
    ours, eager, inductor = (records.get(who, Record()) for who in ("tazza", "eager", "inductor"))
    if ours.step_seconds and eager.step_seconds:
        yield _judge_steps("faster than eager", ours.step_seconds, eager.step_seconds)
    has_target = (case.model, case.mode) == ("shufflenet_v2_x1_0", "training")
    if has_target and ours.step_seconds and inductor.step_seconds:
        yield _judge_steps("as fast as Inductor", ours.step_seconds, inductor.step_seconds)
    if ours.cold_seconds and inductor.cold_seconds:
        ratio = inductor.cold_seconds / ours.cold_seconds
        verdict = "met" if ratio >= _COMPILE_SPEED_UP else "missed"
        yield Verdict("compiles in a third of Inductor's time", f"{ratio:.2f}x", verdict)


def _write_targets(results: Results) -> str:
    rows = [[case.label, *each] for case, row in results.items() for each in judge(case, row)]
    if not rows:
        return ""
    caption = "A step's speed-up is the median of the rounds' ratios, with their quartiles."
    return f"{caption}\n\n{write_table(['Case', 'Target', 'Speed-up', 'Verdict'], rows)}"


def write_progress(case: Case, records: dict[str, Record]) -> str:
    return f"{case.label}: " + ", ".join(f"{who} {_write_step(r)}" for who, r in records.items())


def write_report(setting: dict[str, str], results: Results) -> str:
    """Leaves out the sections that are empty."""
    records = [(case, who, each) for case, row in results.items() for who, each in row.items()]
    versions = {CONTESTANTS[who].label: each.version for _, who, each in records if each.version}
    sections = {
        "A step": _tabulate(
            "Milliseconds: the median of the rounds, ± half the range between their quartiles.",
            results,
            _write_step,
        ),
        "A cold compile": _tabulate(
            "Seconds for the first step of a new process with empty caches.", results, _write_cold
        ),
        "Targets": _write_targets(results),
        "Differences from eager": _tabulate(
            "The largest of any tensor, relative to its norm.", results, _write_differences
        ),
        "Faults": "\n".join(
            f"- {case.label}, {who}: {' '.join(each.fault.split())[:_MAX_FAULT]}"
            for case, who, each in records
            if each.fault
        ),
        "Setting": "\n".join(f"- {key}: {value}" for key, value in (setting | versions).items()),
    }
    parts = [f"## {title}\n\n{text}" for title, text in sections.items() if text]
    return "\n\n".join(["# Model benchmark", *parts]) + "\n"
