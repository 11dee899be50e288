"""Races examples/chat.py at each width against transformers in float32, and against llama.cpp.

In float32, an answer or a perplexity that differs from transformers' fails the run. The folder of
--output keeps the report, and the model as converted for llama.cpp.
"""

import argparse
import contextlib
import math
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from bench.chat import with_llama_cpp
from bench.chat.workload import CHUNK, CHUNKS, CONTEXT, STEPS, Standing, chat, encode
from bench.cpu.report import write_table
from bench.host import describe_host, parse_count
from bench.processes import KEEPING_MALLOC, Worker, WorkerError, unwind_when_terminated

_JUDGE = "transformers"
_TOLERANCE, _SECONDS_UNTIL_HUNG = 1e-3, 300


def _race(options: Any, prompt: list[int], chunks: Any, folder: Path) -> dict[str, Standing]:
    workers, firsts, standings = {}, {}, {}
    with contextlib.ExitStack() as stack:
        for who in _JUDGE, *(width for width in chat.WIDTHS if width in options.only):
            environment = KEEPING_MALLOC if who == _JUDGE else {"TAZZA_CACHE_DIR": ""}
            command, log = [sys.executable, "-m", "bench.chat.worker"], folder / f"{who}.log"
            workers[who] = Worker(command, environment, log, _SECONDS_UNTIL_HUNG)
            stack.callback(workers[who].stop)
            firsts[who] = workers[who].ask("open", who, options.model, prompt)
        turns = [{who: workers[who].ask("time") for who in workers} for _ in range(options.rounds)]
        for who, worker in workers.items():
            rates, waits = zip(*(turn[who] for turn in turns), strict=True)
            perplexity = worker.ask("find_perplexity", chunks)
            standings[who] = Standing(max(rates), min(waits), perplexity, *firsts[who])
    return standings


def _race_llama_cpp(options: Any, prompt: list[int], folder: Path) -> dict[str, Standing]:
    standings = {}
    try:
        if not (program := shutil.which("llama-bench", path=options.llama_cpp)):
            raise RuntimeError("llama-bench is not on PATH; see --llama-cpp")
        for kind in with_llama_cpp.FORMATS:
            standings[f"llama.cpp, {kind}"] = with_llama_cpp.measure(
                Path(program).parent, options.model, kind, folder, len(prompt), options.rounds
            )
    except (ImportError, OSError, RuntimeError, subprocess.TimeoutExpired) as error:
        print(f"llama.cpp is left out: {error}", file=sys.stderr)
    return standings


def _write_cells(who: str, row: Standing, judge: Standing) -> list[str]:
    equal = ""
    if row.answer and judge.answer:
        matches = [a == b for a, b in zip(row.answer, judge.answer, strict=True)]
        equal = "all" if all(matches) else str(matches.index(False))
    return [
        f"Tazza, {who}" if who in chat.WIDTHS else who,
        f"{row.tokens_a_second:.1f}",
        f"{row.tokens_a_second / judge.tokens_a_second:.2f}",
        equal,
        f"{row.perplexity:.3f}",
        f"{row.perplexity / judge.perplexity - 1:+z.1%}",
        f"{1e3 * row.prompt_seconds:.0f}",
        f"{row.first_seconds:.1f}" if row.first_seconds else "",
        f"{row.peak_mebibytes:.0f}" if row.peak_mebibytes else "",
    ]


def _write_report(model: str, prompt: list[int], rows: dict[str, Standing]) -> str:
    heading = ["Contestant", "Tokens a second", "Speed-up", "Equal tokens", "Perplexity", "Loss"]
    heading += ["Prompt, ms", "Cold start, s", "Peak MiB"]
    facts = describe_host() | {"Model": model}
    if features := max(row.features for row in rows.values()):
        facts["llama.cpp's build"] = features
    return (
        "".join(f"- {subject}: {text}\n" for subject, text in facts.items())
        + f"\n{STEPS} steps follow a prompt of {len(prompt)} tokens. Equal tokens are those before "
        + f"the first that differs from {_JUDGE}'. Perplexity is over "
        + f"{CHUNKS * (CHUNK - CONTEXT - 1)} tokens of Python {sys.version.split()[0]}'s "
        + "reference. A cold start loads, compiles, and gives two tokens.\n\n"
        + write_table(heading, (_write_cells(*row, rows[_JUDGE]) for row in rows.items()))
        + "\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench chat", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=chat.WIDTHS, default=chat.WIDTHS, help="Tazza's widths")
    add("--model", default=chat.MODEL, help="a name or a folder; default: %(default)s")
    add("--llama-cpp", metavar="FOLDER", help="where its programs are, if not on PATH")
    add("--rounds", type=parse_count, default=3, metavar="N", help="turns each, by default 3")
    add("--output", type=Path, default="build/bench", metavar="FOLDER", help="default: %(default)s")
    options = parser.parse_args()
    if options.llama_cpp and not shutil.which("llama-bench", path=options.llama_cpp):
        parser.error(f"{options.llama_cpp} has no llama-bench")

    try:
        folder = options.output / "chat" / Path(options.model).absolute().name
        folder.mkdir(parents=True, exist_ok=True)
        prompt, chunks = encode(options.model)
        rows = _race(options, prompt, chunks, folder)
    except (OSError, ValueError, WorkerError) as error:
        sys.exit(str(error))
    text = _write_report(options.model, prompt, rows | _race_llama_cpp(options, prompt, folder))
    (options.output / "chat.md").write_text(text)
    print(text, end="")
    if ours := rows.get("float32"):
        is_close = math.isclose(ours.perplexity, rows[_JUDGE].perplexity, rel_tol=_TOLERANCE)
        if not is_close or ours.answer != rows[_JUDGE].answer:
            sys.exit(f"in float32, Tazza's results differ from {_JUDGE}'")


if __name__ == "__main__":
    unwind_when_terminated()
    main()
