/* The inner loops of haar.pyx, compiled for each instruction set by lanes.h. */
#ifndef LOOPS

enum { HAAR_LINE = 16 /* floats in a cache line */, HAAR_RUN = 64 };
/* Score maps round features and weights so that a cell's length and the largest weight are this. A sum over
 * 32 cells is then under 32 sqrt(6) HAAR_UNIT², which fits 32 bits. */
enum { HAAR_UNIT = 4096 };

typedef struct {
    int corners[4]; /* top left, top right, bottom left, bottom right */
    int feature;
    float weight;
} haar_rectangle;

/* A cell is cut at seven marks along each axis: 0, 1/4, 1/3, 1/2, 2/3, 3/4 and 1. Its patterns are made in two
 * steps. Going down a column of the integral image gives four profiles; going across them gives the patterns. */
enum { HAAR_MARKS = 7, HAAR_CORNERS = 21, HAAR_PATTERNS = 6, HAAR_PAIR = 2 * HAAR_PATTERNS };
enum { HAAR_HALVES, HAAR_WHOLE, HAAR_THIRDS, HAAR_CENTRE, HAAR_PROFILES };

/* The crossings (x, y) of marks that a cell reads, and the index of each crossing among them. */
static const int haar_corner_marks[HAAR_CORNERS][2] = {
    {0, 0}, {0, 2}, {0, 3}, {0, 4}, {0, 6}, {1, 1}, {1, 5}, {2, 0}, {2, 6}, {3, 0}, {3, 3},
    {3, 6}, {4, 0}, {4, 6}, {5, 1}, {5, 5}, {6, 0}, {6, 2}, {6, 3}, {6, 4}, {6, 6},
};
static const int haar_corner_index[HAAR_MARKS][HAAR_MARKS] = {
    {0, -1, 1, 2, 3, -1, 4},      {-1, 5, -1, -1, -1, 6, -1},   {7, -1, -1, -1, -1, -1, 8},
    {9, -1, -1, 10, -1, -1, 11},  {12, -1, -1, -1, -1, -1, 13}, {-1, 14, -1, -1, -1, 15, -1},
    {16, -1, 17, 18, 19, -1, 20},
};

/* One axis of a cell: its marks in pixels, and 1 over the length of each piece. */
typedef struct {
    int marks[HAAR_MARKS];
    float first_half, second_half, whole, middle_third, centre;
} haar_axis;

typedef struct {
    haar_axis x[2], y[2]; /* of the small cell and the large one */
    float edge_weight, floor_squared, length;
} haar_cells;

/* The profiles of one column, where DOWN(m) is its integral at mark m. Each is a sum, up to that column, of:
 * the upper half's mean minus the lower's; the mean; that minus the middle third's; the middle half's. */
#define HAAR_HALVES_OF(DOWN) ((DOWN(3) - DOWN(0)) * y.first_half - (DOWN(6) - DOWN(3)) * y.second_half)
#define HAAR_WHOLE_OF(DOWN) ((DOWN(6) - DOWN(0)) * y.whole)
#define HAAR_THIRDS_OF(DOWN) (HAAR_WHOLE_OF(DOWN) - (DOWN(4) - DOWN(2)) * y.middle_third)
#define HAAR_CENTRE_OF(DOWN) ((DOWN(5) - DOWN(1)) * y.centre)

/* Sets f to a cell's six patterns, at most `length` long, where ACROSS(PROFILE, m) is a profile at mark m. */
#define HAAR_CELL(ACROSS, f, length)                                                                          \
    do {                                                                                                      \
        const vec left = (ACROSS(HALVES, 3) - ACROSS(HALVES, 0)) * x.first_half;                              \
        const vec right = (ACROSS(HALVES, 6) - ACROSS(HALVES, 3)) * x.second_half;                            \
        const vec all = (ACROSS(WHOLE, 6) - ACROSS(WHOLE, 0)) * x.whole;                                      \
        f[0] = (left + right) * (edge_weight / 2);                                  /* top minus bottom */   \
        f[1] = (ACROSS(WHOLE, 3) - ACROSS(WHOLE, 0)) * (x.first_half * edge_weight) -                         \
               (ACROSS(WHOLE, 6) - ACROSS(WHOLE, 3)) * (x.second_half * edge_weight); /* left minus right */ \
        f[2] = (all - (ACROSS(WHOLE, 4) - ACROSS(WHOLE, 2)) * x.middle_third) * 1.5f; /* three columns */    \
        f[3] = (ACROSS(THIRDS, 6) - ACROSS(THIRDS, 0)) * (x.whole * 1.5f);          /* three rows */         \
        f[4] = (left - right) * 0.5f;                                               /* the diagonals */      \
        f[5] = (all - (ACROSS(CENTRE, 5) - ACROSS(CENTRE, 1)) * x.centre) * (4.0f / 3); /* ring, centre */   \
        const vec squares = (f[0] * f[0] + f[1] * f[1]) + (f[2] * f[2] + f[3] * f[3]) +                       \
                            (f[4] * f[4] + f[5] * f[5]);                                                      \
        const vec scale = (length) / SQRT(squares + floor_squared);                                           \
        EACH(k, HAAR_PATTERNS * LANES) f[k] *= scale;                                                         \
    } while (0)

#define LOOPS "haar.h"
#include "lanes.h"
#else

LOOP(haar_total)(const uint8_t *pixels, int width, int height, int64_t *total) {
    *total = 0;
    for (int y = 0; y < height; y++, pixels += width) {
        uint32_t row = 0;
        for (int x = 0; x < width; x++) row += pixels[x];
        *total += row;
    }
}

/* below[x] = above[x] + the sum of (pixel - level) up to column x. Sums along a row are exact. */
LOOP(haar_integrate_row)(const uint8_t *pixels, int width, int level, const float *above, float *below) {
    vec carry = SPLAT(0.0f);
    int x = 0;
    for (; x + LANES <= width; x += LANES) {
        vec sums = SCAN(pixels + x, level);
        AT(below + x) = AT(above + x) + (carry + sums);
        carry += LAST(sums);
    }
    for (float sum = *(float *)&carry; x < width; x++) {
        sum += pixels[x] - level;
        below[x] = above[x] + sum;
    }
}

/* values[c * HAAR_LINE + i] = image[boxes[i] + corners[c]], for boxes in fours. */
LOOP(haar_gather)(const float *image, const int *boxes, int box_count, const int *corners, int corner_count,
                  float *__restrict values) {
    for (int i = 0; i < box_count; i += 4) {
        const float *p = image + boxes[i], *q = image + boxes[i + 1];
        const float *r = image + boxes[i + 2], *s = image + boxes[i + 3];
        float *value = values + i;
        for (const int *c = corners, *end = c + corner_count; c != end; c++, value += HAAR_LINE)
            value[0] = p[*c], value[1] = q[*c], value[2] = r[*c], value[3] = s[*c];
    }
}

/* The features of HAAR_LINE boxes, a row of `out` each, from their corners' values. */
LOOP(haar_combine)(const float *values, const haar_rectangle *r, int count, float *out, ptrdiff_t stride) {
    for (const haar_rectangle *end = r + count; r < end; out += stride) {
        vec sums[HAAR_LINE / LANES];
        EACH(i, HAAR_LINE) sums[i] = SPLAT(0.0f);
        for (const int feature = r->feature; r < end && r->feature == feature; r++)
            EACH(i, HAAR_LINE) {
#define CORNER(c) AT(values + (ptrdiff_t)r->corners[c] * HAAR_LINE + i * LANES)
                sums[i] += r->weight * ((CORNER(3) - CORNER(2)) - (CORNER(1) - CORNER(0)));
            }
        EACH(i, HAAR_LINE) AT(out + i * LANES) = sums[i];
    }
}

/* The features of a small and a large cell, for `count` boxes, rounded up to lanes: HAAR_PAIR rows of `out`.
 * `values` holds the corners, as haar_gather leaves them. */
LOOP(haar_cell_pair)(const haar_cells *cells, const float *values, int count, float *out, ptrdiff_t stride) {
    const float edge_weight = cells->edge_weight, floor_squared = cells->floor_squared, length = cells->length;
    for (int size = 0; size < 2; size++, values += HAAR_CORNERS * HAAR_LINE, out += HAAR_PATTERNS * stride) {
        const haar_axis x = cells->x[size], y = cells->y[size];
        for (int i = 0; i < count; i += LANES) {
            vec f[HAAR_PATTERNS], profiles[HAAR_PROFILES][HAAR_MARKS];
#define DOWN(m) AT(values + haar_corner_index[column][m] * HAAR_LINE + i)
            EACH(column, HAAR_MARKS * LANES) {
                if (column % 3 == 0) profiles[HAAR_HALVES][column] = HAAR_HALVES_OF(DOWN);
                if (column % 6 == 0) profiles[HAAR_THIRDS][column] = HAAR_THIRDS_OF(DOWN);
                if (column % 4 == 1) profiles[HAAR_CENTRE][column] = HAAR_CENTRE_OF(DOWN);
                else profiles[HAAR_WHOLE][column] = HAAR_WHOLE_OF(DOWN);
            }
#define ACROSS(profile, m) profiles[HAAR_##profile][m]
            HAAR_CELL(ACROSS, f, length);
#undef DOWN
#undef ACROSS
            EACH(k, HAAR_PATTERNS * LANES) AT(out + k * stride + i) = f[k];
        }
    }
}

/* The same for `count` neighbouring boxes, in units of length / HAAR_UNIT, two features to an integer.
 * `profiles` is room for HAAR_PROFILES rows. It and `out` have rows of `stride`. */
LOOP(haar_map_row)(const haar_cells *cells, const float *image, ptrdiff_t image_stride, int count,
                   float *profiles, int32_t *out, ptrdiff_t stride) {
    const float edge_weight = cells->edge_weight, floor_squared = cells->floor_squared;
    for (int size = 0; size < 2; size++, out += HAAR_PATTERNS / 2 * stride) {
        const haar_axis x = cells->x[size], y = cells->y[size];
        for (int i = x.marks[0]; i < count + x.marks[6]; i += LANES) {
            vec down[HAAR_MARKS];
            EACH(m, HAAR_MARKS * LANES) down[m] = AT(image + y.marks[m] * image_stride + i);
#define DOWN(m) down[m]
            AT(profiles + HAAR_HALVES * stride + i) = HAAR_HALVES_OF(DOWN);
            AT(profiles + HAAR_WHOLE * stride + i) = HAAR_WHOLE_OF(DOWN);
            AT(profiles + HAAR_THIRDS * stride + i) = HAAR_THIRDS_OF(DOWN);
            AT(profiles + HAAR_CENTRE * stride + i) = HAAR_CENTRE_OF(DOWN);
        }
        for (int i = 0; i < count; i += LANES) {
            vec f[HAAR_PATTERNS];
#define ACROSS(profile, m) AT(profiles + HAAR_##profile * stride + x.marks[m] + i)
            HAAR_CELL(ACROSS, f, (float)HAAR_UNIT);
#undef DOWN
#undef ACROSS
            EACH(k, HAAR_PATTERNS / 2 * LANES) INTS(out + k * stride + i) = PAIRS(f[2 * k], f[2 * k + 1]);
        }
    }
}

/* out[x] += the sum over a grid row's four pairs of cells, and their maps k, of
 * <weights[pair][k], maps[k * stride + columns[pair] + x]>, for x below `run`. */
TARGET PT_INLINE void JOIN(haar_add_run, SET)(const int32_t *maps, ptrdiff_t stride, const int *columns,
                                              const int32_t *weights, const int run, int32_t *out) {
    ints sums[HAAR_RUN / LANES];
    EACH(i, run) sums[i] = INTS(out + i * LANES);
    for (int pair = 0; pair < 4; pair++) {
        const int32_t *map = maps + columns[pair];
        ROLLED for (int k = 0; k < HAAR_PAIR / 2; k++, map += stride) {
            const ints weight = *weights++ + (ints){0};
            EACH(i, run) sums[i] += DOT(weight, INTS(map + i * LANES));
        }
    }
    EACH(i, run) INTS(out + i * LANES) = sums[i];
}

/* The same for at least `count` boxes. The rows near the top and bottom of a disc are short. */
LOOP(haar_add_scores)(const int32_t *maps, ptrdiff_t stride, const int *columns, const int32_t *weights,
                      int count, int32_t *out) {
    for (; count > 0; count -= HAAR_RUN, maps += HAAR_RUN, out += HAAR_RUN) {
        if (count <= 32) JOIN(haar_add_run, SET)(maps, stride, columns, weights, 32, out);
        else if (count <= 48) JOIN(haar_add_run, SET)(maps, stride, columns, weights, 48, out);
        else if (count <= 56 && LANES <= 8) JOIN(haar_add_run, SET)(maps, stride, columns, weights, 56, out);
        else JOIN(haar_add_run, SET)(maps, stride, columns, weights, HAAR_RUN, out);
    }
}

#endif
