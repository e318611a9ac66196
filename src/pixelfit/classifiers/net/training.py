"""Training one network: forward, loss, backward, update, over and over."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import pairwise
from math import cos, isfinite, pi, sqrt
from operator import iadd
from typing import NamedTuple

import numpy as np

from pixelfit.classifiers.net.examples import Examples
from pixelfit.classifiers.net.projection import fit_projection
from pixelfit.classifiers.net.settings import LOSSES, NetSettings, plan
from pixelfit.classifiers.stack import AffineStack
from pixelfit.classifiers.task import Task, row_weights
from pixelfit.linalg.rows import blocks
from pixelfit.nn import network_backward, network_forward, one_hot
from pixelfit.optim.descent import OPTIMIZERS
from pixelfit.runtime.arrays import Array, Indices, Numbers, to_device, to_numpy
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.progress import progress_bar
from pixelfit.runtime.threads import map_threads, serial_blas, stop_if_cancelled

# A batch is cut into shards for the threads by its shape alone, so that their number cannot change a sum.
SHARD_ROWS = 100  # with fewer, a matrix product spends its time reading the weights
SHARD_PRODUCTS = 1 << 24  # rows × parameters; less work than this costs more to hand over than to do
MAX_SHARDS = 4
TILE_VALUES = 1 << 18  # parameters that one thread updates at a time
FITTED_LOSS = 0.003  # under max_iter="auto", a mean loss this low leaves nothing to learn
DIVERGED = 1e3  # a loss this many times the first batch's is not coming back


class Epoch(NamedTuple):
    """Means over one epoch's minibatches, as each was met."""

    loss: float  # with the penalty
    accuracy: float


class Shard(NamedTuple):
    """What some rows of a batch contribute to it."""

    loss: float
    right: float
    gradients: list[Array]


class Trainer:
    """A network in training: its parameters, its optimiser's state, and its random stream."""

    def __init__(self, examples: Examples, settings: NetSettings) -> None:
        task = examples.task
        self.examples, self.settings = examples.loaded(), settings
        self.plan = plan(settings, len(examples.rows), examples.projection.width)
        self.random = np.random.default_rng(settings.random_state)
        self.classes, self.y = np.unique(task.y[examples.rows], return_inverse=True)
        weights = row_weights(task, examples.rows, settings.class_weight)
        self.weights = (weights / weights.mean()).astype(np.float32)
        sizes = (examples.projection.width, *settings.hidden_layer_sizes, len(self.classes))
        self.params = [to_device(p, task.device) for p in _initial(sizes, settings.weight_scale, self.random)]
        self.size = sum(a * b for a, b in pairwise(sizes))
        self.tiles = [
            (i, part)
            for i, p in enumerate(self.params)
            for part in blocks(len(p), p.shape[-1] if p.ndim == 2 else 1, TILE_VALUES)
        ]
        self.optimizer = OPTIMIZERS[settings.solver]
        self.states = [self.optimizer.init(self.params[i][part]) for i, part in self.tiles]
        self.loss_curve: list[float] = []

    def epochs(self) -> Iterator[Epoch]:
        """Train, pausing after each pass over the examples."""
        first = None
        for epoch in range(self.plan.epochs):
            totals = np.zeros(2)
            with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
                for i, batch in enumerate(
                    np.array_split(self.examples.shuffled(self.random), self.plan.batches)
                ):
                    stop_if_cancelled()
                    totals += self._step(batch, self._rate(epoch, i))
                    first = first or 1 + totals[0] / len(batch)
                    if not isfinite(totals[0]):
                        break
                loss, accuracy = map(float, totals / len(self.y))
                penalty = self.plan.alpha / 2 * sum(float(w.ravel() @ w.ravel()) for w in self.params[::2])
            if not (isfinite(penalty) and loss < DIVERGED * first):
                raise InputError(
                    f"Training diverged in epoch {epoch + 1}: the loss reached {loss + penalty:.3g}. "
                    f"Lower learning_rate, which is {self.plan.rate:.3g}, tenfold or more."
                )
            self.loss_curve.append(loss + penalty)
            yield Epoch(loss + penalty, accuracy)
            if self.settings.max_iter == "auto" and loss < FITTED_LOSS:
                return

    def stack(self) -> AffineStack:
        """The network as it stands, for projected rows. A class that it has not met scores −∞."""
        *params, w, b = (to_numpy(p).copy() for p in self.params)
        n_classes = self.examples.task.n_classes
        params += [np.zeros((len(w), n_classes), np.float32), np.full(n_classes, -np.inf, np.float32)]
        params[-2][:, self.classes], params[-1][self.classes] = w, b
        return AffineStack(tuple(params[::2]), tuple(params[1::2]), tuple(self.loss_curve))

    def _rate(self, epoch: int, batch: int) -> float:
        if self.settings.learning_rate_decay != "cosine":
            return self.plan.rate * float(self.settings.learning_rate_decay) ** epoch
        return self.plan.rate * (1 + cos(pi * (epoch + batch / self.plan.batches) / self.plan.epochs)) / 2

    def _step(self, batch: Indices, rate: float) -> tuple[float, float]:
        """One update. Returns the batch's summed loss, and how much of it was classified rightly."""
        count = min(len(batch) // SHARD_ROWS, len(batch) * self.size // SHARD_PRODUCTS, MAX_SHARDS)
        count = count - count % 2 if count > 1 and self.examples.task.device == "cpu" else 1
        noise = self._noise(len(batch))
        parts = [slice(len(batch) * i // count, len(batch) * (i + 1) // count) for i in range(count)]
        shards = (map_threads if count > 1 else _each)(
            lambda p: self._shard(batch[p], [n[p] for n in noise], len(batch)), parts
        )

        def update(tile: int) -> None:
            i, part = self.tiles[tile]
            gradient = reduce(iadd, (shard.gradients[i][part] for shard in shards))
            alpha = self.plan.alpha if gradient.ndim == 2 else 0.0  # biases are not penalised
            self.states[tile] = self.optimizer.update(
                self.params[i][part], gradient, self.states[tile], rate, alpha
            )

        threaded = self.size > 2 * TILE_VALUES and self.examples.task.device == "cpu"
        (map_threads if threaded else _each)(update, range(len(self.tiles)))
        return sum(shard.loss for shard in shards), sum(shard.right for shard in shards)

    def _noise(self, rows: int) -> list[Numbers]:
        """For dropout, a random uint16 for each row and hidden unit."""
        sizes = self.settings.hidden_layer_sizes if self.settings.dropout else ()
        draw = self.random.bit_generator.random_raw  # four at a time
        return [draw((rows, -(-size // 4))).view(np.uint16)[:, :size] for size in sizes]

    def _shard(self, positions: Indices, noise: list[Numbers], batch_size: int) -> Shard:
        put = partial(to_device, device=self.examples.task.device)
        y, weights = put(self.y[positions]), put(self.weights[positions])
        cut = int(self.settings.dropout * 2**16)
        masks = [put((n >= cut) * np.float32(2**16 / (2**16 - cut))) for n in noise]

        scores, cache = network_forward(self.examples.inputs(positions), self.params, masks)
        losses, dscores = LOSSES[self.settings.loss](scores, one_hot(y, scores))
        gradients = network_backward(dscores * (weights / batch_size)[:, None], cache)
        return Shard(float(weights @ losses), float(weights[scores.argmax(axis=1) == y].sum()), gradients)


def _each(function, items):
    return [function(item) for item in items]


def _initial(sizes: tuple[int, ...], scale: float | None, random: np.random.Generator) -> list[Numbers]:
    """[W1, b1, W2, b2, ...]: zero biases, and Gaussian weights that keep each layer's output on its input's scale."""
    params = []
    for layer, (inputs, outputs) in enumerate(pairwise(sizes), 2):
        deviation = scale or (1.0 if layer < len(sizes) else 0.3) / sqrt(inputs)
        params += [
            random.standard_normal((inputs, outputs), np.float32) * np.float32(deviation),
            np.zeros(outputs, np.float32),
        ]
    return params


def prepare(task: Task, rows: Indices, settings: NetSettings) -> Examples:
    """Those of `rows` that carry any weight, with the projection that they call for."""
    rows = rows[row_weights(task, rows, settings.class_weight) > 0]
    if not len(rows):
        raise InputError("Every training row has a weight of zero. At least one must be positive.")
    scaled = settings.n_components is not None or settings.weight_scale is None
    return Examples(task, rows, fit_projection(task, rows, settings.n_components, scaled))


def fit(
    task: Task, settings: NetSettings, watch: Callable[[Trainer, Epoch], None] = lambda *_: None
) -> AffineStack:
    """A network trained on every row, in the units of `task.X`. `watch` is called after each epoch."""
    trainer = Trainer(prepare(task, np.arange(len(task.X)), settings), settings)
    with progress_bar("Training the net", trainer.plan.epochs) as advance:
        for epoch in trainer.epochs():
            watch(trainer, epoch)
            advance(1)
    return trainer.examples.projection.fold_into(trainer.stack())
