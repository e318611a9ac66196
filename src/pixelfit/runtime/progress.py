"""Progress bars and notes, on standard error. Both are silent outside `show_progress`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Literal

from pixelfit.runtime.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress

# None until a caller decides; False if it asked for silence.
_display: ContextVar["Progress | Literal[False] | None"] = ContextVar("display", default=None)


@contextmanager
def show_progress(enabled: bool) -> Iterator[None]:
    """Show, or hide, the bars and notes of the work inside the block. The outermost caller decides."""
    decided = _display.get()
    token = _display.set((enabled and _new_display()) if decided is None else decided)
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def silence() -> Iterator[None]:
    """Hide the bars and notes of the work inside the block, whatever the callers outside it decided."""
    token = _display.set(False)
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def progress_bar(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """A bar of `total` steps. Yields the function that advances it, which any thread may call."""
    display = _display.get()
    if not display or not (display.console.is_terminal or display.console.is_jupyter):
        yield lambda steps: None
        return
    bar = display.add_task(printable(description), total=total)
    display.start()
    try:
        yield lambda steps: display.advance(bar, steps)
    finally:
        display.remove_task(bar)
        if not display.tasks:
            display.stop()


def note(text: str) -> None:
    """Tell the user something that is not a result."""
    if display := _display.get():
        display.console.print(printable(text), soft_wrap=True)


def _new_display() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True, markup=False, emoji=False, highlight=False),
        transient=True,
        redirect_stdout=False,
    )
