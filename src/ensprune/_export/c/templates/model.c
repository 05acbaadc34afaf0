{% set c = part.constants %}
{% set whole_sums = c.UNIT.itemsize == 4 %}

{% if "gap_low" in part or "category_keys" in part %}
#include <math.h> /* for INFINITY alone */
{% endif %}
#include <stdint.h>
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
#define {{ constant }} {{ "(%s)" % (value | literal) if value < 0 else value | literal }}
{% endfor %}

{% if layout.network %}
/* Inputs and units are held as sum_t. A score is a unit of the last layer times UNIT. */
typedef {{ "int32_t" if layout.kind == "small" else "float" }} sum_t;
{% else %}
/* Leaves are added up as sum_t. A score is its sum times UNIT. */
typedef {{ "int32_t" if whole_sums else "double" }} sum_t;
{% endif %}
typedef {{ "float" if whole_sums else "double" }} score_t;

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
static const {{ table.type }} {{ table.name }}[{{ table.values.size }}] = {
    {{ table.lines() | join("\n    ") }}
};
{% if table.avx2_only %}
#endif
{% endif %}

{% endfor %}
{% include "features.c" %}

{% include "answers.c" %}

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
        write_answers({{ scores }}, 1, out);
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
