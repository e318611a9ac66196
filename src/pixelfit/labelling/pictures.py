"""Photos as JPEG files for a screen, whatever they are stored as."""

import io
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from pixelfit.data.images.decoding import AS_VIEWED, as_image, decode
from pixelfit.data.images.levels import Levels
from pixelfit.data.images.stored import UnreadableImage
from pixelfit.data.items import Images
from pixelfit.features.batch import file_size
from pixelfit.labelling.cache import ProjectCache
from pixelfit.labelling.collection import Collection

THUMBNAIL_SIDE, LARGE_SIDE = 320, 1600  # of the longer side, in pixels
QUALITY = 85
SLOW_FILE = 300_000  # bytes. A smaller file is decoded in a few milliseconds, so no thumbnail is kept of it.


@dataclass(frozen=True)
class Pictures:
    """The pictures of a collection."""

    collection: Collection
    cache: ProjectCache
    levels: Levels = AS_VIEWED

    def image(self, photo: int, side: int) -> Image.Image | None:
        """Upright, and at most `side` pixels long. None for a vector, or a file that cannot be read."""
        items, row = self.collection.items, self.collection.rows[photo]
        source = items.source.pictures[row] if isinstance(items.source, Images) else Path(items.names[row])
        with suppress(UnreadableImage, OSError):
            if not isinstance(source, Path) or source.is_file():  # opening a pipe would wait for ever
                image = decode(source, side * 3 // 4, self.levels).image
                image.thumbnail((side, side))
                return image
        if isinstance(items.source, Images) or items.source.thumbnails is None:
            return None
        return as_image(items.source.thumbnails[row])

    def thumbnail(self, photo: int) -> bytes | None:
        key = self.collection.version(photo) + repr(self.levels).encode() if self.is_slow(photo) else None
        if key and (kept := self.cache.get("thumbnails", key)):
            return kept
        if (image := self.image(photo, THUMBNAIL_SIDE)) is None:
            return None
        made = jpeg(image)
        if key:
            self.cache.put("thumbnails", [(key, made)])
        return made

    def is_slow(self, photo: int) -> bool:
        file = self.collection.file(photo)
        return file is not None and file_size(file) > SLOW_FILE


def jpeg(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.convert("RGB").save(file, "jpeg", quality=QUALITY if max(image.size) > 100 else 97, comment=b"")
    return file.getvalue()
