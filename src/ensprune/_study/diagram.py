"""Draw a critical-difference diagram with a row for each method, so that long labels fit."""

import re
from functools import partial

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from rich.cells import chop_cells

from ensprune._report.svg import BLUE, INK, ORANGE, Chart, chart
from ensprune._study.comparisons import Group
from ensprune._study.statistics import Friedman, cliques
from ensprune._utils.text import printable

_LABEL_WIDTH = 68


def diagram(group: Group, test: Friedman, reference: str | None, caption: str) -> Chart:
    """Draw the methods by mean rank, and join those that Nemenyi's test cannot tell apart."""
    labels = [_label(standing.method) for standing in group.standings]
    lines = max(label.count("\n") + 1 for label in labels)
    height = 1.3 + len(labels) * (0.08 + 0.15 * lines)
    draw = partial(_draw, group, test, reference, labels)
    return chart(f"Mean ranks: {group.title}", caption, draw, (9.5, height))


def _draw(
    group: Group, test: Friedman, reference: str | None, labels: list[str], axes: Axes
) -> None:
    count = len(labels)
    gap = test.critical_difference
    colours = [ORANGE if one.method == reference else BLUE for one in group.standings]
    axes.scatter(test.ranks, range(count), c=colours, s=26, zorder=3)
    axes.set_yticks(range(count), labels, fontsize=9)
    for label, colour in zip(axes.get_yticklabels(), colours, strict=True):
        label.set_color(ORANGE if colour == ORANGE else INK)

    # The bars get lanes to the right of the last rank, where they cross no dot.
    lane = 0.028 * count
    bars = cliques(test.ranks, gap)
    for place, (first, last) in enumerate(bars, 2):
        axes.vlines(count + place * lane, first - 0.25, last + 0.25, color=INK, linewidth=2.5)
    axes.plot([1, 1 + gap], [-1, -1], color=INK, marker="|", linewidth=1.2)
    axes.annotate(
        f"critical difference {gap:.2f}", (1, -1), (0, 6), textcoords="offset points", fontsize=9
    )
    ticks = MaxNLocator(integer=True).tick_values(1, count)
    axes.set_xticks([1, *(tick for tick in ticks if 1 < tick <= count)])
    axes.set_xlim(1 - lane, max(count + (len(bars) + 2) * lane, 1 + gap + lane))
    axes.set_ylim(count - 0.4, -2.2)
    axes.set_xlabel(f"Mean rank on {group.datasets} data sets (1 is best)")
    axes.set_title(_label(group.title), loc="left", fontsize=10, color=INK)


def _label(name: str) -> str:
    """Fold a name onto three lines at most, keeping both of its ends."""
    text = re.sub("[\ufffe\uffff]", "\ufffd", printable(name))  # XML forbids these two
    lines = chop_cells(text, _LABEL_WIDTH)
    return "\n".join(lines if len(lines) <= 3 else [lines[0], f"{lines[1]}…", lines[-1]])
