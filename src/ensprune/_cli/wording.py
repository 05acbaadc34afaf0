"""Reword the library's messages, which name keywords, for people who type flags."""

import re

_KEYWORDS = {
    "size": "--size",
    "tolerance": "--tolerance",
    "max_bytes": "--max-bytes",
    "max_flash": "--max-flash",
    "max_nodes": "--max-nodes",
    "max_cost": "--max-cost",
    "max_loss": "--max-loss",
    "costs": "--costs",
    "metric": "--metric",
    "cv": "--cv",
    "groups": "--groups",
    "voting": "--voting",
    "diversity": "--diversity",
    "diversity_weight": "--diversity-weight",
    "sample_weight": "--weights",
    "training_rows": "--training-rows",
    "random_state": "--seed",
    "n_jobs": "--jobs",
}
_PHRASES = {
    "training_rows=True": "--training-rows",
    'voting="hard"': "--voting hard",
    "voting='hard'": "--voting hard",
    'voting="soft"': "--voting soft",
    "voting='soft'": "--voting soft",
    "validation=(X_val, y_val)": "--validation FILE",
    "`classes`": "columns named after the classes",
    "X and y": "the rows and their labels",
    "but X has": "but the table has",
    "on X": "on these rows",
    "X_test and y_test": "--test",
    "Pool.from_probabilities": "--kind probabilities",
    "Pool.from_values": "--kind values",
    "y=None": "--imitate",
    "ensprune.select": "'ensprune select'",
}
_ANY = "|".join(_KEYWORDS)
# Bare, only these can't be plain English.
_CODE = "|".join(name for name in _KEYWORDS if "_" in name or name == "cv")
_PATTERN = re.compile(
    rf"""
    (?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")   # the user's own text, left as it is
    | (?<![^\s(]) (?:                                # a whole word, so never part of a path
        (?P<phrase>{"|".join(map(re.escape, _PHRASES))})
        | (?:an?\ )?`(?P<marked>{_ANY})`
        | (?P<given>{_ANY})=(?P<value>[0-9][0-9_,.e-]*(?<=[0-9]))
        | (?P<bare>{_CODE}|(?:size|tolerance|groups)(?=\ (?:must|needs)\ |\ is\ [0-9]))
    ) (?=[.,:;)]*(?:\s|$))
    """,
    re.VERBOSE,
)


def for_command_line(message: str) -> str:
    """Name flags where `message` names keywords. Quoted text is never changed."""
    return _PATTERN.sub(_reword, message)


def _reword(found: re.Match[str]) -> str:
    if found["phrase"]:
        return _PHRASES[found["phrase"]]
    if found["given"]:
        return f"{_KEYWORDS[found['given']]} {found['value']}"
    return _KEYWORDS.get(found["marked"] or found["bare"], found[0])
