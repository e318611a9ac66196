"""Ways to look at a table of features. Whatever a view fits, it fits on a fold's training rows alone."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.fft import dct

from pixelfit.classifiers.projection import Projection, standardize, within_class_whitening
from pixelfit.data.feature_table import Block
from pixelfit.features.extractor import Extractor, Vectors
from pixelfit.linalg.rows import blocks, moments
from pixelfit.linalg.spectrum import principal_axes
from pixelfit.model.filler import Filler, fit_filler
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.threads import map_threads, serial_blas
from pixelfit.targets import Targets

# Of a backbone's 4,608 columns, this many principal components lost nothing on photos or satellite tiles,
# and make every family several times as quick.
COMPONENTS = 512
# Light, viewpoint and background vary within a class. Shrinking those directions so much gave the best
# probabilities in cross-validation on leaves, cartons and satellite tiles. It needs a few rows of each class.
WHITENING, FLOOR, ROWS_A_CLASS = 0.5, 1.0, 3
UNLIKE_UNITS = 4  # a ratio between columns' deviations at which standardising them is worth a try
SAMPLE_ROWS = 4096  # enough to place each column's mean and deviation


@dataclass(frozen=True)
class View:
    """A block of the table, some of its columns or its tokens, and how they are scaled."""

    block: str
    name: str = ""  # where a block has several views
    columns: int | None = None  # how many of the leading ones; None is all, with the marks of missing values
    tokens: bool = False
    fills: bool = False  # whether values are missing
    standardised: bool = False
    components: int | None = None  # the principal ones that are kept once standardised, and then whitened

    def __str__(self) -> str:
        return f"{self.block} ({self.name})" if self.name else self.block

    @property
    def is_fitted(self) -> bool:
        """Whether it differs from fold to fold. If not, all the folds can share their work."""
        return self.fills or self.standardised

    def fit(self, block: Block, targets: Targets, rows: Indices) -> "FittedView":
        """This view of all of `block`, as `rows` call for."""
        if self.tokens:
            assert block.tokens is not None
            return FittedView(block.tokens, None)
        X = (fit_filler(block.rows, rows)(block.rows) if self.fills else block.rows)[:, : self.columns]
        if not self.standardised:
            return FittedView(X, X.shape[1])
        sample = np.sort(np.random.default_rng(0).permutation(rows)[:SAMPLE_ROWS])
        projection = standardize(X, rows, sample)
        if not self.components:
            return FittedView(projection.of_rows(X, np.arange(len(X))), X.shape[1], projection)
        scale = np.divide(1, projection.gain, out=np.full(X.shape[1], np.inf), where=projection.gain > 0)
        axes = np.ascontiguousarray(
            principal_axes(X, min(self.components, len(rows)), rows, scale).axes, np.float32
        )
        Z = replace(projection, axes=axes).of_rows(X, np.arange(len(X)))
        with serial_blas():
            turn = _even_turn(Z.shape[1])
            if len(sample) >= ROWS_A_CLASS * targets.n_classes:
                turn = within_class_whitening(Z[sample], targets.take(sample), WHITENING, FLOOR) @ turn
            projection = replace(projection, axes=axes @ turn)
        map_threads(lambda part: np.copyto(Z[part], Z[part] @ turn), blocks(*Z.shape))
        return FittedView(Z, X.shape[1], projection)


@dataclass(frozen=True, eq=False)
class FittedView:
    """What a family is given, and how to make the same of new items."""

    X: NumpyArray
    columns: int | None  # None for tokens
    projection: Projection | None = None


def views_of(name: str, block: Block, extractor: Extractor) -> tuple[list[View], Filler | None]:
    """The views that are worth comparing and, for vectors that no extractor made, their filler."""
    width = block.rows.shape[1]
    if not isinstance(extractor, Vectors):
        views = [View(name)]
        if extractor.first_columns < width:
            every = View(name, "all blocks", standardised=True, components=COMPONENTS)
            views = [View(name, "last block", extractor.first_columns), every]
        return views + [View(name, "patch tokens", tokens=True)] * (block.tokens is not None), None

    filler = fit_filler(block.rows, np.arange(len(block.rows)))
    fills = bool(len(filler.marked))
    views = [View(name, "", width, fills=fills)]
    sample = filler(block.rows[:: -(-len(block.rows) // SAMPLE_ROWS)])[:, :width]
    deviations = np.sqrt(moments(sample)[1])
    varied = deviations[deviations > 0]
    if len(varied) and varied.max() > UNLIKE_UNITS * np.quantile(varied, 0.1, method="lower"):
        views.append(replace(views[0], name="standardised", standardised=True))
    if fills:  # that a value is missing may itself tell the class
        views.append(View(name, "standardised, with gaps marked", fills=True, standardised=True))
    return views, filler if fills or block.headings else None


def _even_turn(width: int) -> NumpyArray:
    """A rotation that spreads each component over all the columns.

    The net scales every column to one size, which would otherwise make the faintest component as loud as any.
    """
    return np.asarray(dct(np.eye(width, dtype=np.float32), norm="ortho"))
