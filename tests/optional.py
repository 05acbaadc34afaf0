"""Skip a test whose optional package is absent, or does not work with the others installed."""

from importlib import import_module

import pytest


def optional(module):
    try:
        return import_module(module)
    except Exception as error:
        pytest.skip(f"{module} cannot be imported: {error!s:.80}", allow_module_level=True)


def table_for_sklearn(library, columns):
    """Make a polars or Arrow table that scikit-learn can take rows and columns of."""
    if library == "polars":
        return optional("polars").DataFrame(columns)
    pytest.importorskip("sklearn", minversion="1.7")
    return optional("pyarrow").table(columns)
