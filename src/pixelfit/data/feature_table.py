"""Items as numbers: named blocks of columns, and what is still known of the images that they came from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from pixelfit.data.lazy import pick
from pixelfit.runtime.arrays import Indices, NumpyArray

VECTORS = "vectors"  # the name of a block that no extractor made


@dataclass(frozen=True, eq=False)
class Block:
    """One kind of features, for N items."""

    rows: NumpyArray  # (N, D)
    extractor: dict[str, Any] | None = None  # the description of what made them
    headings: tuple[str, ...] | None = None  # a table's names for the D columns
    tokens: NumpyArray | None = None  # (N, P, T) int8, a backbone's patch tokens, mapped from disk
    gaps: bool = False  # whether a cell may be NaN, which stands for a blank in a table

    @property
    def name(self) -> str:
        return str(self.extractor["name"]) if self.extractor else VECTORS

    def take(self, rows: Indices) -> "Block":
        return replace(self, rows=pick(self.rows, rows), tokens=pick(self.tokens, rows))


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """The features of N items. They are frozen: nothing in them depends on a label or on another item."""

    blocks: Mapping[str, Block]
    thumbnails: NumpyArray | None = None  # (N, 16, 16, 3) uint8, of the whole frame
    taken: NumpyArray | None = None  # (N,) float64 EXIF time in seconds, or NaN

    @classmethod
    def of(
        cls, block: Block, thumbnails: NumpyArray | None = None, taken: NumpyArray | None = None
    ) -> "FeatureTable":
        """A table of one block, which is what every reader of vectors gives."""
        return cls({block.name: block}, thumbnails, taken)

    def __len__(self) -> int:
        return len(self.block.rows)

    @property
    def block(self) -> Block:
        """The first block: in most tables, the only one."""
        return next(iter(self.blocks.values()))

    def take(self, rows: Indices) -> "FeatureTable":
        blocks = {name: block.take(rows) for name, block in self.blocks.items()}
        return FeatureTable(blocks, pick(self.thumbnails, rows), pick(self.taken, rows))
