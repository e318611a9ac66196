"""Turning what goes wrong while a file is read into a message that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager

from pixelfit.runtime.errors import InputError


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Blame the file for whatever a library's parser raises inside the block."""
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        detail = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        raise InputError(f"This is not a whole {kind} file ({detail}). Copy or download it again.") from error


@contextmanager
def reading(where: object) -> Iterator[None]:
    """Name `where` in any refusal inside the block that does not already name it."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(str(where)):
            raise
        raise InputError(f"{where}: {error}") from error
    except OSError as error:
        raise InputError(f"{error.filename or where} cannot be read: {error.strerror or error}.") from error
    except MemoryError as error:
        raise InputError(
            f"{where} does not fit in memory. Save its rows as .npy or .safetensors, which are read in place."
        ) from error
