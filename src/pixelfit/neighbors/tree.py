"""Shortlists from SciPy's k-d tree, for rows of a few columns."""

import numpy as np

from pixelfit.neighbors.distances import MANHATTAN
from pixelfit.neighbors.frame import ROUNDING, Frame
from pixelfit.neighbors.shortlists import ShortlistScreen
from pixelfit.neighbors.subset import Subset
from pixelfit.runtime.arrays import Indices, NumpyArray

SAMPLE_ROWS = 1024
# If fewer of the sample than this are distinct, listing all the copies would cost more than dropping them.
DISTINCT_SHARE = 0.9


def tree_screen(frame: Frame, k: int, rows: Subset) -> ShortlistScreen:
    """A screen for at most `k` neighbours."""
    from scipy.spatial import KDTree

    sample = rows.sample(SAMPLE_ROWS).read()
    repetitive = len(_first_copies(sample, 1)) < DISTINCT_SHARE * len(sample)
    kept = _first_copies(rows.read(), k) if repetitive else np.arange(len(rows))
    tree = KDTree(frame.points(rows.cut(kept)), balanced_tree=False, compact_nodes=False)
    power = 1 if frame.metric == MANHATTAN else 2

    def shortlist(queries: Subset, length: int) -> tuple[Indices, NumpyArray]:
        points = frame.points(queries)
        distances, listed = tree.query(points, np.arange(1, length + 1), p=power)
        # A row's point is no longer than the query's plus their distance, so this covers its rounding too.
        slack = 2 * frame.slack(np.linalg.norm(points, power, axis=1))
        return kept[listed], (1 - ROUNDING) * distances[:, -1] - slack

    return ShortlistScreen(frame, shortlist, len(kept))


def _first_copies(rows: NumpyArray, count: int) -> Indices:
    """The first `count` copies of each distinct row. Later ones lose every tie to these."""
    order = np.lexsort(rows.T)
    ordered = rows[order]
    surplus = np.zeros(len(rows), bool)
    surplus[count:] = (ordered[count:] == ordered[:-count]).all(axis=1)
    return order[~surplus]
