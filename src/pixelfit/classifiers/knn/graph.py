"""The search for the nearest neighbours, as ONNX operators on one (1, D) row."""

import numpy as np

from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.graph import Graph, port

SCAN_VALUES = 1 << 15  # stored values widened to float64 at a time: they stay in cache
TINY = float(np.finfo(np.float64).tiny)


def nearest_rows(g: Graph, row: str, stored: NumpyArray, metric: str, k: int) -> list[str]:
    """The (k,) float64 distances and the row numbers of the `stored` rows nearest to `row`, nearest first."""
    everyone = _distances(g, g.cast(row, np.float64), stored, metric)
    return g.several(2, "TopK", everyone, [k], largest=0)  # of equals, the first


def _distances(g: Graph, query: str, stored: NumpyArray, metric: str) -> str:
    """(N,) float64 distances. A `Scan` over blocks keeps the rows in their own, often narrower, dtype."""
    count, width = stored.shape
    steps = -(-count // max(1, SCAN_VALUES // width))
    size = -(-count // steps)
    rows = np.pad(stored, ((0, steps * size - count), (0, 0))).reshape(steps, size, width)

    body = g.branch()
    name = body.name()
    block = body.cast(name, np.float64)
    if metric == "cosine":
        squares = body("Mul", body("ReduceSumSquare", block, [1]), g("ReduceSumSquare", query))
        products = body("ReduceSum", body("Mul", block, query), [1])
        similarity = body("Div", products, body("Max", body("Sqrt", squares), TINY))
        result = body("Sub", 1.0, body("Clip", similarity, -1.0, 1.0))
    elif metric == "euclidean":
        gaps = body("Sub", block, query)
        result = body("Sqrt", body("ReduceSum", body("Mul", gaps, gaps), [1]))
    else:
        result = body("ReduceSum", body("Abs", body("Sub", block, query)), [1])
    source, output = (
        port(name, rows.dtype, [size, width]),
        port(body.name(), np.float64, [size, 1]),
    )
    scanned = g("Scan", rows, body=body.close(source, {result: output}), num_scan_inputs=1)
    return g("Slice", g("Reshape", scanned, [-1]), [0], [count])
