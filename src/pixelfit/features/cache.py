"""What is kept between runs: one file for each record, named for all that went into it.

A record starts with a checksum of its name and contents, and one that fails the check is a miss. That
alone covers a kill, a full disk, damage, and two runs that write at once, so there is no lock, draft or
index to go wrong. A cache that cannot be written costs time and nothing else.
"""

import hashlib
import json
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pixelfit.runtime.files import cache_folder

SETTLED_SECONDS = 3  # longer than the coarsest file times, FAT's, so that a later write must change them


@dataclass(frozen=True)
class Cache:
    """The records of one kind."""

    root: Path
    kind: str

    def get(self, key: str) -> bytes | None:
        """The record at `key`, if it is there and whole."""
        with suppress(OSError), self._path(key).open("rb") as file:
            checksum, record = file.read(4), file.read()
            if checksum == _checksum(key, record):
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
            with path.open("wb") as file:
                file.write(_checksum(key, record))
                file.write(record)
        except OSError:
            with suppress(OSError):
                path.unlink()

    def _path(self, key: str) -> Path:
        return self.root / self.kind / key[:2] / key[2:]


def user_cache(kind: str) -> Cache:
    """The records of one kind in the user's cache folder."""
    return Cache(cache_folder().absolute(), kind)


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


def _checksum(key: str, record: bytes) -> bytes:
    return zlib.crc32(record, zlib.crc32(key.encode())).to_bytes(4, "little")
