{% set c = part.constants %}
{% set whole_sums = c.UNIT.itemsize == 4 %}
{% set at = layout.at %}
{% set apart = "NOT_INLINED " if layout.platform.device.is_avr else "" %}
{% set avr = layout.platform.device.is_avr %}

#include <stdint.h>
{% if avr %}

/* An AVR would copy ordinary constants into its RAM, so the tables are read where they lie. */
#ifdef __AVR__
#include <avr/pgmspace.h>
#define NOT_INLINED __attribute__((noinline)) /* where that saves flash */
#else
#define NOT_INLINED
#define PROGMEM
#define pgm_read_byte(address) (*(address))
#define pgm_read_word(address) (*(address))
#define pgm_read_dword(address) (*(address))
#endif
{% endif %}
{% if layout.kind == "fast" %}
#include <string.h>
{% if not layout.network %}
#ifdef __AVX2__
#include <immintrin.h>
#endif
{% endif %}
{% endif %}

#define N_COLUMNS {{ NAME }}_N_FEATURES
#define N_ANSWERS {{ NAME }}_N_OUTPUTS
{% for constant, value in c.items() if value is not boolean %}
{% if layout.soft_answers and value is float32 %}
#define {{ constant }} {{ value | bits }} /* the bits of {{ value | literal }} */
{% else %}
#define {{ constant }} {{ "(%s)" % (value | literal) if value < 0 else value | literal }}
{% endif %}
{% endfor %}

{% if layout.network %}
/* Inputs and units are held as sum_t. A score is a unit of the last layer times UNIT. */
typedef {{ "int32_t" if layout.kind == "small" else "float" }} sum_t;
{% else %}
/* Leaves are added up as sum_t. A score is its sum times UNIT. */
typedef {{ "int32_t" if whole_sums else "double" }} sum_t;
{% endif %}
{% if not layout.soft_answers %}
typedef {{ "float" if whole_sums else "double" }} score_t;
{% endif %}

{% for table in part.tables %}
{% if table.avx2_only %}
#ifdef __AVX2__
{% endif %}
{% if table.comment %}
/* {{ table.comment }} */
{% endif %}
{% if table.fields %}
{{ table.type }} {
{% for type, field in table.fields %}
    {{ type }} {{ field }};
{% endfor %}
};
{% endif %}
static const {{ table.type }} {{ table.name }}[{{ table.values.size }}]{{ " PROGMEM" if avr }} = {
    {{ table.lines() | join("\n    ") }}
};
{% if table.avx2_only %}
#endif
{% endif %}

{% endfor %}
{% include "features.c" %}

{% if not task.regression %}
{% include "decision.c" %}

{% endif %}
{% include "several_answers.c" if program.ending.outputs else "soft_answers.c" if layout.soft_answers else "answers.c" %}
{% if not layout.network %}

static inline void start_sums(sum_t *sums)
{
    for (int k = 0; k < STRIDE; k++)
{% if "base" not in part %}
        sums[k] = {{ "FIRST_SUM" if "FIRST_SUM" in part else 0 }};
{% elif c.STRIDE > c.N_SCORES %}
        sums[k] = k < N_SCORES ? base[k] : 0;
{% elif layout.kind == "small" and c.STRIDE > 1 and not avr %}
        sums[k] = ((const volatile sum_t *)base)[k]; /* so that this does not become a call to memcpy */
{% else %}
        sums[k] = {{ at("base", "k") }};
{% endif %}
}
{% endif %}

{% if layout.network %}
{% include "inputs.c" %}

{% include "integer_layers.c" if layout.kind == "small" else "float_layers.c" %}
{% elif layout.kind == "small" %}
{% include "packed.c" %}
{% else %}
{% include "leaves.c" %}

{% include "masks.c" if "masks" in part else "walk.c" %}
{% if "splits" in part %}

{% include "blocks.c" %}
{% endif %}
{% endif %}

{# A small network keeps its inputs and units in the same array as its scores, which come last. #}
{% set room = "N_INPUTS + N_UNITS" if "N_UNITS" in part else "STRIDE" %}
{% set scores = "sums + (N_INPUTS + N_UNITS - N_SCORES)" if "N_UNITS" in part else "sums" %}
void {{ name }}_predict(const float *rows, size_t n_rows, float *out)
{
{% if "splits" in part or c.get("WALK_ROWS") %}
{% set block = "BLOCK" if "splits" in part else "WALK_ROWS" %}
    /* A block costs the same however few rows it holds, so the last few go one by one. */
    while (n_rows >= {{ "BLOCK / 3" if "masks" in part else "BLOCK / 8" if "splits" in part else 8 }}) {
        const size_t count = n_rows < {{ block }} ? n_rows / 8 * 8 : {{ block }};
        predict_block(rows, {{ "n_rows / 8 * 8" if "splits" in part else "count" }}, out);
        rows += count * N_COLUMNS;
        out += count * N_ANSWERS;
        n_rows -= count;
    }
{% endif %}
    for (; n_rows > 0; n_rows--) {
        sum_t sums[{{ room }}];
        sum_row(rows, sums);
        write_answers({{ scores }}, {{ "1, " if not layout.soft_answers }}out);
        rows += N_COLUMNS;
        out += N_ANSWERS;
    }
}
{% if not task.regression %}

int {{ name }}_classify(const float *row)
{
    sum_t sums[{{ room }}];
    sum_row(row, sums);
    return choose_class({{ scores }});
}
{% endif %}
{% if layout.platform.takes_integers %}

{% include "integer_rows.c" %}
{% endif %}
