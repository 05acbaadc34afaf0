"""How other tools and people name their predictions: the files, and the columns in them."""

import re
from collections.abc import Callable, Collection, Sequence
from itertools import product, takewhile

from ensprune._io.cells import is_number, matcher
from ensprune._io.tables import FileTable
from ensprune._utils.arrays import Array

# The row's number in the data, from tidymodels, caret and mlr3, which list the rows fold by fold.
ROW_NUMBERS = (".row", "rowIndex", "row_ids")
# The predicted label, from ensprune, H2O, caret, mlr3 and tidymodels.
_LABELS = {"prediction", "predict", "pred", "response", ".pred_class"}
# What they write beside it: the truth, the fold, and the uncertainty of a regression.
_EXTRAS = {"obs", "truth", "Resample", "se", "weights", ".pred_lower", ".pred_upper"}

_PROBABILITY = re.compile(
    r"(?i)^(?:\.pred_|p(?:roba?|robability)?(?:[ _.:(]+|(?=-?\d+$)))"
    r"|\)$|[ _.]prob(?:a|ability)?$"
)
_SEPARATOR = re.compile(r"(?<=.)[_:./| -]")
_NEGATED = re.compile(r"(?i)(?:^|[\W_])(?:no[nt]?|without)[\W_]*$")
_SPLIT_WORD = r"oof|cv|val|valid|validation|holdout|train|test|sub|submission|preds?|predictions?"
_SPLIT = re.compile(rf"(?i)(?<![^\W_])(?:{_SPLIT_WORD})(?![^\W_])")
_TEST = re.compile(r"(?i)(?<![^\W_])(?:test|sub|submission)(?![^\W_])")

Match = Callable[[str], int | None]


def model_columns(table: FileTable, columns: list[str], classes: Array | None) -> list[str]:
    """Of the columns in one model's file, keep its probabilities or else its one prediction."""
    columns = _by_convention(table, columns, classes)
    return columns if classes is None else _without_labels(table, columns, classes)


def _by_convention(table: FileTable, columns: list[str], classes: Array | None) -> list[str]:
    """Leave out the columns that a known tool writes beside its predictions."""
    if tidy := [name for name in columns if re.match(r"\.pred(_|$)", name)]:
        columns = tidy
    elif _LABELS.isdisjoint(columns):
        return columns
    match = class_matcher([] if classes is None else classes)
    named = {name for name in columns if named_class(name, match) is not None}
    if {"pred", "obs"} <= set(columns):  # caret adds a constant for each tuning parameter
        varying = {name for name in columns if len(table.column(name).texts) > 1}
        columns = [name for name in columns if name in {"pred", *named, *varying}]
    columns = [name for name in columns if name not in _EXTRAS or name in named]
    rest = [name for name in columns if name not in _LABELS or match(name) is not None]
    # A lone column that names no class may be the confidence in the predicted label.
    return rest if len(rest) > 1 or named.intersection(rest) else columns


def _without_labels(table: FileTable, columns: list[str], classes: Array) -> list[str]:
    """Leave out, whatever its name, a column of labels that stands beside probabilities."""
    if len(columns) == 1 or column_labels(columns, classes, needed=len(columns)):
        return columns
    match = class_matcher(classes)
    named = {name for name in columns if named_class(name, match) is not None}
    labels = {name for name in columns if None not in map(match, table.column(name).texts)}
    # A column that is named after a class holds its probabilities, even if all are 0 or 1.
    rest = [name for name in columns if name in named or name not in labels]
    by_titles = len(rest) > 1 and column_labels(rest, classes, needed=len(classes))
    return rest if named or by_titles else columns


def class_matcher(classes: Array | Sequence[str]) -> Match:
    """Build a function that finds a class by its name in any case, or as R rewrites it."""
    match = matcher(classes)
    aliases: dict[str, int | None] = {}
    for position, label in enumerate(map(str, classes)):
        in_r = re.sub(r"[^\w.]", ".", label if label[:1].isalpha() else f"X{label}")
        for alias in {label.casefold(), in_r.casefold()}:
            aliases[alias] = None if alias in aliases else position

    def find(title: str) -> int | None:
        position = match(title)
        return aliases.get(title.casefold()) if position is None else position

    return find


def named_class(title: str, match: Match) -> int | None:
    """Find the class whose probability a column holds, if its title alone says so."""
    candidates = [title, _PROBABILITY.sub("", title)]
    # After any other word, 0 or b may as well tell one model from another.
    candidates += [
        ending
        for start, ending in endings(title)
        if len(ending) > 1 and not is_number(ending) and not _NEGATED.search(start)
    ]
    return next((found for found in map(match, candidates) if found is not None), None)


def endings(title: str) -> list[tuple[str, str]]:
    """List the ways to split a title into MODEL and CLASS."""
    return [(title[: mark.start()], title[mark.end() :]) for mark in _SEPARATOR.finditer(title)]


def column_labels(titles: list[str], classes: Array, needed: int) -> list[str] | None:
    """Cut off what the titles share, until `needed` of them name different classes."""
    match = class_matcher(classes)
    longest_head = _shared_length(titles)
    longest_tail = _shared_length([title[::-1] for title in titles])
    for tail, head in product(range(longest_tail + 1), range(longest_head + 1)):
        labels = [title[head : len(title) - tail] for title in titles]
        codes = list(map(match, labels))
        found = [code for code in codes if code is not None]
        if len(found) == len(set(found)) == needed:
            pairs = zip(labels, codes, strict=True)
            return [label if code is None else str(classes[code]) for label, code in pairs]
    return None


def _shared_length(titles: list[str]) -> int:
    places = zip(*titles, strict=False)
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, places)))


def model_name(name: str) -> str:
    """Reduce oof_x, x_val, test_x and the like to x."""
    return re.sub(r"[\W_]+", " ", _SPLIT.sub("", name)).strip().casefold()


def paired_with_test(names: Collection[str]) -> dict[str, str]:
    """Map each name such as oof_x to the test_x beside it, if there is one."""
    tests = {model_name(name): name for name in names if _TEST.search(name)}
    others = [name for name in names if not _TEST.search(name) and model_name(name)]
    return {name: tests[model_name(name)] for name in others if model_name(name) in tests}
