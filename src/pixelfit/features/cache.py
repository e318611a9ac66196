"""What is kept between runs: one file for each record, named for all that went into it.

A record starts with a checksum of its name and contents, and one that fails the check is a miss. That
alone covers a kill, a full disk, damage, and two runs that write at once. A cache that cannot be written
costs time and nothing else.

The cache keeps within a size. Reading a record renews its file's time, so the oldest file is the one used
least recently. A tally of what has been written says when it is time to look at the files.
"""

import hashlib
import json
import math
import os
import re
import threading
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias, get_args

from pixelfit.runtime.errors import InputError
from pixelfit.runtime.files import cache_folder

SETTLED_SECONDS = 3  # longer than the coarsest file times, FAT's, so that a later write must change them
DEFAULT_GB = 5.0  # about 40,000 photos with their tokens
TRIMMED_TO = 0.9  # of the limit, so that the files are listed once for each tenth that is replaced
# A run too large for the cache would push out its own first records, and so would its repeat, just before
# reading them. So what was used during a run, or this long before it, stays, and the rest is not kept.
IN_USE_SECONDS = 3600
FULL_SECONDS = 300  # how long a cache that had no room is taken to be full, without another look
PAGE = 4096  # bytes: a file takes up a whole number of these
# The tally's length is one more than the pages in use. Any number of processes can append to it at once.
TALLY, FULL = "pixelfit-tally", "pixelfit-full"

Kind: TypeAlias = Literal["features", "graphs", "hashes"]

_trimming = threading.Lock()


@dataclass(frozen=True)
class Cache:
    """The records of one kind, as one run uses them."""

    root: Path
    kind: Kind
    limit: int  # bytes, for all kinds together
    started: float = field(default_factory=time.time)

    def get(self, key: str) -> bytes | None:
        """The record at `key`, if it is there and whole."""
        path = self._path(key)
        with suppress(OSError), path.open("rb") as file:
            checksum, record = file.read(4), file.read()
            if checksum == _checksum(key, record):
                with suppress(OSError):
                    os.utime(path)
                return record
        return None

    def put(self, key: str, record: bytes) -> None:
        """Keep `record`, if that is possible."""
        path = self._path(key)
        try:
            if not path.parent.is_dir():
                # Records hold thumbnails of people's photos.
                (self.root / self.kind).mkdir(mode=0o700, parents=True, exist_ok=True)
                path.parent.mkdir(exist_ok=True)
            if self._reserve(_pages(4 + len(record))):
                with path.open("wb") as file:
                    file.write(_checksum(key, record))
                    file.write(record)
        except OSError:
            with suppress(OSError):
                path.unlink()

    def _reserve(self, pages: int) -> bool:
        """Add `pages` to the tally, if there is room for them or room can be made."""
        most = self.limit // PAGE
        with _trimming, (self.root / TALLY).open("ab") as tally:
            used = tally.tell() - 1
            if not 0 <= used <= most - pages:
                if 0 <= used <= most and (pages > most or self._was_full()):
                    return False
                used = self._trim(most, int(most * TRIMMED_TO) - pages if pages <= most else most)
                tally.truncate(1 + used)
                if used + pages > most:
                    (self.root / FULL).touch()
                    return False
            tally.write(bytes(pages))
        return True

    def _trim(self, most: int, wanted: int) -> int:
        """The pages left once the oldest records have gone: `wanted`, or `most` if they are in use."""
        records = sorted(_records(self.root))
        used = sum(record.pages for record in records)
        for record in records:
            if used <= (most if record.last_used >= self.started - IN_USE_SECONDS else wanted):
                break
            with suppress(OSError):
                Path(record.path).unlink(missing_ok=True)
                used -= record.pages
        return used

    def _was_full(self) -> bool:
        with suppress(OSError):
            return abs(time.time() - (self.root / FULL).stat().st_mtime) < FULL_SECONDS
        return False

    def _path(self, key: str) -> Path:
        return self.root / self.kind / key[:2] / key[2:]


@dataclass(frozen=True)
class CacheUsage:
    """What the user's cache holds. Sizes are in bytes."""

    folder: Path
    records: int
    size: int
    limit: int


class _Record(NamedTuple):
    last_used: float
    pages: int
    path: str


def user_cache(kind: Kind) -> Cache:
    """The records of one kind in the user's cache folder."""
    return Cache(cache_folder().absolute(), kind, _limit())


def cache_usage() -> CacheUsage:
    """Where the user's cache lies, and how much of its limit it takes up."""
    root = cache_folder().absolute()
    records = _records(root)
    return CacheUsage(root, len(records), PAGE * sum(record.pages for record in records), _limit())


def clear_cache() -> CacheUsage:
    """Remove every record, and say what went. Downloaded weights, and any file of someone else's, stay."""
    before = cache_usage()
    root = before.folder
    try:
        for path in (*(Path(record.path) for record in _records(root)), root / TALLY, root / FULL):
            with suppress(FileNotFoundError, NotADirectoryError):
                path.unlink()
    except OSError as error:
        raise InputError(f"Cannot remove {error.filename}: {error.strerror}.") from error
    for folder in (*_shards(root), *(root / kind for kind in get_args(Kind))):
        with suppress(OSError):  # it is not empty
            folder.rmdir()
    return before


def key_of(*settings: object) -> str:
    """The key for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()


def stamp(path: Path) -> tuple[int, ...]:
    """Differs once a file has been written to or replaced."""
    status = path.stat()
    return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


def hash_file(path: Path) -> str:
    """The SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def remembered_hash(path: Path) -> str:
    """`hash_file` of a large file, which is read again only when it has changed."""
    hashes, before = user_cache("hashes"), stamp(path)
    key = key_of(str(path.resolve()), before)
    if known := hashes.get(key):
        return known.decode()
    settled = time.time() - max(before[2:]) / 1e9 > SETTLED_SECONDS
    digest = hash_file(path)
    if settled and stamp(path) == before:
        hashes.put(key, digest.encode())
    return digest


def _limit() -> int:
    text = os.environ.get("PIXELFIT_CACHE_GB") or DEFAULT_GB
    with suppress(ValueError, OverflowError):
        if float(text) >= 0:
            return int(float(text) * 1e9)
    raise InputError(
        f"PIXELFIT_CACHE_GB is {text!r}. Give a number of gigabytes, such as 5, or 0 to keep nothing."
    )


def _shards(root: Path) -> list[Path]:
    """The folders that hold records."""
    return [shard for kind in get_args(Kind) for shard in (root / kind).glob("[0-9a-f][0-9a-f]")]


def _records(root: Path) -> list[_Record]:
    """The files that are named as records are, where records lie."""
    records = []
    for shard in _shards(root):
        with suppress(OSError), os.scandir(shard) as entries:
            for entry in entries:
                if re.fullmatch("[0-9a-f]{62}", entry.name) and entry.is_file(follow_symlinks=False):
                    with suppress(OSError):  # another run has just removed it
                        status = entry.stat()
                        records.append(_Record(status.st_mtime, _pages(status.st_size), entry.path))
    return records


def _pages(size: int) -> int:
    return math.ceil(size / PAGE)


def _checksum(key: str, record: bytes) -> bytes:
    return zlib.crc32(record, zlib.crc32(key.encode())).to_bytes(4, "little")
