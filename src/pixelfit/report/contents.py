"""What a report is made from."""

from dataclasses import dataclass

from pixelfit.data.items import Part, Skipped
from pixelfit.model import Model
from pixelfit.selection.assessment import Assessment
from pixelfit.selection.estimate import Estimate
from pixelfit.selection.groups import Grouping
from pixelfit.selection.search import Trials


@dataclass(frozen=True, eq=False)
class Scored:
    """Labelled items and what the model made of them. Every field has the same items in the same order."""

    source: Part  # as read: image files, image arrays, or vectors (an `embed` folder's items may be paths)
    rows: Part  # as the classifier sees them, with 16×16 thumbnails if they were ever images
    assessment: Assessment
    estimate: Estimate
    grouping: Grouping


@dataclass(frozen=True, eq=False)
class Report:
    """A training run, or with no `trials`, a saved model's evaluation on a test set."""

    model: Model
    scored: Scored  # out of fold for a training run
    skipped: tuple[Skipped, ...]
    notes: tuple[str, ...]  # cautions, each a whole sentence
    trials: Trials | None = None
    test: Scored | None = None  # of a training run that had a test part
    test_copies: tuple[tuple[int, int], ...] = ()  # (row of `test`, the row of `scored` that it is a copy of)
