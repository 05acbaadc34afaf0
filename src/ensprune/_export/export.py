"""The way of every export: open the model, lower it, render it and verify it."""

from dataclasses import replace
from typing import Any

from ensprune._adapters.outputs import outputs_of
from ensprune._export.backend import Backend, Code, Rendered
from ensprune._export.lowering import lower
from ensprune._export.original import Original, open_original
from ensprune._export.program import Program
from ensprune._export.several import lower_several, members_of
from ensprune._export.verify import verify
from ensprune._trees import FlatTrees


def export(backend: Backend[Code], model: Any, X: Any) -> Rendered[Code]:
    """Write a model for one target, and compare the result with the model on rows like X."""
    original, program = lowered(backend, model, X)
    rendered = backend.render(program, original.sample)
    verify(original, program, rendered.approximation, backend.runner(rendered, program))
    return rendered


def check_exportable(backend: Backend[Code], model: Any, X: Any) -> None:
    """Refuse what `export` would refuse by name, without writing out a large model's trees."""
    original, program = lowered(backend, model, X, with_trees=False)
    backend.render(program, original.sample)


def lowered(
    backend: Backend[Code], model: Any, X: Any, with_trees: bool = True
) -> tuple[Original, Program]:
    """Open a model of any number of outputs, and lower it."""
    outputs = outputs_of(model, X)
    members = [model] if outputs is None else members_of(outputs, backend)
    originals = [open_original(member, X, backend.title) for member in members]
    if not with_trees:
        originals = list(map(_without_trees, originals))
    if outputs is None:
        return originals[0], lower(originals[0], backend)
    return lower_several(originals, outputs.is_ordered, backend)


def _without_trees(original: Original) -> Original:
    if isinstance(original.body, FlatTrees):
        return replace(original, body=original.body.first(0))
    return original
