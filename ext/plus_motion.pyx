"""What moves against the background between two patches: the background's motion, and what it leaves over.

Images here are grey, with two pixels to a cell's side. Float sums have a fixed order.
"""

from libc.math cimport fabsf
from libc.stdint cimport uint8_t, uint32_t
from libc.stdlib cimport abs

import numpy as np

cdef enum:
    MAX_SIDE = 256
    REACH = 8  # cells that the search for the background's shift covers, each way
    CAP = 16  # grey levels: no cell's mismatch counts for more in that search
    OUTLIER = 6  # grey levels: a difference that halves a pixel's weight in the fit, and is half a change
    STEPS = 4
    RIDGE = 1000  # keeps the fit still where the background is plain


cdef check_pair(const uint8_t[:, ::1] now, const uint8_t[:, ::1] before):
    cdef int axis
    for axis in range(2):
        side = now.shape[axis]
        if side != before.shape[axis] or side % 2 or not 4 <= side <= MAX_SIDE:
            raise ValueError(f"the images must have one size, with even sides of 4 to {MAX_SIDE} px")


cdef inline uint32_t green(uint32_t pixel) noexcept nogil:
    return pixel >> 8 & 255


def grey(const uint32_t[:, ::1] patch not None):
    """The mean green of each 2x2 pixels within the patch's border of 3 px."""
    if patch.shape[0] < 8 or patch.shape[1] < 8:
        raise ValueError("the patch must have pixels within its border")
    result = np.empty((patch.shape[0] // 2 - 3, patch.shape[1] // 2 - 3), np.uint8)
    cdef uint8_t[:, ::1] out = result
    cdef Py_ssize_t x, y, width = out.shape[1]
    cdef const uint32_t *a
    cdef const uint32_t *b
    cdef uint8_t *row
    with nogil:
        for y in range(out.shape[0]):
            a, b, row = &patch[2 * y + 3, 3], &patch[2 * y + 4, 3], &out[y, 0]
            for x in range(width):
                row[x] = (green(a[2 * x]) + green(a[2 * x + 1]) + green(b[2 * x]) + green(b[2 * x + 1])) >> 2
    return result


cdef inline uint8_t cell_mean(const uint8_t[:, ::1] image, int row, int column) noexcept nogil:
    """Beyond the image, the edge cells repeat."""
    cdef Py_ssize_t y = min(max(2 * row, 0), image.shape[0] - 2)
    cdef Py_ssize_t x = min(max(2 * column, 0), image.shape[1] - 2)
    return (image[y, x] + image[y, x + 1] + image[y + 1, x] + image[y + 1, x + 1]) >> 2


cdef int mismatch(const uint8_t *a, const uint8_t *b, const uint8_t *caps, int count) noexcept nogil:
    cdef int i, total = 0
    cdef uint8_t gap
    for i in range(count):
        gap = max(a[i], b[i]) - min(a[i], b[i])
        total += min(gap, caps[i])
    return total


def background_shift(const uint8_t[:, ::1] now not None, const uint8_t[:, ::1] before not None, int margin):
    """The (x, y) in pixels, by whole cells, that takes the outer `margin` cells of `now` into `before`."""
    check_pair(now, before)
    cdef int rows = <int>now.shape[0] // 2, columns = <int>now.shape[1] // 2, pitch = columns + 2 * REACH
    cdef uint8_t[:, :, ::1] planes = np.zeros((3, rows + 2 * REACH + 1, pitch), np.uint8)
    cdef int x, y, cost, least = 1 << 30, best_x = 0, best_y = 0
    with nogil:
        for y in range(rows + 2 * REACH):
            for x in range(pitch):
                planes[1, y, x] = cell_mean(before, y - REACH, x - REACH)
        for y in range(rows):
            for x in range(columns):
                planes[0, y, x] = cell_mean(now, y, x)
                planes[2, y, x] = CAP if min(x, y, columns - 1 - x, rows - 1 - y) < margin else 0
        for y in range(-REACH, REACH + 1):
            for x in range(-REACH, REACH + 1):
                cost = x * x + y * y + mismatch(  # the distance settles ties
                    &planes[0, 0, 0], &planes[1, y + REACH, x + REACH], &planes[2, 0, 0], rows * pitch
                )
                if cost < least:
                    least, best_x, best_y = cost, x, y
    return 2 * best_x, 2 * best_y


cdef inline float difference(
    const uint8_t *now, const uint8_t *before, int height, int width, const float *flow, int x, int y
) noexcept nogil:
    """A pixel of `now` less what the flow takes it to in `before`; 0 if that is outside."""
    cdef float a = <float>(2 * x + 1 - width) / width, b = <float>(2 * y + 1 - height) / height
    cdef float u = x + (flow[0] + flow[1] * a + flow[2] * b), v = y + (flow[3] + flow[4] * a + flow[5] * b)
    if not (0 <= u < width - 1 and 0 <= v < height - 1):
        return 0
    cdef const uint8_t *p = before + <int>v * width + <int>u
    u, v = u - <int>u, v - <int>v
    cdef float upper = p[0] + u * (p[1] - p[0]), lower = p[width] + u * (p[width + 1] - p[width])
    return now[y * width + x] - (upper + v * (lower - upper))


cdef void solve(double[6][7] system) noexcept nogil:
    """Gauss-Jordan elimination of a positive definite system. The last column becomes the solution."""
    cdef int i, j, k
    for i in range(6):
        for k in range(6, i - 1, -1):
            system[i][k] /= system[i][i]
        for j in range(6):
            if j != i:
                for k in range(6, i - 1, -1):
                    system[j][k] -= system[j][i] * system[i][k]


def background_flow(
    const uint8_t[:, ::1] now not None, const uint8_t[:, ::1] before not None, int margin, shift
):
    """Refines `shift` to an affine flow by robust Gauss-Newton steps, on a pixel of each outer cell.

    Its six values are the flow's x and then its y, as weights of (1, a, b); a and b go from -1 to 1 across
    and down the image.
    """
    check_pair(now, before)
    result = np.array([shift[0], 0, 0, shift[1], 0, 0], np.float32)
    cdef float[::1] flow = result
    cdef int height = <int>now.shape[0], width = <int>now.shape[1], x, y, i, j, _
    cdef double system[6][7]
    cdef float terms[8]
    cdef float sums[6][8]
    cdef float weight
    terms[7] = 0  # pads the rows of the sums to whole vectors
    with nogil:
        for _ in range(STEPS):
            for i in range(6):
                for j in range(8):
                    sums[i][j] = RIDGE if i == j else 0
            for y in range(2, height - 1, 2):
                for x in range(2, width - 1, 2):
                    if min(x, y, width - x, height - y) >= 2 * margin:
                        continue
                    terms[0] = <float>(now[y, x + 1] - now[y, x - 1]) / 2
                    terms[3] = <float>(now[y + 1, x] - now[y - 1, x]) / 2
                    for i in range(0, 6, 3):
                        terms[i + 1] = terms[i] * (<float>(2 * x + 1 - width) / width)
                        terms[i + 2] = terms[i] * (<float>(2 * y + 1 - height) / height)
                    terms[6] = difference(&now[0, 0], &before[0, 0], height, width, &flow[0], x, y)
                    weight = <float>(OUTLIER * OUTLIER) / (OUTLIER * OUTLIER + terms[6] * terms[6])
                    for i in range(6):
                        for j in range(8):
                            sums[i][j] += weight * terms[i] * terms[j]
            for i in range(6):
                for j in range(7):
                    system[i][j] = sums[i][j]
            solve(system)
            for i in range(6):
                flow[i] += <float>system[i][6]
    return result


def changes(
    const uint8_t[:, ::1] now not None, const uint8_t[:, ::1] before not None, const float[::1] flow not None
):
    """For each cell, 0 to 1: how much it differs from `before` along the flow. Sharp edges get some slack."""
    check_pair(now, before)
    if flow.shape[0] != 6:
        raise ValueError("the flow must have six values")
    cdef int height = <int>now.shape[0], width = <int>now.shape[1], x, y, edge
    result = np.zeros((height // 2, width // 2), np.float32)
    cdef float[:, ::1] out = result
    cdef float gap
    with nogil:
        for y in range(1, height - 1):
            for x in range(1, width - 1):
                gap = fabsf(difference(&now[0, 0], &before[0, 0], height, width, &flow[0], x, y))
                edge = abs(now[y, x + 1] - now[y, x - 1]) + abs(now[y + 1, x] - now[y - 1, x])
                out[y // 2, x // 2] += gap / (4 * (gap + OUTLIER) + <float>0.75 * edge)
    return result
