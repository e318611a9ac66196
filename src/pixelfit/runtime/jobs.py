"""Coarse jobs: pure functions of picklable arguments, run here or on the executor that the user named."""

import io
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from pixelfit.runtime.arrays import Array, NumpyArray, check_device, to_device
from pixelfit.runtime.cluster import DaskExecutor
from pixelfit.runtime.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

# Jobs sent ahead of the one awaited: enough to keep some hundred workers busy.
JOBS_AHEAD = 256

_executor: ContextVar[Executor | None] = ContextVar("executor", default=None)


@dataclass(frozen=True)
class Compute:
    """Where work runs: the device for its arithmetic, and the executor, if any, for its coarse jobs."""

    device: str = "cpu"
    executor: Executor | None = None

    @property
    def on_cpu(self) -> bool:
        """Whether the arithmetic is NumPy's, which our threads can share."""
        return self.device == "cpu"

    def for_job(self) -> "Compute":
        """As a worker gets it: a job's work is not sent on again."""
        return Compute(self.device)

    def put(self, array: NumpyArray) -> Array:
        """`array` where the arithmetic runs."""
        return to_device(array, self.device)


HERE = Compute()


def choose_compute(device: str = "cpu", executor: Executor | None = None) -> Compute:
    """What a caller asked for, checked. With no `executor`, that of `use_executor` around the call."""
    check_device(device)
    return Compute(device, _as_executor(executor) or _executor.get())


@contextmanager
def use_executor(executor: Executor | None) -> Iterator[None]:
    """Send the block's jobs to `executor`, or to a Dask client's workers. `None` changes nothing."""
    token = _executor.set(choose_compute(executor=executor).executor)
    try:
        yield
    finally:
        _executor.reset(token)


def _as_executor(given: Any) -> Executor | None:
    executor: Executor | None = DaskExecutor(given) if hasattr(given, "get_executor") else given
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"executor is {given!r}. Give a distributed.Client, or any Executor.")
    return executor


def run_jobs(
    executor: Executor | None,
    function: Callable[[T], R],
    jobs: Iterable[T],
    locally: Callable[[Callable[[T], R], Iterable[T]], Iterator[R]] = map,
) -> Iterator[R]:
    """`function` of each job, in order: on the executor if there is one, otherwise through `locally`."""
    if executor is None:
        return locally(function, jobs)
    calls = (_PickledCall(partial(function, job)) for job in jobs)
    return in_order((executor.submit(_run, call) for call in calls), JOBS_AHEAD)


def in_order(futures: Iterable[Future[R]], ahead: int) -> Iterator[R]:
    """Each result in turn, drawing on `futures` only so far ahead. Stopping early cancels the rest."""
    pending: deque[Future[R]] = deque()
    try:
        for future in futures:
            pending.append(future)
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


class _PickledCall(Generic[R]):
    """A call whose memory-mapped arrays travel as file names, since workers see the same files."""

    def __init__(self, call: Callable[[], R] | bytes) -> None:
        self.call = call

    def __reduce__(self) -> tuple[Any, ...]:
        if isinstance(self.call, bytes):  # passing through a scheduler, which need not see the files
            return _PickledCall, (self.call,)
        packed = io.BytesIO()
        _MappingPickler(packed, protocol=5).dump(self.call)
        return _PickledCall, (packed.getvalue(),)


def _run(job: _PickledCall[R]) -> R:
    call: Callable[[], R] = pickle.loads(job.call) if isinstance(job.call, bytes) else job.call
    return call()


class _MappingPickler(pickle.Pickler):
    def reducer_override(self, view: Any) -> Any:
        whole = view
        while isinstance(whole, np.ndarray) and isinstance(whole.base, np.ndarray):
            whole = whole.base
        if not isinstance(whole, np.memmap) or whole.filename is None or whole.mode == "c":
            return NotImplemented
        start = whole.offset + view.ctypes.data - whole.ctypes.data
        return _map_again, (whole.filename, view.shape, view.dtype, start, view.strides, _spot_check(view))


def _map_again(file: str, shape: Any, dtype: Any, start: int, strides: Any, expected: bytes) -> NumpyArray:
    view = np.ndarray(shape, dtype, np.memmap(file, mode="r"), start, strides)
    if _spot_check(view) != expected:
        raise InputError(
            f"{file} has changed since it was opened, or a worker sees another file by that name."
        )
    return view


def _spot_check(view: NumpyArray) -> bytes:
    return bytes(view.flat[np.linspace(0, view.size - 1, min(view.size, 64), dtype=int)].tobytes())
