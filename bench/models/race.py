"""Takes the contestants through a case in turns, so that a machine's drift hits all alike."""

import contextlib
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from bench.models.cases import CONTESTANTS, Case, Record
from bench.processes import Worker, WorkerError

_SECONDS_UNTIL_HUNG = 1200


class Rules(NamedTuple):
    rounds: int
    # For every contestant.
    environment: Mapping[str, str]
    logs: Path
    inductor_cache: Path | None


def _choose_cache(case: Case, who: str, rules: Rules, scratch: Path) -> Path:
    if rules.inductor_cache and CONTESTANTS[who].backend == "inductor":
        return rules.inductor_cache / f"{case.stem}-{who}"
    return scratch / who


def _start(case: Case, who: str, rules: Rules, cache: Path) -> Worker:
    cache.mkdir(parents=True, exist_ok=True)
    environment = {
        **rules.environment,
        "TAZZA_CACHE_DIR": str(cache / "tazza"),
        "TORCHINDUCTOR_CACHE_DIR": str(cache / "inductor"),
        # Inductor keeps its precompiled headers here, wherever its cache is.
        "TMPDIR": str(cache),
        "TORCHINDUCTOR_FREEZING": str(int(CONTESTANTS[who].freezes)),
    }
    command = [sys.executable, "-m", "bench.models.worker", who]
    return Worker(command, environment, rules.logs / f"{case.stem}-{who}.log", _SECONDS_UNTIL_HUNG)


@contextlib.contextmanager
def _noting_faults(record: Record) -> Iterator[None]:
    try:
        yield
    except WorkerError as error:
        record.fault, record.step_seconds, record.cold_seconds = str(error), [], None


def race(case: Case, names: Sequence[str], rules: Rules) -> dict[str, Record]:
    """Eager always runs, since it judges the rest. Raises `WorkerError` if it cannot."""
    entrants = [who for who in ("eager", *names) if CONTESTANTS[who].enters(case)]
    records = {who: Record() for who in entrants}
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tazza-bench-")))
        caches = {who: _choose_cache(case, who, rules, scratch) for who in records}
        is_cold = {who: not cache.exists() for who, cache in caches.items()}

        def start(who: str) -> Worker:
            worker = _start(case, who, rules, caches[who])
            stack.callback(worker.stop)
            return worker

        with ThreadPoolExecutor() as threads:
            workers = dict(zip(records, threads.map(start, records), strict=True))

        inputs, expected = scratch / "inputs.pt", scratch / "expected.pt"
        workers["eager"].ask("save_inputs", case, inputs)
        workers["eager"].ask("load", case, inputs)
        workers["eager"].ask("save_outcome", expected)
        for who, record in records.items():
            with _noting_faults(record):
                if who != "eager":
                    seconds = workers[who].ask("load", case, inputs)
                    print(f"{case.label}: {who}'s first step took {seconds:.1f} s", file=sys.stderr)
                    if CONTESTANTS[who].backend and is_cold[who]:
                        record.cold_seconds = seconds
                    record.differences = workers[who].ask("check", expected)
                record.version = workers[who].ask("describe")

        order = list(records)
        for _ in range(rules.rounds):
            for who in order:
                if not records[who].fault:
                    with _noting_faults(records[who]):
                        records[who].step_seconds.append(workers[who].ask("time"))
            order.append(order.pop(0))
    return records
