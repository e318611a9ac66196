"""Searching rows."""

import numpy as np

from pixelfit.linalg.rows import blocks
from pixelfit.neighbors import METRICS
from pixelfit.neighbors.rerank import Best, Chunk, measure_listed, sort_heaps
from pixelfit.neighbors.subset import Subset
from pixelfit.runtime.arrays import Indices, Numbers
from pixelfit.runtime.threads import map_threads


class Index:
    def __init__(self, rows: Subset, metric: str, device: str = "cpu") -> None:
        self.rows, self.metric, self.device = rows, METRICS.index(metric), device

    def search(self, queries: Subset, k: int) -> tuple[Numbers, Indices]:
        best = Best.empty(len(queries), k)
        chunk = Chunk(self.metric, *self.rows.locate(), 0)
        dtype = np.uint8 if self.rows.dtype == queries.dtype == np.uint8 else np.float64
        every = np.arange(len(self.rows))[None]
        map_threads(
            lambda part: measure_listed(chunk, every, queries.cut(part).read(dtype), best.cut(part)),
            blocks(len(queries), 1, 16),
        )
        sort_heaps(best)
        return best.distances, best.indices

    def search_splits(self, splits, k):
        for train, test in splits:
            yield Index(Subset(self.rows.X, train), METRICS[self.metric]).search(Subset(self.rows.X, test), k)
