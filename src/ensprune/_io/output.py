"""Write text and tables, and check a command's output paths."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from ensprune._io.cells import protect
from ensprune._utils.atomic import check_output, write_text
from ensprune._utils.errors import InputError
from ensprune._utils.text import printable

if TYPE_CHECKING:
    import pandas as pd

_CHUNK_ROWS = 2**14
_NOT_PLAIN = re.compile(r"[^\t\n -~]+")
# Other programs choose their reader by these endings, and would choke on CSV.
_OTHER_FORMATS = re.compile(
    r"\.(xlsx?|ods|parquet|feather|jsonl?|np[yz]|zip|bz2|xz|zst|joblib|pkl|pickle|skops|ubj|onnx)$"
)


def check_outputs(output: Path | None, page: Path | None, inputs: Iterable[Path | None]) -> None:
    """Check the paths for a command's result and for its report."""
    inputs = list(inputs)
    if output is not None:
        check_output(output, inputs)
    if page is not None:
        check_output(page, [*inputs, output])
        if page.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"--report writes a web page. End the name {page} in .html.")


@dataclass(frozen=True)
class PredictedRows:
    """A model's or a selection's answers for the rows of a file."""

    predictions: Any
    probabilities: Any
    classes: Any
    id_column: str | None = None
    ids: Any = None

    def table(self) -> "pd.DataFrame":
        """Lay out any IDs, the predictions, and a column for each class's probability."""
        import pandas as pd

        columns = {"prediction": self.predictions}
        if (
            getattr(self.predictions, "ndim", 1) == 2
        ):  # Each output has its own classes and probabilities.
            columns = {f"prediction_{k}": own for k, own in enumerate(self.predictions.T)}
            for k, own in enumerate(self.probabilities or ()):
                titles = [f"probability_{k}_{label}" for label in self.classes[k]]
                columns.update(zip(titles, own.T, strict=True))
        elif self.probabilities is not None:
            titles = [f"probability_{label}" for label in self.classes]
            columns.update(zip(titles, self.probabilities.T, strict=True))
        table = pd.DataFrame(columns)
        if self.id_column is not None:
            table.insert(0, self.id_column, self.ids, allow_duplicates=True)
        return table


def check_table_path(path: str | Path) -> None:
    """Refuse a name that promises another format than delimited text."""
    if str(path) == "-":
        raise InputError("To print the predictions, leave out -o.")
    if other := _OTHER_FORMATS.search(Path(path).name.lower().removesuffix(".gz")):
        raise InputError(f"Cannot write {path} as {other[0]}. Use .csv, .tsv or .csv.gz.")


def write_table(frame: "pd.DataFrame", path: str | Path) -> None:
    """Write CSV, or TSV if the name ends in .tsv or .tab; either may add .gz."""
    check_table_path(path)
    name = Path(path).name.lower().removesuffix(".gz")
    write_text(_delimited(frame, "\t" if name.endswith((".tsv", ".tab")) else ","), path)


def table_text(frame: "pd.DataFrame") -> str:
    """Return CSV for a terminal or a pipe, with the characters that a terminal obeys spelt out."""
    return _NOT_PLAIN.sub(lambda found: printable(found[0]), _delimited(frame, ","))


def _delimited(frame: "pd.DataFrame", delimiter: str) -> str:
    """Write each distinct value of a column once, and repeat that: labels have only a few."""
    columns = [column for _, column in frame.items()]
    values = chain(frame.columns, *(c.unique() for c in columns if c.dtype.kind not in "biuf"))
    # A reader that took one of these for the delimiter would split a cell, or expose a formula.
    rivals = set(",;|\t\r") - {delimiter}
    texts = (value for value in values if isinstance(value, str))
    risky = any(rivals.intersection(text) or text.count(" ") > 1 for text in texts)
    # With this for a file, `writerow` returns the line.
    echo = SimpleNamespace(write=str)
    quoting: Any = csv.QUOTE_NONNUMERIC if risky else csv.QUOTE_MINIMAL
    writer = csv.writer(echo, delimiter=delimiter, lineterminator="\n", quoting=quoting)

    def cell(value: Any) -> str:
        return str(writer.writerow([protect(value) if isinstance(value, str) else value])[:-1])

    def cells(column: "pd.Series") -> list[str]:
        codes, distinct = column.factorize()
        spelt = [*map(cell, distinct.to_numpy()), "" if len(columns) > 1 else '""']
        return list(map(spelt.__getitem__, codes.tolist()))  # A missing value has the code -1.

    pieces = [delimiter.join(map(cell, frame.columns))]
    for first in range(0, len(frame), _CHUNK_ROWS):
        rows = zip(*(cells(c.iloc[first : first + _CHUNK_ROWS]) for c in columns), strict=True)
        pieces.append("\n".join(map(delimiter.join, rows)))
    return "\n".join([*pieces, ""])
