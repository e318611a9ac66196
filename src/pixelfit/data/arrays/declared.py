"""Arrays whose size a header declares. No header is believed until the file bears it out."""

import math
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np

from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError

MAX_UNPACKED_BYTES = 32 << 30  # three times ImageNet as 2,048 float32 features
MAX_DEFLATE_RATIO = 1032  # the most that gzip and zip can expand
_CHUNK_BYTES = 1 << 22


@dataclass(frozen=True)
class Declared:
    """What a header says of the array that follows it."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    order: Literal["C", "F"] = "C"

    @property
    def size(self) -> int:
        """In bytes."""
        return math.prod(self.shape) * self.dtype.itemsize

    def mapped(self, path: Path, offset: int) -> NumpyArray:
        """The array, left in its file."""
        self._check(path.stat().st_size - offset)
        return np.memmap(path, self.dtype, "r", offset, self.shape, self.order)

    def unpacked(self, stream: IO[bytes] | BufferedIOBase, at_most: int) -> NumpyArray:
        """The array, read from the rest of a stream that cannot be longer than `at_most` bytes."""
        self._check(at_most)
        if self.size > MAX_UNPACKED_BYTES:
            raise InputError(
                f"An array of shape {self.shape} unpacks to {self.size / 2**30:,.0f} GiB, and the limit is "
                f"{MAX_UNPACKED_BYTES >> 30} GiB. Save it as .npy or .safetensors, which are read in place."
            )
        contents = bytearray()  # grows only as fast as real data arrives
        while len(contents) <= self.size and (chunk := stream.read(_CHUNK_BYTES)):
            contents += chunk
        self._check(len(contents))
        if len(contents) > self.size:
            raise InputError(f"There is more data than the declared shape {self.shape}: the file is damaged.")
        return np.frombuffer(contents, self.dtype).reshape(self.shape, order=self.order)

    def _check(self, available: int) -> None:
        if self.size == 0 or min(self.shape, default=0) < 0:
            raise InputError(f"The array is empty: its shape is {self.shape}. Expected at least one row.")
        if self.size > available:
            raise InputError(
                f"The header declares an array of shape {self.shape}, {self.size:,} bytes, which is more "
                "than the file holds. It is damaged or cut off: copy or download it again."
            )
