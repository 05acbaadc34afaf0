"""From a CSV file to firmware, which is run in a simulator and compared with Python.

Usage: python examples/firmware/build.py [FILE.csv] [--board cortex-m4|uno]

The file holds numeric columns, and the class last. The results go in the folder `firmware`.
"""

import argparse
import re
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
WARNINGS = "-Wall -Wextra -Werror"
MOST_CELLS = 4500  # of test rows, which share the Uno's 32 kB of flash


def run_on_cortex_m4(folder):
    build = (
        "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -Os "
        f"{WARNINGS} -ffreestanding -nostdlib -DPROGMEM= -I. model.c -o firmware.elf"
    )
    emulate = (
        "qemu-system-arm -M mps2-an386 -display none -monitor none -serial none "
        "-kernel firmware.elf -chardev file,id=printed,path=printed.txt "
        "-semihosting-config enable=on,chardev=printed"
    )
    own = [HERE / "cortex_m4.c", "-T", HERE / "cortex_m4.ld"]
    subprocess.run([*build.split(), *own], cwd=folder, check=True)
    subprocess.run(emulate.split(), cwd=folder, check=True, timeout=60)
    return (folder / "printed.txt").read_text(encoding="utf-8").splitlines()


def run_on_uno(folder):
    build = f"avr-gcc -mmcu=atmega328p -Os -std=c99 {WARNINGS} -I. model.c -o firmware.elf"
    simulate = "simavr --mcu atmega328p --freq 16000000 firmware.elf"
    subprocess.run([*build.split(), HERE / "uno.c"], cwd=folder, check=True)
    done = subprocess.run(simulate.split(), cwd=folder, check=True, timeout=60, capture_output=True)
    # simavr shows each line of the serial port among its own messages, and in colour.
    shown = re.sub("\x1b\\[[0-9]*m", "", (done.stdout + done.stderr).decode())
    return re.findall(r"^\[(.*)\]", shown, re.MULTILINE)


# For each board: its device, a budget of flash, and how to run it.
BOARDS = {"cortex-m4": ("cortex-m4", 2000, run_on_cortex_m4), "uno": ("avr", 4000, run_on_uno)}


def write_demo_data(path):
    data = load_breast_cancer(as_frame=True)
    data.data.assign(diagnosis=data.target_names[data.target]).to_csv(path, index=False)
    return path


def write_rows(X, path):
    """Stand in for the device's sensors."""

    def spelt(value):
        return '__builtin_nanf("")' if np.isnan(value) else f"{value:.8e}f"

    lines = "".join("    {" + ", ".join(map(spelt, row)) + "},\n" for row in X.to_numpy())
    path.write_text(f"static const float rows[][MODEL_N_FEATURES] PROGMEM = {{\n{lines}}};\n")


def main(csv=None, board="cortex-m4"):
    device, max_flash, run = BOARDS[board]
    folder = Path("firmware")
    folder.mkdir(exist_ok=True)
    table = pd.read_csv(csv or write_demo_data(folder / "data.csv"))
    X = table.iloc[:, :-1].astype(np.float32)
    y = table.iloc[:, -1].astype(str)
    n_test = min(len(y) // 4, MOST_CELLS // X.shape[1])
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=n_test, random_state=0)

    forest = RandomForestClassifier(50, random_state=0).fit(X_train, y_train)
    small = ep.compress(forest, X_train, y_train, max_flash=max_flash, device=device).model
    code = ep.to_c(small, X_train, layout="small", device=device)
    code.save(folder)
    print(code)
    print(
        f"Accuracy on {n_test} held-out rows: {forest.score(X_test, y_test):.3f} before,", end=" "
    )
    print(f"{small.score(X_test, y_test):.3f} after.")

    write_rows(X_test, folder / "rows.h")
    printed = run(folder)
    print("The device printed:", ", ".join(printed[:5]), "...")
    if printed != list(small.predict(X_test)):
        sys.exit("The device and Python disagree.")
    print(f"All {len(printed)} classes are the same as in Python.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("csv", nargs="?")
    parser.add_argument("--board", choices=BOARDS, default="cortex-m4")
    main(**vars(parser.parse_args()))
