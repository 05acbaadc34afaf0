"""XGBoost's and LightGBM's own files.

Their parsers may crash on a file that is cut short, or load just its first trees. So a file is
checked to be whole before they see it.
"""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ensprune._adapters.wrappers import unwrap
from ensprune._utils.errors import InputError, listing, require

LIBRARIES = {".json": "XGBoost", ".ubj": "XGBoost", ".txt": "LightGBM"}

# The bytes that follow each of UBJSON's markers for a plain value.
_WIDTHS = dict(zip(b"ZTFiUCIldLD", (0, 0, 0, 1, 1, 1, 2, 4, 4, 8, 8), strict=True))


def load(data: bytes, path: Path) -> Any:
    """Return a Booster, or XGBoost's wrapper if that is what saved the file."""
    suffix = path.suffix.lower()
    name = LIBRARIES[suffix]
    library = require(name.lower(), "boosters", f"Reading {path} as a model of {name}")
    try:
        if name == "LightGBM":
            return library.Booster(model_str=_whole_text(data))
        return _xgboost(library, _whole_ubjson(data) if suffix == ".ubj" else _whole_json(data))
    except MemoryError:
        raise
    except Exception as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"{path} is cut short, damaged or not a model of {name} ({reason:.200}). Copy it "
            f"again, or write it with {name}'s save_model. Check the order of the arguments, too."
        ) from error


def bare(model: Any, path: Path) -> Any:
    """Return the booster in `model`, or refuse if a file of it alone would predict otherwise."""
    name, parts = LIBRARIES[path.suffix.lower()], unwrap(model)
    final, classes = parts.final, getattr(parts.final, "classes_", np.arange(0))
    missing = getattr(final, "missing", None)
    if type(final).__module__.partition(".")[0] != name.lower():
        reason = f"this is a {type(final).__name__}"
    elif parts.steps:
        reason = f"would lose the Pipeline's steps {listing(step for step, _ in parts.steps)}"
    elif classes.dtype.kind not in "iuf" or (classes != np.arange(len(classes))).any():
        reason = f"would turn the labels {listing(classes)} into 0, 1 and so on"
    elif missing is not None and not np.isnan(missing):
        reason = f"would forget that {missing} stands for a missing value"
    else:
        return final
    raise InputError(
        f"Cannot save to {path}: such a file holds only {name}'s trees, and {reason}. "
        "Save it as .skops or .joblib."
    )


def dumps(model: Any, path: Path) -> bytes:
    """Return the file that the library's own save_model would write."""
    final, suffix = bare(model, path), path.suffix.lower()
    if suffix == ".txt":
        return str(getattr(final, "booster_", final).model_to_string()).encode()
    wrapped = hasattr(final, "get_booster")
    booster = (final.get_booster() if wrapped else final).copy()
    kind = wrapped and ("classifier" if is_classifier(final) else "regressor")
    booster.set_attr(scikit_learn=json.dumps({"_estimator_type": kind}) if kind else None)
    return bytes(booster.save_raw(suffix[1:]))


def _xgboost(xgboost: Any, data: bytes) -> Any:
    """Give a wrapper's file back to a wrapper, which alone stops at the best iteration."""
    booster = xgboost.Booster(model_file=bytearray(data))
    kind = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
    if kind not in ("classifier", "regressor"):
        return booster
    wrapper = xgboost.XGBClassifier if kind == "classifier" else xgboost.XGBRegressor
    model = wrapper(enable_categorical="c" in (booster.feature_types or ()))
    model.load_model(bytearray(data))
    return model


def _whole_json(data: bytes) -> bytes:
    document = json.loads(data)
    if not isinstance(document, dict) or not {"learner", "version"} <= set(document):
        raise ValueError("it has no learner")
    # XGBoost tells JSON from UBJSON by the first two bytes, so no space may come between them.
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()


def _whole_ubjson(data: bytes) -> bytes:
    try:
        whole = data.startswith(b"{") and _skip(data, 1, data[0]) == len(data)
    except (IndexError, KeyError):
        whole = False
    if not whole or b"gradient_booster" not in data:
        raise ValueError("it is not a whole model in UBJSON")
    return data


def _skip(data: bytes, at: int, marker: int) -> int:
    """Return where the UBJSON value ends whose content starts `at`."""
    if marker == ord("S"):
        length, at = _length(data, at)
        return at + length
    if marker == ord("{"):
        while data[at] != ord("}"):
            at = _skip(data, at, ord("S"))
            at = _skip(data, at + 1, data[at])
        return at + 1
    if marker != ord("["):
        return at + _WIDTHS[marker]
    if data[at] == ord("$"):  # "$", the items' marker, "#", their number, and the bare items
        count, start = _length(data, at + 3)
        return start + count * _WIDTHS[data[at + 1]]
    if data[at] == ord("#"):
        count, at = _length(data, at + 1)
        for _ in range(count):
            at = _skip(data, at + 1, data[at])
        return at
    while data[at] != ord("]"):
        at = _skip(data, at + 1, data[at])
    return at + 1


def _length(data: bytes, at: int) -> tuple[int, int]:
    end = at + 1 + _WIDTHS[data[at]]
    return int.from_bytes(data[at + 1 : end]), end


def _whole_text(data: bytes) -> str:
    text = data.decode("utf-8-sig").replace("\r\n", "\n")
    body, _, footer = text.partition("end of trees\n")
    _, end, tail = footer.rpartition("\nend of parameters\n")
    if not (text.startswith("tree\n") and end) or "\0" in text:
        raise ValueError("its start or its end is missing")
    if tail.strip():  # the categories of a DataFrame, without which their codes mean nothing
        json.loads(tail.strip().removeprefix("pandas_categorical:"))
    head, *trees = re.split(r"(?m)^(?=Tree=)", body)
    sizes = re.search(r"(?m)^tree_sizes=(.*)\n", head)
    if sizes is None:
        return text
    if [len(tree) for tree in trees] != [int(size) for size in sizes[1].split()]:
        raise ValueError("its trees are not those that it lists")
    # Given the sizes, LightGBM parses on threads, where any error aborts the process.
    return text.replace(sizes[0], "", 1)
