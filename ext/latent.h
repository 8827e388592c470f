/* The inner loops of latent.pyx. */

#ifdef FIRST_PASS
enum { RUN = 64 }; /* max_plus gives so many values at once. */
enum { MAX_SAMPLES = 81 * 16 };
#endif

/* A row of a matrix product in which max stands for + and + for *:
 * out[x] = the maximum over k of left[k] + right[k * stride + x]. */
LOOP(max_plus)(const float *left, const float *right, ptrdiff_t stride, int count, float *out) {
    vec best[RUN / LANES];
    EACH(i, RUN) best[i] = SPLAT(-INFINITY);
    for (int k = 0; k < count; k++, right += stride)
        EACH(i, RUN) best[i] = MAX(left[k] + AT(right + i * LANES), best[i]);
    EACH(i, RUN) AT(out + i * LANES) = best[i];
}

/* out[r] = the maximum over k of a[r * stride + k] + b[k], for each of `rows`. */
LOOP(best_sums)(const float *a, ptrdiff_t stride, const float *b, int count, int rows, float *out) {
    for (int r = 0; r < rows; r++, a += stride) {
        float best = -INFINITY;
        if (count < LANES) {
            for (int k = 0; k < count; k++) best = a[k] + b[k] > best ? a[k] + b[k] : best;
        } else {
            vec lanes = AT(a + count - LANES) + AT(b + count - LANES); /* It overlaps the last whole vector. */
            for (int k = 0; k + LANES < count; k += LANES) lanes = MAX(AT(a + k) + AT(b + k), lanes);
            best = LARGEST(lanes);
        }
        out[r] = best;
    }
}

/* out[i] = the sum over f of weights[f] * features[f * count + i], where `count` is a multiple of LINE. */
LOOP(score)(const double *weights, const float *features, ptrdiff_t size, ptrdiff_t count, float *out) {
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        vec sums = SPLAT(0.0f);
        for (ptrdiff_t f = 0; f < size; f++) sums += (float)weights[f] * AT(features + f * count + i);
        AT(out + i) = sums;
    }
}

/* For each offset i of the root, the part's offset k with the best scores[k] + spring, and that choice's stretch
 * in four rows of `padded`: x, y, x² and y². */
LOOP(pick)(const float *scores, const double *spring, float ax, float ay, const int *offsets, int count, int padded,
           int *__restrict picks, float *__restrict stretch) {
    const float lx = (float)spring[0], ly = (float)spring[1], qx = (float)spring[2], qy = (float)spring[3];
    float xs[MAX_SAMPLES], ys[MAX_SAMPLES], best[MAX_SAMPLES];
    for (int i = 0; i < padded; i++) best[i] = -INFINITY, xs[i] = ys[i] = picks[i] = 0;
    for (int i = 0; i < count; i++) xs[i] = (float)offsets[2 * i], ys[i] = (float)offsets[2 * i + 1];
    for (int k = 0; k < count; k++)
        for (int i = 0; i < padded; i++) {
            const float x = ax - xs[k] + xs[i], y = ay - ys[k] + ys[i];
            const float value = scores[k] + ((lx + qx * x) * x + (ly + qy * y) * y);
            picks[i] = value > best[i] ? k : picks[i];
            best[i] = value > best[i] ? value : best[i];
        }
    for (int i = 0; i < padded; i++) {
        const float x = ax - xs[picks[i]] + xs[i], y = ay - ys[picks[i]] + ys[i];
        stretch[i] = x, stretch[padded + i] = y, stretch[2 * padded + i] = x * x, stretch[3 * padded + i] = y * y;
    }
}
