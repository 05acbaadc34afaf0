"""Which columns XGBoost and LightGBM were given as pandas categories, and their categories."""

import json
import re
from itertools import pairwise
from typing import Any

from ensprune._utils.errors import UnsupportedError

_REMEDY = "Use the model from Python, with a DataFrame of the types that it was trained on."


def pandas_categories(model: Any, text: list[int]) -> dict[int, list[Any]]:
    """Map input positions to categories. `text` lists the positions that do not hold numbers."""
    library = type(model).__module__.partition(".")[0]
    if library == "lightgbm":
        return _lightgbm_categories(getattr(model, "booster_", model), text)
    if library != "xgboost":
        return {}
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    if "c" not in (booster.feature_types or ()):
        return {}
    known = xgboost_categories(booster)
    if not known and booster.feature_names:
        raise UnsupportedError(f"This XGBoost model does not record its categories. {_REMEDY}")
    return known


def _lightgbm_categories(booster: Any, text: list[int]) -> dict[int, list[Any]]:
    """LightGBM keeps the categories in order, but not which columns they belong to."""
    known = booster.pandas_categorical
    if not known:
        return {}
    found = re.search(r"\[categorical_feature: ([\d,]+)\]", booster.model_to_string(1))
    # An ordered category is not declared, and a column of plain numbers may be.
    declared = map(int, found[1].split(",")) if found else ()
    for positions in (text, sorted({*text, *declared})):
        if len(positions) == len(known):
            return dict(zip(positions, known, strict=True))
    raise UnsupportedError(
        "Which columns the LightGBM model takes as categories cannot be told. Check that its "
        f"numeric columns hold only numbers. {_REMEDY}"
    )


def xgboost_categories(model: Any) -> dict[int, list[Any]]:
    """Read the categories that XGBoost stores from version 3.1 on. Before, X's own codes count."""
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    known = {}
    for j, stored in enumerate(trees.get("gbtree", trees)["model"].get("cats", {}).get("enc", [])):
        if stored.get("offsets"):
            text = bytes(byte % 256 for byte in stored["values"])
            if not text.isascii():
                raise UnsupportedError(
                    "XGBoost stores category names cut short unless all are ASCII"
                )
            known[j] = [text[start:end].decode() for start, end in pairwise(stored["offsets"])]
        elif stored["values"]:
            known[j] = stored["values"]
    return known
