"""A soft mask of the target in a patch of plus_cut, and how far it reaches.

A raster scan takes each pixel after its left and upper neighbours, so all pixels of a diagonal can be taken
at once. The pixel (x, y) is therefore kept in column y of row x + y. Every second scan runs backwards.
"""

include "common.pxi"

cdef extern from * nogil:
    enum:
        PITCH

    ctypedef struct Diagonal:
        int16_t colour[3][PITCH]
        int16_t low[3][PITCH]
        int16_t high[3][PITCH]
        int16_t barrier[PITCH]

    void extend "PICK(extend)"(const Diagonal *, Py_ssize_t, Diagonal *)
    void flow "PICK(flow)"(const int16_t *, const int16_t *, const int16_t *, int16_t *)

cdef enum:
    UNREACHED = 1 << 14


cdef check_size(Py_ssize_t height, Py_ssize_t width):
    if not (3 <= height <= PITCH and 3 <= width <= PITCH):
        raise ValueError(f"a {width}x{height} image must be 3 to {PITCH} px a side")


def barrier(const uint32_t[:, ::1] patch):
    """Give each pixel's least range of colours on any path to the patch's border, summed over the colours.

    This is the minimum barrier distance, approximated by three raster scans in alternate directions.
    """
    check_size(patch.shape[0], patch.shape[1])
    cdef int height = patch.shape[0], width = patch.shape[1], count = height + width - 1, scan, step, x, y, k
    cdef int16_t[:, ::1] out = np.empty((height, width), np.int16)
    cdef Scratch memory = Scratch(count * sizeof(Diagonal) // sizeof(float))
    cdef Diagonal *rows = <Diagonal *>memory.floats
    cdef Diagonal *row
    with nogil:
        memset(rows, 0, count * sizeof(Diagonal))
        for y in range(height):
            for x in range(width):
                row = &rows[x + y]
                row.barrier[y] = UNREACHED if 0 < y < height - 1 and 0 < x < width - 1 else 0
                for k in range(3):
                    row.colour[k][y] = row.low[k][y] = row.high[k][y] = patch[y, x] >> 8 * k & 255
        for scan in range(3):  # The border, and all that is no pixel, has the barrier 0 and never changes.
            step = -1 if scan % 2 else 1
            for k in range(1, count - 1):
                row = &rows[k if step > 0 else count - 1 - k]
                extend(row - step, 0, row)
                extend(row - step, -step, row)
        for y in range(height):
            for x in range(width):
                out[y, x] = rows[x + y].barrier[y]
    return out.base


def connected(const uint8_t[:, ::1] mask, int seed):
    """Sum the mask over 3x3 pixels, and lower each sum to the weakest on its best path to the centre.

    The centre reaches `seed` pixels each way. Two scans each way approximate the paths. The border is 0.
    """
    check_size(mask.shape[0], mask.shape[1])
    cdef int height = mask.shape[0], width = mask.shape[1], count = height + width - 1, scan, step, x, y, k
    cdef int16_t[:, ::1] out = np.empty((height, width), np.int16)
    cdef int16_t columns[PITCH]
    cdef int16_t sums[2 * PITCH][PITCH]
    cdef int16_t levels[2 * PITCH][PITCH]
    with nogil:
        memset(sums, 0, sizeof(sums))
        memset(levels, 0, sizeof(levels))
        for y in range(1, height - 1):
            for x in range(width):
                columns[x] = mask[y - 1, x] + mask[y, x] + mask[y + 1, x]
            for x in range(1, width - 1):
                sums[x + y][y] = columns[x - 1] + columns[x] + columns[x + 1]
                if abs(2 * y + 1 - height) // 2 < seed and abs(2 * x + 1 - width) // 2 < seed:
                    levels[x + y][y] = sums[x + y][y]
        for scan in range(4):
            step = -1 if scan % 2 else 1
            for k in range(2, count - 2):
                y = k if step > 0 else count - 1 - k
                flow(sums[y], levels[y - step], &levels[y - step][0] - step, levels[y])
        for y in range(height):
            for x in range(width):
                out[y, x] = levels[x + y][y]
    return out.base


def reaches(const int16_t[:, ::1] mask, const double[::1] levels):
    """Measure how many pixels the mask reaches to the right, left, bottom and top of its centre.

    Give the means and variances over cuts at these shares of its peak. Each cut is a ramp, for fractions.
    """
    check_size(mask.shape[0], mask.shape[1])
    cdef int side = <int>mask.shape[0], half = side // 2, x, y, edge, i
    if mask.shape[1] != side or side % 2 or not levels.shape[0]:
        raise ValueError("the mask must be a square of even side, and there must be levels")
    cdef int16_t profiles[2][PITCH]  # These are the largest values of each column, and of each row.
    cdef int16_t peak = 1, most
    cdef double[4] means, variances
    cdef double reach, total, squares, value
    cdef Py_ssize_t n
    with nogil:
        memset(profiles, 0, sizeof(profiles))
        for y in range(side):
            most = 0
            for x in range(side):
                most, profiles[0][x] = max(most, mask[y, x]), max(profiles[0][x], mask[y, x])
            profiles[1][y], peak = most, max(peak, most)
        for edge in range(4):
            total = squares = 0
            for n in range(levels.shape[0]):
                reach = 0
                for i in range(half):
                    value = profiles[edge // 2][i if edge % 2 else half + i]
                    reach += min(max((value / peak - levels[n]) * 16 + 0.5, 0), 1)
                total, squares = total + reach, squares + reach * reach
            means[edge] = total / levels.shape[0]
            variances[edge] = max(squares / levels.shape[0] - means[edge] * means[edge], 0)
    return means, variances
