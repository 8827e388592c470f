"""What `plus` sees in the patches that plus_cut makes: cells of gradients, and histograms of colours."""

include "common.pxi"

cdef extern from * nogil:
    enum:
        CELL, DIRECTIONS, CHANNELS

    void histograms "PICK(histograms)"(const uint32_t *, int, int, int16_t *, uint16_t *)
    void channels "PICK(channels)"(const uint32_t *, int, int, const uint16_t *, float *, int16_t *)

cdef enum:
    BINS = 4096  # Each of the three colours has 16 levels.
    MAX_SIDE = 512


cdef (int, int) grid_of(Py_ssize_t height, Py_ssize_t width) except *:
    """Give the rows and columns of cells in a patch."""
    if not (CELL + 6 <= min(height, width) and max(height, width) <= MAX_SIDE
            and height % CELL == width % CELL == 6 % CELL):
        raise ValueError(f"a patch must be whole cells and a border of 3 px, at most {MAX_SIDE} px a side")
    return (height - 6) // CELL, (width - 6) // CELL


def describe(const uint32_t[:, :, ::1] patches):
    """Give the features (n, rows, columns, 32) of patches shaped (n, 4 rows + 6, 4 columns + 6).

    The channels: 16 directions of the gradient, 8 without their sign, and the sum of those; brightness, its
    distance from mid-grey, and its excess over the neighbours'; red, green, blue and yellow.
    """
    cdef int rows, columns
    rows, columns = grid_of(patches.shape[1], patches.shape[2])
    cdef int cells = (rows + 2) * (columns + 2)
    cdef int16_t[:, :, :, ::1] out = np.empty((patches.shape[0], rows, columns, CHANNELS), np.int16)
    cdef Py_ssize_t n, shorts = cells * DIRECTIONS + 3 * (2 * CELL + 2) * patches.shape[2]
    cdef Scratch planes = Scratch(5 * cells + shorts // 2)
    cdef uint16_t *votes = <uint16_t *>(planes.floats + 5 * cells)
    with nogil:
        for n in range(patches.shape[0]):
            histograms(&patches[n, 0, 0], rows, columns, <int16_t *>(votes + cells * DIRECTIONS), votes)
            channels(&patches[n, 0, 0], rows, columns, votes, planes.floats, &out[n, 0, 0, 0])
    return out.base


cdef inline int colour_bin(const uint32_t *patch, Py_ssize_t width, Py_ssize_t row, Py_ssize_t column,
                           int which) noexcept nogil:
    """Give the bin of one of the four pixels that stand for a cell. Their columns in it are 1, 3, 0 and 2."""
    cdef uint32_t pixel = patch[(CELL * row + 3 + which) * width + CELL * column + 3 + (2 * which + 1) % 5]
    return (pixel >> 4 & 0xf) | (pixel >> 8 & 0xf0) | (pixel >> 12 & 0xf00)


def histogram(const uint32_t[:, ::1] patch, const float[:, ::1] weights):
    """Share each cell's weight among the bins of its pixels."""
    if patch.shape[0] != CELL * weights.shape[0] + 6 or patch.shape[1] != CELL * weights.shape[1] + 6:
        raise ValueError("there must be a weight for each cell of the patch")
    cdef float[::1] out = np.zeros(BINS, np.float32)
    cdef Py_ssize_t row, column
    cdef int which
    cdef float share
    with nogil:
        for row in range(weights.shape[0]):
            for column in range(weights.shape[1]):
                share = weights[row, column] / 4
                for which in range(4 if share else 0):
                    out[colour_bin(&patch[0, 0], patch.shape[1], row, column, which)] += share
    return out.base


def look_up(const uint32_t[:, :, ::1] patches, const float[::1] table):
    """Give, for each cell of each patch, the mean of the table's values for its pixels."""
    if table.shape[0] != BINS:
        raise ValueError(f"the table must have {BINS} values")
    rows, columns = grid_of(patches.shape[1], patches.shape[2])
    cdef float[:, :, ::1] out = np.empty((patches.shape[0], rows, columns), np.float32)
    cdef Py_ssize_t n, row, column
    cdef int which
    cdef float total
    with nogil:
        for n in range(out.shape[0]):
            for row in range(out.shape[1]):
                for column in range(out.shape[2]):
                    total = 0
                    for which in range(4):
                        total += table[colour_bin(&patches[n, 0, 0], patches.shape[2], row, column, which)]
                    out[n, row, column] = total / 4
    return out.base


def mute(int16_t[:, :, :, ::1] cells, const float[:, :, ::1] likelihood, float amount):
    """Multiply each cell by 1 + amount * (2 * likelihood - 1), kept within 0 and 1 + 0.3 amount."""
    cdef Py_ssize_t i, channel, channels = cells.shape[3], count = 1
    for i in range(3):
        if cells.shape[i] != likelihood.shape[i]:
            raise ValueError("there must be a likelihood for each cell")
        count *= cells.shape[i]
    if count == 0 or channels == 0 or not 0 <= amount <= 1:
        raise ValueError("there must be cells, and the amount must be 0 to 1")
    cdef int16_t *cell = &cells[0, 0, 0, 0]
    cdef const float *values = &likelihood[0, 0, 0]
    cdef float excess
    cdef int16_t gain  # It is in 16384ths.
    with nogil:
        for i in range(count):
            excess = 2 * values[i] - 1
            excess = (excess if excess < <float>0.3 else <float>0.3) if excess > -1 else -1
            gain = <int16_t>(16384 + 16384 * amount * excess)
            for channel in range(channels):
                cell[channel] = <int16_t>(<int16_t>(cell[channel] * 4) * gain >> 16)
            cell += channels
