"""The worked example runs on an emulated Cortex-M4."""

import runpy
from pathlib import Path

from c_tools import needs

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "firmware" / "build.py"


@needs("cc", "arm-none-eabi-gcc", "qemu-system-arm")
def test_the_device_prints_the_same_classes_as_python(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLE))["main"]()
    assert "All 142 classes are the same" in capsys.readouterr().out
    assert set(Path("firmware/printed.txt").read_text().split()) == {"benign", "malignant"}
