"""How every kernel is compiled."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache

from ensprune._utils.progress import note_compiling

F = TypeVar("F", bound=Callable[..., Any])


class _Compiling(event.Listener):  # type: ignore[misc]
    """Hears of each function that numba compiles, and of none that it loads from its cache."""

    def on_start(self, _: Any) -> None:
        note_compiling()

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _Compiling())


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """numba's cache, but stale once any kernel changes, and no obstacle if it cannot be used."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # numba stamps the kernel's own file alone, though its code holds all that it calls.
        self._cache_file._source_stamp = (self._cache_file._source_stamp, _digest_of_kernels())

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError:
            # The index is written first, and may now name a file that holds older code.
            with suppress(OSError):
                Path(self._cache_file._index_path).unlink()


@cache
def _digest_of_kernels() -> str:
    """Hash every module of the package that compiles anything."""
    sources = map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py")))
    marks = (b"from ensprune._utils.jit import", b"from numba", b"import numba")
    compiling = (source for source in sources if any(mark in source for mark in marks))
    return hashlib.sha256(b"".join(compiling)).hexdigest()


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
    compiled = numba.njit(**options)(function)
    with suppress(RuntimeError):  # No cache folder is writable, as in a read-only install.
        compiled._cache = _KernelCache(function)
    return cast(F, compiled)
