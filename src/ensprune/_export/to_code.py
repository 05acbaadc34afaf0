"""Export a model as one file of JavaScript, Python, Java or Go."""

from typing import Any

from ensprune._export.code.languages import CodeBackend, Go, Java, JavaScript, Python
from ensprune._export.export import export
from ensprune._export.text import SourceCode
from ensprune._utils.errors import unknown

LANGUAGES: dict[str, type[CodeBackend]] = {
    "javascript": JavaScript,
    "python": Python,
    "java": Java,
    "go": Go,
}


def to_code(model: Any, X_sample: Any, language: str, *, name: str = "model") -> SourceCode:
    """Write a tree ensemble, a network or a linear model as one file of code, and check it.

    Parameters
    ----------
    model : fitted model
        Any model that `to_c` takes.
    X_sample : array or DataFrame of shape (rows, columns)
        Rows as the model takes them; a few hundred varied ones will do. They set the names and
        the order of the columns. If the language's toolchain is installed, the code is compared
        with the model on them, on copies with missing values and unseen text, and on copies moved
        to the splits' thresholds.
    language : str
        "javascript", "python", "java" or "go".
    name : str, default="model"
        The name of the file, and of Go's package. Java's class has it in capitals: `Model`.

    Returns
    -------
    SourceCode
        With `source`, `verified` and `save(folder)`.

    Raises
    ------
    EnspruneError
        If the model or a step cannot be converted, the model is too large for the language, or
        the code predicts anything else.
    """
    if not isinstance(language, str) or language.lower() not in LANGUAGES:
        raise unknown("language", language, LANGUAGES)
    return export(LANGUAGES[language.lower()].named(name), model, X_sample).code
