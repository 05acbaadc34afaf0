{% set total = "int64_t" if c.WIDE else "int32_t" %}
/* The shifts keep every sum in range, whatever the row. */
static void sum_row(const float *row, sum_t *sums)
{
    sum_t values[N_INPUTS + N_HIDDEN]; /* the inputs, and then each hidden layer's units */
    const sum_t *inputs = values;
    const int8_t *weight = weights;
    const int16_t *bias = biases;
    size_t n_inputs = N_INPUTS;
    read_inputs(row, values);
    sum_t *unit = values + N_INPUTS;
    for (const struct layers_entry *layer = layers; layer < layers + N_LAYERS; layer++) {
        const int last = layer == layers + N_LAYERS - 1;
        if (last)
            unit = sums;
        for (size_t left = layer->n_units; left > 0; left--) {
            {{ total }} sum = *bias++ * (({{ total }})1 << layer->bias_shift);
            for (size_t i = 0; i < n_inputs; i++)
                sum += ({{ total }})*weight++ * inputs[i];
            *unit++ = sum < 0 && !last ? 0 : (sum_t)(sum >> layer->shift);
        }
        inputs += n_inputs;
        n_inputs = layer->n_units;
    }
}
