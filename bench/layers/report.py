"""The layers' figures as Markdown, and how they compare with their targets."""

import math
import statistics
from typing import NamedTuple

from bench.cpu.report import get_timing, write_table, write_time
from bench.layers.contestants import CONTESTANTS, PEAK_FLOPS, PEERS
from bench.layers.workloads import Layer
from bench.report import Row

# A layer this close to the peak has met its target, whatever the ratio.
_NEAR_PEAK = 0.9


class Standing(NamedTuple):
    fastest_peer: str
    speed_up: float
    verdict: str


def compute_share_of_peak(row: Row, who: str) -> float | None:
    assert isinstance(row.workload, Layer)
    time, peak = (get_timing(row, name).microseconds for name in (who, "peak"))
    # A vector holds half as many float64s.
    cost = row.workload.flops * (2 if row.workload.dtype == "float64" else 1)
    return cost / PEAK_FLOPS * peak / time if time and peak else None


def judge(row: Row) -> Standing | None:
    """None unless both Tazza and a peer were timed."""
    if (speed_up := row.compare_with(*PEERS)) is None:
        return None
    fastest = min(PEERS, key=lambda who: get_timing(row, who).microseconds or math.inf)
    if speed_up >= row.workload.target:
        return Standing(fastest, speed_up, "met")
    is_near_peak = (compute_share_of_peak(row, "tazza") or 0) >= _NEAR_PEAK
    return Standing(fastest, speed_up, "met, at the peak" if is_near_peak else "missed")


def write_progress(row: Row) -> str:
    parts = [f"{who} {write_time(row, who)}" for who in row.timings if who != "peak"]
    if share := compute_share_of_peak(row, "tazza"):
        parts.append(f"{share:.0%} of peak")
    if standing := judge(row):
        parts.append(f"{standing.speed_up:.2f}x, {standing.verdict}")
    return f"{row.workload.name}: {', '.join(parts)}"


def _write_number(number: float | None, form: str) -> str:
    return format(number, form) if number else ""


def _write_standings(rows: list[Row]) -> str:
    heading = ["Layer", "Tazza", "Of peak", "Fastest peer", "Speed-up", "Target", "Verdict"]
    judged = [(row, standing) for row in rows if (standing := judge(row))]
    if not judged:
        return ""
    table = [
        [
            f"`{row.workload.name}`",
            write_time(row, "tazza"),
            _write_number(compute_share_of_peak(row, "tazza"), ".0%"),
            f"{write_time(row, peer)}, {PEERS[peer].label}",
            f"{speed_up:.2f}",
            f"{row.workload.target:g}",
            verdict,
        ]
        for row, (peer, speed_up, verdict) in judged
    ]
    mean = statistics.geometric_mean(standing.speed_up for _, standing in judged)
    met = sum(standing.verdict != "missed" for _, standing in judged)
    return (
        f"{write_table(heading, table)}\n\nTazza is {mean:.2f} times as fast as the fastest peer "
        f"in geometric mean, and meets {met} of {len(judged)} targets."
    )


def _write_times(rows: list[Row]) -> str:
    entered = [who for who in CONTESTANTS if any(who in row.timings for row in rows)]
    entered = [who for who in entered if who != "peak"]
    table = write_table(
        ["Layer", *(CONTESTANTS[who].label for who in entered)],
        ([f"`{row.workload.name}`", *(write_time(row, who) for who in entered)] for row in rows),
    )
    if peaks := [time for row in rows if (time := get_timing(row, "peak").microseconds)]:
        rate = PEAK_FLOPS / statistics.median(peaks) / 1e3
        return f"{table}\n\nThe peak, a loop of float32 FMAs, has a median of {rate:.0f} GFLOP/s."
    return table


def _write_costs(rows: list[Row]) -> str:
    table = []
    for row in rows:
        first_calls = (get_timing(row, who).first_call_seconds or 0 for who in ("tazza", "xla"))
        dynamic = row.compare_with("dynamic")
        cells = [_write_number(1e3 * seconds, ".0f") for seconds in first_calls]
        table.append([f"`{row.workload.name}`", *cells, _write_number(dynamic, ".2f")])
    lead = (
        "A first call traces and compiles, with no disk cache. A dynamic batch leaves the first "
        "axis to run time, and its time is a multiple of that with static sizes."
    )
    heading = ["Layer", "Tazza's first call", "XLA's first call", "Dynamic batch"]
    return f"{lead}\n\n{write_table(heading, table)}"


def list_sections(rows: list[Row]) -> dict[str, str]:
    return {
        "Standings": _write_standings(rows),
        "Every contestant": _write_times(rows),
        "Compiling and dynamic sizes": _write_costs(rows),
    }
