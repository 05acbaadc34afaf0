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
{% if "N_NUMBERS" in part or "N_LOOKUPS" in part and "lookup_key" not in part or layout.exponentiates or "gap_low" in part or "category_count" in part %}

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
{% if not layout.network %}

/* Integers that are in the same order as the floats with these bits. Thresholds are compared as
 * these, since -ffast-math makes the processor read the floats next to 0 as 0. */
static inline int32_t ordered(uint32_t bits)
{
    const int32_t size = (int32_t)(bits & 0x7fffffffu);
    return bits >> 31 ? -size : size;
}
{% if "category_count" in part %}

/* Return a category's code, or `count` for any other number. */
static inline uint32_t find_code(uint32_t categorical, float value, uint32_t count)
{
{% if "category_keys" in part %}
    if (first_key[categorical]) {
        const float *keys = category_keys + (first_key[categorical] - 1);
        uint32_t code = 0;
        for (uint32_t n = count; n > 1; n -= n / 2)
            code += keys[code + n / 2] <= value ? n / 2 : 0;
        return keys[code] == value ? code : count;
    }
{% else %}
    (void)categorical;
{% endif %}
    return value {{ "> -1.0f" if c.TRUNCATES else ">= 0.0f" }} && value < (float)count ? (uint32_t)(int32_t)value : count;
}

static inline uint32_t read_category(uint32_t categorical, uint32_t bits)
{
    const uint32_t count = category_count[categorical];
    const uint32_t code = is_missing(bits) ? count + 1 : find_code(categorical, as_float(bits), count);
    const float number = (float)code;
{% if "category_sets" in part %}
    if (first_bit[categorical]) {
        const uint32_t at = first_bit[categorical] - 1u + code;
        return (category_sets[at / 8] >> at % 8 & 1u) * 0x3f800000u; /* 0.0f or 1.0f */
    }
{% endif %}
    return code < count ? bits_at(&number) : 0x7fc00000u; /* NaN */
}
{% endif %}

/* Return the bits of the float that the splits on a feature compare. Any scaling, imputing and
 * encoding of the model's Pipeline is already inside their thresholds and tables. */
static inline uint32_t read_feature(const float *row, uint32_t feature)
{
{% if "feature_input" not in part %}
    return bits_at(row + feature);
{% else %}
    uint32_t bits = bits_at(row + feature_input[feature]);
{% if "gap_low" in part %}
    if ({{ "feature >= N_PLAIN && " if c.N_PLAIN }}!is_missing(bits)) {
        const uint32_t gap = feature - N_PLAIN;
        if (as_float(bits) >= gap_low[gap] && as_float(bits) <= gap_high[gap])
            bits = gap_stand_in[gap];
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
