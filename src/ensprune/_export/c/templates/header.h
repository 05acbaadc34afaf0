/* {{ name }}: {{ program.description }}, written by ensprune {{ version }} in its {{ layout.kind }} layout.
{% if note %}
 * {{ note | wordwrap(95, wrapstring="\n * ") }}
{% endif %}
 *
 * This is C99 and C++. It needs no heap and no libm, and changes no global, so threads and
 * interrupt handlers may call it at once.
{% if layout.kind == "fast" %}
 * Compile it with -O3, and with -march=native or -mavx2 where the processor allows.
{% else %}
 * Compile it with -Os. On {{ layout.platform.device.title }} it then links to at most {{ layout.flash_bytes }} bytes of flash.
{% endif %}
 *
 * A row holds these columns, in this order. Pass NaN for a missing value.
{% if program.inputs.categories %}
 * For text, pass the code that is listed here and has a constant below, or -1 for any other text.
{% endif %}
{% set read = program.read %}
{% set unread = range(program.inputs.count) | reject("in", read) | list %}
{% for j in range(program.inputs.count) if program.inputs.names or program.inputs.categories %}
 *   [{{ j }}] {{ program.inputs.names[j] | quoted if program.inputs.names else "unnamed" }}{{ "" if j in read else " (never read)" }}
{% for category in program.inputs.categories.get(j, ()) %}
 *       {{ loop.index0 }} = {{ category | quoted }}
{% endfor %}
{% else %}
 *   [0] to [{{ program.inputs.count - 1 }}]: unnamed numbers, as the model was trained on them
{% endfor %}
{% if unread %}
 * {{ ("These inputs are never read, and may hold anything: " ~ unread | join(", ") ~ ".") | wordwrap(95, wrapstring="\n * ") }}
{% endif %}
{% if not task.regression %}
 *
 * The classes:
{% for label in task.classes %}
 *   [{{ loop.index0 }}] {{ label | quoted }}
{% endfor %}
{% endif %}
 */
#ifndef ENSPRUNE_{{ name }}_H
#define ENSPRUNE_{{ name }}_H

#include <stddef.h>
{% if layout.platform.takes_integers %}
#include <stdint.h>
{% endif %}

#define {{ NAME }}_N_FEATURES {{ program.inputs.count }}
#define {{ NAME }}_N_OUTPUTS {{ task.n_classes or task.n_outputs }}
/* The most stack that a call takes, when it is compiled with optimisation. */
#define {{ NAME }}_STACK_BYTES {{ layout.stack_bytes }}
{% if not task.regression %}
/* To name a class: static const char *const names[] = {{ NAME }}_CLASS_NAMES; */
#define {{ NAME }}_CLASS_NAMES {{ "{" }}{{ task.classes | list | map("quoted") | join(", ") }}}
{% endif %}
{% for j, names in constants.items() if names %}

/* The codes of column {{ j }}. */
{% for constant in names %}
#define {{ NAME }}_{{ constant }} {{ loop.index0 }}
{% endfor %}
{% endfor %}

#ifdef __cplusplus
extern "C" {
#endif

{% if program.ending.outputs %}
/* Read n_rows rows, one after another, and write {{ NAME }}_N_OUTPUTS {{ "probabilities, of each output's second class," if program.ending.outputs[0].classes else "values" }} for each. */
{% elif task.regression %}
/* Read n_rows rows, one after another, and write a value for each. */
{% else %}
/* Read n_rows rows, one after another, and write {{ NAME }}_N_OUTPUTS probabilities for each. */
{% endif %}
void {{ name }}_predict(const float *rows, size_t n_rows, float *out);
{% if not task.regression %}

{% if task.threshold %}
/* Return the index of one row's class: {{ task.threshold.positive }} if that has a probability of at least {{ "%.4g" | format(task.threshold.level) }}. */
{% else %}
/* Return the index of one row's most probable class. A tie goes to the first. */
{% endif %}
int {{ name }}_classify(const float *row);
{% endif %}
{% if layout.platform.takes_integers %}

{% set purely = ", with no floating point" if layout.kind == "small" else "" %}
{% if task.regression %}
{% set scale = layout.integer_scale %}
/* Return the value of one row of integers, times {{ NAME }}_INT_SCALE{{ purely }}.
 * A value that is too large for that gives 2147483647, with its sign. */
#define {{ NAME }}_INT_SCALE {{ scale | int if 1 <= scale <= 1e9 else scale }}
int32_t {{ name }}_predict_int(const int32_t *row);
{% else %}
/* The same for a row of integers{{ purely }}. */
int {{ name }}_classify_int(const int32_t *row);
{% endif %}
{% endif %}

#ifdef __cplusplus
}
#endif

#endif
