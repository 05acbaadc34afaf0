"""Name a parameter in a message as the user would write it: a keyword in Python, or a flag."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# From a parameter's name, and its value if the message gives one, to what the user would type.
Speller = Callable[..., str]


def in_python(name: str, *value: Any) -> str:
    """Spell `max_nodes`, or `into='sklearn'`."""
    return f"{name}={value[0]!r}" if value else name


# A command owns its process, and its messages may come from any thread.
_speller: Speller = in_python


def parameter(name: str, *value: Any) -> str:
    """Name a parameter of a public function, alone or set to a value."""
    return _speller(name, *value)


@contextmanager
def spelling_with(speller: Speller) -> Iterator[None]:
    """Spell the parameters in this process's messages in another way, for a while."""
    global _speller
    before, _speller = _speller, speller
    try:
        yield
    finally:
        _speller = before
