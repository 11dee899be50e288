"""Draws each workload's speed-up over its fastest peer."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from bench.cpu.contestants import PEERS
from bench.cpu.report import judge
from bench.report import Row

_COLOURS = {"met": "#0072b2", "met, at the floor": "#56b4e9", "missed": "#d55e00"}


def draw(rows: list[Row], title: str, path: Path) -> None:
    """Writes nothing unless Tazza met a peer."""
    judged = [(row.workload, standing) for row in rows if (standing := judge(row))]
    if not judged:
        return
    figure = Figure(figsize=(8, 1.6 + 0.22 * len(judged)), layout="constrained")
    axes = figure.subplots()
    for verdict, colour in _COLOURS.items():
        if ratios := {y: s.speed_up for y, (_, s) in enumerate(judged) if s.verdict == verdict}:
            widths = [ratio - 1 for ratio in ratios.values()]
            axes.barh(list(ratios), widths, left=1, color=colour, label=verdict)
    places = range(len(judged))
    axes.scatter([w.target for w, _ in judged], places, marker="|", color="black", label="target")
    axes.axvline(1, color="grey", linewidth=0.8)

    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_locator(NullLocator())
    low, high = axes.get_xlim()
    axes.set(xlim=(min(low, 0.5), max(high, 2)), ylim=(len(judged), -1), title=title)
    axes.set_xlabel("Times as fast as the fastest peer")
    axes.set_yticks(places, [w.name for w, _ in judged])
    notes = [f"{s.speed_up:.2f}, {PEERS[s.fastest_peer].label}" for _, s in judged]
    axes.secondary_yaxis("right").set_yticks(places, notes)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    # Text as text and no date, so that the file is small and changes only with the figures.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tazza"}):
        figure.savefig(path, metadata={"Date": None})
