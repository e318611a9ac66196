"""Paths as the page shows them. A page gets shared, so it never says where on a machine the data lies."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from pixelfit.report.contents import Report
from pixelfit.report.wording import PATH_LENGTH, SENTENCE_LENGTH, shortened

# How an absolute path begins, on any system: a label file may hold another machine's.
_START = re.compile(r"(?:file://)?(?:/+|[A-Za-z]:[\\/]+|\\\\)")
_WORD_START = r"""(?<![^\s"'“‘(\[{<`=,;])"""
# One within a sentence. It goes on past a space for as long as the next word leads further down.
_PART = r"""[^\s"'”’,;]"""
_ABSOLUTE = re.compile(
    rf"{_WORD_START}{_START.pattern}{_PART}+(?: (?!{_START.pattern})\w{_PART}*[\\/]{_PART}+)*"
)


@dataclass(frozen=True)
class ShortPaths:
    """Writes a path from the data's common folder on or, if it lies elsewhere, by its last part alone."""

    folders: tuple[str, ...] = ()  # each ends in a separator
    classes: frozenset[str] = frozenset()  # a name such as /m/01g317 is no path

    def path(self, path: str) -> str:
        """For text that is one path, or the name of an item."""
        if _START.match(path):
            inside = (path.removeprefix(folder) for folder in self.folders if path.startswith(folder))
            path = next(inside, _last_part(path))
        return shortened(path, PATH_LENGTH)

    def sentence(self, text: str) -> str:
        """For text that may have paths in it."""
        for folder in (*self.folders, _home()):
            if Path(folder).name:
                text = re.sub(rf"{_WORD_START}{re.escape(folder)}(?=\w)", "", text)
        text = _ABSOLUTE.sub(
            lambda found: found[0] if found[0] in self.classes else _last_part(found[0]), text
        )
        return shortened(text, SENTENCE_LENGTH)


def short_paths(report: Report) -> ShortPaths:
    """The folder that all the items share or, where they lie far apart, that of each part."""
    own = [folder for part in report.parts if (folder := _common_folder(part.items.names))]
    # From above the home folder, a relative path would be as telling as an absolute one.
    too_high = Path(_home()).parents
    folders = [f for f in (_common_folder(own), *own) if f and Path(f).name and Path(f) not in too_high]
    return ShortPaths(tuple(folders), frozenset(name for part in report.parts for name in part.classes))


def features_name(name: str) -> str:
    """The name of some features, which may be that of a backbone's file."""
    return shortened(ShortPaths().sentence(name))


def _common_folder(names: Sequence[str]) -> str:
    if not len(names) or names[0].isdecimal():  # an array's rows, of which there may be millions
        return ""
    start = os.path.commonprefix([name for name in names if _START.match(name)])  # noqa: RUF071
    return start[: start.rfind(os.sep) + 1]


def _home() -> str:
    return os.path.expanduser(f"~{os.sep}")  # noqa: PTH111, since Path.home() fails for a user who has none


def _last_part(path: str) -> str:
    return PureWindowsPath(path).name  # which takes either kind of slash
