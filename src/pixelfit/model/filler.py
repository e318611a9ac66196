"""Blank cells, and codes such as −9999, as missing values."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from pixelfit.linalg.rows import blocks
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.stored import Stored

if TYPE_CHECKING:
    from pixelfit.runtime.graph import Graph

UNBOUNDED = float(np.finfo(np.float32).max)
SAMPLE_VALUES, FEWEST_ROWS = 1 << 21, 1024  # enough to place each column's median and its ordinary range
MOST_CODES = 3  # at each end of a column, as in −9999, −999 and −99
# A code lies this many times a column's ordinary range beyond it, and is a whole number of two digits or
# more.
CODE_DISTANCE, SMALLEST_CODE = 10, 98
ABSURD_DISTANCE = 1e4  # so far out, any value is taken for a slip


@dataclass(frozen=True, eq=False)
class Filler:
    """Puts a column's median in place of a missing value, and adds columns that say where it did so."""

    low: NumpyArray  # (D,) a value outside these bounds is missing
    high: NumpyArray
    medians: NumpyArray  # (D,)
    marked: Indices  # (M,) the columns that had missing values in training

    def __call__(self, X: NumpyArray) -> NumpyArray:
        """(N, D) rows as (N, D + M): their values, then 1 for each marked column whose value was missing."""
        present = (self.low <= X) & (self.high >= X)  # NaN is neither
        if present.all() and not len(self.marked):
            return X
        dtype = np.result_type(X, np.float32)
        return np.hstack(
            [np.where(present, X, self.medians.astype(dtype)), ~present[:, self.marked]], dtype=dtype
        )

    def stored(self) -> Stored:
        arrays = {f"filler.{name}": getattr(self, name) for name in ("low", "high", "medians")}
        return Stored({"marked": self.marked.tolist()}, arrays)

    @classmethod
    def restore(cls, stored: Stored, width: int) -> Self:
        low, high, medians = (stored.array(f"filler.{name}", (width,)) for name in ("low", "high", "medians"))
        return cls(low, high, medians, np.arange(width)[np.array(stored.header["marked"], np.intp)])

    def graph(self, g: "Graph", row: str) -> str:
        """From a (1, D) row to (1, D + M) float64."""
        row = g.cast(row, np.float64)
        present = g("And", g("GreaterOrEqual", row, self.low), g("LessOrEqual", row, self.high))
        marks = g("Gather", g.cast(g("Not", present), np.float64), self.marked.astype(np.int64), axis=1)
        return g("Concat", g("Where", present, row, self.medians), marks, axis=1)


def fit_filler(X: NumpyArray, rows: Indices) -> Filler:
    """The filler that `X[rows]` call for. Unless they hold a code, no value is taken for one later."""
    size = max(FEWEST_ROWS, SAMPLE_VALUES // X.shape[1])
    sample = X[np.sort(np.random.default_rng(0).permutation(rows)[:size])].astype(np.float64)
    least, most, medians = np.transpose([_ordinary(column[~np.isnan(column)]) for column in sample.T])
    low, high = least - CODE_DISTANCE * (most - least), most + CODE_DISTANCE * (most - least)
    blank, coded = np.zeros((2, X.shape[1]), bool)
    for part in blocks(len(rows), X.shape[1]):
        block = X[rows[part]]
        blank |= np.isnan(block).any(axis=0)
        row, column = np.nonzero((block < low) | (block > high))
        coded[column[_is_code(block[row, column].astype(np.float64), least[column], most[column])]] = True
    if not coded.any():
        low, high = np.full((2, len(low)), [[-UNBOUNDED], [UNBOUNDED]])
    return Filler(low, high, medians, np.flatnonzero(blank | coded))


def _is_code(values: NumpyArray, least: NumpyArray | float, most: NumpyArray | float) -> NumpyArray:
    """Whether `values` stand for none, in a column whose ordinary ones run from `least` to `most`."""
    looks_like_one = (np.abs(values) >= SMALLEST_CODE) & (values == np.round(values))
    distance = np.maximum(least - values, values - most)
    return np.asarray(distance > np.where(looks_like_one, CODE_DISTANCE, ABSURD_DISTANCE) * (most - least))


def _ordinary(values: NumpyArray) -> tuple[float, float, float]:
    """The least, the greatest and the median of a column's values, once any codes are set aside."""
    distinct = np.unique(values)
    if len(distinct) < 2:
        return -UNBOUNDED, UNBOUNDED, float(distinct.sum())
    # Start from the tightest run of values that leaves out the few that could be codes, and take in the rest
    # that lie near enough. Each that is taken in widens the range, and so may bring in another.
    count = max(len(distinct) - 2 * MOST_CODES, (len(distinct) + 1) // 2, 2)
    first = int((distinct[count - 1 :] - distinct[: len(distinct) - count + 1]).argmin())
    least, most = distinct[first], distinct[first + count - 1]
    others = np.r_[distinct[:first], distinct[first + count :]]
    while not (codes := _is_code(others, least, most)).all():
        least, most = min(least, others[~codes].min()), max(most, others[~codes].max())
        others = others[codes]
    return least, most, float(np.median(values[(values >= least) & (values <= most)]))
