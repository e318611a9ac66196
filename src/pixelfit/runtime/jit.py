"""Loops that BLAS cannot do, compiled by Numba on first use."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[F], F]:
    """A serial kernel that releases the GIL, cached on disk wherever a folder is writable."""

    def decorate(function: F) -> F:
        try:
            return cast(F, njit(function, nogil=True, cache=True, **options))
        except RuntimeError:  # no folder to cache in
            return cast(F, njit(function, nogil=True, **options))

    return decorate
