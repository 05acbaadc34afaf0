"""skops files, from which only listed types are restored. skops is slow to import."""

import re
import shlex
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

from ensprune._adapters.registry import ADAPTERS
from ensprune._adapters.wrappers import unwrap
from ensprune._io.model_faults import check_version, restoring
from ensprune._utils.errors import InputError, warn
from ensprune._utils.limits import check_memory

# Beyond what skops itself trusts, which includes scikit-learn's public estimators.
_NAMES = {
    "sklearn.utils._metadata_requests": (
        "MetadataRequest MethodMetadataRequest get_routing_for_object"
    ),
    "collections": "OrderedDict defaultdict",
    "functools": "partial",  # the function inside must be trusted too
    "numpy": "clip dtype",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.compose._column_transformer": "_RemainderColsList make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.binning": "_BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.feature_selection._univariate_selection": "chi2 f_classif f_regression",
    "sklearn.metrics._classification": (
        "accuracy_score balanced_accuracy_score brier_score_loss f1_score log_loss "
        "cohen_kappa_score fbeta_score jaccard_score matthews_corrcoef precision_score recall_score"
    ),
    "sklearn.metrics._dist_metrics": (
        "EuclideanDistance64 ManhattanDistance64 MinkowskiDistance64 ChebyshevDistance64"
    ),
    "sklearn.metrics._ranking": "average_precision_score roc_auc_score",
    "sklearn.metrics._regression": (
        "mean_absolute_error mean_squared_error r2_score root_mean_squared_error"
    ),
    "sklearn.metrics._scorer": "_CurveScorer _MultimetricScorer _PassthroughScorer _Scorer",
    "sklearn.model_selection._split": (
        "GroupKFold KFold RepeatedKFold RepeatedStratifiedKFold ShuffleSplit StratifiedGroupKFold "
        "StratifiedKFold StratifiedShuffleSplit TimeSeriesSplit"
    ),
    "sklearn.neighbors._ball_tree": "BallTree",
    "sklearn.neighbors._kd_tree": "KDTree",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils._bunch": "Bunch",
    "sklearn.utils.validation": "check_array",
    **{module: names for adapter in ADAPTERS for module, names in adapter.trusted.items()},
}
_TRUSTED = frozenset(f"{module}.{name}" for module in _NAMES for name in _NAMES[module].split())

_VERSION = re.compile(rb'"_sklearn_version": ?\{[^{}]*?"content": ?"\\"([\w.+]+)')


def load(file: BinaryIO, path: Path, trust: Sequence[str]) -> Any:
    """Restore a model if every type in it is trusted."""
    from skops import io

    with restoring(path):
        with zipfile.ZipFile(file) as archive:
            # zipfile never unpacks more than an entry declares.
            size = sum(entry.file_size for entry in archive.infolist())
            check_memory(2 * size, f"Unpacking {path}", "Check where it came from")
            # Another version may name other types, so this comes before the question of trust.
            for version in set(_VERSION.findall(archive.read("schema.json"))):
                check_version(version.decode(), path)
        file.seek(0)
        data = file.read()
        found = io.get_untrusted_types(data=data)
        if others := set(found) - _TRUSTED - set(trust):
            raise InputError(
                f"{path} holds types that are not trusted, and loading them could run code. If "
                f"you trust each of them, add: {_flags(others)}"
            )
        return io.loads(data, trusted=found)


def check(parent: Any, path: Path) -> None:
    """Try the steps and the model. Of many like members, one stands for all."""
    parts = unwrap(parent)
    alike = hasattr(parts.final, "n_estimators") and hasattr(parts.final, "estimators_")
    _packed([parts.steps, parts.final.estimators_[0] if alike else parts.final], path)


def dumps(model: Any, path: Path) -> bytes:
    """Return a compressed file, and warn if loading it will take --trust."""
    data, found = _packed(model, path)
    if others := set(found) - _TRUSTED:
        warn(f"To load {path}, you will need to add: {_flags(others)}")
    return data


def _packed(model: Any, path: Path) -> tuple[bytes, list[str]]:
    """Return the file and its unusual types. skops writes some objects that it cannot read."""
    from skops import io

    try:
        data = io.dumps(model, compression=zipfile.ZIP_DEFLATED)
        found = io.get_untrusted_types(data=data)
        io.loads(data, trusted=found)
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(
            f"Cannot save this model to {path}: skops cannot store a part of it "
            f"({type(error).__name__}: {error!s:.200}). Save it as .joblib. The usual causes are "
            "a lambda, and columns given as a pandas Index where a list would do."
        ) from error
    return data, found


def _flags(types: set[str]) -> str:
    # The names come from the file, and the user will paste them into a shell.
    return " ".join(f"--trust {shlex.quote(name)}" for name in sorted(types))
