"""Coarse jobs: pure functions of picklable arguments, run here or on the executor that the user named."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_executor: ContextVar[Executor | None] = ContextVar("executor", default=None)


@contextmanager
def use_executor(executor: Executor | None) -> Iterator[None]:
    """Send the block's jobs to `executor`. `None` changes nothing."""
    token = _executor.set(executor or _executor.get())
    try:
        yield
    finally:
        _executor.reset(token)


def has_executor() -> bool:
    """Whether jobs leave this thread, which makes it worth cutting work into several."""
    return _executor.get() is not None


def run_jobs(
    function: Callable[[T], R],
    jobs: Iterable[T],
    locally: Callable[[Callable[[T], R], Iterable[T]], Iterator[R]] = map,
) -> Iterator[R]:
    """`function` of each job, in order: on the executor if there is one, otherwise through `locally`."""
    executor = _executor.get()
    return locally(function, jobs) if executor is None else executor.map(function, jobs)
