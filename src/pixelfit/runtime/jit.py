"""Loops that BLAS cannot do, compiled by Numba on first use."""

import ast
import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

from numba import carray, njit, types
from numba.extending import intrinsic, register_jitable

from pixelfit.runtime.arrays import NumpyArray

F = TypeVar("F", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[F], F]:
    """A serial kernel that releases the GIL, cached on disk wherever a folder is writable."""

    def decorate(function: F) -> F:
        try:
            return cast(F, njit(_named_for_its_sources(function), nogil=True, cache=True, **options))
        except (OSError, RuntimeError):  # no source file to check, or no folder to cache in
            return cast(F, njit(function, nogil=True, **options))

    return decorate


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


def _named_for_its_sources(function: Callable[..., Any]) -> FunctionType:
    """A copy of `function`, whose name changes with any file that it could take code or constants from.

    Numba files a compiled kernel under its name, and checks only the kernel's own file for changes.
    """
    modules = [function.__module__]
    for module in modules:  # grows as it is read
        modules.extend(name for name in _imports(module) if name not in modules)
    digest = hashlib.sha256(b"".join(map(_source, modules))).hexdigest()
    copy = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    copy.__qualname__ = f"{function.__qualname__}_{digest[:12]}"
    return copy


@cache
def _imports(module: str) -> list[str]:
    """The modules of its own package that `module` imports at its top."""
    names = []
    for statement in ast.parse(_source(module)).body:
        if isinstance(statement, ast.Import):
            names += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and (parent := statement.module):
            names += [parent, *(f"{parent}.{alias.name}" for alias in statement.names)]
    package = module.partition(".")[0]
    return [
        name for name in dict.fromkeys(names) if name.partition(".")[0] == package and name in sys.modules
    ]


@cache
def _source(module: str) -> bytes:
    return Path(getattr(sys.modules[module], "__file__", None) or "").read_bytes()
