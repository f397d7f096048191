"""The one way in which kernels are compiled: cached on disk, and releasing the interpreter's lock."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first use. Callers pass one combination of types, so each kernel compiles once."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    # numba refuses where neither the installation nor the user's cache folder can be written to.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(_Function, compiled)
