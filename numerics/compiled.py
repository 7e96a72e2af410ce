"""How every kernel is compiled."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]
Ints = NDArray[np.int32]
Function = TypeVar("Function", bound=Callable[..., Any])

# A bare literal is a float64 to numba, and would halve the width of every vector that it touches.
f32 = np.float32
ZERO, HALF, ONE, TWO = f32(0), f32(0.5), f32(1), f32(2)

# No "nnan" or "ninf": infinities mark unreached pixels.
_FAST = {"nsz", "arcp", "contract", "afn", "reassoc"}
_OPTIONS = {"nogil": True, "fastmath": _FAST, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and cache on disk where there is anywhere to write."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # a read-only install, and no home folder
        return cast(Function, numba.njit(**_OPTIONS)(function))


def helper(function: Function) -> Function:
    """A small function that only kernels call, and that makes no array. It is inlined, and counts no references."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, _nrt=False, **_OPTIONS)(function))


@helper
def clamp(value: Any, low: Any, high: Any) -> Any:
    return min(max(value, low), high)


@helper
def hidden_one(argument: Any) -> int:
    """1, in a way that the compiler cannot see, given a contiguous array that was passed in.

    A loop that plainly reads x, x + 1 and x + 2 is rewritten to reuse its loads, and then does not vectorise.
    """
    return int(min(abs(argument.strides[-1]), 1))


@helper
def copy_rim(image: Floats) -> None:
    """Make an image's outermost pixels mirror their inner neighbours."""
    height, width = image.shape
    for y in range(height):
        image[y, 0], image[y, width - 1] = image[y, 1], image[y, width - 2]
    for x in range(width):
        image[0, x], image[height - 1, x] = image[1, x], image[height - 2, x]


@cache
def _announce() -> None:
    logging.getLogger("isoline").warning("Compiling kernels. Later runs start from the cache.")


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, happening: Any) -> None:
        if happening.data["dispatcher"].py_func.__module__.startswith("isoline."):
            _announce()

    def on_end(self, happening: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


@kernel
def start_compiler() -> None:
    """Do nothing. The first kernel to be called pays for setting numba up."""
