"""A Dask cluster as an executor."""

import logging
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from pixelfit.runtime.errors import InputError, import_extra

R = TypeVar("R")

PATIENCE_SECONDS = 4


@contextmanager
def connect(address: str | None) -> Iterator[Executor | None]:
    """The workers of the scheduler at `address`, or None where there is no address."""
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "dask", "--scheduler")
    try:
        client = distributed.Client(address, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). "
            "Start one with `dask scheduler`, and give the address that it prints."
        ) from error
    with _quiet_once_lost(client), client, warnings.catch_warnings():
        # Rows go inside each job rather than being scattered, so that a lost worker loses no data.
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            client.wait_for_workers(1, PATIENCE_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"The Dask scheduler at {address} has no workers. Start some with `dask worker {address}`."
            ) from error
        yield DaskExecutor(client)


@contextmanager
def _quiet_once_lost(client: Any) -> Iterator[None]:
    """Drop the tracebacks that Dask logs as it tries to reconnect. Our own message says what happened."""

    def is_connected(_: logging.LogRecord) -> bool:
        return bool(client.status == "running")

    logger = logging.getLogger("distributed.client")
    logger.addFilter(is_connected)
    try:
        yield
    finally:
        logger.removeFilter(is_connected)


class DaskExecutor(Executor):
    """A `distributed.Client`, whose jobs fail with an `InputError` if its scheduler is lost."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def submit(self, function: Callable[..., R], /, *args: Any, **kwargs: Any) -> Future[R]:
        if self._client.status != "running":
            raise _lost_scheduler()
        remote = self._client.submit(function, *args, **kwargs, pure=False)
        future: Future[R] = Future()
        future.add_done_callback(lambda _: remote.release())  # Dask stops a job that nobody waits for
        remote.add_done_callback(partial(_pass_on, future))
        return future


def _pass_on(future: Future[Any], remote: Any) -> None:
    with suppress(InvalidStateError):  # it has been cancelled meanwhile
        try:
            result = None if future.cancelled() else remote.result()
        except BaseException as error:  # whatever it is, the caller must not wait for ever
            future.set_exception(error if remote.status == "error" else _lost_scheduler())
        else:
            future.set_result(result)


def _lost_scheduler() -> InputError:
    return InputError(
        "The connection to the Dask scheduler was lost, so the work could not finish. "
        "Start the scheduler and its workers again, and repeat the run."
    )
