/* Firmware for an Arduino Uno. It prints the class of each row in rows.h on the serial port. */
#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/pgmspace.h>
#include <avr/sleep.h>

#include "model.h"
#include "rows.h"

static void print(const char *text)
{
    while (*text) {
        loop_until_bit_is_set(UCSR0A, UDRE0);
        UDR0 = *text++;
    }
}

int main(void)
{
    static const char *const names[] = MODEL_CLASS_NAMES;

    UBRR0 = 8; /* 115,200 baud, near enough, at 16 MHz */
    UCSR0B = 1 << TXEN0;

    for (size_t r = 0; r < sizeof rows / sizeof rows[0]; r++) {
        float row[MODEL_N_FEATURES]; /* The model reads its row from RAM, and its tables from flash. */
        memcpy_P(row, rows[r], sizeof row);
        print("[");
        print(names[model_classify(row)]);
        print("]\n");
    }
    loop_until_bit_is_set(UCSR0A, UDRE0);

    cli(); /* A sleep that nothing can wake ends the simulation. */
    sleep_mode();
}
