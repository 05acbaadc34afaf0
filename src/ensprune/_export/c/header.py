"""The constants that name each category's code in the header."""

import re
import unicodedata

from ensprune._export.inputs import Inputs

# What the header's own macros are called, after the prefix.
_TAKEN = ("N_FEATURES", "N_OUTPUTS", "STACK_BYTES", "CLASS_NAMES", "INT_SCALE")
_MOST_LETTERS = 40


def category_constants(inputs: Inputs) -> dict[int, list[str]]:
    """Name each text column's codes, as COLUMN_CATEGORY. Equal names are told apart by a number."""
    taken = set(_TAKEN)
    constants: dict[int, list[str]] = {}
    for j, categories in inputs.categories.items():
        column = (inputs.names and _word(inputs.names[j])) or f"COLUMN{j}"
        constants[j] = []
        for code, category in enumerate(categories):
            name = f"{column}_{_word(category) or f'CODE{code}'}"
            while name in taken:
                name += f"_{code}"
            taken.add(name)
            constants[j].append(name)
    return constants


def _word(value: object) -> str:
    """Keep the letters and digits of a user's text, without accents."""
    plain = unicodedata.normalize("NFKD", str(value)).encode("ascii", "ignore").decode()
    return "_".join(re.findall("[A-Z0-9]+", plain.upper()[:_MOST_LETTERS]))
