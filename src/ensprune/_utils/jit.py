"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from ensprune._utils.progress import note_compiling

F = TypeVar("F", bound=Callable[..., Any])


class _Compiling(event.Listener):  # type: ignore[misc]
    """Hears of each function that numba compiles, and of none that it loads from its cache."""

    def on_start(self, _: Any) -> None:
        note_compiling()

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _Compiling())


def kernel(function: F) -> F:
    """Compile a serial loop that releases the GIL.

    numba's own threads abort under a caller's threads and kill forked children, so callers spread
    kernels over threads themselves.
    """
    return _compile(function)


def summing_kernel(function: F) -> F:
    """Compile a kernel whose sums and products may be reordered, which lets them vectorise."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def lean_kernel(function: F) -> F:
    """Compile a kernel that makes no array. Without reference counts, it compiles much sooner."""
    return _compile(function, _nrt=False, no_cfunc_wrapper=True)


def inner_kernel(function: F) -> F:
    """Compile a lean kernel that only other kernels call, and so needs no entry from Python."""
    options = {"_nrt": False, "no_cfunc_wrapper": True, "no_cpython_wrapper": True}
    return cast(F, numba.njit(error_model="numpy", **options)(function))


def _compile(function: F, **options: Any) -> F:
    options.update(nogil=True, error_model="numpy")
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no cache folder is writable, as in a read-only install
        return cast(F, numba.njit(**options)(function))
