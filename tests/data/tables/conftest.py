import csv

import numpy as np
import pytest

from pixelfit.data import read_dataset


@pytest.fixture
def read(here):
    """Saves columns, given by their headings, as a CSV file, and reads it."""

    def save_and_read(columns, **options):
        with (here / "table.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
        return read_dataset("table.csv", progress=False, **options)

    return save_and_read


@pytest.fixture
def shots(here):
    """Makes so many files with an image's name, and gives their paths. Reading a table opens none."""

    def make(count, pattern="pics/{}.jpg"):
        names = [pattern.format(n) for n in range(count)]
        for name in names:
            (here / name).parent.mkdir(parents=True, exist_ok=True)
            (here / name).touch()
        return names

    return make


@pytest.fixture
def role():
    """The columns that were given a role."""
    return lambda part, name: [column for r in part.roles if r.role == name for column in r.columns]


@pytest.fixture
def sets():
    """Each item's labels, or None if it is unlabelled."""

    def labels_of(part):
        assert part.labels.dtype == np.float32
        names = np.array(part.label_names)
        return [None if np.isnan(row).all() else set(names[row == 1]) for row in part.labels]

    return labels_of
