/* The steps of plus_mask.pyx's raster scans, each for one diagonal of the image. */

#ifdef FIRST_PASS
enum { PITCH = 64 }; /* A diagonal has room for so many pixels. */

/* For each pixel of a diagonal, its colours and the best path found to it: the extremes of each colour on the
 * path, and the sum of their gaps. */
typedef struct {
    int16_t colour[3][PITCH], low[3][PITCH], high[3][PITCH], barrier[PITCH];
} Diagonal;

PT_INLINE int16_t smaller(int16_t a, int16_t b) { return a < b ? a : b; }
PT_INLINE int16_t larger(int16_t a, int16_t b) { return a > b ? a : b; }
#endif

/* Tries, for each pixel, the path of the pixel `shift` columns away in another diagonal. */
LOOP(extend)(const Diagonal *other, ptrdiff_t shift, Diagonal *__restrict row) {
    const int16_t *lows = (const int16_t *)((const char *)other + offsetof(Diagonal, low)) + shift;
    const int16_t *highs = lows + 3 * PITCH;
    for (ptrdiff_t i = 0; i < PITCH; i++) {
        int16_t low[3], high[3], barrier = 0;
        for (int k = 0; k < 3; k++) {
            low[k] = smaller(lows[k * PITCH + i], row->colour[k][i]);
            high[k] = larger(highs[k * PITCH + i], row->colour[k][i]);
            barrier += high[k] - low[k];
        }
        const int16_t better = -(barrier < row->barrier[i]);
        for (int k = 0; k < 3; k++) {
            row->low[k][i] ^= (row->low[k][i] ^ low[k]) & better;
            row->high[k][i] ^= (row->high[k][i] ^ high[k]) & better;
        }
        row->barrier[i] = smaller(barrier, row->barrier[i]);
    }
}

/* Raises each level to its two neighbours', up to its limit. */
LOOP(flow)(const int16_t *limits, const int16_t *beside, const int16_t *above, int16_t *__restrict row) {
    for (ptrdiff_t i = 0; i < PITCH; i++) row[i] = smaller(limits[i], larger(row[i], larger(beside[i], above[i])));
}
