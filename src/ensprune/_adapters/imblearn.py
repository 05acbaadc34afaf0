"""imbalanced-learn's forest and Bagging. They are known by name, so it need not be imported."""

import copy
from dataclasses import replace
from typing import Any, ClassVar

from ensprune._adapters.base import Adapter
from ensprune._adapters.family import Family, copy_with, picks
from ensprune._adapters.predictor import TreeReader
from ensprune._adapters.sklearn import fitted
from ensprune._adapters.sklearn.bagging import Bagging
from ensprune._adapters.sklearn.forest import Forest
from ensprune._adapters.sklearn.leaves import harden
from ensprune._pool.selection import Selection

_FOREST = "BalancedRandomForestClassifier"
_BAGGING = "BalancedBaggingClassifier"


class ImbalancedLearn(Adapter):
    package = "imblearn"
    title = "imbalanced-learn"
    prunable = (_FOREST, _BAGGING)
    compressible = ("BalancedRandomForest", "BalancedBagging of decision trees")
    trusted: ClassVar = {
        "imblearn.ensemble._bagging": _BAGGING,
        "imblearn.ensemble._forest": _FOREST,
        "imblearn.over_sampling._random_over_sampler": "RandomOverSampler",
        "imblearn.over_sampling._smote.base": "SMOTE",
        "imblearn.pipeline": "Pipeline",
        "imblearn.under_sampling._prototype_selection._random_under_sampler": "RandomUnderSampler",
    }

    def family(self, model: Any) -> type[Family] | None:
        families: dict[str, type[Family]] = {_FOREST: BalancedForest, _BAGGING: BalancedBagging}
        return families.get(type(model).__name__) if self.defines(model) else None

    def trees(self, model: Any) -> TreeReader | None:
        from ensprune._adapters.sklearn.forest_trees import (
            BaggedTrees,
            ForestTrees,
            holds_only_trees,
        )

        family = self.family(model)
        if family is None or not holds_only_trees(fitted(model)):
            return None
        reader = ForestTrees if family is BalancedForest else BaggedTrees
        trees = reader(model, _without_samplers(model.estimators_))
        # Its probabilities are those of the resampled classes.
        trees.promises = replace(trees.promises, fits_mean=False)
        return trees


def _without_samplers(members: list[Any]) -> list[Any]:
    """Samplers act during fit alone, and a compressed model has none."""
    return [member[-1] if hasattr(member, "steps") else member for member in members]


class BalancedForest(Forest):
    """imbalanced-learn's forest, in which each tree has a sampler of its own."""

    def subset(self, selection: Selection) -> Any:
        model = self.model
        kept = picks(selection)
        # The parent's pipelines hold a second copy of each tree; these share the first.
        pipelines = {member: copy.copy(model.pipelines_[member]) for member in kept}
        for member, pipeline in pipelines.items():
            parts = (model.samplers_[member], self.members[member])
            pipeline.steps = list(zip(pipeline.named_steps, parts, strict=True))
        small = copy_with(
            model,
            [self.members[member] for member in kept],
            samplers_=[model.samplers_[member] for member in kept],
            pipelines_=[pipelines[member] for member in kept],
        )
        if self.hard:
            harden(small.estimators_)
        return small

    @property
    def n_training_rows(self) -> None:
        return None


class BalancedBagging(Bagging):
    """imbalanced-learn's Bagging, whose members are pipelines of a sampler and a learner."""

    def __init__(self, model: Any, voting: str | None) -> None:
        super().__init__(model, voting)
        self.members = _without_samplers(self.members)

    @property
    def n_training_rows(self) -> None:
        return None
