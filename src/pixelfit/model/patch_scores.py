"""How much each patch of one frame adds to a classifier's scores."""

from typing import Protocol, cast

import numpy as np

from pixelfit.features.backbone import Trace
from pixelfit.linalg.rows import blocks
from pixelfit.model.member import Member
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.targets import Targets

NEIGHBOURS = 50  # on each side of a class. With 5 or 20, maps followed the neighbours' own backgrounds.


class ReadsTokens(Protocol):
    """A classifier of patch tokens knows each one's share itself."""

    def patch_scores(self, X: NumpyArray) -> NumpyArray:
        """(N, P, C) terms of the scores, for (N, P, T) tokens."""


def patch_scores(member: Member, trace: Trace) -> NumpyArray:
    """(P, C): how far a member's term in each class's score falls without each patch."""
    classifier = member.classifier
    if member.columns is None:
        assert trace.tokens is not None
        return np.asarray(member.weight * cast(ReadsTokens, classifier).patch_scores(trace.tokens[None])[0])
    X = member.inputs(np.vstack([trace.features, trace.without.reshape(-1, len(trace.features))]), None)
    if classifier.training_rows is None:
        scores = classifier.scores(X)
        return np.asarray(member.weight * (scores[0] - scores[1:]))
    return np.asarray(member.weight * (X[0] - X[1:]) @ _slopes_of_vote(X[0], *classifier.training_rows))


def _slopes_of_vote(x: NumpyArray, rows: NumpyArray, targets: Targets) -> NumpyArray:
    """(D, C) slopes that stand in for a vote of training rows, which one patch is too small to change.

    A class's share of the vote is taken to rise evenly from 0, amid the nearest rows that are not of the
    class, to 1, amid the nearest that are.
    """
    distances = np.concatenate([np.square(rows[part] - x).sum(axis=1) for part in blocks(*rows.shape)])
    order = np.argsort(distances, kind="stable")
    slopes = np.zeros((len(x), targets.n_classes), np.float32)
    for index in range(targets.n_classes):
        has = targets.column(index)[order]  # an unknown label is on neither side
        inside, outside = (order[has == side][:NEIGHBOURS] for side in (1, 0))
        if len(inside) and len(outside):
            step = rows[inside].mean(axis=0) - rows[outside].mean(axis=0)
            slopes[:, index] = step / (step @ step or 1)
    return slopes
