{% set network = program.body %}
{% if network.layers | length > 1 %}
static inline float activate(float sum)
{
    return {{ "sum > 0.0f ? sum : 0.0f" if network.activation == "relu" else "1.0f - 2.0f / (exponential(2.0f * sum) + 1.0f)" }};
}

{% endif %}
/* Every loop has a fixed length, and none needs its sums reordered to be vectorised. */
static void sum_row(const float *row, sum_t *sums)
{
    float values_0[N_INPUTS];
    read_inputs(row, values_0);
{% for layer in network.layers %}
{% set n_inputs, n_units = layer.weights.shape %}
{% set depth = loop.index0 %}
{% set inputs, units = "values_%d" % depth, "values_%d" % loop.index %}

    float {{ units }}[{{ n_units }}];
{% if n_units >= c.LANES %}
    memcpy({{ units }}, biases_{{ depth }}, sizeof {{ units }});
    for (size_t i = 0; i < {{ n_inputs }}; i++) {
        for (size_t j = 0; j < {{ n_units }}; j++)
            {{ units }}[j] += {{ inputs }}[i] * weights_{{ depth }}[i * {{ n_units }} + j];
    }
{% else %}
{% set in_lanes = n_inputs // c.LANES * c.LANES %}
    for (size_t j = 0; j < {{ n_units }}; j++) {
        const float *weights = weights_{{ depth }} + j * {{ n_inputs }};
        float sum = biases_{{ depth }}[j];
{% if in_lanes %}
        float lanes[LANES] = {0};
        for (size_t i = 0; i < {{ in_lanes }}; i += LANES) {
            for (size_t k = 0; k < LANES; k++)
                lanes[k] += {{ inputs }}[i + k] * weights[i + k];
        }
        for (size_t k = 0; k < LANES / 2; k++)
            sum += lanes[k] + lanes[k + LANES / 2];
{% endif %}
{% if in_lanes < n_inputs %}
        for (size_t i = {{ in_lanes }}; i < {{ n_inputs }}; i++)
            sum += {{ inputs }}[i] * weights[i];
{% endif %}
        {{ units }}[j] = sum;
    }
{% endif %}
{% if loop.last %}
    memcpy(sums, {{ units }}, sizeof {{ units }});
{% else %}
    for (size_t j = 0; j < {{ n_units }}; j++)
        {{ units }}[j] = activate({{ units }}[j]);
{% endif %}
{% endfor %}
}
