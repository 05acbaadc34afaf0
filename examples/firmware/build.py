"""From a CSV file to firmware for a Cortex-M4, which is run in QEMU and compared with Python.

Usage: python examples/firmware/build.py [FILE.csv]

The file holds numeric columns, and the class last. The results go in the folder `firmware`.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

import ensprune as ep

HERE = Path(__file__).resolve().parent
COMPILE = (
    "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -Os "
    "-Wall -Wextra -Werror -ffreestanding -nostdlib -I. model.c -o firmware.elf"
)
EMULATE = (
    "qemu-system-arm -M mps2-an386 -display none -monitor none -serial none -kernel firmware.elf "
    "-chardev file,id=printed,path=printed.txt -semihosting-config enable=on,chardev=printed"
)


def write_demo_data(path):
    data = load_breast_cancer(as_frame=True)
    data.data.assign(diagnosis=data.target_names[data.target]).to_csv(path, index=False)
    return path


def write_rows(X, path):
    """Stand in for the device's sensors."""

    def spelt(value):
        return '__builtin_nanf("")' if np.isnan(value) else f"{value:.8e}f"

    lines = "".join("    {" + ", ".join(map(spelt, row)) + "},\n" for row in X.to_numpy())
    path.write_text(f"static const float rows[][MODEL_N_FEATURES] = {{\n{lines}}};\n")


def main(csv=None):
    folder = Path("firmware")
    folder.mkdir(exist_ok=True)
    table = pd.read_csv(csv or write_demo_data(folder / "data.csv"))
    X = table.iloc[:, :-1].astype(np.float32)
    y = table.iloc[:, -1].astype(str)
    n_test = min(len(y) // 4, 200)
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=n_test, random_state=0)

    forest = RandomForestClassifier(50, random_state=0).fit(X_train, y_train)
    small = ep.compress(forest, X_train, y_train, max_flash=2000).model
    code = ep.to_c(small, X_train, layout="small")
    code.save(folder)
    print(code)
    print(
        f"Accuracy on {n_test} held-out rows: {forest.score(X_test, y_test):.3f} before,", end=" "
    )
    print(f"{small.score(X_test, y_test):.3f} after.")

    write_rows(X_test, folder / "rows.h")
    build = [*COMPILE.split(), HERE / "main.c", "-T", HERE / "board.ld"]
    subprocess.run(build, cwd=folder, check=True)
    subprocess.run(EMULATE.split(), cwd=folder, check=True, timeout=60)

    printed = (folder / "printed.txt").read_text(encoding="utf-8").splitlines()
    print("The device printed:", ", ".join(printed[:5]), "...")
    if printed != list(small.predict(X_test)):
        sys.exit("The device and Python disagree.")
    print(f"All {len(printed)} classes are the same as in Python.")


if __name__ == "__main__":
    main(*sys.argv[1:])
