"""Assemble a vote of fitted models from scikit-learn's own parts, so that it needs no ensprune."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import LabelBinarizer, LabelEncoder, OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Bunch


def fitted_vote(voters: dict[str, Any], weights: Any, classes: Any, voting: str | None) -> Any:
    """Join fitted models without fitting them again. With `voting=None` they are regressors."""
    if voting is None:
        vote = VotingRegressor(list(voters.items()), weights=weights)
    else:
        vote = VotingClassifier(list(voters.items()), voting=voting, weights=weights)
        vote.le_ = LabelEncoder().fit(classes)
        vote.classes_ = vote.le_.classes_
    vote.estimators_ = list(voters.values())
    vote.named_estimators_ = Bunch(**voters)
    return vote


def predicting_codes(member: Any, labels: NDArray[Any]) -> Any:
    """Make a member predict positions in `labels`, which is all that a hard vote can count."""
    column = labels[:, None]
    codes = np.arange(len(labels))
    encoder = OrdinalEncoder().set_output(transform="default").fit(column)
    # A Pipeline must end in a predictor; this one returns its input.
    same = DecisionTreeClassifier(random_state=0).fit(
        np.repeat(codes, 2)[:, None], np.repeat(codes, 2)
    )
    return Pipeline(
        [("member", _asking(member, labels, "hard")), ("code", encoder), ("vote", same)]
    )


def with_all_classes(member: Any, columns: NDArray[Any], classes: NDArray[Any]) -> Any:
    """Make a member give a probability for every class: its own at `columns`, and 0 elsewhere."""
    # A network with no hidden layer and no activation is a plain matrix product.
    spread = MLPClassifier(hidden_layer_sizes=())
    vars(spread).update(
        coefs_=[np.eye(len(classes))[columns]],
        intercepts_=[np.zeros(len(classes))],
        n_layers_=2,
        n_outputs_=len(classes),
        out_activation_="identity",
        classes_=classes,
        _label_binarizer=LabelBinarizer().fit(classes),
    )
    return Pipeline([("member", _asking(member, classes[columns], "soft")), ("classes", spread)])


def _asking(member: Any, classes: NDArray[Any], voting: str) -> Any:
    """Return a vote of one, whose `transform` gives the member's labels or probabilities."""
    return fitted_vote({"model": member}, None, classes, voting).set_output(transform="default")
