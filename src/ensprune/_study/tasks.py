"""The work of a study: train one pool, and try every method on it. Nothing here touches a file."""

import hashlib
import json
import math
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np

from ensprune._evaluate.metrics import Metric
from ensprune._pool.pool import Pool
from ensprune._pool.selection import Selection
from ensprune._study import calibration, learners, splits
from ensprune._study.datasets import Data
from ensprune._study.spec import Rules, Training
from ensprune._study.variants import WHOLE, Variant
from ensprune._utils.errors import EnspruneError, InputError
from ensprune.methods._base import Ordering, is_ordered, metric_for, prefixes, run

Record = dict[str, Any]


def seed_for(*names: object) -> int:
    """Derive a seed from names alone, so that it is the same wherever and whenever a task runs."""
    return int.from_bytes(hashlib.sha256(json.dumps(names).encode()).digest()[:4]) >> 1


def describe(error: BaseException) -> str:
    """Say in one line what went wrong."""
    text = " ".join(str(error).split())
    return text if isinstance(error, EnspruneError) else f"{type(error).__name__}: {text}"


@dataclass(frozen=True)
class Search:
    """Finds the training share, and the hidden units, for one learner on one data set."""

    dataset: str
    learner: str
    training: Training
    rules: Rules

    def __call__(self, data: Data) -> Record:
        found = calibration.search(
            self.training.kind,
            data.X,
            data.y,
            n_classes=data.n_classes,
            members=self.rules.members,
            seed=seed_for(self.rules.seed, self.dataset, self.learner, "search"),
            **self.training.parameters,
        )
        return {key: np.asarray(value).item() for key, value in found.items() if value is not None}


@dataclass(frozen=True)
class Task:
    """One run of one learner on one data set."""

    dataset: str
    learner: str
    run: int
    training: Training
    rules: Rules
    methods: tuple[Variant, ...]

    def __call__(self, data: Data) -> Record:
        """Return each label's scores or its error, and the seconds that each step took."""
        start = perf_counter()
        validation, test = self.pools(data)
        metric = metric_for(validation, self.rules.metric)
        seconds: Record = {"training": perf_counter() - start, "selection": {}}
        scores = {WHOLE: [_scored(test, None, None, metric)]}
        errors = {}
        for variant in self.methods:
            before = perf_counter()
            try:
                chosen = choose(variant, validation, metric, self.seed("methods"))
                seconds["selection"][variant.label] = perf_counter() - before
                pairs = zip(variant.sizes, chosen, strict=True)
                scores[variant.label] = [_scored(test, *pair, metric) for pair in pairs]
            except Exception as error:  # the other methods' results still stand
                errors[variant.label] = describe(error)
        seconds["total"] = perf_counter() - start
        return {"scores": scores, "errors": errors, "seconds": seconds}

    def seed(self, purpose: str) -> int:
        return seed_for(self.rules.seed, self.dataset, self.learner, self.run, purpose)

    def pools(self, data: Data) -> tuple[Pool, Pool]:
        """Train the members, and return their predictions on the validation and the test rows."""
        share = float(self.training.train_share)
        soft = self.rules.voting == "soft"
        train, validation, test = splits.split(
            data.y, share, self.rules.validation(share), self.seed("split")
        )
        others = np.concatenate([validation, test])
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
        cut = len(validation)
        seen = make(predictions[:, :cut], data.y[validation], classes=classes)
        unseen = make(predictions[:, cut:], data.y[test], classes=classes)
        # Every learner is a bag, which `prune` too leaves unweighted unless a method insists.
        return replace(seen, _equal_weights=True), unseen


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


def _scored(test: Pool, size: int | None, chosen: Selection | None, metric: Metric) -> Record:
    score = test.score(chosen, metric)
    if not math.isfinite(score):
        raise InputError(f"The {metric.name} on the test rows is {score}.")
    members = test.n_members if chosen is None else len(chosen)
    return {"size": size, "members": members, "score": score}
