"""How this package's loops are compiled.

None of them allocates, so Numba's reference counting is off: it would cost more than a short distance does.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba.extending import register_jitable

from pixelfit.runtime.jit import kernel

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def loop(function: F) -> F:
    """A kernel that Python calls."""
    return kernel(**_OPTIONS)(function)


def reordering_loop(function: F) -> F:
    """A kernel whose float sums may be taken in any order."""
    return kernel(fastmath={"reassoc", "contract", "nsz"}, **_OPTIONS)(function)


def step(function: F) -> F:
    """A function that kernels call. It compiles faster than a kernel, and stays plain Python elsewhere."""
    return cast(F, register_jitable(forceinline=True, **_OPTIONS)(function))
