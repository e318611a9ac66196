"""The one re-rank: measure candidates exactly, and keep each query's k best by distance, then by row."""

from typing import NamedTuple

import numpy as np

from pixelfit.neighbors.distances import distance
from pixelfit.neighbors.lanes import prefetch
from pixelfit.neighbors.subset import Subset
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.jit import borrowed, loop, step

CACHE_LINE = 64
FETCHED_BYTES = 4096  # beyond a page, the CPU's own prefetching has caught up


class Best(NamedTuple):
    """For each query, a heap of its k nearest rows so far, with the farthest in column 0."""

    distances: NumpyArray  # (Q, k)
    indices: Indices  # (Q, k)

    @classmethod
    def empty(cls, count: int, k: int) -> "Best":
        return cls(np.full((count, k), np.inf), np.full((count, k), np.iinfo(np.intp).max))

    def cut(self, part: slice | Indices) -> "Best":
        return Best(self.distances[part], self.indices[part])


class Rows(NamedTuple):
    """Consecutive rows of an index. The n-th is `matrix[places[n]]`, and is reported as `first + n`."""

    metric: int
    matrix: NumpyArray
    places: Indices
    first: int


class Chunk(NamedTuple):
    """What a screen is asked to search."""

    rows: Rows
    allowed: NumpyArray | None = None  # a flag for each row, if some may not be neighbours

    def read(self, queries: Subset) -> NumpyArray:
        """The queries as bytes if the rows are too, so that sums are of integers; otherwise as float64."""
        return queries.read(np.uint8 if self.rows.matrix.dtype == queries.dtype == np.uint8 else np.float64)


@step
def _replace_farthest(best: Best, q: int, size: int, found: float, index: int) -> None:
    """Put a row at the top of the heap in the first `size` columns, and let it sink to its place."""
    distances, indices = best
    parent = 0
    while 2 * parent + 1 < size:
        child = 2 * parent + 1
        if child + 1 < size:
            child += _after(
                distances[q, child + 1], indices[q, child + 1], distances[q, child], indices[q, child]
            )
        if not _after(distances[q, child], indices[q, child], found, index):
            break
        distances[q, parent], indices[q, parent] = distances[q, child], indices[q, child]
        parent = child
    distances[q, parent], indices[q, parent] = found, index


@step
def _after(found: float, index: int, other: float, other_index: int) -> bool:
    return (found > other) | ((found == other) & (index > other_index))


@step
def fetch(rows: Rows, n: int) -> None:
    """Have the n-th row on its way from memory while another is measured."""
    size = rows.matrix.itemsize
    for column in range(0, min(rows.matrix.shape[1], FETCHED_BYTES // size), CACHE_LINE // size):
        prefetch(rows.matrix, rows.places[n], column)


@step
def measure(rows: Rows, n: int, queries: NumpyArray, q: int, best: Best) -> None:
    """Keep the n-th row if it is among the nearest to query `q` so far."""
    found = distance(rows.metric, rows.matrix, rows.places[n], queries, q)
    if _after(best.distances[q, 0], best.indices[q, 0], found, rows.first + n):
        _replace_farthest(best, q, best.distances.shape[1], found, rows.first + n)


@step
def borrow(rows: Rows, queries: NumpyArray, best: Best) -> tuple[Rows, NumpyArray, Best]:
    """The arguments of `measure`, made cheap to pass."""
    rows = Rows(rows.metric, borrowed(rows.matrix), borrowed(rows.places), rows.first)
    return rows, borrowed(queries), Best(borrowed(best.distances), borrowed(best.indices))


@loop
def measure_listed(rows: Rows, candidates: Indices, queries: NumpyArray, best: Best) -> None:
    """Measure each query's own `candidates` (Q, M), or the same (1, M) for all."""
    rows, queries, best = borrow(rows, queries, best)
    for column in range(candidates.shape[1]):
        for q in range(len(queries)):
            measure(rows, candidates[min(q, len(candidates) - 1), column], queries, q, best)


@loop
def sort_heaps(best: Best) -> None:
    """Turn each heap into a list, nearest first."""
    distances, indices = best
    for q in range(len(distances)):
        for last in range(distances.shape[1] - 1, 0, -1):
            found, index = distances[q, last], indices[q, last]
            distances[q, last], indices[q, last] = distances[q, 0], indices[q, 0]
            _replace_farthest(best, q, last, found, index)


def measure_all(chunk: Chunk, queries: Subset, best: Best) -> int:
    """The screen that rules nothing out."""
    listed = np.arange(len(chunk.rows.places)) if chunk.allowed is None else np.flatnonzero(chunk.allowed)
    measure_listed(chunk.rows, listed[None], chunk.read(queries), best)
    return len(listed) * len(queries)
