/* The inner loops of latent.pyx, compiled for each instruction set by lanes.h. */
#ifndef LOOPS
#include <math.h>

enum { LATENT_RUN = 64 };

#define LOOPS "latent.h"
#include "lanes.h"
#else

/* A row of a matrix product in which max stands for + and + for *:
 * out[x] = the maximum over k of left[k] + right[k * stride + x]. */
LOOP(latent_max_plus)(const float *left, const float *right, ptrdiff_t stride, int count, float *out) {
    vec best[LATENT_RUN / LANES];
    EACH(i, LATENT_RUN) best[i] = SPLAT(-INFINITY);
    for (int k = 0; k < count; k++, right += stride)
        EACH(i, LATENT_RUN) best[i] = MAX(left[k] + AT(right + i * LANES), best[i]);
    EACH(i, LATENT_RUN) AT(out + i * LANES) = best[i];
}

/* The maximum over k of a[k] + b[k]. */
LOOP(latent_best_sum)(const float *a, const float *b, int count, float *out) {
    float best = -INFINITY;
    if (count < LANES) {
        for (int k = 0; k < count; k++) best = a[k] + b[k] > best ? a[k] + b[k] : best;
    } else {
        vec lanes = AT(a + count - LANES) + AT(b + count - LANES); /* overlaps the last whole vector */
        for (int k = 0; k + LANES < count; k += LANES) lanes = MAX(AT(a + k) + AT(b + k), lanes);
        for (int k = 0; k < LANES; k++) best = ((float *)&lanes)[k] > best ? ((float *)&lanes)[k] : best;
    }
    *out = best;
}

/* out[i] += the sum over f of weights[f] * features[f * count + i]. */
LOOP(latent_scores)(const double *weights, const float *__restrict features, ptrdiff_t size, ptrdiff_t count,
                    float *__restrict out) {
    for (ptrdiff_t f = 0; f < size; f++, features += count)
        for (ptrdiff_t i = 0; i < count; i++) out[i] += (float)weights[f] * features[i];
}

/* For each offset i of the root, the part's offset k with the best scores[k] + spring. */
LOOP(latent_pick)(const float *scores, const double *spring, float ax, float ay, const float *__restrict xs,
                  const float *__restrict ys, int count, float *__restrict best, int *__restrict picks) {
    const float lx = (float)spring[0], ly = (float)spring[1], qx = (float)spring[2], qy = (float)spring[3];
    for (int i = 0; i < count; i++) best[i] = -INFINITY, picks[i] = 0;
    for (int k = 0; k < count; k++) {
        const float score = scores[k], kx = ax - xs[k], ky = ay - ys[k];
        if (score == -INFINITY) continue;
        for (int i = 0; i < count; i++) {
            const float x = kx + xs[i], y = ky + ys[i];
            const float value = score + ((lx + qx * x) * x + (ly + qy * y) * y);
            picks[i] = value > best[i] ? k : picks[i];
            best[i] = value > best[i] ? value : best[i];
        }
    }
}

#endif
