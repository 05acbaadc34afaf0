"""`ensprune demo`."""

from ensprune._cli import options
from ensprune._cli.printing import print_json, say

_MEMBERS = 300
_SIZE = 30


def demo(seed: options.Seed = 0, as_json: options.Json = False) -> None:
    """Train a forest on bundled data, prune it, and compare."""
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    from ensprune._cli.outcome import show
    from ensprune._prune.prune import prune
    from ensprune._train.train import train

    X, y = load_digits(return_X_y=True, as_frame=True)
    y = y.to_numpy()
    X_train, X_rest, y_train, y_rest = train_test_split(
        X, y, test_size=0.5, stratify=y, random_state=seed
    )
    X_select, X_test, y_select, y_test = train_test_split(
        X_rest, y_rest, test_size=0.5, stratify=y_rest, random_state=seed
    )
    forest = train(X_train, y_train, members=_MEMBERS, random_state=seed, progress=True)
    result = prune(forest, X_select, y_select, size=_SIZE, random_state=seed, progress=True)
    report = result.report(X_test, y_test)

    if as_json:
        rows = {"training_rows": len(y_train), "selection_rows": len(y_select)}
        print_json(data="digits", **rows, test_rows=len(y_test), report=report)
        return
    say(
        f"Trained {_MEMBERS} trees on {len(y_train)} of scikit-learn's handwritten digits, then "
        f"chose {_SIZE} of the trees on {len(y_select)} others."
    )
    say()
    show(report, result.selection)
    say("For your own data, see 'ensprune train --help' and 'ensprune prune --help'.")
