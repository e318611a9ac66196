"""Training one network: epochs of minibatch steps."""

from collections.abc import Callable, Iterator
from functools import reduce
from itertools import pairwise
from math import ceil, isfinite, sqrt
from operator import iadd

import numpy as np

from pixelfit.classifiers.minibatch import check_loss, cosine_decay
from pixelfit.classifiers.net.backprop import Shard, backprop
from pixelfit.classifiers.net.examples import Examples, prepare
from pixelfit.classifiers.net.settings import NetSettings, plan
from pixelfit.classifiers.stack import AffineStack
from pixelfit.classifiers.task import Task
from pixelfit.linalg.rows import blocks
from pixelfit.optim.descent import OPTIMIZERS
from pixelfit.runtime.arrays import NumpyArray, to_numpy
from pixelfit.runtime.progress import progress_bar
from pixelfit.runtime.threads import map_threads, serial_blas, stop_if_cancelled, thread_count

TILE_VALUES = 1 << 18  # weights updated at a time, while their gradient is still in cache
THREADED = 200_000  # a net with fewer weights takes a step sooner than it could hand it to the threads
# Under max_iter="auto", a net of over LARGE weights stops once its mean loss is under FITTED.
LARGE, FITTED = 1_000_000, 0.003
LAST_LAYER_SCALE = 0.3  # so that the first scores favour no class strongly


class Trainer:
    """A network in training: its parameters, its optimiser's state, its random stream and its curves."""

    def __init__(self, examples: Examples, settings: NetSettings) -> None:
        self.examples, self.settings = examples.loaded(), settings
        self.plan = plan(settings, len(examples.rows), examples.projection.width, examples.targets.n_classes)
        self.random = np.random.default_rng(settings.random_state)
        sizes = (examples.projection.width, *settings.hidden_layer_sizes, examples.targets.n_classes)
        params = _initial(sizes, settings.weight_scale, self.random)
        self.params = [examples.task.compute.put(param) for param in params]
        self.size = sum(param.size for param in params)
        self.threaded = self.size > THREADED and examples.task.compute.on_cpu
        self.tiles = [(i, part) for i, param in enumerate(params) for part in _tiles(param, self.threaded)]
        self.optimizer = OPTIMIZERS[settings.solver]
        self.states = [self.optimizer.init(self.params[i][part]) for i, part in self.tiles]
        self.first_loss: float | None = None
        self.loss_curve: list[float] = []  # each epoch's mean over its batches, plus the penalty at its end
        self.accuracy_curve: list[float] = []

    def epochs(self) -> Iterator[int]:
        """Train, pausing after each pass over the examples."""
        for epoch in range(self.plan.epochs):
            with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
                loss, accuracy = self._epoch(epoch)
                penalty = self.plan.alpha / 2 * sum(float(w.ravel() @ w.ravel()) for w in self.params[::2])
            self._check(loss if isfinite(penalty) else penalty)  # no batch has seen the last step's weights
            self.loss_curve.append(loss + penalty)
            self.accuracy_curve.append(accuracy)
            yield epoch
            if self.settings.max_iter == "auto" and self.size > LARGE and loss < FITTED:
                return

    def stack(self) -> AffineStack:
        """The network as it stands, for projected rows. A class it cannot learn keeps the blind guess."""
        *params, w, b = (to_numpy(param).copy() for param in self.params)
        guess = self.examples.guess
        params += [np.zeros((len(w), len(guess.scores)), np.float32), guess.scores.astype(np.float32)]
        params[-2][:, guess.learnable], params[-1][guess.learnable] = w, b
        return AffineStack(tuple(params[::2]), tuple(params[1::2]), tuple(self.loss_curve))

    def fitted(self) -> AffineStack:
        """The same network, in the units of X."""
        return self.stack().after(self.examples.projection)

    def _epoch(self, epoch: int) -> tuple[float, float]:
        loss = right = 0.0
        order = self.examples.shuffled(self.random)
        for step, batch in enumerate(np.array_split(order, self.plan.batches)):
            stop_if_cancelled()
            shards = backprop(self.examples, batch, self.params, self.settings, self.random, self.threaded)
            loss += sum(shard.loss for shard in shards)
            right += sum(shard.right for shard in shards)
            if self.first_loss is None:
                self.first_loss = loss / len(batch)
            self._check(loss / len(order))
            self._update(shards, self._rate(epoch, step))
        return loss / len(order), right / len(order)

    def _rate(self, epoch: int, step: int) -> float:
        if self.settings.learning_rate_decay != "cosine":
            return self.plan.rate * float(self.settings.learning_rate_decay) ** epoch
        progress = (epoch + step / self.plan.batches) / self.plan.epochs
        return self.plan.rate * cosine_decay(progress)

    def _update(self, shards: list[Shard], rate: float) -> None:
        def update(tiles: range) -> None:
            for tile in tiles:
                i, part = self.tiles[tile]
                w, dw = self.params[i][part], reduce(iadd, (shard.gradient(i, part) for shard in shards))
                alpha = 0.0 if i % 2 else self.plan.alpha  # every second array is a bias, with no penalty
                self.states[tile] = self.optimizer.update(w, dw, self.states[tile], rate, alpha)

        tiles = range(len(self.tiles))
        if self.threaded:
            count = thread_count()
            map_threads(update, [tiles[start::count] for start in range(count)])
        else:
            update(tiles)

    def _check(self, loss: float) -> None:
        check_loss(loss, self.first_loss or 0, len(self.loss_curve) + 1, self.plan.rate)


def fit(task: Task, settings: NetSettings, watch: Callable[[Trainer], None] | None = None) -> AffineStack:
    """A network trained on every row, in the units of `task.X`. `watch` is called after each epoch."""
    trainer = Trainer(prepare(task, np.arange(len(task.X)), settings), settings)
    with progress_bar("training the net", trainer.plan.epochs) as advance:
        for _ in trainer.epochs():
            if watch:
                watch(trainer)
            advance(1)
    return trainer.fitted()


def _tiles(param: NumpyArray, threaded: bool) -> list[slice]:
    """Equal runs of rows: an even number of them, unless `param` is small."""
    count = 2 * ceil(param.size / (2 * TILE_VALUES)) if threaded and param.size > TILE_VALUES / 4 else 1
    return blocks(len(param), 1, ceil(len(param) / count))


def _initial(sizes: tuple[int, ...], scale: float | None, random: np.random.Generator) -> list[NumpyArray]:
    """[W1, b1, W2, b2, ...]: zero biases, and Gaussian weights that keep outputs on their inputs' scale."""
    params = []
    for layer, (inputs, outputs) in enumerate(pairwise(sizes), start=2):
        w = random.standard_normal((inputs, outputs), np.float32)
        w *= scale or (LAST_LAYER_SCALE if layer == len(sizes) else 1) / sqrt(inputs)
        params += [w, np.zeros(outputs, np.float32)]
    return params
