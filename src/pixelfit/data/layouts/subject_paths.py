"""Subjects that are named in the images' paths, as in patient00017/study1/frontal.jpg."""

import re
from dataclasses import replace

import numpy as np

from pixelfit.data.items import Dataset, Images, Items
from pixelfit.data.tables.headings import SUBJECT_WORDS
from pixelfit.data.tables.subjects import FEWEST_SUBJECTS
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.text import quoted

_SUBJECT = re.compile(rf"(?<![a-z])(?:{'|'.join(sorted(SUBJECT_WORDS))}|person)[-_ ]?\d+")


def grouped_by_path(dataset: Dataset) -> Dataset:
    """`dataset` with a group for each subject, unless it has groups, or the subjects are its classes."""
    train = dataset.train
    if not isinstance(train.source, Images) or any(p.groups is not None for p in dataset.parts.values()):
        return dataset
    if train.labels is None or isinstance(train.inputs, np.ndarray):
        return dataset
    subjects = _subjects(train)
    named = subjects != ""
    distinct, sizes = np.unique(subjects[named], return_counts=True)
    if len(distinct) < FEWEST_SUBJECTS or sizes.max() < 2 or sizes.max() > len(train) / 3:
        return dataset
    if train.label_names is None:
        labels = train.labels[named].tolist()
        # Where most classes have one subject, as in face recognition, no fold could learn what it holds out.
        if len(set(zip(labels, subjects[named], strict=True))) < 2 * len(set(labels)):
            return dataset
    note = (
        f"Images whose paths name one subject, such as {quoted(distinct[:1].tolist())}, share a fold. "
        "To change that, give --group-column none."
    )
    test = dataset.test and replace(dataset.test, groups=_subjects(dataset.test))
    return Dataset(replace(train, groups=subjects, notes=(*train.notes, note)), test)


def _subjects(items: Items) -> NumpyArray:
    """The subject in each path, or "". Of several, such as a patient and her lesion, the outermost."""
    matches = (_SUBJECT.search(name.lower()) for name in items.names)
    return np.array([match[0] if match else "" for match in matches], str)
