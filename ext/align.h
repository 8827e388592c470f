/* The inner loop of align.pyx. Sums run down LINE columns, so the width of the vectors does not change them. */

/* Compares a patch with the image at `across` and `down` from the pixel at `corner`. For each row of each LINE
 * columns, `patch` has four lines: the template, the steps in x and y, and 1 in the columns that it has.
 * Gives the step in x and y, and the squared error. */
LOOP(compare)(const float *corner, ptrdiff_t stride, float across, float down, const float *patch, int side,
              float *out) {
    float sums[3][LINE];
    for (int j = 0; j < LINE; j += LANES) {
        vec dx = SPLAT(0.0f), dy = dx, error = dx;
        for (ptrdiff_t left = 0; left < side; left += LINE) {
            const float *p = corner + left + j, *t = patch + left * side * 4 + j;
            vec upper = AT(p) + across * (AT(p + 1) - AT(p));
            for (int row = 0; row < side; row++, t += 4 * LINE) {
                p += stride;
                const vec lower = AT(p) + across * (AT(p + 1) - AT(p));
                const vec difference = upper + down * (lower - upper) - AT(t);
                dx += difference * AT(t + LINE);
                dy += difference * AT(t + 2 * LINE);
                error += difference * difference * AT(t + 3 * LINE);
                upper = lower;
            }
        }
        AT(sums[0] + j) = dx, AT(sums[1] + j) = dy, AT(sums[2] + j) = error;
    }
    for (int k = 0; k < 3; k++) {
        const float *s = sums[k];
        float quarter[4];
        ROLLED for (int j = 0; j < 4; j++) quarter[j] = (s[j] + s[j + 8]) + (s[j + 4] + s[j + 12]);
        out[k] = (quarter[0] + quarter[2]) + (quarter[1] + quarter[3]);
    }
}
