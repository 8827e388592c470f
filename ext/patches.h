/* The loops of patches.pyx. They take BLOCK patches side by side, so that none runs along a sum. */

#ifdef FIRST_PASS
enum { SIDE = 32, PIXELS = SIDE * SIDE, BLOCK = 16, MAX_TEMPLATES = 64 };
enum { CHAINS = 8, LEVELS = 4, PYRAMID = PIXELS + PIXELS / 4 + PIXELS / 16 + PIXELS / 64 };
#define FLAT 1e-6f /* A patch with a smaller sum of squares about its mean shows nothing. */

typedef float Row[BLOCK]; /* It has one number of each patch. */
typedef int16_t Levels[BLOCK]; /* VTD's rows are in 16ths of a grey level. */

/* An image in which each word holds a pixel and its right, lower and lower right neighbours. */
typedef struct {
    const uint32_t *words;
    int width, height;
} Quads;

typedef struct {
    float sparsity, error_sparsity, error_ridge, rate, momentum;
} Step;

typedef struct {
    Row patch[PIXELS], error[PIXELS], last_error[PIXELS], code[MAX_TEMPLATES], last_code[MAX_TEMPLATES];
} Coding;

/* Where a row or column lies in its patch, within (-1/2, 1/2). */
PT_INLINE float centre(int index) { return (index + 0.5f) / SIDE - 0.5f; }

/* A position in 256ths of a pixel. Beyond an axis of `size` pixels, the edge pixels repeat. */
PT_INLINE int locate(float position, int size) {
    const int fine = (int)(256 * position + 0.5f), least = fine < 0 ? 0 : fine, last = 256 * (size - 1);
    return least > last ? last : least;
}

/* The bilinear sample at (x, y), in 65536ths. Both rows are blended at once, in the two halves of a word. */
PT_INLINE int32_t blend(uint32_t quad, int x, int y) {
    const uint32_t across = x & 255, down = y & 255;
    const uint32_t left = quad & 0xFF00FF, rows = (left << 8) + ((quad >> 8 & 0xFF00FF) - left) * across;
    return ((rows & 0xFFFF) << 8) + ((rows >> 16) - (rows & 0xFFFF)) * down;
}

/* Cell i of a line of `length` cells, blurred by (1 4 6 4 1) / 16 and mirrored at its ends. */
PT_INLINE void blur(const int16_t *in, ptrdiff_t length, ptrdiff_t cell, ptrdiff_t i, int16_t *__restrict out) {
    const int16_t *a = in + (i ? i - 2 : 2) * cell, *b = in + (i ? i - 1 : 1) * cell, *c = in + i * cell;
    const int16_t *e = in + (i + 2 < length ? i + 2 : i) * cell;
    ROLLED for (ptrdiff_t j = 0; j < cell; j++)
        out[j] = (uint16_t)(a[j] + e[j] + 4 * (b[j] + c[cell + j]) + 6 * c[j] + 8) >> 4;
}
#endif

/* One row of a Quads, from a row of pixels and the next. The last pixel's right neighbour has no weight. */
LOOP(pack_row)(const uint8_t *top, const uint8_t *low, ptrdiff_t count, ptrdiff_t channels,
               uint32_t *__restrict out) {
    for (ptrdiff_t x = 0; x < count - channels; x++)
        out[x] = top[x] | top[x + channels] << 8 | low[x] << 16 | (uint32_t)low[x + channels] << 24;
    for (ptrdiff_t x = count - channels; x < count; x++) out[x] = top[x] | low[x] << 16;
}

/* The patches at x = m0 u + m1 v + m2, y = m3 u + m4 v + m5, less `mean`. Three passes over each row leave
 * only the loads scalar. */
LOOP(sample)(Quads image, const Row *m, const float *mean, Row *__restrict out) {
    int32_t x[SIDE][BLOCK], y[SIDE][BLOCK];
    uint32_t words[SIDE * BLOCK];
    const volatile uint32_t *pixels = image.words; /* Plain loads beat the compiler's gathers. */
    int upright = 1; /* If so, all rows have the same x, and all of a row the same y. */
    for (int j = 0; j < BLOCK; j++) upright &= (m[1][j] == 0) & (m[3][j] == 0);
    for (int row = 0; row < SIDE; row++, out += SIDE, mean += SIDE) {
        const int fresh = upright && row ? 1 : SIDE;
        for (int i = 0; i < fresh; i++)
            ROLLED for (int j = 0; j < BLOCK; j++) {
                x[i][j] = locate(m[0][j] * centre(i) + m[1][j] * centre(row) + m[2][j], image.width);
                y[i][j] = locate(m[3][j] * centre(i) + m[4][j] * centre(row) + m[5][j], image.height);
                words[i * BLOCK + j] = (y[i][j] >> 8) * image.width + (x[i][j] >> 8);
            }
        for (int i = fresh; i < SIDE; i++)
            ROLLED for (int j = 0; j < BLOCK; j++)
                words[i * BLOCK + j] = ((y[i][j] = y[0][j]) >> 8) * image.width + (x[i][j] >> 8);
        UNROLLED for (ptrdiff_t i = 0; i < SIDE * BLOCK; i++) words[i] = pixels[words[i]];
        for (int i = 0; i < SIDE; i++)
            ROLLED for (int j = 0; j < BLOCK; j++)
                out[i][j] = (float)blend(words[i * BLOCK + j], x[i][j], y[i][j]) * (1.0f / (1 << 24)) - mean[i];
    }
}

/* Gives the patches' squared lengths. With `standard`, each is first moved to zero mean, and then scaled to
 * unit length; a flat one becomes zero, and its length 0. */
LOOP(measure)(Row *patches, int standard, float *squares) {
    for (int j = 0; j < BLOCK; j += LANES) {
        vec first = SPLAT(0.0f), mean = first, sum = first;
        if (standard) {
            first = AT(patches[0] + j); /* Taking this off first leaves a flat patch exactly 0. */
            for (int i = 0; i < PIXELS; i++) mean += AT(patches[i] + j) - first;
            mean *= 1.0f / PIXELS;
        }
        for (int i = 0; i < PIXELS; i++) {
            const vec value = AT(patches[i] + j) = AT(patches[i] + j) - first - mean;
            sum += value * value;
        }
        AT(squares + j) = sum;
    }
    if (!standard) return;
    Row scale;
    for (int j = 0; j < BLOCK; j++) {
        scale[j] = squares[j] < FLAT ? 0 : 1 / sqrtf(squares[j]);
        squares[j] = scale[j] > 0;
    }
    for (int i = 0; i < PIXELS; i++) EACH(j, BLOCK) AT(patches[i] + j * LANES) *= AT(scale + j * LANES);
}

/* out (k) = basis (PIXELS, k) transposed, times the patches. */
LOOP(multiply)(const float *basis, ptrdiff_t k, const Row *patches, Row *__restrict out) {
    memset(out, 0, k * sizeof(Row));
    for (int pixel = 0; pixel < PIXELS; pixel += 4, basis += 4 * k, patches += 4) {
        vec p[4][BLOCK / LANES];
        UNROLLED for (int n = 0; n < 4; n++) EACH(j, BLOCK) p[n][j] = AT(patches[n] + j * LANES);
        for (ptrdiff_t i = 0; i < k; i++)
            EACH(j, BLOCK) AT(out[i] + j * LANES) += (basis[i] * p[0][j] + basis[k + i] * p[1][j]) +
                                                     (basis[2 * k + i] * p[2][j] + basis[3 * k + i] * p[3][j]);
    }
}

/* L1: one step of accelerated proximal gradient. Four pixels at a time share the loads of the codes. */
LOOP(descend)(const float *templates, ptrdiff_t k, Step step, Coding *c) {
    const float shrink = step.rate * step.error_sparsity;
    const vec zero = SPLAT(0.0f);
    for (int j = 0; j < BLOCK; j += LANES) {
        vec ahead[MAX_TEMPLATES], gradient[MAX_TEMPLATES], error[4], misfit[4];
        for (ptrdiff_t i = 0; i < k; i++) {
            ahead[i] = AT(c->code[i] + j) + step.momentum * (AT(c->code[i] + j) - AT(c->last_code[i] + j));
            AT(c->last_code[i] + j) = AT(c->code[i] + j);
            gradient[i] = SPLAT(step.sparsity);
        }
        for (ptrdiff_t pixel = 0; pixel < PIXELS; pixel += 4) {
            const float *t = templates + pixel * k;
            UNROLLED for (int n = 0; n < 4; n++) {
                const vec now = AT(c->error[pixel + n] + j);
                error[n] = now + step.momentum * (now - AT(c->last_error[pixel + n] + j));
                AT(c->last_error[pixel + n] + j) = now;
                misfit[n] = error[n] - AT(c->patch[pixel + n] + j);
            }
            for (ptrdiff_t i = 0; i < k; i++)
                UNROLLED for (int n = 0; n < 4; n++) misfit[n] += t[n * k + i] * ahead[i];
            for (ptrdiff_t i = 0; i < k; i++)
                UNROLLED for (int n = 0; n < 4; n++) gradient[i] += t[n * k + i] * misfit[n];
            UNROLLED for (int n = 0; n < 4; n++) {
                const vec moved = error[n] - step.rate * (misfit[n] + step.error_ridge * error[n]);
                AT(c->error[pixel + n] + j) = MAX(moved - shrink, zero) - MAX(-moved - shrink, zero);
            }
        }
        for (ptrdiff_t i = 0; i < k; i++) AT(c->code[i] + j) = MAX(ahead[i] - step.rate * gradient[i], zero);
    }
}

/* VTD: the pyramids of the patches at the chains' states (x, y, w, h). The image has two channels, and so has
 * each chain's share of a row. An upright patch has the same columns in all its rows. */
LOOP(pyramids_at)(Quads image, const double *states, Levels *__restrict out) {
    int32_t x[SIDE][BLOCK], y[SIDE][BLOCK], columns[SIDE][BLOCK];
    uint32_t words[SIDE][BLOCK];
    Row state[4];
    Levels line[SIDE];
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < BLOCK; j++) state[i][j] = (float)states[j / 2 * 4 + i];
    for (int i = 0; i < SIDE; i++)
        ROLLED for (int j = 0; j < BLOCK; j++) {
            x[i][j] = locate(state[2][j] * centre(i) + state[0][j], image.width);
            y[i][j] = locate(state[3][j] * centre(i) + state[1][j], image.height);
            columns[i][j] = x[i][j] >> 8;
        }
    for (int row = 0; row < SIDE; row++) {
        for (int j = 0; j < BLOCK; j += 2) {
            const uint32_t *pixels = image.words + (ptrdiff_t)(y[row][j] >> 8) * image.width * 2;
            UNROLLED for (int i = 0; i < SIDE; i++)
                memcpy(words[i] + j, pixels + (ptrdiff_t)columns[i][j] * 2, 8);
        }
        for (int i = 0; i < SIDE; i++)
            ROLLED for (int j = 0; j < BLOCK; j++) words[i][j] = blend(words[i][j], x[i][j], y[row][j]) + 2048;
        for (int i = 0; i < SIDE * BLOCK; i++) /* As one loop, narrowing fills whole vectors. */
            ((int16_t *)out)[row * SIDE * BLOCK + i] = ((uint32_t *)words)[i] >> 12;
    }
    for (int side = SIDE; side > SIDE >> (LEVELS - 1); side /= 2) {
        const int16_t *level = *out;
        out += side * side;
        for (int row = 0; row < side; row += 2) {
            blur(level, side, side * BLOCK, row, *line);
            for (int i = 0; i < side; i += 2) blur(*line, side, BLOCK, i, out[(row * side / 2 + i) / 2]);
        }
    }
}

/* The diffusion distances between two blocks of pyramids, with white as 1. Eight gaps fit 16 bits. */
LOOP(diffuse)(const int16_t *own, const int16_t *other, float *__restrict out) {
    int32_t sums[2 * BLOCK] = {0};
    for (int level = 0; level < LEVELS; level++)
        for (int n = 0; n < PIXELS >> 2 * level; n += 16, own += 16 * BLOCK, other += 16 * BLOCK)
            ROLLED for (int j = 0; j < 2 * BLOCK; j++) {
                int16_t gaps = 0;
                EACH(i, 8 * LANES) {
                    const int16_t gap = own[2 * BLOCK * i + j] - other[2 * BLOCK * i + j];
                    gaps += gap < 0 ? (int16_t)-gap : gap;
                }
                sums[j] += gaps * (1 << 2 * level);
            }
    for (int j = 0; j < BLOCK; j++) out[j] = (float)(sums[j] + sums[BLOCK + j]) / (PIXELS * 16 * 256);
}
