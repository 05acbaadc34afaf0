"""XGBoost's own files.

Its parsers may crash on a file that is cut short, so a file is checked to be whole first.
"""

import json
from itertools import pairwise
from typing import Any

from ensprune._adapters.boosters import Json
from ensprune._utils.errors import UnsupportedError

# The bytes that follow each of UBJSON's markers for a plain value.
_WIDTHS = dict(zip(b"ZTFiUCIldLD", (0, 0, 0, 1, 1, 1, 2, 4, 4, 8, 8), strict=True))


def tree_model(document: Json) -> Json:
    """Return the part of a model that holds its trees, which DART keeps one level down."""
    booster = document["learner"]["gradient_booster"]
    return booster.get("gbtree", booster)["model"]  # type: ignore[no-any-return]


def stored_categories(booster: Any) -> dict[int, list[Any]]:
    """Read the categories that XGBoost stores from version 3.1 on. Before, X's own codes count."""
    columns = tree_model(json.loads(booster.save_raw("json"))).get("cats", {}).get("enc", [])
    known = {}
    for j, stored in enumerate(columns):
        if stored.get("offsets"):
            text = bytes(byte % 256 for byte in stored["values"])
            if not text.isascii():
                name = booster.feature_names[j] if booster.feature_names else j
                raise UnsupportedError(
                    f"XGBoost has stored the categories of column {name!r} cut short, as it does "
                    "unless all are ASCII"
                )
            known[j] = [text[start:end].decode() for start, end in pairwise(stored["offsets"])]
        elif stored["values"]:
            known[j] = stored["values"]
    return known


def to_bytes(document: Json) -> bytes:
    """XGBoost tells JSON from UBJSON by the first two bytes, so no space may come between them."""
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()


def whole_json(data: bytes) -> bytes:
    """Return a model in JSON as XGBoost can read it, or raise ValueError."""
    document = json.loads(data)
    if not isinstance(document, dict) or not {"learner", "version"} <= set(document):
        raise ValueError("it has no learner")
    return to_bytes(document)


def whole_ubjson(data: bytes) -> bytes:
    """Return a model in UBJSON as it is, or raise ValueError."""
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
