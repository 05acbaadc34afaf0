"""What the tests of C code share."""

import shutil
import subprocess

import pytest


def needs(*programs):
    absent = [program for program in programs if shutil.which(program) is None]
    return pytest.mark.skipif(bool(absent), reason=f"{' and '.join(absent)} not installed")


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def cortex_m4_bytes(code, folder, *flags):
    """Measure the code and tables that the compiler makes."""
    code.save(folder)
    flags = flags or ("-mfloat-abi=hard", "-mfpu=fpv4-sp-d16")
    target = ("-mcpu=cortex-m4", "-mthumb", "-Os", *flags)
    run("arm-none-eabi-gcc", *target, "-c", f"{code.name}.c", "-o", "m4.o", cwd=folder)
    return int(run("arm-none-eabi-size", "m4.o", cwd=folder).splitlines()[1].split()[3])
