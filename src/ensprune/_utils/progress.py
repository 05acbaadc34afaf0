"""Progress bars on stderr."""

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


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
