"""The worked example runs on an emulated Cortex-M4, and on a simulated Uno."""

import runpy
from pathlib import Path

import pytest
from c_tools import needs

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "firmware" / "build.py"


@pytest.mark.parametrize(
    "board",
    [
        pytest.param("cortex-m4", marks=needs("cc", "arm-none-eabi-gcc", "qemu-system-arm")),
        pytest.param("uno", marks=needs("cc", "avr-gcc", "simavr")),
    ],
)
def test_the_device_prints_the_same_classes_as_python(board, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLE))["main"](board=board)
    printed = capsys.readouterr().out
    assert "All 142 classes are the same" in printed
    assert "benign" in printed
    assert "malignant" in printed
