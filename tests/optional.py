"""Skip a test whose optional package is absent, or does not work with the others installed."""

from importlib import import_module

import pytest


def optional(module):
    try:
        return import_module(module)
    except Exception as error:
        pytest.skip(f"{module} cannot be imported: {error!s:.80}", allow_module_level=True)
