"""Screening by sketches: short codes whose distances, less a slack for each, bound the rows' from below."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from pixelfit.linalg.rows import blocks
from pixelfit.neighbors.distances import MANHATTAN
from pixelfit.neighbors.frame import Frame, row_distance
from pixelfit.neighbors.rerank import Best, Chunk, Rows, borrow, fetch, measure
from pixelfit.neighbors.subset import Subset
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.jit import loop, step
from pixelfit.runtime.threads import map_threads


class Terms(NamedTuple):
    """(N,) float32 each. A row's sketch is its code times its scale, and is off by at most its slack."""

    scales: NumpyArray
    squares: NumpyArray  # the sketch's squared length, lowered to cover the rounding of ‖a‖² − 2ab + ‖b‖²
    slack: NumpyArray


class Sketch(Protocol):
    @property
    def frame(self) -> Frame: ...

    def encode(self, rows: Subset) -> tuple[NumpyArray, Terms]:
        """(N, K) codes."""

    def comparer(self, codes: list[NumpyArray]) -> Callable[[NumpyArray], NumpyArray]:
        """From blocks of N rows' codes: what takes Q queries' codes to (Q, N) products, or L1 distances."""


class BoundScreen:
    """Bounds every pair, then measures rows in the order of their bounds until one is too far to matter."""

    def __init__(self, sketch: Sketch, rows: Subset) -> None:
        parts = map_threads(lambda part: sketch.encode(rows.cut(part)), blocks(len(rows), rows.width))
        self._sketch = sketch
        self._compare = sketch.comparer([codes for codes, _ in parts])
        self._terms = Terms(*map(np.concatenate, zip(*(terms for _, terms in parts), strict=True)))

    def __call__(self, chunk: Chunk, queries: Subset, best: Best) -> int:
        codes, query_terms = self._sketch.encode(queries)
        terms = self._terms
        if chunk.allowed is not None:
            terms = terms._replace(slack=np.where(chunk.allowed, terms.slack, np.float32(-np.inf)))
        tournament = np.full(2 << (len(terms.slack) - 1).bit_length(), np.inf, np.float32)
        frame, compared = self._sketch.frame, self._compare(codes)
        return _sift(frame, compared, terms, query_terms, tournament, chunk.rows, chunk.read(queries), best)


@loop
def _sift(
    frame: Frame,
    compared: NumpyArray,
    terms: Terms,
    query_terms: Terms,
    tournament: NumpyArray,
    rows: Rows,
    queries: NumpyArray,
    best: Best,
) -> int:
    """The count of rows measured. In `tournament`, a node is the lower of nodes 2n and 2n + 1."""
    rows, queries, best = borrow(rows, queries, best)
    leaves, measured = len(tournament) // 2, 0
    for q in range(len(queries)):
        _fill(frame.metric == MANHATTAN, compared, terms, query_terms, q, tournament)
        node = _winner(tournament)
        while tournament[node] < np.inf and row_distance(frame, tournament[node]) <= best.distances[q, 0]:
            n = node - leaves
            if best.distances[q, 0] == 0 and rows.first + n > best.indices[q, 0]:
                break  # equal bounds come in the order of their rows, so no earlier copy is left
            _withdraw(tournament, node)
            node = _winner(tournament)
            fetch(rows, node - leaves)
            measure(rows, n, queries, q, best)
            measured += 1
    return measured


@step
def _winner(tournament: NumpyArray) -> int:
    """The first of the lowest leaves."""
    node = 1
    while 2 * node < len(tournament):
        node = 2 * node + (tournament[2 * node + 1] < tournament[2 * node])
    return node


@step
def _withdraw(tournament: NumpyArray, node: int) -> None:
    lowest = tournament[node] = np.float32(np.inf)
    while node > 1:
        lowest = min(lowest, tournament[node ^ 1])
        node //= 2
        tournament[node] = lowest


@step
def _fill(
    absolute: bool, compared: NumpyArray, terms: Terms, query_terms: Terms, q: int, tournament: NumpyArray
) -> None:
    """Put query `q`'s bounds in the leaves, and play the tournament."""
    zero, start, count = np.float32(0), len(tournament) // 2, compared.shape[1]
    scale, square, slack = query_terms.scales[q], query_terms.squares[q], query_terms.slack[q]
    line, leaves = compared[q], tournament[start:]
    if absolute:
        for n in range(count):
            leaves[n] = max(scale * np.float32(line[n]) - terms.slack[n] - slack, zero)
    else:
        for n in range(count):
            squared = terms.squares[n] + square - (scale + scale) * terms.scales[n] * np.float32(line[n])
            leaves[n] = max(np.sqrt(max(squared, zero)) - terms.slack[n] - slack, zero)
    # Floats that are not negative sort as their bits do, and LLVM vectorises the minimum of integers.
    nodes, pairs = tournament.view(np.int32), tournament.view(np.int64)
    while start > 1:
        start, count = start // 2, (count + 1) // 2
        parents, children = nodes[start:], pairs[start:]
        for n in range(count):
            parents[n] = min(np.int32(children[n]), np.int32(children[n] >> 32))
