"""The small layout on chips without floats: what it links to, and what it answers there."""

import ctypes
import re

import joblib
import numpy as np
import pandas as pd
import pytest
from c_tools import COMPILERS, link, linked_bytes, needs, on_an_uno, run
from drawn_models import draw_model
from sklearn import ensemble
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline

import ensprune as ep
from ensprune._cli import main
from ensprune._export.c.compiler import build, find_compiler

pytestmark = needs("cc")

RNG = np.random.default_rng(0)
X = RNG.integers(-500, 500, (500, 6))
VALUES = np.sin(X[:, 0] / 90) + X[:, 1] * X[:, 2] / 1e5 + X[:, 3] / 400
DEVICES = [pytest.param(name, marks=needs(line.split()[0])) for name, line in COMPILERS.items()]
FLOAT_ROUTINES = r"__aeabi_(?:[fd]|u?[il]2[fd])\w*|__\w*[sd]f\w*|__fp_\w+"


@pytest.fixture(autouse=True)
def quick_builds(monkeypatch):
    """Stop at anything that C leaves undefined."""
    checks = "-fsanitize=undefined -fsanitize-undefined-trap-on-error"
    monkeypatch.setenv("CC", f"cc -std=c99 -Wall -Wextra -Werror -pedantic {checks}")


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("seed", range(5000, 5004))
def test_the_linked_code_is_within_the_bound_and_takes_no_ram(seed, device, tmp_path):
    code = ep.to_c(*draw_model(seed), layout="small", device=device)
    code.save(tmp_path)
    assert 0 <= code.flash_bytes - linked_bytes(device, tmp_path) < 400


@pytest.mark.parametrize("device", DEVICES)
def test_a_budget_is_nearly_filled_and_integers_need_no_floats(device, tmp_path):
    forest = ensemble.RandomForestClassifier(10, random_state=0)
    parent = FixedThresholdClassifier(forest, threshold=0.3).fit(X, VALUES > 0)
    budget = 2600 if device == "avr" else 1500
    small = ep.compress(parent, X, max_flash=budget, device=device).model
    ep.to_c(small, X, layout="small", device=device).save(tmp_path)
    assert 0.9 * budget <= linked_bytes(device, tmp_path) <= budget
    link(device, tmp_path, ["result = model_classify_int(pointer)"])
    objdump = COMPILERS[device].split()[0].replace("gcc", "objdump")
    listing = run(objdump, "-d", "program.elf", cwd=tmp_path)
    assert not re.findall(rf"{FLOAT_ROUTINES}|\tv[a-z]+[.\t]", listing)


@needs("avr-gcc", "simavr")
@pytest.mark.parametrize("seed", [0, 9, 14, 21])
def test_an_uno_gives_the_bits_that_this_machine_does(seed, tmp_path):
    model, rows = draw_model(seed)
    code = ep.to_c(model, rows, device="avr")
    code.save(tmp_path)
    cells = code._inputs.rows(rows[:8])
    assert np.array_equal(on_an_uno("predict", cells, tmp_path)[1], code.load().outputs(cells))


@needs("avr-gcc", "simavr")
def test_an_uno_predicts_an_integer_at_the_header_s_scale(tmp_path):
    model = ensemble.GradientBoostingRegressor(n_estimators=9).fit(X, VALUES)
    code = ep.to_c(model, X, device="avr")
    code.save(tmp_path)
    scale = float(re.search(r"#define MODEL_INT_SCALE (\S+)", code.header)[1])
    answers = on_an_uno("predict_int", X[:20], tmp_path)[1] / scale
    assert answers == pytest.approx(code.load().predict(X[:20]), abs=1e-6)


def test_integer_arithmetic_rounds_as_floats_do():
    model, rows = draw_model(1)
    source = ep.to_c(model, rows, device="cortex-m0").source
    for name in "add", "multiply", "pack":
        source += f"uint32_t try_{name}(uint32_t a, uint32_t b) {{ return {name}(a, b); }}\n"
    library = build(find_compiler(), source)

    def tried(name, first, second):
        pairs = zip(first.view(np.uint32).tolist(), second.view(np.uint32).tolist(), strict=True)
        bits = [library[f"try_{name}"](*map(ctypes.c_uint32, pair)) for pair in pairs]
        return np.array(bits, np.int32).view(np.float32)

    a, b = (RNG.normal(size=(2, 3000)) * 10.0 ** RNG.integers(-4, 5, (2, 3000))).astype("f4")
    b[:200] = -np.nextafter(a[:200], np.float32(0))
    a[200:400] = 0
    assert np.array_equal(tried("add", a, b), a + b)
    assert np.array_equal(tried("multiply", a, b), a * b)
    whole = (RNG.integers(-(2**31), 2**31, 3000) >> RNG.integers(32, size=3000)).astype(np.int32)
    assert np.array_equal(tried("pack", whole, np.zeros_like(whole)), whole.astype(np.float32))


def test_the_header_names_each_code_and_the_inputs_that_are_never_read():
    names = ["light red", "Light-Red", "é", "日本", "features"]
    rows = pd.DataFrame({"n": RNG.choice(names, 50), "spare": 1.5, "size": np.arange(50.0)})
    steps = make_column_transformer((pre.OrdinalEncoder(), ["n"]), remainder="passthrough")
    model = make_pipeline(steps, ensemble.RandomForestRegressor(2, random_state=0))
    code = ep.to_c(model.fit(rows, rows.n.str.len() + rows["size"]), rows, layout="small")
    assert dict(re.findall(r"#define MODEL_(N_\w+) (\d)", code.header)[2:]) == {
        "N_LIGHT_RED": "0",
        "N_FEATURES_1": "1",
        "N_LIGHT_RED_2": "2",
        "N_E": "3",
        "N_CODE4": "4",
    }
    assert '"spare" (never read)' in code.header
    assert code.inputs == ("n", "size")
    assert "_int(" not in code.header


def test_a_model_beyond_an_avr_s_reach_is_refused_with_a_budget():
    rows = RNG.normal(size=(2000, 3))
    model = ensemble.ExtraTreesRegressor(3, random_state=0).fit(rows, rows.sum(axis=1))
    with pytest.raises(ep.EnspruneError, match=r"max_flash=32000.*device='avr'"):
        ep.to_c(model, rows[:9], device="avr")
    with pytest.raises(ep.EnspruneError, match="cortex-m0"):
        ep.compress(model, rows, max_flash=999, device="m0")


@needs("arm-none-eabi-gcc")
def test_a_file_of_whole_numbers_gets_the_entry_point_within_the_budget(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame(X).add_prefix("sensor")
    joblib.dump(ensemble.RandomForestClassifier(5).fit(rows, VALUES > 0), "forest.pkl")
    rows.assign(y=VALUES > 0).to_csv("rows.csv", index=False)
    command = "compress forest.pkl rows.csv --max-flash 1500 --device cortex-m0 -o model.c"
    assert main([*command.split(), "--into", "sklearn"]) == 0
    assert "model_classify_int(" in (tmp_path / "model.h").read_text()
    assert linked_bytes("cortex-m0", tmp_path) <= 1500
