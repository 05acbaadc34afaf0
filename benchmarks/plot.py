"""Draw the README's chart: test score against bytes of flash, beside both rivals.

Usage: python benchmarks/plot.py KEEP_FOLDER docs/size.png

It reads what forms.py has stored in KEEP_FOLDER for the first split, the part `ends` included.
"""

import json
import sys
from pathlib import Path

from compression import OF_VALUES
from forms import ENDS, FLASH
from matplotlib.figure import Figure

SIZES = sorted(FLASH + ENDS)
LABELS = {"ours": "compress", "booster": "tuned LightGBM", "network": "tuned 8-bit network"}


def draw(axes, keep, name):
    scores = {}
    for file in keep.glob(f"*-{name}-0-*.json"):
        scores |= json.loads(file.read_text())
    for contender, label in LABELS.items():
        found = [scores.get(f"{size} bytes: {contender}", float("nan")) for size in SIZES]
        axes.plot(SIZES, found, "o-" if contender == "ours" else ".--", label=label)
    axes.axhline(
        scores["forest"], color="black", linewidth=0.8, linestyle=":", label="parent forest"
    )
    score = "R² × 100" if name in OF_VALUES else "accuracy (%)"
    axes.set(xscale="log", xlabel="Flash", ylabel=f"Test {score}", title=name)
    axes.set_xticks(SIZES, [f"{size / 1000:g} kB" for size in SIZES])
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)


if __name__ == "__main__":
    figure = Figure(figsize=(9, 2.9), layout="constrained")
    panels = figure.subplots(1, 3)
    for axes, name in zip(panels, ("letter", "magic", "california_housing"), strict=True):
        draw(axes, Path(sys.argv[1]), name)
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    figure.savefig(sys.argv[2], dpi=110)
