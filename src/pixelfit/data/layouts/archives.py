"""A .zip, read as the folder that it holds. Its files are named data.zip/train/cat/1.jpg.

It is unpacked once, into a temporary folder that lasts until the program ends.
"""

import os
import shutil
import threading
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from pixelfit.data.items import Dataset, Items, Skipped
from pixelfit.data.layouts.walk import file_identity
from pixelfit.data.lazy import RowNumbers
from pixelfit.data.refusals import parsing, reading
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.progress import progress_bar
from pixelfit.runtime.text import quoted

MAX_BYTES = 32 << 30  # as for one array
MAX_FILES = 2_000_000  # ImageNet has 1.4 million
MAX_RATIO = 100  # photos hardly shrink, and tables about tenfold
_SMALL_BYTES = 256 << 20  # no ratio makes this much a danger
_UNPACK_IT = "Unpack it yourself, and name the folder."

_unpacked: dict[object, TemporaryDirectory[str]] = {}
_archives: dict[str, Path] = {}  # by the folder that each was unpacked into, as it was last named
_lock = threading.Lock()


def archive_of(path: Path) -> Path | None:
    """The .zip file that `path` is, or that it leads into."""
    return next((p for p in (path, *path.parents) if p.suffix.lower() == ".zip" and p.is_file()), None)


def located(path: Path) -> Path:
    """Where the file or folder of this name can be opened: `path` itself, unless it is in a .zip."""
    archive = archive_of(path)
    return path if archive is None else _folder_of(archive) / path.relative_to(archive)


def shown(text: str) -> str:
    """The opposite of `located`: `text`, with an archive's name wherever its temporary folder's stands."""
    for folder, archive in tuple(_archives.items()):
        text = text.replace(folder, str(archive))
    return text


def read_in_archive(path: Path, archive: Path, read: Callable[[Path], Dataset]) -> Dataset:
    """What `read` makes of `path`, with the archive's name wherever the temporary folder's would show."""
    folder = _folder_of(archive)

    def renamed(part: Items) -> Items:
        return replace(
            part,
            names=part.names if isinstance(part.names, RowNumbers) else list(map(shown, part.names)),
            skipped=tuple(Skipped(*map(shown, entry)) for entry in part.skipped),
            roles=tuple(role._replace(file=shown(role.file)) for role in part.roles),
            notes=tuple(map(shown, part.notes)),
        )

    inside = folder / path.relative_to(archive)
    if inside == folder and len(contents := list(folder.iterdir())) == 1 and contents[0].is_file():
        inside = contents[0]
    try:
        return Dataset(*map(renamed, read(inside).parts.values()))
    except InputError as error:
        raise InputError(shown(str(error))) from error


def _folder_of(archive: Path) -> Path:
    with _lock, reading(archive):
        status = archive.stat()
        key = file_identity(archive), status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if key not in _unpacked:
            temporary = TemporaryDirectory(prefix="pixelfit-", ignore_cleanup_errors=True)
            try:
                _unpack(archive, Path(temporary.name))
            except BaseException:
                temporary.cleanup()
                raise
            _unpacked[key] = temporary
        _archives[_unpacked[key].name] = archive
        return Path(_unpacked[key].name)


def _unpack(archive: Path, folder: Path) -> None:
    with parsing(".zip"):
        try:
            file = zipfile.ZipFile(archive, metadata_encoding="utf-8")
        except UnicodeDecodeError as error:
            raise InputError(f"The names in it are not UTF-8. {_UNPACK_IT}") from error
        with file:
            members = file.infolist()
            _check(members, archive.stat().st_size, shutil.disk_usage(folder).free)
            with progress_bar("Unpacking", len(members)) as advance:
                for member in members:
                    member.filename = member.filename.replace("\\", "/")  # as PowerShell writes them
                    if not member.is_dir():
                        if os.path.lexists(folder / member.filename):
                            raise InputError(f"It holds {quoted([member.filename])} twice. {_UNPACK_IT}")
                        file.extract(member, folder)  # makes no link, and stops at the declared size
                    advance(1)


def _check(members: list[zipfile.ZipInfo], packed: int, free: int) -> None:
    """Refuse, from its list of contents alone, an archive that is unsafe to unpack."""
    size = sum(member.file_size for member in members)
    if size > MAX_BYTES or len(members) > MAX_FILES or size > max(MAX_RATIO * packed, _SMALL_BYTES):
        raise InputError(
            f"It would unpack to {size / 2**20:,.0f} MiB in {len(members):,} files. The limit is "
            f"{MAX_BYTES >> 30} GiB, {MAX_FILES:,} files, and {MAX_RATIO} times its own size. {_UNPACK_IT}"
        )
    if size > free:
        raise InputError(
            f"It would unpack to {size / 2**20:,.0f} MiB, and the temporary folder has room for "
            f"{free / 2**20:,.0f}. Make room there, or set TMPDIR to another folder."
        )
    for member in members:
        name, path = quoted([member.filename]), PureWindowsPath(member.filename)  # which knows both slashes
        if path.anchor or ".." in path.parts:
            raise InputError(f"It holds {name}, which leads out of the archive. Nothing was unpacked.")
        if member.flag_bits & 1:
            raise InputError(f"{name} in it needs a password. {_UNPACK_IT}")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{name} in it is not packed with Deflate, the usual method. {_UNPACK_IT}")
