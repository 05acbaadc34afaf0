"""The charts of the diversity page."""

import numpy as np
from matplotlib.axes import Axes

from ensprune._diagnose.decomposition import mean_prediction, squared_distances
from ensprune._diagnose.kappa_error import lowest_kappa, pair_points
from ensprune._diagnose.tables import FiguresByHeading
from ensprune._pool.outcomes import Outcomes
from ensprune._pool.pool import Pool
from ensprune._report.svg import BLUE, GREY, INK, ORANGE, Chart, chart
from ensprune._utils.arrays import Indices

_MOST_PAIRED = 100  # Their 4,950 pairs fill the picture, and take about 0.7 MB of the page.
_MOST_DOTS = 5000
_TICKS = {
    "member_error": "Member\nerror",
    "good_diversity": "\N{MINUS SIGN} good\ndiversity",
    "bad_diversity": "+ bad\ndiversity",
    "ambiguity": "\N{MINUS SIGN} ambiguity",
    "ensemble_error": "= ensemble\nerror",
}


def charts(pool: Pool, kept: Indices | None, columns: FiguresByHeading) -> list[Chart]:
    """Draw the members, if there are several, and the decomposition."""
    drawn = [_decomposition(columns, regression=pool.classes is None)]
    if pool.n_members > 1:
        drawn.insert(0, (_ambiguities if pool.classes is None else _kappa_error)(pool, kept))
    return drawn


def _kappa_error(pool: Pool, kept: Indices | None) -> Chart:
    outcomes = Outcomes(pool)

    def draw(axes: Axes) -> None:
        kappas, errors = pair_points(outcomes, _sample(np.arange(pool.n_members), _MOST_PAIRED))
        alpha = 0.45 if len(kappas) > 200 else 0.9
        label = "All pairs" if pool.n_members <= _MOST_PAIRED else "A sample of all pairs"
        axes.plot(kappas, errors, "o", ms=3.5, mew=0, color=GREY, alpha=alpha, label=label)
        if kept is not None and len(kept) > 1:
            points = pair_points(outcomes, _sample(kept, _MOST_PAIRED))
            axes.plot(*points, "o", ms=4.5, mew=0.4, mec="white", color=ORANGE, label="Kept pairs")
        levels = np.linspace(0, min(1, 1.15 * axes.get_ylim()[1] + 0.01), 201)
        axes.plot(lowest_kappa(levels), levels, color=INK, ls="--", lw=1, label="Lowest possible")
        axes.set(xlabel="Kappa of the pair", ylabel="Mean error of the pair", ylim=(0, levels[-1]))

    caption = (
        "Each dot is a pair of members. Lower is more accurate, and further left is more diverse. "
        "Kappa is 1 if the two err on the same rows, and 0 if their errors are independent. No "
        "pair can lie left of the dashed line."
    )
    if pool.n_members > _MOST_PAIRED:
        caption += (
            f" Each colour shows the pairs of at most {_MOST_PAIRED} members, drawn at random."
        )
    if kept is not None and len(kept) == 1:
        caption += " The one kept member forms no pair."
    return chart("Kappa-error diagram", caption, draw)


def _ambiguities(pool: Pool, kept: Indices | None) -> Chart:
    everyone = np.arange(pool.n_members)
    spreads = squared_distances(pool, everyone, mean_prediction(pool, everyone))
    errors = squared_distances(pool, everyone, pool.y)

    def draw(axes: Axes) -> None:
        shown = _sample(everyone, _MOST_DOTS)
        axes.scatter(spreads[shown], errors[shown], 18, GREY, lw=0, label="All members")
        if kept is not None:
            shown = _sample(kept, _MOST_DOTS)
            axes.scatter(spreads[shown], errors[shown], 36, ORANGE, lw=0, label="Kept members")
        axes.locator_params(nbins=5)
        axes.set(xlabel="Ambiguity of the member", ylabel="Mean squared error of the member")

    caption = (
        "Each dot is a member. Lower is more accurate, and further right is further from the mean "
        "of all members."
    )
    if pool.n_members > _MOST_DOTS:
        caption += f" Each colour shows at most {_MOST_DOTS:,} members, drawn at random."
    return chart("Members by error and ambiguity", caption, draw)


def _decomposition(columns: FiguresByHeading, regression: bool) -> Chart:
    """Draw a waterfall from the members' error to the ensemble's, for each set of members."""
    steps = {"ambiguity": -1} if regression else {"good_diversity": -1, "bad_diversity": 1}
    names = ["member_error", *steps, "ensemble_error"]
    width = 0.8 / len(columns)

    def draw(axes: Axes) -> None:
        for position, (heading, values) in enumerate(columns.items()):
            changes = [sign * values[name] for name, sign in steps.items()]
            heights = [values["member_error"], *changes, values["ensemble_error"]]
            bottoms = np.array([0, *np.cumsum(heights[:-2]), 0])
            places = np.arange(len(names)) - 0.4 + (position + 0.5) * width
            colour = (BLUE, ORANGE)[position]
            axes.bar(places, heights, 0.92 * width, bottoms, color=colour, label=heading)
            tops = bottoms + np.maximum(heights, 0)
            for place, top, name in zip(places, tops, names, strict=True):
                axes.text(place, top, f"{values[name]:.3g}", ha="center", va="bottom", size=7)
        highest = max(values[name] for values in columns.values() for name in names)
        axes.set_ylim(0, 1.1 * highest or 1)
        axes.set_xticks(range(len(names)), [_TICKS[name] for name in names])
        axes.grid(axis="x", visible=False)
        axes.set_ylabel("Mean squared error" if regression else "Error rate")

    if regression:
        caption = (
            "Ambiguity is the variance of the members' predictions for a row. Averaging the "
            "members lowers their mean squared error by exactly that much."
        )
        return chart("Ambiguity decomposition", caption, draw)
    caption = (
        "Read from left to right. Good diversity is the members' mistakes that the vote overrules, "
        "and lowers the error. Bad diversity is their right answers that it overrules, and "
        "raises it."
    )
    return chart("Good and bad diversity", caption, draw)


def _sample(members: Indices, most: int) -> Indices:
    if len(members) <= most:
        return members
    return np.random.default_rng(0).choice(members, most, replace=False)
