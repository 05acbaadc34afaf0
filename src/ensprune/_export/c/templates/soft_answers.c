{% set link = program.link %}
{% set score = "pack(sum, UNIT_EXPONENT)" if "UNIT_EXPONENT" in c else "multiply(pack(sum, 0), UNIT)" %}
{% macro clip(least, most) %}
{% for end, beyond in ((least, "<"), (most, ">")) if end in part %}
    if (ordered(value) {{ beyond }} ordered({{ end }}))
        value = {{ end }};
{% endfor %}
{% endmacro %}
{% if task.regression %}
/* From a row's sum to the bits of its value. */
static uint32_t value_of(sum_t sum)
{
    uint32_t value = add({{ score }}, OFFSET);
{% if link != "identity" %}
    value = {{ "exponential" if link == "exp" else "sigmoid" }}(value);
{% endif %}
{{ clip("LEAST", "MOST") }}{% if curve %}
    /* Undo the transform of the target. */
    value = multiply(add(value, TARGET_CENTRE ^ 0x80000000u), TARGET_RATE);
{% if curve.shape != "line" %}
    value = {{ "exponential(value)" if curve.shape == "exp" else "multiply(value, value)" }};
{% endif %}
    value = add(multiply(value, TARGET_SCALE), TARGET_SHIFT);
{{ clip("TARGET_LEAST", "TARGET_MOST") }}{% endif %}
    return value;
}

static inline void write_answers(const sum_t *sums, float *out)
{
    put_bits(out, value_of(sums[0]));
}
{% elif link == "sigmoid" %}
static inline void write_answers(const sum_t *sums, float *out)
{
    for (int k = 0; k < N_ANSWERS; k++) {
        const sum_t sum = sums[k];
        put_bits(out + k, sigmoid({{ score }}));
    }
}
{% elif link == "logistic" %}
static inline void write_answers(const sum_t *sums, float *out)
{
    const uint8_t likelier = sums[0] > 0;
    const uint32_t gap = (uint32_t)(likelier ? sums[0] : -sums[0]);
    int32_t other = 0;
    if (gap <= MOST_GAP) {
        const uint32_t odds = (uint32_t)decay(times(GAP_FACTOR, gap << GAP_SHIFT));
        other = over(odds, odds + 0x40000000u);
    }
    put_bits(out + 1 - likelier, pack(other, -30));
    put_bits(out + likelier, pack(0x40000000 - other, -30));
}
{% else %}
/* Each class gets a share, as an integer. Its probability is its part of their total. */
static inline void write_answers(const sum_t *sums, float *out)
{
    uint32_t total = 1;
{% if link == "softmax" %}
    const sum_t best = sums[best_class(sums)];
{% endif %}
    for (int k = 0; k < N_ANSWERS; k++) {
{% if link == "vote" %}
        const sum_t votes = WHOLE_VOTE + ((k ? sums[0] : -sums[0]) >> SHARE_SHIFT);
        const uint32_t share = votes > 0 ? (uint32_t)votes : 0;
{% elif link == "mean" %}
        const uint32_t share = sums[k] > 0 ? (uint32_t)sums[k] >> SHARE_SHIFT : 0;
{% else %}
        const uint32_t gap = (uint32_t)(best - sums[k]);
        uint32_t share = 0;
        if (gap <= MOST_GAP)
            share = (uint32_t)decay(times(GAP_FACTOR, gap << GAP_SHIFT)) >> SHARE_SHIFT;
{% endif %}
        put_bits(out + k, share);
        total += share;
    }
    for (int k = 0; k < N_ANSWERS; k++)
        put_bits(out + k, pack(over(bits_at(out + k), total), -30));
}
{% endif %}
