{% if program.link not in ("vote", "logistic") and (not task.threshold or layout.soft_answers and program.link == "softmax") %}
static inline int best_class(const sum_t *sums)
{
    int best = 0;
    for (int k = 1; k < N_SCORES; k++)
        best = sums[k] > sums[best] ? k : best;
    return best;
}

{% endif %}
static inline int choose_class(const sum_t *sums)
{
{% if task.threshold %}
{% set positive = task.threshold.positive %}
    /* At CUTOFF, class {{ positive }} has a probability of {{ "%.4g" | format(task.threshold.level) }}. */
{% if c.N_SCORES == 1 %}
    const sum_t lead = {{ "sums[0]" if positive else "-sums[0]" }};
{% else %}
    const sum_t lead = sums[{{ positive }}]{{ " - sums[%d]" % (1 - positive) if program.link == "softmax" }};
{% endif %}
    return lead >= CUTOFF ? {{ positive }} : {{ 1 - positive }};
{% elif program.link in ("vote", "logistic") %}
    return sums[0] > 0;
{% else %}
    return best_class(sums);
{% endif %}
}
