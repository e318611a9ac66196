"""A table that names images and gives their labels."""

from pathlib import Path

from pixelfit.data.columns import (
    ID_NAMES,
    IMAGE_NAMES,
    LABEL_NAMES,
    is_predictions,
    label_column,
    listed,
    named,
)
from pixelfit.data.containers import has_image_suffix
from pixelfit.data.dataset import Dataset, Part, Request, Skipped
from pixelfit.data.labels import text_labels
from pixelfit.data.lookup import find_images
from pixelfit.data.numeric_tables import numeric_columns, read_numeric_table
from pixelfit.data.splits import split_rows
from pixelfit.data.tables import Row, Table, open_table, role_in, text_of
from pixelfit.runtime.errors import InputError

_FEATURE_COLUMNS = 16  # this many numbers beside a name are its features, not a box or a size


def read_table(path: Path, request: Request) -> Dataset:
    """A CSV or TSV file: a label file if it names images, otherwise a table of numbers."""
    table = open_table(path)
    numbers = len(numeric_columns(table))
    column = _named_images(table)
    certain = column is not None
    if column is None and numbers < _FEATURE_COLUMNS:
        column = _possible_images(table, request)
    if column is None:
        return read_numeric_table(table, request)

    names = [text_of(row.cells[column]) for row in table.rows()]
    heading = table.columns[column] if table.header and not named(table.columns, LABEL_NAMES) else ""
    found = find_images([*names, heading], path, either_root=is_predictions(table.columns))
    if heading in found:
        table = table.without_header()
    if found and (certain or numbers < 3 or 2 * len(found) >= len(set(names))):
        return _read_label_file(table, column, found, request)
    features = set(numeric_columns(table)) - {column, *named(table.columns, LABEL_NAMES)}
    if len(features) >= (_FEATURE_COLUMNS if certain else 1):
        return read_numeric_table(table, request)
    raise InputError(
        f"None of the images in column {table.columns[column]!r} was found: {listed(filter(None, names), 3)}. "
        f"They were looked for in {path.absolute().parent}, in its subfolders and in the working directory."
    )


def _named_images(table: Table) -> int | None:
    """The column that plainly names images, by its heading or by its cells' extensions."""
    headed = named(table.columns, IMAGE_NAMES)
    files = [c for c in range(len(table.columns)) if any(map(has_image_suffix, table.seen(c)))]
    candidates = [column for column in files if column in headed] or files or headed
    if len(candidates) > 1:
        # A path beside its own last part says the same thing twice.
        first = {column: "".join(table.seen(column)[:1]) for column in candidates}
        longest = max(candidates, key=lambda column: len(first[column]))
        if not all(first[longest].endswith(cell) for cell in first.values()):
            raise InputError(
                f"The images could be in any of these columns: {listed(table.columns[c] for c in candidates)}. "
                "Give the heading 'image' to one of them only."
            )
        return longest
    return candidates[0] if candidates else None


def _possible_images(table: Table, request: Request) -> int | None:
    """A column of identifiers, which may be images' names without their extension."""
    labels = named(table.columns, LABEL_NAMES)
    used = [c for c in range(len(table.columns)) if table.seen(c)]
    others = [c for c in used if c not in labels and table.columns[c] != request.label_column]
    numeric = numeric_columns(table)
    identifiers = [c for c in named(table.columns, ID_NAMES - {""}) if c in others]
    distinct = [c for c in others if len(set(table.seen(c))) == len(table.seen(c))]
    texts = [c for c in distinct if c not in numeric]
    return next(
        iter([c for c in texts if c in identifiers] or identifiers or texts or distinct * (len(used) <= 2)),
        None,
    )


def _read_label_file(table: Table, column: int, found: dict[str, Path], request: Request) -> Dataset:
    group, split = table.group_column(), table.split_column()
    spare = [
        other
        for other in range(len(table.columns))
        if other not in (column, group, split, *named(table.columns, ID_NAMES)) and table.seen(other)
    ]
    label = label_column(table.columns, request, spare)

    def text(row: Row, column: int | None) -> str:
        return "" if column is None else text_of(row.cells[column])

    rows: dict[Path, Row] = {}
    skipped = []
    for row in table.rows():
        name = text(row, column)
        if name not in found:
            reason = f"line {row.line} of {table.path} names {'a missing' if name else 'no'} image"
            skipped.append(Skipped(name or f"line {row.line}", reason))
            continue
        first = rows.setdefault(found[name], row)
        if not text(first, label):
            rows[found[name]] = row
        elif text(row, label) not in ("", text(first, label)) and not request.predicting:
            raise InputError(
                f"{name} is {text(first, label)!r} on line {first.line} and {text(row, label)!r} on line "
                f"{row.line}. An image has one label: remove one of the two lines."
            )
    part = Part(
        items=[str(path) for path in rows],
        inputs=list(rows),
        labels=text_labels([text(row, label) for row in rows.values()]),
        groups=text_labels([text(row, group) if group != label else "" for row in rows.values()]),
        skipped=tuple(skipped),
    )
    return split_rows(part, None if split is None else [role_in(row, split) for row in rows.values()])
