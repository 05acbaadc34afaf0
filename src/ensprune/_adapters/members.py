"""What the models inside a vote, a list, a bag, a stack or a calibrator promise together."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from ensprune._adapters.bounds import bounds_of_link
from ensprune._adapters.nesting import side_by_side
from ensprune._adapters.one_output import OneValue
from ensprune._adapters.parent import Parent
from ensprune._adapters.promises import Loss
from ensprune._adapters.registry import adapter_for
from ensprune._adapters.sklearn.meta import bag_members, combiner_of
from ensprune._adapters.tree_model import readable_trees
from ensprune._adapters.wrappers import Unwrapped, unwrap
from ensprune._task import Bounds
from ensprune._utils.errors import UnsupportedError


class Members(NamedTuple):
    """The promises that hold for a whole model, and the tree ensembles that it is made of."""

    fits_mean: bool
    loss: Loss | None = None
    bounds: Bounds | None = None
    monotone: bool = False  # Some member is, in some of its own columns.
    # Each inside all the steps that rows meet on their way to it. None if there is any other kind.
    tree_models: list[Parent] | None = None

    @classmethod
    def of(cls, model: Any) -> Self:
        """Look into a model, however deeply its members are nested."""
        wrappers = unwrap(model)
        inner = cls._of_final(wrappers.final)
        models = inner.tree_models and [
            replace(
                one, wrappers=Unwrapped(one.wrappers.final, wrappers.layers + one.wrappers.layers)
            )
            for one in inner.tree_models
        ]
        bounds = wrappers.bounds or inner.bounds
        return inner._replace(
            fits_mean=inner.fits_mean and not wrappers.resampling_steps(),
            loss=None if wrappers.transformers else inner.loss,
            bounds=bounds and _outside(wrappers, bounds),
            tree_models=models,
        )

    @classmethod
    def _of_final(cls, final: Any) -> Self:
        if isinstance(final, OneValue):  # Its model may have constraints, which probing will find.
            loss = None if final.quantile is None else Loss("pinball", final.quantile)
            params: dict[str, Any] = getattr(unwrap(final.model).final, "get_params", dict)()
            return cls(loss is None, loss, final.bounds, bool(params.get("monotone_constraints")))
        if (trees := _trees_of(final)) is not None:
            own = trees.promises
            bounds = own.bounds or bounds_of_link(trees.task)
            return cls(own.fits_mean, own.loss, bounds, bool(own.monotone.any()), [trees])
        side = side_by_side(final)
        parts = [cls.of(one) for one in side or bag_members(final)]
        adapter = adapter_for(final)
        if not parts:
            return cls(adapter.fits_mean(final), bounds=adapter.bounds(final))
        monotone = any(part.monotone for part in parts)
        models = [one for part in parts for one in part.tree_models or ()]
        known = models if side and all(part.tree_models for part in parts) else None
        if hasattr(final, "calibrated_classifiers_"):  # It was fitted to y, whatever they answer.
            return cls(True, monotone=monotone, tree_models=known)
        if (combiner := combiner_of(final)) is not None:
            last = cls.of(combiner)
            return last._replace(monotone=monotone, tree_models=None)
        return cls(
            fits_mean=all(part.fits_mean for part in parts),
            loss=parts[0].loss if len({part.loss for part in parts}) == 1 else None,
            bounds=_hull([part.bounds for part in parts]),
            monotone=monotone,
            tree_models=known,
        )


def _trees_of(final: Any) -> Parent | None:
    try:
        return readable_trees(Unwrapped(final, ()))
    except UnsupportedError:
        return None


def _outside(wrappers: Unwrapped, bounds: Bounds) -> Bounds | None:
    """Carry bounds out through any transforms of the target."""
    if wrappers.transformers and not np.isfinite(bounds).all():
        return None
    return Bounds(*sorted(wrappers.answer(np.array(bounds, float)).tolist()))


def _hull(all_bounds: list[Bounds | None]) -> Bounds | None:
    """A mean or a median lies between the least and the most of its members."""
    known = [bounds for bounds in all_bounds if bounds]
    if len(known) < len(all_bounds):
        return None
    return Bounds(min(one.low for one in known), max(one.high for one in known))
