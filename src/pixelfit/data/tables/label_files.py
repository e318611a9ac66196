"""A table that names images and gives their labels."""

from pathlib import Path

from pixelfit.data.images.containers import has_image_suffix
from pixelfit.data.items import Dataset, Images, Items, Request, Skipped
from pixelfit.data.labels import text_labels
from pixelfit.data.splits import split_rows
from pixelfit.data.tables.columns import (
    ID_NAMES,
    IMAGE_NAMES,
    KNOWN_NAMES,
    LABEL_NAMES,
    ROW_NAMES,
    asked_for,
    headings,
    is_predictions,
    label_column,
    named,
)
from pixelfit.data.tables.delimited import Row, Table, open_table, role_in, text_of
from pixelfit.data.tables.lookup import find_images
from pixelfit.data.tables.numeric import numeric_columns, read_numeric_table
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.progress import note
from pixelfit.runtime.text import listed

_MANY_COLUMNS = 16  # this many numbers beside a name are its features, not a box or a size


def read_table(path: Path, request: Request) -> Dataset:
    """A CSV or TSV file: a label file if it names images, otherwise a table of numbers."""
    table = open_table(path, request)
    numeric = set(numeric_columns(table))
    column = _named_images(table)
    certain = column is not None
    if column is None and len(numeric) < _MANY_COLUMNS:
        column = _possible_images(table, numeric, request)
    if column is None:
        return read_numeric_table(table, request)

    names = [text_of(row.cells[column]) for row in table.rows()]
    heading = "" if named(table.columns, KNOWN_NAMES - {""}) or not table.header else table.columns[column]
    found = find_images([*names, heading], path, either_root=is_predictions(table.columns))
    if heading in found:
        table = table.without_header()
    spare = _spare(table, column)
    features = len(numeric.intersection(spare)) - numeric.issuperset(spare)  # one may be the label
    if features >= (_MANY_COLUMNS if certain else 1):
        if 2 * len(found) < len(set(names)):
            return read_numeric_table(table, request)
        if not certain and column in numeric:
            raise InputError(
                f"Column {table.columns[column]!r} could number the rows, or name images such as "
                f"{next(iter(found.values()))}. Give it the heading 'row' to learn from the table's numbers, "
                "or 'image' to learn from the images."
            )
    if not found:
        raise InputError(
            f"None of the images in column {table.columns[column]!r} was found, such as "
            f"{listed([name for name in names if name], 3)}. They were looked for in "
            f"{path.absolute().parent}, in its subfolders and in the working directory."
        )
    return _read_label_file(table, column, found, request)


def _named_images(table: Table) -> int | None:
    """The column that plainly names images, by its heading or by its cells' extensions."""
    headed = named(table.columns, IMAGE_NAMES)
    files = [c for c in range(len(table.columns)) if any(map(has_image_suffix, table.seen(c)))]
    candidates = [column for column in files if column in headed] or files or headed
    first = {column: "".join(table.seen(column)[:1]) for column in candidates}
    longest = max(candidates, key=lambda column: len(first[column]), default=None)
    # A path beside its own last part says the same thing twice.
    if longest is not None and not all(first[longest].endswith(cell) for cell in first.values()):
        raise InputError(
            "The images could be in any of these columns: "
            f"{headings(table.columns[c] for c in candidates)}. Give the heading 'image' to one of them only."
        )
    return longest


def _possible_images(table: Table, numeric: set[int], request: Request) -> int | None:
    """A column of identifiers, which may be images' names without their extension."""
    used = [column for column in range(len(table.columns)) if table.seen(column)]
    labels = asked_for(table.columns, request) or named(table.columns, LABEL_NAMES)
    others = [column for column in used if column not in labels + named(table.columns, ROW_NAMES)]
    identifiers = [column for column in named(table.columns, ID_NAMES) if column in others]
    distinct = [column for column in others if len(set(table.seen(column))) == len(table.seen(column))]
    texts = [column for column in distinct if column not in numeric]
    likeliest = [column for column in texts if column in identifiers] or identifiers or texts
    counts = [column for column in distinct if len(used) <= 2 and "".join(table.seen(column)).isdecimal()]
    return next(iter(likeliest or counts), None)


def _spare(table: Table, images: int) -> list[int]:
    """The columns that have no other use, among which are the labels."""
    taken = (
        images,
        table.group_column(),
        table.split_column(),
        *named(table.columns, ID_NAMES | IMAGE_NAMES),
    )
    return [column for column in range(len(table.columns)) if column not in taken and table.seen(column)]


def _read_label_file(table: Table, column: int, found: dict[str, Path], request: Request) -> Dataset:
    group, split = table.group_column(), table.split_column()
    spare = _spare(table, column) or [c for c in named(table.columns, {"name"}) if c != column]
    label = label_column(table.columns, request, spare)
    unused = [table.columns[other] for other in spare if other != label]
    if unused and group is None and not (request.predicting or is_predictions(table.columns)):
        note(
            f"Not using {headings(unused)}. To keep a site or a camera in one fold, head its column 'group'."
        )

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
    part = Items(
        names=[str(path) for path in rows],
        source=Images(list(rows)),
        labels=text_labels([text(row, label) for row in rows.values()]),
        groups=text_labels([text(row, group) if group != label else "" for row in rows.values()]),
        skipped=tuple(skipped),
    )
    return split_rows(part, None if split is None else [role_in(row, split) for row in rows.values()])
