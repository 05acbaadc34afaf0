/* Firmware for QEMU's mps2-an386, a Cortex-M4 board. It prints the class of each row in rows.h. */
#include <stdint.h>

#include "model.h"
#include "rows.h"

enum { WRITE_TEXT = 0x04, EXIT = 0x18, FINISHED = 0x20026, FAILED = 0x20023 };

/* Semihosting: ask the debugger, or here QEMU, to do something for the device. */
static void ask_host(uint32_t operation, uintptr_t argument)
{
    register uint32_t r0 __asm__("r0") = operation;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

static void fault(void)
{
    ask_host(EXIT, FAILED);
}

void reset(void)
{
    static const char *const names[] = MODEL_CLASS_NAMES;

    /* The floating-point unit is off at first. model_predict needs it, and model_classify not. */
    *(volatile uint32_t *)0xe000ed88 |= 0xfu << 20;
    __asm__ volatile("dsb\n isb");

    for (size_t r = 0; r < sizeof rows / sizeof rows[0]; r++) {
        ask_host(WRITE_TEXT, (uintptr_t)names[model_classify(rows[r])]);
        ask_host(WRITE_TEXT, (uintptr_t)"\n");
    }
    ask_host(EXIT, FINISHED);
}

/* After the top of the stack, which cortex_m4.ld puts first: reset, NMI and hard fault. */
__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {reset, fault, fault};
