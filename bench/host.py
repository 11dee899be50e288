"""What the CPU benchmarks' commands share."""

import argparse
import os
import platform
import re
from pathlib import Path


def parse_count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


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
