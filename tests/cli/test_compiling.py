"""A terminal is told when a command waits for the compiler."""

import os
import subprocess
import sys

import pytest

pty = pytest.importorskip("pty")

SCRIPT = """
from ensprune._cli import main
from ensprune._compress.kernels.routing import add_values
import numpy as np

main(["--version"])
add_values(None, np.ones((1, 1), "f4"), np.zeros(1, "u2"), np.zeros((1, 1), "f4"))
"""


def said_on_a_terminal(cache):
    reader, writer = pty.openpty()
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    subprocess.run([sys.executable, "-c", SCRIPT], env=environment, stderr=writer, check=True)
    os.write(writer, b".")
    said = os.read(reader, 4096).decode()
    os.close(reader)
    os.close(writer)
    return said


def test_only_the_first_run_says_that_it_compiles(tmp_path):
    assert said_on_a_terminal(tmp_path).count("Compiling") == 1
    assert "Compiling" not in said_on_a_terminal(tmp_path)
