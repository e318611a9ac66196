"""Writing files so that a crash, a kill or a full disk leaves the earlier ones whole."""

import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeAlias

from platformdirs import user_cache_path

from pixelfit.runtime.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft to write and close. It takes the place of `path` only if the block succeeds."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        error.filename = error.filename or path  # a failed write names no file
        raise
    finally:
        draft.unlink(missing_ok=True)


def write_together(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write `files` into `folder`. None takes the place of an earlier one until all are written."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as drafts:
        for name, contents in files.items():
            drafts.enter_context(replacing(folder / name)).write_bytes(contents)


def check_writable(folder: Path) -> None:
    """Refuse, before any work is done and without creating it, a folder that cannot be written."""
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
        tempfile.TemporaryFile(dir=nearest).close()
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
