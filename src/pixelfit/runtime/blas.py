"""Limits on the threads of BLAS, which any number of callers may set at once, and which always end.

Some builds keep one limit for the whole process, and threadpoolctl lets only the thread that set it lift it.
So one thread of ours, the keeper, sets and lifts that limit for everybody. Other builds (MKL, and OpenBLAS on
OpenMP) keep a limit for each thread, which the keeper cannot reach, so each thread then sets its own.
Apple's Accelerate has no limit, and nothing is set.
"""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@contextmanager
def limit_blas(count: int) -> Iterator[None]:
    """Keep this thread's BLAS calls on at most `count` threads inside the block."""
    with _keeper.hold(count), limit_blas_here(count):
        yield


@contextmanager
def limit_blas_here(count: int) -> Iterator[None]:
    """Set the limit from this thread, where it is not in force yet. Another must be inside `limit_blas`."""
    with ExitStack() as limits:
        for library in _blas().lib_controllers:
            if library.num_threads > count:
                with ExitStack() as trial:
                    trial.enter_context(_blas().select(filepath=library.filepath).limit(limits=count))
                    if library.num_threads <= count:  # otherwise the limit is another thread's to restore
                        limits.push(trial.pop_all())
        yield


def host_blas_limit() -> int | None:
    """The threads that the program around us allows BLAS, whatever limit we have set. None if unknown."""
    return _keeper.host_limit()


class _Keeper:
    """Keeps the process's limit at the lowest count that any caller holds."""

    def __init__(self) -> None:
        self._counts: list[int] = []
        self._limit = ExitStack()
        self._in_force: int | None = None
        self._host_limit: int | None = None
        self.start()

    def start(self) -> None:
        self._lock = threading.RLock()  # the garbage collector may end one block while another starts
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="pixelfit-blas")

    def host_limit(self) -> int | None:
        with self._lock:
            if not self._counts:
                self._host_limit = min((blas.num_threads for blas in _blas().lib_controllers), default=None)
            return self._host_limit

    @contextmanager
    def hold(self, count: int) -> Iterator[None]:
        with ExitStack() as release:
            with self._lock:
                self.host_limit()  # remembered before ours hides it
                self._counts.append(count)
                release.callback(self._release, count)
                self._update()
            yield

    def _release(self, count: int) -> None:
        with self._lock:
            self._counts.remove(count)
            self._update()

    def _update(self) -> None:
        lowest = min(self._counts, default=None)
        if lowest != self._in_force:
            self._in_force = lowest
            with suppress(RuntimeError):  # Python is exiting, and has stopped the keeper
                self._thread.submit(self._set, lowest).result()

    def _set(self, count: int | None) -> None:
        self._limit.close()
        if count is not None:
            self._limit.enter_context(limit_blas_here(count))


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


_keeper = _Keeper()

if hasattr(os, "register_at_fork"):  # a forked child inherits the keeper but not its thread
    os.register_at_fork(after_in_child=_keeper.start)
