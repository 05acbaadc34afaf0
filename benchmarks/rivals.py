"""What an engineer would train in place of `compress`: a tuned booster, a tiny network, or ToaD.

Each chooses its settings on a fifth of the training rows, and is then fitted to them all.
"""

from bisect import bisect_right
from dataclasses import replace
from itertools import pairwise

import lightgbm
import numpy as np

from ensprune._compress.network.training import Examples, Schedule, new_network, rounded, train
from ensprune._export.c.quantise import ever_finer
from ensprune._export.c.source import small_layout
from ensprune._export.features import read_features
from ensprune._export.lowering import lower
from ensprune._export.original import open_original
from ensprune._export.to_c import CBackend
from ensprune._network import Network

N_SETTINGS = 24
BYTES_A_NODE = 2.4  # roughly, to shortlist the settings that are then packed and measured


class Boosters:
    """LightGBM with random settings, each stopped early, and cut to any budget."""

    def __init__(self, task, most_nodes):
        self.task = task
        self.cut = cut = len(task.y) // 5
        rng = np.random.default_rng(task.seed)
        known = task.regression | np.isin(task.y[:cut], task.y[cut:])
        held_out = [(task.X[:cut][known], task.y[:cut][known])]
        self.tried = []
        for leaves in np.resize([4, 6, 8, 12, 16, 24, 32, 64], N_SETTINGS).tolist():
            settings = {
                "num_leaves": leaves,
                "learning_rate": np.exp(rng.uniform(np.log(0.04), np.log(0.6))),
                "min_child_samples": rng.choice([2, 5, 20, 50]),
                "colsample_bytree": rng.choice([0.5, 0.8, 1]),
                "reg_lambda": rng.choice([0.1, 1, 10]),
                "max_bin": rng.choice([15, 63, 255, 255]),
            }
            rounds = max(most_nodes // (leaves * task.n_scores), 1)
            stop = [lightgbm.early_stopping(20, verbose=False)]
            model = task.lightgbm(rounds, **settings)
            model.fit(task.X[cut:], task.y[cut:], eval_set=held_out, callbacks=stop)
            self.tried.append((settings, model))

    def within_nodes(self, budget):
        """Return the test score."""
        _, settings, rounds = self._ranked(budget)[0]
        model = self.task.lightgbm(rounds, **settings).fit(self.task.X, self.task.y)
        return self.task.points(model, num_iteration=self._rounds_within(model, budget))

    def within_flash(self, budget):
        """Return the test score in ensprune's small layout, the smallest form that it has."""
        task, cut = self.task, self.cut
        scores = []
        for _, settings, rounds in self._ranked(budget / BYTES_A_NODE)[:3]:
            model = next(model for own, model in self.tried if own is settings)
            if packed := packed_within(task, model, budget):
                rounds = min(2 * rounds, model.best_iteration_ or rounds)
                scores.append(
                    (packed_points(task, packed, task.X[:cut], task.y[:cut]), settings, rounds)
                )
        for _, settings, rounds in sorted(scores, key=lambda one: -one[0]):
            if packed := packed_within(
                task, task.lightgbm(rounds, **settings).fit(task.X, task.y), budget
            ):
                return packed_points(task, packed, task.X_test, task.y_test)
        return np.nan

    def _ranked(self, n_nodes):
        X, y = self.task.X[: self.cut], self.task.y[: self.cut]
        found = [
            (self.task.score(y, model.predict(X, num_iteration=rounds)), settings, rounds)
            for settings, model in self.tried
            if (rounds := self._rounds_within(model, n_nodes))
        ]
        return sorted(found, key=lambda one: -one[0])

    def _rounds_within(self, model, n_nodes):
        lines = model.booster_.model_to_string().splitlines()
        leaves = np.array([int(line[11:]) for line in lines if line.startswith("num_leaves=")])
        by_round = (2 * leaves - 1).reshape(-1, model.booster_.num_model_per_iteration())
        return int(np.searchsorted(np.cumsum(by_round.sum(axis=1)), n_nodes, side="right"))


def coarsely_rounded(program, rows):
    """Allow the rival 0.02 of probability, or 1% of the values' deviation, on the rows alone.

    That is coarser than `to_c` would round, which leaves room for more trees.
    """
    features = read_features(program.features, rows)
    expected = program.answers(program.body.scores(features))
    classifies = not program.task.regression
    allowed = 0.02 if classifies else 0.01 * expected.std()
    for quantised in ever_finer(program.body, classifies):
        if np.abs(program.answers(quantised.trees.scores(features)) - expected).max() <= allowed:
            break
    return quantised


def packed_within(task, model, budget):
    """Pack as many rounds as fit into the small layout. Return the program and its trees."""
    opened = open_original(model, task.X[:500], "C")
    n_rounds = opened.body.n_trees // task.n_scores
    best = None
    low = 0
    high = n_rounds + 1
    tried = int(np.clip(n_rounds * budget / 2 / opened.body.n_nodes, 1, n_rounds))
    while high - low > max(1, low // 50):
        first = replace(opened, body=opened.body.first(tried * task.n_scores))
        program = lower(first, CBackend()).with_margins()
        quantised = coarsely_rounded(program, program.inputs.rows(opened.sample))
        size = small_layout(program, quantised).flash_bytes
        if size <= budget:
            low = tried
            best = program, quantised.trees
        else:
            high = tried
        tried = int(np.clip(tried * budget / size, low + 1 + low // 50, high - 1))
    return best


def packed_points(task, packed, X, y):
    program, trees = packed
    answers = program.answers(trees.scores(X[:, [feature.input for feature in program.features]]))
    return 100 * task.score(y, answers if task.regression else answers.argmax(axis=1))


def network_flash(sizes):
    """A byte a weight, four a bias, eight an input, and 400 of code."""
    return 400 + 8 * sizes[0] + sum((a + 4) * b for a, b in pairwise(sizes))


def network_within_flash(task, budget):
    """Return the test score of the best of a line, 12 units, and the widest one or two layers."""
    filled = [np.where(np.isnan(X), np.nanmedian(task.X, axis=0), X) for X in (task.X, task.X_test)]
    tame = filled[0].clip(*np.quantile(filled[0], [0.01, 0.99], axis=0))
    spread = np.where(tame.std(axis=0) > 0, tame.std(axis=0), 1)
    X, X_test = (((one - tame.mean(axis=0)) / spread).clip(-5, 5).astype("f4") for one in filled)
    centre, scale = task.y.mean(), task.y.std()
    n_classes = 0 if task.regression else max(task.y.max(), task.y_test.max()) + 1
    targets = np.eye(n_classes)[task.y] if n_classes else (task.y[:, None] - centre) / scale
    examples = Examples(X, targets, np.ones(len(X)))

    def fits(hidden):
        return network_flash([X.shape[1], *hidden, examples.n_scores]) <= budget

    def fit(hidden, decay, rows):
        rng = np.random.default_rng(task.seed)
        some = examples.take(rows)
        network = train(new_network(some, hidden, rng), some, Schedule(3000, 0.02, decay), rng)
        return Network(tuple(map(rounded, network.layers)), network.link)

    def score(network, inputs, y):
        answers = network.predict(inputs)
        return 100 * task.score(y, answers.argmax(1) if n_classes else centre + scale * answers)

    widest = [
        max([(w,) * depth for w in range(1, 257) if fits((w,) * depth)], default=())
        for depth in (1, 2)
    ]
    shapes = [hidden for hidden in dict.fromkeys([(), (12,), *widest]) if fits(hidden)]
    if not shapes:
        return np.nan
    cut = len(X) // 5
    tried = [(hidden, decay) for hidden in shapes for decay in (0.01, 0.1)]
    best = max(tried, key=lambda one: score(fit(*one, slice(cut, None)), X[:cut], task.y[:cut]))
    return score(fit(*best, slice(None)), X_test, task.y_test)


def toad_within_flash(task, budgets):
    """Return the test score of hessboost's ToaD at each budget, which counts none of its code."""
    import hessboost

    n_classes = 0 if task.regression else int(task.y.max()) + 1
    objective = {0: "reg:squarederror", 2: "binary:logistic"}.get(n_classes, "multi:softprob")
    fixed = {"objective": objective, "nthread": 1} | (
        {"num_class": n_classes} if n_classes > 2 else {}
    )
    unit = task.y.var() if task.regression else 1  # of a split's gain, and so of the penalties
    rng = np.random.default_rng(task.seed)

    def fit(settings, rows):
        leaves = 2 ** settings["max_depth"]
        rounds = int(np.clip(max(budgets) / (3 * leaves * task.n_scores), 1, 400))
        data = hessboost.DMatrix(task.X[rows], task.y[rows])
        return hessboost.train(fixed | settings, data, rounds, verbose_eval=False)

    def most_rounds(booster, budget):
        rounds = range(1, booster.num_boosted_rounds() + 1)
        return bisect_right(rounds, budget, key=lambda n: booster[:n].to_compact().size_bytes)

    def score(booster, X, y):
        answers = booster.to_compact().predict(X)
        labels = answers.argmax(axis=1) if n_classes > 2 else answers > 0.5
        return 100 * task.score(y, labels if n_classes else answers)

    cut = len(task.y) // 5
    tried = {budget: [] for budget in budgets}
    for depth in np.resize([1, 2, 3, 4, 5, 6], N_SETTINGS).tolist():
        settings = {
            "max_depth": depth,
            "eta": float(np.exp(rng.uniform(np.log(0.08), np.log(0.8)))),
            "toad_penalty_feature": float(unit * rng.choice([0, 1, 8])),
            "toad_penalty_threshold": float(unit * rng.choice([0.1, 0.5, 2, 8])),
        }
        booster = fit(settings, slice(cut, None))
        for budget in budgets:
            most = most_rounds(booster, budget)
            for rounds in {most, most // 2, most // 4} - {0}:
                held_out = score(booster[:rounds], task.X[:cut], task.y[:cut])
                tried[budget].append((held_out, rounds, settings))

    def final_score(budget):
        for _, rounds, settings in sorted(tried[budget], key=lambda one: -one[0]):
            booster = fit(settings, slice(None))
            if rounds := min(rounds, most_rounds(booster, budget)):
                return score(booster[:rounds], task.X_test, task.y_test)
        return np.nan

    return {budget: final_score(budget) for budget in budgets}
