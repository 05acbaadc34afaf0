"""The questions that are asked of a library. Its adapter answers them, and nothing else does."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, is_regressor
from sklearn.exceptions import NotFittedError

from ensprune._utils.arrays import Array
from ensprune._utils.errors import EnspruneError, UnsupportedError

if TYPE_CHECKING:
    from ensprune._adapters.family import Family
    from ensprune._task import Link
    from ensprune._trees import FlatTrees, Rows

# How a column is read: None for numbers, else the categories of its text, if any are recorded.
Kind = list[Any] | None

BOOSTED = "each of its trees corrects those before it, so none can be dropped alone"


class Adapter:
    """One library. These defaults suit any model with scikit-learn's interface.

    Each method takes a model of that library, without its wrappers, and leaves it as it is.
    Importing an adapter does not import its library.
    """

    package: ClassVar[str] = ""  # the top-level package that defines its models
    title: ClassVar[str] = ""
    extra: ClassVar[str] = ""  # the extra of ensprune that installs it
    suffixes: ClassVar[tuple[str, ...]] = ()  # of its own model files
    file_holds_labels: ClassVar[bool] = False  # and not only their positions
    # For each module, the classes that a skops file may hold without --trust.
    trusted: ClassVar[dict[str, str]] = {}
    # For messages: the models whose members can be dropped, and those whose trees can be cut.
    prunable: ClassVar[tuple[str, ...]] = ()
    compressible: ClassVar[tuple[str, ...]] = ()

    def defines(self, model: Any) -> bool:
        """Whether the model's class is the library's own. A subclass may predict otherwise."""
        return type(model).__module__.partition(".")[0] == self.package

    def estimator(self, model: Any) -> Any:
        """Return the model, or a view of it that has `predict` and, if it classifies, the rest."""
        return model

    def classes(self, model: Any) -> Array | None:
        """Return the labels in the order of the probabilities, or None if it names none."""
        try:
            classes = getattr(model, "classes_", None)
        except NotFittedError:
            return None
        return (
            classes if classes is not None and len(classes) else None
        )  # Some regressors list none.

    def predicts_column(self, model: Any) -> bool:
        """Whether a classifier's `predict` returns (rows, 1), which scikit-learn cannot count."""
        return False

    def is_regressor(self, model: Any) -> bool:
        """Whether the model says that it predicts values."""
        return isinstance(model, BaseEstimator) and bool(is_regressor(model))

    def column_names(self, model: Any) -> list[str] | None:
        """Return the names of the columns that the model takes, if it records them."""
        names = getattr(model, "feature_names_in_", None)
        return None if names is None else list(names)

    def stored_name(self, name: str) -> str:
        """Spell a column's name as `column_names` would."""
        return name

    def column_count(self, model: Any) -> int | None:
        """Return how many columns the model takes, if it records that."""
        return getattr(model, "n_features_in_", None)

    def column_kinds(self, model: Any, n_columns: int) -> dict[int, Kind]:
        """Map positions to the kinds that the model demands, leaving out any that it can't say."""
        return {}

    def category_columns(self, model: Any, cells: dict[int, Array]) -> dict[int, list[Any]]:
        """Map the positions that must be pandas categories to those categories.

        `cells` holds the columns that reach it as they were given. Steps make the others.
        """
        return {}

    def family(self, model: Any) -> "type[Family] | None":
        """Return the class that reads the model's members, if they can be dropped one by one."""
        return None

    def why_not_prunable(self, model: Any) -> str:
        """Finish the sentence "Cannot prune this model: ...", for one without a family."""
        return "it is of no supported class"

    def boosted(self, model: Any) -> str:
        """Say why a booster cannot be pruned, and point to compress if that would take it."""
        try:
            if self.trees(model) is None:
                return BOOSTED
        except EnspruneError as error:
            return f"{BOOSTED}. Nor can it be compressed: {str(error).rstrip('.')}"
        return f"{BOOSTED}. Use compress, which cuts the trees and refits what remains"

    def trees(self, model: Any) -> "TreeAdapter | None":
        """Read the model's trees. None means that it is no tree ensemble of a known class."""
        return None

    def exportable_trees(self, model: Any) -> "TreeAdapter | None":
        """As `trees`, but also for models that can be read and not written back."""
        return self.trees(model)

    def stub(self, wanted: "Stub") -> Any:
        """Fit the library's ordinary estimator for one round, so that it can receive any trees."""
        raise NotImplementedError

    def tree_sizes(self, model: Any) -> list[int] | None:
        """List the nodes of each tree that the model itself stores, if it is made of trees."""
        return None

    def load(self, data: bytes, suffix: str) -> Any:
        """Read a file that has one of the `suffixes`."""
        raise NotImplementedError

    def dumps(self, model: Any, suffix: str) -> bytes:
        """Return the file that the library would write."""
        raise NotImplementedError

    def lost_in_file(self, model: Any) -> str | None:
        """Say what the library's own file would forget of the model, apart from its labels."""
        return None

    def log_to_stderr(self) -> None:
        """Keep the library's own messages off stdout, for the rest of the process."""

    def refusal(self, what: str, remedy: str) -> UnsupportedError:
        """Build the error for a model that flat trees cannot reproduce."""
        return UnsupportedError(f"{self.title} models with {what} are not supported. {remedy}")


class Stub(NamedTuple):
    """What an estimator must know of its columns and its task. Columns are input positions."""

    X: Any  # made-up rows that hold every category
    y: Array  # every label, or positive values
    link: "Link"
    categorical: list[int]
    missing: float  # a value that means NaN, or NaN
    monotone: list[int] | None
    interactions: list[list[int]] | None


class Loss(NamedTuple):
    """An objective's own loss. The parameter is a quantile, or Tweedie's power."""

    name: Literal["pinball", "mae", "poisson", "gamma", "tweedie"]
    parameter: float | None = None


@dataclass(frozen=True, eq=False)
class Encoding:
    """What `TreeAdapter.encode` does to dense rows, in this order, for an exporter to repeat."""

    dtype: type  # Values are rounded to this precision, once categories have become codes.
    # By input position. Any other value is missing, or an error in a column of `closed`.
    categories: dict[int, Any] = field(default_factory=dict)
    closed: frozenset[int] = frozenset()
    zero_within: Array | None = None  # (columns,) a value no further from 0 than this is 0
    missing_marks: tuple[Array, ...] = ()  # each (columns,): a value that means NaN, or NaN
    order: Array | None = None  # the input position of each encoded column
    # (columns,) the value that NaN becomes. The model's own `missing_left` agrees with it.
    missing_as: Array | None = None
    checks_unseen: bool = True  # whether the library's reading of an unseen category is reliable


class TreeAdapter(ABC):
    """One fitted tree ensemble, without its wrappers. No method changes the user's model.

    Columns are those of the encoded rows.
    """

    trees: "FlatTrees"
    classes: Array | None  # None for regression
    n_categories: Array  # (columns,) the number of codes, or 0 where only thresholds can split
    monotone: Array  # (columns,) -1, 0 or 1: how the score, or the second class's, must move
    # The columns on a path from a root to a leaf must all lie in one of these sets.
    interactions: list[set[int]] | None = None
    splittable: set[int] | None = None  # the columns that new trees should keep to, if not all
    objective_loss: Loss | None = None  # None for squared error, log loss, and those unnamed
    # The scores estimate the target's mean, or class probabilities, so y itself can refit them.
    # A quantile or an absolute-error model can only be imitated.
    fits_mean: bool = True
    # The trees are averaged, as in a forest, and neither boosted nor refitted together.
    averaged: bool = False
    ranks: bool = False  # Only the order of its values means anything.
    own_trees: bool = True  # `trees` are the model itself, and not just a sketch of it
    rounding: float = 1e-13  # the relative error of one of the library's own sums

    @abstractmethod
    def encode(self, X: Any) -> "Rows":
        """Check X as the model does, and return the floats that `trees` route.

        Categories become codes, and whatever the model treats as missing becomes NaN. Dense rows
        are C-ordered, and sparse rows stay sparse.
        """

    @abstractmethod
    def encoding(self, X: Any) -> Encoding:
        """Describe what `encode` does to rows of the same types as X."""

    @abstractmethod
    def build(self, trees: "FlatTrees") -> Any:
        """Write any trees over the encoded columns as a model like this one.

        The model gives only its parameters, columns and labels, so a stub fitted for one round
        can receive another library's trees. The link and the width of the values are those of
        `self.trees`, except that "mean" may have become "logistic" (two classes) or "softmax".
        """

    @property
    def fitted_link(self) -> "Link":
        """The link of new trees that stand in for the model's."""
        if self.classes is None:
            return self.trees.link
        return "logistic" if len(self.classes) == 2 else "softmax"

    @property
    def labels(self) -> Array | None:
        """What a built model calls the classes."""
        return self.classes

    @property
    def positions(self) -> Array:
        """The input position of each encoded column, or -1 for one that is derived."""
        return np.arange(len(self.monotone))

    def constraints(self, positions: list[int]) -> tuple[Array, list[set[int]] | None]:
        """Return `monotone` and `interactions` for a table of the inputs at some positions."""
        same = np.equal.outer(positions, self.positions)
        groups = [same[:, list(group)].any(axis=1) for group in self.interactions or ()]
        interactions = [set(np.flatnonzero(group).tolist()) for group in groups]
        return (same @ self.monotone).astype(np.int8), interactions or None

    def predict(self, rows: "Rows") -> Array:
        """Return the model's probabilities or values on encoded rows."""
        return self.trees.predict(rows)

    def count_nodes(self, trees: "FlatTrees") -> int:
        """Count the nodes of `build(trees)`, with any one-leaf trees that fill its rounds."""
        from ensprune._trees.assemble import nodes_in_rounds

        return nodes_in_rounds(trees)

    def enough_trees(self) -> "FlatTrees":
        """Return trees that answer well enough to teach beside other models, at less cost."""
        return self.trees

    def output(self, model: Any, X: Any) -> Array:
        """Ask the parent, or a built model, for (rows, classes) probabilities or (rows,) values."""
        return np.asarray(model.predict(X) if self.classes is None else model.predict_proba(X))

    def likely_misreading(self, X: Any) -> str | None:
        """Name a way, peculiar to the library, in which X may differ from the training rows."""
        return None
