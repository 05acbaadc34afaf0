/* Inputs travel as their bits, so that -ffast-math cannot remove a test for NaN. */
static inline uint32_t bits_at(const float *value)
{
    uint32_t bits;
#ifdef __GNUC__
    __builtin_memcpy(&bits, value, sizeof bits);
#else
    for (size_t i = 0; i < sizeof bits; i++)
        ((unsigned char *)&bits)[i] = ((const unsigned char *)value)[i];
#endif
    return bits;
}
{% if layout.soft_answers or layout.platform.takes_integers %}

static inline void put_bits(float *value, uint32_t bits)
{
#ifdef __GNUC__
    __builtin_memcpy(value, &bits, sizeof bits);
#else
    for (size_t i = 0; i < sizeof bits; i++)
        ((unsigned char *)value)[i] = ((const unsigned char *)&bits)[i];
#endif
}
{% endif %}
{% set reads_floats = "N_NUMBERS" in part or "N_LOOKUPS" in part and "lookup_key" not in part or "category_count" in part %}
{% if reads_floats and not layout.soft_inputs or layout.exponentiates and not layout.soft_answers %}

static inline float as_float(uint32_t bits)
{
    float value;
#ifdef __GNUC__
    __builtin_memcpy(&value, &bits, sizeof value);
#else
    for (size_t i = 0; i < sizeof value; i++)
        ((unsigned char *)&value)[i] = ((const unsigned char *)&bits)[i];
#endif
    return value;
}
{% endif %}
{% if not layout.network or "fill" in part or "FILL" in part or "N_MATCHES" in part or "N_LOOKUPS" in part %}

static inline int is_missing(uint32_t bits)
{
    return (bits << 1) > 0xff000000u;
}
{% endif %}
{% if layout.soft_functions %}

{% filter trim %}{% include "soft_floats.c" %}{% endfilter %}

{% endif %}
{% if not layout.network or layout.soft_answers and ("LEAST" in part or "MOST" in part) %}

/* Integers that are in the same order as the floats with these bits. Thresholds are compared as
 * these, since -ffast-math makes the processor read the floats next to 0 as 0. */
static inline int32_t ordered(uint32_t bits)
{
    const int32_t size = (int32_t)(bits & 0x7fffffffu);
    return bits >> 31 ? -size : size;
}
{% endif %}
{% if not layout.network %}
{% if "category_count" in part %}

/* Return a category's code, or `count` for any other number. */
static inline uint32_t find_code(size_t categorical, uint32_t bits, uint32_t count)
{
    const int32_t key = ordered(bits);
{% if "category_keys" in part %}
    const size_t first = {{ at("first_key", "categorical") }};
    if (first) {
        size_t found = first - 1;
        for (size_t n = count; n > 1; n -= n / 2)
            found += {{ at("category_keys", "found + n / 2") }} <= key ? n / 2 : 0;
        return {{ at("category_keys", "found") }} == key ? (uint32_t)(found - (first - 1)) : count;
    }
{% else %}
    (void)categorical;
{% endif %}
    if (key {{ "<= -0x3f800000" if c.TRUNCATES else "< 0" }} || key >= 0x4b800000) /* {{ "-1 or less" if c.TRUNCATES else "under 0" }}, or 2^24 or more */
        return count;
    const uint32_t code = (uint32_t){{ "to_int(bits)" if layout.soft_inputs else "(int32_t)as_float(bits)" }};
    return code < count ? code : count;
}

static inline uint32_t read_category(size_t categorical, uint32_t bits)
{
    const uint32_t count = {{ at("category_count", "categorical") }};
    const uint32_t code = is_missing(bits) ? count + 1 : find_code(categorical, bits, count);
{% if "category_sets" in part %}
    const uint32_t first = {{ at("first_bit", "categorical") }};
    if (first) {
        const uint32_t bit = first - 1 + code;
        return {{ at("category_sets", "bit / 8") }} >> bit % 8 & 1u ? 0x3f800000u : 0; /* 1.0f or 0.0f */
    }
{% endif %}
{% if layout.soft_inputs %}
    return code < count ? pack((int32_t)code, 0) : 0x7fc00000u; /* NaN */
{% else %}
    const float number = (float)code;
    return code < count ? bits_at(&number) : 0x7fc00000u; /* NaN */
{% endif %}
}
{% endif %}

/* Return the bits of the float that the splits on a feature compare. Any scaling, imputing and
 * encoding of the model's Pipeline is already inside their thresholds and tables. */
static inline uint32_t read_feature(const float *row, size_t feature)
{
{% if "feature_input" not in part %}
    return bits_at(row + feature);
{% else %}
    uint32_t bits = bits_at(row + {{ at("feature_input", "feature") }});
{% if "gap_low" in part %}
    if ({{ "feature >= N_PLAIN && " if c.N_PLAIN }}!is_missing(bits)) {
        const size_t gap = feature - N_PLAIN;
        if (ordered(bits) >= {{ at("gap_low", "gap") }} && ordered(bits) <= {{ at("gap_high", "gap") }})
            bits = {{ at("gap_stand_in", "gap") }};
    }
{% endif %}
{% if c.get("FIRST_CATEGORICAL") %}
    if (feature >= FIRST_CATEGORICAL)
        bits = read_category(feature - FIRST_CATEGORICAL, bits);
{% elif "category_count" in part %}
    bits = read_category(feature, bits);
{% endif %}
    return bits;
{% endif %}
}
{% endif %}
