"""Lower a model with one set of trees for each output to a single Program."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from ensprune._adapters.nesting import has_several_outputs
from ensprune._adapters.outputs import Outputs
from ensprune._export.backend import Backend
from ensprune._export.c.quantise import exact_grid
from ensprune._export.ending import Ending, Output
from ensprune._export.features import Feature
from ensprune._export.inputs import Cuts, Inputs
from ensprune._export.lowering import lower
from ensprune._export.original import Original
from ensprune._export.program import Program
from ensprune._export.text import labels_of
from ensprune._table import Table
from ensprune._task import Task
from ensprune._trees import FlatTrees
from ensprune._trees.flat import NODE_FIELDS
from ensprune._utils.arrays import Floats
from ensprune._utils.errors import UnsupportedError

_STEPS = 2**8  # of a tree's largest leaf, which puts every output's leaves on one scale


def lower_several(
    originals: list[Original], sorts: bool, backend: Backend[Any]
) -> tuple[Original, Program]:
    """Return the whole model, and a Program with a score and an `Output` for each output."""
    programs = [lower(original, backend).with_margins() for original in originals]
    first = programs[0]
    for one in programs:
        if (
            not isinstance(one.body, FlatTrees)
            or one.body.value.shape[1] > 1
            or len(one.body.base) > 1
        ):
            raise _refusal(
                backend, "each output must be made of trees, and be a value or two classes"
            )
        if one.unfolded or one.inputs.categories != first.inputs.categories:
            raise _refusal(backend, "its outputs do not all read their columns in the same way")
    if donor := next((one for one in programs if one.trees.value.any()), None):
        programs = [one if one.trees.value.any() else _reading_as(one, donor) for one in programs]
    features = sorted(dict.fromkeys(f for one in programs for f in one.features), key=Feature.order)
    units = [_unit(one.trees) for one in programs]
    ending = Ending(
        Task(None, "identity", n_outputs=len(programs)),
        outputs=tuple(map(_output, programs, units)),
        sorts=sorts,
    )
    program = Program(
        inputs=_with_all_cuts([one.inputs for one in programs]),
        features=features,
        body=_side_by_side(programs, units, features),
        ending=ending,
        numbers={
            j: own for j, own in first.numbers.items() if all(j in one.numbers for one in programs)
        },
        refusals=list(dict.fromkeys(refusal for one in programs for refusal in one.refusals)),
        rough=frozenset().union(*(one.rough for one in programs)),
    )

    def predict(table: Table) -> Floats:
        answers = np.column_stack(
            [one.predict(table).reshape(len(table), -1)[:, -1] for one in originals]
        )
        return np.sort(answers) if ending.sorts else answers

    return replace(originals[0], predict=predict), program


def members_of(outputs: Outputs, backend: Backend[Any]) -> list[Any]:
    """Give each output's model the steps that they share."""
    wrappers = outputs.wrappers
    if not has_several_outputs(wrappers.final):
        raise _refusal(backend, "it holds several outputs in the same trees. Compress it first")
    if len(wrappers.transformers) > outputs.is_ordered:
        raise _refusal(backend, "its outputs are transformed, or reordered, together")
    members = wrappers.final.estimators_
    steps = [(f"step{number}", step) for number, (_, step) in enumerate(wrappers.steps)]
    return [Pipeline([*steps, ("model", member)]) if steps else member for member in members]


def _refusal(backend: Backend[Any], reason: str) -> UnsupportedError:
    return UnsupportedError(f"This model cannot be exported to {backend.title}: {reason}.")


def _reading_as(constant: Program, donor: Program) -> Program:
    """Let the split that stands in for a constant's trees test what another output does anyway."""
    tests: dict[str, Any] = {
        name: np.full_like(getattr(constant.trees, name), getattr(donor.trees, name)[0])
        for name in ("feature", "threshold", "missing_left")
    }
    body = replace(constant.trees, **tests)
    return replace(constant, inputs=donor.inputs, features=donor.features, body=body)


def _unit(trees: FlatTrees) -> float:
    """Choose the power of two that an output's leaves are counted in."""
    if (grid := exact_grid(trees)) is not None:
        return grid.step
    return float(2 ** np.ceil(np.log2(np.abs(trees.value[trees.is_leaf]).max())) / _STEPS)


def _output(program: Program, unit: float) -> Output:
    start = [("multiply", unit), ("add", float(program.trees.base[0]))]
    task = program.task
    if task.classes is None:
        return Output((*start, *program.ending.operations()))
    link = [("sigmoid", 0.0)]
    if program.link == "vote":
        link = [("add", 1.0), ("multiply", 0.5), ("at least", 0.0), ("at most", 1.0)]
    level = 0.5
    if threshold := task.threshold:
        level = threshold.level if threshold.positive else 1 - threshold.level
    return Output((*start, *link), tuple(labels_of(task)), level)


def _side_by_side(
    programs: list[Program], units: list[float], features: list[Feature]
) -> FlatTrees:
    place = {feature: j for j, feature in enumerate(features)}
    parts = []
    offset = 0
    for k, (one, unit) in enumerate(zip(programs, units, strict=True)):
        trees = one.trees
        parts.append(
            replace(
                trees,
                starts=trees.starts[:-1] + offset,
                right=np.where(trees.is_split, trees.right + offset, -1).astype(np.int32),
                feature=np.array([place[own] for own in one.features], np.int32)[trees.feature],
                value=trees.value / unit,
                column=np.full(trees.n_trees, k),
            )
        )
        offset += trees.n_nodes
    names = ("starts", "right", "column", *NODE_FIELDS)
    joined = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    joined["starts"] = np.append(joined["starts"], offset)
    return replace(parts[0], **joined, base=np.zeros(len(parts)), link="identity")


def _with_all_cuts(inputs: list[Inputs]) -> Inputs:
    cuts = []
    for j in sorted({own.input for one in inputs for own in one.cuts}):
        parts = [own[1:] for one in inputs for own in one.cuts if own.input == j]
        limits, floats, meant = map(np.concatenate, zip(*parts, strict=True))
        first = np.unique(limits, return_index=True)[1]
        cuts.append(Cuts(j, limits[first], floats[first], meant[first]))
    return replace(inputs[0], cuts=tuple(cuts))
