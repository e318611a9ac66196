"""How often the model is right, measured on photos that were drawn at random.

Every photo has a random ticket, and the check asks in the order of the tickets. So those that it has reached
are a fair sample of all: labelled or not, and however late they joined the collection. Drawing from the
unlabelled alone would flatter the model, since the hard photos are the ones that were suggested.
"""

from dataclasses import dataclass

import numpy as np

from pixelfit.labelling.labels import Check, Drawn
from pixelfit.labelling.snapshot import Snapshot
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.selection.estimate import Interval, wilson
from pixelfit.selection.folds import FEWEST_INDEPENDENT


@dataclass(frozen=True)
class Checked:
    """What the check has found. With several labels a photo, an answer is right only if all of them are."""

    answered: int
    unanswered: int  # reached, but skipped or left out. The intervals allow for them all going either way.
    revised: int  # answers that were changed with the guess in sight, which the lower limit counts as wrong
    accuracy: Interval | None  # on a photo of this collection that the model has not learnt from
    wrong: Interval | None  # how many of the photos that no person has labelled the model has wrong


def next_to_ask(state: Snapshot, count: int) -> Indices:
    """The photos with the lowest tickets that the check has yet to hear about."""
    photos = _in_ticket_order(state)
    return np.asarray(photos[_states(state)[photos] == Check.NOT_ASKED][:count])


def measure(state: Snapshot) -> Checked:
    """Each answer is compared with a model that learnt from nine tenths of the others, and never from it."""
    photos = _in_ticket_order(state)
    states = _states(state)[photos]
    reach = max(np.flatnonzero(states != Check.NOT_ASKED), default=-1) + 1
    photos, states = photos[:reach], states[:reach]
    answered, revised = np.isin(states, (Check.ANSWERED, Check.REVISED)), states == Check.REVISED
    counts = int(answered.sum()), int((~answered).sum()), int(revised.sum())
    model, ready = state.model, state.embedded.ready[photos]
    if model is None or (answered & ready).sum() < FEWEST_INDEPENDENT:
        return Checked(*counts, None, None)
    right = np.zeros(len(state.usable), bool)
    right[model.photos] = model.targets.is_right(model.targets.decide(model.held_out_scores))

    def share_right(among: NumpyArray) -> Interval:
        total, hits = among.sum(), right[photos] & answered & among
        low = wilson((hits & ~revised).sum() / total, total)[0]
        high = wilson((hits | (among & ~answered)).sum() / total, total)[1]
        return Interval(float(hits.sum() / (answered & among).sum()), low, high)

    # Only the photos that were unlabelled when they were drawn speak for those that are unlabelled still.
    fresh = ready & np.array([state.drawn.get(photo) != Drawn.LABELLED for photo in photos.tolist()])
    if (fresh & answered).sum() < FEWEST_INDEPENDENT:
        return Checked(*counts, share_right(ready), None)
    share, left = share_right(fresh), int((state.usable & ~state.labelled).sum())
    wrong = Interval(*(left * (1 - value) for value in (share.estimate, share.high, share.low)))
    return Checked(*counts, share_right(ready), wrong)


def expected_wrong(state: Snapshot) -> float | None:
    """How many unlabelled photos the model itself expects to have wrong. That is no measurement."""
    photos = np.flatnonzero(state.embedded.ready & ~state.labelled)
    if state.model is None or not len(photos):
        return None
    return float((1 - state.model.confidence(photos)).mean() * (state.usable & ~state.labelled).sum())


def _in_ticket_order(state: Snapshot) -> Indices:
    photos = np.flatnonzero(state.usable & ~state.collection.held_out)
    return np.asarray(photos[np.argsort(state.collection.tickets[photos])])


def _states(state: Snapshot) -> NumpyArray:
    """Each photo's `Check`, by number."""
    states = np.zeros(len(state.usable), np.uint8)
    states[list(state.labels.entries)] = [entry.check for entry in state.labels.entries.values()]
    return states
