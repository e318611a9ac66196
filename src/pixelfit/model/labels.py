"""Labels of any type are matched, shown and written by name."""

import numpy as np

from pixelfit.runtime.arrays import Numbers


def label_names(labels: Numbers) -> list[str]:
    """Each label as text. The numbers 3 and 3.0 are one class."""
    whole = labels.dtype.kind == "f" and bool((labels == np.round(labels)).all())
    return [str(int(label) if whole else label) for label in labels.tolist()]
