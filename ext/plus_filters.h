/* The loops of plus_filters.pyx. The width of the vectors changes no sum: scores are sums of integers, and
 * float sums are kept in TOTALS separate totals. */

#ifdef FIRST_PASS
enum { TOTALS = 32 };
enum { BLOCK = 5, PIECE = 32 }; /* BLOCK windows are scored at once. PIECE channels fill the widest vector. */
#endif

/* Rounds the weights to integers so small that no sum over features within +-512 overflows.
 * `*unit` is the weight that 1 stands for. */
LOOP(quantise)(const float *weights, int count, int16_t *__restrict out, float *unit) {
    int32_t bits = 0; /* Positive floats are ordered as their bits are, and this maximum vectorises. */
    for (int i = 0; i < count; i++) {
        int32_t magnitude;
        memcpy(&magnitude, weights + i, 4);
        magnitude &= 0x7fffffff;
        bits = magnitude > bits ? magnitude : bits;
    }
    float largest;
    memcpy(&largest, &bits, 4);
    if (!(largest > 1e-30f && largest < 1e30f)) {
        memset(out, 0, sizeof(int16_t) * count);
        *unit = 0;
        return;
    }
    const float limit = (float)(count < 256 ? 16383 : (1 << 22) / count - 1), scale = limit / largest;
    for (int i = 0; i < count; i++) out[i] = (int16_t)(weights[i] * scale + copysignf(0.5f, weights[i]));
    *unit = largest / limit;
}

/* Sets direction = cost * (truth - rival) - share, for windows of `rows` runs of `span` features that lie
 * `pitch` apart. Gives direction . weights and direction . direction as `totals`. */
LOOP(aim)(const int16_t *truth, const int16_t *rival, int rows, int span, int pitch, float cost,
          const float *share, const float *weights, float *__restrict direction, double *totals) {
    float along[TOTALS] = {0}, length[TOTALS] = {0};
    for (ptrdiff_t row = 0; row < rows; row++)
        for (ptrdiff_t start = 0; start < span; start += TOTALS)
            for (ptrdiff_t lane = 0; lane < TOTALS; lane++) {
                const ptrdiff_t i = row * span + start + lane, j = row * pitch + start + lane;
                const float d = cost * (float)(truth[j] - rival[j]) - share[i];
                direction[i] = d;
                along[lane] += d * weights[i];
                length[lane] += d * d;
            }
    totals[0] = totals[1] = 0;
    for (int lane = 0; lane < TOTALS; lane++) {
        totals[0] += along[lane];
        totals[1] += length[lane];
    }
}

/* Takes a step along the direction. */
LOOP(advance)(const float *direction, float step, float prior, int count, float *share, float *weights) {
    for (int i = 0; i < count; i++) {
        const float change = step * direction[i];
        share[i] += change;
        weights[i] += change * prior;
    }
}

/* The sums of BLOCK windows side by side, which share the loads of the weights. */
HELPER(score_block)(const int16_t *cells, ptrdiff_t pitch, ptrdiff_t channels, const int16_t *weights,
                    ptrdiff_t rows, ptrdiff_t span, int32_t *out) {
    ints sums[BLOCK] = {0};
    for (ptrdiff_t row = 0; row < rows; row++, cells += pitch, weights += span)
        for (ptrdiff_t start = 0; start < span; start += PIECE)
            /* In the other order, loads would come from one bank of the cache, at half the rate. */
            for (int j = 0; j < BLOCK; j++)
                EACH(i, PIECE / 2) {
                    const ptrdiff_t at = start + 2 * LANES * i;
                    ADD_DOT(sums[j], INTS(weights + at), INTS(cells + at + j * channels));
                }
    for (int j = 0; j < BLOCK; j++) {
        uint32_t lanes[LANES], total = 0;
        memcpy(lanes, sums + j, sizeof(lanes));
        ROLLED for (int i = 0; i < LANES; i++) total += lanes[i];
        out[j] = (int32_t)total;
    }
}

/* The scores of `count` windows, a cell apart, of `rows` runs of `span` features that lie `pitch` apart.
 * It reads up to BLOCK - 1 cells beyond the last window. */
LOOP(score_row)(const int16_t *cells, ptrdiff_t pitch, ptrdiff_t channels, const int16_t *weights,
                ptrdiff_t rows, ptrdiff_t span, ptrdiff_t count, float unit, float *out) {
    for (ptrdiff_t first = 0; first < count; first += BLOCK, cells += BLOCK * channels) {
        int32_t sums[BLOCK];
        if (channels == PIECE) OF_SET(score_block)(cells, pitch, PIECE, weights, rows, span, sums);
        else OF_SET(score_block)(cells, pitch, channels, weights, rows, span, sums);
        for (ptrdiff_t j = 0; j < BLOCK && first + j < count; j++) out[first + j] = (float)sums[j] * unit;
    }
}
