"""A compiler is found however CC spells it, and one that does not work counts as absent."""

import shutil
import sys
from types import SimpleNamespace

import pytest
from c_tools import needs

import ensprune as ep
from ensprune._export.c import compiler

pytestmark = [needs("cc"), pytest.mark.skipif(sys.platform == "win32", reason="uses sh")]


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("tools/cc", "tools/cc -g"),
        ("my tools/cc", "my tools/cc"),
        ("my tools/cc", '"my tools/cc" -g'),
        ("tools/C:\\bin\\cc", "tools/C:\\bin\\cc -g"),
    ],
)
def test_any_spelling_of_a_path_is_found(name, command, tmp_path, monkeypatch):
    script(tmp_path / name, 'exec cc "$@"')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CC", command)
    assert compiler.find_compiler()[0] == str(tmp_path / name)


def test_a_stub_is_passed_over(tmp_path, monkeypatch):
    script(tmp_path / "cc", "echo no developer tools >&2; exit 1")
    script(tmp_path / "gcc", f'exec {shutil.which("cc")} "$@"')
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.delenv("CC", raising=False)
    assert compiler.find_compiler() == (str(tmp_path / "gcc"),)
    for command, reason in [("cc", "no developer tools"), ('"cc', "names no program")]:
        monkeypatch.setenv("CC", command)
        with pytest.raises(ep.EnspruneError, match=f"(?s)No C compiler.*{reason}"):
            compiler.find_compiler()


def test_windows_is_not_asked_for_movable_code(tmp_path, monkeypatch):
    script(tmp_path / "cc", 'case "$*" in *-fPIC*) exit 1;; esac; exec cc "$@"')
    monkeypatch.setenv("CC", str(tmp_path / "cc"))
    monkeypatch.setattr(compiler, "sys", SimpleNamespace(platform="win32"))
    assert compiler.find_compiler() == (str(tmp_path / "cc"),)
