"""Export a tree model as one C file."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ensprune._export.c.compiled import (
    NO_COMPILER,
    CompiledClassifier,
    CompiledRegressor,
    find_compiler,
)
from ensprune._export.c.inputs import Inputs
from ensprune._export.c.program import Folder
from ensprune._export.c.quantise import Change, narrowest
from ensprune._export.c.source import fast_layout, small_layout
from ensprune._export.c.verify import verify, warn_of_rounding
from ensprune._export.opening import open_for_export, real_answers
from ensprune._table import Table
from ensprune._utils.arrays import Array
from ensprune._utils.atomic import write_together
from ensprune._utils.errors import InputError, unknown, warn

LAYOUTS = ("fast", "small")


@dataclass(frozen=True, eq=False)
class CCode:
    """A model as C code.

    Attributes
    ----------
    name : str
        The prefix of the names of the files, the functions and the macros.
    layout : str
        "fast" or "small".
    source : str
        The text of the C file. It begins with a copy of the header, so it compiles alone.
    header : str
        The text of the header.
    flash_bytes : int
        An upper bound on the size of the code and tables, for a Cortex-M4 at -Os.
    stack_bytes : int
        The most stack that a call takes.
    comparisons : int
        The most splits that a row can meet: the sum of the trees' depths.
    change : object or None
        What the small layout's rounding did on the sample: `leaf_bits`, `exact`, the `largest`
        change in a probability or value, and the `n_labels` that changed.
    verified : bool
        Whether it was compiled here and compared with the model.
    """

    name: str
    layout: str
    source: str = field(repr=False)
    header: str = field(repr=False)
    flash_bytes: int
    stack_bytes: int
    comparisons: int
    change: Change | None
    verified: bool
    _inputs: Inputs = field(repr=False)
    _classes: Array | None = field(repr=False)

    def __str__(self) -> str:
        sentences = [
            f"C code in the {self.layout} layout: at most {self.flash_bytes:,} bytes of flash on a "
            f"Cortex-M4, and {self.stack_bytes:,} of stack.",
            str(self.change or ""),
            "It was compiled and verified." if self.verified else "It is unverified.",
        ]
        return " ".join(filter(None, sentences))

    def save(self, folder: str | Path) -> None:
        """Write NAME.c and NAME.h into a folder, which is made if need be."""
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error
        path = Path(folder, f"{self.name}.c")
        write_together({path: self.source, path.with_suffix(".h"): self.header})

    def load(self) -> Any:
        """Compile the code here. The result has `predict` and, for classes, `predict_proba`."""
        if self._classes is None:
            return CompiledRegressor(self.source, self.name, self._inputs)
        return CompiledClassifier(self.source, self.name, self._inputs, self._classes)


def to_c(model: Any, X_sample: Any, *, name: str = "model", layout: str = "fast") -> CCode:
    """Write a tree ensemble as one C file, and check it against the model.

    Parameters
    ----------
    model : fitted model
        A tree ensemble, bare or in a Pipeline of scalers, imputers and encoders. It may be pruned,
        compressed or neither.
    X_sample : array or DataFrame of shape (rows, columns)
        Rows as the model takes them; a few hundred varied ones will do. They set the order of the
        columns. The code is compared with the model on them, on copies with missing values and
        unseen text, and on copies moved to the splits' thresholds.
    name : str, default="model"
        The prefix of the names of the files, the functions and the macros.
    layout : str, default="fast"
        "fast" gives the model's own answers. "small" rounds the leaves to the fewest bits that move
        no probability on the sample by more than 0.02, or no value by more than 1% of the
        predictions' standard deviation.

    Returns
    -------
    CCode
        With `source`, `header`, `flash_bytes`, `save(folder)` and `load()`.

    Raises
    ------
    EnspruneError
        If the model or a step cannot be converted, or the code predicts anything else.
    """
    check_options(name, layout)
    opened, X = open_for_export(model, X_sample, "C")
    folder = Folder(opened, X)
    program = folder.fold(opened.trees)
    written = program
    change = None
    if layout == "small":
        quantised, change = narrowest(program, program.inputs.rows(X))
        written = replace(program, trees=quantised.trees)
        laid_out = small_layout(program, quantised)
    else:
        laid_out = fast_layout(program)
    header, source = laid_out.render(name, str(change or ""))
    code = CCode(
        name,
        layout,
        source,
        header,
        laid_out.flash_bytes,
        laid_out.stack_bytes,
        laid_out.comparisons,
        change,
        find_compiler() is not None,
        program.inputs,
        program.classes,
    )
    unseen = opened.encoding(Table.of(X[:1])).checks_unseen
    compiled = code.load() if code.verified else None
    verify(folder, program, written, compiled, real_answers(opened, model), X, unseen)
    warn_of_rounding(folder, opened, X)
    if not code.verified:
        warn(f"The C code is unverified: it was not compiled and run. {NO_COMPILER}.")
    return code


def check_convertible(model: Any, X_sample: Any) -> None:
    """Refuse what `to_c` would refuse by name, without writing out a large model's trees."""
    Folder(*open_for_export(model, X_sample, "C"))


def check_options(name: str, layout: str) -> None:
    """Refuse a name that C cannot spell, and an unknown layout."""
    if not isinstance(name, str) or not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name):
        raise InputError(
            f"name={name!r} cannot begin the names of C functions. Use an ASCII letter, and then "
            "letters, digits and underscores."
        )
    if layout not in LAYOUTS:
        raise unknown("layout", layout, LAYOUTS)
