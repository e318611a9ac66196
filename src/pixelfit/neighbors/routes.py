"""Which screen to use. Every route gives the same answer, so the choice is one of speed alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from pixelfit.neighbors.absolute import fit_absolute
from pixelfit.neighbors.bounds import BoundScreen, Sketch
from pixelfit.neighbors.device import device_screen
from pixelfit.neighbors.distances import MANHATTAN
from pixelfit.neighbors.frame import fit_frame
from pixelfit.neighbors.int8 import MOST_COLUMNS
from pixelfit.neighbors.products import ByteSketch, FloatSketch, fit_projected_sketch
from pixelfit.neighbors.rerank import Best, Chunk, measure_all
from pixelfit.neighbors.subset import Subset
from pixelfit.neighbors.tree import tree_screen

# Brings some queries' best rows up to date with a chunk's, and returns the count of pairs that it measured.
Screen: TypeAlias = Callable[[Chunk, Subset, Best], int]

# The routes that can leave out the rows which `Chunk.allowed` does not flag. Those with shortlists cannot.
MASKING_ROUTES = {"brute", "float", "bytes", "projected", "grouped", "absolute"}

# Break-even points, measured on two cores from 4 to 20,000 columns.
SMALL_WORK = 1 << 25  # pairs × columns that brute force ends in the time that any screen takes to start
PAIR_COLUMNS = 64  # what a pair costs brute force beside its columns
FEW_QUERIES = 24  # building a screen costs this many passes of brute force over floats
BYTE_SPEED = 4  # and brute force over bytes is this much faster
INT8_QUERIES = 256  # rounding and packing the rows costs what int8 saves on this many queries
TREE_LEAF = 16  # a k-d tree prunes once it has a leaf this size on each side of every column
NARROW = 256  # the columns of a reduced sketch; with more, comparing costs more than measuring saves
REDUCED_QUERIES, REDUCED_ROWS = 2048, 8192  # finding the reduction pays from about here

CHUNK_ROWS = 1 << 16  # one query's bounds stay in the second-level cache
PRODUCT_ROWS = 1 << 14  # a matrix product runs at its full speed only with many queries in a tile
CHUNK_BYTES = 1 << 25  # of codes, which are copied a few times on their way into a screen
SESSION_COPIES = 3  # of its weights, that a session of ONNX Runtime holds on to


@dataclass(frozen=True)
class Route:
    build: Callable[[Subset], Screen]  # for one chunk
    chunk_rows: int
    row_bytes: int  # what a built screen holds for each row
    tile_pairs: int = 1 << 21  # 8 MB of bounds, which stay in the last-level cache


def choose_routes(rows: Subset, metric: int, queries: int, k: int) -> tuple[str, ...]:
    """The routes worth a trial, fastest first. Each later one has tighter bounds."""
    count, width = len(rows), rows.width
    few = FEW_QUERIES * (BYTE_SPEED if rows.dtype == np.uint8 and width > PAIR_COLUMNS else 1)
    if (
        queries <= few
        or count <= max(4 * k, PAIR_COLUMNS)
        or count * queries * (width + PAIR_COLUMNS) < SMALL_WORK
    ):
        return ("brute",)
    if count >= TREE_LEAF << width:
        return ("tree",)
    reducible = width >= 3 * NARROW and queries >= REDUCED_QUERIES and count >= REDUCED_ROWS
    if metric == MANHATTAN:
        return ("grouped", "absolute") if reducible else ("absolute",)
    if width > MOST_COLUMNS or queries < INT8_QUERIES:
        return ("float",)
    return ("projected", "bytes", "float") if reducible else ("bytes", "float")


def open_route(name: str, rows: Subset, metric: int, k: int) -> Route | None:
    """The route fitted to `rows`, unless they turn out not to suit it. `name` may be a torch device."""
    width = rows.width
    if name == "brute":
        return Route(
            lambda _: measure_all, max(1, (CHUNK_BYTES << 2) // width), 0, (1 << 26) // (width + PAIR_COLUMNS)
        )
    frame = fit_frame(rows, metric)
    if name == "tree":
        return Route(partial(tree_screen, frame, k), CHUNK_ROWS << 5, 8 * width + 32, 1 << 32)
    if name == "float":
        return _sketched(FloatSketch(frame), 4 * width, most=PRODUCT_ROWS)
    if name == "bytes":
        return _in_int8(ByteSketch(frame), width)
    if name == "projected":
        sketch = fit_projected_sketch(frame, rows, NARROW)
        return None if sketch is None else _in_int8(sketch, NARROW)
    if name in ("grouped", "absolute"):
        count = min(2 * NARROW, width // 3) if name == "grouped" else width
        return _sketched(fit_absolute(frame, rows, count), count)
    return Route(partial(device_screen, frame, name), _chunk_rows(width), 4 * width, 1 << 24)


def _sketched(sketch: Sketch, row_bytes: int, most: int = CHUNK_ROWS) -> Route:
    return Route(partial(BoundScreen, sketch), min(most, _chunk_rows(row_bytes)), row_bytes)


def _in_int8(sketch: Sketch, width: int) -> Route:
    """Its product is so quick that writing and reading the bounds shows, so a tile has half as many."""
    route = _sketched(sketch, width, PRODUCT_ROWS)
    return replace(route, row_bytes=SESSION_COPIES * width, tile_pairs=route.tile_pairs // 2)


def _chunk_rows(row_bytes: int) -> int:
    return max(1, min(CHUNK_ROWS, CHUNK_BYTES // row_bytes))
