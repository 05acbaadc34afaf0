"""Export models with other tools, for c_speed.py, which runs this file.

It needs an environment of its own, since lleaves needs an older llvmlite than numba does:

    pip install tl2cgen lleaves m2cgen emlearn "llvmlite<0.45" scikit-learn lightgbm

Each export defines `void answer(const REAL *row, REAL *out)`, where REAL is the tool's own type.
"""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import emlearn
from sklearn.base import is_regressor

CORTEX_M4 = "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -Os"
INCLUDE = f"-I{emlearn.includedir}"


def shell(command, folder):
    done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr[:2000])
    return done.stdout


def flash_bytes(folder, source, root="answer"):
    """Count the code and tables that `root` needs, without the C library's routines."""
    sections = "-ffunction-sections -fdata-sections"
    link = f"-r -nostdlib -Wl,--gc-sections,-e,{root}"
    shell(f"{CORTEX_M4} -w {INCLUDE} {sections} {link} {source} -o m4.o", folder)
    text, data = shell("arm-none-eabi-size m4.o", folder).splitlines()[1].split()[:2]
    return int(text) + int(data)


def with_m2cgen(model, X, folder):
    import m2cgen

    sys.setrecursionlimit(100_000)
    call = "*out = score((double *)row)" if is_regressor(model) else "score((double *)row, out)"
    entry = f"\nvoid answer(const double *row, double *out) {{ {call}; }}\n"
    (folder / "peer.c").write_text(m2cgen.export_to_c(model) + entry)
    return "double", "peer.c"


def with_tl2cgen(model, X, folder, quantize=0):
    """Its branches are annotated from the rows, as its manual advises."""
    import tl2cgen
    import treelite

    if hasattr(model, "booster_"):
        trees = treelite.frontend.from_lightgbm(model.booster_)
    else:
        trees = treelite.sklearn.import_model(model)
    tl2cgen.annotate_branch(trees, tl2cgen.DMatrix(X.astype(float)), folder / "branches.json")
    settings = {"annotate_in": str(folder / "branches.json"), "quantize": quantize}
    if trees.num_tree > 300:  # One huge function takes minutes to compile.
        settings["parallel_comp"] = 16
    tl2cgen.generate_c_code(trees, folder, settings)
    n_outputs = int(trees.get_header_accessor().get_field("num_class")[0])
    # Quantising overwrites the row, so it needs a copy.
    copy = f"double copy[{X.shape[1]}]; row = memcpy(copy, row, sizeof copy);" * quantize
    body = f"{copy} memset(out, 0, 8 * {n_outputs}); predict((union Entry *)row, 0, out);"
    entry = f'#include "header.h"\nvoid answer(const double *row, double *out) {{ {body} }}\n'
    (folder / "peer.c").write_text(entry)
    return "double", "*.c"


def with_quantising_tl2cgen(model, X, folder):
    return with_tl2cgen(model, X, folder, quantize=1)


def with_lleaves(model, X, folder):
    import lleaves

    model.booster_.save_model(folder / "model.txt")
    lleaves.Model(str(folder / "model.txt")).compile(cache=str(folder / "lleaves.o"))
    (folder / "peer.c").write_text(
        "#include <stddef.h>\nvoid forest_root(const double *, double *, int, int);\n"
        "void answer(const double *row, double *out) { forest_root(row, out, 0, 1); }\n"
        "void batch(const double *rows, size_t n, double *out) { forest_root(rows, out, 0, n); }\n"
    )
    return "double", "peer.c lleaves.o"


def with_emlearn(model, X, folder):
    """Nested ifs on floats, with soft votes: its one form that gives the forest's own answers."""
    settings = {} if is_regressor(model) else {"leaf_bits": 8}
    code = emlearn.convert(model, method="inline", dtype="float", **settings).save(name="m")
    call = f"*out = m_predict(row, {X.shape[1]})"
    if not is_regressor(model):
        call = f"m_predict_proba(row, {X.shape[1]}, out, {model.n_classes_})"
    entry = f"\nvoid answer(const float *row, float *out) {{ {call}; }}\n"
    (folder / "peer.c").write_text(code + entry)
    return "float", "peer.c"


def export_all(case):
    """Compile the model of a folder with every tool that takes it."""
    model, X, measure_flash = pickle.loads((case / "model.pkl").read_bytes())
    tools = {"m2cgen": with_m2cgen, "tl2cgen": with_tl2cgen}
    if measure_flash:
        tools["tl2cgen quantised"] = with_quantising_tl2cgen
    tools |= {"lleaves": with_lleaves} if hasattr(model, "booster_") else {"emlearn": with_emlearn}
    for name, export in tools.items():
        folder = case / name
        if (folder / "peer.json").exists():
            continue
        folder.mkdir(exist_ok=True)
        real, sources = export(model, X, folder)
        native = "-O3 -march=native -fno-semantic-interposition"
        shell(f"gcc {native} -w -shared -fPIC {sources} -o peer.so -lm", folder)
        flash = flash_bytes(folder, sources) if measure_flash and name != "lleaves" else None
        (folder / "peer.json").write_text(json.dumps({"real": real, "flash": flash}))


if __name__ == "__main__":
    export_all(Path(sys.argv[1]))
