"""Ways to find the photos that a person is looking for."""

from dataclasses import replace

import numpy as np

from pixelfit.data.feature_table import Block, FeatureTable
from pixelfit.labelling.choosing import clusters
from pixelfit.labelling.labels import Classes
from pixelfit.labelling.snapshot import Snapshot
from pixelfit.neighbors import nearest
from pixelfit.runtime.arrays import Indices
from pixelfit.selection.folds import members
from pixelfit.selection.groups import group_items

MOST_COMPARED = 2000  # labelled photos that each other photo is compared with, to find the unlike ones
UNLIKE_GROUPS, UNLIKE_PHOTOS = 6, 72
LOOKALIKE_AXES = 96  # the search for look-alikes gives each the same weight, and the later ones are faint


def in_class(state: Snapshot, number: int) -> tuple[Indices, Indices]:
    """The photos that the model puts in a class, and those that a person did: the least sure first."""
    entries, model = state.labels.entries, state.model
    own = np.array(
        [p for p, e in entries.items() if number in (e.classes or ()) and state.usable[p]], np.intp
    )
    if model is None or number not in model.classes:
        return own[:0], own
    column = model.classes.index(number)
    scores = model.scores.copy()
    scores[model.photos] = model.held_out_scores
    others = np.flatnonzero(state.embedded.ready & ~state.labelled)
    guessed = others[[number in guess for guess in model.guesses(others)]]

    def least_sure_first(photos: Indices) -> Indices:
        return np.asarray(
            photos[np.argsort(model.rule.probabilities(scores[photos])[:, column], kind="stable")]
        )

    return least_sure_first(guessed), least_sure_first(own)


def suspects(state: Snapshot) -> tuple[Indices, list[Classes]]:
    """The labelled photos that a model of the other labels disagrees with, surest first, and its answers."""
    if (model := state.model) is None:
        return state.teaching[:0], []
    scores, targets = model.held_out_scores, model.targets
    # A class with a single photo is unknown to the model that judges that photo.
    judged = targets.item_weights(targets.class_sizes() > 1).astype(bool)
    wrong = np.flatnonzero(~targets.is_right(targets.decide(scores)) & judged)
    doubt = np.abs(targets.take(wrong).matrix() - model.rule.probabilities(scores[wrong])).max(axis=1)
    wrong = wrong[np.argsort(-doubt, kind="stable")]
    return model.photos[wrong], model.as_labels(scores[wrong])


def similar(state: Snapshot, examples: Indices, count: int) -> Indices:
    """The `count` other photos that are nearest to the mean of `examples`."""
    X, ready = state.embedded.X, state.embedded.ready
    if not ready[examples].any():
        return examples[:0]
    others = np.setdiff1d(np.flatnonzero(ready), examples)
    distances = np.vecdot(X, X) - 2 * X @ X[examples[ready[examples]]].mean(axis=0)
    return np.asarray(others[np.argsort(distances[others], kind="stable")[:count]])


def unlike_any(state: Snapshot) -> list[Indices]:
    """The photos that are furthest from every labelled one, in clusters, since a new class would form one."""
    X, photos = state.embedded.X, state.open
    if not len(state.teaching) or not len(photos):
        return []
    known = np.random.default_rng(0).permutation(state.teaching)[:MOST_COMPARED]
    furthest = np.argsort(-nearest(X[known], X[photos], 1)[0][:, 0], kind="stable")
    return clusters(
        X, photos[furthest[: min(UNLIKE_PHOTOS, len(photos) // 4 + 1)]], UNLIKE_GROUPS, state.seed
    )


def lookalikes(state: Snapshot) -> list[Indices]:
    """Copies, and shots of one scene, as `train` would group them: the largest sets first."""
    embedded = state.embedded
    photos = np.flatnonzero(embedded.ready)
    if len(photos) < 2 or embedded.extractor is None:
        return []
    block = Block(embedded.X[photos, :LOOKALIKE_AXES], embedded.extractor.describe())
    table = FeatureTable.of(block, embedded.tiny[photos] if embedded.tiny.any() else None)
    groups = group_items(replace(state.collection.take(photos), groups=None), table).groups
    sets = members(groups, np.flatnonzero(np.bincount(groups)[groups] > 1))
    return [photos[places] for places in sorted(sets, key=len, reverse=True)]
