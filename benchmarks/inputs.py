"""The data that several benchmarks share."""

import numpy as np
from timing import data_folder


def cifar() -> dict[str, np.ndarray]:
    """x_train (50000, 32, 32, 3) uint8, y_train, x_test (1000, 32, 32, 3) and y_test."""
    with np.load(data_folder() / "cifar10.npz") as arrays:
        return dict(arrays)
