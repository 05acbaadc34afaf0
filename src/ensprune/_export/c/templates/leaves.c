static inline void add_leaf(sum_t *sums, size_t leaf)
{
    const sum_t *values = leaf_values + leaf * WIDTH;
{% if c.WIDTH > 1 and whole_sums %}
#ifdef __AVX2__
    for (int k = 0; k < WIDTH; k += 8) {
        const __m256i before = _mm256_loadu_si256((const __m256i *)(sums + k));
        const __m256i added = _mm256_loadu_si256((const __m256i *)(values + k));
        _mm256_storeu_si256((__m256i *)(sums + k), _mm256_add_epi32(before, added));
    }
#else
    for (int k = 0; k < WIDTH; k++)
        sums[k] += values[k];
#endif
{% else %}
    for (int k = 0; k < WIDTH; k++)
        sums[k] += values[k];
{% endif %}
}
