"""The one place where a table's columns get their roles, from the options and from the cells."""

from dataclasses import dataclass
from pathlib import PureWindowsPath

from pixelfit.data.items import Request
from pixelfit.data.labels import Labels
from pixelfit.data.splits import role_of
from pixelfit.data.tables import leaks
from pixelfit.data.tables.assignment import Roles
from pixelfit.data.tables.feature_columns import leave_out_labels, take_features
from pixelfit.data.tables.headings import (
    GROUP_NAMES,
    LABEL_NAMES,
    MEASURE_WORDS,
    PIXEL,
    SPLIT_NAMES,
    shown,
)
from pixelfit.data.tables.image_columns import (
    are_images,
    certain_images,
    holds_vectors,
    locate,
    only_numbers_rows,
    possible_images,
)
from pixelfit.data.tables.label_cells import one_class, read_labels
from pixelfit.data.tables.label_columns import find_labels
from pixelfit.data.tables.own_files import OwnFile, read_own_labels, recognise
from pixelfit.data.tables.sheet import Column, Sheet
from pixelfit.data.tables.split_columns import find_split, given_split
from pixelfit.data.tables.subjects import (
    find_subjects,
    is_fold,
    is_group_heading,
    subject_in_names,
)
from pixelfit.runtime.arrays import Indices
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import quoted


@dataclass(frozen=True)
class Given:
    """What is known of a table's rows from outside its columns."""

    images: str | None = None  # the heading of a Parquet file's column of encoded images
    labels: Labels | None = None
    groups: Column | None = None
    has_split: bool = False


def decide_roles(sheet: Sheet, request: Request, given: Given) -> Roles:
    """The options come first. Then the images, the split, the labels, the groups and the features."""
    roles = Roles(sheet, request, list(sheet.columns))
    own = _take_asked_columns(roles, given)
    encoded = roles.take("images", [column for column in roles.free if column.heading == given.images])
    roles.take("left out: empty", [c for c in roles.free if c.is_blank and c.name not in LABEL_NAMES])

    if not encoded:
        _take_images(roles, bool(own), may_search=given.labels is None)
    beside_images = bool(encoded) or roles.images is not None
    if roles.split is None and not given.has_split and request.split_column != "none":
        _take_split(roles, has_labels=bool(roles.taken["labels"]) or given.labels is not None)

    if given.labels is not None:
        roles.labels = given.labels
    elif own:
        roles.labels, roles.origins = read_own_labels(own, request)
    else:
        roles.labels = _labels(roles, beside_images)
    classes = leaks.class_codes(roles.labels, len(sheet))
    leave_out_labels(roles, classes, beside_images)
    if request.group_column is None and given.groups is None:
        _take_groups(roles, classes, beside_images)
    roles.free = [column for column in roles.free if column not in roles.taken["folders of the images"]]
    if beside_images:
        _leave_out_the_rest(roles)
    else:
        take_features(roles, classes)
    return roles


def _take_asked_columns(roles: Roles, given: Given) -> OwnFile | None:
    """The roles that the options give. Returns the file's kind, if pixelfit wrote it and its labels are used.

    One of pixelfit's own files may come beside the table that the options are for, so it need not fit them.
    """
    request = roles.request
    own = recognise(roles.sheet.columns) if given.labels is None else None
    roles.take("left out: as asked", roles.asked("--ignore-columns", request.ignore_columns, not own))
    labels = roles.asked("--label-column", [request.label_column], not own and given.labels is None)
    if own and labels in ([], [own.label]):
        labels = [own.label]
        origins = [c for c in roles.free if c in (own.said, own.source) and c is not own.label]
        roles.take("where each label came from", origins)
        roles.take("left out: what a model said", [column for column in own.others if column in roles.free])
    else:
        own = None
    roles.take("labels", labels)
    groups = roles.asked("--group-column", [request.group_column], not own and request.group_column != "none")
    roles.take("groups", [*groups, given.groups] if given.groups else groups)
    splits = roles.asked("--split-column", [request.split_column], not own and request.split_column != "none")
    for column in roles.take("split", splits[:1]):
        roles.split = given_split(roles.sheet, column)
    return own


def _take_images(roles: Roles, is_own_file: bool, may_search: bool) -> None:
    """A table that names images is learnt from through them, unless it holds their features itself."""
    request, sheet = roles.request, roles.sheet
    asked = roles.asked("--image-column", [request.image_column], not is_own_file)
    unlabelled = [column for column in roles.free if column.name not in LABEL_NAMES]
    named = asked[-1] if asked else certain_images(unlabelled)
    if not asked and holds_vectors(roles.free):
        if named:
            roles.take("names", [named])
            roles.notes.append(
                "The table's numbers are the features. To learn from the images that "
                f"{quoted([named.heading])} names instead, give --image-column."
            )
        return
    candidates = [named] if named else possible_images(unlabelled)[:3] if may_search else []
    if not candidates:
        return
    others = asked[:-1] or [
        column for column in sheet.columns if column not in roles.taken["left out: as asked"]
    ]
    try:
        located = locate(sheet, candidates, others, either_root=is_own_file)
    except InputError:  # a name fits several files, as any small number does in a folder of downloads
        if named or not only_numbers_rows(candidates, roles.free):
            raise
        return
    spare = [column for column in roles.free if column is not located.column]
    if not named and not are_images(located, spare, roles.taken["labels"]):
        return
    if not located.share:
        raise located.none_found()
    roles.images = located
    roles.take("images", [located.column])
    roles.taken["folders of the images"] += located.folders  # they stay free: a folder may be a class too


def _take_split(roles: Roles, has_labels: bool) -> None:
    columns = [column for column in roles.free if column.name not in LABEL_NAMES]
    split = find_split(roles.sheet, columns)
    if split is None:
        return
    # Until the labels are known, "train" and "bus" may be two classes, and "valid" the thing to learn.
    marker = split.columns[0]
    is_guess = split.notes and marker.numbers is None and marker.name not in SPLIT_NAMES
    is_guess = is_guess or (roles.free == [marker] and marker.name == "valid")
    if has_labels or len(columns) < len(roles.free) or not is_guess:
        roles.split = split
        roles.take("split", split.columns)


def _labels(roles: Roles, beside_images: bool) -> Labels:
    """From the columns that were asked for, or else from those that are found."""
    sheet, request, images = roles.sheet, roles.request, roles.images
    columns = roles.taken["labels"] or roles.take("labels", find_labels(roles.free, request, beside_images))
    if images and len(sheet.columns) == 1 and not request.predicting:
        return _folder_labels(images.column)
    labels = read_labels(columns, request, images is not None and images.column.rows_per_value > 1)
    is_typed = sheet.lines is None  # Parquet or a data frame, rather than text
    return (
        _with_own_type(labels, columns[0])
        if is_typed and len(columns) == 1 and labels.names is None
        else labels
    )


def _folder_labels(paths: Column) -> Labels:
    """A bare list of paths, such as pizza/1008104, is labelled by their folders."""
    folders = [PureWindowsPath(text).parent.name for text in paths.texts]
    if not 1 < len(set(folders)) <= len(folders) / 2 or any(map(role_of, set(folders))):
        return Labels(None)
    return one_class(folders, ("The list holds only paths, so each image is labelled by its folder.",))


def _with_own_type(labels: Labels, column: Column) -> Labels:
    """Whole numbers stay numbers where the table stores them as such, as they do in an array."""
    numbers = column.numbers
    if numbers is None or numbers.dtype.kind not in "iu" or column.holds_classes or labels.values is None:
        return labels
    return labels._replace(values=numbers.copy()) if labels.values[0].isdecimal() else labels


def _take_groups(roles: Roles, classes: Indices, beside_images: bool) -> None:
    headed = [column for column in roles.free if column.name in GROUP_NAMES]
    headed = headed or list(filter(is_group_heading, roles.free))
    others = [c for c in roles.free if c not in headed and not PIXEL.fullmatch(c.heading)]
    others = [c for c in others if not is_fold(c) and not leaks.is_running_number(c)]
    if roles.images is not None and roles.images.column.rows_per_value > 1:  # an image has several rows
        others = [
            c for c in others if not leaks.follows(roles.images.column.codes, c.codes) or roles.images.folders
        ]
    features = [] if beside_images else [column for column in roles.free if column.numbers is not None]
    subjects = roles.take("groups", find_subjects(others, classes, features, headed))
    if features and not subjects:
        for column in (*roles.taken["names"], *roles.free):
            if stems := subject_in_names(column, classes, features):
                subjects = roles.take("groups", [stems])
                roles.take("left out: a name for each row", [column] if column in roles.free else [])
                break
    if found := [column.heading for column in subjects if column not in headed]:
        roles.notes.append(
            f"Rows that share a value of {shown(found)} were taken for one subject, and share a fold. "
            "To change that, give --group-column another column, or none."
        )


def _leave_out_the_rest(roles: Roles) -> None:
    """Beside images no column is a feature. One that divides them coarsely may yet be worth a group."""
    facts = [c for c in roles.free if not (c.is_fractional or c.words & MEASURE_WORDS or is_fold(c))]
    repeated = [c.heading for c in facts if c.flags is None and 2 < len(c.values) <= c.length / 2]
    if repeated and not roles.taken["groups"] and not roles.request.predicting:
        roles.notes.append(
            f"If {shown(repeated)} names a site, a camera or a subject, give it as --group-column, "
            "so that its images share a fold."
        )
    roles.take("left out: not needed beside images", roles.free)
