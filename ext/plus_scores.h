/* The inner loop of a filter's scores, compiled for each instruction set by lanes.h.
 * Scores are sums of 16-bit products, so their order does not matter. */
#ifndef LOOPS

enum { BLOCK = 5, PIECE = 32 }; /* places that are scored at once; the channels that fill the widest vector */

#define LOOPS "plus_scores.h"
#include "lanes.h"
#else

/* The sums of BLOCK places side by side, which share the loads of the weights. */
TARGET PT_INLINE void JOIN(score_block, SET)(const int16_t *cells, ptrdiff_t pitch, ptrdiff_t channels,
                                             const int16_t *weights, ptrdiff_t rows, ptrdiff_t span,
                                             int32_t *out) {
    ints sums[BLOCK] = {0};
    for (ptrdiff_t row = 0; row < rows; row++, cells += pitch, weights += span)
        for (ptrdiff_t start = 0; start < span; start += PIECE)
            /* In the other order, loads would come from one bank of the cache, at half the rate. */
            for (int j = 0; j < BLOCK; j++)
                EACH(i, PIECE / 2) {
                    const ptrdiff_t at = start + 2 * LANES * i;
                    sums[j] += DOT(INTS(weights + at), INTS(cells + at + j * channels));
                }
    for (int j = 0; j < BLOCK; j++) {
        uint32_t lanes[LANES], total = 0;
        memcpy(lanes, sums + j, sizeof(lanes));
        ROLLED for (int i = 0; i < LANES; i++) total += lanes[i];
        out[j] = (int32_t)total;
    }
}

/* The scores of `places` windows, a cell apart, of `rows` runs of `span` features that lie `pitch` apart.
 * It reads up to BLOCK - 1 cells beyond the last window. */
LOOP(score_row)(const int16_t *cells, ptrdiff_t pitch, ptrdiff_t channels, const int16_t *weights,
                ptrdiff_t rows, ptrdiff_t span, ptrdiff_t places, float unit, float *out) {
    for (ptrdiff_t first = 0; first < places; first += BLOCK, cells += BLOCK * channels) {
        int32_t sums[BLOCK];
        if (channels == PIECE) JOIN(score_block, SET)(cells, pitch, PIECE, weights, rows, span, sums);
        else JOIN(score_block, SET)(cells, pitch, channels, weights, rows, span, sums);
        for (ptrdiff_t j = 0; j < BLOCK && first + j < places; j++) out[first + j] = (float)sums[j] * unit;
    }
}

#endif
