"""The vote of the nearest neighbours, as ONNX operators on one (1, D) row."""

from typing import TYPE_CHECKING

import numpy as np

from pixelfit.runtime.graph import Graph, port

if TYPE_CHECKING:
    from pixelfit.classifiers.knn import StoredNeighbors

SCAN_VALUES = 1 << 15  # stored values widened to float64 at a time: they stay in cache
TINY = float(np.finfo(np.float64).tiny)


def neighbor_votes(g: Graph, row: str, stored: "StoredNeighbors") -> str:
    """The (C,) float64 shares of `StoredNeighbors.scores`."""
    settings, class_weights = stored.settings, stored.class_weights.astype(np.float64)
    everyone = _distances(g, g.cast(row, np.float64), stored)
    distances, indices = g.several(2, "TopK", everyone, [settings.n_neighbors], largest=0)  # ties: the first
    nearest = g("Gather", distances, 0)
    if settings.weights == "uniform":
        ballots = g.constant(np.ones(settings.n_neighbors))
    elif settings.weights == "softmax":
        ballots = g("Exp", g("Div", g("Sub", nearest, distances), float(settings.temperature)))
    else:  # those at distance zero, if there are any, take the whole vote
        ballots = g("Where", g("Greater", distances, 0.0), g("Div", nearest, distances), 1.0)
    labels = g("Gather", stored.labels.astype(np.int64), indices)
    belongs = g.cast(g("Equal", np.arange(len(class_weights))[:, None], labels), np.float64)
    votes = g("Mul", g("MatMul", belongs, ballots), class_weights)
    fallback = class_weights if class_weights.any() else np.ones_like(class_weights)
    votes = g("Where", g("Greater", g("ReduceSum", votes), 0.0), votes, fallback)
    return g("Div", votes, g("ReduceSum", votes))


def _distances(g: Graph, query: str, stored: "StoredNeighbors") -> str:
    """(N,) float64 distances. A `Scan` over blocks keeps the rows in their own, often narrower, dtype."""
    (count, width), metric = stored.rows.shape, stored.settings.metric
    steps = -(-count // max(1, SCAN_VALUES // width))
    size = -(-count // steps)
    rows = np.pad(stored.rows, ((0, steps * size - count), (0, 0))).reshape(steps, size, width)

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
