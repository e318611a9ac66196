"""Both kinds of classifier, and the calibration, as ONNX operators on one (1, D) row."""

import numpy as np

from pixelfit.classifiers.knn import StoredNeighbors
from pixelfit.classifiers.stack import AffineStack
from pixelfit.features.graph import Graph, port
from pixelfit.model.calibration import LEAD, Calibration

SCAN_VALUES = 1 << 15  # stored values widened to float64 at a time: they stay in cache
TINY = float(np.finfo(np.float64).tiny)


def stack_scores(g: Graph, row: str, stack: AffineStack) -> str:
    """The (C,) float64 scores of `AffineStack.scores`."""
    x = row
    for depth, (w, b) in enumerate(zip(stack.weights, stack.biases, strict=True)):
        x = g.cast(g("Relu", x) if depth else x, w.dtype)
        x = g("Add", g("MatMul", x, w), b.astype(w.dtype))
    return g.cast(g("Reshape", x, [-1]), np.float64)


def neighbor_votes(g: Graph, row: str, stored: StoredNeighbors) -> str:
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


def calibrated(g: Graph, scores: str, calibration: Calibration, n_classes: int) -> str:
    """The (C,) float64 probabilities of `Calibration.probabilities`."""
    best_two, places = g.several(2, "TopK", scores, [2])
    best, second = g("Gather", best_two, 0), g("Gather", best_two, 1)
    is_best = g("Equal", np.arange(n_classes), g("Gather", places, 0))

    def odds(score: str, against: str) -> str:
        return g("Exp", g("Div", g("Sub", score, against), float(calibration.temperature)))

    others = odds(g("Where", is_best, -np.inf, scores), second)
    total = g("ReduceSum", others)
    stated = g("Div", 1.0, g("Add", 1.0, g("Mul", total, odds(second, best))))

    # `numpy.interp`, as a sum of ramps.
    xs, ys = calibration.stated.astype(np.float64), calibration.observed.astype(np.float64)
    runs, rises = np.diff(xs, append=xs[-1]), np.diff(ys, append=ys[-1])
    ramps = g("Clip", g("Div", g("Sub", stated, xs), np.maximum(runs, TINY)), 0.0, 1.0)
    observed = g("Add", ys[0], g("ReduceSum", g("Mul", ramps, rises)))

    top = g("Max", observed, g("Div", LEAD, g("Add", total, LEAD)))
    return g("Where", is_best, top, g("Mul", g("Div", others, total), g("Sub", 1.0, top)))


def _distances(g: Graph, query: str, stored: StoredNeighbors) -> str:
    """(N,) float64 distances. A `Scan` over blocks keeps the rows in their own, often narrower, dtype."""
    (count, width), metric = stored.rows.shape, stored.settings.metric
    steps = -(-count // max(1, SCAN_VALUES // width))
    size = -(-count // steps)
    rows = np.pad(stored.rows, ((0, steps * size - count), (0, 0))).reshape(steps, size, width)

    body = Graph("pixelfit/scan/")
    block = body.cast("pixelfit/rows", np.float64)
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
        port("pixelfit/rows", rows.dtype, [size, width]),
        port("pixelfit/far", np.float64, [size, 1]),
    )
    scanned = g("Scan", rows, body=body.close(source, result, output), num_scan_inputs=1)
    return g("Slice", g("Reshape", scanned, [-1]), [0], [count])
