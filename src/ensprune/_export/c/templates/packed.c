{# On an AVR, each further byte of a number costs an instruction. #}
typedef {{ "uint16_t" if avr and not c.LONG_STREAM else "uint32_t" }} place_t; /* of a bit in the stream, or a count of nodes */
typedef {{ "uint16_t" if avr and not c.LONG_FIELDS else "uint32_t" }} field_t;

/* Read a field of the stream, lowest bit first. */
#define READ_BITS(at, count) read_masked(at, (field_t)(((field_t)1 << (count)) - 1))
static field_t read_masked(place_t at, field_t mask)
{
    const uint8_t *bytes = stream + at / 8;
{% if avr and c.SHORT_FIELDS %}
    /* The processor shifts by one place at a time, so a loop would take twice as long. */
#ifdef __AVR__
    uint16_t word = pgm_read_word(bytes);
#else
    uint16_t word = (uint16_t)(bytes[0] | bytes[1] << 8);
#endif
    if (at & 4)
        word >>= 4;
    if (at & 2)
        word >>= 2;
    if (at & 1)
        word >>= 1;
    return word & mask;
{% else %}
{% if avr %}
#ifdef __AVR__
    const uint32_t word = pgm_read_dword(bytes);
#else
{% endif %}
    const uint32_t word = bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16
                          | (uint32_t)bytes[3] << 24;
{% if avr %}
#endif
{% endif %}
    return (field_t)(word >> at % 8) & mask;
{% endif %}
}

{% set entry = at("stream", "test") if c.TEST_BITS == 8 else "READ_BITS((place_t)test * TEST_BITS, TEST_BITS)" %}
static {{ apart or "inline " }}int goes_right(const float *row, field_t split)
{
{% if c.SIDE_IN_TEST %}
    /* A split is the number of a test. A test is a feature, above a bit for the side of NaN. */
    const field_t test = split;
    const field_t entry = {{ entry }};
    const uint32_t value = read_feature(row, entry / 2);
{% else %}
    /* A split is the number of a test, above a bit for the side of NaN. A test is a feature. */
    const field_t test = split / 2;
    const uint32_t value = read_feature(row, {{ entry }});
{% endif %}
    uint32_t threshold = (uint32_t){{ at("threshold_upper", "test") }} << 16;
{% if c.N_LONG %}
    if (test < N_LONG)
        threshold |= {{ at("threshold_lower", "test") }};
{% endif %}
    return is_missing(value) ? (int)({{ "entry" if c.SIDE_IN_TEST else "split" }} % 2) : ordered(value) > (int32_t)threshold;
}

/* A tree is its number of splits, the bits of each leaf value, and the score that it adds to.
{% if c.SCANS %}
 * Then come, each in preorder: a bit for every node, which is 1 at a split; the splits; the leaves. */
{% else %}
 * Then come, each in preorder: how many splits lie left of every split; the splits; the leaves. */
{% endif %}
static void sum_row(const float *row, sum_t *sums)
{
    place_t at = FIRST_TREE;
    start_sums(sums);
    for (place_t tree = 0; tree < N_TREES; tree++) {
        const place_t n_splits = READ_BITS(at, COUNT_BITS);
        const place_t value_bits = READ_BITS(at + COUNT_BITS, WIDTH_BITS);
        const place_t score = {{ "READ_BITS(at + COUNT_BITS + WIDTH_BITS, SCORE_BITS)" if c.SCORE_BITS else 0 }};
        const place_t shape = at + COUNT_BITS + WIDTH_BITS + SCORE_BITS;
        const place_t splits = shape + {{ "2 * n_splits + 1" if c.SCANS else "n_splits * COUNT_BITS" }};
        const place_t leaves = splits + n_splits * SPLIT_BITS;
        place_t split = 0; /* how many splits and leaves lie before the present node */
        place_t leaf = 0;
{% if c.SCANS %}
        place_t to_skip = 0; /* subtrees that the row has turned away from */
{% if avr %}
        uint8_t ahead = 0;   /* the next bits of the shape, under a 1 that marks their end */
{% endif %}
        for (;;) {
            const place_t node = shape + split + leaf;
{% if avr %}
            if (ahead <= 1)
                ahead = (uint8_t)READ_BITS(node, 7) | 0x80;
            const uint8_t is_split = ahead & 1;
            ahead >>= 1;
            if (is_split) {
{% else %}
            if (stream[node / 8] >> node % 8 & 1) {
{% endif %}
                if (to_skip || goes_right(row, READ_BITS(splits + split * SPLIT_BITS, SPLIT_BITS)))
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
        for (place_t below = n_splits; below > 0; split++) {
            const place_t on_left = READ_BITS(shape + split * COUNT_BITS, COUNT_BITS);
            if (goes_right(row, READ_BITS(splits + split * SPLIT_BITS, SPLIT_BITS))) {
                split += on_left;
                leaf += on_left + 1;
                below -= on_left + 1;
            } else {
                below = on_left;
            }
        }
{% endif %}
        for (place_t k = 0; k < WIDTH; k++) {
            const uint32_t steps = READ_BITS(leaves + (leaf * WIDTH + k) * value_bits, value_bits);
            sums[score + k] += (sum_t)(steps << STEP_SHIFT);
        }
        at = leaves + (n_splits + 1) * WIDTH * value_bits;
    }
}
