/* Key 0 is below every limit, which holds a row at its leaf. Then each feature has two keys: one
 * for the splits that send NaN left, and one for those that send it right. */
#define N_KEYS (2 * N_USED + 1)

static inline void read_keys(const float *row, int32_t *keys)
{
    keys[0] = INT32_MIN;
    for (uint32_t feature = 0; feature < N_USED; feature++) {
        const uint32_t bits = read_feature(row, feature);
        keys[2 * feature + 1] = is_missing(bits) ? INT32_MIN : ordered(bits);
        keys[2 * feature + 2] = is_missing(bits) ? INT32_MAX : ordered(bits);
    }
}

static inline size_t step(size_t at, const int32_t *keys)
{
    return (size_t)nodes[at].left + (keys[nodes[at].key] > nodes[at].limit);
}

/* Take eight walks down to their leaves in step, so that the processor overlaps their loads.
 * Each walk's keys lie `stride` after the last one's. */
static inline void descend(size_t *at, const int32_t *keys, size_t stride)
{
    size_t before;
    size_t after = 0;
    do { /* A child comes after its parent, so the total rises until all have arrived. */
        before = after;
{% for j in range(8) %}
        at[{{ j }}] = step(at[{{ j }}], keys + {{ j }} * stride);
{% endfor %}
        after = at[0] + at[1] + at[2] + at[3] + at[4] + at[5] + at[6] + at[7];
    } while (after != before);
}

static void sum_row(const float *row, sum_t *sums)
{
    int32_t keys[N_KEYS];
    read_keys(row, keys);
    start_sums(sums);
    for (size_t tree = 0; tree < N_ROOTS; tree += 8) {
        size_t at[8];
        for (size_t j = 0; j < 8; j++)
            at[j] = roots[tree + j].node;
        descend(at, keys, 0);
        for (size_t j = 0; j < 8; j++)
            add_leaf(sums{{ " + roots[tree + j].score" if c.STRIDE > c.WIDTH }}, (size_t)nodes[at[j]].limit);
    }
}
{% if c.WALK_ROWS %}

/* All rows meet one tree before the next, while it is in the cache. n_rows is a multiple of 8. */
static void predict_block(const float *rows, size_t n_rows, float *out)
{
    int32_t keys[WALK_ROWS * N_KEYS];
    sum_t sums[WALK_ROWS * STRIDE];
    for (size_t r = 0; r < n_rows; r++) {
        read_keys(rows + r * N_COLUMNS, keys + r * N_KEYS);
        start_sums(sums + r * STRIDE);
    }
    for (size_t tree = 0; tree < N_ROOTS; tree++) {
        for (size_t r = 0; r < n_rows; r += 8) {
            size_t at[8];
            for (size_t j = 0; j < 8; j++)
                at[j] = roots[tree].node;
            descend(at, keys + r * N_KEYS, N_KEYS);
            for (size_t j = 0; j < 8; j++)
                add_leaf(sums + (r + j) * STRIDE + roots[tree].score, (size_t)nodes[at[j]].limit);
        }
    }
    write_answers(sums, n_rows, out);
}
{% endif %}
