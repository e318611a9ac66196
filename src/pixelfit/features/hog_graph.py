"""The features of `hog_kernel` as ONNX operators."""

import numpy as np

from pixelfit.features.hog_kernel import BRIGHTNESS_UNIT, CHROMA_UNIT, CLIP, DIRECTIONS, EPSILON
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.graph import Graph

# Brightness, red less green, and yellow less blue, from red, green and blue.
OPPONENT_COLOURS = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [1 / 2, 1 / 2, -1]])


def hog_graph(g: Graph, frame: str, channels: int, tops: NumpyArray, lefts: NumpyArray) -> str:
    """The (1, D) float32 features of an (H, W, C) uint8 frame, whose cells have these edges."""
    planes = g("Transpose", g.cast(frame, np.float64), perm=[2, 0, 1])
    height, width = tops[-1], lefts[-1]

    def cell_means(values: str) -> str:
        """(rows, columns, K) of (K, H, W) values."""
        means = g("MatMul", g("MatMul", _averaging(tops), values), _averaging(lefts).T)
        return g("Transpose", means, perm=[1, 2, 0])

    histograms = cell_means(_votes(g, planes, height, width))
    blocks = _normalised_blocks(g, histograms, len(tops) - 1, len(lefts) - 1)

    if channels == 3:
        mixed = g("MatMul", OPPONENT_COLOURS, g("Reshape", planes, [3, -1]))
        planes = g("Reshape", mixed, [3, height, width])
    mean = cell_means(planes)
    variance = g("Sub", cell_means(g("Mul", planes, planes)), g("Mul", mean, mean))
    spread = g("Mul", g("Sqrt", g("Max", variance, 0.0)), 2.0)
    units = np.array([BRIGHTNESS_UNIT, CHROMA_UNIT, CHROMA_UNIT])[:channels, None]
    colours = g("Div", g("Concat", g("Unsqueeze", mean, [3]), g("Unsqueeze", spread, [3]), axis=3), units)

    rows = [g("Reshape", part, [1, -1]) for part in (blocks, colours)]
    return g.cast(g("Concat", *rows, axis=1), np.float32)


def _votes(g: Graph, planes: str, height: int, width: int) -> str:
    """(DIRECTIONS, H, W): the length of each pixel's strongest gradient, in the plane of its direction."""
    down, right = _gradient(g, planes, 1, height), _gradient(g, planes, 2, width)
    energy = g("Add", g("Mul", down, down), g("Mul", right, right))
    strongest = g("ArgMax", g.cast(energy, np.float32), axis=0)
    down, right, energy = (g("GatherElements", value, strongest, axis=0) for value in (down, right, energy))

    # ONNX has no arctan2. A gradient's bin is the number of borders between bins that it has turned past.
    borders = np.arange(1, DIRECTIONS).reshape(-1, 1, 1) * np.pi / DIRECTIONS
    side = g("Sub", g("Mul", down, np.cos(borders)), g("Mul", right, np.sin(borders)))
    bins = g("ReduceSum", g.cast(g("Greater", g("Mul", side, down), 0.0), np.int64), [0])
    chosen = g("Equal", bins, np.arange(DIRECTIONS, dtype=np.int64).reshape(-1, 1, 1))
    return g("Mul", g.cast(chosen, np.float64), g("Sqrt", energy))


def _gradient(g: Graph, planes: str, axis: int, length: int) -> str:
    """Central differences, and zero at the two ends."""
    places = np.arange(length)
    inside = (places > 0) & (places < length - 1)
    after, before = (g("Gather", planes, at, axis=axis) for at in (places + inside, places - inside))
    return g("Sub", after, before)


def _normalised_blocks(g: Graph, histograms: str, rows: int, columns: int) -> str:
    """The histograms of each 2 × 2 cells: to unit length, clipped, and to unit length again."""
    corners = [
        g("Slice", histograms, [top, left], [top + rows - 1, left + columns - 1])
        for top in (0, 1)
        for left in (0, 1)
    ]
    blocks = g("Concat", *corners, axis=2)
    for ceiling in (CLIP, 1.0):
        length = g("Sqrt", g("Add", g("ReduceSumSquare", blocks, [2]), EPSILON**2))
        blocks = g("Min", g("Div", blocks, length), ceiling)
    return blocks


def _averaging(edges: NumpyArray) -> NumpyArray:
    """(cells, pixels) weights that average each cell's stretch of a line."""
    places = np.arange(edges[-1])
    inside = (edges[:-1, None] <= places) & (places < edges[1:, None])
    return np.asarray(inside / np.maximum(1, np.diff(edges))[:, None])
