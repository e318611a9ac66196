"""Data frames, read by the rules for every table."""

from typing import Any

import numpy as np

from pixelfit.data.items import Dataset, Request
from pixelfit.data.labels import Labels, array_labels, given_labels
from pixelfit.data.tables.label_files import as_dataset
from pixelfit.data.tables.roles import Given, decide_roles
from pixelfit.data.tables.sheet import Column, Sheet, matrix_columns, text_column, typed_columns
from pixelfit.runtime.errors import InputError


def is_frame(value: Any) -> bool:
    """Whether `value` is a data frame, of pandas or of any library that converts one to an array."""
    return hasattr(value, "columns") and hasattr(value, "__array__")


def read_frame(
    frame: Any, request: Request, y: Any = None, groups: Any = None, split: bool = True
) -> Dataset:
    """A frame, with its labels and groups beside it or among its columns. Without `split`, it is one part."""
    sheet = Sheet(_columns(frame))
    labels = None if y is None else given_labels(y, len(sheet), request.multi_label)
    if labels is None and request.label_column is None and request.predicting:
        labels = Labels(None)
    names = None if groups is None else array_labels(groups, len(sheet))
    grouping = None if names is None else text_column("(groups)", names.astype(str).tolist())
    roles = decide_roles(sheet, request, Given(labels=labels, groups=grouping))
    if request.predicting:  # a caller expects an answer for each of the frame's rows
        roles.split = None
    elif roles.split and not split:
        roles.notes.append("The column that marks a split was not used, since the parts were given apart.")
        roles.split = None
    return as_dataset(roles)


def _columns(frame: Any) -> list[Column]:
    headings = list(map(str, frame.columns))
    kinds = set(getattr(frame, "dtypes", [None]))
    if hasattr(frame, "iloc") and (len(kinds) > 1 or not all(isinstance(kind, np.dtype) for kind in kinds)):
        cells = [frame.iloc[:, place].to_numpy() for place in range(len(headings))]
    else:
        matrix = np.asarray(frame)
        if matrix.dtype.kind in "biuf" and matrix.size:
            return matrix_columns(headings, np.ascontiguousarray(matrix))
        cells = list(matrix.T)
    if not cells or not len(cells[0]):
        raise InputError(
            f"The data frame is empty: its shape is {np.shape(frame)}. Expected at least one row."
        )
    return [column for named in zip(headings, cells, strict=True) for column in typed_columns(*named)]
