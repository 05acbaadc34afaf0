"""The questions that are asked of a library. Its adapter answers them, and nothing else does."""

from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from sklearn.base import BaseEstimator, is_regressor
from sklearn.exceptions import NotFittedError

from ensprune._adapters.boosters import Classifier
from ensprune._utils.arrays import Array
from ensprune._utils.errors import UnsupportedError

if TYPE_CHECKING:
    from ensprune._adapters.family import Family
    from ensprune._adapters.predictor import NetworkReader, TreeReader
    from ensprune._task import Bounds, Link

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
    # What it writes for people to read, which cannot be loaded: a title, and a pattern to know it.
    dumps_for_reading: ClassVar[dict[str, bytes]] = {}
    file_holds_labels: ClassVar[bool] = False  # and not only their positions
    # For each module, the classes that a skops file may hold without --trust.
    trusted: ClassVar[dict[str, str]] = {}
    most_categories: ClassVar[int | None] = None  # in a column of its `stub`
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

    def threshold(self, model: Any) -> float | None:
        """Return the probability from which the model itself predicts the second class, if set."""
        return model.threshold if isinstance(model, Classifier) else None

    def with_threshold(self, model: Any, level: float) -> Any:
        """Return a copy that holds such a threshold, or None if the model cannot hold one."""
        return None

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
        return dict(getattr(model, "column_kinds_", {}))

    def category_columns(self, model: Any, cells: dict[int, Array]) -> dict[int, list[Any]]:
        """Map the positions that must be pandas categories to those categories.

        `cells` holds the columns that reach it as they were given. Steps make the others.
        """
        return {}

    def fits_mean(self, model: Any) -> bool:
        """Whether a model that has no members estimates the mean of y, as far as it says."""
        return not getattr(model, "class_weight", None)

    def bounds(self, model: Any) -> "Bounds | None":
        """Return what the values of a regressor that has no members cannot leave, if known."""
        return None

    def quantiles(self, model: Any) -> list[float] | None:
        """Return the levels of a model of several quantiles."""
        return None

    def bounds_of_output(self, model: Any, output: int) -> "Bounds | None":
        """As `bounds`, for one of several outputs."""
        return None

    def family(self, model: Any) -> "type[Family] | None":
        """Return the class that reads the model's members, if they can be dropped one by one."""
        return None

    def why_not_prunable(self, model: Any) -> str:
        """Finish the sentence "Cannot prune this model: ...", for one without a family."""
        return "it is of no supported class"

    def trees(self, model: Any) -> "TreeReader | None":
        """Read the model's trees. None means that it is no tree ensemble of a known class."""
        return None

    def exportable_trees(self, model: Any) -> "TreeReader | None":
        """As `trees`, but also for models that can be read and not written back."""
        return self.trees(model)

    def network(self, model: Any) -> "NetworkReader | None":
        """Read a network or a linear model, for an export. None means any other kind of model."""
        return None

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
