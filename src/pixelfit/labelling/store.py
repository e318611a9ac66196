"""labels.sqlite, which holds everything that a person did. docs/labelling.md gives its format."""

import errno
import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from pixelfit.labelling.labels import Change, Check, Drawn, Entry, Labels
from pixelfit.runtime.errors import InputError

FILE_NAME = "labels.sqlite"
FORMAT = 1
APPLICATION = int.from_bytes(b"PxFt")  # in the header, it tells this file from other SQLite files

_SCHEMA = f"""
BEGIN;
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE classes (number INTEGER PRIMARY KEY, name BLOB);
CREATE TABLE photos (
    number INTEGER PRIMARY KEY, path BLOB, ticket REAL NOT NULL, given TEXT, signature TEXT,
    drawn INTEGER NOT NULL
);
CREATE TABLE labels (
    photo INTEGER PRIMARY KEY, classes TEXT NOT NULL, given INTEGER NOT NULL, check_state INTEGER NOT NULL,
    skipped INTEGER NOT NULL
);
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class NotSaved(OSError):
    """A change could not be written, and has not been made."""


class Photo(NamedTuple):
    """What a project remembers of a photo, apart from its label."""

    path: str | None  # from the project's folder; None once another photo has taken its place
    ticket: float  # random, from 0 to 1. The check asks about photos in the order of their tickets.
    given: str | None = None  # the label that the data last gave it, as a JSON list of names
    signature: str | None = None  # by which a labelled file is known again after a move
    drawn: int = Drawn.NO


class Store:
    """One project's file, which no other process may open meanwhile. The caller keeps threads apart."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE_NAME
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as opened:
            try:
                opened.enter_context(FileLock(folder / ".lock", timeout=0, thread_local=False))
                self._db = sqlite3.connect(self._path, check_same_thread=False)
                opened.callback(self._db.close)
                self._check_format()
            except Timeout:
                raise InputError(
                    f"{folder} is already open in another pixelfit process. Use that one's page, or stop it."
                ) from None
            except sqlite3.Error as error:
                raise InputError(f"Cannot open {self._path}: {error}. It has not been changed.") from error
            self._opened: ExitStack | None = opened.pop_all()

    def _check_format(self) -> None:
        self._db.execute("PRAGMA synchronous = EXTRA")  # a commit then outlasts a power cut
        if not self._db.execute("SELECT 1 FROM sqlite_master").fetchone():
            self._db.executescript(_SCHEMA)
        if self._db.execute("PRAGMA application_id").fetchone() != (APPLICATION,):
            raise InputError(f"{self._path} is another program's file. Choose another folder.")
        if (found := self._db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise InputError(f"{self._path} is of format {found}, from a later pixelfit. Upgrade to open it.")

    def close(self) -> None:
        if self._opened:
            self._opened.close()
            self._opened = None

    def read(self) -> tuple[dict[str, Any], dict[int, Photo], Labels]:
        """The settings, the photos by number, and the labels."""
        try:
            settings = {name: json.loads(value) for name, value in self._rows("settings")}
            names = {number: _text(name) for number, name in self._rows("classes")}
            photos = {number: Photo(_text(path), *rest) for number, path, *rest in self._rows("photos")}
            entries = {photo: _entry(*rest) for photo, *rest in self._rows("labels")}
        except (sqlite3.Error, ValueError) as error:
            raise InputError(f"{self._path} is damaged: {error}. labels.csv may still be whole.") from error
        labels = Labels(names, entries, settings.get("multi_label", False), settings.get("revision", 0))
        return settings, photos, labels

    def write(self, settings: Mapping[str, Any], photos: Mapping[int, Photo], change: Change) -> None:
        """Write all of these to the disk, or none."""
        with self._transaction():
            self._put("settings", 2, ((name, json.dumps(value)) for name, value in settings.items()))
            self._put("classes", 2, ((number, _blob(name)) for number, name in change.names.items()))
            self._put("photos", 6, ((n, _blob(photo.path), *photo[1:]) for n, photo in photos.items()))
            entries = change.entries.items()
            self._put(
                "labels",
                5,
                ((n, json.dumps(e.classes), e.given, int(e.check), e.skipped) for n, e in entries),
            )

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        if self._opened is None:
            raise InputError(f"{self._path.parent} has been closed, or opened again by a later Labeller.")
        try:
            with self._db:
                yield
        except sqlite3.Error as error:
            code = errno.ENOSPC if error.sqlite_errorcode == sqlite3.SQLITE_FULL else errno.EIO
            reason = f"{error}. This change was not saved; all earlier ones were"
            raise NotSaved(code, reason, str(self._path)) from error

    def _rows(self, table: str) -> sqlite3.Cursor:
        return self._db.execute(f"SELECT * FROM {table}")

    def _put(self, table: str, columns: int, rows: Iterable[tuple[Any, ...]]) -> None:
        self._db.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * columns)})", rows)


def _entry(classes: str, given: int, check: int, skipped: int) -> Entry:
    label = json.loads(classes)
    return Entry(None if label is None else tuple(label), bool(given), Check(check), bool(skipped))


def _blob(text: str | None) -> bytes | None:
    """A file's name need not be valid Unicode, which SQLite's text must be."""
    return None if text is None else text.encode("utf-8", "surrogatepass")


def _text(blob: bytes | None) -> str | None:
    return None if blob is None else blob.decode("utf-8", "surrogatepass")
