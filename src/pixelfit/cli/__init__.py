"""The command line: options and printing. Each command imports what it needs, so that `--help` is quick."""

import io
import os
import sys
from typing import NoReturn

from pixelfit.cli import explain as explain
from pixelfit.cli import label as label
from pixelfit.cli import serve as serve
from pixelfit.cli.commands import app
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import printable

# What Python, and llvmlite for Numba, say on Windows when a library that they depend on is missing.
_DLL_FAILURES = ("DLL load failed", "llvmlite.dll")
_DLL_ADVICE = (
    "Install the Microsoft Visual C++ Redistributable "
    "(https://learn.microsoft.com/cpp/windows/latest-supported-vc-redist), and try again."
)


def main() -> None:
    """Run a command. A fault in the input, the call or the disk gives one message and status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # the same bytes on every system, for any file name
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        app(prog_name="pixelfit")
    except InputError as error:
        _fail(str(error))
    except (ImportError, OSError) as error:
        if any(words in f"{error} {error.__cause__}" for words in _DLL_FAILURES):
            _fail(f"A library that pixelfit needs did not load ({str(error).splitlines()[0]}). {_DLL_ADVICE}")
        if isinstance(error, ImportError):
            raise
        where = error.filename2 or error.filename
        _fail(f"{where}: {error.strerror}." if where else f"{error.strerror or error}.")
    except MemoryError as error:
        _fail(f"Out of memory. {error}".strip())
    except SystemExit as stop:
        if stop.code == 130:  # Ctrl-C: drafts are cleared by now, and threads need not finish their tiles
            os._exit(130)
        raise


def _fail(message: str) -> NoReturn:
    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(2)
