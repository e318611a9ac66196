"""A search: chunks of rows, one after another, against tiles of queries on the threads."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from math import ceil

import numpy as np

from pixelfit.linalg.rows import blocks
from pixelfit.neighbors import METRICS
from pixelfit.neighbors.distances import COSINE
from pixelfit.neighbors.rerank import Best, Chunk, Rows, sort_heaps
from pixelfit.neighbors.routes import MASKING_ROUTES, Route, Screen, choose_routes, open_route
from pixelfit.neighbors.subset import Subset
from pixelfit.runtime.arrays import Indices, NumpyArray, check_device
from pixelfit.runtime.errors import InputError, check_choice
from pixelfit.runtime.jobs import run_jobs
from pixelfit.runtime.progress import progress_bar
from pixelfit.runtime.text import counted
from pixelfit.runtime.threads import map_threads, thread_count

KEPT_BYTES = 1 << 28  # of screens, between searches; the rest are built again
COPIED_BYTES = 1 << 28  # of rows at once, where the kernels cannot read them in place
TILE_VALUES = 1 << 21  # of queries or of their neighbours
TRIAL_QUERIES = 8
# Measuring a row from memory costs about this many times what a looser screen saves on a pair.
MEASURE_COST = 24
JOB_QUERIES, MOST_JOBS = 1024, 8  # each job builds its own screens, so there are a few big ones


@dataclass(frozen=True)
class _Plan:
    """A route, what it was chosen among and for, and the screens built so far, by their first row."""

    names: tuple[str, ...]
    k: int
    route: Route
    screens: dict[int, Screen] = field(default_factory=dict)


class Index:
    """Rows to search. Screens are built once enough queries have come to pay for them, and then kept."""

    def __init__(self, rows: Subset, metric: str = "euclidean", device: str = "cpu") -> None:
        check_choice("metric", metric, METRICS)
        check_device(device)
        self._rows, self._metric, self._device = rows, METRICS.index(metric), device
        self._asked = 0
        self._plan: _Plan | None = None

    def search(self, queries: Subset, k: int, executor: Executor | None = None) -> Best:
        """The (Q, k) distances and row numbers of each query's neighbours, nearest first."""
        _check_k(k, len(self._rows))
        if queries.width != self._rows.width:
            raise InputError(
                f"The queries have {counted(queries.width, 'column')}, "
                f"but the training rows have {self._rows.width:,}. Give both the same features."
            )
        if executor is not None and len(queries) > 0:
            parts = _even_parts(len(queries), min(MOST_JOBS, ceil(len(queries) / JOB_QUERIES)))
            jobs = [(self._for_rows(self._rows), queries.cut(part), k) for part in parts]
            return Best(*map(np.concatenate, zip(*run_jobs(executor, _run_job, jobs), strict=True)))
        self._asked += len(queries)
        return self._search(queries, k)

    def search_splits(
        self, splits: Sequence[tuple[Indices, Indices]], k: int, executor: Executor | None = None
    ) -> Iterator[Best]:
        """For each (train, test), the neighbours of the test rows, as places in `train`."""
        rows = self._rows
        # One screen of all the rows serves each split that keeps most of them, in their order.
        shares = [2 * len(train) >= len(rows) and (np.diff(train) > 0).all() for train, _ in splits]
        self._asked += sum(len(test) for (_, test), shared in zip(splits, shares, strict=True) if shared)
        shortlists = not set(self._route_names(k)) <= MASKING_ROUTES
        for (train, test), shared in zip(splits, shares, strict=True):
            if shared and not shortlists and executor is None:
                _check_k(k, len(train))
                allowed = np.zeros(len(rows), bool)
                allowed[train] = True
                distances, indices = self._search(rows.cut(test), k, allowed)
                yield Best(distances, (np.cumsum(allowed) - 1)[indices])
            else:
                yield self._for_rows(rows.cut(train)).search(rows.cut(test), k, executor)

    def _for_rows(self, rows: Subset) -> "Index":
        """An index like this one, with no screens yet."""
        return Index(rows, METRICS[self._metric], self._device)

    def _route_names(self, k: int) -> tuple[str, ...]:
        """The CPU has several routes to choose from. Any other device is a route of its own."""
        on_cpu = self._device == "cpu"
        return choose_routes(self._rows, self._metric, self._asked, k) if on_cpu else (self._device,)

    def _search(self, queries: Subset, k: int, allowed: NumpyArray | None = None) -> Best:
        best = Best.empty(len(queries), k)
        if not len(queries):
            return best
        if self._metric == COSINE and (blank := queries.blank()).any():  # every row ties with every other
            best.distances[blank] = 1
            best.indices[blank] = np.arange(k) if allowed is None else np.flatnonzero(allowed)[:k]
            others = np.flatnonzero(~blank)
            best.distances[others], best.indices[others] = self._search(queries.cut(others), k, allowed)
            return best
        plan = self._plan = self._choose_plan(queries, k)
        with progress_bar("Finding neighbours", len(self._rows) * len(queries)) as advance:
            for part in self._chunks(plan.route):
                chunk, screen = self._open_chunk(plan, part, allowed)
                count = part.stop - part.start

                def sift(
                    tile: slice, chunk: Chunk = chunk, screen: Screen = screen, count: int = count
                ) -> None:
                    screen(chunk, queries.cut(tile), best.cut(tile))
                    advance(count * (tile.stop - tile.start))

                map_threads(sift, _tiles(queries, k, plan.route.tile_pairs // count))
                del chunk, screen, sift  # before the next ones are built
        map_threads(lambda part: sort_heaps(best.cut(part)), blocks(len(queries), k, 1 << 16))
        return best

    def _choose_plan(self, queries: Subset, k: int) -> _Plan:
        """The first route that, on a few of the queries, leaves few enough rows to measure."""
        names = self._route_names(k)
        if self._plan is not None and self._plan.names == names and k <= self._plan.k:
            return self._plan
        for name in names:
            route = open_route(name, self._rows, self._metric, k)
            if route is None:
                continue
            plan = _Plan(names, k, route)
            if name == names[-1]:
                break
            first, trial = self._chunks(route)[0], queries.sample(TRIAL_QUERIES)
            chunk, screen = self._open_chunk(plan, first)
            measured = screen(chunk, trial, Best.empty(len(trial), k))
            if MEASURE_COST * (measured / len(trial) - 2 * k) < first.stop:
                break
        return plan

    def _chunks(self, route: Route) -> list[slice]:
        size = route.chunk_rows
        if not self._rows.readable:
            size = min(size, COPIED_BYTES // (self._rows.width * np.dtype(self._rows.dtype).itemsize) + 1)
        return _even_parts(len(self._rows), ceil(len(self._rows) / size))

    def _open_chunk(
        self, plan: _Plan, part: slice, allowed: NumpyArray | None = None
    ) -> tuple[Chunk, Screen]:
        matrix, places = self._rows.cut(part).locate()
        screen = plan.screens.get(part.start) or plan.route.build(Subset(matrix, places))
        if part.stop * plan.route.row_bytes <= KEPT_BYTES:
            plan.screens[part.start] = screen
        rows = Rows(self._metric, matrix, places, part.start)
        return Chunk(rows, None if allowed is None else allowed[part]), screen


def _run_job(job: tuple[Index, Subset, int]) -> Best:
    index, queries, k = job
    return index.search(queries, k)


def _check_k(k: int, count: int) -> None:
    if not 1 <= k <= count:
        raise InputError(
            f"n_neighbors is {k}, and there are {counted(count, 'training row')} (n_samples = {count}). "
            "It must be at least 1, and no more than the rows."
        )


def _tiles(queries: Subset, k: int, size: int) -> list[slice]:
    """Tiles of at most `size` queries: a single one, or the same number for each thread."""
    count = ceil(len(queries) / max(1, min(size, TILE_VALUES // max(queries.width, 16 * k))))
    return _even_parts(len(queries), count + -count % thread_count())


def _even_parts(length: int, count: int) -> list[slice]:
    return blocks(length, 1, ceil(length / count))
