"""Find this machine's C compiler, and build a library with it."""

import ctypes
import os
import platform
import shlex
import shutil
import sys
import tempfile
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from ensprune._export.toolchain import run
from ensprune._utils.errors import InputError

Command = tuple[str, ...]

_TRIAL = "#include <stdint.h>\nint32_t ensprune_trial(void) { return 0; }\n"


def find_compiler() -> Command:
    """Return the command in the variable CC, or else the first usual compiler that works.

    A program that cannot build a library for this machine, as macOS's stub cannot, is passed over.
    """
    chosen = os.environ.get("CC", "").strip()
    failure = f" CC is {chosen!r}, which names no program." if chosen else ""
    for program, *flags in _readings(chosen) if chosen else [["cc"], ["gcc"], ["clang"]]:
        if found := shutil.which(program):
            try:
                return _tried((str(Path(found).absolute()), *flags))
            except InputError as error:
                failure = f" {error}"
    raise InputError(
        "No C compiler was found that works. Install gcc or clang, or name one in the variable "
        f"CC.{failure}"
    )


def _readings(command: str) -> list[list[str]]:
    """Read a command as one path, as Windows would split it, and as a POSIX shell would."""
    readings = [[command]]
    for posix in (False,) if sys.platform == "win32" else (True, False):
        with suppress(ValueError):  # A quote is not closed.
            words = shlex.split(command, posix=posix)
            readings.append(words if posix else [word.strip('"') for word in words])
    return [list(words) for words in dict.fromkeys(map(tuple, readings))]


@cache  # A failure is not remembered, so a compiler that is installed later is found.
def _tried(compiler: Command) -> Command:
    build(compiler, _TRIAL)
    return compiler


@lru_cache(maxsize=2)  # An export is compiled to verify it, and often loaded straight afterwards.
def build(compiler: Command, source: str) -> ctypes.CDLL:
    """Compile and load some C. It runs in the current folder, to which CC may hold paths."""
    flags = ["-O3", "-shared"]
    if platform.machine().lower() in ("x86_64", "amd64"):
        flags.append("-march=native")
    if sys.platform != "win32":  # There all code can be moved, and clang refuses the flag.
        flags.append("-fPIC")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        code = Path(folder, "model.c")
        library = code.with_suffix(".dll" if sys.platform == "win32" else ".so")
        code.write_text(source, encoding="utf-8")
        run([*compiler, *flags, code, "-o", library], "The C code did not compile")
        try:
            return ctypes.CDLL(str(library))
        except OSError as error:
            raise InputError(
                f"{compiler[0]} built a library that cannot be loaded here: {error}. CC must name "
                "a compiler for this machine, and TMPDIR a folder from which programs may run."
            ) from error
