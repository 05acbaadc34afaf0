{# A table of floats holds their bits, or the upper 16, or is one constant. #}
{% macro bits(table, index="i") -%}
{% if table | upper in c %}(uint32_t){{ table | upper }}
{%- elif part.table(table).values.itemsize == 2 %}(uint32_t){{ at(table, index) }} << 16
{%- else %}{{ at(table, index) }}{% endif %}
{%- endmacro %}
{% macro cell(kind) -%}
row + {{ at(kind ~ "_column", "i") if kind ~ "_column" in part else "FIRST_" ~ kind | upper ~ " + i" }}
{%- endmacro %}
{% set marked = "mark" in part or "MARK" in part %}
{% set only_flags = c.get("MATCH_KEY") == 0x7fc00000 %}
{% if "N_MATCHES" in part and not only_flags or "lookup_key" in part or marked %}
/* Return the bits of a float, which are the same for every NaN, and for both zeros. */
static inline uint32_t key_at(const float *value)
{
    const uint32_t bits = bits_at(value);
    return is_missing(bits) ? 0x7fc00000u : bits << 1 ? bits : 0;
}

{% endif %}
/* Turn a row into the network's inputs. This is all that is left of the model's Pipeline. */
static inline void read_inputs(const float *row, sum_t *inputs)
{
{% if "N_NUMBERS" in part %}
    for (size_t i = 0; i < N_NUMBERS; i++) {
        const float *cell = {{ cell("number") }};
{% if layout.soft_inputs %}
        uint32_t bits = multiply(add(bits_at(cell), ({{ bits("centre") }}) ^ 0x80000000u), {{ bits("scale") }});
{% else %}
        const float scaled = (*cell - as_float({{ bits("centre") }})) * as_float({{ bits("scale") }});
        uint32_t bits = bits_at(&scaled);
{% endif %}
{% if "limit" in part or "LIMIT" in part %}
        const uint32_t most = {{ bits("limit") }};
        bits = (bits & 0x7fffffffu) > most ? (bits & 0x80000000u) | most : bits;
{% endif %}
{% if "fill" in part or "FILL" in part %}
        const uint32_t filled = {{ bits("fill") }};
        bits = is_missing(bits_at(cell)){{ " || key_at(cell) == (%s)" % bits("mark") if marked }} ? filled : bits;
{% endif %}
        *inputs++ = {{ "to_int(bits)" if layout.soft_inputs else "(sum_t)as_float(bits)" }};
    }
{% endif %}
{% if only_flags %}
    for (size_t i = 0; i < N_MATCHES; i++)
        *inputs++ = is_missing(bits_at({{ cell("match") }})) ? ONE : 0;
{% elif "N_MATCHES" in part %}
    for (size_t i = 0; i < N_MATCHES; i++)
        *inputs++ = key_at({{ cell("match") }}) == ({{ bits("match_key") }}) ? ONE : 0;
{% endif %}
{% if "N_LOOKUPS" in part %}
    for (size_t i = 0, first = 0; i < N_LOOKUPS; i++) {
        const size_t count = {{ at("n_keys", "i") }};
{% if "lookup_key" in part %}
        const uint32_t key = key_at({{ cell("lookup") }});
        size_t code = 0;
        for (size_t n = count; n > 1; n -= n / 2)
            code += ({{ bits("lookup_key", "first + code + n / 2") }}) <= key ? n / 2 : 0;
        code = ({{ bits("lookup_key", "first + code") }}) == key ? code : count;
{% else %}
        /* The categories are 0, 1, 2 and so on. */
        const uint32_t bits = bits_at({{ cell("lookup") }});
        size_t code = count;
        if (is_missing(bits)) {
            code = count - 1;
{% if layout.soft_inputs %}
        } else {
            const int32_t whole = to_int(bits);
            if ((uint32_t)whole < count - 1 && pack(whole, 0) << 1 == bits << 1)
                code = (size_t)whole;
{% else %}
        } else {
            const float value = as_float(bits);
            if (value >= 0.0f && value < (float)(count - 1) && (float)(uint32_t)value == value)
                code = (uint32_t)value;
{% endif %}
        }
{% endif %}
        *inputs++ = {{ at("entries", "first + i + code") }}{{ " * ((sum_t)1 << LOOKUP_SHIFT)" if "LOOKUP_SHIFT" in part }};
        first += count;
    }
{% endif %}
}
