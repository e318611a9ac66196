"""What a reader of the figures should know, in whole sentences."""

from collections.abc import Iterator, Sized

import numpy as np

from pixelfit.classifiers.knn import StoredNeighbors
from pixelfit.model import Model
from pixelfit.report.contents import Scored
from pixelfit.runtime.text import counted, listed


def training_cautions(
    model: Model, scored: Scored, test: Scored | None, test_copies: Sized, folds: int, by_default: bool
) -> tuple[str, ...]:
    """`by_default` says that the metric was chosen from the data, not by the user."""
    notes = list(_about_classes(scored, folds, by_default))
    y = scored.assessment.y
    if duplicates := scored.grouping.duplicates:
        disputed = sum(len(set(y[rows])) > 1 for rows in duplicates)
        notes.append(
            f"Found {counted(len(duplicates), 'set')} of copies, and kept each in one fold."
            + f" The labels disagree in {disputed:,} of them." * bool(disputed)
        )
    if test is not None:
        notes += test_cautions(model, test)
    if len(test_copies):
        notes.append(
            f"The test part holds {counted(len(test_copies), 'item')} copied from the training data, "
            "so the test accuracy may flatter the model."
        )
    if isinstance(model.classifier, StoredNeighbors):
        notes.append("A kNN model file holds its training rows: share it only where you would share those.")
    return tuple(notes)


def test_cautions(model: Model, test: Scored) -> tuple[str, ...]:
    """Name the classes that the test part has and the model lacks."""
    new = test.assessment.classes[len(model.classes) :]
    return (
        f"The model was never shown these test classes, which count as wrong: {listed(new, 20)}.",
    ) * bool(new)


def _about_classes(scored: Scored, folds: int, by_default: bool) -> Iterator[str]:
    classes, y = np.array(scored.assessment.classes), scored.assessment.y
    sizes = np.bincount(y)
    if by_default and scored.estimate.metric == "balanced":
        yield (
            f"The largest class is {sizes.max() / sizes.min():,.0f} times the smallest, so the classes were "
            "weighted and the model was chosen by balanced accuracy. --metric accuracy turns that off."
        )
    groups = np.bincount(np.unique(scored.grouping.groups * len(sizes) + y) % len(sizes))
    if few := classes[sizes < folds].tolist():
        yield f"Accuracy is not measured well for classes with fewer than {folds} items: {listed(few, 20)}."
    if alike := classes[(groups < folds) & (sizes >= folds)].tolist():
        yield (
            f"Accuracy is not measured well for classes whose items fall into fewer than {folds} groups of "
            f"copies, bursts or the like: {listed(alike, 20)}. Add images taken at other times or places."
        )
