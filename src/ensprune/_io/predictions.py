"""Work out what members' files hold, and stack them into one checked array."""

import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from ensprune._evaluate.metrics import winners
from ensprune._io.cells import matcher, meaning
from ensprune._io.conventions import class_matcher, column_labels, named_class
from ensprune._io.members import OTHER_COLUMNS, MemberOutput
from ensprune._io.truth import Truth
from ensprune._pool.pool import Pool
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, listing, warn

KINDS = ("labels", "probabilities", "values")
SPILL_FROM_BYTES = 2**28
_FEW = 20


@dataclass(frozen=True)
class Predictions:
    """Labels or values, (members, rows); or probabilities, (members, rows, classes)."""

    kind: str
    array: Array
    classes: Array | None
    names: list[str]

    def pool(self, y: Array | None = None, sample_weight: Array | None = None) -> Pool:
        """Build a pool. Without `y` it serves only to combine its members."""
        n_rows = self.array.shape[1]
        common: dict[str, Any] = {"names": self.names, "sample_weight": sample_weight}
        if self.classes is None:
            return Pool.from_values(self.array, np.zeros(n_rows) if y is None else y, **common)
        build = Pool.from_labels if self.kind == "labels" else Pool.from_probabilities
        y = self.classes[:1].repeat(n_rows) if y is None else y
        return build(self.array, y, classes=self.classes, **common)


def detect_kind(members: list[MemberOutput], truth: Truth) -> str:
    """Tell labels, probabilities and regression values apart, or ask."""
    if any(member.values.shape[1] > 1 for member in members):
        return "probabilities"
    y = truth.table.numbers(truth.target) if truth.is_numeric else None
    if y is not None and np.any(y % 1):
        return "values"
    n_classes = len(set(truth.rows.values[:, 0] if y is None else y))
    smooth = [m for m in members if not m.is_text and np.any(np.nan_to_num(m.values) % 1 != 0)]
    shares = [m for m in smooth if m.values.min() >= -1e-6 and m.values.max() <= 1 + 1e-6]
    if y is None or (n_classes == 2 and len(shares) == len(smooth)):
        return "probabilities" if smooth else "labels"
    if n_classes <= _FEW and not smooth:
        return "labels"
    if n_classes > 2 and not shares and len(smooth) > (0 if n_classes > _FEW else len(members) / 2):
        return "values"
    odd = next((m for m in smooth if m.where not in {s.where for s in shares}), members[0])
    raise InputError(
        f"Cannot tell what the predictions are: {truth.table.path} holds {n_classes:,} different "
        f"whole numbers, and {odd.where} holds {listing(odd.values[:3, 0])}. Pass --kind labels, "
        "--kind probabilities or --kind values."
    )


def stack(by_name: Mapping[str, MemberOutput], kind: str, classes: Array | None) -> Predictions:
    """Join the members. `classes` grows by those that only the predictions mention."""
    names = list(by_name)
    members = list(by_name.values())
    if classes is None:
        return Predictions(kind, _joined(members, _regression_values, ()), None, names)
    known = all_classes(members, kind, classes)
    if kind == "labels":
        codes = np.stack([_label_codes(member, known) for member in members])
        labels = known.astype(object) if _are_text(known) else known
        return Predictions(kind, labels[codes], known, names)
    array = _joined(members, lambda member: _probabilities(member, known), (len(known),))
    return Predictions(kind, array, known, names)


def _joined(
    members: Sequence[MemberOutput], convert: Callable[[MemberOutput], Array], tail: tuple[int, ...]
) -> Array:
    """Fill one array member by member, on disk if it is large."""
    single = all(member.values.dtype in (np.float16, np.float32) for member in members)
    dtype = np.dtype(np.float32 if single else np.float64)
    shape = (len(members), len(members[0].values), *tail)
    array: Array
    if np.prod(shape) * dtype.itemsize < SPILL_FROM_BYTES:
        array = np.empty(shape, dtype)
    else:
        with tempfile.TemporaryFile() as file:
            # Written, not mapped and filled, so that a full disk is an error and not a crash.
            for member in members:
                file.write(np.ascontiguousarray(convert(member), dtype).data)
            file.flush()
            return np.memmap(file, dtype, "r", shape=shape)
    for position, member in enumerate(members):
        array[position] = convert(member)
    return array


def _numbers(member: MemberOutput, purpose: str) -> Array:
    if member.is_text:
        words = [text for text in member.values[:, 0] if not isinstance(meaning(text), Decimal)]
        raise InputError(
            f"{member.where} holds text such as {listing((words or member.values[0])[:1])}, not "
            f"{purpose}. Correct it, move it out or --drop it. To count votes, choose with "
            "--kind labels."
        )
    values = member.values.astype(float)
    _refuse_rows(member, ~np.isfinite(values).all(axis=1), "Fill in or remove that row.")
    return values


def _refuse_rows(member: MemberOutput, bad: Any, advice: str) -> None:
    if bad.any():
        row = int(bad.argmax())
        place = f"row {row + 1}" if member.keys is None else f"row {member.keys[row]!r}"
        raise InputError(f"{member.where} holds {listing(member.values[row])} at {place}. {advice}")


def _regression_values(member: MemberOutput) -> Array:
    if member.values.shape[1] > 1:
        raise InputError(
            f"{member.where} has {member.values.shape[1]} columns, but regression takes one. "
            f"{OTHER_COLUMNS}"
        )
    return _numbers(member, "numbers")[:, 0]


def _probabilities(member: MemberOutput, classes: Array) -> Array:
    values = _numbers(member, "probabilities")
    outside = ((values < -1e-6) | (values > 1 + 1e-6)).any(axis=1)
    advice = f"Probabilities lie between 0 and 1: convert scores first. {OTHER_COLUMNS}"
    _refuse_rows(member, outside, advice)
    if values.shape[1] == 1 and len(classes) == 2:
        title = member.titles[0] if member.titles else "0"
        # pandas calls any unnamed column 0, so that says nothing of its class.
        first = title != "0" and named_class(title, class_matcher(classes)) == 0
        return np.hstack([values, 1 - values] if first else [1 - values, values])
    labels = _column_labels(member, classes) if values.shape[1] > 1 else None
    if labels is None and values.shape[1] != len(classes):
        raise InputError(
            f"{member.where} has {values.shape[1]} column{'s' * (values.shape[1] > 1)}, but the "
            f"classes are {listing(classes)}. Give a column of probabilities named after each "
            "class. When choosing members, list any that the truth lacks with --classes, and "
            "check --kind."
        )
    unbalanced = abs(values.sum(axis=1) - 1) > min(0.005 * len(classes) + 1e-6, 0.05)
    _refuse_rows(member, unbalanced, "A row's probabilities must sum to 1.")
    if labels is None:
        return values
    aligned = np.zeros((len(values), len(classes)))  # A model may know only some of the classes.
    aligned[:, np.array(list(map(matcher(classes), labels)))] = values
    return aligned


def _column_labels(member: MemberOutput, classes: Array) -> list[str] | None:
    """Return the class of each column, or None if the columns are unnamed."""
    titles = member.titles
    if titles is None:
        return None
    from_array = titles == [str(position) for position in range(len(titles))]
    # Either every class has a column or, if the titles are sure to be names, every column a class.
    needed = len(classes) if from_array else min(len(classes), len(titles))
    labels = column_labels(titles, classes, needed)
    if labels or from_array:
        return labels
    raise InputError(
        f"{member.where} has the columns {listing(titles)}, which do not name the classes "
        f"{listing(classes)}. Rename them if they are probabilities. {OTHER_COLUMNS}"
    )


def _distinct_labels(member: MemberOutput) -> tuple[Array, list[str]]:
    column = member.values[:, 0] if member.is_text else _numbers(member, "labels")[:, 0]
    codes, labels = pd.factorize(column)
    return codes, [str(label) if member.is_text else f"{label:.15g}" for label in labels]


def _label_codes(member: MemberOutput, classes: Array) -> Array:
    dtype = np.min_scalar_type(len(classes))
    if member.values.shape[1] > 1:
        return winners(_probabilities(member, classes)).astype(dtype)
    codes, labels = _distinct_labels(member)
    return np.asarray(np.array(list(map(matcher(classes), labels)), dtype)[codes])


def all_classes(members: Collection[MemberOutput], kind: str, classes: Array) -> Array:
    """Add the labels that only `members` mention, with a warning; refuse a different coding."""
    for member in members:
        if member.values.shape[1] > 1:
            labels = _column_labels(member, classes) or []
        else:
            labels = _distinct_labels(member)[1] if kind == "labels" else []
        match = matcher(classes)
        if strangers := [label for label in labels if match(label) is None]:
            added = [_as_class(label, classes) for label in strangers]
            found = f"{member.where} has {listing(strangers, 5)}, beside the classes"
            if None in added or len(strangers) == len(labels) or len(strangers) > len(classes):
                raise InputError(
                    f"{found} {listing(classes)}. Give it the same labels, or move "
                    f"it out if it is not a model's predictions. {OTHER_COLUMNS}"
                )
            warn(f"{found} {listing(classes)}. Check that both sides use the same labels.")
            classes = np.array(sorted({*classes.tolist(), *added}))
    return classes


def declared_classes(labels: Sequence[str], classes: Array) -> Array:
    """Read --classes in the type of the truth's `classes`, all of which it must hold."""
    match = matcher(classes)
    known = classes.tolist()
    found = []
    for label in labels:
        position = match(label)
        found.append(_as_class(label, classes) if position is None else known[position])
    if None in found or "" in labels or not set(known) <= set(found):
        raise InputError(
            f"--classes gives {listing(labels)}, but the truth holds {listing(classes)}. List "
            "those and the missing ones, with commas between."
        )
    # A saved selection reads unnamed columns in sorted order, so no other order may be declared.
    if found != sorted(set(found)):
        raise InputError(
            f"--classes must list each class once, in sorted order: {listing(sorted(set(found)))}. "
            "If the columns are in another order, save them as a table and name them."
        )
    return np.array(found)


def _are_text(classes: Array) -> bool:
    return classes.dtype.kind in "OU"


def _as_class(label: str, classes: Array) -> Any:
    """Convert a label to the type of the classes, or give None if it cannot be one of them."""
    value = meaning(label)
    if _are_text(classes):
        return label if value is None or any(meaning(str(c)) is not None for c in classes) else None
    if classes.dtype == bool or not isinstance(value, Decimal):
        return value if classes.dtype == bool and isinstance(value, bool) else None
    return int(value) if abs(value) < 2**63 and value == value.to_integral_value() else None
