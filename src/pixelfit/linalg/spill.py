"""An array too large for memory, written a few rows at a time and then read from disk."""

from mmap import ACCESS_READ, mmap
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError


class Spill:
    """Rows of one shape in a temporary file, which is gone once nothing refers to the array."""

    def __init__(self, row_shape: tuple[int, ...], dtype: Any) -> None:
        self._file = TemporaryFile(buffering=0)  # noqa: SIM115
        self._row_shape, self._dtype, self._count = row_shape, np.dtype(dtype), 0

    def append(self, rows: NumpyArray) -> None:
        contents = memoryview(rows.astype(self._dtype, copy=False).tobytes())
        try:
            while contents:
                contents = contents[self._file.write(contents) :]
        except OSError as error:
            self._file.close()
            raise InputError(
                f"Cannot write to the temporary folder: {error.strerror}. "
                "Make room there, or set TMPDIR to another folder."
            ) from error
        self._count += len(rows)

    def finish(self) -> NumpyArray:
        """All the rows, mapped. An `np.memmap` would travel to a worker by a name that nobody can open."""
        with self._file as file:  # the map outlives it
            contents = mmap(file.fileno(), 0, access=ACCESS_READ)
        return np.ndarray((self._count, *self._row_shape), self._dtype, contents)
