"""What the reader of each format returns: columns of cells, not yet put to any use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ensprune._utils.arrays import Array


@dataclass(frozen=True)
class Cells:
    """One column: numbers, with NaN where one is missing; or text, in an array of objects."""

    values: Array
    # Gives numbers as the file spells them, for a label or an ID such as 007.
    spell: Callable[[], Array] | None = None
    # The format declares the column to be text. Then only None is missing, and "NA" is a value.
    declared: bool = False

    @property
    def is_text(self) -> bool:
        return self.values.dtype.kind == "O"

    def texts(self) -> Array:
        """Return the cells as text."""
        if self.is_text:
            return self.values
        if self.spell is not None:
            return self.spell()
        return np.array(["" if v != v else str(v) for v in self.values.tolist()], object)

    def take(self, rows: Any) -> "Cells":
        return replace(self, values=self.values[rows], spell=lambda: self.texts()[rows])


@dataclass(frozen=True)
class Grid:
    """A file's columns, with the line on which each row starts."""

    header: Sequence[str] | None
    columns: list[Cells]
    lines: Array
    # The decimal mark, if the format fixes it.
    decimal: str | None = None
    # Otherwise: the mark of the columns that are numbers already, and whether the format makes
    # 1.234 a fraction when no other number in the file settles it.
    parsed_decimal: str | None = None
    point_is_usual: bool = True
    # The names of the columns that the file itself declares to be targets, to be no features,
    # and to be its row index.
    targets: Sequence[str] = ()
    unused: Sequence[str] = ()
    index: Sequence[str] = ()

    def take(self, rows: Any) -> "Grid":
        columns = [cells.take(rows) for cells in self.columns]
        return replace(self, columns=columns, lines=self.lines[rows])
