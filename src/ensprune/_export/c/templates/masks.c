/* Unrolling turns the tables that steer these loops into constants. */
#if (defined(__clang__) || (defined(__GNUC__) && __GNUC__ >= 8)) && !defined(__OPTIMIZE_SIZE__)
#define UNROLLED _Pragma("GCC unroll 64")
#define RARELY(condition) __builtin_expect(condition, 0)
#else
#define UNROLLED
#define RARELY(condition) (condition)
#endif

static inline unsigned lowest_bit(uint64_t word)
{
#ifdef __GNUC__
    return (unsigned)__builtin_ctzll(word);
#else
    unsigned place = 0;
    while (!(word >> place & 1))
        place++;
    return place;
#endif
}

/* Count the thresholds of a feature that a value exceeds. */
static inline size_t rank_of(int32_t value, uint32_t feature)
{
    size_t rank = 0;
    for (size_t at = first_edge[feature]; at < first_edge[feature + 1]; at += 8) {
        const int32_t *edge = edges + at;
#if defined(__AVX2__) && defined(__GNUC__)
        const __m256i limits = _mm256_loadu_si256((const __m256i *)(const void *)edge);
        const __m256i above = _mm256_cmpgt_epi32(_mm256_set1_epi32(value), limits);
        rank += (size_t)__builtin_popcount((unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(above)));
#else
        unsigned count = 0;
        for (int i = 0; i < 8; i++)
            count += value > edge[i];
        rank += count;
#endif
    }
    return rank;
}

/* Each leaf is a bit. A feature's rank rules some of them out, and once all features have done so,
 * one leaf of each tree remains. This follows QuickScorer (Lucchese et al., 2015). */
static void sum_row(const float *row, sum_t *sums)
{
    uint64_t possible[N_WORDS];
#ifdef __AVX2__
    __m256i vectors[N_WORDS / 4];
    for (int v = 0; v < N_WORDS / 4; v++)
        vectors[v] = _mm256_set1_epi32(-1);
#else
    memset(possible, 0xff, sizeof possible);
#endif
    UNROLLED
    for (uint32_t feature = 0; feature < N_USED; feature++) {
        const uint32_t bits = read_feature(row, feature);
        const size_t rank = RARELY(is_missing(bits)) ? 0 : 1 + rank_of(ordered(bits), feature);
        const uint64_t *mask = masks + first_mask[feature] + rank * N_WORDS;
#ifdef __AVX2__
        for (int v = 0; v < N_WORDS / 4; v++)
            vectors[v] = _mm256_and_si256(vectors[v], _mm256_loadu_si256((const __m256i *)mask + v));
#else
        for (int w = 0; w < N_WORDS; w++)
            possible[w] &= mask[w];
#endif
    }
#ifdef __AVX2__
    for (int v = 0; v < N_WORDS / 4; v++)
        _mm256_storeu_si256((__m256i *)possible + v, vectors[v]);
#endif
    start_sums(sums);
    UNROLLED
    for (size_t group = 0; group < STRIDE / WIDTH; group++) {
        sum_t total[WIDTH];
        memcpy(total, sums + group, sizeof total);
        UNROLLED
        for (size_t w = first_word[group]; w < first_word[group + 1]; w++) {
            uint64_t word = possible[w];
{% if "word_trees" in part %}
            for (int tree = 0; tree < word_trees[w]; tree++) {
{% else %}
            while (word) {
{% endif %}
                add_leaf(total, 64 * w + lowest_bit(word));
                word &= word - 1;
            }
        }
        memcpy(sums + group, total, sizeof total);
    }
}
