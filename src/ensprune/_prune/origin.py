"""What a selection remembers of how it was chosen."""

from dataclasses import dataclass
from typing import Any

from ensprune._pool.saved import SavedSelection
from ensprune._pool.selection import Selection
from ensprune.methods._choice import Choice


@dataclass(frozen=True, eq=False)
class Origin:
    """How a selection came to be: the choice itself while it is in memory, or its stored form."""

    choice: Choice | None = None
    stored: SavedSelection | None = None

    def saved(self) -> SavedSelection:
        """Describe the selection so that it stands without its pool."""
        if self.stored is not None:
            return self.stored
        assert self.choice is not None
        choice = self.choice
        return SavedSelection.of(
            choice.pool, choice.selection, choice.method_name, choice.metric.name
        )

    def report(self) -> Any:
        """See `Selection.report`."""
        from ensprune._prune.report import selection_report  # pandas is slow to import

        return self.saved().report() if self.choice is None else selection_report(self.choice)

    def __reduce__(self) -> tuple[Any, ...]:
        return Origin, (None, self.saved())  # A pickle leaves the pool behind.


def with_origin(choice: Choice) -> Selection:
    """Return the chosen members, able to report on themselves."""
    return choice.selection._from(Origin(choice))
