"""Spell the library's parameters as a command's user types them."""

import shlex
from typing import Any

import typer

# Any other parameter has a flag of its own name, or is a method's, which --set takes as it is.
_RENAMED = {
    "X": "DATA",
    "X_sample": "DATA",
    "y": "--target",
    "X_test": "--test",
    "y_test": "--test",
    "sample_weight": "--weights",
    "segments": "--segment",
    "random_state": "--seed",
    "keep_steps": "--steps",
    "n_jobs": "--jobs",
    "Pool.from_probabilities": "--kind probabilities",
    "Pool.from_values": "--kind values",
}


def as_typed(app: typer.Typer, name: str, *value: Any) -> str:
    """Spell `--max-nodes`, or `--into sklearn`."""
    if value and value[0] is False and name in ("imitate", "keep_steps"):
        return "--no-" + name.removeprefix("keep_")
    flag = "--" + name.replace("_", "-")
    typed = _RENAMED.get(name, flag if flag in _flags(app) else name)
    if not value or value[0] is True:
        return typed
    return f"{typed}{'=' if typed == name else ' '}{shlex.quote(str(value[0]))}"


def _flags(app: typer.Typer) -> set[str]:
    """Collect the commands' flags, but not those of `study`, whose --runs is no method's `runs`."""
    group: Any = typer.main.get_command(app)
    commands = [command for name, command in group.commands.items() if name != "study"]
    return {flag for command in commands for option in command.params for flag in option.opts}
