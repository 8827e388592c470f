/* The resampling loops of plus_cut.pyx. */

#ifdef FIRST_PASS
enum { RUN = 512, SPARE = 7 }; /* A row has at most RUN pixels, and may be written SPARE past its end. */

PT_INLINE float at_most(float a, float b) { return a < b ? a : b; }
PT_INLINE float at_least(float a, float b) { return a > b ? a : b; }

PT_INLINE uint32_t pack(const uint8_t *p, ptrdiff_t colour) {
    return (uint32_t)p[0] | (uint32_t)p[colour] << 8 | (uint32_t)p[2 * colour] << 16;
}

/* As `pack` for colours that lie side by side, but in one load, which takes in the byte after them. */
PT_INLINE uint32_t load(const uint8_t *p) { return pack(p, 1) | (uint32_t)p[3] << 24; }

PT_INLINE uint32_t mean(uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
    const uint32_t outer = (a & 0xff00ff) + (b & 0xff00ff) + (c & 0xff00ff) + (d & 0xff00ff);
    const uint32_t green = a + b + c + d - outer;
    return ((outer + 0x20002) >> 2 & 0xff00ff) | ((green + 0x200) >> 2 & 0xff00);
}

/* One row of packed means of 2x2 pixels, at byte offsets `taps` in two rows of the frame, whose colours lie
 * `colour` bytes apart. If `single`, the four are one pixel. The first `quick` may be read with `load`. */
static void shrink_row(const uint8_t *upper, const uint8_t *lower, const ptrdiff_t *taps, ptrdiff_t colour,
                       int single, ptrdiff_t quick, uint32_t *__restrict out, ptrdiff_t count) {
    ptrdiff_t i = 0;
    if (colour == 0)
        for (; i < count; i++) {
            const ptrdiff_t a = taps[2 * i], b = taps[2 * i + 1];
            out[i] = (uint32_t)((upper[a] + upper[b] + lower[a] + lower[b] + 2) >> 2) * 0x10101;
        }
    if (single)
        for (; i < quick; i++) out[i] = load(upper + taps[2 * i]);
    for (; i < quick; i++) {
        const ptrdiff_t a = taps[2 * i], b = taps[2 * i + 1];
        out[i] = mean(load(upper + a), load(upper + b), load(lower + a), load(lower + b));
    }
    for (; i < count; i++) {
        const ptrdiff_t a = taps[2 * i], b = taps[2 * i + 1];
        out[i] = mean(pack(upper + a, colour), pack(upper + b, colour), pack(lower + a, colour),
                      pack(lower + b, colour));
    }
}

/* a + (b - a) * t / 256 on each colour, two colours to a multiplication. The fourth byte is dropped. */
PT_INLINE uint32_t blend(uint32_t a, uint32_t b, uint32_t t) {
    uint32_t outer = (a & 0xff00ff) * (256 - t) + (b & 0xff00ff) * t + 0x800080;
    uint32_t green = (a & 0xff00) * (256 - t) + (b & 0xff00) * t + 0x8000;
    return ((outer & 0xff00ff00) | (green & 0xff0000)) >> 8;
}

/* The first of the two pixels around a position on an axis of `size`, and the 256ths of the way to the second. */
PT_INLINE int32_t locate(float position, int size, int32_t *fraction) {
    const int fine = (int)(at_most(at_least(position, 0), (float)(size - 1)) * 256 + 0.5f);
    const int whole = fine >> 8 < size - 2 ? fine >> 8 : size - 2;
    *fraction = fine - whole * 256;
    return whole;
}

/* Blends each pixel at `at` with the next. Two passes leave only the loads scalar. */
PT_INLINE void sample(const uint32_t *image, const int32_t *at, const int32_t *across, ptrdiff_t count,
                      uint32_t *__restrict out) {
    uint32_t pairs[2 * RUN];
    UNROLLED for (ptrdiff_t i = 0; i < count; i++) memcpy(pairs + 2 * i, image + at[i], 8);
    for (ptrdiff_t i = 0; i < count; i++) out[i] = blend(pairs[2 * i], pairs[2 * i + 1], across[i]);
}
#endif

/* Bilinear samples of an image of at least 2x2, for a patch at most RUN wide. `map` is 2x3, and takes
 * (x, y, 1) from the patch's centre into the image.
 * In an upright patch, all rows have the same columns, and neighbours share a row of the image. */
LOOP(warp_patch)(const uint32_t *image, int height, int width, const float *map, uint32_t *__restrict out,
                 int rows, int columns) {
    int32_t at[RUN], across[RUN], down[RUN], last = -2;
    uint32_t lines[2][RUN];
    const float left = (float)(1 - columns) / 2;
    const int padded = (columns + SPARE) & ~SPARE, upright = map[1] == 0 && map[3] == 0;
    for (int row = 0; row < rows; row++, out += columns) {
        const float y = (float)row - (float)(rows - 1) / 2;
        const float u = map[0] * left + map[1] * y + map[2], v = map[3] * left + map[4] * y + map[5];
        if (!upright || !row)
            for (int i = 0; i < padded; i++) at[i] = locate(u + map[0] * (float)i, width, across + i);
        if (upright) {
            const int32_t top = locate(v, height, down);
            for (int line = top; line < top + 2; line++)
                if (line != last && line != last + 1)
                    sample(image + line * width, at, across, padded, lines[line & 1]);
            last = top;
            for (int i = 0; i < padded; i++) out[i] = blend(lines[top & 1][i], lines[~top & 1][i], down[0]);
        } else {
            for (int i = 0; i < padded; i++) at[i] += width * locate(v + map[3] * (float)i, height, down + i);
            for (int line = 0; line < 2; line++) sample(image + line * width, at, across, padded, lines[line]);
            for (int i = 0; i < padded; i++) out[i] = blend(lines[0][i], lines[1][i], down[i]);
        }
    }
}
