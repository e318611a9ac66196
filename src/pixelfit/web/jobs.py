"""Long work that a page starts and then watches."""

import threading
from collections.abc import Callable
from contextvars import copy_context
from typing import Any

from pixelfit.runtime.errors import InputError
from pixelfit.runtime.progress import silence
from pixelfit.web.server import describe_error


class Jobs:
    """Runs one job at a time, and keeps how the last of each name went."""

    def __init__(self) -> None:
        self._busy = threading.Lock()
        self.states: dict[str, dict[str, Any]] = {}  # each has "running", "error" or "result"

    def start(self, name: str, work: Callable[[], object]) -> None:
        if not self._busy.acquire(blocking=False):
            raise InputError("Other work is still running. Try again when it has finished.")
        self.states = self.states | {name: {"running": True}}
        threading.Thread(target=copy_context().run, args=(self._run, name, work), daemon=True).start()

    def _run(self, name: str, work: Callable[[], object]) -> None:
        try:
            with silence():
                state = {"result": work()}
        except Exception as error:  # the page shows it
            state = {"error": describe_error(error)}
        self.states = self.states | {name: state}
        self._busy.release()
