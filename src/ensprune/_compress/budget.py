"""The limits on a compressed model's size, and the loss allowed."""

from dataclasses import dataclass, replace
from typing import Any, Self

from ensprune._compress.flash import MaxFlash
from ensprune._compress.inputs import MaxInputs
from ensprune._compress.limits import Limit, MaxBytes, MaxNodes
from ensprune._evaluate.metrics import Metric
from ensprune._export.c.devices import DEFAULT, device_named
from ensprune._utils.errors import InputError
from ensprune._utils.parameters import check_number
from ensprune._utils.spelling import parameter

# They shape a search in this order, so the pickle is measured with the leaves that flash rounded.
LIMITS: tuple[type[Limit], ...] = (MaxNodes, MaxFlash, MaxBytes, MaxInputs)
DEFAULT_TOLERANCE = 0.005


@dataclass(frozen=True)
class Budget:
    """Hard limits, at most one of each kind, and the loss allowed."""

    limits: tuple[Limit, ...]
    tolerance: float | None
    device: str = DEFAULT.name
    inputs: frozenset[int] | None = None  # the positions in X that meet max_inputs, once chosen

    @classmethod
    def of(
        cls, tolerance: float | None = None, device: str = DEFAULT.name, **amounts: int | None
    ) -> Self:
        """Read the keywords of `compress`."""
        assert amounts.keys() <= {kind.keyword for kind in LIMITS}
        given = ((kind, amounts.get(kind.keyword)) for kind in LIMITS)
        chip = device_named(device)
        limits = tuple(kind.of(amount, chip) for kind, amount in given if amount is not None)
        return cls(limits, tolerance, chip.name)

    @property
    def amounts(self) -> dict[str, int]:
        """Each limit's amount, by its keyword."""
        return {limit.keyword: limit.amount for limit in self.limits}

    def with_amounts(self, **amounts: int | None) -> Self:
        """Change some of the limits."""
        changed = self.of(self.tolerance, self.device, **self.amounts | amounts)
        return replace(self, limits=changed.limits)

    def checked(self, validated: bool, metric: Metric | None = None) -> Self:
        """Refuse a budget that makes no sense. Validation rows alone ask for a usual tolerance."""
        if not self.limits and self.tolerance is None:
            if validated and metric is not None and metric.in_target_units:
                raise InputError(
                    f"{metric.name} is in the target's units, so no default tolerance suits it. "
                    f"Give {parameter('tolerance')}, or a limit such as {parameter('max_nodes')}."
                )
            if validated:
                return replace(self, tolerance=DEFAULT_TOLERANCE)
            limits = ", ".join(parameter(kind.keyword) for kind in LIMITS)
            raise InputError(
                f"compress needs a budget. Give {limits}, or {parameter('validation')} with or "
                f"without {parameter('tolerance')}."
            )
        for limit in self.limits:
            limit.check()
        if self.tolerance is not None:
            check_number("tolerance", self.tolerance, 0)
            if not validated:
                raise InputError(
                    f"{parameter('tolerance')} needs rows that the model was not trained on, since "
                    "a score on its training rows says nothing of the loss. Give such rows and "
                    f"their labels as {parameter('validation')}."
                )
        return self

    def admits(self, model: Any) -> bool:
        """Whether a fitted model is within all the limits."""
        return all(limit.admits(model) for limit in self.limits)
