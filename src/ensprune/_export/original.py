"""The model that an export must reproduce."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ensprune._adapters.copies import without_warnings
from ensprune._adapters.parent import Parent
from ensprune._adapters.predictor import Encoding
from ensprune._adapters.registry import adapter_for
from ensprune._adapters.sklearn.steps import Steps, takes_tables
from ensprune._adapters.tree_model import open_trees
from ensprune._adapters.wrappers import unwrap
from ensprune._export.ending import Ending, ending_of
from ensprune._export.sample import as_sample
from ensprune._network import Network
from ensprune._table import Table
from ensprune._trees import FlatTrees
from ensprune._utils.arrays import Floats
from ensprune._utils.errors import UnsupportedError
from ensprune._utils.spelling import parameter


@dataclass(frozen=True)
class Original:
    """A model's parts in the order that rows meet them, and the means to ask the model itself."""

    target: str  # the backend's title, for messages
    sample: Table
    steps: Steps
    encoding: Encoding
    body: FlatTrees | Network
    ending: Ending
    predict: Callable[[Table], Floats]  # It warns of nothing, since most rows are not the user's.


def open_original(model: Any, X: Any, target: str) -> Original:
    """Take in a model and its sample, or say why they cannot be exported."""
    wrappers = unwrap(model)
    for name, step in wrappers.steps[:1]:
        if not takes_tables(step):  # This comes before X is blamed for not being a table.
            raise UnsupportedError(
                f"The step {name!r} ({type(step).__name__}) cannot be converted to {target}: it "
                "does not take a table. Apply it yourself and export what follows it."
            )
    sample = as_sample(X, parameter("X_sample"))
    try:
        opened, body = _open_body(model)
        rows = opened.encode(sample)  # Rows that the model refuses are not a step's fault.
        encoding = opened.encoding(sample)
        opened.check_threshold(model, sample)
        ending = ending_of(opened.task, wrappers, body, rows)
    except UnsupportedError as error:
        title = type(wrappers.final).__name__
        raise UnsupportedError(f"This {title} cannot be exported to {target}. {error}") from error
    quiet = without_warnings(model)
    return Original(
        target=target,
        sample=sample,
        steps=wrappers.steps,
        encoding=encoding,
        body=body,
        ending=ending,
        predict=lambda table: opened.checked_output(quiet, table),
    )


def _open_body(model: Any) -> tuple[Parent, FlatTrees | Network]:
    wrappers = unwrap(model)
    if reader := adapter_for(wrappers.final).network(wrappers.final):
        return Parent(wrappers, reader), reader.network
    opened = open_trees(model, for_export=True)
    return opened, opened.trees
