"""What a reader of the figures should know, in whole sentences."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from pixelfit.classifiers.knn import StoredNeighbors
from pixelfit.data.tables.columns import plain
from pixelfit.model import Model
from pixelfit.report.contents import Scored
from pixelfit.runtime.text import counted, listed
from pixelfit.selection.groups import groups_in_class


def training_cautions(model: Model, scored: Scored, folds: int, by_default: bool) -> tuple[str, ...]:
    """`by_default` says that the metric was chosen from the data, not by the user."""
    notes = list(_about_classes(scored, folds, by_default))
    y = scored.assessment.y
    if duplicates := scored.grouping.duplicates:
        disputed = sum(len(set(y[rows])) > 1 for rows in duplicates)
        notes.append(
            f"Found {counted(len(duplicates), 'set')} of copies, and kept each in one fold."
            + f" The labels disagree in {disputed:,} of them." * bool(disputed)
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


def leak_cautions(copies: int, grouped: int) -> tuple[str, ...]:
    """Count the test items that are copies of training items, and those that share their groups."""
    leaks = {"copied from the training data": copies, "from groups that were also trained on": grouped}
    return tuple(
        f"The test part holds {counted(count, 'item')} {origin}, so the test accuracy may flatter the model."
        for origin, count in leaks.items()
        if count
    )


def _about_classes(scored: Scored, folds: int, by_default: bool) -> Iterator[str]:
    classes, y = np.array(scored.assessment.classes), scored.assessment.y
    sizes = np.bincount(y)
    spellings = Counter(map(plain, classes))
    if twins := [
        name for name in classes.tolist() if any(map(str.isalpha, name)) and spellings[plain(name)] > 1
    ]:
        yield f"These classes differ only in case or punctuation, and were kept apart: {listed(twins, 20)}."
    if by_default and scored.estimate.metric == "balanced":
        yield (
            f"The largest class is {sizes.max() / sizes.min():,.0f} times the smallest, so the classes were "
            "weighted and the model was chosen by balanced accuracy. --metric accuracy turns that off."
        )
    groups = groups_in_class(y, scored.grouping.groups)
    if few := classes[sizes < folds].tolist():
        yield f"Accuracy is not measured well for classes with fewer than {folds} items: {listed(few, 20)}."
    if alike := classes[(groups < folds) & (sizes >= folds)].tolist():
        yield (
            f"Accuracy is not measured well for classes whose items fall into fewer than {folds} groups of "
            f"copies, bursts or the like: {listed(alike, 20)}. Add images taken at other times or places."
        )
