"""The labels that a table's cells hold: one class an item, one-hot columns, or several labels an item."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from pixelfit.data.items import Request
from pixelfit.data.labels import Labels, flag_labels, set_labels, text_labels, unify_spellings
from pixelfit.data.tables.sheet import Column
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import counted, quoted

_LIST = re.compile(r"\[.*\]|\{.*\}", re.DOTALL)
_CHOICES = re.compile(r'\{"choices": ?(\[.*\])\}')  # Label Studio's, where a single label stands bare
_ELEMENT = re.compile(r"""'([^']*)'|"([^"]*)"|([^,;|'"\s][^,;|]*)""")
_UNLABELLED_SHARE = 0.25  # one-hot rows of zeros are rows not yet done; any more are an answer: "none"


def read_labels(columns: Sequence[Column], request: Request, a_row_for_each_label: bool = False) -> Labels:
    """The labels in these columns. `a_row_for_each_label` says that items have several rows."""
    if not columns:
        return Labels(None)
    if len(columns) > 1 and all(column.flags is not None for column in columns):
        return _from_flags(columns, request)
    if len(columns) > 1:  # label_1, label_2 and so on
        rows = zip(*(column.texts for column in columns), strict=True)
        return set_labels([[cell for cell in row if cell] or None for row in rows])
    return _from_cells(columns[0].texts, request, a_row_for_each_label)


def one_class(texts: Sequence[str], notes: tuple[str, ...] = ()) -> Labels:
    """Each cell as the name of a class."""
    if (labels := text_labels(texts)) is None:
        return Labels(None)
    labels, spellings = unify_spellings(labels)
    return Labels(labels, None, notes + spellings)


def parted(cell: str, joint: str | None) -> list[str]:
    """The labels that `joint` joins in a cell. None stands for spaces."""
    return [part.strip() for part in cell.split(joint) if part.strip()]


def _from_cells(texts: list[str], request: Request, a_row_for_each_label: bool) -> Labels:
    cells = [cell for cell in dict.fromkeys(texts) if cell]
    if choices := {cell: match[1] for cell in cells if (match := _CHOICES.fullmatch(cell))}:
        return set_labels([_elements(choices[t]) if t in choices else [t] if t else None for t in texts])
    if cells and all(map(_LIST.fullmatch, cells)):
        sets = {cell: _elements(cell) for cell in cells}
        if not request.multi_label and all(len(labels) == 1 for labels in sets.values()):
            return one_class([sets[text][0] if text else "" for text in texts])
        return set_labels([sets.get(text) for text in texts])

    joints = [joint for joint in "|;," if any(joint in cell for cell in cells)]
    # "cat/dog" and "salt+pepper" may be classes of their own, so only --multi-label parts them.
    weak = [joint for joint in "+/" if _joins_whole_cells(set(cells), joint)]
    joints += weak if request.multi_label else []
    joint = next((joint for joint in joints if request.multi_label or _joins_labels(cells, joint)), None)
    if joint is None and not request.multi_label:
        return one_class(texts, _doubts(cells, joints + weak, request))
    if joint is None and (a_row_for_each_label or not _recurring(cells, None)):
        sets = {cell: [cell] for cell in cells}
    else:
        sets = {cell: [] if cell == "[]" else parted(cell, joint) for cell in cells}
    labels = set_labels([sets.get(text) for text in texts])
    if blank := texts.count(""):
        note = f"A blank label was read as unlabelled in {counted(blank, 'row')}. Write [] for no label."
        return labels._replace(notes=(*labels.notes, note))
    return labels


def _joins_whole_cells(cells: set[str], joint: str) -> bool:
    return any(len(parts := parted(cell, joint)) > 1 and cells.issuperset(parts) for cell in cells)


def _elements(cell: str) -> list[str]:
    """A list as JSON, Python or NumPy writes it."""
    with suppress(ValueError, RecursionError):
        if isinstance(values := json.loads(cell), list):
            return [str(value) for value in values if value not in (None, "")]
    if re.fullmatch(r"[\d\s]+", cell[1:-1]):
        return cell[1:-1].split()
    return [text for groups in _ELEMENT.findall(cell[1:-1]) if (text := "".join(groups).strip())]


def _recurring(cells: Sequence[str], joint: str | None) -> set[str]:
    """The parts that turn up in more than one of these distinct cells."""
    counts = Counter(part for cell in cells for part in set(parted(cell, joint)))
    return {part for part, count in counts.items() if count > 1}


def _joins_labels(cells: Sequence[str], joint: str | None) -> bool:
    """Whether the parts of joined cells are labels in their own right, rather than the words of one name."""
    sets = [parted(cell, joint) for cell in cells]
    alone = {labels[0] for labels in sets if len(labels) == 1}
    combined = [labels for labels in sets if len(labels) > 1]
    parts = {part for labels in combined for part in labels}
    if joint in ("|", ";") and parts & alone:
        return True
    if joint is None and parts & alone and all(map(str.isdecimal, parts)):
        return True
    if joint is None:  # "oak", "red oak" and "pin oak" are three trees
        free = any(alone.issuperset(labels) for labels in combined) and 2 * len(parts & alone) > len(parts)
    else:
        free = 2 * len(parts & alone) > len(parts)
    # Tags mix freely, in any number. Names such as "tomato, blight" have the same number of parts.
    return free or (len(combined) > 1.5 * len(parts) and len(set(map(len, combined))) > 2)


def _doubts(cells: Sequence[str], joints: Sequence[str], request: Request) -> tuple[str, ...]:
    """A sentence on cells that are read as one class each, although they may be several labels."""
    if request.predicting:
        return ()
    cells = list(dict.fromkeys(" ".join(cell.split()) for cell in cells))
    spaced = _joins_labels(cells, None)
    if spaced and request.label_column is None:
        example = max(cells, key=lambda cell: sum(part in cells for part in cell.split()))
        raise InputError(
            f"The label {quoted([example])} could be one class, or several labels parted by spaces. Give "
            "--multi-label for several, or name the column with --label-column for one class a cell."
        )
    doubtful = [cell for cell in cells if any(joint in cell for joint in joints)]
    recurring, lengths = _recurring(cells, None), {len(cell.split()) for cell in cells}
    doubtful += [
        cell for cell in cells if len(lengths) > 1 and " " in cell and recurring.issuperset(cell.split())
    ]
    if not doubtful:
        return ()
    return (
        f"Labels such as {quoted(doubtful[:1])} were read as one class. For several, give --multi-label.",
    )


def _from_flags(columns: Sequence[Column], request: Request) -> Labels:
    names = [column.heading for column in columns]
    if len(set(names)) < len(names):
        raise InputError(f"Some columns of labels share a heading: {quoted(names, 10)}. Rename them.")
    stems, _, places = zip(*(name.rpartition("_") for name in names), strict=True)
    if set(stems) <= {"label", "labels"}:  # a list of flags in each cell, or label_cat and label_dog
        names = [place if stem else name for name, stem, place in zip(names, stems, places, strict=True)]
    flags = np.column_stack([np.asarray(column.flags) for column in columns])
    if "Unlabeled" in names:  # as Roboflow marks a photo that nobody has labelled
        flags[flags[:, names.index("Unlabeled")] == 1] = np.nan
        flags = np.delete(flags, names.index("Unlabeled"), axis=1)
        names.remove("Unlabeled")
    labels = flag_labels(flags, names)
    assert labels.values is not None
    assert labels.names is not None
    yes = labels.values == 1
    none = int((~yes.any(axis=1) & (labels.values == 0).any(axis=1)).sum())
    if request.multi_label or yes.sum(axis=1).max() > 1:
        return labels
    if none > _UNLABELLED_SHARE * len(flags):
        note = f"No row has two labels, but {none:,} have none, so each column is a label of its own."
        return labels._replace(notes=(*labels.notes, note))
    note = f'Rows with no 1 are unlabelled ({none:,}). If they mean "none of these", give --multi-label.'
    classes = np.where(yes.any(axis=1), np.array(labels.names)[yes.argmax(axis=1)], "")
    return one_class(classes.tolist(), (note,) if none else ())
