"""Put a query together, as steps that each read the one before."""

from collections.abc import Sequence

import numpy as np

from ensprune import __version__
from ensprune._export.branches import Branches
from ensprune._export.features import Feature
from ensprune._export.program import Program
from ensprune._export.sql.answers import decision, output_steps, probability_steps, value_of
from ensprune._export.sql.body import TreeWriter, network_steps, summed
from ensprune._export.sql.dialects import Dialect
from ensprune._export.sql.features import FeatureWriter
from ensprune._export.text import column_names, labels_of, refusals_of
from ensprune._network import Network
from ensprune._table import Table
from ensprune._utils.errors import InputError, UnsupportedError, listing
from ensprune._utils.spelling import parameter

_MOST_COLUMNS = 1600  # PostgreSQL's limit, and the least of any engine's

Step = tuple[str, dict[str, str]]  # its name, and the expression for each of its columns


class Query:
    """A Program in one dialect, which can be written over any table."""

    def __init__(self, program: Program, sample: Table, dialect: Dialect) -> None:
        self._program = program
        self._dialect = dialect
        self._features = FeatureWriter(program.inputs, dialect)
        names = column_names(program.inputs)
        self.names = {j: names[j] for j in program.read}
        self._check_distinct(list(self.names.values()), "The columns that the model reads")
        self.booleans = {j for j in self.names if _holds_booleans(sample.select([j]))}
        self._steps = self._body_steps()
        if program.ending.outputs:
            steps = enumerate(output_steps(program.ending, dialect))
            self._steps += [(f"outputs_{number}", step) for number, step in steps]
        if not program.task.regression:
            links = list(probability_steps(program, dialect))
            if program.task.threshold is None:
                chances = list(links[-1])
                links.append({name: name for name in chances} | {"best": dialect.largest(chances)})
            self._steps += [(f"link_{number}", step) for number, step in enumerate(links)]

    def text(self, table: Sequence[str], keep: Sequence[str]) -> str:
        """Write the query over a table, whose name may have several parts."""
        quoted = self._dialect.identifier
        kept = {f"k{number}": f"t.{quoted(name)}" for number, name in enumerate(keep)}
        checks = self._checks()
        source = ".".join(map(quoted, table)) + " AS t"
        carried = kept
        parts = []
        for name, columns in [("inputs", self._inputs()), *self._steps]:
            if name == "features" and checks:
                carried = carried | {"accepted": summed(checks, " AND ")}
            parts.append(f"ensprune_{name} AS (\n{self._select(carried | columns, source)}\n)")
            carried = {column: column for column in carried}
            source = f"ensprune_{name}"
        answers = self._answers()
        self._check_distinct(
            [*keep, *answers], f"The columns of {parameter('keep')} and the answers"
        )
        if checks:
            answers = {name: f"CASE WHEN accepted THEN {one} END" for name, one in answers.items()}
        returned = dict(zip(keep, kept, strict=True)) | answers
        last = ",\n".join(f"  {one} AS {quoted(name)}" for name, one in returned.items())
        remark = f"/* {self._program.description}, written by ensprune {__version__} */"
        return f"WITH {remark}\n" + ",\n".join(parts) + f"\nSELECT\n{last}\nFROM {source}\n"

    def _select(self, columns: dict[str, str], source: str) -> str:
        if len(columns) > _MOST_COLUMNS:
            raise UnsupportedError(
                f"This model is too wide for SQL: a step of its query needs {len(columns):,} "
                f"columns, and {_MOST_COLUMNS:,} is the most. Compress it with "
                f"{parameter('max_nodes', 2 * _MOST_COLUMNS - 200)}, or export it to C or ONNX."
            )
        spelt = (name if name == one else f"{one} AS {name}" for name, one in columns.items())
        return (
            "  SELECT\n    "
            + ",\n    ".join(spelt)
            + f"\n  FROM {source} {self._dialect.fence}".rstrip()
        )

    def _inputs(self) -> dict[str, str]:
        """Name each column with its table, since SQLite takes an unknown "name" for text."""
        dialect = self._dialect
        columns = {}
        for j, name in self.names.items():
            cell = f"t.{dialect.identifier(name)}"
            if j in self._program.inputs.categories:
                columns[f"c{j}"] = f"CAST({cell} AS {dialect.string})"
            elif j in self.booleans and not dialect.casts_booleans:
                columns[f"c{j}"] = f"CAST(CAST({cell} AS INTEGER) AS {dialect.double})"
            else:
                columns[f"c{j}"] = dialect.reading.format(cell=cell, double=dialect.double)
        return columns

    def _body_steps(self) -> list[Step]:
        body = self._program.body
        if isinstance(body, Network):
            layers = enumerate(network_steps(body, self._dialect))
            steps = [(f"layer_{depth}", units) for depth, units in layers]
            return [self._feature_step(self._program.features), *steps]
        branches = Branches(self._program)
        scores = TreeWriter(branches, self._features, self._dialect).scores()
        return [self._feature_step(branches.slots), ("scores", scores)]

    def _feature_step(self, features: list[Feature]) -> Step:
        return "features", {
            f"x{j}": self._features.expression(one) for j, one in enumerate(features)
        }

    def _checks(self) -> list[str]:
        """List the tests that fail where the model would raise an error."""
        features = self._program.features
        needed = [feature for feature in features if feature.line and feature.line.missing is None]
        return list(dict.fromkeys(map(self._features.accepts, refusals_of(self._program) + needed)))

    def _answers(self) -> dict[str, str]:
        task = self._program.task
        ending = self._program.ending
        if ending.outputs:
            return self._of_outputs()
        if task.classes is None:
            return {"prediction": value_of("s0", ending.operations(), self._dialect)}
        chances = {f"probability_{label}": f"p{k}" for k, label in enumerate(task.classes)}
        labels = list(map(self._label, labels_of(task)))
        return {"prediction": decision(task, labels, self._dialect)} | chances

    def _of_outputs(self) -> dict[str, str]:
        """Name them as `ensprune predict` does: the predictions, and then any probabilities."""
        predictions = {}
        chances = {}
        for k, output in enumerate(self._program.ending.outputs):
            predictions[f"prediction_{k}"] = f"v{k}"
            if output.classes:
                first, second = map(self._label, output.classes)
                above = f"v{k} > {self._dialect.exact(output.level)}"
                predictions[f"prediction_{k}"] = f"CASE WHEN {above} THEN {second} ELSE {first} END"
                chances[f"probability_{k}_{output.classes[1]}"] = f"v{k}"
        return predictions | chances

    def _label(self, label: object) -> str:
        if isinstance(label, float):
            return self._dialect.typed(label)
        return self._dialect.text(label) if isinstance(label, str) else str(label).upper()

    def _check_distinct(self, names: list[str], title: str) -> None:
        keys = [name.lower() if self._dialect.ignores_case else name for name in names]
        if len(set(keys)) < len(keys):
            twice = [name for name, key in zip(names, keys, strict=True) if keys.count(key) > 1]
            raise InputError(
                f"{title} have names that are the same in {self._dialect.title}: {listing(twice)}."
            )


def _holds_booleans(column: Table) -> bool:
    values = next(column.columns()).dropna()
    return len(values) > 0 and all(isinstance(value, bool | np.bool_) for value in values)
