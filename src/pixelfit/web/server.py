"""A web server for any routes, and the `Listener` that lets only its own user reach it.

Any site that is open in the same browser can send requests to a local port, and so can other users of the
machine. So every address starts with a secret token, and Host and Origin must be the server's own.
"""

import json
import os
import secrets
import socket
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, Self

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pixelfit.runtime.errors import InputError

LOOPBACK = "127.0.0.1"
SHUTDOWN_SECONDS = 2  # for the requests that are under way
# A response may set its own in place of these.
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # the address holds the token
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# Python would ask the system, and Windows often says that a script is plain text.
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class Gate(Protocol):
    """Where a server listens, and whom it answers."""

    @property
    def socket(self) -> socket.socket: ...

    @property
    def prefix(self) -> str:
        """What the path of every route starts with."""

    def refusal(self, headers: Headers, path: str) -> str | None:
        """Why a request is not answered, if it is not."""


@dataclass(frozen=True)
class Listener:
    """A port on the loopback address, and this run's token."""

    socket: socket.socket
    token: str = field(default_factory=lambda: secrets.token_urlsafe(24))

    @classmethod
    def on(cls, port: int = 0) -> Self:
        """Port 0 is any that is free."""
        try:
            return cls(socket.create_server((LOOPBACK, port)))
        except OSError as error:
            reason = os.strerror(error.errno or 0)
            raise InputError(
                f"Cannot listen on port {port}: {reason}. Choose another with --port."
            ) from error

    @property
    def port(self) -> int:
        return int(self.socket.getsockname()[1])

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}/{self.token}/"

    @property
    def prefix(self) -> str:
        return f"/{self.token}"

    def refusal(self, headers: Headers, path: str) -> str | None:
        host = headers.get("host", "")
        if host.partition(":")[0] not in (LOOPBACK, "localhost"):  # any port, since SSH may forward another
            return f"This server answers only as {LOOPBACK} or localhost."
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return "This server answers only its own page."
        token = path.removeprefix("/").partition("/")[0]
        if not secrets.compare_digest(ascii(token), ascii(self.token)):
            return "This address is not the one of this run. Open the address that pixelfit printed."
        return None


def make_server(listener: Gate, routes: Sequence[BaseRoute]) -> uvicorn.Server:
    """Its `run([listener.socket])` serves `routes` under `listener.url` until Ctrl-C."""
    app = Starlette(
        routes=[Mount(listener.prefix, routes=routes)],
        exception_handlers=dict.fromkeys((HTTPException, InputError, OSError, Exception), _as_json),
    )
    # asyncio sets this only on sockets that it made. Without it, a small reply can wait 40 ms.
    listener.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        _guarded(app, listener),
        log_level="error",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    return uvicorn.Server(config)


def static_files(folder: Path) -> list[Route]:
    """A route for each file in `folder`, so that no request ever names a path. index.html is the root."""

    def sending(file: Path) -> Callable[[Request], Awaitable[Response]]:
        async def send(request: Request) -> Response:
            return Response(file.read_bytes(), media_type=MEDIA_TYPES[file.suffix])

        return send

    files = (file for file in folder.iterdir() if file.suffix in MEDIA_TYPES)
    return [Route("/" if file.name == "index.html" else f"/{file.name}", sending(file)) for file in files]


def describe_error(error: Exception) -> str:
    """What to tell the person at the page."""
    if isinstance(error, HTTPException):
        return error.detail
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
    return str(error) if isinstance(error, InputError) else f"pixelfit failed: {error!r}."


class Reply(JSONResponse):
    """JSON in ASCII, which can hold a file name that is not valid Unicode."""

    def render(self, content: object) -> bytes:
        return json.dumps(content, separators=(",", ":"), allow_nan=False).encode()


def _as_json(request: Request, error: Exception) -> Response:
    status = 400 if isinstance(error, InputError) else 507 if isinstance(error, OSError) else 500
    return Reply({"error": describe_error(error)}, getattr(error, "status_code", status))


def _guarded(app: ASGIApp, listener: Gate) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = listener.refusal(Headers(scope=scope), scope["path"])
        await (Reply({"error": refusal}, 403) if refusal else app)(scope, receive, send_with_headers)

    return guard
