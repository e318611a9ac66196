"""The images in a request, in memory and within limits."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

LARGEST_BODY = 64_000_000  # bytes: a 200-megapixel JPEG, or a dozen ordinary photos
MOST_IMAGES = 256  # in one request: a few seconds of the backbone
MOST_HELD = 8 * LARGEST_BODY  # bytes of all the requests that are under way
PATIENCE_SECONDS = 30  # for the next part of a body
_HOW = "Send an image as the body, or several as the files of a multipart form, as curl -F image=@a.jpg does."


class Upload(NamedTuple):
    name: str  # as the sender gave it, or else its place in the request
    contents: bytes


class Uploads:
    """Counts the bytes that requests hold, so that no number of them fills the memory."""

    def __init__(self) -> None:
        self._held = 0  # only the server's own thread changes it

    @asynccontextmanager
    async def of(self, request: Request) -> AsyncIterator[list[Upload]]:
        """At least one file, in the order sent. They count as held until the block ends."""
        size = 0

        async def chunks() -> AsyncGenerator[bytes, None]:
            nonlocal size
            stream = request.stream()
            while chunk := await _next_chunk(stream):
                size += len(chunk)
                self._held += len(chunk)
                _check_size(size)
                if self._held > MOST_HELD:
                    raise HTTPException(503, "The server holds too many images already. Try again shortly.")
                yield chunk

        _check_size(int(request.headers.get("content-length", 0)))
        try:
            yield await _read(request, chunks())
        finally:
            self._held -= size


class _InMemory(MultiPartParser):
    spool_max_size = LARGEST_BODY  # a larger file would be written to disk


async def _read(request: Request, chunks: AsyncGenerator[bytes, None]) -> list[Upload]:
    if not request.headers.get("content-type", "").lower().startswith("multipart/"):
        body = b"".join([chunk async for chunk in chunks])
        if not body:
            raise HTTPException(400, f"The request is empty. {_HOW}")
        return [Upload("0", body)]
    try:
        form = await _InMemory(request.headers, chunks, max_files=MOST_IMAGES).parse()
    except (MultiPartException, ValueError) as error:
        raise HTTPException(400, f"The form cannot be used: {str(error).rstrip('.')}. {_HOW}") from error
    files = [value for _, value in form.multi_items() if isinstance(value, UploadFile)]
    uploads = [Upload(file.filename or str(place), await file.read()) for place, file in enumerate(files)]
    await form.close()
    if not uploads:
        raise HTTPException(400, f"The form holds no file. {_HOW}")
    return uploads


async def _next_chunk(stream: AsyncIterator[bytes]) -> bytes:
    """Empty at the end of the body."""
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            return await anext(stream, b"")
    except (TimeoutError, ClientDisconnect) as error:
        raise HTTPException(408, "The rest of the request did not arrive. Send it again.") from error


def _check_size(size: int) -> None:
    if size > LARGEST_BODY:
        raise HTTPException(
            413, f"The request is larger than {LARGEST_BODY / 1e6:g} MB. Send fewer images, or smaller ones."
        )
