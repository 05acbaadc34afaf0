"""Put one column to a use: numbers, categories or labels. A fault names its cell."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from ensprune._io import cells
from ensprune._io.grid import Cells
from ensprune._utils.arrays import EXACT_IN_FLOAT, Array, Floats
from ensprune._utils.errors import InputError, listing, warn
from ensprune._utils.limits import MAX_CLASSES

_NOT_PLAIN = re.compile(r"[^0-9eE.+\-]")
_AMOUNT = re.compile(r"[-(]?[$€£¥]? ?-?[0-9][0-9., \u00a0]*[%$€£¥]?\)?")
_WHOLE = re.compile(r"[-+]?[0-9]{1,20}")
_FEW = 20
# Trees compare features as float32, which rounds anything from here on to infinity.
_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103


@dataclass(frozen=True, eq=False)
class Column:
    """Text is held as its distinct cells and a code for each row, so that each is parsed once."""

    path: Path
    name: str
    raw: Cells
    lines: Array
    # The decimal mark, if the format or the user fixes it.
    decimal: str | None
    # The mark of the file's other numbers. Finding it takes a pass over them all.
    file_decimal: Callable[[], str | None]

    @cached_property
    def _factorized(self) -> tuple[Array, list[str | None]]:
        codes, distinct = pd.factorize(self.raw.texts())
        if codes.min() >= 0:
            return codes, list(distinct)
        return codes % (len(distinct) + 1), [*distinct, None]

    @property
    def codes(self) -> Array:
        """Each row's position in `texts`."""
        return self._factorized[0]

    @cached_property
    def texts(self) -> list[str]:
        """The distinct cells."""
        distinct = [text or "" for text in self._factorized[1]]
        if self.raw.declared:
            return distinct
        return [cells.unprotect(text.strip()).strip() for text in distinct]

    def spelling(self) -> Array:
        """Return each row's text."""
        return np.asarray(np.array(self.texts, object)[self.codes])

    def fault(self, code: int, problem: str) -> str:
        """Word a message about a distinct cell, at the first line that has it."""
        line = self.lines[np.argmax(self.codes == code)]
        text = self.texts[code]
        shown = repr(text[:60] + "..." * (len(text) > 60)) if text else "an empty cell"
        return f"{self.path}, line {line}, column {self.name!r}: {shown} {problem}"

    def numbers(self) -> Floats:
        """Read the cells as finite numbers."""
        values = self._as_numbers("Write a plain number.")
        self._refuse(~np.isfinite(values), "is not a finite number. Correct or remove it.")
        return values

    def numeric_feature(self) -> Floats:
        """Read the cells as numbers, with NaN where one is missing."""
        values = self._as_numbers("Write a plain number, or leave the cell empty.")
        self._refuse(np.isinf(values), "is not a finite number. Correct or remove it.")
        self._refuse(
            abs(values) >= _FLOAT32_OVERFLOW,
            "is too large for the 32-bit floats that models use, which end at 3.4e38. Correct it, "
            "or leave the cell empty if it stands for a missing value.",
        )
        return values

    def long_codes(self) -> Array | None:
        """Read whole numbers exactly if floats would merge some: as objects, if any is missing."""
        values = self.numeric_feature()
        if not (abs(values) >= EXACT_IN_FLOAT).any():
            return None
        whole = [int(text) if _WHOLE.fullmatch(text) else np.nan for text in self.texts]
        exact = pd.Series(np.array(whole, object)[self.codes])
        if (exact.isna() != np.isnan(values)).any():
            return None
        return np.asarray(exact if exact.isna().any() else exact.infer_objects())

    def feature(self, *, training: bool) -> Array:
        """Read numbers if all cells are numbers, and otherwise text."""
        if not self.raw.is_text or not (self.raw.declared or self._words.size):
            return self.numeric_feature()
        if not training:
            return self.text([])
        if not self.raw.declared:
            self._check_spoilt_numbers()
        missing = [self._is_missing(code) for code in range(len(self.texts))]
        values = np.where(missing, np.nan, np.array(self._unified_texts(), object))
        return np.asarray(values[self.codes])

    def text(self, categories: list[Any]) -> Array:
        """Read the cells as text, spelt as in `categories` where they are among them."""
        gaps = [value for value in categories if pd.isna(value)]
        known = list(dict.fromkeys(value for value in categories if not pd.isna(value)))
        values = np.array(self.texts, object)
        unseen = []
        for code, position in enumerate(self._positions_in(known)):
            if position is not None:
                values[code] = known[position]
            elif self._is_missing(code, among_numbers=bool(gaps)):
                values[code] = None if gaps and gaps[0] is None else np.nan
            else:
                unseen.append(code)
        if known and unseen:
            self._warn_of_unseen(unseen, known)
        return np.asarray(values[self.codes])

    def categorical(self, categories: list[Any]) -> Any:
        """Read the cells as a pandas Categorical of exactly these categories."""
        positions = self._positions_in(categories)
        for code, position in enumerate(positions):
            if position is None and not self._is_missing(code, among_numbers=True):
                problem = f"is not one of the model's categories, {listing(categories)}, so it "
                warn(self.fault(code, problem + "counts as missing, as do any others like it."))
                break
        codes = np.array([-1 if position is None else position for position in positions])
        return pd.Categorical.from_codes(codes[self.codes], pd.Index(categories))

    def known_labels(self, classes: Array) -> Array:
        """Read the cells as members of `classes`."""
        positions = self._positions_in(list(classes))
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

    def new_labels(self) -> Array:
        """Read the cells as labels: truth values or whole numbers if all are, else text."""
        for code, text in enumerate(self.texts):
            if not text or (text == "?" and not self.raw.declared):
                raise self._no_label(code)
        texts = self._unified_texts()
        meant = [cells.meaning(text) for text in texts]
        # Text that a format declares is converted only if its values stay apart.
        convertible = not self.raw.declared or len(set(meant)) == len(meant)
        if convertible and all(isinstance(value, bool) for value in meant):
            return np.asarray(np.array(meant)[self.codes])
        numbers = [value for value in meant if isinstance(value, Decimal)]
        whole = [int(n) for n in numbers if n.copy_abs() < 2**63 and n == n.to_integral_value()]
        self._check_discrete(len(whole))
        integers = len(whole) == len(texts) and not any(map(cells.is_zero_padded, texts))
        labels = np.array(whole, np.int64) if convertible and integers else np.array(texts, object)
        n_classes = len(set(labels))
        if n_classes > MAX_CLASSES:
            raise InputError(
                f"{self.path}: column {self.name!r} has {n_classes:,} classes, and the limit is "
                f"{MAX_CLASSES:,}. If it is an ID, choose another column with --target."
            )
        self._warn_of_misspelt_label(texts)
        return np.asarray(labels[self.codes])

    def rough_numbers(self) -> Floats:
        """Return NaN for each cell that is no number, and ask nothing about the decimal mark."""
        if not self.raw.is_text:
            return np.asarray(self.raw.values, float)
        return np.asarray(np.array(next(iter(self._readings.values())), float)[self.codes])

    def _positions_in(self, known: list[Any]) -> list[int | None]:
        if not known:
            return [None] * len(self.texts)
        match = cells.matcher(known, declared=self.raw.declared)
        nulls = [text is None for text in self._factorized[1]]
        return [None if null else match(text) for null, text in zip(nulls, self.texts, strict=True)]

    def _is_missing(self, code: int, *, among_numbers: bool = False) -> bool:
        if self.raw.declared:
            return self._factorized[1][code] is None
        return cells.is_gap(self.texts[code]) if among_numbers else self.texts[code] in cells.GAPS

    def _unified_texts(self) -> list[str]:
        """Spell cells that look the same as the first of them is spelt."""
        first: dict[str, str] = {}
        return [first.setdefault(cells.appearance(text), text) for text in self.texts]

    @cached_property
    def _readings(self) -> dict[str, list[float | None]]:
        """The distinct cells as numbers, under each decimal mark that explains the most of them."""
        texts = [text.strip() for text in self.texts]
        if self.decimal != "," and not _NOT_PLAIN.search("".join(texts)):
            # A shortcut for the usual column, which can only have decimal points.
            dotted = [text for text in texts if "." in text]
            if not dotted or not all(cells.is_number(text, ",") for text in dotted):
                with suppress(ValueError):
                    return {".": [float(text or "nan") for text in texts]}
        readings = {m: [cells.to_number(text, m) for text in texts] for m in self.decimal or ".,"}
        fewest = min(reading.count(None) for reading in readings.values())
        return {mark: values for mark, values in readings.items() if values.count(None) == fewest}

    @cached_property
    def _words(self) -> Array:
        """The codes of the cells that are neither numbers nor missing."""
        return np.flatnonzero([value is None for value in next(iter(self._readings.values()))])

    def _as_numbers(self, advice: str) -> Floats:
        if not self.raw.is_text:
            return np.asarray(self.raw.values, float)
        if not self._words.size:
            return np.asarray(self._settled_numbers()[self.codes])
        if not all(cells.is_gap(text) or text.lower() in cells.TRUTH for text in self.texts):
            raise self._not_a_number(advice)
        truths = np.array([cells.TRUTH.get(text.lower(), np.nan) for text in self.texts], float)
        return np.asarray(truths[self.codes])

    def _settled_numbers(self) -> Floats:
        """Where both marks fit, as in 1.234, follow the file's other numbers."""
        readings = {mark: np.array(values, float) for mark, values in self._readings.items()}
        if len(readings) == 1:
            return readings.popitem()[1]
        point = readings["."]
        comma = readings[","]
        differ = np.flatnonzero((point != comma) & ~np.isnan(point))
        if not differ.size:
            return point
        mark = self.file_decimal()
        if mark is None:
            code = differ[0]
            problem = f"is {point[code]:.15g} with --decimal . and {comma[code]:.15g} with "
            raise InputError(self.fault(code, problem + "--decimal , so pass one."))
        return readings[mark]

    def _refuse(self, bad_rows: Array, problem: str) -> None:
        if bad_rows.any():
            raise InputError(self.fault(self.codes[bad_rows.argmax()], problem))

    def _check_spoilt_numbers(self) -> None:
        """Speak up where a column of measurements is about to be taken for categories."""
        words = self._words
        numbers = np.array(next(iter(self._readings.values())), float)
        numbers = numbers[np.isfinite(numbers)]
        measured = len(numbers) > _FEW or bool(np.any(numbers % 1))
        share = np.isin(self.codes, words).mean()
        mixed_marks = all(cells.is_number(self.texts[code]) for code in words)
        if mixed_marks or (measured and len(words) <= 3 and share <= 0.2):
            raise self._not_a_number("Write a plain number, or leave the cell empty.")
        if (
            (measured and len(numbers) > len(words))
            or (len(numbers) > 1 and share <= 0.05)
            or all(_AMOUNT.fullmatch(self.texts[code]) for code in words)
        ):
            problem = "is not a plain number, so the whole column is read as categories."
            warn(self.fault(words[0], problem))

    def _check_discrete(self, n_whole: int) -> None:
        """Refuse labels that look like measurements."""
        count = sum(map(cells.is_number, self.texts))
        gaps = [code for code in range(len(self.texts)) if self._is_missing(code)]
        if not count or count + len(gaps) < len(self.texts):
            return
        many = count > _FEW
        rarely_repeated = count > len(self.codes) / 2
        if (many and rarely_repeated) or (n_whole < count and (many or rarely_repeated)):
            raise InputError(
                f"{self.path}: column {self.name!r} looks continuous, with {count:,} different "
                f"numbers such as {listing(self.texts[:3])}. Name a column of class labels with "
                "--target, or ask for regression: --task regression in train, --kind values "
                "in select."
            )
        if gaps:
            warn(self.fault(gaps[0], "is taken as a class. If it means no label, remove the row."))

    def _warn_of_unseen(self, unseen: list[int], known: list[Any]) -> None:
        """A few new categories are usual. Warn of a near miss, or of a column full of them."""
        usual = {_roughly(str(value)): value for value in known}
        for code in unseen:
            near = usual.get(_roughly(self.texts[code]))
            if near is not None:
                warn(self.fault(code, f"is new to the model. Is it a slip for {near!r}?"))
                return
        share = np.isin(self.codes, unseen).mean()
        if share > 0.5:
            problem = f"is new to the model, as are {share:.0%} of the column's cells."
            warn(self.fault(unseen[0], f"{problem} It knows {listing(known, 5)}."))

    def _warn_of_misspelt_label(self, texts: list[str]) -> None:
        """Warn of a label on one row only that is nearly a common one. It stays a class."""
        counts = np.bincount(self.codes)
        common = {_roughly(texts[code]): texts[code] for code in np.flatnonzero(counts >= 5)}
        for code in np.flatnonzero(counts == 1):
            usual = common.get(_roughly(texts[code]))
            if usual and usual != texts[code] and cells.meaning(usual) is None:
                warn(self.fault(int(code), f"is a class of one row. Is it a slip for {usual!r}?"))
                return

    def _not_a_number(self, advice: str) -> InputError:
        code = self._words[0]
        if cells.is_number(self.texts[code]):
            advice = "Use one decimal mark throughout, and check --decimal."
        return InputError(self.fault(code, f"is not a number, in a numeric column. {advice}"))

    def _no_label(self, code: int) -> InputError:
        advice = "Fill it in or remove the row or, if this is not the target, pass --target."
        return InputError(self.fault(code, f"is a missing label. {advice}"))


def _roughly(text: str) -> str:
    return normalize("NFKC", text).casefold().rstrip(".")
