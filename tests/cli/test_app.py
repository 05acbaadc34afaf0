import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import ensprune
from ensprune._cli import app
from ensprune._cli.printing import print_json
from ensprune._cli.spelling import as_typed
from ensprune._compress.budget import LIMITS
from ensprune._export.backends import BACKENDS
from ensprune._utils.spelling import parameter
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


@pytest.mark.parametrize("command", ["export", "prune", "compress"])
def test_help_names_every_target(cli, command):
    """Help cannot read the table of backends, which is slow to import."""
    named = set(re.findall(r"\.\w+", cli(command, "--help").out))
    assert {suffix for backend in BACKENDS for suffix in backend.suffixes} <= named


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


# Only Python can pass these, so no command's message names them.
PYTHON_ONLY = {"names"}
# What these name is typed as in Python: after --set, or in a study's spec.
NAMED_AS_IN_PYTHON = {"methods", "_dynamic", "_study"}


def named_parameters():
    """Find each parameter that the source names in a message, or checks by name."""
    root = Path(ensprune.__file__).parent
    for path in root.rglob("*.py"):
        text = path.read_text()
        yield from re.findall(r"""(?<![\w.])parameter\(\s*["']([\w.]+)""", text)
        if path.relative_to(root).parts[0] not in NAMED_AS_IN_PYTHON:
            yield from re.findall(r'check_(?:count|number)\(\s*"(\w+)', text)
    yield from (limit.keyword for limit in LIMITS)


def test_every_parameter_is_spelt_as_a_real_flag_or_argument(cli):
    commands = [*COMMANDS, "compare", "export"]
    words = {w for name in commands for w in re.findall(r"[\w-]+", cli(name, "--help").out)}
    typed = {name: as_typed(app, name).split()[0] for name in set(named_parameters()) - PYTHON_ONLY}
    assert {"into", "X_sample", "max_flash"} <= typed.keys()
    real = {word for word in words if word.startswith("--") or word.isupper()}
    assert {name: word for name, word in typed.items() if word not in real} == {}


@pytest.mark.parametrize(
    ("named", "typed"),
    [
        (("into", "sklearn"), "--into sklearn"),
        (("training_rows", True), "--training-rows"),
        (("imitate", True), "--imitate"),
        (("imitate", False), "--no-imitate"),
        (("name", "a b"), "--name 'a b'"),
        (("runs", 3), "runs=3"),
    ],
)
def test_a_value_is_spelt_with_its_flag(named, typed):
    assert as_typed(app, *named) == typed


def test_only_a_command_spells_flags(cli, files):
    assert "--max-nodes" in cli("compress", files / "model.joblib", files / "train.csv").mistake()
    assert parameter("max_nodes") == "max_nodes"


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
