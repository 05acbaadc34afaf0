{% if layout.exponentiates %}
/* A power of two, times a series for what is left. The exponent is held between -87 and 87. */
static inline float exponential(float exponent)
{
    /* Done on the bits, this needs no branch, so loops around it can be vectorised. */
    const uint32_t bits = bits_at(&exponent);
    const uint32_t size = bits & 0x7fffffffu;
    const float x = as_float((bits ^ size) | (size < 0x42ae0000u ? size : 0x42ae0000u));
    const int32_t biased = (int32_t)(x * 1.44269504f + 127.5f);
    const float rest = x - (float)(biased - 127) * 0.693147181f;
{% if layout.kind == "small" %}
    float series = 1.0f;
    for (int term = 7; term > 0; term--)
        series = 1.0f + series * rest / (float)term;
{% else %}
    const float square = rest * rest;
    const float tail = (1 / 24.0f + rest * (1 / 120.0f)) + square * (1 / 720.0f);
    const float series = (1.0f + rest) + square * ((0.5f + rest * (1 / 6.0f)) + square * tail);
{% endif %}
    return series * as_float((uint32_t)biased << 23);
}

{% endif %}
