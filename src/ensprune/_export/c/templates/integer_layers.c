{% set total = "int64_t" if c.WIDE else "int32_t" %}
{% macro field(name) %}{{ layout.read("layer->" ~ name, part.table("layers").values.dtype[name]) }}{% endmacro %}
/* Fill `values` with the inputs, and then with each layer's units. The shifts keep every sum in
 * range, whatever the row. */
static void sum_row(const float *row, sum_t *values)
{
    const struct layers_entry *layer = layers;
    const int8_t *weight = weights;
    const sum_t *inputs = values; /* those of the present layer */
    size_t n_inputs = N_INPUTS;
    read_inputs(row, values);
    /* One loop over the units of all the layers takes less code than two. */
    for (size_t unit = 0; unit < N_UNITS; unit++) {
        {{ total }} sum = {{ at("biases", "unit") }} * (({{ total }})1 << {{ field("bias_shift") }});
        size_t i = 0;
        do
            sum += ({{ total }}){{ layout.read("weight[i]", part.table("weights").values.dtype) }} * inputs[i];
        while (++i < n_inputs);
        weight += n_inputs;
{% if c.N_UNITS > c.N_SCORES %}
        if (sum < 0 && unit < N_UNITS - N_SCORES)
            sum = 0;
{% endif %}
        values[N_INPUTS + unit] = (sum_t)(sum >> {{ field("shift") }});
{% if c.N_UNITS > c.N_SCORES %}
        if (values + N_INPUTS + unit + 1 == inputs + n_inputs + {{ field("n_units") }}) {
            inputs += n_inputs;
            n_inputs = {{ field("n_units") }};
            layer++;
        }
{% endif %}
    }
}
