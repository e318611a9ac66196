"""Array types, and moving arrays between NumPy and a torch device."""

import re
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pixelfit.runtime.errors import InputError, import_extra

Array: TypeAlias = Any  # a NumPy array or a torch tensor, used through its own namespace
NumpyArray: TypeAlias = NDArray[Any]  # a NumPy array of any real dtype
Indices: TypeAlias = NDArray[np.intp]


def check_device(device: str) -> None:
    """Refuse a device that is unknown or absent: work never falls back to another one."""
    if device == "cpu":
        return
    if not isinstance(device, str) or not re.fullmatch(r"torch:cpu|cuda(:\d+)?", device):
        raise InputError(f"device is {device!r}. Choose from: cpu, cuda, cuda:N, torch:cpu.")
    torch = import_extra("torch", "gpu", f"Device {device}")
    if device != "torch:cpu" and int(device.partition(":")[2] or 0) >= torch.cuda.device_count():
        raise InputError(
            f"Device {device} was asked for, but torch {torch.__version__} finds "
            f"{torch.cuda.device_count()} CUDA devices here. Use the device cpu instead."
        )


def to_device(array: NumpyArray, device: str) -> Array:
    """`array` itself on "cpu"; otherwise a copy of it as a torch tensor."""
    if device == "cpu":
        return array
    torch = import_extra("torch", "gpu", f"Device {device}")
    return torch.from_numpy(np.array(array)).to(device.removeprefix("torch:"))


def to_numpy(array: Array) -> NumpyArray:
    """An array from any device, in the host's memory."""
    return np.asarray(array.cpu() if hasattr(array, "cpu") else array)
