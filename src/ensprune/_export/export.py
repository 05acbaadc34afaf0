"""The way of every export: open the model, lower it, render it and verify it."""

from dataclasses import replace
from typing import Any

from ensprune._adapters.outputs import outputs_of
from ensprune._export.backend import Backend, Code, Rendered
from ensprune._export.lowering import lower
from ensprune._export.original import open_original
from ensprune._export.several import lower_several
from ensprune._export.verify import verify
from ensprune._trees import FlatTrees


def export(backend: Backend[Code], model: Any, X: Any) -> Rendered[Code]:
    """Write a model for one target, and compare the result with the model on rows like X."""
    if outputs := outputs_of(model, X):
        original, program = lower_several(outputs, X, backend)
    else:
        original = open_original(model, X, backend.title)
        program = lower(original, backend)
    rendered = backend.render(program, original.sample)
    verify(original, program, rendered.approximation, backend.runner(rendered, program))
    return rendered


def check_exportable(backend: Backend[Code], model: Any, X: Any) -> None:
    """Refuse what `export` would refuse by name, without writing out a large model's trees."""
    original = open_original(model, X, backend.title)
    if isinstance(original.body, FlatTrees):
        original = replace(original, body=original.body.first(0))
    backend.render(lower(original, backend), original.sample)
