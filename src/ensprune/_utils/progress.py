"""Progress bars on stderr."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

_notices: list[str] = []  # what to say, once, when a kernel is first compiled


def announce_compiling() -> None:
    """Have a terminal told why the first run of a command is slow."""
    notice = "Compiling for this machine. That takes some seconds, and only on a first run."
    _notices[:] = [notice] if sys.stderr.isatty() else []


def note_compiling() -> None:
    """Give the notice, if it was asked for and has not been given."""
    while _notices:
        # First wipe the progress bar that may be on this line.
        print(f"\r\x1b[K{_notices.pop()}", file=sys.__stderr__, flush=True)


def track(
    items: Iterable[T], description: str, show: bool, total: int | None = None
) -> Iterable[T]:
    """Yield `items`, with a bar if `show` is set and stderr is a terminal or a notebook."""
    if not show:
        return items
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        return items
    return progress.track(items, description, total=total, console=console, transient=True)


@contextmanager
def waiting(description: str, show: bool) -> Iterator[None]:
    """Show a bar during one step, whose length is not known."""
    for _ in track(iter([None]), description, show):
        yield
