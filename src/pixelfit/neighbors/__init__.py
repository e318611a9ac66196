"""Exact nearest neighbours: a screen rules rows out by a lower bound, and one re-rank measures the rest."""

from pixelfit.neighbors.subset import Subset
from pixelfit.runtime.arrays import Indices, NumpyArray

METRICS = ("euclidean", "manhattan", "cosine")


def nearest(
    rows: NumpyArray, queries: NumpyArray, k: int, metric: str = "euclidean", device: str = "cpu"
) -> tuple[NumpyArray, Indices]:
    """The (Q, k) float64 distances and row numbers of each query's neighbours, nearest first.

    `rows` (N, D) and `queries` (Q, D) are finite. Equal distances go to the earlier row.
    """
    from pixelfit.neighbors.index import Index  # loads Numba

    return Index(Subset(rows), metric, device).search(Subset(queries), k)
