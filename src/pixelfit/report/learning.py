"""What the learning curve says: whether more labels would help."""

from typing import NamedTuple

import numpy as np

from pixelfit.report.charts import Chart, Line, Mark, linear_axis, log_axis
from pixelfit.report.wording import family_name, in_sentence, percent
from pixelfit.runtime.text import counted
from pixelfit.selection.learning_curve import LearningCurve

WORTHWHILE = 0.01  # a gain for twice the labels that is worth the work of labelling
NEARLY_PERFECT = 0.985  # above this, the mistakes that are left are often the labels' own
LEAST_ITEMS = 3  # a gain of fewer right answers than this may well be luck
LEAST_HELD_OUT = 100  # with fewer, a curve that rises by several points can still look level


class Outlook(NamedTuple):
    chart: Chart
    rising: bool
    verdict: str
    evidence: str


def outlook(curve: LearningCurve | None, measure: str, noun: str) -> Outlook | None:
    """None where there were too few items to learn from fewer. `measure` is the headline figure's title."""
    if curve is None or len(set(curve.sizes)) < 2:
        return None
    sizes, figures = np.array(curve.sizes), np.array(curve.figures)
    # One doubling is a noisy guide, so the gain is taken over the last two, and the last must have its part.
    start = -min(3, len(sizes))
    gain, last_gain = figures[-1] - figures[start], figures[-1] - figures[-2]
    rate = gain / np.log2(sizes[-1] / sizes[start])
    rising = bool(rate >= WORTHWHILE and last_gain > 0 and gain * curve.held_out >= LEAST_ITEMS)
    if rising:
        verdict = "More labels would probably help."
    elif figures[-1] >= NEARLY_PERFECT:
        verdict = "There is little left for more labels to add."
    elif curve.held_out < LEAST_HELD_OUT or last_gain >= 2 * WORTHWHILE:
        verdict = f"The held-out {noun}s are too few to tell whether more labels would help."
    else:
        verdict = "More labels of the same kind would probably add little."
    first, *later = (f"{percent(figures[i])} with {sizes[i]:,}" for i in range(start, 0))
    evidence = f"The {in_sentence(measure)} was {first} training {noun}s, then {' and '.join(later)}."
    marks = [
        Mark(size, figure, f"{counted(size, noun)}: {percent(figure)}")
        for size, figure in zip(curve.sizes, curve.figures, strict=True)
    ]
    chart = Chart(
        "Learning curve",
        f"{family_name(curve.model)}, scored each time on the same {curve.held_out:,} held-out {noun}s.",
        log_axis(f"{noun}s learnt from", sizes, digits=6),
        linear_axis(in_sentence(measure), figures.min(), figures.max(), ".0%", 0.01),
        [Line(sizes, figures, marks=marks)],
    )
    return Outlook(chart, rising, verdict, evidence)
