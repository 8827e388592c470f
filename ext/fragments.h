/* The loops of fragments.pyx. Counts wrap round at 16 bits, which the differences of an integral image undo. */

/* For each of LINE edges, the next row of the integral image of the pixels under that edge. */
LOOP(integrate_row)(const uint8_t *pixels, ptrdiff_t width, const int16_t *edges, const uint16_t *above,
                    uint16_t *__restrict below) {
    uint16_t row[LINE] = {0};
    for (ptrdiff_t x = 0; x < width; x++, above += LINE, below += LINE)
        ROLLED for (int k = 0; k < LINE; k++) below[k] = above[k] + (row[k] += (int16_t)pixels[x] < edges[k]);
}

/* Adds to out[x] the gaps between `counts` and those of a strip x pixels along the integral image. */
LOOP(add_gaps)(const uint16_t *top, ptrdiff_t across, ptrdiff_t down, const int16_t *counts, ptrdiff_t span,
               float *__restrict out) {
    for (ptrdiff_t x = 0; x < span; x++, top += LINE) {
        int32_t total = 0;
        ROLLED for (int k = 0; k < LINE; k++) {
            const uint16_t *p = top + k;
            const int16_t gap = (int16_t)(p[down + across] - p[down] - p[across] + p[0] - counts[k]);
            total += gap * (int16_t)(gap >> 15 | 1); /* as a product, widening and adding are one step */
        }
        out[x] += (float)total;
    }
}
