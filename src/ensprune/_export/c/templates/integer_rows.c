{{ "int32_t %s_predict_int" % name if task.regression else "int %s_classify_int" % name }}(const int32_t *row)
{
    /* Spell each integer as the nearest float, which is what the thresholds and tables hold. */
    float cells[N_COLUMNS];
    float *cell = cells;
    do
        put_bits(cell, pack(*row++, 0));
    while (++cell != cells + N_COLUMNS);
{% if not task.regression %}
    return {{ name }}_classify(cells);
{% else %}
    {{ name }}_predict(cells, 1, cells);
{% if layout.soft_answers %}
    return to_int(multiply(bits_at(cells), INT_SCALE));
{% else %}
    const float value = cells[0] * INT_SCALE;
    return value >= 2147483648.0f ? 0x7fffffff : value <= -2147483648.0f ? -0x7fffffff : (int32_t)value;
{% endif %}
{% endif %}
}
