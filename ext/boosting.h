/* Inner loops of the CT, MIL and OAB baselines. Each runs across positions or features, never along a sum. */
#ifndef LOOPS
#include "cpu.h"

enum { RUN = 4 * LINE };

typedef struct {
    ptrdiff_t corners[4]; /* from the box's corner: top left, top right, bottom left, bottom right */
    float weight;
} Rectangle;

typedef struct {
    Rectangle *rectangles;
    const ptrdiff_t *ends; /* of each feature's rectangles */
    ptrdiff_t count;
} Features;

/* The logarithm of a Gaussian density over a floor: peak - sharpness (value - mean)^2. */
typedef struct {
    float mean, sharpness, peak;
} Bell;

#define LOOPS "boosting.h"
#include "lanes.h"
#else

/* The sum of a rectangle r, for the box or the vector of boxes whose integral image AT_CORNER reads. */
#define PIXEL_SUM(AT_CORNER) ((AT_CORNER(3) - AT_CORNER(2)) - (AT_CORNER(1) - AT_CORNER(0)))

/* Writes each feature's value at four boxes to its row of `out`, in these columns. */
LOOP(features_at)(const int32_t *const *boxes, const ptrdiff_t *columns, Features features, float *out,
                  ptrdiff_t stride) {
    const Rectangle *r = features.rectangles;
    for (ptrdiff_t f = 0; f < features.count; f++, out += stride) {
        float values[4] = {0};
#define OF_BOX(corner) boxes[i][r->corners[corner]]
        for (; r < features.rectangles + features.ends[f]; r++)
            UNROLLED for (int i = 0; i < 4; i++) values[i] += r->weight * (float)PIXEL_SUM(OF_BOX);
        UNROLLED for (int i = 0; i < 4; i++) out[columns[i]] = values[i];
    }
}

/* The same for a box and its neighbours to the right, `run` in all. */
TARGET PT_INLINE void JOIN(features_in_run, SET)(const int32_t *box, const int run, Features features, float *out,
                                                 ptrdiff_t stride) {
    const Rectangle *r = features.rectangles;
    for (ptrdiff_t f = 0; f < features.count; f++, out += stride) {
        vec values[RUN / LANES] = {0};
#define OF_RUN(corner) INTS(box + r->corners[corner] + i * LANES)
        for (; r < features.rectangles + features.ends[f]; r++)
            EACH(i, run) values[i] += r->weight * FLOATS(PIXEL_SUM(OF_RUN));
        EACH(i, run) AT(out + i * LANES) = values[i];
    }
}

/* The same for 1 to 4 lines of boxes. Each number has its own code, whose sums stay in registers. */
LOOP(features_along)(const int32_t *box, ptrdiff_t lines, Features features, float *out, ptrdiff_t stride) {
    UNROLLED for (int n = 1; n <= RUN / LINE; n++)
        if (n == lines) JOIN(features_in_run, SET)(box, n * LINE, features, out, stride);
}

/* Replaces each value by log(1 + exp(p)) - log(1 + exp(q)), p and q being the two bells there. Each term is
 * max(x, 0) + log(1 + exp(-|x|)), and the difference of those last logarithms is a series of 2 atanh(z). */
LOOP(log_ratio)(Bell target, Bell background, float *values, ptrdiff_t n) {
    enum { N = 4 }; /* vectors whose long chains of arithmetic are interleaved */
    const vec zero = SPLAT(0.0f);
    float last[N * LANES] = {0};
    for (; n > 0; n -= N * LANES, values += N * LANES) {
        float *run = n < N * LANES ? memcpy(last, values, n * sizeof(float)) : values;
        vec x[2 * N], t[2 * N], e[2 * N], z[N], series[N];
        EACH(i, 2 * N * LANES) {
            const Bell bell = i < N ? target : background;
            const vec gap = AT(run + i % N * LANES) - bell.mean;
            x[i] = bell.peak - bell.sharpness * gap * gap;
            t[i] = (MAX(20.0f - MAX(x[i], -x[i]), zero) - 20.0f) / 32.0f;
        }
        /* exp(-|x|) to 1e-5 is the 32nd power of a Taylor series. Past 20 it stays at exp(-20). */
        EACH(i, 2 * N * LANES) e[i] = 1.0f / 6 + t[i] * (1.0f / 24 + t[i] * (1.0f / 120));
        EACH(i, 2 * N * LANES) e[i] = 1.0f + t[i] * (1.0f + t[i] * (1.0f / 2 + t[i] * e[i]));
        for (int k = 0; k < 5; k++) EACH(i, 2 * N * LANES) e[i] *= e[i];
        EACH(i, N * LANES) z[i] = (e[i] - e[N + i]) / (2.0f + e[i] + e[N + i]), t[i] = z[i] * z[i];
        EACH(i, N * LANES) series[i] = 2.0f / 5 + t[i] * (2.0f / 7 + t[i] * (2.0f / 9));
        EACH(i, N * LANES) series[i] = z[i] * (2.0f + t[i] * (2.0f / 3 + t[i] * series[i]));
        EACH(i, N * LANES) AT(run + i * LANES) = (MAX(x[i], zero) - MAX(x[N + i], zero)) + series[i];
        if (run == last) memcpy(values, last, n * sizeof(float));
    }
}

/* Multiplies each feature's product by 1 - p + slack, where p has the odds `prior * odds[k]`. */
LOOP(multiply_misses)(const double *odds, double prior, double slack, double *__restrict product, ptrdiff_t n) {
    for (ptrdiff_t k = 0; k < n; k++) product[k] *= 1.0 / (1.0 + prior * odds[k]) + slack;
}

/* Adds each sample's weight to `right` or to `wrong`, for each of n features. `correct` is 1 or 0. Samples
 * are taken in fours, so three weights of 0 must follow the last. */
LOOP(add_weights)(const double *correct, const double *weights, ptrdiff_t samples, double *__restrict right,
                  double *__restrict wrong, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < samples; i += 4)
        for (ptrdiff_t k = 0; k < n; k++)
            UNROLLED for (ptrdiff_t j = i; j < i + 4; j++) {
                const double share = weights[j] * correct[(j < samples ? j : i) * n + k];
                right[k] += share;
                wrong[k] += weights[j] - share;
            }
}

#endif
