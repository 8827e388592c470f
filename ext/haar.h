/* The inner loops of haar.pyx. */

#ifdef FIRST_PASS
/* Score maps round features and weights so that a cell's length and the largest weight are this. A sum over
 * 32 cells is then under 32 sqrt(6) UNIT², which fits 32 bits. */
enum { UNIT = 4096 };

/* A cell is cut at seven marks along each axis: 0, 1/4, 1/3, 1/2, 2/3, 3/4 and 1. Its patterns are made in two
 * steps. Going down a column of the integral image gives four profiles; going across them gives the patterns. */
enum { MARKS = 7, PATTERNS = 6, PAIR = 2 * PATTERNS };
enum { HALVES, WHOLE, THIRDS, CENTRE, PROFILES };

/* One axis of a cell: its marks in pixels, and 1 over the length of each piece. */
typedef struct {
    int marks[MARKS];
    float first_half, second_half, whole, middle_third, centre;
} Axis;

/* The small cell and the large one around a point of the grid. */
typedef struct {
    Axis x[2], y[2];
    float edge_weight, floor_squared, length;
} CellPair;
#endif

/* Turns a column's integrals at the marks into its profiles. Each is a sum, up to that column, of: the upper
 * half's mean minus the lower's; the mean; that minus the middle third's; the middle half's. */
HELPER(profiles_of)(const vec *down, const Axis y, vec *out) {
    out[HALVES] = (down[3] - down[0]) * y.first_half - (down[6] - down[3]) * y.second_half;
    out[WHOLE] = (down[6] - down[0]) * y.whole;
    out[THIRDS] = out[WHOLE] - (down[4] - down[2]) * y.middle_third;
    out[CENTRE] = (down[5] - down[1]) * y.centre;
}

/* Turns the profiles p at the marks into a cell's six patterns f, which are together at most `length` long.
 * Callers may fill in all of p, for the compiler drops whatever is not read here. */
HELPER(patterns_of)(vec p[MARKS][PROFILES], const Axis x, float edge_weight, float floor_squared, float length,
                    vec *f) {
    const vec left = (p[3][HALVES] - p[0][HALVES]) * x.first_half;
    const vec right = (p[6][HALVES] - p[3][HALVES]) * x.second_half;
    const vec all = (p[6][WHOLE] - p[0][WHOLE]) * x.whole;
    f[0] = (left + right) * (edge_weight / 2);                             /* top minus bottom */
    f[1] = (p[3][WHOLE] - p[0][WHOLE]) * (x.first_half * edge_weight) -    /* left minus right */
           (p[6][WHOLE] - p[3][WHOLE]) * (x.second_half * edge_weight);
    f[2] = (all - (p[4][WHOLE] - p[2][WHOLE]) * x.middle_third) * 1.5f;    /* three columns */
    f[3] = (p[6][THIRDS] - p[0][THIRDS]) * (x.whole * 1.5f);               /* three rows */
    f[4] = (left - right) * 0.5f;                                          /* the diagonals */
    f[5] = (all - (p[5][CENTRE] - p[1][CENTRE]) * x.centre) * (4.0f / 3);  /* ring minus centre */
    const vec squares = (f[0] * f[0] + f[1] * f[1]) + (f[2] * f[2] + f[3] * f[3]) + (f[4] * f[4] + f[5] * f[5]);
    const vec scale = length / SQRT(squares + floor_squared);
    EACH(k, PATTERNS * LANES) f[k] *= scale;
}

/* The integral image of (pixel - level), with the mean, rounded down, as the level. Sums along a row are exact.
 * Up to LINE pixels past the last are read. */
LOOP(integrate)(const uint8_t *pixels, int width, int height, float *above, ptrdiff_t stride) {
    const ptrdiff_t area = (ptrdiff_t)width * height, piece = 1 << 24; /* A piece's sum fits 32 bits. */
    int64_t total = 0;
    for (ptrdiff_t start = 0; start < area; start += piece) {
        uint32_t sum = 0;
        for (ptrdiff_t i = start; i < (area - start < piece ? area : start + piece); i++) sum += pixels[i];
        total += sum;
    }
    const int level = (int)(total / area);
    for (int y = 0; y < height; y++, pixels += width, above += stride) {
        vec carry = SPLAT(0.0f);
        EACH(i, 2 * LINE) AT(above + 2 * (stride - LINE) + i * LANES) = carry; /* This clears the row's end. */
        for (int x = 0; x < width; x += LANES) {
            vec sums = SCAN(pixels + x, level);
            AT(above + stride + x) = AT(above + x) + (carry + sums);
            carry += ((float *)&sums)[LANES - 1];
        }
    }
}

/* Writes the features of a pair of cells as PAIR rows of `count`, a multiple of LINE. Box i's pair starts at
 * image[boxes[i]]. */
LOOP(pair_features)(const CellPair *cells, const float *image, ptrdiff_t stride, const int *boxes, ptrdiff_t count,
                    float *out) {
    for (int size = 0; size < 2; size++, out += PATTERNS * count) {
        const Axis x = cells->x[size], y = cells->y[size];
        for (ptrdiff_t i = 0; i < count; i += LANES) {
            vec down[MARKS], profiles[MARKS][PROFILES], f[PATTERNS];
            EACH(column, MARKS * LANES) {
                EACH(row, MARKS * LANES) {
                    const float *corner = image + y.marks[row] * stride + x.marks[column];
                    vec values = {0};
                    for (int lane = 0; lane < LANES; lane++) ((float *)&values)[lane] = corner[boxes[i + lane]];
                    down[row] = values;
                }
                OF_SET(profiles_of)(down, y, profiles[column]);
            }
            OF_SET(patterns_of)(profiles, x, cells->edge_weight, cells->floor_squared, cells->length, f);
            EACH(k, PATTERNS * LANES) AT(out + k * count + i) = f[k];
        }
    }
}

/* The same for `count` neighbouring boxes, in units of length / UNIT, two features to an integer.
 * `room` holds 2 PROFILES rows. It and `out` have rows of `stride`. */
LOOP(map_row)(const CellPair *cells, const float *image, ptrdiff_t image_stride, int count, float *room,
              int32_t *out, ptrdiff_t stride) {
    const float edge_weight = cells->edge_weight, floor_squared = cells->floor_squared;
    const int lead = (uintptr_t)image / sizeof(float) % LINE; /* Loads and stores then start on a cache line. */
    for (int size = 0; size < 2; size++) {
        const Axis x = cells->x[size], y = cells->y[size];
        for (ptrdiff_t i = (lead + x.marks[0]) / LANES * LANES; i < lead + count + x.marks[6]; i += LANES) {
            vec down[MARKS], profiles[PROFILES];
            EACH(m, MARKS * LANES) down[m] = AT(image - lead + y.marks[m] * image_stride + i);
            OF_SET(profiles_of)(down, y, profiles);
            EACH(k, PROFILES * LANES) AT(room + (size * PROFILES + k) * stride + i) = profiles[k];
        }
    }
    for (int size = 0; size < 2; size++, room += PROFILES * stride, out += PATTERNS / 2 * stride) {
        const Axis x = cells->x[size];
        for (ptrdiff_t i = 0; i < count; i += LANES) {
            vec profiles[MARKS][PROFILES], f[PATTERNS];
            EACH(m, MARKS * LANES) EACH(k, PROFILES * LANES)
                profiles[m][k] = AT(room + lead + k * stride + x.marks[m] + i);
            OF_SET(patterns_of)(profiles, x, edge_weight, floor_squared, UNIT, f);
            EACH(k, PATTERNS / 2 * LANES) INTS(out + k * stride + i) = PAIRS(f[2 * k], f[2 * k + 1]);
        }
    }
}

/* For one or two grid rows g, which share the loads: out[g][x] += the sum over the row's four pairs of cells,
 * and their maps k, of <weights[g][pair][k], maps[k * stride + columns[pair] + x]>, for some vectors of x. */
HELPER(add_run)(const int32_t *maps, ptrdiff_t stride, const int *columns, const int32_t *weights,
                const int rows, const int vectors, int32_t *const *out, ptrdiff_t x) {
    ints sums[2][4] = {0};
    ROLLED for (int pair = 0; pair < 4; pair++, weights += PAIR / 2)
        EACH(k, PAIR / 2 * LANES) EACH(i, vectors * LANES) {
            ints map = INTS(maps + columns[pair] + x + k * stride + i * LANES);
            HOLD(map);
            EACH(g, rows * LANES) ADD_DOT(sums[g][i], weights[g * 2 * PAIR + k] + (ints){0}, map);
        }
    EACH(g, rows * LANES) EACH(i, vectors * LANES) INTS(out[g] + x + i * LANES) += sums[g][i];
}

/* The same for at least `count` boxes. Each shape has its own code, whose sums stay in registers. */
LOOP(add_scores)(const int32_t *maps, ptrdiff_t stride, const int *columns, const int32_t *weights, int rows,
                 int count, int32_t *const *out) {
    for (int x = 0; x < count; x += 4 * LANES) {
        const int vectors = count - x > 3 * LANES ? 4 : (count - x + LANES - 1) / LANES;
        UNROLLED for (int r = 1; r <= 2; r++) UNROLLED for (int v = 1; v <= 4; v++)
            if (r == rows && v == vectors) OF_SET(add_run)(maps, stride, columns, weights, r, v, out, x);
    }
}
