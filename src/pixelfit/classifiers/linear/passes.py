"""Passes over the rows, shared among many solvers.

A solver is a generator. Whenever it needs a loss and gradient, it yields a `Query` and waits. Once every
solver is waiting, their models are stacked, and two matrix products for each tile of rows answer them all.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from array_api_compat import array_namespace

from pixelfit.classifiers.linear.losses import LOSSES, Losses
from pixelfit.classifiers.strays import Strays
from pixelfit.classifiers.task import Task
from pixelfit.linalg.products import thin_product
from pixelfit.linalg.rows import BLOCK_VALUES, blocks, is_mapped, take
from pixelfit.optim.lbfgs import Point, Search
from pixelfit.runtime.arrays import Array, Indices, NumpyArray
from pixelfit.runtime.threads import map_threads, runner_for, serial_blas, stop_if_cancelled

TILE_VALUES = 4 * BLOCK_VALUES  # values of X in a tile: it is still in cache when its second product starts
TILE_SCORES = 1 << 16  # one model's scores in a tile: the loss's temporary arrays stay in a core's own cache
MIN_TILE_ROWS = 256  # with fewer, adding up the tiles' gradients takes as long as computing them
KEPT_BYTES = 1 << 28  # converted rows are kept between passes up to this size
KEPT_DEVICE_BYTES = 1 << 31
FAR_OFFSET = 8  # a column whose mean is this many deviations from 0 loses a digit, unless it is centred
THREADED_MODEL = 8000  # weights; between passes, a smaller model's solver spends most of its time in Python
NOT_DENORMAL = 1e-30  # added to gradients, since a product with denormal numbers can be 100 times slower


class Query(NamedTuple):
    """Asks for a pass with the model `x`.

    `on_tile(rows, scores, targets)` is called for each tile. It returns the weighted gradient in the scores,
    and a list of anything else to be summed over the tiles. The reply is [the gradient in `x`, *those sums].
    A query that needs no gradient gives None for it, and gets 0.
    """

    x: Array  # (C, D + 1): each class's weights, then its score at the mean row
    on_tile: Callable[[slice, Array, Array], tuple[Array | None, list[Array]]]


T = TypeVar("T")
NeedsPasses: TypeAlias = Generator[Query, list[Array], T]  # yields queries, is sent replies, and returns a T


@dataclass(frozen=True)
class Tiles:
    """The rows that a batch of models learns from, in the dtype and on the device of the arithmetic."""

    task: Task
    rows: Indices
    strays: Strays  # of `rows`; they are read as mended
    parts: list[slice]  # of `rows`
    y: Array  # `task.y[rows]`
    dtype: type[np.floating[Any]]
    mean: NumpyArray  # (D,)
    subtracts: bool  # whether `mean` is taken from each row, rather than accounted for in the bias
    kept: dict[int, Array] | None

    @property
    def losses(self) -> Losses:
        return LOSSES[type(self.task.targets)]

    def array(self, values: NumpyArray) -> Array:
        return self.task.compute.put(np.asarray(values, self.dtype))

    def read(self, part: slice) -> Array:
        if self.kept and part.start in self.kept:
            return self.kept[part.start]
        tile = take(self.task.X, self.rows, part)
        if len(self.strays.positions):
            found, mended = self.strays.among(np.arange(part.start, part.stop))
            tile = tile.astype(mended.dtype)
            tile[found] = mended
        if self.subtracts:
            tile = np.subtract(tile, self.mean.astype(np.result_type(tile, self.dtype)))
        unit_stride = tile.itemsize in tile.strides  # which BLAS needs
        tile = self.array(tile if unit_stride else tile.copy())
        if self.kept is not None:
            self.kept[part.start] = tile
        return tile

    @cached_property
    def centred(self) -> NumpyArray:
        """A copy of all the rows, less their mean, for a solver on the CPU that takes them in any order."""
        rows = np.empty((len(self.rows), len(self.mean)), self.dtype)
        for part in self.parts:
            np.subtract(self.read(part), self.offset, out=rows[part])
        return rows

    @cached_property
    def offset(self) -> Array:
        """The mean of the rows as they are read."""
        return self.array(self.mean * (not self.subtracts))


def cut_tiles(
    task: Task,
    rows: Indices,
    strays: Strays,
    mean: NumpyArray,
    variances: NumpyArray,
    dtype: type[np.floating[Any]],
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
    limit = (0 if rereads else KEPT_BYTES) if task.compute.on_cpu else KEPT_DEVICE_BYTES
    return Tiles(
        task,
        rows,
        strays,
        blocks(count, 1, -(-count // pieces)),
        task.compute.put(np.asfortranarray(task.y[rows])),
        dtype,
        mean.astype(np.result_type(task.X, dtype)).astype(np.float64),  # a value that `read` can subtract
        subtracts,
        kept={} if count * width * np.dtype(dtype).itemsize <= limit else None,
    )


def in_passes(search: Search[T], evaluate: Callable[[Array], NeedsPasses[Point]]) -> NeedsPasses[T]:
    """Run an L-BFGS `search` on a function that takes a pass to `evaluate`."""
    try:
        x = next(search)
        while True:
            point = yield from evaluate(x)
            x = search.send(point)
    except StopIteration as end:
        result: T = end.value
        return result


def run_together(tiles: Tiles, solvers: Sequence[NeedsPasses[None]]) -> Iterator[None]:
    """Run `solvers` to their ends. After each shared pass, the caller gets a turn to collect results."""
    large = tiles.task.compute.on_cpu and tiles.task.n_classes * len(tiles.mean) >= THREADED_MODEL
    turns: list[tuple[NeedsPasses[None], Any]] = [(solver, None) for solver in solvers]
    while turns:
        with serial_blas():
            stop_if_cancelled()
            queries = map_threads(_resume, turns) if large else map(_resume, turns)
            waiting = {solver: query for (solver, _), query in zip(turns, queries, strict=True) if query}
            turns = list(zip(waiting, answer(tiles, list(waiting.values())) if waiting else (), strict=True))
        yield


def _resume(turn: tuple[NeedsPasses[None], Any]) -> Query | None:
    """What a solver asks for next, once it has its reply. None if it has ended."""
    solver, reply = turn
    with suppress(StopIteration):
        return solver.send(reply)
    return None


def answer(tiles: Tiles, queries: Sequence[Query]) -> list[list[Array]]:
    """One pass: each tile is read once, scored by every model, and multiplied by their gradients."""
    xp = array_namespace(queries[0].x)
    models = xp.concat([query.x for query in queries])
    ends = np.cumsum([len(query.x) for query in queries]).tolist()
    spans = list(map(slice, [0, *ends], ends))
    W, offset = models[:, :-1], tiles.offset
    bias = (models[:, -1] - W @ offset)[:, None]

    def sums(part: slice) -> list[Array]:
        tile = tiles.read(part)
        scores = thin_product(W, tile.T)  # class by class, as `losses` wants them
        scores += bias
        targets = tiles.losses.targets(tiles.y[part], tiles.task.n_classes, W.dtype)
        totals, wanted = list[Array](), False
        for query, span in zip(queries, spans, strict=True):
            gradient, others = query.on_tile(part, scores[span].T, targets)
            scores[span] = 0 if gradient is None else gradient.T
            wanted |= gradient is not None
            totals.append(others)
        if not wanted:
            return [[0 * W, 0 * bias[:, 0]], *totals]
        scores += NOT_DENORMAL
        return [[thin_product(scores, tile), xp.sum(scores, axis=1)], *totals]

    run = runner_for(len(tiles.parts)) if tiles.task.compute.on_cpu else map
    (dW, db), *totals = reduce(_add, run(sums, tiles.parts))
    gradients = xp.concat([dW - db[:, None] * offset, db[:, None]], axis=1)
    return [[gradients[span], *total] for span, total in zip(spans, totals, strict=True)]


def _add(first: list[Any], second: list[Any]) -> list[Any]:
    return [[a + b for a, b in zip(*pair, strict=True)] for pair in zip(first, second, strict=True)]
