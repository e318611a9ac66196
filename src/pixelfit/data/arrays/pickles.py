"""Unpickling that admits only plain data and numeric arrays, so that no file can run code."""

import mmap
import pickle
import pickletools
import re
from pathlib import Path
from typing import Any

import numpy as np

from pixelfit.data.refusals import parsing
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError


def load_plain(path: Path) -> dict[str, Any]:
    """A pickled dictionary from Python 2 or 3, with its keys as strings."""
    with (
        path.open("rb") as file,
        parsing("pickle"),
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents,
    ):
        # The unpickler allocates whatever a length or an index declares. This pass stops at the file's end.
        for count, (opcode, index, _) in enumerate(pickletools.genops(contents)):  # type: ignore[arg-type]
            if opcode.name.endswith("PUT") and index is not None and index > count + 1:
                raise pickle.UnpicklingError(f"object {index} is stored before those ahead of it")
        contents.seek(0)
        loaded = _PlainUnpickler(contents, encoding="bytes").load()
        return {as_text(key): getattr(value, "array", value) for key, value in loaded.items()}


def as_text(value: Any) -> str:
    """Python 2's strings load as bytes."""
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


class _Dtype:
    """Stands in for `numpy.dtype`, whose own state could describe pointers."""

    def __init__(self, code: str | bytes, *_: object) -> None:
        if not re.fullmatch(r"[biuf][1248]", as_text(code)):
            raise InputError(f"It holds an array of dtype {as_text(code)[:20]}. Only numbers are loaded.")
        self.dtype = np.dtype(as_text(code))

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(">" if as_text(state[1]) == ">" else "<")


class _Array:
    """Stands in for an array under construction: its size comes from its bytes, not from its claims."""

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, fortran, contents = state[-4:]
        self.array = _from_buffer(contents, dtype, shape, "F" if fortran else "C")


def _from_buffer(contents: bytes, dtype: _Dtype, shape: Any, order: Any) -> NumpyArray:
    array: NumpyArray = np.frombuffer(contents, dtype.dtype).reshape(shape, order=order)
    return array


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """A new function each time, so that a file cannot leave a mark on anything shared."""
        match module.replace("._core.", ".core."), name:
            case "numpy", "dtype":
                return lambda *arguments: _Dtype(*arguments)
            case ("numpy", "ndarray") | ("numpy.core.multiarray", "_reconstruct"):
                return lambda *_: _Array()
            case "numpy.core.numeric", "_frombuffer":
                return lambda *arguments: _from_buffer(*arguments)
            case "numpy.core.multiarray", "scalar":
                return lambda dtype, contents: _from_buffer(contents, dtype, (), "C").item()
            case "_codecs", "encode":  # how Python 3 writes bytes for Python 2
                return lambda text, _: str.encode(text, "latin-1")
        raise InputError(
            f"It asks for {module}.{name}, which could run code. Only plain data and NumPy arrays are loaded."
        )
