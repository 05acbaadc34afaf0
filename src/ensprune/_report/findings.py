"""What a report says, as plain data. None marks a figure that is unknown or undefined."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

ScoreSource = Literal["test", "cross_validation", "out_of_bag"]


@dataclass(frozen=True)
class Estimate:
    """A figure, and its 95% interval if it has one."""

    value: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Costs:
    """What it takes to store a model and to run it."""

    members: int | None = None
    nodes: int | None = None
    bytes: int | None = None
    batch_rows: int | None = None
    batch_seconds: float | None = None
    row_seconds: float | None = None
    # As C in the small layout, under a budget of flash.
    flash_bytes: int | None = None
    comparisons: int | None = None  # the most that one row can need
    compiled_seconds: float | None = None  # a row
    cost: float | None = None  # the sum of its members' costs, in the user's own unit
    inputs: tuple[str, ...] | None = None  # the columns that it reads


@dataclass(frozen=True)
class Scores:
    """How one contender predicts. A difference is its score minus the other's, on the same rows."""

    score: Estimate
    minus_whole: Estimate | None = None
    minus_baseline: Estimate | None = None
    minus_best_single: Estimate | None = None
    other_metrics: dict[str, float] = field(default_factory=dict)
    recall: dict[str, float] = field(default_factory=dict)
    agreement: float | None = None  # share of rows with the whole model's label
    distance: float | None = None  # mean absolute distance from the whole model's values


@dataclass(frozen=True)
class Calibration:
    """For bins of rows: the mean probability given, how often it came true, and the count."""

    predicted: list[float]
    observed: list[float]
    rows: list[int]


@dataclass(frozen=True)
class Contender:
    """A model in the comparison. `label` heads its column, and `phrase` names it in a sentence."""

    label: str
    phrase: str
    costs: Costs
    scores: Scores | None = None
    calibration: Calibration | None = None


@dataclass(frozen=True)
class Evidence:
    """The metric, and the rows behind the scores."""

    metric: str
    greater_is_better: bool
    source: ScoreSource
    rows: int
    groups: int | None = None
    pessimistic: bool = False
    class_rows: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Tolerance:
    """The loss allowed, and whether the search for a size found one within it."""

    allowed: float
    met: bool | None


@dataclass(frozen=True)
class Learning:
    """What a compressed model learned from and why, and the promises that it keeps."""

    from_y: bool
    reason: str
    promises: tuple[str, ...]
    remark: str | None = None  # on its form, which is trees or a network


@dataclass(frozen=True)
class SizeCurve:
    """Score against size. `low` and `high` may be empty, for a curve without a band."""

    metric: str
    sizes: Sequence[float]
    scores: list[float]
    low: list[float]
    high: list[float]
    whole: float
    chosen: float
    unit: str = "members"
    source: str = "Cross-validated on the selection rows"
    log_scale: bool = False
    may_have_chosen: bool = True  # the size, so that its scores are no estimates


@dataclass(frozen=True)
class Member:
    """A kept member."""

    index: int
    name: str
    weight: float


@dataclass(frozen=True)
class MemberMap:
    """Every member's own score and diversity on the selection rows, in the pool's order."""

    metric: str
    measure: str
    scores: list[float]
    diversity: list[float]


@dataclass(frozen=True)
class Part:
    """The two models' scores in one segment or class. The intervals of all parts hold at once."""

    name: str
    rows: int
    whole: float | None = None
    smaller: float | None = None
    difference: Estimate | None = None
    # In a segment, with two classes: the share of its rows that each model flags.
    whole_flagged: float | None = None
    smaller_flagged: float | None = None


@dataclass(frozen=True)
class Coverage:
    """For a model of a quantile: the share of the rows whose y is at most its prediction."""

    quantile: float
    whole: float
    smaller: float


@dataclass(frozen=True)
class OperatingPoint:
    """How a model's flags fall. `flagged` is their share of the rows."""

    precision: float | None
    recall: float | None
    false_positive_rate: float | None
    flagged: float


@dataclass(frozen=True)
class Decisions:
    """Who is flagged as the positive class: at a threshold or, without one, by `predict`."""

    positive: str
    threshold: float | None
    whole: OperatingPoint
    smaller: OperatingPoint
    flips_to_positive: int  # rows that only the smaller model flags
    flips_to_negative: int


@dataclass(frozen=True)
class Gap:
    """A test row, counted from 0, and the two regressors' predictions for it."""

    row: int
    whole: float
    smaller: float


@dataclass(frozen=True)
class Totals:
    """The weighted sums of two regressors' predictions."""

    whole: float
    smaller: float
    shift: Estimate | None
    mixed_signs: bool = False  # If so, they cancel out, and a shift is no share of anything.


@dataclass(frozen=True)
class About:
    """What was compared, when and with what. `models` names the whole one, then the smaller."""

    models: list[str]
    versions: dict[str, str]
    date: str
    budget: dict[str, float]
    seed: int | None = None
    fingerprints: dict[str, str] | None = None  # of the models, and of each set of rows


@dataclass(frozen=True)
class Findings:
    """All that a report shows. A part that is left out is not shown.

    Scores need `evidence`, and then every contender has them.
    """

    whole: Contender
    smaller: Contender
    baseline: Contender | None = None
    evidence: Evidence | None = None
    tolerance: Tolerance | None = None
    curve: SizeCurve | None = None
    kept: tuple[Member, ...] = ()
    member_map: MemberMap | None = None
    method: str | None = None
    title: str = "Pruning report"
    process: Literal["selection", "compression", "comparison"] = "selection"
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()  # raised while the model was made, or while it was scored
    best_single: Contender | None = None
    cost_curve: SizeCurve | None = None
    segments: tuple[Part, ...] = ()
    classes: tuple[Part, ...] = ()  # whose scores are recalls
    decisions: Decisions | None = None
    largest_gaps: tuple[Gap, ...] = ()
    totals: Totals | None = None
    about: About | None = None
    learning: Learning | None = None
    coverage: tuple[Coverage, ...] = ()
    outputs: tuple[Part, ...] = ()  # of a model with several. All other scores are the first one's.

    @property
    def rare_precision(self) -> tuple[float, float] | None:
        """Both models' average precision, where positives are so rare that it is shown."""
        found = [
            one.scores and one.scores.other_metrics.get("average_precision")
            for one in self.contenders
        ]
        return (
            (found[0], found[1])
            if isinstance(found[0], float) and isinstance(found[1], float)
            else None
        )

    @property
    def scale(self) -> float:
        """The score that sets how many decimals are shown.

        It is the whole model's, unless a wild member makes that dwarf the smaller model's.
        """
        whole, smaller = (
            abs(one.scores.score.value) if one.scores else 1.0 for one in (self.whole, self.smaller)
        )
        return smaller if whole > 10 * max(smaller, 1) else whole

    @property
    def contenders(self) -> list[Contender]:
        """The columns of the comparison."""
        return list(self._by_role().values())

    def with_contenders(self, contenders: list[Contender]) -> Self:
        """Put others in the places of the `contenders`."""
        roles: dict[str, Any] = dict(zip(self._by_role(), contenders, strict=True))
        return replace(self, **roles)

    def _by_role(self) -> dict[str, Contender]:
        roles = ("whole", "smaller", "baseline", "best_single")
        return {role: getattr(self, role) for role in roles if getattr(self, role)}
