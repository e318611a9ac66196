"""A few bytes for each training item, which recognise it again and from which it cannot be recovered."""

import hashlib
from dataclasses import dataclass, field
from functools import cache
from math import prod

import numpy as np

from pixelfit.data.feature_table import FeatureTable
from pixelfit.linalg.rows import blocks
from pixelfit.neighbors import nearest
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.stored import Stored
from pixelfit.runtime.threads import map_threads

SKETCH_BYTES = 16
STEPS_PER_LEVEL = 2  # so a byte wraps round every 128 grey levels
GREY = np.array([3, 6, 1])  # tenths of red, green and blue: the brightness, which JPEG keeps best
# Re-saving or resizing moves a thumbnail by less than this RMS, in grey levels.
FARTHEST_COPY = 5
# A copy is at most this share of the way to the next picture. Frames of one scene are all equally near.
NEARER = 0.25
MOST_COPIES = 4  # of one picture among the training items, for a further copy to stand out
# Equal rows are taken for one item only if chance would make fewer than this share of new rows match.
CHANCE_MATCHES = 1e-3
SAMPLE_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """A hash of each distinct item, which finds it unchanged, and a sketch of each image, for its copies."""

    hashes: NumpyArray = field(default_factory=lambda: np.empty(0, np.int64))  # (K,), sorted
    sketches: NumpyArray = field(default_factory=lambda: np.empty((0, SKETCH_BYTES), np.uint8))

    @classmethod
    def of(cls, table: FeatureTable) -> "Fingerprints":
        """Those of the items in `table`: none, for rows that new ones could equal by chance."""
        if table.thumbnails is not None:
            return cls(np.unique(_hashes(table)), np.unique(_sketches(table.thumbnails), axis=0))
        return cls() if equal_by_chance(table.block.rows) else cls(np.unique(_hashes(table)))

    def seen(self, table: FeatureTable) -> NumpyArray:
        """(N,) flags for the items that have a fingerprint here."""
        if not len(self.hashes):
            return np.zeros(len(table), bool)
        seen = np.isin(_hashes(table), self.hashes)
        if table.thumbnails is not None and len(self.sketches) > 1 and not seen.all():
            seen[~seen] = self._stand_out(_sketches(table.thumbnails[~seen]))
        return seen

    def stored(self) -> Stored:
        """All that `restore` needs."""
        arrays = {"fingerprints.hashes": self.hashes, "fingerprints.sketches": self.sketches}
        return Stored({}, {name: array for name, array in arrays.items() if len(array)})

    @classmethod
    def restore(cls, stored: Stored) -> "Fingerprints":
        """The fingerprints in a model's file, which may hold none."""
        if "fingerprints.hashes" not in stored.arrays:
            return cls()
        hashes = stored.array("fingerprints.hashes", (None,), "i")
        if "fingerprints.sketches" not in stored.arrays:
            return cls(hashes)
        return cls(hashes, stored.array("fingerprints.sketches", (None, SKETCH_BYTES), "u", high=255))

    def _stand_out(self, sketches: NumpyArray) -> NumpyArray:
        """Whether each sketch is very near to a few known ones, and far from all the rest."""
        count = min(MOST_COPIES + 1, len(self.sketches))
        distances, _ = nearest(_on_circles(self.sketches), _on_circles(sketches), count)
        rms = distances / np.sqrt(SKETCH_BYTES) + 0.5 / STEPS_PER_LEVEL  # rounding may hide this much
        return np.asarray((rms[:, :-1] <= np.minimum(NEARER * rms[:, 1:], FARTHEST_COPY)).any(axis=1))


def row_hashes(X: NumpyArray) -> NumpyArray:
    """(N,) int64 hashes of the values in each row, whatever their dtype, and the same on every machine."""

    def hashes(part: slice) -> bytes:
        rows = np.ascontiguousarray(X[part], "<f8") + 0.0  # which turns -0 into 0
        rows[np.isnan(rows)] = np.nan  # of which there are many kinds
        return b"".join(hashlib.sha256(row).digest()[:8] for row in rows)

    return np.frombuffer(b"".join(map_threads(hashes, blocks(*X.shape))), "<i8")


def equal_by_chance(X: NumpyArray) -> bool:
    """Whether a new row, such as a few survey answers, could well equal one of these without being it."""
    sample = X[:: max(1, len(X) // SAMPLE_ROWS)]
    matches = float(len(X))
    for column in sample.T:
        counts = np.unique(column, return_counts=True)[1]
        matches *= np.sum((counts / len(sample)) ** 2)  # the chance that two rows agree in this column
        if matches < CHANCE_MATCHES:
            return False
    return True


def _hashes(table: FeatureTable) -> NumpyArray:
    return row_hashes(table.block.rows if table.thumbnails is None else _flat(table.thumbnails))


def _flat(thumbnails: NumpyArray) -> NumpyArray:
    return thumbnails.reshape(len(thumbnails), prod(thumbnails.shape[1:]))


def _sketches(thumbnails: NumpyArray) -> NumpyArray:
    """Sums with random signs of each picture's 8×8 greys and 2×2 colours, of which the lowest byte is kept.

    Two pictures that differ by an RMS of r give sums that differ by about r. So few sums say no more of
    a picture than roughly what colour it is.
    """

    def sums(part: slice) -> NumpyArray:
        count = len(block := thumbnails[part])
        cells = block.reshape(count, 8, 2, 8, 2, 3).mean(axis=(2, 4))
        colours = cells.reshape(count, 2, 4, 2, 4, 3).mean(axis=(2, 4))
        values = np.hstack([_flat(cells @ GREY / 10), _flat(colours)])
        return np.asarray(values @ _signs(values.shape[1]) / np.sqrt(values.shape[1]))

    steps = np.rint(np.concatenate(map_threads(sums, blocks(len(thumbnails), 1, 1024))) * STEPS_PER_LEVEL)
    return np.asarray(steps % 256, np.uint8)


@cache
def _signs(width: int) -> NumpyArray:
    """(width, SKETCH_BYTES) of ±1. They come from a hash, since NumPy's generators may change."""
    stream = np.frombuffer(hashlib.shake_128(b"pixelfit").digest(width * SKETCH_BYTES), np.uint8)
    return np.where(stream & 1, 1, -1).astype(np.float32).reshape(width, SKETCH_BYTES)


def _on_circles(sketches: NumpyArray) -> NumpyArray:
    """Each byte as a point on a circle, so that 255 is next to 0, and short distances are in grey levels."""
    turn = 2 * np.pi / 256
    angles = sketches * turn
    return np.asarray(np.hstack([np.cos(angles), np.sin(angles)]) / (turn * STEPS_PER_LEVEL), np.float32)
