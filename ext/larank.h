/* The loops of larank.pyx. Features are whole numbers of 1 / UNIT, two to an integer. A tile has COLUMNS boxes
 * side by side. Its last row, and the last entry of a vector, is the squared length. */

#ifdef FIRST_PASS
enum { PAIR_COUNT = 96, COLUMNS = 32, ROWS = 4 }; /* The sums of ROWS vectors stay in registers. */
enum { UNIT = 2048 }; /* A dot product of features within ±1.6 then fits 32 bits. */
#endif

/* Makes a tile of the first COLUMNS boxes of `features`. */
LOOP(round_tile)(const float *features, ptrdiff_t stride, int32_t *tile) {
    for (int i = 0; i < COLUMNS; i += LANES) {
        ints squares = {0};
        for (ptrdiff_t k = 0; k < PAIR_COUNT; k++) {
            const float *low = features + 2 * k * stride + i;
            const ints pairs = INTS(tile + k * COLUMNS + i) = PAIRS(AT(low) * UNIT, AT(low + stride) * UNIT);
            ADD_DOT(squares, pairs, pairs);
        }
        INTS(tile + PAIR_COUNT * COLUMNS + i) = squares;
    }
}

/* values (count, COLUMNS) = the kernel of each vector with each box: exp(-gamma |a - b|²), or <a, b> if gamma is
 * 0. `count` is a multiple of ROWS. */
LOOP(kernel_values)(const int32_t *vectors, ptrdiff_t count, const int32_t *tile, float gamma, float *values) {
    for (ptrdiff_t top = 0; top < count; top += ROWS, vectors += ROWS * (PAIR_COUNT + 1))
        for (int start = 0; start < COLUMNS; start += 2 * LANES) {
            ints sums[2 * ROWS] = {0};
            vec x[2 * ROWS];
#define EACH_SUM EACH(i, 2 * ROWS * LANES)
#define OWN(k) (vectors[i / 2 * (PAIR_COUNT + 1) + (k)] + (ints){0})
#define SQUARES (FLOATS(OWN(PAIR_COUNT)) + FLOATS(INTS(tile + PAIR_COUNT * COLUMNS + start + i % 2 * LANES)))
            UNROLLED for (ptrdiff_t k = 0; k < PAIR_COUNT; k++) {
                ints left = INTS(tile + k * COLUMNS + start), right = INTS(tile + k * COLUMNS + start + LANES);
                HOLD(left);
                HOLD(right);
                for (int i = 0; i < 2 * ROWS; i += 2)
                    ADD_DOT(sums[i], OWN(k), left), ADD_DOT(sums[i + 1], OWN(k), right);
            }
            EACH_SUM x[i] = FLOATS(sums[i]) * (1.0f / UNIT / UNIT);
            if (gamma > 0) {
                /* The last bit of exp() differs between C libraries. So a series gives e^(x / 256) - 1, and eight
                 * squarings the rest. */
                EACH_SUM x[i] = 2.0f * x[i] - SQUARES * (1.0f / UNIT / UNIT);
                EACH_SUM x[i] = MAX(gamma * x[i], SPLAT(-30.0f)) * (1.0f / 256);
                EACH_SUM x[i] += x[i] * x[i] * (1.0f / 2 + x[i] * (1.0f / 6 + x[i] * (1.0f / 24)));
                for (int n = 0; n < 8; n++) EACH_SUM x[i] *= 2.0f + x[i];
                EACH_SUM x[i] += 1.0f;
            }
            EACH_SUM AT(values + (top + i / 2) * COLUMNS + start + i % 2 * LANES) = x[i];
        }
}

/* Each box's sum of betas times kernel values. */
LOOP(weigh)(const double *betas, ptrdiff_t count, const float *values, float *out) {
    vec sums[COLUMNS / LANES] = {0};
    for (ptrdiff_t r = 0; r < count; r++, values += COLUMNS)
        EACH(i, COLUMNS) sums[i] += (float)betas[r] * AT(values + i * LANES);
    EACH(i, COLUMNS) AT(out + i * LANES) = sums[i];
}

#define LOW(pairs) FLOATS((((pairs) & 0xffff) ^ 0x8000) - 0x8000)
#define HIGH(pairs) FLOATS((pairs) >> 16)

/* The sum of betas times vectors: the first features of the pairs, then the second. */
LOOP(sum_vectors)(const double *betas, ptrdiff_t count, const int32_t *vectors, float *filter) {
    memset(filter, 0, 2 * PAIR_COUNT * sizeof(float));
    for (ptrdiff_t r = 0; r < count; r++, vectors += PAIR_COUNT + 1) {
        const float beta = (float)betas[r] / UNIT / UNIT;
        for (int k = 0; k < PAIR_COUNT; k += LANES) {
            AT(filter + k) += beta * LOW(INTS(vectors + k));
            AT(filter + PAIR_COUNT + k) += beta * HIGH(INTS(vectors + k));
        }
    }
}

/* Each box's product with such a filter. */
LOOP(apply_filter)(const float *filter, const int32_t *tile, float *out) {
    vec sums[COLUMNS / LANES] = {0};
    for (int k = 0; k < PAIR_COUNT; k++, tile += COLUMNS)
        EACH(i, COLUMNS) sums[i] += filter[k] * LOW(INTS(tile + i * LANES)) +
                                    filter[PAIR_COUNT + k] * HIGH(INTS(tile + i * LANES));
    EACH(i, COLUMNS) AT(out + i * LANES) = sums[i];
}
