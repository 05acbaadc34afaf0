import os
import subprocess
import sys

import pytest

import ensprune
from ensprune._cli.printing import print_json
from ensprune._cli.wording import for_command_line
from ensprune._utils.text import printable

COMMANDS = ["demo", "train", "prune", "compress", "select", "predict", "diversity", "methods"]


def test_help_imports_nothing_heavy():
    script = f"""
import sys
from ensprune._cli import main
for command in {[[], *([name] for name in COMMANDS)]}:
    assert main([*command, "--help"]) == 0
assert not {{"numba", "numpy", "sklearn", "pandas"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


@pytest.mark.parametrize(
    "command", [[], ["train"], ["prune"], ["compress"], ["predict"], ["diversity"]]
)
def test_help_says_that_model_files_run_code(cli, command):
    assert "runs code when it is loaded" in " ".join(cli(*command, "--help").out.split())


def test_version(cli):
    assert cli("--version").out == f"ensprune {ensprune.__version__}\n"


def test_unknown_command(cli):
    assert "prun" in cli("prun").mistake()


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "ensprune", "--version"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_json_has_no_nan(capsys):
    print_json(a=[float("nan"), float("inf")])
    assert "".join(capsys.readouterr().out.split()) == '{"a":[null,null]}'


def test_control_characters_are_spelt_out():
    assert printable("[red]é\x1b[2J\r\x9b\u202e") == r"[red]é\x1b[2J\r\x9b\u202e"


def test_methods_lists_every_method(cli):
    listed = {entry["name"]: entry for entry in cli("methods", "--json").json()["methods"]}
    assert list(listed) == ensprune.methods.available()
    assert "diversity_weight" in listed["forward"]["parameters"]
    assert set(listed) <= set(cli("methods").out.splitlines())


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("It's so. Pass training_rows=True.", "It's so. Pass --training-rows."),
        ("Give it a `size` or `max_bytes`.", "Give it --size or --max-bytes."),
        ("size must be 1, or tolerance=0.01.", "--size must be 1, or --tolerance 0.01."),
        ("No column 'a training_rows=True b' in cv/max_bytes.csv. Check its size.", None),
        ('Class "it\'s `size` here" is new.', None),
    ],
)
def test_messages_name_flags_and_leave_the_users_text(message, expected):
    assert for_command_line(message) == (expected or message)


def test_demo(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("ensprune._cli.demo._NODES", 100)
    result = cli("demo", "--json", "--report", tmp_path / "page.html").json()
    assert result["compression_report"]["compressed"]["score"]["value"] > 0.85
    assert "times smaller" in (tmp_path / "page.html").read_text()
    assert (result["report"]["whole"]["members"], result["report"]["pruned"]["members"]) == (
        300,
        30,
    )
    assert result["training_rows"] + result["selection_rows"] + result["test_rows"] == 1797
    assert result["report"]["pruned"]["score"]["value"] > 0.9
