"""The one way in which kernels are compiled: cached on disk, and releasing the interpreter's lock."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first use. Callers pass one combination of types, so each kernel compiles once."""
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
