"""What the targets share that are one file of text, and take doubles: SQL and `to_code`'s."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from ensprune._export.backend import Backend, Rendered, Replies, Runner
from ensprune._export.features import Feature
from ensprune._export.inputs import UNSEEN, Inputs
from ensprune._export.program import Program
from ensprune._table import Table
from ensprune._task import Task
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.atomic import write_into
from ensprune._utils.errors import UnsupportedError, listing
from ensprune._utils.spelling import parameter

# Votes that tie may differ by this much once they are added in another order.
TIE = 1e-12
_MOST_ROWS = 2000  # of each table of probes. The Program itself is checked on them all.

Cell = float | str | None


@dataclass(frozen=True)
class SourceCode:
    """A model as SQL, or as code in another language.

    Attributes
    ----------
    target : str
        The language, or the dialect of SQL.
    file_name : str
        The name that `save` gives the file.
    source : str
        The text of the file.
    inputs : tuple
        The columns that it reads: names, or positions.
    verified : bool
        Whether it was run here, by its own toolchain or engine, and compared with the model.
    checks : str
        A sentence that says how it was checked.
    """

    target: str
    file_name: str
    source: str = field(repr=False)
    inputs: tuple[object, ...] = field(repr=False)
    verified: bool
    checks: str = field(repr=False)

    def __str__(self) -> str:
        return f"{len(self.source.encode()):,} bytes of {self.target}. {self.checks}"

    def save(self, folder: str | Path) -> None:
        """Write the file into a folder, which is made if need be."""
        write_into(folder, {self.file_name: self.source.encode()})


class TextBackend(Backend[SourceCode]):
    """A target whose rows hold doubles, and text as it is."""

    refuses_unseen = True
    looks_up_values = True

    @abstractmethod
    def answer(self, code: SourceCode, program: Program, rows: list[list[Cell]]) -> Floats:
        """Run the code. Give each row its value, or its probabilities and its class's index."""

    def rendered(self, code: SourceCode, program: Program) -> Rendered[SourceCode]:
        """Describe the code. It is run on only some rows, so the Program answers for the rest."""
        facts = {"target": code.target, "inputs": code.inputs, "verified": code.verified}
        return Rendered(code, [code.source.encode()], program, str(code), {"code": facts})

    def runner(self, rendered: Rendered[SourceCode], program: Program) -> Runner | None:
        return partial(self._replies, rendered.code, program)

    def _replies(
        self, code: SourceCode, program: Program, tables: Sequence[Table]
    ) -> Iterator[list[Replies]]:
        """Send the rows of all the tables at once, since a toolchain is slow to start."""
        inputs = program.inputs
        picked = [np.arange(len(table))[:: -(-len(table) // _MOST_ROWS)] for table in tables]
        rows = [inputs.rows(table.take(own)) for table, own in zip(tables, picked, strict=True)]
        answers = self.answer(code, program, _cells(inputs, np.vstack(rows)))
        classes = program.task.classes
        for own, part in zip(
            picked, np.split(answers, np.cumsum(list(map(len, picked)))[:-1]), strict=True
        ):
            if classes is None:
                yield [Replies(own, part)]
            else:
                yield [Replies(own, part[:, :-1], classes[part[:, -1].astype(int)])]


def column_names(inputs: Inputs) -> list[str]:
    """Name the columns as text. Unnamed ones are x0, x1 and so on, as in scikit-learn."""
    if inputs.names is None:
        return [f"x{j}" for j in range(inputs.count)]
    return _distinct_texts(inputs.names, "The columns")


def category_names(inputs: Inputs) -> dict[int, list[str]]:
    """Spell each text column's categories, in the order of their codes."""
    return {
        j: _distinct_texts(known, f"The categories of column {inputs.title(j)}")
        for j, known in inputs.categories.items()
    }


def _distinct_texts(values: list[object], title: str) -> list[str]:
    texts = list(map(str, values))
    if len(set(texts)) < len(texts):
        raise UnsupportedError(f"{title} are not all different as text: {listing(values)}.")
    return texts


def labels_of(task: Task) -> list[object]:
    """List the classes as Python's own numbers, booleans or text."""
    labels = [] if task.classes is None else task.classes.tolist()
    labels = [label.item() if isinstance(label, np.generic) else label for label in labels]
    return labels if all(isinstance(one, int | float) for one in labels) else list(map(str, labels))


def refusals_of(program: Program) -> list[Feature]:
    """List the checks for unknown categories, in the columns that the answers depend on."""
    read = set(program.read)
    return [refusal for refusal in program.refusals if refusal.input in read]


def too_large(program: Program, target: str, share: float) -> UnsupportedError:
    """Refuse a model of which only a share would fit, and name a round budget that does."""
    fitting = float(f"{0.9 * share * program.body.n_nodes:.2g}")
    return UnsupportedError(
        f"This model is too large for {target}: it has {program.body.n_nodes:,} nodes. Compress "
        f"it with {parameter('max_nodes', max(int(fitting), 1))}, or export it to C or ONNX."
    )


def _cells(inputs: Inputs, rows: Array) -> list[list[Cell]]:
    """Turn codes back into text. A missing number is None or NaN by turns, and text None."""
    cells = rows.astype(object)
    missing = np.isnan(rows)
    cells[missing & (np.arange(len(rows)) % 2 == 0)[:, None]] = None
    for j, names in category_names(inputs).items():
        spelt = np.array([*names, max(names, key=len, default="") + "?"], object)
        codes = np.nan_to_num(rows[:, j], nan=UNSEEN).astype(int)
        cells[:, j] = np.where(missing[:, j], np.array(None), spelt[codes])
    return list(cells.tolist())
