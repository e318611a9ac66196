"""One pool of threads for all tiles. Inside it BLAS is serial, so the two never fight for cores."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from joblib import cpu_count

from pixelfit.runtime.blas import host_blas_limit, limit_blas, limit_blas_here
from pixelfit.runtime.errors import check_at_least
from pixelfit.runtime.jobs import in_order

T = TypeVar("T")
R = TypeVar("R")

_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_cancel_events: ContextVar[tuple[threading.Event, ...]] = ContextVar("cancel_events", default=())
_cores = cache(cpu_count)


def thread_count() -> int:
    """What `use_threads` set; otherwise this process's cores, within any limit that was put on BLAS."""
    return _threads.get() or min(_cores(), host_blas_limit() or _cores())


@contextmanager
def use_threads(count: int | None) -> Iterator[None]:
    """Compute on `count` threads inside the block. `None` changes nothing."""
    if count is not None:
        check_at_least("threads", count, 1)
    token = _threads.set(count or _threads.get())
    try:
        with nullcontext() if count is None else limit_blas(count):
            yield
    finally:
        _threads.reset(token)


def map_threads(function: Callable[[T], R], tiles: Iterable[T]) -> list[R]:
    """`function` of each tile, in order. A call from inside a tile runs on that tile's thread."""
    tiles = list(tiles)
    if len(tiles) > 1:
        return list(stream_threads(function, tiles))
    with serial_blas():
        return [_run_tile(function, tile) for tile in tiles]


def stream_threads(function: Callable[[T], R], tiles: Iterable[T]) -> Iterator[R]:
    """As `map_threads`, but only a few results ahead of the reader, so that memory stays bounded."""
    count = thread_count()
    abandoned = threading.Event()  # the reader has stopped, or another tile has failed

    def run(tile: T) -> R:
        _threads.set(1)
        with cancellable(abandoned):
            stop_if_cancelled()
            with limit_blas_here(1):
                return function(tile)

    with limit_blas(1):
        if count == 1:
            yield from (_run_tile(function, tile) for tile in tiles)
            return
        try:
            yield from in_order((_pool(count).submit(copy_context().run, run, t) for t in tiles), 4 * count)
        finally:
            abandoned.set()


def runner_for(count: int) -> Callable[..., Iterator[Any]]:
    """`stream_threads` for several tiles. A lone one gets plain `map`, and so keeps the caller's threads."""
    return stream_threads if count > 1 else map


def _run_tile(function: Callable[[T], R], tile: T) -> R:
    stop_if_cancelled()
    return function(tile)


@contextmanager
def cancellable(event: threading.Event | None) -> Iterator[None]:
    """Once any thread sets `event`, the block's work stops with `CancelledError`. `None` changes nothing."""
    outer = _cancel_events.get()
    token = _cancel_events.set(outer if event is None else (*outer, event))
    try:
        yield
    finally:
        _cancel_events.reset(token)


def stop_if_cancelled() -> None:
    """Raise `CancelledError` if the work is no longer wanted. Long loops call this between their steps."""
    if any(event.is_set() for event in _cancel_events.get()):
        raise CancelledError


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread inside the block, so that its sums do not depend on the thread count."""
    token = _threads.set(thread_count())
    try:
        with limit_blas(1):
            yield
    finally:
        _threads.reset(token)


@cache
def _pool(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, thread_name_prefix="pixelfit")


if hasattr(os, "register_at_fork"):  # a forked child inherits the pool but not its threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
