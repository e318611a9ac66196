"""The rows that a network learns from, served in shuffled minibatches."""

from dataclasses import dataclass, replace

import numpy as np

from pixelfit.classifiers.net.projection import fit_projection
from pixelfit.classifiers.net.settings import NetSettings
from pixelfit.classifiers.projection import Projection
from pixelfit.classifiers.strays import Strays, find_strays
from pixelfit.classifiers.task import Task, weighted_rows
from pixelfit.runtime.arrays import Array, Indices, NumpyArray
from pixelfit.targets import BlindGuess, Targets

HELD_VALUES = 1 << 26  # 256 MB of projected rows are kept in memory; more are projected batch by batch
# Reading a long file in random order is slow. So we shuffle runs of RUN neighbouring rows, and then shuffle
# single rows only within each WINDOW of that order, which is small enough to stay in memory.
RUN = 32
WINDOW = 1 << 17


@dataclass(frozen=True)
class Examples:
    """`rows` of a task, seen through a projection. A position is an index into `rows`."""

    task: Task
    rows: Indices
    guess: BlindGuess  # the network has an output for each of its learnable classes
    targets: Targets  # for each position, in those classes
    weights: NumpyArray  # for each position; their mean is 1
    projection: Projection
    strays: Strays  # they have no say in the projection, and are learnt from as mended
    held: Array = None  # (len(rows), K), once projected

    @property
    def size(self) -> int:
        """The number of projected values."""
        return len(self.rows) * self.projection.width

    def loaded(self) -> "Examples":
        """The same examples, projected once and for all if they are few enough."""
        if self.held is not None or self.size > HELD_VALUES:
            return self
        projected = self.projection.of_rows(self.task.X, self.rows)
        projected[self.strays.positions] = self.projection(self.strays.mended)
        return replace(self, held=self.task.compute.put(projected))

    def inputs(self, positions: Indices) -> Array:
        """(len(positions), K) float32, on the task's device."""
        if self.held is not None:
            return self.held[positions]
        projected = self.projection(self.task.X[self.rows[positions]])
        if len(self.strays.positions):
            found, mended = self.strays.among(positions)
            projected[found] = self.projection(mended)
        return self.task.compute.put(projected)

    def shuffled(self, random: np.random.Generator) -> Indices:
        """Every position once, in the order of one epoch."""
        count = len(self.rows)
        if count <= WINDOW or self.held is not None:
            return random.permutation(count)
        order: NumpyArray = (random.permutation(np.arange(0, count, RUN))[:, None] + np.arange(RUN)).ravel()
        order = order[order < count]
        for start in range(0, count, WINDOW):
            random.shuffle(order[start : start + WINDOW])
        return order


def prepare(task: Task, rows: Indices, settings: NetSettings) -> Examples:
    """Those of `rows` that carry any weight, with the projection that they call for."""
    rows, weights = weighted_rows(task, rows, settings.class_weight)
    targets = task.targets.take(rows)
    guess = targets.blind_guess(weights / weights.sum())
    strays = find_strays(task, rows)
    projection = fit_projection(
        task, np.delete(rows, strays.positions), settings.n_components, settings.scaled
    )
    weights = (weights / weights.mean()).astype(np.float32)
    return Examples(task, rows, guess, targets.only(guess.learnable), weights, projection, strays)
