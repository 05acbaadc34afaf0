"""Turn one column of text into numbers, categories or labels."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ensprune._io import cells
from ensprune._io.source import Cells
from ensprune._utils.errors import InputError, listing, warn
from ensprune._utils.limits import MAX_CLASSES

Floats = NDArray[np.float64]
# Says which decimal mark the file uses, or None; asked only where the answer matters.
Mark = Callable[[], str | None]

_NOT_PLAIN = re.compile(r"[^0-9eE.+\-]")
_AMOUNT = re.compile(r"[-(]?[$€£¥]? ?-?[0-9][0-9., \u00a0]*[%$€£¥]?\)?")
_FEW = 20


class Column:
    """A column as its distinct cells and a code for each row, so that each is parsed once."""

    def __init__(self, path: Path, name: str, raw: Cells, lines: Sequence[int]) -> None:
        self.path, self.name, self.lines = path, name, lines
        self.codes, distinct = pd.factorize(raw)
        self.texts: list[str] = list(map(str.strip, distinct))
        joined = "".join(self.texts)
        if "'" in joined:
            self.texts = [cells.unprotect(text).strip() for text in self.texts]
        self._plain = not _NOT_PLAIN.search(joined)

    def fault(self, code: int, problem: str) -> str:
        """Word a message about a distinct cell, at the first line that has it."""
        line = self.lines[int(np.argmax(self.codes == code))]
        text = self.texts[code]
        shown = repr(text[:60] + "..." * (len(text) > 60)) if text else "an empty cell"
        return f"{self.path}, line {line}, column {self.name!r}: {shown} {problem}"

    def marks(self) -> list[str]:
        """Return the decimal marks under which every cell is a number or a gap."""
        return [
            mark
            for mark in ".,"
            if all(cells.to_number(text, mark) is not None for text in self.texts)
        ]

    def numbers(self, mark: Mark, forced: str | None, *, gaps: bool = True) -> Floats:
        """Read the cells as numbers, or name the first that is not one."""
        values, words = self._parse(mark, forced)
        if words.size and all(cells.is_gap(t) or t.lower() in cells.TRUTH for t in self.texts):
            values = np.array([cells.TRUTH.get(text.lower(), np.nan) for text in self.texts], float)
        elif words.size:
            raise self._not_a_number(words[0], gaps=gaps)
        return self._finite(values, gaps=gaps)

    def infer(self, mark: Mark, forced: str | None, *, check: bool) -> Floats | Cells:
        """Read numbers if all cells are numbers, else text. `check` looks for spoilt numbers."""
        values, words = self._parse(mark, forced)
        if not words.size:
            return self._finite(values, gaps=True)
        if check:
            self._check_text(values[np.isfinite(values)], words)
            self._unify()
        return self.text([])

    def text(self, categories: list[Any]) -> Cells:
        """Read the cells as text, spelt as in `categories` where they are among them."""
        gaps = [value for value in categories if pd.isna(value)]
        known = list(dict.fromkeys(value for value in categories if not pd.isna(value)))
        match = cells.matcher(known)
        values = np.empty(len(self.texts), dtype=object)
        unseen = []
        for code, text in enumerate(self.texts):
            if known and (position := match(text)) is not None:
                values[code] = known[position]
            elif text in cells.GAPS or (gaps and cells.is_gap(text)):
                values[code] = None if gaps and gaps[0] is None else np.nan
            else:
                values[code] = text
                unseen.append(code)
        if known and unseen:
            self._check_unseen(unseen, known)
        return np.asarray(values[self.codes])

    def categorical(self, categories: list[Any]) -> Any:
        """Read the cells as a pandas Categorical of exactly these categories."""
        positions = list(map(cells.matcher(categories), self.texts))
        for code, text in enumerate(self.texts):
            if positions[code] is None and not cells.is_gap(text):
                problem = f"is not one of the model's categories, {listing(categories)}, so it "
                warn(self.fault(code, problem + "counts as missing, as do any others like it."))
                break
        codes = np.array([-1 if position is None else position for position in positions])
        return pd.Categorical.from_codes(codes[self.codes], pd.Index(categories))

    def known_labels(self, classes: NDArray[Any]) -> NDArray[Any]:
        """Read the cells as members of `classes`."""
        positions = list(map(cells.matcher(classes), self.texts))
        if None in positions:
            code = positions.index(None)
            if not self.texts[code]:
                raise self._no_label(code)
            problem = (
                f"is not one of the model's classes: {listing(classes)}. Check that this is the "
                "column of labels and that they are coded as in training, or remove the row."
            )
            raise InputError(self.fault(code, problem))
        return np.asarray(classes[np.array(positions)][self.codes])

    def new_labels(self) -> NDArray[Any]:
        """Read the cells as truth values or integers if that loses nothing, else as text."""
        for code, text in enumerate(self.texts):
            if text in ("", "?"):
                raise self._no_label(code)
        self._unify()
        meant = [cells.meaning(text) for text in self.texts]
        if all(isinstance(value, bool) for value in meant):
            return np.asarray(np.array(meant)[self.codes])
        numbers = [value for value in meant if isinstance(value, Decimal)]
        whole = [int(n) for n in numbers if n.copy_abs() < 2**63 and n == n.to_integral_value()]
        self._check_classes(len(whole))
        padded = any(re.match(r"0[0-9]", text) for text in self.texts)
        integers = len(whole) == len(meant) and not padded
        labels = np.array(whole, np.int64) if integers else np.array(self.texts, object)
        if (count := len(set(labels))) > MAX_CLASSES:
            raise InputError(
                f"{self.path}: column {self.name!r} has {count:,} classes, and the limit is "
                f"{MAX_CLASSES:,}. If it is an ID, choose another column with --target."
            )
        self._check_spelling()
        return np.asarray(labels[self.codes])

    def _check_unseen(self, unseen: list[int], known: list[Any]) -> None:
        """A few new categories are usual. Warn of a near miss, or of a column full of them."""
        usual = {_roughly(str(value)): value for value in known}
        for code in unseen:
            if (near := usual.get(_roughly(self.texts[code]))) is not None:
                warn(self.fault(code, f"is new to the model. Is it a slip for {near!r}?"))
                return
        if (share := np.isin(self.codes, unseen).mean()) > 0.5:
            problem = f"is new to the model, as are {share:.0%} of the column's cells."
            warn(self.fault(unseen[0], f"{problem} It knows {listing(known, 5)}."))

    def _unify(self) -> None:
        """Spell cells that look the same as the first of them is spelt."""
        first: dict[str, str] = {}
        self.texts = [first.setdefault(cells.appearance(text), text) for text in self.texts]

    def _check_spelling(self) -> None:
        """Warn of a label on one row only that is nearly a common one. It stays a class."""
        counts = np.bincount(self.codes)
        keys = list(map(_roughly, self.texts))
        common = {keys[code]: self.texts[code] for code in np.flatnonzero(counts >= 5)}
        for code in np.flatnonzero(counts == 1):
            usual = common.get(keys[code])
            if usual and usual != self.texts[code] and cells.meaning(usual) is None:
                warn(self.fault(int(code), f"is a class of one row. Is it a slip for {usual!r}?"))
                return

    def _check_classes(self, n_whole: int) -> None:
        count = sum(map(cells.is_number, self.texts))
        gaps = [code for code, text in enumerate(self.texts) if text in cells.GAPS]
        if not count or count + len(gaps) < len(self.texts):
            return
        many, rarely_repeated = count > _FEW, count > len(self.codes) / 2
        if (many and rarely_repeated) or (n_whole < count and (many or rarely_repeated)):
            raise InputError(
                f"{self.path}: column {self.name!r} looks continuous, with {count:,} different "
                f"numbers such as {listing(self.texts[:3])}. Name a column of class labels with "
                "--target, or ask for regression: --task regression in train, --kind values "
                "in select."
            )
        if gaps:
            warn(self.fault(gaps[0], "is taken as a class. If it means no label, remove the row."))

    def _parse(self, mark: Mark, forced: str | None) -> tuple[Floats, NDArray[np.intp]]:
        """Return the value of each distinct cell, and the codes of those that are not numbers."""
        if forced != "," and (plain := self._parse_plain()) is not None:
            return plain, np.empty(0, np.intp)
        readings = {m: [cells.to_number(text, m) for text in self.texts] for m in forced or ".,"}
        fewest = min(reading.count(None) for reading in readings.values())
        readings = {m: r for m, r in readings.items() if r.count(None) == fewest}
        best = next(iter(readings.values()))
        if len(readings) > 1 and not fewest:
            point, comma = (np.array(readings[m], float) for m in ".,")
            differ = np.flatnonzero((point != comma) & ~np.isnan(point))
            if differ.size:
                best = readings[self._settle(differ[0], mark)]
        return np.array(best, float), np.flatnonzero([value is None for value in best])

    def _parse_plain(self) -> Floats | None:
        """Read at speed a column that can only be numbers with decimal points."""
        if not self._plain:
            return None
        dotted = (text for text in self.texts if "." in text)
        first = next(dotted, None)
        if first and cells.is_number(first, ",") and all(cells.is_number(t, ",") for t in dotted):
            return None
        try:
            return np.array([float(text or "nan") for text in self.texts])
        except ValueError:
            return None

    def _settle(self, code: int, mark: Mark) -> str:
        if found := mark():
            return found
        point, comma = (cells.to_number(self.texts[code], m) for m in ".,")
        problem = f"is {point:.15g} with --decimal . and {comma:.15g} with --decimal , so pass one."
        raise InputError(self.fault(code, problem))

    def _finite(self, values: Floats, *, gaps: bool) -> Floats:
        bad = np.flatnonzero(np.isinf(values) if gaps else ~np.isfinite(values))
        if bad.size:
            raise InputError(self.fault(bad[0], "is not a finite number. Correct or remove it."))
        return np.asarray(values[self.codes])

    def _check_text(self, numbers: Floats, words: NDArray[np.intp]) -> None:
        """Speak up where a column of measurements is about to be taken for categories."""
        measured = len(numbers) > _FEW or bool(np.any(numbers % 1))
        share = np.isin(self.codes, words).mean()
        mixed_marks = all(cells.is_number(self.texts[code]) for code in words)
        if mixed_marks or (measured and len(words) <= 3 and share <= 0.2):
            raise self._not_a_number(words[0])
        if (
            (measured and len(numbers) > len(words))
            or (len(numbers) > 1 and share <= 0.05)
            or all(_AMOUNT.fullmatch(self.texts[code]) for code in words)
        ):
            problem = "is not a plain number, so the whole column is read as categories."
            warn(self.fault(words[0], problem))

    def _not_a_number(self, code: int, *, gaps: bool = True) -> InputError:
        if cells.is_number(self.texts[code]):
            advice = "Use one decimal mark throughout, and check --decimal."
        elif gaps:
            advice = "Write a plain number, or leave the cell empty if the value is missing."
        else:
            advice = "Write a plain number."
        return InputError(self.fault(code, f"is not a number, in a numeric column. {advice}"))

    def _no_label(self, code: int) -> InputError:
        advice = "Fill it in or remove the row or, if this is not the target, pass --target."
        return InputError(self.fault(code, f"is a missing label. {advice}"))


def _roughly(text: str) -> str:
    return normalize("NFKC", text).casefold().rstrip(".")
