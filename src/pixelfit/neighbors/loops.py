"""How this package's loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import carray, types
from numba.extending import intrinsic, register_jitable

from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.jit import kernel

F = TypeVar("F", bound=Callable[..., Any])


def loop(function: F) -> F:
    """A kernel that Python calls."""
    return kernel(error_model="numpy")(function)


def reordering_loop(function: F) -> F:
    """A kernel whose float sums may be taken in any order."""
    return kernel(error_model="numpy", fastmath={"reassoc", "contract", "nsz"})(function)


def step(function: F) -> F:
    """A function that kernels call. It compiles faster than a kernel, and stays plain Python elsewhere."""
    return cast(F, register_jitable(error_model="numpy", forceinline=True)(function))


@step
def borrowed(array: NumpyArray) -> NumpyArray:
    """A view of a kernel's C-ordered argument, which Numba passes on without counting references to it.

    Counting them at each step would cost several times what a short distance does.
    """
    view: NumpyArray = carray(_as_pointer(array.ctypes.data), array.shape, array.dtype)
    return view


def _emit_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))


_as_pointer = intrinsic(lambda _, address: (types.voidptr(types.uintp), _emit_pointer))
