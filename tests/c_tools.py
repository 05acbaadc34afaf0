"""What the tests of C code share."""

import re
import shutil
import subprocess

import numpy as np
import pytest


def needs(*programs):
    absent = [program for program in programs if shutil.which(program) is None]
    return pytest.mark.skipif(bool(absent), reason=f"{' and '.join(absent)} not installed")


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def cortex_m4_bytes(folder, *flags):
    """Measure the object file of the one C file in a folder."""
    flags = flags or ("-mfloat-abi=hard", "-mfpu=fpv4-sp-d16")
    target = ("-mcpu=cortex-m4", "-mthumb", "-Os", *flags)
    (header,) = folder.glob("*.h")
    run("arm-none-eabi-gcc", *target, "-c", f"{header.stem}.c", "-o", "m4.o", cwd=folder)
    return int(run("arm-none-eabi-size", "m4.o", cwd=folder).splitlines()[1].split()[3])


ARM = "arm-none-eabi-gcc -mthumb -nostartfiles -Wl,-emain"
COMPILERS = {
    "cortex-m4": f"{ARM} -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16",
    "cortex-m0": f"{ARM} -mcpu=cortex-m0",
    "avr": "avr-gcc -mmcu=atmega644p",  # the Uno's instructions, with room for any model
}
CALLS = {
    "model_predict(": "model_predict(pointer, 1, pointer)",
    "model_classify(": "result = model_classify(pointer)",
    "model_classify_int(": "result = model_classify_int(pointer)",
    "model_predict_int(": "result = model_predict_int(pointer)",
}


def link(device, folder, calls):
    """Build program.elf, which makes some calls to model.c. Return its flash and its static RAM."""
    body = "".join(f"{call};" for call in calls)
    (folder / "main.c").write_text(
        '#include "model.h"\n'
        f"int main(void) {{ void *volatile pointer = 0; volatile long result = 0; {body}\n"
        "return pointer || result; }\n"
    )
    compiler, *flags = COMPILERS[device].split()
    flags += ["-Os", "-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]
    flags += ["-ffunction-sections", "-Wl,--gc-sections", "main.c", *["model.c"] * bool(calls)]
    run(compiler, *flags, "-o", "program.elf", cwd=folder)
    sizes = run(compiler.replace("gcc", "size"), "program.elf", cwd=folder).splitlines()[1]
    text, data, bss = map(int, sizes.split()[:3])
    return text + data, data + bss


_EMPTY = {}


def linked_bytes(device, folder):
    """Measure what model.c adds to a program that calls all its functions. It must add no RAM."""
    if device not in _EMPTY:
        _EMPTY[device] = link(device, folder, [])
    header = (folder / "model.h").read_text()
    flash, ram = link(device, folder, [call for name, call in CALLS.items() if name in header])
    assert ram - _EMPTY[device][1] < 4  # ARM's linker counts its padding
    return flash - _EMPTY[device][0]


AVR_MAIN = """
#include <avr/interrupt.h>
#include <avr/pgmspace.h>
#include <avr/sleep.h>
#include "model.h"

static const uint32_t rows[][MODEL_N_FEATURES] PROGMEM = {{ {rows} }};
static volatile uint16_t overflows;
ISR(TIMER1_OVF_vect) {{ overflows++; }}

static void put(char letter) {{ loop_until_bit_is_set(UCSR0A, UDRE0); UDR0 = letter; }}
static void print(uint32_t word) {{
    put('#');
    for (int at = 28; at >= 0; at -= 4) put("0123456789abcdef"[word >> at & 15]);
    put('\\n');
}}

int main(void) {{
    UCSR0B = 1 << TXEN0;
    TIMSK1 = 1 << TOIE1;
    sei();
    for (size_t r = 0; r < sizeof rows / sizeof rows[0]; r++) {{
        uint32_t row[MODEL_N_FEATURES], out[MODEL_N_OUTPUTS] = {{0}};
        memcpy_P(row, rows[r], sizeof row);
        TCNT1 = overflows = 0;
        TCCR1B = 1;
        {call};
        const uint32_t cycles = TCNT1 + ((uint32_t)overflows << 16);
        TCCR1B = 0;
        print(cycles);
        for (int k = 0; k < MODEL_N_OUTPUTS; k++) print(out[k]);
    }}
    put(' ');
    cli();
    sleep_mode();
}}
"""


def on_an_uno(function, rows, folder):
    """Call a function of model.c on each row, in simavr. Return the cycles, and the answers."""
    takes_integers = function.endswith("_int")
    words = np.asarray(rows, np.int32 if takes_integers else np.float32).view(np.uint32)
    spelt = ", ".join("{" + ", ".join(map(hex, row)) + "}" for row in words.tolist())
    call = f"out[0] = model_{function}((void *)row)"
    if function == "predict":
        call = "model_predict((void *)row, 1, (void *)out)"
    (folder / "uno.c").write_text(AVR_MAIN.format(rows=spelt, call=call))
    build = "avr-gcc -mmcu=atmega328p -Os -std=c99 uno.c model.c -o uno.elf"
    run(*build.split(), cwd=folder)
    simulate = "simavr --mcu atmega328p --freq 16000000 uno.elf"
    done = subprocess.run(
        simulate.split(), cwd=folder, capture_output=True, check=True, timeout=120
    )
    printed = re.findall(rb"#([0-9a-f]{8})", done.stdout + done.stderr)
    table = np.array([int(word, 16) for word in printed], np.uint32).reshape(len(words), -1)
    answers = table[:, 1:].view(np.float32) if function == "predict" else table[:, 1].view(np.int32)
    return table[:, 0], answers
