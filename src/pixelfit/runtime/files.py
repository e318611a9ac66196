"""Writing files so that a crash, a kill or a full disk leaves the earlier ones whole."""

import errno
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from platformdirs import user_cache_path

from pixelfit.runtime.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft to write and close. It takes the place of `path` only if the block succeeds."""
    with replacing_together(path.parent) as draft_of:
        yield draft_of(path.name)


@contextmanager
def replacing_together(folder: Path, remove: Iterable[str] = ()) -> Iterator[Callable[[str], Path]]:
    """Replace and remove several files of `folder`: all of them if the block succeeds, or else none.

    Yields a function from a file's name to the path of its draft, for the block to write and close.
    The files named in `remove` go, unless they have a draft. The last file drafted appears last.
    """
    drafts: dict[Path, Path] = {}

    def draft_of(name: str) -> Path:
        return drafts.setdefault(folder / name, _spare_name(folder, "part"))

    try:
        yield draft_of
        for draft in drafts.values():
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        stale = [path for name in remove if (path := folder / name) not in drafts and path.is_file()]
        _swap(drafts, stale)
    except OSError as error:
        error.filename = error.filename or next(reversed(drafts), folder)  # a failed write names no file
        raise
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def _swap(drafts: Mapping[Path, Path], stale: Sequence[Path]) -> None:
    """Move every earlier file aside, then every draft in, so that a reader never finds a mix of the two.

    Windows refuses to move a file that is open. Then, as on any failure, the moves are undone.
    """
    if len(drafts) == 1 and not stale:  # one move is all or nothing already
        ((path, draft),) = drafts.items()
        draft.replace(path)
        return
    earlier = [path for path in (*reversed(list(drafts)), *stale) if os.path.lexists(path)]
    asides = {path: _spare_name(path.parent, "earlier") for path in earlier}
    with ExitStack() as undo:
        for path, aside in asides.items():
            if path.is_dir():
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
            try:
                path.replace(aside)
            except OSError as error:
                raise OSError(error.errno, error.strerror, path) from error  # name the file that users know
            undo.callback(aside.replace, path)
        for path, draft in drafts.items():
            draft.replace(path)
            undo.callback(path.unlink)
        undo.pop_all()
    for aside in asides.values():
        with suppress(OSError):  # the new files are in place, so the work has not failed
            aside.unlink()


def _spare_name(folder: Path, suffix: str) -> Path:
    return folder / f".{uuid.uuid4().hex}.{suffix}"


def write_together(folder: Path, files: Mapping[str, bytes], remove: Iterable[str] = ()) -> None:
    """Write `files` into `folder`, and `remove` stale ones. A failure leaves every file as it was."""
    folder.mkdir(parents=True, exist_ok=True)
    with replacing_together(folder, remove) as draft_of:
        for name, contents in files.items():
            draft_of(name).write_bytes(contents)


def check_writable(folder: Path) -> None:
    """Refuse, before any work is done and without creating it, a folder that cannot be written."""
    try:
        nearest = next(filter(os.path.lexists, (folder, *folder.absolute().parents)), folder)
        trial = _spare_name(nearest, "part")  # on Windows, `tempfile` would try a denied folder for hours
        trial.touch()
        trial.unlink()
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from error


def check_output_file(file: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, a file that cannot be written or that is one of the `inputs`."""
    if file.exists() and not file.is_file():
        raise InputError(f"{file} is a folder or a device. Name a file to write.")
    if file.exists() and any(path.exists() and file.samefile(path) for path in inputs):
        raise InputError(f"{file} is also an input, and would be overwritten. Choose another name.")
    check_writable(file.parent)


def cache_folder() -> Path:
    """Where features and compiled graphs are kept between runs. It may not exist, or be writable."""
    return Path(os.environ.get("PIXELFIT_CACHE") or user_cache_path("pixelfit", appauthor=False))
