/* Read up to 24 bits of the stream, lowest first. */
static uint32_t read_bits(uint32_t at, uint32_t count)
{
    const uint8_t *bytes = stream + at / 8;
    const uint32_t word = bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16
                          | (uint32_t)bytes[3] << 24;
    return word >> at % 8 & (((uint32_t)1 << count) - 1);
}

static inline int goes_right(const float *row, uint32_t split)
{
{% if c.SIDE_IN_TEST %}
    /* A split is the number of a test. A test is a feature, above a bit for the side of NaN. */
    const uint32_t test = split;
    const uint32_t entry = read_bits(test * TEST_BITS, TEST_BITS);
    const uint32_t value = read_feature(row, entry / 2);
{% else %}
    /* A split is the number of a test, above a bit for the side of NaN. A test is a feature. */
    const uint32_t test = split / 2;
    const uint32_t value = read_feature(row, read_bits(test * TEST_BITS, TEST_BITS));
{% endif %}
    uint32_t threshold = (uint32_t)threshold_upper[test] << 16;
{% if c.N_LONG %}
    if (test < N_LONG)
        threshold |= threshold_lower[test];
{% endif %}
    return is_missing(value) ? (int)({{ "entry" if c.SIDE_IN_TEST else "split" }} % 2) : ordered(value) > ordered(threshold);
}

/* A tree is its number of splits, the bits of each leaf value, and the score that it adds to.
{% if c.SCANS %}
 * Then come, each in preorder: a bit for every node, which is 1 at a split; the splits; the leaves. */
{% else %}
 * Then come, each in preorder: how many splits lie left of every split; the splits; the leaves. */
{% endif %}
static void sum_row(const float *row, sum_t *sums)
{
    uint32_t at = FIRST_TREE;
    start_sums(sums);
    for (uint32_t tree = 0; tree < N_TREES; tree++) {
        const uint32_t n_splits = read_bits(at, COUNT_BITS);
        const uint32_t value_bits = read_bits(at + COUNT_BITS, WIDTH_BITS);
        const uint32_t score = {{ "read_bits(at + COUNT_BITS + WIDTH_BITS, SCORE_BITS)" if c.SCORE_BITS else 0 }};
        const uint32_t shape = at + COUNT_BITS + WIDTH_BITS + SCORE_BITS;
        const uint32_t splits = shape + {{ "2 * n_splits + 1" if c.SCANS else "n_splits * COUNT_BITS" }};
        const uint32_t leaves = splits + n_splits * SPLIT_BITS;
        uint32_t split = 0; /* how many splits and leaves lie before the present node */
        uint32_t leaf = 0;
{% if c.SCANS %}
        uint32_t to_skip = 0; /* subtrees that the row has turned away from */
        for (;;) {
            const uint32_t node = shape + split + leaf;
            if (stream[node / 8] >> node % 8 & 1) {
                if (to_skip || goes_right(row, read_bits(splits + split * SPLIT_BITS, SPLIT_BITS)))
                    to_skip++;
                split++;
            } else if (to_skip) {
                to_skip--;
                leaf++;
            } else {
                break;
            }
        }
{% else %}
        for (uint32_t below = n_splits; below > 0; split++) {
            const uint32_t on_left = read_bits(shape + split * COUNT_BITS, COUNT_BITS);
            if (goes_right(row, read_bits(splits + split * SPLIT_BITS, SPLIT_BITS))) {
                split += on_left;
                leaf += on_left + 1;
                below -= on_left + 1;
            } else {
                below = on_left;
            }
        }
{% endif %}
        for (uint32_t k = 0; k < WIDTH; k++) {
            const uint32_t steps = read_bits(leaves + (leaf * WIDTH + k) * value_bits, value_bits);
            sums[score + k] += (sum_t)(steps << STEP_SHIFT);
        }
        at = leaves + (n_splits + 1) * WIDTH * value_bits;
    }
}
