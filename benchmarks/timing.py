"""Timing a contender in a process of its own, so that its threads and its peak memory are its alone."""

import os
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

REPEATS = int(os.environ.get("BENCH_REPEATS", "3"))
# A run this long varies by far less than the gap to the next contender, so it is not repeated.
LONG_RUN_SECONDS = 20

# Loads the data, imports and warms up, then returns the work to time, which returns its answer.
Contender = Callable[[], Callable[[], Any]]


@dataclass(frozen=True)
class Row:
    """One line of the table. Contenders are module-level functions, or partials of them."""

    name: str  # selects the row on the command line
    work: str
    goal: float  # times the fastest peer
    contenders: dict[str, Contender]  # "pixelfit" first
    judge: Callable[[dict[str, Any]], dict[str, tuple[bool, str]]]  # answers -> (counts, quality in words)
    goals_by_peer: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Timing:
    seconds: float | None  # None if the contender could not run
    megabytes: float | None
    counts: bool
    quality: str


def data_folder() -> Path:
    """Where cifar10.npz, cifar-10-batches-bin/ and derived inputs are kept."""
    return Path(os.environ["BENCH_DATA"])


def measure(row: Row) -> dict[str, Timing]:
    """Run every contender of `row`, one after another, and judge their answers together."""
    runs, failures = {}, {}
    for name, contender in row.contenders.items():
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            try:
                runs[name] = process.submit(_best_of, contender).result()
                print(f"  {row.name}: {name} {runs[name][0]:.3f} s", file=sys.stderr)
            except ImportError as error:
                failures[name] = f"did not install ({error.name})"
            except BrokenProcessPool:
                failures[name] = "crashed"
    verdicts = row.judge({name: answer for name, (_, _, answer) in runs.items()})
    timings = {name: Timing(seconds, peak, *verdicts[name]) for name, (seconds, peak, _) in runs.items()}
    return timings | {name: Timing(None, None, False, reason) for name, reason in failures.items()}


def _best_of(contender: Contender) -> tuple[float, float, Any]:
    work = contender()
    times: list[float] = []
    while len(times) < REPEATS and min(times, default=0) < LONG_RUN_SECONDS:
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return min(times), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, answer
