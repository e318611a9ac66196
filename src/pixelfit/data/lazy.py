"""Sequences that make each element when it is asked for, so that a million of them cost little."""

import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pixelfit.linalg.rows import gather
from pixelfit.runtime.arrays import Indices

T = TypeVar("T")


class Lazy(Sequence[T]):
    """Indexed by a slice or an array of rows, it stays lazy. Pickled, it becomes a list."""

    def __init__(self, keys: Any) -> None:
        self.keys = keys

    def make(self, key: Any) -> T:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, np.ndarray):
            return type(self)([self.keys[row] for row in index.tolist()])
        return type(self)(self.keys[index]) if isinstance(index, slice) else self.make(self.keys[index])

    def __iter__(self) -> Iterator[T]:
        return map(self.make, self.keys)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lazy | list | tuple) and list(self) == list(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def __repr__(self) -> str:
        return f"<{len(self):,} {type(self).__name__}>"


class RowNumbers(Lazy[str]):
    """The items of an array."""

    def make(self, key: int) -> str:
        return str(key)


class Spool:
    """A temporary file of encoded images, which is gone once nothing refers to it."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def write(self, contents: bytes) -> "Span":
        with self._lock:
            return Span(self, self._file.seek(0, 2), self._file.write(contents))

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


class Span(NamedTuple):
    """Where one image lies in a spool."""

    spool: Spool
    start: int
    size: int


class SpooledImages(Lazy[Any]):
    """Encoded images, of which those in a spool stay there until they are needed."""

    def make(self, key: Any) -> Any:
        return key.spool.read(key.start, key.size) if isinstance(key, Span) else key


def pick(values: Any, rows: Indices) -> Any:
    """`values` at `rows`, or None of None. A run of rows is a view, and a large mapped file stays on disk."""
    if values is None:
        return None
    if len(rows) and (np.diff(rows) == 1).all():
        return values[int(rows[0]) : int(rows[-1]) + 1]
    if isinstance(values, np.ndarray):
        return gather(values, np.asarray(rows))
    return values[np.asarray(rows)] if isinstance(values, Lazy) else [values[row] for row in rows]
