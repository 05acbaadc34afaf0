{% set soft = layout.soft_answers %}
{% macro number(value) %}{{ value | single | bits if soft else value | single | literal }}{% endmacro %}
{% if not soft %}
{% include "exponential.c" %}
{% endif %}
/* From the sums of a row to its {{ "probabilities of each output's second class" if program.ending.outputs[0].classes else "values" }}. */
static inline void write_answers(const sum_t *sums, {{ "size_t n_rows, " if not soft }}float *out)
{
    {{ "" if soft else "for (; n_rows > 0; n_rows--, sums += STRIDE, out += N_SCORES) " }}{
        {{ "uint32_t" if soft else "float" }} value;
{% for output in program.ending.outputs %}
{% set k = loop.index0 %}
{% if soft %}
        value = add(multiply(pack(sums[{{ k }}], 0), UNIT), OFFSET_{{ k }});
{% else %}
        value = (float)(OFFSET_{{ k }} + (score_t)sums[{{ k }}] * UNIT);
{% endif %}
{% for operation, operand in output.operations %}
{% set beyond = {"at least": "<", "at most": ">"}.get(operation) %}
{% set other = "value" if operation == "square" else number(operand) %}
{% if beyond %}
        if ({{ "ordered(value) %s ordered(%s)" % (beyond, other) if soft else "value %s %s" % (beyond, other) }})
            value = {{ other }};
{% elif operation == "exp" %}
        value = exponential(value);
{% elif operation == "sigmoid" %}
        value = {{ "sigmoid(value)" if soft else "1.0f / (1.0f + exponential(-value))" }};
{% elif soft %}
        value = {{ "add" if operation == "add" else "multiply" }}(value, {{ other }});
{% else %}
        value {{ "+" if operation == "add" else "*" }}= {{ other }};
{% endif %}
{% endfor %}
        {{ "put_bits(out + %d, value)" % k if soft else "out[%d] = value" % k }};
{% endfor %}
{% if program.ending.sorts %}
        /* Quantiles must not cross. */
        for (int rank = 1; rank < N_SCORES; rank++) {
            for (int k = rank; k > 0 && ordered(bits_at(out + k - 1)) > ordered(bits_at(out + k)); k--) {
                const float lower = out[k];
                out[k] = out[k - 1];
                out[k - 1] = lower;
            }
        }
{% endif %}
    }
}
