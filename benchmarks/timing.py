"""Timing a contender in a process of its own, so that its threads and its peak memory are its alone."""

import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

# No library may report its use. OpenVINO and NNCF send nothing if their telemetry cannot be imported.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1", HF_XET_TELEMETRY_ENABLED="0")
sys.modules["openvino_telemetry"] = None

REPEATS = 3
# A contender this many times slower than the fastest peer so far cannot catch up by a repeat.
HOPELESS = 2
PATIENCE_SECONDS = 100  # for each run of a contender

# Loads the data, imports and warms up, then returns the work to time. That returns its answer, or a function
# that works the answer out once the clock has stopped.
Contender = Callable[[], Callable[[], Any]]
# From each contender's answer: whether it counts, and its quality in words.
Judge = Callable[[dict[str, Any]], dict[str, tuple[bool, str]]]


@dataclass(frozen=True)
class Row:
    """One line of the table. Contenders are module-level functions, or partials of them."""

    name: str  # selects the row on the command line
    work: str
    contenders: dict[str, Contender]  # "pixelfit", then the peers, likely winners first
    judge: Judge
    repeats: int = REPEATS
    patience: float = PATIENCE_SECONDS


@dataclass(frozen=True)
class Timing:
    seconds: float | None  # None if the contender did not finish
    megabytes: float | None
    counts: bool
    quality: str


def measure(row: Row) -> dict[str, Timing]:
    """Run every contender of `row`, one after another, and judge their answers together."""
    runs, answers, timings, to_beat = {}, {}, {}, float("inf")
    for name, contender in row.contenders.items():
        try:
            seconds, megabytes, answers[name] = best_of(
                contender, HOPELESS * to_beat, row.repeats, row.patience
            )
        except UnfinishedError as error:
            timings[name] = Timing(None, None, False, str(error))
        else:
            runs[name] = seconds, megabytes
            timings |= {other: Timing(*runs[other], *said) for other, said in row.judge(answers).items()}
            if name != "pixelfit" and timings[name].counts:
                to_beat = min(to_beat, seconds)
        print(f"{row.name}: {name}: {timings[name]}", file=sys.stderr)
    return {name: timings[name] for name in row.contenders}


class UnfinishedError(Exception):
    """Why a contender has no time."""


def best_of(
    contender: Contender,
    hopeless: float = float("inf"),
    repeats: int = REPEATS,
    patience: float = PATIENCE_SECONDS,
) -> tuple:
    """The least seconds, the peak megabytes and the answer."""
    context = get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(contender, theirs))
    process.start()
    theirs.close()

    def receive(seconds):
        if not ours.poll(seconds):
            raise UnfinishedError(f"stopped after {seconds} s")
        if isinstance(reply := ours.recv(), UnfinishedError):
            raise reply
        return reply

    try:
        receive(None)  # its set-up may have to make features, or to download weights
        times: list[float] = []
        while len(times) < repeats and min(times, default=0) < hopeless:
            ours.send("run")
            seconds, megabytes, answer = receive(patience)
            times.append(seconds)
        ours.send(None)
        process.join(10)  # time to close any workers of its own
        return min(times), megabytes, answer
    except EOFError:
        raise UnfinishedError("crashed") from None
    finally:
        process.kill()
        process.join()


def _serve(contender: Contender, pipe) -> None:
    try:
        work = contender()
    except ImportError as error:
        return pipe.send(UnfinishedError(f"did not install ({error.name})"))
    pipe.send("ready")
    while pipe.recv():
        start = time.perf_counter()
        answer = work()
        seconds = time.perf_counter() - start
        pipe.send((seconds, megabytes("VmHWM"), answer() if callable(answer) else answer))
    from joblib.externals.loky import get_reusable_executor

    get_reusable_executor().shutdown()  # joblib's workers would otherwise idle for five minutes
    return None


def megabytes(kind: str, process: int | str = "self") -> float:
    """One of Linux's counts of a process's memory: VmHWM is its peak, and RssAnon leaves out mapped files."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(kind)) / 1024
