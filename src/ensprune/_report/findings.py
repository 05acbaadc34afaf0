"""What a report says, as plain data. None marks a figure that is unknown or undefined."""

from dataclasses import dataclass, field
from typing import Literal

Source = Literal["test", "cross_validation", "out_of_bag"]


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


@dataclass(frozen=True)
class Scores:
    """How one contender predicts. A difference is its score minus the other's, on the same rows."""

    score: Estimate
    minus_whole: Estimate | None = None
    minus_baseline: Estimate | None = None
    other_metrics: dict[str, float] = field(default_factory=dict)
    recall: dict[str, float] = field(default_factory=dict)
    agreement: float | None = None  # share of rows with the whole model's label
    distance: float | None = None  # mean absolute distance from the whole model's values


@dataclass(frozen=True)
class Contender:
    """A model in the comparison. `label` heads its column, and `phrase` names it in a sentence."""

    label: str
    phrase: str
    costs: Costs
    scores: Scores | None = None


@dataclass(frozen=True)
class Evidence:
    """The metric, and the rows behind the scores."""

    metric: str
    greater_is_better: bool
    source: Source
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
class SizeCurve:
    """Score against size. `low` and `high` may be empty, for a curve without a band."""

    metric: str
    sizes: list[int]
    scores: list[float]
    low: list[float]
    high: list[float]
    whole: float
    chosen: int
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
class Findings:
    """All that a report shows. A part that is left out is not shown.

    Scores need `evidence`, and then every contender has them. The label of `smaller`, in lower
    case, is its key in the report's dictionary.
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
    process: str = "selection"  # what made the model smaller, as a noun
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()  # raised while the model was made, or while it was scored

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
        return [self.whole, self.smaller, *([self.baseline] if self.baseline else [])]
