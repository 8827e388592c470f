/* Inner loops of the CT, MIL and OAB baselines. Each runs across positions or features, never along a sum. */

#ifdef FIRST_PASS
enum { RUN = 4 * LINE }; /* So many neighbouring boxes are taken at once. */

/* `count` features of `slots` weighted rectangles x, y, w, h. The integral image's rows lie `pitch` apart. */
typedef struct {
    const int32_t *rectangles;
    const float *weights;
    ptrdiff_t count, slots, pitch;
} Features;

/* Sets the indices in the integral image of rectangle r's corners, measured from the box's top left corner. */
PT_INLINE void find_corners(Features features, ptrdiff_t r, ptrdiff_t *corners) {
    const int32_t *rectangle = features.rectangles + 4 * r;
    const ptrdiff_t top = rectangle[1] * features.pitch + rectangle[0], low = top + rectangle[3] * features.pitch;
    corners[0] = top, corners[1] = top + rectangle[2], corners[2] = low, corners[3] = low + rectangle[2];
}
#endif

/* The sum of a rectangle's pixels, where READ(index) reads the integral image for a box or a vector of boxes. */
#define PIXEL_SUM(READ) ((READ(corners[3]) - READ(corners[2])) - (READ(corners[1]) - READ(corners[0])))
#define OF_BOX(index) boxes[i][index]
#define OF_RUN(index) INTS(box + (index) + i * LANES)

/* Writes each feature's value at four boxes to its row of `out`, in these columns. */
LOOP(features_at)(const int32_t *const *boxes, const ptrdiff_t *columns, Features features, float *out,
                  ptrdiff_t stride) {
    for (ptrdiff_t f = 0, corners[4]; f < features.count; f++, out += stride) {
        float values[4] = {0};
        for (ptrdiff_t r = f * features.slots; r < (f + 1) * features.slots && features.weights[r]; r++) {
            find_corners(features, r, corners);
            UNROLLED for (int i = 0; i < 4; i++) values[i] += features.weights[r] * (float)PIXEL_SUM(OF_BOX);
        }
        UNROLLED for (int i = 0; i < 4; i++) out[columns[i]] = values[i];
    }
}

/* The same for a box and its neighbours to the right, `run` in all. */
HELPER(features_in_run)(const int32_t *box, const int run, Features features, float *out, ptrdiff_t stride) {
    for (ptrdiff_t f = 0, corners[4]; f < features.count; f++, out += stride) {
        vec values[RUN / LANES] = {0};
        for (ptrdiff_t r = f * features.slots; r < (f + 1) * features.slots && features.weights[r]; r++) {
            find_corners(features, r, corners);
            EACH(i, run) values[i] += features.weights[r] * FLOATS(PIXEL_SUM(OF_RUN));
        }
        EACH(i, run) AT(out + i * LANES) = values[i];
    }
}

/* The same for 1 to 4 lines of boxes. Each number has its own code, whose sums stay in registers. */
LOOP(features_along)(const int32_t *box, ptrdiff_t lines, Features features, float *out, ptrdiff_t stride) {
    UNROLLED for (int n = 1; n <= RUN / LINE; n++)
        if (n == lines) OF_SET(features_in_run)(box, n * LINE, features, out, stride);
}

/* Replaces each value by log(1 + exp(p)) - log(1 + exp(q)), where p and q are peak - sharpness (value - mean)²
 * for the two classes. Each term is max(x, 0) + log(1 + exp(-|x|)), and the difference of those last logarithms
 * is a series of 2 atanh(z). */
LOOP(log_ratio)(const float *mean, const float *sharpness, const float *peak, float *values, ptrdiff_t n) {
    enum { N = 4 }; /* The long chains of arithmetic of so many vectors are interleaved. */
    const vec zero = SPLAT(0.0f);
    float last[N * LANES] = {0};
    for (; n > 0; n -= N * LANES, values += N * LANES) {
        float *run = n < N * LANES ? memcpy(last, values, n * sizeof(float)) : values;
        vec x[2 * N], t[2 * N], e[2 * N], z[N], series[N];
        EACH(i, 2 * N * LANES) {
            const vec gap = AT(run + i % N * LANES) - mean[i / N];
            x[i] = peak[i / N] - sharpness[i / N] * gap * gap;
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
