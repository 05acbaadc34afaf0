"""Measure the flash that each part of the small layout's code takes, on each device.

Usage: python benchmarks/code_bytes.py fit [DRAWS [trees|network]]  # rewrites code_bytes.json
       python benchmarks/code_bytes.py check [DRAWS]                # on other draws

Each draw is a random model, linked into a program that calls all its functions. The fit is the
least cost for each part that covers every draw. It needs arm-none-eabi-gcc and avr-gcc.
"""

import json
import sys
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import linprog

import ensprune as ep
from ensprune._export.c import code_bytes
from ensprune._export.c.devices import DEVICES, Platform
from ensprune._export.c.quantise import quantise
from ensprune._export.floats import shortened
from ensprune._export.lowering import lower
from ensprune._export.original import open_original
from ensprune._export.to_c import CBackend, _rounded

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from c_tools import cortex_m4_bytes, linked_bytes
from drawn_models import draw_model

KINDS = ["trees", "network"]  # of the even draws, and the odd ones
MARGINS = {"cortex-m4": 28, "cortex-m0": 32, "avr": 80}  # for a model unlike any draw


def as_after_max_flash(program):
    """Give trees thresholds of 16 bits, and leaves that are multiples of a power of two."""
    trees = program.trees
    step = 2 ** np.floor(np.log2(np.abs(trees.value[trees.is_leaf]).max() / 50 or 1))
    thresholds = np.array(list(map(shortened, trees.threshold)))
    return replace(program, body=replace(quantise(trees, step).trees, threshold=thresholds))


def measured(seed):
    """Return, for each device, the kind of model, its parts, its bound and its bytes of code."""
    warnings.simplefilter("ignore")
    model, X = draw_model(seed)
    try:
        original = open_original(model, X, "C")
        program = lower(original, CBackend()).with_margins()
        if seed % 4 == 0:
            program = as_after_max_flash(program)
        rows = program.inputs.rows(original.sample)
        layouts = {name: _rounded(program, rows, device)[0] for name, device in DEVICES.items()}
    except ep.EnspruneError:
        return {}
    found = {}
    for name, device in DEVICES.items():
        layout = layouts[name].on(Platform.of(device, original.sample), rows)
        if layout.flash_bytes > device.most_flash:
            continue
        with tempfile.TemporaryDirectory() as folder:
            header, source = layout.render("model", "")
            Path(folder, "model.h").write_text(header)
            Path(folder, "model.c").write_text(source)
            size = linked_bytes(name, Path(folder))
            if device.has_fpu:  # The object file is no larger when it is built to leave that alone.
                size = max(size, cortex_m4_bytes(Path(folder), "-mfloat-abi=soft"))
        parts = code_bytes.parts_of(layout)
        bound = code_bytes.code_bytes(layout)
        found[name] = code_bytes.kind_of(layout), parts, bound, size - layout.part.flash_bytes
    return found


def least_cover(parts, sizes, margin):
    names = sorted(set().union(*parts))
    holds = np.array([[name in own for name in names] for own in parts], float)
    costs = linprog(holds.sum(axis=0), -holds, -np.array(sizes)).x
    costs[names.index("always")] += margin
    return {
        name: int(np.ceil(cost)) for name, cost in zip(names, costs, strict=True) if cost > 0.01
    }


if __name__ == "__main__":
    fits = sys.argv[1] == "fit"
    seeds = np.arange(int(sys.argv[2]) if sys.argv[2:] else 1000) + (0 if fits else 10**6)
    kinds = sys.argv[3:] or KINDS
    seeds = seeds[np.isin(np.take(KINDS, seeds % 2), kinds)]
    draws = Parallel(-1)(delayed(measured)(seed) for seed in seeds.tolist())
    stored = Path(code_bytes.__file__).with_suffix(".json")
    table = json.loads(stored.read_text())
    for device in DEVICES:
        for kind in kinds:
            own = [one[device][1:] for one in draws if device in one and one[device][0] == kind]
            parts, bounds, sizes = zip(*own, strict=True)
            if fits:
                table[device][kind] = costs = least_cover(parts, sizes, MARGINS[device])
                bounds = [sum(costs.get(name, 0) for name in names) for names in parts]
            code = np.percentile(sizes, [0, 50, 100]).astype(int)
            spare = np.percentile(np.subtract(bounds, sizes), [0, 50, 100]).astype(int)
            print(f"{device}, {len(own)} {kind}: least, median and most code {code}, spare {spare}")
    if fits:
        stored.write_text(json.dumps(table, indent=1) + "\n")
