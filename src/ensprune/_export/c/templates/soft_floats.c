{% set uses = layout.soft_functions %}
{% set computes = "add" in uses or "multiply" in uses %}
/* Floats are worked on as their bits, by integer instructions. That takes far less flash than the
 * compiler's routines, since it leaves out NaN, and takes the floats below 1e-38 for 0. */

{% if "pack" in uses %}
/* Return the float that is nearest to number * 2^exponent. */
static uint32_t pack(int32_t number, int exponent)
{
    const uint8_t sign = (uint8_t)((uint32_t)number >> 24) & 0x80;
    uint32_t size = (uint32_t)number;
    if (sign)
        size = 0u - size;
    if (size == 0)
        return 0;
{% if avr and layout.platform.takes_integers %}
    for (; size < 0x1000000u; exponent -= 8) /* Whole bytes move quickly. */
        size <<= 8;
{% endif %}
    for (exponent += 157; size < 0x80000000u; exponent--)
        size <<= 1;
{% if computes %}
    if (exponent < 0)
        return 0;
    exponent = exponent > 253 ? 253 : exponent;
{% endif %}
    const uint8_t rest = (uint8_t)size;
    size >>= 8;
    if ((uint8_t)(rest | ((uint8_t)size & 1)) > 0x80) /* A tie goes to the even one. */
        size++;
    return size + ((uint32_t)(uint16_t)((unsigned)sign << 8 | (unsigned)exponent << 7) << 16);
}

{% endif %}
{% if computes or "to_int" in uses %}
static inline uint8_t exponent_of(uint32_t bits)
{
    return (uint8_t)((uint16_t)(bits >> 16) >> 7);
}

{% endif %}
{% if "to_int" in uses %}
/* Cut off a float's fraction. One that is too large gives the largest integer of its sign. */
static int32_t to_int(uint32_t bits)
{
    const int shift = 158 - exponent_of(bits);
    const uint32_t size = shift < 1 ? 0x7fffffffu : shift > 31 ? 0 : (bits << 8 | 0x80000000u) >> shift;
    return bits >> 31 ? -(int32_t)size : (int32_t)size;
}

{% endif %}
{% if "times" in uses %}
/* Return number * fraction / 2^32, made odd if it is not whole. The number has at most 30 bits. */
static {{ apart }}int32_t times(int32_t number, uint32_t fraction)
{
    int32_t product = 0;
    for (uint8_t left = 32; left > 0; left--, fraction >>= 1) {
        if (fraction & 1)
            product += number;
        const uint8_t odd = (uint8_t)product & 1;
        product >>= 1;
        if (odd)
            product |= 1;
    }
    return product;
}

{% endif %}
{% if "over" in uses %}
/* Return 2^30 * part / total. */
static int32_t over(uint32_t part, uint32_t total)
{
    int32_t quotient = 0;
    for (uint8_t left = 31; left > 0; left--, part <<= 1) {
        quotient <<= 1;
        if (part >= total) {
            part -= total;
            quotient |= 1;
        }
    }
    return quotient;
}

{% endif %}
{% if "decay" in uses %}
/* Return 2^30 * exp(-x), given 2^20 * x: a series for a 1024th of x, squared ten times. */
static int32_t decay(int32_t x)
{
    int32_t power = 0x3fffffff - x + times(x, (uint32_t)x << 1);
    for (uint8_t left = 10; left > 0; left--)
        power = times(power, (uint32_t)power << 2);
    return power;
}

{% endif %}
{% if computes %}
/* A float is this, times 2^(its exponent - 156). */
static int32_t mantissa_of(uint32_t bits)
{
    const int32_t size = exponent_of(bits) ? (int32_t)((bits << 8 | 0x80000000u) >> 2) : 0;
    return bits >> 31 ? -size : size;
}

{% endif %}
{% if "add" in uses %}
static uint32_t add(uint32_t a, uint32_t b)
{
    const uint32_t larger = exponent_of(a) < exponent_of(b) ? b : a;
    const uint32_t other = a ^ b ^ larger;
    int32_t part = mantissa_of(other);
    for (int gap = exponent_of(larger) - exponent_of(other); gap > 0 && part; gap--)
        part = part >> 1 | (part & 1);
    return pack(mantissa_of(larger) + part, exponent_of(larger) - 156);
}

{% endif %}
{% if "multiply" in uses %}
static uint32_t multiply(uint32_t a, uint32_t b)
{
    const int32_t product = times(mantissa_of(a ^ (b & 0x80000000u)), b << 8 | 0x80000000u);
    return pack(product, exponent_of(a) + exponent_of(b) - 282);
}

{% endif %}
{% if "exponential" in uses %}
/* A power of two, times the decay of what is left. The exponent is held between -87 and 87. */
static uint32_t exponential(uint32_t bits)
{
    if ((bits & 0x7fffffffu) > 0x42ae0000u)
        bits = (bits & 0x80000000u) | 0x42ae0000u;
    const int32_t halvings = -to_int(multiply(bits, 0x4b38aa3bu)); /* times 2^23 / log(2) */
    const int32_t rest = times(halvings & 0x7fffff, 0x162e42ffu);  /* times log(2) / 8 */
    return pack(decay(rest), -(int)(halvings >> 23) - 30);
}

{% endif %}
{% if "sigmoid" in uses %}
static uint32_t sigmoid(uint32_t bits)
{
    const uint32_t total = add(exponential(bits ^ 0x80000000u), 0x3f800000u);
    return pack(over(0x20000000u, (uint32_t)mantissa_of(total)), 97 - exponent_of(total));
}

{% endif %}
