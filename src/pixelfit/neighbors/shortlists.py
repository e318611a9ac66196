"""Screening by shortlists, which grow until every row that is left off is provably too far."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pixelfit.linalg.rows import blocks
from pixelfit.neighbors.frame import Frame, row_distance
from pixelfit.neighbors.rerank import Best, Chunk, measure_listed
from pixelfit.neighbors.subset import Subset
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.threads import stop_if_cancelled

# From Q queries and a length M: (Q, M) rows, and (Q,) bounds on the distance to every other row's point.
Shortlister: TypeAlias = Callable[[Subset, int], tuple[Indices, NumpyArray]]

SPARE, GROWTH = 2, 4  # a list starts this much longer than k, and grows this many times longer


@dataclass(frozen=True)
class ShortlistScreen:
    frame: Frame
    shortlist: Shortlister
    count: int  # the rows that a list can hold

    def __call__(self, chunk: Chunk, queries: Subset, best: Best) -> int:
        pending, length, measured = np.arange(len(queries)), best.distances.shape[1] + SPARE, 0
        while len(pending):
            length = min(length, self.count)
            parts = blocks(len(pending), length)
            measured += len(pending) * length
            pending = np.concatenate([self._try(chunk, queries, best, pending[p], length) for p in parts])
            length *= GROWTH
        return measured

    def _try(self, chunk: Chunk, queries: Subset, best: Best, pending: Indices, length: int) -> Indices:
        """Settle what lists of this length can, and return the other queries."""
        stop_if_cancelled()
        asked, trial = queries.cut(pending), best.cut(pending)
        listed, bounds = self.shortlist(asked, length)
        measure_listed(chunk.rows, np.ascontiguousarray(listed, np.intp), chunk.read(asked), trial)
        with np.errstate(over="ignore"):
            beyond = row_distance(self.frame, np.maximum(bounds, 0, dtype=np.float64))
        settled = (beyond > trial.distances[:, 0]) | (length == self.count)
        best.distances[pending[settled]], best.indices[pending[settled]] = trial.cut(settled)
        return np.asarray(pending[~settled])
