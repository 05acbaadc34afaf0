"""`ensprune demo`."""

from ensprune._cli import options
from ensprune._cli.printing import print_json, say

_MEMBERS = 300
_SIZE = 30
_NODES = 1000


def demo(
    seed: options.Seed = 0, report: options.Page = None, as_json: options.AsJson = False
) -> None:
    """Train a forest on bundled data, prune it, compress it, and compare."""
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    from ensprune._cli import outcome
    from ensprune._compress.compress import compress
    from ensprune._io.output import check_outputs
    from ensprune._prune.prune import prune
    from ensprune._train.train import train

    check_outputs(None, report, [])
    X, y = load_digits(return_X_y=True, as_frame=True)
    y = y.to_numpy()
    X_train, X_rest, y_train, y_rest = train_test_split(
        X, y, test_size=0.5, stratify=y, random_state=seed
    )
    X_select, X_test, y_select, y_test = train_test_split(
        X_rest, y_rest, test_size=0.5, stratify=y_rest, random_state=seed
    )
    forest = train(X_train, y_train, members=_MEMBERS, random_state=seed, progress=True)
    pruned = prune(forest, X_select, y_select, size=_SIZE, random_state=seed, progress=True)
    small = compress(forest, X_train, y_train, max_nodes=_NODES, random_state=seed, progress=True)
    pruning = pruned.report(X_test, y_test)
    compression = small.report(X_test, y_test)
    outcome.save_page(compression, report)

    if as_json:
        print_json(
            data="digits",
            training_rows=len(y_train),
            selection_rows=len(y_select),
            test_rows=len(y_test),
            report=pruning,
            compression_report=compression,
        )
        return
    say(
        f"Trained {_MEMBERS} trees on {len(y_train)} of scikit-learn's handwritten digits, then "
        f"chose {_SIZE} of the trees on {len(y_select)} others."
    )
    say()
    outcome.show(pruning, pruned.selection)
    say(f"Then compressed the same forest to at most {_NODES:,} nodes.")
    say()
    outcome.print_report(compression)
    say("For your own data, see 'ensprune train --help' and 'ensprune compress --help'.")
    if report is not None:
        say(f"Saved {report.resolve()}")
