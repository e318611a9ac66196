"""A Dask cluster as an executor."""

import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from pixelfit.runtime.errors import InputError, import_extra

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
    with client, warnings.catch_warnings():
        # Rows go inside each job rather than being scattered, so that a lost worker loses no data.
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            client.wait_for_workers(1, PATIENCE_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"The Dask scheduler at {address} has no workers. Start some with `dask worker {address}`."
            ) from error
        yield client.get_executor(pure=False)
