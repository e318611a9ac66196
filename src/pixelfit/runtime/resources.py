"""How one call uses the machine."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from pixelfit.runtime.jobs import use_executor
from pixelfit.runtime.progress import show_progress
from pixelfit.runtime.threads import use_threads


@contextmanager
def resources(
    *, threads: int | None = None, executor: Executor | None = None, progress: bool = True
) -> Iterator[None]:
    """Set the threads, the executor and the progress display of the work inside the block."""
    with use_threads(threads), use_executor(executor), show_progress(progress):
        yield
