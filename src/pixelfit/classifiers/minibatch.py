"""What the families that train by minibatch descent share: a plan, dropout, and runs that may diverge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from math import cos, pi
from typing import TypeVar

import numpy as np

from pixelfit.classifiers.task import GridScores, Split, Task, warn_of_divergence
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.jobs import run_jobs
from pixelfit.runtime.threads import runner_for

Job = TypeVar("Job")

RUNAWAY = 1e3  # training has diverged once the loss is this many times the first batch's
NOISE_LEVELS = 1 << 16  # dropout draws one 16-bit number for each unit


@dataclass(frozen=True)
class Plan:
    """The numbers that the settings come to, for one training set."""

    alpha: float
    rate: float
    batches: int  # in an epoch
    epochs: int


class DivergenceError(InputError):
    """The loss grew without bound."""


def check_loss(loss: float, first_loss: float, epoch: int, rate: float) -> None:
    """Stop training whose `loss` is NaN, or has run away from the first batch's. Epochs count from 1."""
    if not loss < RUNAWAY * (1 + first_loss):
        raise DivergenceError(
            f"Training diverged in epoch {epoch}: the loss grew without bound. "
            f"Lower learning_rate, which is {rate:.3g}, tenfold or more."
        )


def cosine_decay(progress: float) -> float:
    """The share of the full rate. It eases from 1 to 0 as `progress` goes from 0 to 1."""
    return (1 + cos(pi * progress)) / 2


def dropout_noise(rows: int, units: int, random: np.random.Generator) -> NumpyArray:
    """(rows, units) random uint16, cut four at a time from the generator's raw output."""
    return random.bit_generator.random_raw((rows, -(-units // 4))).view(np.uint16)[:, :units]


def dropout_mask(noise: NumpyArray, dropout: float) -> NumpyArray:
    """0 for the share `dropout` of the units, and for the rest the factor that keeps their expected sum."""
    dropped = int(dropout * NOISE_LEVELS)
    mask = (noise >= dropped).astype(np.float32)
    mask *= NOISE_LEVELS / (NOISE_LEVELS - dropped)
    return mask


def score_runs(
    task: Task,
    splits: Sequence[Split],
    jobs: dict[int, list[Job]],
    train_and_score: Callable[[Job], NumpyArray],
) -> GridScores:
    """Run each candidate's `jobs`, one a split. Where one diverges, its scores are NaN, with a warning."""
    runs = [job for own in jobs.values() for job in own]
    locally = runner_for(len(runs))
    results = run_jobs(task.compute.executor, partial(_unless_diverged, train_and_score), runs, locally)
    for index in jobs:
        outcomes = list(islice(results, len(splits)))
        if faults := [outcome for outcome in outcomes if isinstance(outcome, str)]:
            warn_of_divergence(index, faults[0])
        yield (
            index,
            [
                np.full((len(split.test), task.n_classes), np.nan, np.float32)
                if isinstance(outcome, str)
                else outcome
                for split, outcome in zip(splits, outcomes, strict=True)
            ],
        )


def _unless_diverged(train_and_score: Callable[[Job], NumpyArray], job: Job) -> NumpyArray | str:
    try:
        return train_and_score(job)
    except DivergenceError as error:
        return str(error)
