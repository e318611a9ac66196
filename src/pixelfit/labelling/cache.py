"""cache.sqlite: short vectors and thumbnails, so that a project opens quickly. It is safe to delete."""

import sqlite3
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

FILE_NAME = "cache.sqlite"
_KINDS = ("projections", "vectors", "thumbnails")


class ProjectCache:
    """Bytes by kind and key, for any thread. On a full disk, or if it is damaged, it holds nothing."""

    def __init__(self, folder: Path) -> None:
        self._lock = threading.Lock()
        self._db = sqlite3.connect(folder / FILE_NAME, check_same_thread=False)
        with suppress(sqlite3.Error):
            for kind in _KINDS:
                self._db.execute(f"CREATE TABLE IF NOT EXISTS {kind} (key BLOB PRIMARY KEY, value BLOB)")

    def get(self, kind: str, key: bytes) -> bytes | None:
        with self._lock, suppress(sqlite3.Error):
            for (value,) in self._db.execute(f"SELECT value FROM {kind} WHERE key = ?", (key,)).fetchall():
                return bytes(value)
        return None

    def everything(self, kind: str) -> dict[bytes, bytes]:
        with self._lock, suppress(sqlite3.Error):
            return dict(self._db.execute(f"SELECT key, value FROM {kind}"))
        return {}

    def put(self, kind: str, pairs: Iterable[tuple[bytes, bytes]], *, alone: bool = False) -> None:
        """Keep `pairs`. With `alone`, they replace everything of their kind."""
        with self._lock, suppress(sqlite3.Error), self._db:
            if alone:
                self._db.execute(f"DELETE FROM {kind}")
            self._db.executemany(f"INSERT OR REPLACE INTO {kind} VALUES (?, ?)", pairs)

    def close(self) -> None:
        with self._lock:
            self._db.close()
