"""Every number that `compress` was tuned by. benchmarks/ablation.py shows which of them matter.

Bounds that only cap memory or suit a cache stay beside the code that they bound.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """A pair is the least and the most that a derived number may be."""

    # The share of a parent's squared error on its training rows that stumps may remove. Default
    # forests and boosters leave less; an offset, weights or recoded labels leave far more.
    max_plain_signal: float = 0.15

    # Real rows
    max_real_rows: int = 250_000  # More are sampled, since a small model learns nothing from them.
    real_weight: float = 0.4  # of the mixed rows' weight: labels are noisy, but the only truth
    label_share: float = 0.5  # of a real row's target; the rest is the teachers' answer
    # Both shrink with the cube of the share of y that the teachers explain, where it is under this.
    trusted_explained: float = 0.6
    noisy_trust: float = 0.25  # With less of that trust, the teachers have learned some noise too,
    noisy_split_gain: float = 0.06  # and a split that gains less than this would only copy it.

    # Mixed rows
    mixed_per_real: int = 16
    mixed_rows: tuple[int, int] = (3000, 100_000)
    n_neighbours: int = 12  # from which a row's partner is drawn
    distance_power: float = 0.5  # of a column's importance, by which it counts in the distance
    jitter: float = 0.5  # the spread of a new value, in gaps between its two rows
    discrete_values: int = 12  # A column with no more values than this is not jittered,
    grid_values: int = 255  # and one with no more than this takes no new values.

    # Rare classes
    rare_share: float = 0.2  # of an even share of the rows, under which a class is rare
    max_rare_classes: int = 12  # that get a threshold at each end of their range
    oversampling: float = 0.5  # A row starts mixed rows with odds of 1 / (its class's size)**this.
    max_emphasis: float = 30  # on the regions of a rare class

    # Columns and their thresholds
    max_columns: int = 1500
    guide_nodes: int = 300_000  # So much of the parent says which columns and thresholds matter.
    n_quantiles: int = 128  # thresholds spread evenly over the rows
    n_parent_thresholds: int = 48  # and where the parent's own splits do most
    importance_power: float = 0.5  # of a column's importance, with which a visit draws it

    # Teachers
    min_taught_rows: int = 100
    max_taught_columns: int = 300  # Beyond this, quick teachers are no match for the parent.
    max_teacher_rows: int = 40_000  # in a round of the booster, or a tree of the forest
    held_out_share: float = 0.2  # of the rows, which stop the booster and set the blend
    forest_parent_share: float = 0.6  # of our forest's share, which goes to a parent that is one
    other_parent_share: float = 0.5  # of our booster's share, which goes to any other parent
    min_teacher_share: float = 0.05  # With less, a forest or a network is not worth its time.
    forest_trees: int = 60  # Half as many are tried on the held-out rows.
    forest_column_share: float = 0.4
    learning_rate: float = 0.09
    booster_depth: int = 6
    max_rounds: int = 350
    subsample: float = 0.7  # of the rows, in each round
    redone_rounds: tuple[float, float] = (0.7, 1.15)  # from and to, in best rounds, with every row

    # Networks
    max_network_inputs: int = 300
    max_one_hot: int = (
        24  # A column with more categories also has an input of each one's mean answer.
    )
    min_network_rows: int = 500  # With fewer, too few are held out to show what a network earns.
    network_rate: float = 0.02
    trial_width: int = 48  # of the two layers of the teacher that shows if a network earns a share
    teacher_width: int = 96
    teacher_epochs: int = 60
    teacher_steps: tuple[int, int] = (500, 3000)
    teacher_memory: float = 15  # epochs over which the decay forgets a weight
    second_network_share: float = 0.3  # from which another is trained, on all the rows
    max_shapes: int = 5  # of a student, that are tried
    ample_width: int = 24  # With room for two layers of this, no input need go.
    trial_steps: int = 800
    depth_bonus: float = 0.94  # times the error, for each layer: a short trial favours few
    student_steps: int = 6000
    student_decay: float = 0.002
    unseen_rows: int = 6000  # mixed rows that no student is fitted to, and that compare them
    network_margin: float = 0.05  # of the trees' error, by which a network must beat them
    clear_network_gain: float = 0.15  # of the teachers' error, from which a report advises one

    # The path of sizes
    growth: float = 1.4  # of the size, each round
    patience: int = 6  # rounds that fall far short of their size, before the path ends
    extra_rounds_under: tuple[int, ...] = (2500, 10_000)  # at the last size, if it is under each
    trees_per_root: float = 1.4  # times the square root of the size
    new_tree_share: float = 0.2  # of the trees wanted, started in one round
    new_tree_depth: int = 6
    columns_a_visit: int = 12
    columns_a_new_tree: int = 20

    # The rows of a round
    rows_per_root: int = 400  # times the square root of the size
    rows_a_round: tuple[int, int] = (5000, 50_000)
    candidates_a_row: int = 4  # rows scored for each that is drawn
    boundary_weight: float = 0.3  # A row that is fitted well but near a boundary is worth having.
    uniform_share: float = 0.1  # of the mean chance, since moving a split can spoil any row

    # The fit
    ridge: float = 20.0  # on a node's step from its parent, in rows of average curvature
    regression_ridge: float = 0.3
    lasso: float = 2.5  # times the root of the split penalty: gathers weight on few splits
    min_gain_to_split: float = 0.5  # in split penalties
    min_gain_to_move: float = 0.3  # likewise
    shrinkage: float = 0.5  # of new splits, since visits that overlap may all mend the same error
    softmax_damping: float = 1.3  # Each class is stepped as if it were alone, which overshoots.

    # Flash
    flash_thresholds_power: float = 0.7  # of the budget: 200 thresholds for 2 kB, 1,400 for 32 kB
    flash_bytes_a_node: float = 2.5  # roughly, before thresholds are shared
    pilot_nodes: tuple[int, int] = (100, 3000)  # in the model that shows which thresholds to keep
    max_moved_share: float = 0.002  # of the rows, that may change sides to shorten a threshold
    leaf_step: float = 0.7  # scales the grid that leaves are rounded to

    # A limit on inputs
    subset_rows: int = 6000
    subset_trees: int = 16  # that judge one set of inputs
    subset_candidates: int = 4  # that are tried in full at each step
    subset_exchanges: int = 6
    nodes_for_few_inputs: int = 10_000  # where no other budget is given

    # A threshold or a quantile
    ample_held_out: int = 1000  # Fewer validation rows set its level less well than training rows.
    coverage_pilot_nodes: int = 500
    memorised_rows: int = 6000  # Of more, a parent memorises less, by their fourth root.

    # A tolerance
    margin_errors: float = 1.5  # standard errors that are added to a loss
    confirming_models: int = 2  # larger than the one chosen, which show if it was only lucky
    rare_recall_kept: float = 0.8  # of what the parent finds of a rare class
