"""A port that any program may call with no token, but that another site's page may not.

A browser names the page that sends a request in Origin. A site can also point its own name at this machine,
and so pass for the server's own page: then Host gives it away.
"""

import socket
from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Self
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from pixelfit.runtime.errors import InputError


@dataclass(frozen=True)
class OpenListener:
    """A port on the address that the user chose, and the names by which it may be called."""

    socket: socket.socket
    names: Collection[str] = ()
    prefix: str = ""

    @classmethod
    def on(cls, host: str, port: int, names: Collection[str] = ()) -> Self:
        """Port 0 is any that is free."""
        if not (host := host.strip("[] ")):  # as an unset variable gives; a socket would take it for 0.0.0.0
            raise InputError("--host is empty. Give 127.0.0.1 for this machine alone, or 0.0.0.0 for any.")
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            return cls(socket.create_server((host, port), family=family), {n.lower() for n in (host, *names)})
        except (OSError, TypeError) as error:  # the latter is for a name that cannot be encoded
            reason = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
            raise InputError(
                f"Cannot listen on {host}, port {port}: {reason}. Choose another --port or --host."
            ) from error

    @property
    def is_loopback(self) -> bool:
        return ip_address(self.socket.getsockname()[0]).is_loopback

    @property
    def url(self) -> str:
        host, port = self.socket.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"

    def refusal(self, headers: Headers, path: str) -> str | None:
        """Why a request is not answered, if it is not."""
        host = headers.get("host", "")
        if not self._is_own(host):
            return "This server does not answer to that name. To add it, start it with --allow-host NAME."
        if headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}"):
            return "This server answers programs and its own page, but no other site's."
        return None

    def _is_own(self, host: str) -> bool:
        """No site can own an address, or a name without a dot, such as a container's."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        if name == "localhost" or name in self.names:
            return True
        try:
            return ip_address(name).is_loopback or not self.is_loopback
        except ValueError:
            return "." not in name and not self.is_loopback
