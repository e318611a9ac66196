"""Passes over the rows, shared: the models of many solvers are columns of one matrix product."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from array_api_compat import array_namespace, device

from pixelfit.classifiers.task import Task
from pixelfit.linalg.products import thin_product
from pixelfit.linalg.rows import BLOCK_VALUES, blocks, is_mapped, take
from pixelfit.optim.lbfgs import Pausing
from pixelfit.runtime.arrays import Array, Indices, Numbers, to_device
from pixelfit.runtime.threads import serial_blas, stop_if_cancelled, stream_threads

TILE_VALUES = 4 * BLOCK_VALUES  # of X: a tile is still in the last cache when its second product starts
TILE_SCORES = 1 << 16  # of one model: the loss's temporaries stay in a core's own cache
MIN_TILE_ROWS = 256  # with fewer, adding up the tiles' gradients rivals computing them
KEPT_BYTES = 1 << 28  # converted rows are kept between passes up to this size
KEPT_DEVICE_BYTES = 1 << 31
FAR_OFFSET = 8  # deviations from 0 at which a column's mean starts to cost the products a digit
NOT_DENORMAL = 1e-30  # added to gradients, since a product with denormal numbers can be 100 times slower

# (tile's rows, (n, C) scores, (n, all classes) targets) -> weighted (n, C) gradient, and whatever to add up
Terms = Callable[[slice, Array, Array], tuple[Array, list[Array]]]


class Query(NamedTuple):
    """Asks for a pass with the model `x`. The reply is [gradient in the shape of `x`, *sums of `terms`]."""

    x: Array  # (C, D + 1): each class's weights, then its score at the mean row
    terms: Terms


@dataclass(frozen=True)
class Tiles:
    """The rows that a batch of models learns from, in the dtype and on the device of the arithmetic."""

    task: Task
    rows: Indices
    parts: list[slice]  # of `rows`
    labels: Array  # (len(rows),)
    dtype: type[np.floating[Any]]
    mean: Numbers  # (D,)
    subtracts: bool  # whether `mean` is taken from each row, rather than accounted for in the bias
    kept: dict[int, Array] | None

    def array(self, values: Numbers) -> Array:
        return to_device(np.asarray(values, self.dtype), self.task.compute.device)

    def read(self, part: slice) -> Array:
        if self.kept and part.start in self.kept:
            return self.kept[part.start]
        tile = take(self.task.X, self.rows, part)
        if self.subtracts:
            tile = np.subtract(tile, self.mean.astype(np.result_type(tile, self.dtype)))
        unit_stride = tile.itemsize in tile.strides  # which BLAS needs
        tile = self.array(tile if unit_stride else tile.copy())
        if self.kept is not None:
            self.kept[part.start] = tile
        return tile


def cut_tiles(
    task: Task, rows: Indices, mean: Numbers, variances: Numbers, dtype: type[np.floating[Any]]
) -> Tiles:
    """Tiles of `rows`, whose columns have the given moments. Their size does not depend on the threads."""
    count, width = len(rows), task.X.shape[1]
    size = max(MIN_TILE_ROWS, min(TILE_VALUES // width, TILE_SCORES // task.n_classes))
    pieces = -(-count // size)
    if count * (width + 16 * task.n_classes) > BLOCK_VALUES:
        pieces += pieces % 2  # so that two cores finish together
    subtracts = bool((mean**2 > FAR_OFFSET**2 * variances).any())
    # Converting bytes again is quicker than fetching their float copies from memory.
    rereads = is_mapped(task.X) or (task.X.itemsize == 1 and not subtracts)
    limit = KEPT_DEVICE_BYTES if task.compute.device != "cpu" else 0 if rereads else KEPT_BYTES
    return Tiles(
        task,
        rows,
        blocks(count, 1, -(-count // pieces)),
        to_device(task.y[rows], task.compute.device),
        dtype,
        mean.astype(np.result_type(task.X, dtype)).astype(np.float64),  # a value that `read` can subtract
        subtracts,
        kept={} if count * width * np.dtype(dtype).itemsize <= limit else None,
    )


def run_together(tiles: Tiles, solvers: Sequence[Pausing[None]]) -> Iterator[Any]:
    """Run `solvers` to their ends, answering their queries in shared passes. Yields their results."""

    def resume(solver: Pausing[None], reply: list[Array] | None) -> Query | None:
        try:
            item = solver.send(reply)
            while not isinstance(item, Query):
                results.append(item)
                item = next(solver)
        except StopIteration:
            return None
        return item

    replies: Sequence[list[Array] | None] = [None] * len(solvers)
    while solvers:
        results: list[Any] = []
        with serial_blas():
            stop_if_cancelled()
            asked = list(map(resume, solvers, replies))
            solvers = [solver for solver, query in zip(solvers, asked, strict=True) if query]
            replies = answer(tiles, [query for query in asked if query]) if solvers else []
        yield from results


def answer(tiles: Tiles, queries: Sequence[Query]) -> list[list[Array]]:
    """One pass: each tile is read once, scored by every model, and multiplied by their gradients."""
    xp = array_namespace(queries[0].x)
    models = xp.concat([query.x for query in queries])
    ends = np.cumsum([len(query.x) for query in queries]).tolist()
    spans = list(map(slice, [0, *ends], ends))
    offset = tiles.array(tiles.mean * (not tiles.subtracts))
    W = models[:, :-1]
    bias = (models[:, -1] - W @ offset)[:, None]

    def sums(part: slice) -> list[Array]:
        tile = tiles.read(part)
        # Scores are stored class by class, since NumPy reduces slowly along a short, contiguous axis.
        scores = thin_product(W, tile.T)
        scores += bias
        classes = xp.arange(tiles.task.n_classes, device=device(W))
        targets = xp.astype(classes[:, None] == tiles.labels[part], W.dtype).T
        totals: list[Array] = []
        for query, span in zip(queries, spans, strict=True):
            gradient, others = query.terms(part, scores[span].T, targets)
            scores[span] = gradient.T
            totals.append(others)
        scores += NOT_DENORMAL
        return [[thin_product(scores, tile), xp.sum(scores, axis=1)], *totals]

    run = stream_threads if len(tiles.parts) > 1 and tiles.task.compute.device == "cpu" else map
    (dW, db), *totals = reduce(_add, run(sums, tiles.parts))
    gradients = xp.concat([dW - db[:, None] * offset, db[:, None]], axis=1)
    return [[gradients[span], *total] for span, total in zip(spans, totals, strict=True)]


def _add(first: list[Any], second: list[Any]) -> list[Any]:
    return [[a + b for a, b in zip(*pair, strict=True)] for pair in zip(first, second, strict=True)]
