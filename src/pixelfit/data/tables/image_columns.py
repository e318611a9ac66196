"""Which column of a table names its images, and the file for each row."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice, permutations
from pathlib import Path
from typing import NamedTuple

from pixelfit.data.images.containers import has_image_suffix
from pixelfit.data.tables.headings import (
    IMAGE_NAMES,
    IMAGE_WORDS,
    LABEL_NAMES,
    PIXEL,
    ROW_NAMES,
    which_column,
    words,
)
from pixelfit.data.tables.lookup import ImageFinder
from pixelfit.data.tables.sheet import Column, Sheet
from pixelfit.data.tables.subjects import is_identifier
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import quoted

_VECTOR_COLUMNS = 16  # this many measurements beside a file's name are its features, not a box or a size
_SERIES_COLUMNS = 5  # and so are this many fractions under numbered headings, such as e1, e2...
_FEWEST_MEASURES = 3  # fewer columns of numbers may be a few facts about each photo
_GLANCE = 50  # cells of a column that are tried as names
_LONG = 2000  # rows. In a longer table, the rest are looked up only if one of those is found
_MOST_FOLDERS = 4  # in a name, for the depth of the search


class Located(NamedTuple):
    """The images of a table's rows."""

    column: Column
    folders: Sequence[Column]  # whose cells lead to the names in `column`
    files: list[Path | None]
    finder: ImageFinder

    @property
    def share(self) -> float:
        """Of the rows that name an image, how many have one."""
        return sum(file is not None for file in self.files) / max(1, sum(map(bool, self.column.texts)))

    def none_found(self) -> InputError:
        """The refusal of a table whose images are all missing."""
        return InputError(
            f"None of the images in column {quoted([self.column.heading])} was found, such as "
            f"{quoted(_glance(self.column), 3)}. They were looked for in {self.finder.root.absolute()}, "
            "in its subfolders and in the working directory. Move the table to the folder that holds the "
            "images, or choose another column with --image-column. If the table's own numbers are the "
            "features, leave this column out with --ignore-columns."
        )


def certain_images(columns: Sequence[Column]) -> Column | None:
    """The column that plainly names images, by its cells' extensions or by its heading."""
    files = [c for c in columns if c.numbers is None and any(map(has_image_suffix, _glance(c)))]
    files = [column for column in files if not column.words & {"mask", "masks"}] or files
    headed = [c for c in columns if c.name in IMAGE_NAMES and not c.is_fractional]
    # A number that repeats under such a heading, as `item` or `path`, is a category.
    headed = [c for c in headed if c.numbers is None or c.rows_per_value < (10 if "im" in c.name else 2)]
    worded = [c for c in columns if c.words & IMAGE_WORDS and c.numbers is None and c.rows_per_value < 1.5]
    candidates = [column for column in files if column in headed] or files or headed or worded
    first = {column: "".join(_glance(column)[:1]) for column in candidates}
    longest = max(candidates, key=lambda column: len(first[column]), default=None)
    # A path beside its own last part says the same thing twice.
    if longest is None or all(first[longest].endswith(cell) for cell in first.values()):
        return longest
    if not files and len(names := [c for c in candidates if words(c.heading)[-1:] != ("path",)]) == 1:
        return names[0]  # and the path is its folder
    raise which_column("images", (column.heading for column in candidates), "--image-column")


def possible_images(columns: Sequence[Column]) -> list[Column]:
    """Columns of identifiers, which may be images' names without their extension. The likeliest is first."""
    others = [c for c in columns if not c.is_fractional and (c.numbers is None or c.name not in ROW_NAMES)]
    others = [column for column in others if column.numbers is not None or column.flags is None]
    identifiers = [column for column in others if is_identifier(column)]
    texts = [column for column in others if column.numbers is None and column.rows_per_value < 4]
    first = [column for column in others[:1] if column is columns[0] and column.rows_per_value == 1]
    ranked = sorted(identifiers + texts, key=lambda c: (c.numbers is not None, c.rows_per_value))
    return list(dict.fromkeys(ranked + first))


def locate(sheet: Sheet, columns: Sequence[Column], others: Sequence[Column], either_root: bool) -> Located:
    """The images of the first of `columns` that names some. One or two of `others` may give their folder."""
    depth = max(name.replace("\\", "/").count("/") for column in columns for name in ["", *_glance(column)])
    finder = ImageFinder(sheet.path, either_root, min(depth, _MOST_FOLDERS))
    tried = []
    for column in columns:
        if column.length > _LONG and not _any_exists(finder, _glance(column)):
            tried.append(Located(column, [], [None] * column.length, finder))
            continue
        tried.append(_locate(finder, column, [other for other in others if other is not column]))
        if tried[-1].share >= 0.5:
            break
    return max(tried, key=lambda located: located.share)


def _any_exists(finder: ImageFinder, names: Sequence[str]) -> bool:
    try:
        return any(map(has_image_suffix, names)) or bool(finder.find(names))
    except InputError:  # there are several of one name
        return True


def _locate(finder: ImageFinder, column: Column, others: Sequence[Column]) -> Located:
    def attempt(folders: Sequence[Column]) -> Located:
        rows = zip(*(folder.texts for folder in folders), column.texts, strict=True)
        names = ["/".join(filter(None, row)) if row[-1] else "" for row in rows]
        found = finder.find(names)
        return Located(column, folders, [found.get(name) for name in names], finder)

    def distinct(located: Located) -> int:
        return len(set(located.files) - {None})

    doubt = None
    try:
        best = attempt([])
    except InputError as error:  # a name that is in several folders
        best, doubt = Located(column, [], [None] * column.length, finder), error
    if distinct(best) < column.length / 2 or (best.share > 0 and column.rows_per_value > 1) or doubt:
        named = [c for c in others if finder.subfolders and not c.is_fractional and _names_folders(c, finder)]
        for folders in (*permutations(named[:4], 1), *permutations(named[:4], 2)):
            if distinct(best) == column.length:
                break
            try:
                best = max(best, attempt(folders), key=distinct)
            except InputError:
                continue
    if doubt and not best.folders:
        raise doubt
    return best


def _names_folders(column: Column, finder: ImageFinder) -> bool:
    if column.numbers is not None and not any(name.isdecimal() for name in finder.folder_names):
        return False
    return any(map(finder.is_folder, _glance(column)))


def _glance(column: Column) -> list[str]:
    filled = [text for text in column.texts if text]
    return filled[:: max(1, len(filled) // _GLANCE)]


def holds_vectors(columns: Sequence[Column]) -> bool:
    """Whether these columns are an image's features, rather than a few facts about it."""
    fractions = Counter(column.words for column in columns if column.is_fractional and column.flags is None)
    if fractions.total() >= _VECTOR_COLUMNS or max(fractions.values(), default=0) >= _SERIES_COLUMNS:
        return True
    numeric = [column for column in columns if column.numbers is not None]
    if sum(bool(PIXEL.fullmatch(column.heading)) for column in numeric) >= _VECTOR_COLUMNS:
        return True
    # Grades and counts of what a photo shows take few values. Quantised features take many.
    many = (column for column in numeric if column.flags is None and len(column.values) > 10)
    return len(list(islice(many, _VECTOR_COLUMNS))) == _VECTOR_COLUMNS


def only_numbers_rows(candidates: Sequence[Column], columns: Sequence[Column]) -> bool:
    """Whether these `candidates` for images' names are plain numbers, in a table of measurements."""
    measures = [c for c in columns if c.numbers is not None and c.flags is None and c not in candidates]
    measures = [c for c in measures if c.name not in LABEL_NAMES and not c.words & {"width", "height"}]
    return len(measures) >= _FEWEST_MEASURES and all(c.numbers is not None for c in candidates)


def are_images(located: Located, others: Sequence[Column], labels: Sequence[Column]) -> bool:
    """Whether a column of identifiers names images, rather than the rows of a table of numbers."""
    column = located.column
    has_label = labels or any(other.name in LABEL_NAMES or other.matrix is None for other in others)
    numbers = [
        c for c in others if c.matrix is not None and c.name not in LABEL_NAMES and not is_identifier(c)
    ]
    measures = [other for other in numbers if other.flags is None]
    nothing_else = len(numbers) <= (0 if has_label else 1)
    if located.share < 0.5:
        # Flags alone, beside a label that is one more flag, are other labels and no features.
        only_labels = not measures and bool(labels) and all(label.flags is not None for label in labels)
        if column.matrix is None:
            return nothing_else or only_labels
        return nothing_else and is_identifier(column)
    if column.matrix is not None and measures and not nothing_else:
        raise InputError(
            f"Column {quoted([column.heading])} could number the rows, or name images such as "
            f"{next(filter(None, located.files))}. Name it with --image-column to learn from the images, "
            "or with --ignore-columns to learn from the table's numbers."
        )
    return True
