"""The work of a study: train one pool, and try every method on it. Nothing here touches a file."""

import hashlib
import json
import math
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np

from ensprune._dynamic.rules import dynamic_predict
from ensprune._evaluate.metrics import Metric
from ensprune._pool.pool import Pool
from ensprune._pool.selection import Selection
from ensprune._study import calibration, learners, splits
from ensprune._study.bags import bag_counts
from ensprune._study.datasets import Data
from ensprune._study.spec import Conditions, Training
from ensprune._study.variants import WHOLE, Variant
from ensprune._utils.arrays import Floats
from ensprune._utils.errors import EnspruneError, InputError
from ensprune.methods._base import Ordering, is_ordered, metric_for, prefixes, run

JobResult = dict[str, Any]


def seed_for(*names: object) -> int:
    """Derive a seed from names alone, so that it is the same wherever and whenever a task runs."""
    return int.from_bytes(hashlib.sha256(json.dumps(names).encode()).digest()[:4]) >> 1


def describe(error: BaseException) -> str:
    """Say in one line what went wrong."""
    text = " ".join(str(error).split())
    return text if isinstance(error, EnspruneError) else f"{type(error).__name__}: {text}"


@dataclass(frozen=True)
class SearchJob:
    """Finds the training share, and the hidden units, for one learner on one data set."""

    dataset: str
    learner: str
    training: Training
    rules: Conditions
    grid: calibration.SearchGrid

    def __call__(self, data: Data) -> JobResult:
        return calibration.search(
            self.training.kind,
            data.X,
            data.y,
            n_classes=data.n_classes,
            members=self.rules.members,
            seed=seed_for(self.rules.seed, self.dataset, self.learner, "search"),
            grid=self.grid,
            **self.training.parameters,
        )


@dataclass(frozen=True)
class Bag:
    """A trained bag's predictions on each part of the rows, and the features for dynamic rules."""

    validation: Pool
    test: Pool
    training: Pool | None  # only if some method chooses on the training rows
    X_validation: Floats
    X_test: Floats


@dataclass(frozen=True)
class RunJob:
    """One run of one learner on one data set."""

    dataset: str
    learner: str
    run: int
    training: Training
    rules: Conditions
    methods: tuple[Variant, ...]

    def __call__(self, data: Data) -> JobResult:
        """Return each label's scores or its error, and the seconds that each step took."""
        start = perf_counter()
        bag = self.train(data)
        metric = metric_for(bag.validation, self.rules.metric)
        seconds: JobResult = {"training": perf_counter() - start, "selection": {}}
        scores = {WHOLE: [_scored(bag.test, None, None, metric)]}
        errors = {}
        for variant in self.methods:
            before = perf_counter()
            try:
                if variant.is_dynamic:
                    scores[variant.label] = [_dynamic(variant, bag, metric)]
                    seconds["selection"][variant.label] = perf_counter() - before
                    continue
                pool = bag.training if variant.training_rows else bag.validation
                assert pool is not None
                chosen = choose(variant, pool, metric, self.seed("methods"))
                seconds["selection"][variant.label] = perf_counter() - before
                pairs = zip(variant.sizes, chosen, strict=True)
                scores[variant.label] = [_scored(bag.test, *pair, metric) for pair in pairs]
            except Exception as error:  # the other methods' results still stand
                errors[variant.label] = describe(error)
        seconds["total"] = perf_counter() - start
        return {"scores": scores, "errors": errors, "seconds": seconds}

    def seed(self, purpose: str) -> int:
        return seed_for(self.rules.seed, self.dataset, self.learner, self.run, purpose)

    def train(self, data: Data) -> Bag:
        """Split the rows, train the members, and collect their predictions."""
        share = float(self.training.train_share)
        soft = self.rules.voting == "soft"
        train, validation, test = splits.split(
            data.y, share, self.rules.validation(share), self.seed("split")
        )
        on_training = any(variant.training_rows for variant in self.methods)
        others = np.concatenate([validation, test, *([train] if on_training else [])])
        predictions = learners.predict(
            self.training.kind,
            data.X[train],
            data.y[train],
            data.X[others],
            n_classes=data.n_classes,
            members=self.rules.members,
            seed=self.seed("members"),
            probabilities=soft,
            **self.training.parameters,
        )
        make = Pool.from_probabilities if soft else Pool.from_labels
        classes = np.arange(data.n_classes)
        parts = np.split(predictions, np.cumsum([len(validation), len(test)]), axis=1)
        seen = make(parts[0], data.y[validation], classes=classes)
        unseen = make(parts[1], data.y[test], classes=classes)
        training = None
        if on_training:
            counts = bag_counts(len(train), self.rules.members, self.seed("members"))
            training = make(parts[2], data.y[train], classes=classes, bag_counts=counts)
        _, X = learners.impute(data.X[train], data.X)
        # Every learner is a bag, which `prune` too leaves unweighted unless a method insists.
        return Bag(replace(seen, _equal_weights=True), unseen, training, X[validation], X[test])


def choose(variant: Variant, pool: Pool, metric: Metric, seed: int) -> list[Selection]:
    """Return the selection at each of the variant's sizes, from one run where that serves."""
    method = variant.build()
    sizes = [size for size in variant.sizes if size is not None]
    chosen: list[Selection] = []
    if sizes and isinstance(method, Ordering):
        chosen = method.path(pool, sizes, metric, seed)
    elif sizes and is_ordered(method):
        longest = run(method, pool, sizes[-1], metric, seed)
        chosen = [] if longest.weighted else prefixes(pool, longest, sizes)
    return chosen + [run(method, pool, size, metric, seed) for size in variant.sizes[len(chosen) :]]


def _scored(test: Pool, size: int | None, chosen: Selection | None, metric: Metric) -> JobResult:
    members = test.n_members if chosen is None else len(chosen)
    return _record(size, members, test.score(chosen, metric), metric)


def _dynamic(variant: Variant, bag: Bag, metric: Metric) -> JobResult:
    """Score a dynamic rule. It may call on any member, so it keeps them all."""
    rows = (bag.validation, bag.X_validation, bag.test, bag.X_test)
    shares = dynamic_predict(variant.name, *rows, **variant.parameters)
    return _record(None, bag.test.n_members, metric(bag.test.y, shares, None), metric)


def _record(size: int | None, members: int, score: float, metric: Metric) -> JobResult:
    if not math.isfinite(score):
        raise InputError(f"The {metric.name} on the test rows is {score}.")
    return {"size": size, "members": members, "score": score}
