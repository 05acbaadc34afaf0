"""Run the compilers and engines that an export is verified with."""

import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ensprune._utils.errors import InputError


def run(command: Sequence[str | Path], failure: str, given: str = "", **options: Any) -> str:
    """Return what a program prints for some input. `failure` begins the error if it fails."""
    words = list(map(str, command))
    try:
        done = subprocess.run(
            words, input=given, capture_output=True, encoding="utf-8", errors="replace", **options
        )
    except OSError as error:
        raise InputError(f"{words[0]} cannot be run: {error.strerror}.") from error
    if done.returncode:
        message = (done.stderr or done.stdout).strip()
        raise InputError(f"{failure}. {shlex.join(words)} said:\n{message:.3000}")
    return str(done.stdout)


def works(program: str, *arguments: str) -> bool:
    """Whether a program is installed, and is more than a stub that offers to install it."""
    found = shutil.which(program)
    if found is None:
        return False
    try:
        run([found, *arguments], "It failed")
    except InputError:
        return False
    return True
