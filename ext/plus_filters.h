/* The learner's loops of plus_filters.pyx. Float sums are kept in TOTALS separate totals, so that the width of
 * the vectors does not change their order.
 */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "cpu.h"

enum { TOTALS = 32 };

/* Rounds the weights to integers so small that no sum over features within +-512 overflows.
 * `*unit` is the weight that 1 stands for. */
PT_INLINE void quantise_body(const float *weights, int count, int16_t *__restrict out, float *unit) {
    int32_t bits = 0; /* positive floats are ordered as their bits are, and this maximum vectorises */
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
PT_DISPATCH(quantise, (const float *weights, int count, int16_t *out, float *unit),
            (weights, count, out, unit))

/* Sets direction = cost * (truth - rival) - share, for windows of `rows` runs of `span` features that lie
 * `pitch` apart. Gives direction . weights and direction . direction as `totals`. */
PT_INLINE void aim_body(const int16_t *truth, const int16_t *rival, int rows, int span, int pitch, float cost,
                        const float *share, const float *weights,
                        float *__restrict direction, double *totals) {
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
PT_DISPATCH(aim,
            (const int16_t *truth, const int16_t *rival, int rows, int span, int pitch, float cost,
             const float *share, const float *weights, float *direction, double *totals),
            (truth, rival, rows, span, pitch, cost, share, weights, direction, totals))

PT_INLINE void advance_body(const float *direction, float step, float prior, int count,
                            float *share, float *weights) {
    for (int i = 0; i < count; i++) {
        const float change = step * direction[i];
        share[i] += change;
        weights[i] += change * prior;
    }
}
PT_DISPATCH(advance,
            (const float *direction, float step, float prior, int count, float *share, float *weights),
            (direction, step, prior, count, share, weights))
