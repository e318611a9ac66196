"""Both kinds of classifier, and the calibration, as ONNX operators on one (1, D) row."""

import numpy as np

from pixelfit.model.calibration import LEAD, Calibration
from pixelfit.runtime.graph import Graph

SCAN_VALUES = 1 << 15  # stored values widened to float64 at a time: they stay in cache
TINY = float(np.finfo(np.float64).tiny)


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
