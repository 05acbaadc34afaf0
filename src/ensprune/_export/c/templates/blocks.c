{% set transposes = c.N_PLAIN and program.inputs.count >= 4 %}
/* A block of rows is answered in three passes, each of which has a plain version and one for AVX2.
 * 1. Each feature becomes a byte a row: -128, plus the number of thresholds that it exceeds. NaN is
 *    -128 in one copy, for the splits that send it left, and 127 in another.
 * 2. Each split is tried on all rows, which leaves each row's leaf as a byte.
 * 3. Those leaves' values are added up. */
#ifdef __AVX2__
#define LOAD(address) _mm256_loadu_si256((const __m256i *)(const void *)(address))
#define STORE(address, vector) _mm256_storeu_si256((__m256i *)(void *)(address), vector)
#define LOAD_HALF(address) _mm_loadu_si128((const __m128i *)(const void *)(address))

/* Narrow 32 integers to bytes, in the same order. */
static inline __m256i narrowed(const __m256i *v)
{
    const __m256i low = _mm256_packs_epi32(v[0], v[1]);
    const __m256i high = _mm256_packs_epi32(v[2], v[3]);
    const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    return _mm256_permutevar8x32_epi32(_mm256_packs_epi16(low, high), order);
}
{% if transposes %}

/* Copy four neighbouring columns of the rows, each to an array of its own. */
static inline void read_columns(const float *first, size_t n_rows, uint32_t (*columns)[BLOCK])
{
    for (size_t r = 0; r < n_rows; r += 8) {
        const float *cells = first + r * N_COLUMNS;
        __m256i v[4];
        for (int i = 0; i < 4; i++) {
            const __m256i low = _mm256_castsi128_si256(LOAD_HALF(cells + i * N_COLUMNS));
            v[i] = _mm256_inserti128_si256(low, LOAD_HALF(cells + (i + 4) * N_COLUMNS), 1);
        }
        const __m256i a = _mm256_unpacklo_epi32(v[0], v[1]);
        const __m256i b = _mm256_unpacklo_epi32(v[2], v[3]);
        const __m256i c = _mm256_unpackhi_epi32(v[0], v[1]);
        const __m256i d = _mm256_unpackhi_epi32(v[2], v[3]);
        STORE(columns[0] + r, _mm256_unpacklo_epi64(a, b));
        STORE(columns[1] + r, _mm256_unpackhi_epi64(a, b));
        STORE(columns[2] + r, _mm256_unpacklo_epi64(c, d));
        STORE(columns[3] + r, _mm256_unpackhi_epi64(c, d));
    }
}
{% endif %}
#endif

static inline void rank_column(const uint32_t *column, const int32_t *edge, size_t n_edges,
                               int8_t *missing_low, int8_t *missing_high)
{
#ifdef __AVX2__
    for (int r = 0; r < BLOCK; r += 32) {
        __m256i values[4];
        __m256i missing[4];
        __m256i counts[4];
        for (int v = 0; v < 4; v++) {
            const __m256i bits = LOAD(column + r + 8 * v);
            const __m256i size = _mm256_and_si256(bits, _mm256_set1_epi32(0x7fffffff));
            values[v] = _mm256_sign_epi32(size, bits); /* as ordered() gives */
            missing[v] = _mm256_cmpgt_epi32(size, _mm256_set1_epi32(0x7f800000));
            counts[v] = _mm256_set1_epi32(-128);
        }
        const __m256i absent = narrowed(missing);
        for (size_t e = 0; e < n_edges; e++) {
            const __m256i threshold = _mm256_set1_epi32(edge[e]);
            for (int v = 0; v < 4; v++)
                counts[v] = _mm256_sub_epi32(counts[v], _mm256_cmpgt_epi32(values[v], threshold));
        }
        const __m256i rank = _mm256_blendv_epi8(narrowed(counts), _mm256_set1_epi8(-128), absent);
        STORE(missing_low + r, rank);
        STORE(missing_high + r, _mm256_xor_si256(rank, absent));
    }
#else
    for (int r = 0; r < BLOCK; r += 16) {
        int32_t values[16];
        int32_t ranks[16];
        for (int i = 0; i < 16; i++) {
            values[i] = is_missing(column[r + i]) ? INT32_MIN : ordered(column[r + i]);
            ranks[i] = -128;
        }
        for (size_t e = 0; e < n_edges; e++)
            for (int i = 0; i < 16; i++)
                ranks[i] += values[i] > edge[e];
        for (int i = 0; i < 16; i++) {
            missing_low[r + i] = (int8_t)ranks[i];
            missing_high[r + i] = (int8_t)(is_missing(column[r + i]) ? 127 : ranks[i]);
        }
    }
#endif
}

/* The next block's rows, if there are that many, are fetched into the cache meanwhile. */
static inline void rank_block(const float *rows, size_t n_rows, int8_t (*ranks)[BLOCK])
{
    const size_t count = n_rows < BLOCK ? n_rows : BLOCK;
    uint32_t column[BLOCK] = {0};
{% if transposes %}
#ifdef __AVX2__
    uint32_t window[4][BLOCK] = {{ '{{0}}' }};
    size_t window_end = 0;
#endif
{% endif %}
    for (size_t i = 0; i < N_RANKINGS; i++) {
        const uint32_t feature = rankings[i].feature;
        const uint32_t *values = column;
{% if transposes %}
#ifdef __AVX2__
        if (feature < N_PLAIN) { /* These come in the order of their columns. */
            const size_t input = feature_input[feature];
            if (input >= window_end) {
                window_end = input + 4 < N_COLUMNS ? input + 4 : N_COLUMNS;
                read_columns(rows + window_end - 4, count, window);
            }
            values = window[input + 4 - window_end];
        }
#endif
{% endif %}
{% if program.inputs.count <= 4 * c.N_USED %}
#ifdef __GNUC__
        if (n_rows >= 2 * BLOCK) {
            const size_t share = BLOCK * N_COLUMNS / N_RANKINGS;
            for (size_t at = 0; at < share; at += 16)
                __builtin_prefetch(rows + BLOCK * N_COLUMNS + i * share + at, 0, 2);
        }
#endif
{% endif %}
        if (values == column)
            for (size_t r = 0; r < count; r++)
                column[r] = read_feature(rows + r * N_COLUMNS, feature);
        rank_column(values, edges + rankings[i].first_edge, rankings[i].n_edges, ranks[2 * i],
                    ranks[2 * i + 1]);
    }
}

/* A row's byte is the leftmost leaf below the node that it has reached. Splits come in preorder, so
 * the rows that are at one are just those whose byte is its own leftmost leaf. */
static inline void find_leaves(size_t tree, int8_t (*ranks)[BLOCK], uint8_t *leaves)
{
    const struct splits_entry *split = splits + trees[tree].first_split;
    const struct splits_entry *end = split + trees[tree].n_splits;
#ifdef __AVX2__
    __m256i at[BLOCK / 32];
    for (int v = 0; v < BLOCK / 32; v++)
        at[v] = _mm256_setzero_si256();
    for (; split < end; split++) {
        const __m256i limit = _mm256_set1_epi8(split->limit);
        const __m256i left = _mm256_set1_epi8((char)split->left);
        const __m256i jump = _mm256_set1_epi8((char)split->jump);
        for (int v = 0; v < BLOCK / 32; v++) {
            const __m256i above = _mm256_cmpgt_epi8(LOAD(ranks[split->ranks] + 32 * v), limit);
            const __m256i here = _mm256_cmpeq_epi8(at[v], left);
            at[v] = _mm256_add_epi8(at[v], _mm256_and_si256(here, _mm256_and_si256(above, jump)));
        }
    }
    for (int v = 0; v < BLOCK / 32; v++)
        STORE(leaves + 32 * v, at[v]);
#else
    uint8_t at[BLOCK] = {0};
    for (; split < end; split++) {
        const int8_t *rank = ranks[split->ranks];
        for (int r = 0; r < BLOCK; r++) {
            const int turns = (at[r] == split->left) & (rank[r] > split->limit);
            at[r] = (uint8_t)(at[r] + (-turns & split->jump));
        }
    }
    memcpy(leaves, at, BLOCK);
#endif
}

{% if c.WIDTH == 1 %}
{% if "leaf_bytes" in part %}
#ifdef __AVX2__
/* Look up each of a value's four bytes for 32 rows at once, among 16 leaves at a time. */
static inline void add_leaves(const uint8_t *table, size_t n_tables, const uint8_t *leaves,
                              sum_t *totals)
{
    const __m256i order = _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7); /* which unpacking undoes */
    for (int r = 0; r < BLOCK; r += 32) {
        __m256i leaf = _mm256_permutevar8x32_epi32(LOAD(leaves + r), order);
        __m256i bytes[4];
        for (int b = 0; b < 4; b++)
            bytes[b] = _mm256_setzero_si256();
        for (size_t t = 0; t < n_tables; t++) {
            /* A leaf beyond these 16 gets its top bit set, and so looks up zero. */
            const __m256i place = _mm256_adds_epu8(leaf, _mm256_set1_epi8(0x70));
            for (size_t b = 0; b < 4; b++) {
                const __m256i known = _mm256_broadcastsi128_si256(LOAD_HALF(table + 64 * t + 16 * b));
                bytes[b] = _mm256_or_si256(bytes[b], _mm256_shuffle_epi8(known, place));
            }
            leaf = _mm256_sub_epi8(leaf, _mm256_set1_epi8(16));
        }
        const __m256i a = _mm256_unpacklo_epi8(bytes[0], bytes[1]);
        const __m256i b = _mm256_unpacklo_epi8(bytes[2], bytes[3]);
        const __m256i c = _mm256_unpackhi_epi8(bytes[0], bytes[1]);
        const __m256i d = _mm256_unpackhi_epi8(bytes[2], bytes[3]);
        sum_t *total = totals + r;
        STORE(total, _mm256_add_epi32(LOAD(total), _mm256_unpacklo_epi16(a, b)));
        STORE(total + 8, _mm256_add_epi32(LOAD(total + 8), _mm256_unpackhi_epi16(a, b)));
        STORE(total + 16, _mm256_add_epi32(LOAD(total + 16), _mm256_unpacklo_epi16(c, d)));
        STORE(total + 24, _mm256_add_epi32(LOAD(total + 24), _mm256_unpackhi_epi16(c, d)));
    }
}
#endif

{% endif %}
static inline void add_trees(int8_t (*ranks)[BLOCK], sum_t *sums)
{
{% if "leaf_bytes" in part %}
#ifdef __AVX2__
    const uint8_t *table = leaf_bytes;
#endif
{% endif %}
    for (size_t score = 0; score < N_SCORES; score++) {
        sum_t totals[BLOCK] = {0};
        for (size_t tree = first_tree[score]; tree < first_tree[score + 1]; tree++) {
            uint8_t leaves[BLOCK];
            find_leaves(tree, ranks, leaves);
{% if "leaf_bytes" in part %}
#ifdef __AVX2__
            add_leaves(table, trees[tree].n_splits / 16u + 1, leaves, totals);
            table += 64 * (trees[tree].n_splits / 16u + 1);
#else
{% endif %}
            for (int r = 0; r < BLOCK; r++)
                add_leaf(totals + r, (size_t)trees[tree].first_leaf + leaves[r]);
{% if "leaf_bytes" in part %}
#endif
{% endif %}
        }
        for (size_t r = 0; r < BLOCK; r++)
            sums[r * STRIDE + score] += totals[r];
    }
}
{% else %}
/* A row's sums stay in registers for eight trees at a time. */
static inline void add_trees(int8_t (*ranks)[BLOCK], sum_t *sums)
{
    for (size_t tree = first_tree[0]; tree < first_tree[1]; tree += 8) {
        uint8_t leaves[8][BLOCK];
        size_t first_leaf[8];
        for (size_t j = 0; j < 8; j++) {
            if (tree + j < first_tree[1]) {
                find_leaves(tree + j, ranks, leaves[j]);
                first_leaf[j] = trees[tree + j].first_leaf;
            } else {
                memset(leaves[j], 0, BLOCK);
                first_leaf[j] = NO_LEAF;
            }
        }
        for (size_t r = 0; r < BLOCK; r++)
            for (size_t j = 0; j < 8; j++)
                add_leaf(sums + r * STRIDE, first_leaf[j] + leaves[j][r]);
    }
}
{% endif %}

/* Answer the first BLOCK rows, or all if there are fewer. n_rows is a multiple of 8. */
#ifdef __GNUC__
__attribute__((noinline)) /* so that a call for one row does not set up these arrays */
#endif
static void predict_block(const float *rows, size_t n_rows, float *out)
{
    int8_t ranks[2 * N_RANKINGS][BLOCK];
    sum_t sums[BLOCK * STRIDE];
    rank_block(rows, n_rows, ranks);
    for (size_t r = 0; r < BLOCK; r++)
        start_sums(sums + r * STRIDE);
    add_trees(ranks, sums);
    write_answers(sums, n_rows < BLOCK ? n_rows : BLOCK, out);
}
