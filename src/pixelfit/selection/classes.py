"""From items' labels to classes and targets. This is the one place that asks which kind the labels are."""

import numpy as np

from pixelfit.data.items import Items
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import counted, label_names, quoted
from pixelfit.targets import LabelSets, OneClass, Rule, Targets

MAX_CLASSES = 10_000


def classes_of(items: Items) -> tuple[NumpyArray, Targets]:
    """The sorted classes of labelled training items, and their targets."""
    classes, targets = encode(items)
    names = label_names(classes)
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"The training data has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. "
            "If the labels are really identifiers or measurements, name the right column with --label-column."
        )
    if (targets.y == targets.y[0]).all() or not targets.class_sizes().any():
        unreadable = f" once {counted(len(items.skipped), 'unreadable item')} are left out" * bool(
            items.skipped
        )
        raise InputError(
            f"The training data has only one class ({quoted(names)}){unreadable}. "
            "At least two are needed: name the folder that directly holds a subfolder for each class, "
            "or label more in the table."
        )
    return classes, targets


def match_classes(known: list[str], items: Items, rule: type[Rule]) -> tuple[list[str], Targets]:
    """`known` followed by the classes that only `items` have, and their targets as `rule` needs them."""
    classes, own = encode(items)
    names = label_names(classes)
    index = {name: place for place, name in enumerate(dict.fromkeys([*known, *names]))}
    if len(index) == len(known) + len(names):
        raise InputError(
            f"The test classes ({quoted(names)}) share no name with the model's ({quoted(known)}). "
            "Classes are matched by name."
        )
    places = np.array([index[name] for name in names])
    if not rule.exclusive:
        matrix = np.zeros((len(items), len(index)), np.float32)
        matrix[:, places] = own.matrix()
        return list(index), LabelSets(matrix, len(index))
    if isinstance(own, LabelSets):
        raise InputError(
            "These items have several labels each, but the model gives one class an item. "
            "Train on labels of this kind, or give one label an item."
        )
    return list(index), OneClass(places[own.y], len(index))


def encode(items: Items) -> tuple[NumpyArray, Targets]:
    """The sorted classes of labelled items, and their targets, with no check that they can be learnt."""
    labels = np.asarray(items.labels)
    if items.label_names is not None:
        return np.array(items.label_names), LabelSets(labels, len(items.label_names))
    classes, y = np.unique(labels, return_inverse=True)
    return classes, OneClass(y, len(classes))
