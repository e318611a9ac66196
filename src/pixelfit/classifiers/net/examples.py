"""The rows that a network learns from, served in shuffled minibatches."""

from dataclasses import dataclass, replace

import numpy as np

from pixelfit.classifiers.net.projection import Projection
from pixelfit.classifiers.task import Task
from pixelfit.runtime.arrays import Array, Indices, Numbers, to_device

HELD_VALUES = 1 << 26  # projected rows are kept in memory up to 256 MB; more are projected afresh each epoch
# A long file is read RUN neighbouring rows at a time, and shuffled within windows small enough to stay cached.
RUN = 32
WINDOW = 1 << 17


@dataclass(frozen=True)
class Examples:
    """`rows` of a task, seen through a projection. A position is an index into `rows`."""

    task: Task
    rows: Indices
    projection: Projection
    held: Array = None  # (len(rows), K), once projected

    @property
    def size(self) -> int:
        """The number of projected values."""
        return len(self.rows) * self.projection.width

    def loaded(self) -> "Examples":
        """The same examples, projected once and for all if they are few enough."""
        if self.held is not None or self.size > HELD_VALUES:
            return self
        return replace(
            self, held=to_device(self.projection.of_rows(self.task.X, self.rows), self.task.device)
        )

    def inputs(self, positions: Indices) -> Array:
        """(len(positions), K) float32, on the task's device."""
        if self.held is not None:
            return self.held[positions]
        return to_device(self.projection(self.task.X[self.rows[positions]]), self.task.device)

    def shuffled(self, random: np.random.Generator) -> Indices:
        """Every position once, in the order of one epoch."""
        count = len(self.rows)
        if count <= WINDOW or self.held is not None:
            return random.permutation(count)
        order: Numbers = (random.permutation(np.arange(0, count, RUN))[:, None] + np.arange(RUN)).ravel()
        order = order[order < count]
        for start in range(0, count, WINDOW):
            random.shuffle(order[start : start + WINDOW])
        return order
