"""Words for terminals and pages. The command's help needs these, so nothing heavy is imported."""

import re

# Control characters, line separators, overrides of the writing direction, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(value: object) -> str:
    """Spell out the characters that a terminal or a browser would obey."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def counted(count: int, noun: str) -> str:
    """Write '1 row' or '1,200 rows'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
