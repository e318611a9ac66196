"""NumPy's .npy and .npz, and .safetensors: arrays under the names that people give them."""

import io
import json
import re
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from pixelfit.data.arrays.declared import MAX_DEFLATE_RATIO, Declared
from pixelfit.data.arrays.memory import numeric_part
from pixelfit.data.items import Dataset, Request
from pixelfit.data.refusals import parsing
from pixelfit.data.splits import assemble, role_in_name, role_of
from pixelfit.linalg.rows import blocks
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError

_HEADER_BYTES = 1 << 14  # NumPy itself refuses a header of over 10,000
_PICKLED = (
    "An array holds pickled Python objects, which could run code and are never loaded. "
    "Save plain arrays: X.astype('float32') for rows, y.astype(str) for labels."
)
_KINDS = {
    "X": ("x", "features", "embeddings", "images", "data"),
    "y": ("y", "labels", "label", "targets", "target"),
    "groups": ("groups", "group"),
}
_SAFETENSORS_DTYPES = {"BOOL": "?", "BF16": "<u2"} | {
    f"{kind}{8 * size}": f"<{kind.lower()}{size}"
    for kind, sizes in (("F", (2, 4, 8)), ("I", (1, 2, 4, 8)), ("U", (1, 2, 4, 8)))
    for size in sizes
}


def read_npy(path: Path, request: Request) -> Dataset:
    """Unlabelled rows."""
    return Dataset(numeric_part(load_npy(path)))


def load_npy(path: Path) -> NumpyArray:
    """The array of an .npy file, memory-mapped."""
    path.stat()  # a missing file is not a damaged one
    with parsing(".npy"), np.errstate(over="ignore"):
        try:
            array: NumpyArray = np.lib.format.open_memmap(path, mode="r")  # as np.load, but for .npy alone
        except MemoryError as error:  # mapping takes none, so the header asked for it
            raise ValueError("its header is too long") from error
        except ValueError as error:
            if "Python objects" in str(error):
                raise InputError(_PICKLED) from error
            raise
    if not array.size:
        raise InputError(f"The array is empty: its shape is {array.shape}. Expected at least one row.")
    return array


def read_npz(path: Path, request: Request) -> Dataset:
    """`X` and `y`, or the same for each part, as `x_train` and `y_test`."""

    def load(name: str) -> NumpyArray:
        member = members[name]
        with parsing(".npz"), archive.open(member) as stream:
            declared, offset = _npy_header(stream.read(_HEADER_BYTES))
            stream.seek(offset)
            at_most = min(member.file_size - offset, path.stat().st_size * MAX_DEFLATE_RATIO)
            return declared.unpacked(stream, at_most)

    with parsing(".npz"):
        archive = zipfile.ZipFile(path)
    with archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        return _by_name(list(members), load, request)


def read_safetensors(path: Path, request: Request) -> Dataset:
    """The names of an .npz, memory-mapped. Only bfloat16, which NumPy lacks, is copied, into float32."""
    from safetensors import safe_open

    def load(name: str) -> NumpyArray:
        kind, start = header[name]["dtype"], header[name]["data_offsets"][0]
        if kind not in _SAFETENSORS_DTYPES:
            raise InputError(f"{name} has dtype {kind}. Save it as float16, bfloat16 or float32.")
        declared = Declared(tuple(header[name]["shape"]), np.dtype(_SAFETENSORS_DTYPES[kind]))
        array = declared.mapped(path, 8 + length + start)
        return _widen_bfloat16(array) if kind == "BF16" else array

    # The library checks the header against the file, but would copy each tensor and does not give offsets.
    with path.open("rb") as file, parsing(".safetensors"), safe_open(path, "np") as checked:
        names = sorted(checked.keys())
        length = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(length))
    return _by_name(names, load, request)


def _npy_header(head: bytes) -> tuple[Declared, int]:
    stream = io.BytesIO(head)
    first = np.lib.format.read_magic(stream) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
    shape, fortran, dtype = read(stream)
    if dtype.hasobject:
        raise InputError(_PICKLED)
    return Declared(shape, dtype, "F" if fortran else "C"), stream.tell()


def _widen_bfloat16(halves: NumpyArray) -> NumpyArray:
    words, flat = np.empty(halves.size, np.uint32), halves.reshape(-1)
    for block in blocks(halves.size, 1):
        words[block] = flat[block].astype(np.uint32) << 16
    return words.view(np.float32).reshape(halves.shape)


def _by_name(names: Sequence[str], load: Callable[[str], NumpyArray], request: Request) -> Dataset:
    slots: dict[str, dict[str, str]] = {}  # role, then kind
    for name in names:
        role = role_in_name(name) or "train"
        rest = "".join(word for word in re.findall(r"[^\W_]+", name.lower()) if not role_of(word))
        for kind, spellings in _KINDS.items():
            if rest in spellings and (other := slots.setdefault(role, {}).setdefault(kind, name)) != name:
                raise InputError(f"Both {other} and {name} could be {kind}. Save the file with one of them.")
    if len(names) == 1 and not slots:
        slots = {"train": {"X": names[0]}}
    if not slots or any("X" not in kinds for kinds in slots.values()):
        raise InputError(
            f"Its arrays are named {', '.join(names[:12]) or 'nothing'}. "
            "Expected X and y, or x_train, y_train, x_test and y_test."
        )
    parts = {}
    for role, kinds in slots.items():
        arrays = {kind: load(name) for kind, name in kinds.items()}
        try:
            parts[role] = numeric_part(
                arrays["X"], arrays.get("y"), arrays.get("groups"), request.multi_label
            )
        except InputError as error:
            raise InputError(f"{kinds['X']}: {error}") from error
    return assemble(parts)
