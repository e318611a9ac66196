"""The one re-rank: measure candidates exactly, and keep each query's k best by distance, then by row."""

from typing import NamedTuple

import numpy as np

from pixelfit.neighbors.distances import distance
from pixelfit.runtime.arrays import Indices, Numbers
from pixelfit.runtime.jit import kernel


class Best(NamedTuple):
    """For each query, a heap of its k nearest rows so far, with the farthest in column 0."""

    distances: Numbers  # (Q, k)
    indices: Indices  # (Q, k)

    @classmethod
    def empty(cls, count: int, k: int) -> "Best":
        return cls(np.full((count, k), np.inf), np.full((count, k), np.iinfo(np.intp).max))

    def cut(self, part: slice | Indices) -> "Best":
        return Best(self.distances[part], self.indices[part])


class Chunk(NamedTuple):
    """Consecutive rows of an index. The n-th is `rows[places[n]]`, and is reported as `first + n`."""

    metric: int
    rows: Numbers
    places: Indices
    first: int


@kernel()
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


@kernel(inline="always")
def _after(found: float, index: int, other: float, other_index: int) -> bool:
    return (found > other) | ((found == other) & (index > other_index))


@kernel(inline="always")
def measure(chunk: Chunk, n: int, queries: Numbers, q: int, best: Best) -> None:
    """Keep the chunk's n-th row if it is among the nearest to query `q` so far."""
    found = distance(chunk.metric, chunk.rows, chunk.places[n], queries, q)
    if _after(best.distances[q, 0], best.indices[q, 0], found, chunk.first + n):
        _replace_farthest(best, q, best.distances.shape[1], found, chunk.first + n)


@kernel()
def measure_listed(chunk: Chunk, candidates: Indices, queries: Numbers, best: Best) -> None:
    """Measure each query's own `candidates` (Q, M), or the same (1, M) for all."""
    for column in range(candidates.shape[1]):
        for q in range(len(queries)):
            measure(chunk, candidates[min(q, len(candidates) - 1), column], queries, q, best)


@kernel()
def sort_heaps(best: Best) -> None:
    """Turn each heap into a list, nearest first."""
    distances, indices = best
    for q in range(len(distances)):
        for last in range(distances.shape[1] - 1, 0, -1):
            found, index = distances[q, last], indices[q, last]
            distances[q, last], indices[q, last] = distances[q, 0], indices[q, 0]
            _replace_farthest(best, q, last, found, index)
