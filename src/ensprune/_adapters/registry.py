"""Which library a model or a file belongs to."""

from typing import Any

from ensprune._adapters.base import Adapter
from ensprune._adapters.catboost import CatBoost
from ensprune._adapters.imblearn import ImbalancedLearn
from ensprune._adapters.lightgbm import LightGBM
from ensprune._adapters.sklearn import ScikitLearn
from ensprune._adapters.xgboost import XGBoost

ADAPTERS: tuple[Adapter, ...] = (
    ScikitLearn(),
    ImbalancedLearn(),
    XGBoost(),
    LightGBM(),
    CatBoost(),
)
_BY_PACKAGE = {adapter.package: adapter for adapter in ADAPTERS}
BY_SUFFIX = {suffix: adapter for adapter in ADAPTERS for suffix in adapter.suffixes}
# The libraries that `into` can name: those whose adapters make a stub.
TARGETS = {name: _BY_PACKAGE[name] for name in ("lightgbm", "xgboost", "sklearn")}

_ANY_OTHER = Adapter()


def adapter_for(model: Any) -> Adapter:
    """Return the adapter of the first library among the model's class and its bases."""
    for kind in type(model).__mro__:
        if adapter := _BY_PACKAGE.get(kind.__module__.partition(".")[0]):
            return adapter
    return _ANY_OTHER


def as_estimator(model: Any) -> Any:
    """Give a library's bare booster scikit-learn's interface. Other models have it already."""
    return adapter_for(model).estimator(model)


def extra_for(module: str) -> str:
    """Name the extra of ensprune that installs a module, if one does."""
    return _BY_PACKAGE.get(module.partition(".")[0], _ANY_OTHER).extra
