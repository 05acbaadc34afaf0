"""What a method is, and what the built-in ones share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from inspect import signature
from numbers import Integral
from typing import Any, ClassVar, Protocol, runtime_checkable

from ensprune._evaluate.metrics import Metric, MetricLike, get_metric
from ensprune._pool.folds import Folds
from ensprune._pool.pool import Pool
from ensprune._pool.selection import Selection, resolve
from ensprune._utils.arrays import Indices
from ensprune._utils.errors import InputError, UnsupportedError
from ensprune._utils.parameters import as_seed
from ensprune._utils.spelling import parameter


@runtime_checkable
class Method(Protocol):
    """Anything that chooses members of a pool.

    If its choice at a size is the start of its choice at every larger size, give it the attribute
    ``ordered = True``, and `tolerance` can size it.
    """

    def select(
        self, pool: Pool, *, size: int | None, metric: Metric, random_state: int
    ) -> Selection:
        """Choose at most `size` members; with None, as many as the method's own rule says."""
        ...


class BuiltIn(ABC):
    """The base of the built-in methods: `select` checks the request, then calls `_choose`."""

    name: ClassVar[str]
    out_of_bag: ClassVar[bool] = False  # can work from the training rows
    regression: ClassVar[bool] = False
    has_rule: ClassVar[bool] = False  # can choose its own size
    tolerance: ClassVar[float | None] = None  # if that rule is a tolerance

    def select(
        self,
        pool: Pool,
        *,
        size: int | None = None,
        metric: MetricLike = None,
        random_state: Any = 0,
    ) -> Selection:
        """Choose `size` members, or as many as the method's published rule says."""
        self.check(training_rows=pool.bag_counts is not None, regression=pool.classes is None)
        if size is None and not self.has_rule:
            raise InputError(f"{self.name} has no rule for when to stop. Give {parameter('size')}.")
        size = check_size(size, pool.n_members)
        scorer = metric_for(pool, metric)
        return resolve(pool, self._choose(pool, size, scorer, as_seed(random_state)))

    def check(self, *, training_rows: bool, regression: bool = False) -> None:
        """Refuse rows or a task that the method cannot work with."""
        if training_rows and not self.out_of_bag:
            raise InputError(
                f"{self.name} cannot work out of bag, so it cannot use "
                f"{parameter('training_rows', True)}. "
                "Give it held-out rows, or use the method 'auto'."
            )
        if regression and not self.regression:
            raise InputError(
                f"{self.name} counts right and wrong labels, so it cannot prune a regressor. "
                "Use the method 'auto'."
            )

    @abstractmethod
    def _choose(
        self, pool: Pool, size: int | None, metric: Metric, seed: int
    ) -> Selection | Sequence[int]: ...


# A plan is a method bound to a pool, so that cross-validation can rerun it. Given the rows to
# choose on (None for all) and some rising sizes, it returns the selection at each size.
SizePlan = Callable[[Indices | None, Sequence[int]], list[Selection]]


class Ordering(BuiltIn):
    """A method that puts the members in order, so that one run serves every size."""

    ordered: ClassVar[bool] = True

    def path(self, pool: Pool, sizes: Sequence[int], metric: Metric, seed: int) -> list[Selection]:
        """Return the selection at each of the rising `sizes`."""
        longest = self.select(pool, size=sizes[-1], metric=metric, random_state=seed)
        return prefixes(pool, longest, sizes)

    def plans(self, pool: Pool, metric: Metric, seed: int, folds: Folds) -> list[SizePlan]:
        """Return the method's plan. A second plan, which fits weights, may follow it.

        `Choice` uses the second only if cross-validation shows that it is clearly better.
        """
        return [lambda rows, sizes: self.path(pool_on_rows(pool, rows), sizes, metric, seed)]


def is_ordered(method: Method) -> bool:
    """Whether one run of the method serves every size."""
    return getattr(method, "ordered", False) is True


def name_of(method: Method) -> str:
    """The method's `name`, or that of its class if it has none."""
    return str(getattr(method, "name", type(method).__name__))


def default_tolerance(method: Method, metric: Metric) -> float | None:
    """The tolerance that a method uses when given no budget, if it uses one."""
    tolerance = method.tolerance if isinstance(method, BuiltIn) else None
    if tolerance is not None and metric.in_target_units:
        raise InputError(
            f"{metric.name} is in the target's units, so no default tolerance suits it. "
            f"Give {parameter('size')} or {parameter('tolerance')}."
        )
    return tolerance


def run(method: Method, pool: Pool, size: int | None, metric: Metric, seed: int) -> Selection:
    """Call any method, and check that its signature and its result follow the protocol."""
    keywords: dict[str, Any] = {"size": size, "metric": metric, "random_state": seed}
    try:
        signature(method.select).bind(pool, **keywords)
    except TypeError as error:
        raise UnsupportedError(
            f"A method needs select(pool, *, size, metric, random_state), but this one {error}."
        ) from None
    chosen = method.select(pool, **keywords)
    if not isinstance(chosen, Selection):
        raise UnsupportedError(f"The method returned {type(chosen).__name__}, not a Selection.")
    if size is not None and len(chosen) > size:
        raise InputError(
            f"The method chose {len(chosen)} members, but {parameter('size')} is {size}."
        )
    return resolve(pool, chosen)


def prefixes(pool: Pool, order: Selection | Sequence[int], sizes: Sequence[int]) -> list[Selection]:
    """Cut an ordering at each size."""
    indices = order.indices if isinstance(order, Selection) else order
    return [resolve(pool, indices[:size]) for size in sizes]


def pool_on_rows(pool: Pool, rows: Indices | None) -> Pool:
    """The pool on some rows, or on all."""
    if rows is None:
        return pool
    if pool.sample_weight is not None and not pool.sample_weight[rows].any():
        raise InputError(
            f"A split of {parameter('cv')} would choose members on rows that all have a sample "
            "weight of 0. Leave out the rows without weight, or give other splits."
        )
    return pool.take(rows)


def metric_for(pool: Pool, metric: MetricLike) -> Metric:
    """Look a metric up for this pool's task."""
    return get_metric(metric, pool.classes is None, pool.classes, pool.y)


def check_size(size: object, n_members: int) -> int | None:
    """Return `size` as an int that the pool can supply."""
    if size is None:
        return None
    if isinstance(size, bool) or not isinstance(size, Integral) or not 1 <= int(size) <= n_members:
        raise InputError(
            f"{parameter('size')} must be a whole number from 1 to the pool's {n_members} "
            f"members, not {size!r}."
        )
    return int(size)
