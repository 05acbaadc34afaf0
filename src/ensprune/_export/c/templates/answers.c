{% set link = program.link %}
{% macro clip(least, most) %}
{% for end, beyond in ((least, "<"), (most, ">")) if end in part %}
    for (size_t r = 0; r < n_rows; r++)
        out[r] = out[r] {{ beyond }} {{ end }} ? {{ end }} : out[r];
{% endfor %}
{% endmacro %}
{% include "exponential.c" %}
{% if layout.decays %}
/* The exponential of minus a score that is not negative: a series for a 256th of it, squared eight
 * times. That takes a third of the code of a more exact one, and errs far less than 8-bit weights. */
static inline float decay(sum_t sum)
{
    const float part = (float)sum * (UNIT / 256);
    float power = 1.0f / (1.0f + part * (1.0f + 0.5f * part));
    for (int left = 8; left > 0; left--)
        power *= power;
    return power;
}

{% endif %}
/* The link: from the sums of some rows to their {{ "values" if task.regression else "probabilities" }}. */
static inline void apply_link(const sum_t *sums, size_t n_rows, float *out)
{
{% if link == "identity" %}
    for (size_t r = 0; r < n_rows; r++)
        out[r] = (float)(OFFSET + (score_t)sums[r] * UNIT);
{% elif link == "exp" %}
    for (size_t r = 0; r < n_rows; r++)
        out[r] = exponential((float)(OFFSET + (score_t)sums[r] * UNIT));
{% elif link == "sigmoid" %}
    for (size_t i = 0; i < n_rows * N_SCORES; i++) {
        const score_t sum = (score_t)sums[i / N_SCORES * STRIDE + i % N_SCORES];
        const float score = (float)({{ "OFFSET + " if task.regression }}sum * UNIT);
        out[i] = 1.0f / (1.0f + exponential(-score));
    }
{% elif link == "vote" %}
    for (size_t r = 0; r < n_rows; r++) {
        /* The sum is the second class's probability less the first's. */
        const float lead = (float)((score_t)sums[r] * UNIT);
        const float second = lead < -1.0f ? 0.0f : lead > 1.0f ? 1.0f : 0.5f + 0.5f * lead;
        out[2 * r] = 1.0f - second;
        out[2 * r + 1] = second;
    }
{% elif link == "logistic" and layout.decays %}
    for (size_t r = 0; r < n_rows; r++) {
        const float odds = decay(sums[r] < 0 ? -sums[r] : sums[r]); /* of the less likely class */
        const float likelier = 1.0f / (1.0f + odds);
        out[2 * r + (sums[r] >= 0)] = likelier;
        out[2 * r + (sums[r] < 0)] = odds * likelier;
    }
{% elif layout.decays %}
    for (size_t r = 0; r < n_rows; r++, sums += STRIDE, out += N_SCORES) {
        sum_t best = sums[0];
        float total = 0.0f;
        for (int k = 1; k < N_SCORES; k++)
            best = sums[k] > best ? sums[k] : best;
        for (int k = 0; k < N_SCORES; k++) {
            out[k] = decay(best - sums[k]);
            total += out[k];
        }
        for (int k = 0; k < N_SCORES; k++)
            out[k] /= total;
    }
{% elif link == "logistic" %}
    for (size_t r = 0; r < n_rows; r++) {
        const float odds = exponential((float)((score_t)sums[r] * UNIT));
        out[2 * r] = 1.0f / (1.0f + odds);
        out[2 * r + 1] = odds / (1.0f + odds);
    }
{% elif link == "mean" and layout.kind == "fast" and whole_sums %}
    /* These add up to 1 already, but for rounding. */
    const sum_t one = (sum_t)(1 / UNIT);
    for (size_t r = 0; r < n_rows; r++) {
        for (int k = 0; k < N_SCORES; k++) {
            const sum_t sum = sums[r * STRIDE + k];
            out[r * N_SCORES + k] = (float)(sum < one ? sum : one) * UNIT;
        }
    }
{% else %}
    for (size_t r = 0; r < n_rows; r++) {
        const sum_t *own = sums + r * STRIDE;
{% if link == "softmax" %}
        sum_t best = own[0];
        for (int k = 1; k < N_SCORES; k++)
            best = own[k] > best ? own[k] : best;
        for (int k = 0; k < N_SCORES; k++)
            out[r * N_SCORES + k] = (float)((score_t)(own[k] - best) * UNIT);
{% else %}
        for (int k = 0; k < N_SCORES; k++)
            out[r * N_SCORES + k] = (float)(own[k] > 0 ? own[k] : 0);
{% endif %}
    }
{% if link == "softmax" %}
    for (size_t i = 0; i < n_rows * N_SCORES; i++)
        out[i] = exponential(out[i]);
{% endif %}
    for (size_t r = 0; r < n_rows; r++) {
        float total = 1e-30f;
        for (int k = 0; k < N_SCORES; k++)
            total += out[r * N_SCORES + k];
        for (int k = 0; k < N_SCORES; k++)
            out[r * N_SCORES + k] /= total;
    }
{% endif %}
}

{# Whatever follows the link belongs here, in soft_answers.c and decision.c, and in Ending. #}
static inline void write_answers(const sum_t *sums, size_t n_rows, float *out)
{
    apply_link(sums, n_rows, out);
{{ clip("LEAST", "MOST") }}{% if curve %}
    /* Undo the transform of the target. */
    for (size_t r = 0; r < n_rows; r++) {
        const float x = TARGET_RATE * (out[r] - (TARGET_CENTRE));
{% if curve.shape == "exp" %}
        out[r] = TARGET_SHIFT + TARGET_SCALE * exponential(x);
{% else %}
        out[r] = TARGET_SHIFT + TARGET_SCALE * x{{ " * x" if curve.shape == "square" }};
{% endif %}
    }
{{ clip("TARGET_LEAST", "TARGET_MOST") }}{% endif %}
}
