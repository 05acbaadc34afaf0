"""Write a network as a Pipeline of scikit-learn's own steps and its MLP."""

from dataclasses import dataclass, replace
from operator import methodcaller
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn.compose import ColumnTransformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline

from ensprune._adapters.calling import reading_rows
from ensprune._adapters.measure import joint_output
from ensprune._adapters.network import (
    INPUT_KINDS,
    INPUT_LIMIT,
    FedNetwork,
    InputKind,
    NetworkInput,
    read_inputs,
)
from ensprune._adapters.parent import Parent
from ensprune._adapters.wrappers import Unwrapped, unwrap
from ensprune._network import Dense, Network
from ensprune._table import Table
from ensprune._task import Threshold
from ensprune._utils.arrays import Array, Floats, chunks, spread_over
from ensprune._utils.errors import InputError, UnsupportedError

HAS_LOG_LINK = "loss" in MLPRegressor().get_params()

_FITTED_ROWS = 200  # They give the steps their names and types. Their numbers are then replaced.


def beyond_steps(parent: Parent, table: Table) -> bool:
    """Whether the parent's library reads its columns in a way that plain steps cannot repeat."""
    try:
        return bool(parent.encoding(table).missing_marks)
    except UnsupportedError:
        return True


def beyond_imputer(parent: Parent, table: Table) -> str | None:
    """Name a column that scikit-learn's steps would refuse, or would scale too coarsely."""
    table = parent.wrappers.prepare(table)
    for j, column in enumerate(() if table.is_sparse else table.columns()):
        if column.dtype == np.float16:
            return f"Column {table.title(j)} is float16, and a network needs float32 or more."
        if column.dtype.kind == "f" and column.isin([np.inf, -np.inf]).any():
            return (
                f"Column {table.title(j)} holds an infinity, and a network needs NaN in its place."
            )
    return None


@dataclass(frozen=True, eq=False)
class NetworkWriter:
    """Builds networks over a parent's encoded columns, inside its wrappers."""

    parent: Parent
    wrappers: Unwrapped
    sample: Table  # as it leaves the wrappers' steps
    categories: dict[int, Any]  # by position, in the order of their codes

    @classmethod
    def of(cls, parent: Parent, table: Table) -> Self:
        wrappers = parent.wrappers
        sample = wrappers.prepare(table.take(spread_over(len(table), _FITTED_ROWS)))
        categories = parent.inner.encoding(sample).categories
        if sample.is_sparse:
            # The first step lets the second take dense rows too, as the parent does.
            wrappers = wrappers.with_last_step("sparse", pre.FunctionTransformer(sparse.csr_matrix))
            wrappers = wrappers.with_last_step(
                "dense", pre.FunctionTransformer(methodcaller("toarray"))
            )
        return cls(parent, wrappers, sample.dense(), categories)

    def with_threshold(self, threshold: Threshold) -> Self:
        """Write models that decide at another level."""
        return replace(self, wrappers=self.wrappers.with_threshold(threshold))

    def count_nodes(self, student: FedNetwork) -> int:
        return student.n_nodes

    def example(self) -> Any:
        """Return a fitted model of the kind that is written, wrappers and all."""
        task = self.parent.task
        kind: InputKind = "categories" if self.parent.inner.n_categories[0] else "numbers"
        n_scores = task.n_classes if task.n_classes > 2 else 1
        layers = (Dense(np.ones((1, n_scores)), np.zeros(n_scores)),)
        link = "identity" if task.regression else task.student_link
        return self.build(FedNetwork([NetworkInput(kind, 0)], Network(layers, link)))

    def build(self, student: FedNetwork) -> Any:
        """Write a network as a model, wrappers and all. It is not yet verified."""
        student = self._in_order(student)
        with reading_rows("The network's steps"):
            steps = self._steps(student.inputs)
        mlp = _as_mlp(student.network, self.parent.task.classes)
        return self.wrappers.with_last_step("inputs", steps).wrap(mlp)

    def output(self, model: Any, table: Table) -> Floats:
        """Ask a model that was built here for probabilities or values."""
        return joint_output(model, table.data, self.parent.task.classes)

    def verify(self, model: Any, student: FedNetwork, table: Table) -> None:
        """Raise unless a model that was built of a network predicts on a table what it does."""
        student = self._in_order(student)
        parts = unwrap(model)
        # The parent's library may round a column to single precision, and the steps do not.
        slack = 1e-4 + 1e-6 * np.array([abs(one.centre) * one.scale for one in student.inputs])
        for block in chunks(len(table), len(student.inputs), 1 << 22):
            some = table.take(block)
            inputs = np.asarray(parts.transform(some.data))
            expected = student.network.predict(inputs)
            answers = joint_output(parts.final, inputs, self.parent.task.classes)
            own = read_inputs(student.inputs, self.parent.encode(some))
            same_inputs = (np.abs(inputs - own) <= slack).all()
            if not (same_inputs and np.allclose(answers, expected, 1e-6, 1e-4 * np.ptp(expected))):
                raise InputError(
                    "The model differs from its network, so nothing was returned. If a step "
                    "transforms at random, seed it; otherwise please report this."
                )

    def _position(self, one: NetworkInput) -> int:
        return int(self.parent.inner.positions[one.column])

    def _category(self, one: NetworkInput) -> Any:
        named = self.categories.get(self._position(one))
        return float(one.code) if named is None else named[one.code]

    def _in_order(self, student: FedNetwork) -> FedNetwork:
        """Put the inputs in the order in which the steps give them. Numbers must be sorted."""

        def place(j: int) -> tuple[Any, ...]:
            one = student.inputs[j]
            value = self._category(one) if one.kind == "categories" else 0
            rank = value if pd.api.types.is_number(value) else one.code
            return INPUT_KINDS.index(one.kind), one.column, rank

        order = sorted(range(len(student.inputs)), key=place)
        first, *rest = student.network.layers
        layers = first._replace(weights=first.weights[order]), *rest
        return FedNetwork(
            [student.inputs[j] for j in order], replace(student.network, layers=layers)
        )

    def _steps(self, inputs: list[NetworkInput]) -> Any:
        by_kind = {kind: [one for one in inputs if one.kind == kind] for kind in INPUT_KINDS}
        listed: dict[int, list[Any]] = {}
        for one in by_kind["categories"]:
            listed.setdefault(self._position(one), []).append(self._category(one))
        fill = SimpleImputer(strategy="median", keep_empty_features=True)
        scale = pre.MinMaxScaler((-INPUT_LIMIT, INPUT_LIMIT), clip=True)
        blank = {
            "numbers": Pipeline([("fill", fill), ("scale", scale)]),
            "missing": MissingIndicator(features="all"),
            "categories": pre.OneHotEncoder(
                categories=list(listed.values()), handle_unknown="ignore", sparse_output=False
            ),
            "effects": pre.TargetEncoder(target_type="continuous"),
        }
        parts = [
            (kind, blank[kind], list(dict.fromkeys(map(self._position, own))))
            for kind, own in by_kind.items()
            if own
        ]
        steps = ColumnTransformer(parts).set_output(transform="default")
        fitted = steps.fit(self.sample.data, np.arange(len(self.sample), dtype=float))
        if by_kind["numbers"]:
            _set_scaling(fitted.named_transformers_["numbers"], by_kind["numbers"])
        if by_kind["effects"]:
            self._set_effects(fitted.named_transformers_["effects"], by_kind["effects"])
        return fitted

    def _set_effects(self, encoder: Any, inputs: list[NetworkInput]) -> None:
        encoder.target_mean_ = 0.0
        for j, one in enumerate(inputs):
            known = [self._category(one._replace(code=code)) for code in range(len(one.effects))]
            effects = pd.Series(one.effects, pd.Index(known, encoder.categories_[j].dtype))
            effects = effects.sort_index()
            encoder.categories_[j] = effects.index.to_numpy()
            encoder.encodings_[j] = effects.to_numpy()


def _set_scaling(numbers: Any, inputs: list[NetworkInput]) -> None:
    centres, scales = np.array([(one.centre, one.scale) for one in inputs]).T
    numbers["fill"].statistics_ = centres
    reach = INPUT_LIMIT / scales
    vars(numbers["scale"]).update(
        scale_=scales,
        min_=-centres * scales,
        data_min_=centres - reach,
        data_max_=centres + reach,
        data_range_=2 * reach,
    )


def _as_mlp(network: Network, classes: Array | None) -> Any:
    layers = network.layers
    hidden = tuple(len(layer.biases) for layer in layers[:-1])
    mlp = MLPRegressor(hidden_layer_sizes=hidden) if classes is None else MLPClassifier(hidden)
    vars(mlp).update(
        coefs_=[layer.weights.copy() for layer in layers],
        intercepts_=[layer.biases.copy() for layer in layers],
        n_features_in_=len(layers[0].weights),
        n_layers_=len(layers) + 1,
        n_outputs_=len(layers[-1].biases),
        out_activation_=network.link,
    )
    if network.link == "exp":
        mlp.loss = "poisson"
    if classes is not None:
        mlp._label_binarizer = pre.LabelBinarizer().fit(np.arange(len(classes)))
        mlp.classes_ = mlp._label_binarizer.classes_ = np.copy(classes)
    return mlp
