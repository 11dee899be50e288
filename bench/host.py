"""What the CPU benchmarks' commands share."""

import argparse
import os
import platform
import re
import shutil
from collections.abc import Collection
from pathlib import Path


def parse_count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def _find_python(text: str) -> str:
    if not (path := shutil.which(text)):
        raise argparse.ArgumentTypeError(f"'{text}' is not a program")
    # Resolving a link would leave its virtual environment.
    return str(Path(path).absolute())


def add_race_options(parser: argparse.ArgumentParser, contestants: Collection[str]) -> None:
    add = parser.add_argument
    add(
        "--only", nargs="+", default=["*"], metavar="PATTERN", help="workloads, with * for any text"
    )
    add("--who", nargs="+", choices=contestants, metavar="NAME", help="any of %(choices)s")
    add(
        "--python",
        action="append",
        default=[],
        type=_find_python,
        metavar="PATH",
        help="one more interpreter to look for peers in; may be repeated",
    )
    add("--rounds", type=parse_count, default=3, metavar="N", help="turns each, by default 3")
    add("--dry-run", action="store_true", help="try everything at tiny sizes")
    add("--output", type=Path, default="build/bench", metavar="FOLDER", help="default: %(default)s")


def describe_host() -> dict[str, str]:
    details = Path("/proc/cpuinfo").read_text()
    model = [*re.findall(r"model name\s*: (.*)", details), platform.machine()][0]
    vectors = {"avx512f": " with AVX-512", "avx2": " with AVX2"}
    widest = next((text for flag, text in vectors.items() if flag in details.split()), "")
    settings = (f"{key}={value}" for key, value in os.environ.items() if key.startswith("TAZZA_"))
    return {
        "Machine": f"{len(os.sched_getaffinity(0))} cores of {model}{widest}",
        "System": platform.platform(),
        "Environment": " ".join(settings) or "default",
    }
