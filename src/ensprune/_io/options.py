"""How to read a table. The command's help needs this, so nothing heavy is imported."""

from collections.abc import Sequence
from dataclasses import dataclass

from ensprune._utils.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    """The user's choices. Whatever is None is worked out from the file."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None
    drop: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
