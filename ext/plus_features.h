/* The loops of plus_features.pyx that describe the cells of a patch. */

#ifdef FIRST_PASS
enum { CELL = 4, DIRECTIONS = 16, CHANNELS = 32 };

/* a * b / 65536, which is one instruction on vectors of 16-bit integers. */
PT_INLINE int16_t times(int16_t a, int16_t b) { return (int16_t)(a * b >> 16); }
PT_INLINE float at_most(float a, float b) { return a < b ? a : b; }
PT_INLINE int16_t larger(int16_t a, int16_t b) { return a > b ? a : b; }
PT_INLINE int16_t magnitude(int16_t a) { return larger(a, (int16_t)-a); }

/* Cosines at steps of 22.5 degrees, in 16384ths; from the twelfth on, they are the sines. */
enum { C0 = 16384, C1 = 15137, C2 = 11585, C3 = 6270 };
static const int16_t COSINE[DIRECTIONS + 12] = {C0, C1, C2, C3, 0, -C3, -C2, -C1, -C0, -C1, -C2, -C3, 0, C3,
                                                C2, C1, C0, C1, C2, C3, 0, -C3, -C2, -C1, -C0, -C1, -C2, -C3};
enum { SPREAD = 28378 }; /* A gradient votes for directions within 30 degrees. This is that cosine in 32768ths. */

PT_INLINE void split_colours(const uint32_t *p, ptrdiff_t count, int16_t *__restrict blue,
                             int16_t *__restrict green, int16_t *__restrict red) {
    for (ptrdiff_t i = 0; i < count; i++) {
        blue[i] = p[i] & 255;
        green[i] = p[i] >> 8 & 255;
        red[i] = p[i] >> 16 & 255;
    }
}

/* The gradient of whichever colour has the strongest, in 128ths of a grey level, at `count` pixels from `p` on.
 * The colours' planes lie `plane` apart. A direction gets the part of a gradient along it, less `least`. */
PT_INLINE void gradients(const int16_t *p, ptrdiff_t plane, ptrdiff_t width, ptrdiff_t count,
                         int16_t *__restrict gx, int16_t *__restrict gy, int16_t *__restrict least) {
    for (ptrdiff_t i = 0; i < count; i++) {
        int16_t x = 0, y = 0, length = 0;
        UNROLLED for (int colour = 0; colour < 3; colour++) {
            const int16_t *q = p + colour * plane + i;
            const int16_t u = (int16_t)((q[1] - q[-1]) * 128), v = (int16_t)((q[width] - q[-width]) * 128);
            const int16_t a = magnitude(u), b = magnitude(v), most = larger(a, b), rest = a < b ? a : b;
            /* Its part along the nearest direction stands for its length. */
            const int16_t slanted = larger(times(most, C1) + times(rest, C3), times(most, C2) + times(rest, C2));
            const int16_t along = larger(most >> 2, slanted);
            x = along > length ? u : x;
            y = along > length ? v : y;
            length = larger(along, length);
        }
        gx[i] = x;
        gy[i] = y;
        least[i] = times(2 * length, SPREAD);
    }
}

/* 7a + 5b + 3c + d, and a + 3b + 5c + 7d. */
PT_INLINE void share(const uint16_t *v, uint16_t *near, uint16_t *far) {
    const uint16_t two = v[0] + v[1], three = two + v[2], all = three + v[3];
    *near = (uint16_t)(2 * (v[0] + two + three) + all);
    *far = (uint16_t)(8 * all - *near);
}

/* Shares the votes of a 4x4 block bilinearly among the four cells whose centres are its corners.
 * A vote is at most 1550 32nds of a grey level, so a cell's sum of 1024 shares, in levels, fits 16 bits. */
PT_INLINE void vote(const int16_t *gx, const int16_t *gy, const int16_t *least, ptrdiff_t width,
                    uint16_t *__restrict above, uint16_t *__restrict below) {
    ROLLED for (ptrdiff_t k = 0; k < DIRECTIONS; k++) {
        uint16_t left[CELL], right[CELL], upper, lower;
        UNROLLED for (int row = 0; row < CELL; row++) {
            uint16_t v[CELL];
            UNROLLED for (int column = 0; column < CELL; column++) {
                const ptrdiff_t i = row * width + column;
                v[column] = larger(times(gx[i], COSINE[k]) + times(gy[i], COSINE[k + 12]) - least[i], 0);
            }
            share(v, left + row, right + row);
            left[row] = (uint16_t)(left[row] + 16) >> 5;
            right[row] = (uint16_t)(right[row] + 16) >> 5;
        }
        share(left, &upper, &lower);
        above[k] += upper;
        below[k] += lower;
        share(right, &upper, &lower);
        above[k + DIRECTIONS] += upper;
        below[k + DIRECTIONS] += lower;
    }
}

/* Fills the outer ring of a plane of cells from its neighbours. */
PT_INLINE void pad(float *plane, ptrdiff_t rows, ptrdiff_t columns) {
    const ptrdiff_t pitch = columns + 2;
    for (ptrdiff_t row = 1; row <= rows; row++) {
        plane[row * pitch] = plane[row * pitch + 1];
        plane[row * pitch + columns + 1] = plane[row * pitch + columns];
    }
    memcpy(plane, plane + pitch, sizeof(float) * pitch);
    memcpy(plane + (rows + 1) * pitch, plane + rows * pitch, sizeof(float) * pitch);
}

/* The mean brightness and opponent colours of a row of cells. */
PT_INLINE void mean_colours(const uint32_t *p, ptrdiff_t width, ptrdiff_t columns, float *__restrict light,
                            float *__restrict red, float *__restrict blue) {
    for (ptrdiff_t column = 0; column < columns; column++) {
        uint32_t outer[CELL], all[CELL];
        ROLLED for (ptrdiff_t x = 0; x < CELL; x++) {
            const uint32_t *q = p + CELL * column + x;
            const uint32_t a = q[0], b = q[width], c = q[2 * width], d = q[3 * width];
            outer[x] = (a & 0xff00ff) + (b & 0xff00ff) + (c & 0xff00ff) + (d & 0xff00ff);
            all[x] = a + b + c + d;
        }
        const uint32_t ends = outer[0] + outer[1] + outer[2] + outer[3];
        const int b = ends & 0xffff, r = ends >> 16;
        const int g = (all[0] + all[1] + all[2] + all[3] - ends) >> 8 & 0xffff;
        light[column] = (float)(b + g + g + r) * (1.0f / 64);
        red[column] = (float)(r - g) * (1.0f / 16);
        blue[column] = (float)(b + b - r - g) * (1.0f / 32);
    }
}

/* Each kind of channel is multiplied by its gain. No channel then passes 180. */
#define SIGNED_GAIN 170.0f
#define UNSIGNED_GAIN 40.0f
#define TEXTURE_GAIN 0.2f
#define LIGHT_GAIN (170.0f / 128)
#define EXTREME_GAIN (40.0f / 128)
#define RELIEF_GAIN 70.0f
#define CHROMA_GAIN 180.0f
#define NOISE_ENERGY 2.25e4f /* This keeps flat regions from being amplified. */
#define CLIP 0.2f

/* Squashes the colours in place, and each cell's brightness over its neighbours' into `relief`. */
PT_INLINE void squash(const float *light, ptrdiff_t pitch, ptrdiff_t size, float *__restrict red,
                      float *__restrict blue, float *__restrict relief) {
    for (ptrdiff_t i = pitch; i < size - pitch; i++) {
        const float around = (light[i - 1] + light[i + 1]) + (light[i - pitch] + light[i + pitch]);
        const float contrast = light[i] - around / 4;
        const float gain = CHROMA_GAIN / (sqrtf(red[i] * red[i] + blue[i] * blue[i]) + 8 + 0.1f * light[i]);
        relief[i] = RELIEF_GAIN * contrast / (fabsf(contrast) + 8);
        red[i] *= gain;
        blue[i] *= gain;
    }
}

/* Votes, normalised by each of the four 2x2 blocks that their cell belongs to. */
PT_INLINE float clipped(float votes, const float *norm) {
    return (at_most(votes * norm[0], CLIP) + at_most(votes * norm[1], CLIP)) +
           (at_most(votes * norm[2], CLIP) + at_most(votes * norm[3], CLIP));
}

PT_INLINE void write_cell(const uint16_t *votes, const float *norm, float light, float relief, int red, int blue,
                          int16_t *__restrict out) {
    int32_t f[24];
    ROLLED for (ptrdiff_t k = 0; k < 8; k++) {
        f[k] = (int32_t)(SIGNED_GAIN * clipped(votes[k], norm));
        f[8 + k] = (int32_t)(SIGNED_GAIN * clipped(votes[k + 8], norm));
        f[16 + k] = (int32_t)(UNSIGNED_GAIN * clipped(votes[k] + votes[k + 8], norm));
    }
    for (int j = 0; j < 24; j += 8)
        ROLLED for (ptrdiff_t k = 0; k < 8; k++) out[j + k] = (int16_t)f[j + k];
    const int32_t texture = f[16] + f[17] + f[18] + f[19] + f[20] + f[21] + f[22] + f[23];
    out[24] = (int16_t)(TEXTURE_GAIN * (float)texture);
    out[25] = (int16_t)(LIGHT_GAIN * (light - 128));
    out[26] = (int16_t)(EXTREME_GAIN * fabsf(light - 128));
    out[27] = (int16_t)relief;
    out[28] = (int16_t)(red > 0 ? red : 0);
    out[29] = (int16_t)(red < 0 ? -red : 0);
    out[30] = (int16_t)(blue > 0 ? blue : 0);
    out[31] = (int16_t)(blue < 0 ? -blue : 0);
}
#endif

/* Histograms of (rows + 2) x (columns + 2) cells, whose outer ring is incomplete.
 * `scratch` holds 3 * (2 * CELL + 2) rows of the patch. */
LOOP(histograms)(const uint32_t *patch, int rows, int columns, int16_t *scratch, uint16_t *votes) {
    const ptrdiff_t width = CELL * columns + 6, pitch = (columns + 2) * DIRECTIONS, plane = (CELL + 2) * width;
    int16_t *gx = scratch + 3 * plane, *gy = gx + CELL * width, *least = gy + CELL * width;
    memset(votes, 0, sizeof(uint16_t) * (rows + 2) * pitch);
    for (ptrdiff_t row = 0; row <= rows; row++) {
        split_colours(patch + CELL * row * width, plane, scratch, scratch + plane, scratch + 2 * plane);
        gradients(scratch + width + 1, plane, width, CELL * width - 2, gx, gy, least);
        for (ptrdiff_t column = 0; column <= columns; column++) {
            uint16_t *above = votes + row * pitch + column * DIRECTIONS;
            vote(gx + CELL * column, gy + CELL * column, least + CELL * column, width, above, above + pitch);
        }
    }
}

/* The features of rows x columns cells. `scratch` holds five planes of cells with their outer ring. */
LOOP(channels)(const uint32_t *patch, int rows, int columns, const uint16_t *votes, float *scratch,
               int16_t *out) {
    const ptrdiff_t width = CELL * columns + 6, pitch = columns + 2, size = (rows + 2) * pitch;
    float *energy = scratch, *norms = energy + size, *light = norms + size;
    float *red = light + size, *blue = red + size;
    memset(red, 0, sizeof(float) * 2 * size);
    for (ptrdiff_t row = 1; row <= rows; row++) {
        const ptrdiff_t first = row * pitch + 1;
        const uint32_t *corner = patch + (CELL * row - 1) * width + 3;
        mean_colours(corner, width, columns, light + first, red + first, blue + first);
        for (ptrdiff_t i = first; i < first + columns; i++) {
            const uint16_t *h = votes + i * DIRECTIONS;
            float squares[4];
            ROLLED for (ptrdiff_t k = 0; k < 4; k++) {
                const float a = h[k] + h[k + 8], b = h[k + 4] + h[k + 12];
                squares[k] = a * a + b * b;
            }
            energy[i] = (squares[0] + squares[2]) + (squares[1] + squares[3]);
        }
    }
    pad(energy, rows, columns);
    pad(light, rows, columns);
    for (ptrdiff_t i = 0; i < size - pitch - 1; i++) {
        const float block = (energy[i] + energy[i + 1]) + (energy[i + pitch] + energy[i + pitch + 1]);
        norms[i] = 1 / sqrtf(block + NOISE_ENERGY);
    }
    float *relief = energy; /* The energies are no longer needed. */
    squash(light, pitch, size, red, blue, relief);
    for (ptrdiff_t row = 1; row <= rows; row++)
        for (ptrdiff_t i = row * pitch + 1; i <= row * pitch + columns; i++, out += CHANNELS) {
            const float norm[4] = {norms[i - pitch - 1], norms[i - pitch], norms[i - 1], norms[i]};
            write_cell(votes + i * DIRECTIONS, norm, light[i], relief[i], (int)red[i], (int)blue[i], out);
        }
}
