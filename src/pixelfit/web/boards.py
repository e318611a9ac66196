"""What the labelling page shows, as JSON. A board is a list of sections, each of which holds photos."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from pixelfit.labelling import choosing, finding
from pixelfit.labelling.labels import Classes
from pixelfit.labelling.snapshot import Snapshot
from pixelfit.runtime.arrays import Indices

Section: TypeAlias = dict[str, Any]

MOST_IN_CLUSTER = 600  # photos that are sent of each: more than anyone will look through
MOST_SETS = 500  # of look-alikes
SIMILAR = 200


def clusters(state: Snapshot, count: int) -> list[Section]:
    found = choosing.clusters(state.embedded.X, state.open, count, state.seed)
    return [_section(state, photos[:MOST_IN_CLUSTER], size=len(photos)) for photos in found]


def suggestions(state: Snapshot, count: int) -> list[Section]:
    return [_section(state, choosing.suggest(state, count))]


def everything(state: Snapshot) -> list[Section]:
    numbers = state.collection.numbers
    return [_section(state, numbers[state.usable[numbers]])]


def in_class(state: Snapshot, number: int) -> list[Section]:
    return [_section(state, photos) for photos in finding.in_class(state, number)]


def suspects(state: Snapshot) -> list[Section]:
    return [_section(state, *finding.suspects(state))]


def similar(state: Snapshot, examples: Indices) -> list[Section]:
    return [_section(state, examples), _section(state, finding.similar(state, examples, SIMILAR))]


def unlike_any(state: Snapshot) -> list[Section]:
    return [_section(state, photos) for photos in finding.unlike_any(state)]


def lookalikes(state: Snapshot) -> list[Section]:
    """The sets that still need work come first: those with an unlabelled photo, or with two labels."""

    def is_settled(photos: Indices) -> bool:
        labels = {state.labels[photo].classes for photo in photos.tolist()}
        return len(labels) == 1 and None not in labels

    return [
        _section(state, photos) for photos in sorted(finding.lookalikes(state), key=is_settled)[:MOST_SETS]
    ]


def skipped(state: Snapshot) -> list[Section]:
    return [_section(state, np.flatnonzero(state.skipped))]


def blind(photos: Indices) -> list[Section]:
    """Photos for the check. Neither a guess nor an earlier label is sent, so neither can be shown."""
    nothing = [None] * len(photos)
    return [{"photos": photos.tolist(), "labels": nothing, "guesses": nothing}]


def _section(
    state: Snapshot, photos: Indices, guesses: Sequence[Classes | None] | None = None, **more: int
) -> Section:
    labels = [state.labels[photo].classes for photo in photos.tolist()]
    return {"photos": photos.tolist(), "labels": labels, "guesses": guesses or state.guesses(photos), **more}
