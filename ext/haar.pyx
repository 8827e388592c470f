"""Integral images, and the Haar-like features of the paper's tracker, which are normalised by cell."""

from libc.limits cimport INT_MAX
from libc.math cimport fabs, isfinite, sqrt

include "common.pxi"

cdef extern from * nogil:
    enum:
        MARKS, PATTERNS, PROFILES, PAIR, UNIT

    ctypedef struct Axis:
        int marks[MARKS]
        float first_half, second_half, whole, middle_third, centre

    ctypedef struct CellPair:
        Axis x[2]
        Axis y[2]
        float edge_weight, floor_squared, length

    void integrate "PICK(integrate)"(const uint8_t*, int, int, float*, Py_ssize_t)
    void pair_features "PICK(pair_features)"(const CellPair*, float*, Py_ssize_t, const int*, int, float*)
    void map_row "PICK(map_row)"(const CellPair*, const float*, Py_ssize_t, int, float*, int32_t*, Py_ssize_t)
    void add_scores "PICK(add_scores)"(const int32_t*, Py_ssize_t, const int*, const int32_t*, int, int,
                                       int32_t**)

cpdef enum:
    OVERHANG = 1  # The cells of a tiny box stick out of it by this many pixels.
    FEATURES = 192
    BATCH = 16  # Features are made for a multiple of so many boxes, which fill the widest vector.

cdef enum:
    GRID = 4  # Each axis has this many cells.
    FEATURE_PAIRS = 96
    MAX_BOXES = 16  # So many score maps can be made together.
    MAX_SIDE = 40000  # An index into a window of this side fits an int.

cdef double ROUNDER = 1.5 * 2.0 ** 52  # Adding it and taking it away rounds to even, without a call.


cpdef (int64_t, int64_t, int64_t, int64_t) bounds(list boxes, int margin):
    """Give the least box x, y, w, h that holds these boxes and a margin."""
    cdef int x, y, w, h
    cdef int64_t left = INT_MAX, top = INT_MAX, right = -INT_MAX, bottom = -INT_MAX
    for x, y, w, h in boxes:
        left, right = min(left, <int64_t>x), max(right, <int64_t>x + w)
        top, bottom = min(top, <int64_t>y), max(bottom, <int64_t>y + h)
    return left - margin, top - margin, right - left + 2 * <int64_t>margin, bottom - top + 2 * <int64_t>margin


cdef class Integral:
    """The integral image of some boxes and a margin, within a grey window that lies at (x, y) in the frame.

    The mean, rounded down, is first taken from every pixel. That keeps the sums small enough for float32, and
    makes a flat image exactly zero.
    """

    cdef Scratch memory
    cdef float* sums
    cdef int x, y, width, height, stride

    def __cinit__(self, const uint8_t[:, ::1] window, int x, int y, list boxes, int margin):
        cdef int64_t left, top, width, height, row
        left, top, width, height = bounds(boxes, margin)
        if not (0 < width <= MAX_SIDE and 0 <= left - x <= window.shape[1] - width
                and 0 < height <= MAX_SIDE and 0 <= top - y <= window.shape[0] - height):
            raise ValueError(f"the boxes must lie in the window, and span 1 to {MAX_SIDE} px")
        self.x, self.y, self.width, self.height = left, top, width, height
        self.stride = (self.width + 2 * LINE - 1) // LINE * LINE
        # The last line of a feature map reads past the image; those lanes are thrown away.
        cdef Py_ssize_t size = (self.height + 1) * <Py_ssize_t>self.stride + 3 * LINE
        self.memory = Scratch(size + self.width * self.height // sizeof(float) + LINE)
        self.sums = self.memory.floats + LINE - 1  # Column 1, where the sums start, is on a cache line.
        cdef uint8_t* pixels = <uint8_t*>(self.memory.floats + size)
        with nogil:
            for row in range(self.height):
                memcpy(pixels + row * self.width, &window[top - y + row, left - x], self.width)
            memset(self.memory.floats, 0, (self.stride + LINE) * sizeof(float))
            memset(self.sums + (self.height + 1) * self.stride, 0, 2 * LINE * sizeof(float))
            integrate(pixels, self.width, self.height, self.sums + 1, self.stride)


cdef Axis axis_of(int side, int scale):
    """Cut a cell that is `scale` fifths of a box's side. Marks count from the start of the large cell."""
    cdef int length = cell_length(side, scale), start = (cell_length(side, 2) - length) // 2
    cdef int quarter = (length + 2) // 4, third = (length + 1) // 3, half = (length + 1) // 2
    cdef Axis axis
    cuts = [0, quarter, third, half, length - third, length - quarter, length]
    axis.marks = [start + cut for cut in cuts]
    pieces = [half, length - half, length, length - 2 * third, length - 2 * quarter]
    axis.first_half, axis.second_half, axis.whole, axis.middle_third, axis.centre = 1 / np.array(pieces)
    return axis


cdef int cell_length(int side, int scale) noexcept:
    """Round a length once, so that all cells of a size are shifted copies. Each third needs a pixel."""
    return max((2 * scale * side + 5) // 10, 3)


cdef class Cells:
    """The features of a box of one size: six patterns, in cells of 1/5 and 2/5 of it, centred on a 4x4 grid.

    With pixels from 0 to 1, the two edge patterns are multiplied by `edge_weight`. Then a cell's six values f
    are divided by sqrt(|f|² + floor²), and all are scaled so that the whole vector is at most `gain` long.
    """

    cdef CellPair cells
    cdef int columns[GRID]  # The large cells start at these columns and rows, from OVERHANG outside the box.
    cdef int rows[GRID]
    cdef int width, height
    cdef tuple arguments

    def __cinit__(self, int width, int height, float edge_weight, float floor, double gain):
        if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE and floor >= 1e-6):
            raise ValueError(f"the sides must be 1 to {MAX_SIDE} px, and the floor at least 1e-6")
        self.width, self.height, self.arguments = width, height, (width, height, edge_weight, floor, gain)
        self.cells.edge_weight, self.cells.length = edge_weight, gain / sqrt(2 * GRID * GRID)
        self.cells.floor_squared = (255 * floor) * (255 * floor)
        for size in range(2):
            self.cells.x[size], self.cells.y[size] = axis_of(width, size + 1), axis_of(height, size + 1)
        for k in range(GRID):  # Cell k is centred on k + 1 fifths of the side. This rounds tenths of a pixel.
            self.columns[k] = (2 * (k + 1) * width - 5 * cell_length(width, 2) + 10 * OVERHANG + 5) // 10
            self.rows[k] = (2 * (k + 1) * height - 5 * cell_length(height, 2) + 10 * OVERHANG + 5) // 10

    def __reduce__(self):
        return Cells, self.arguments

    cdef int corner(self, Integral image, int64_t x, int64_t y, int reach) except -1 nogil:
        """Give the index at which the boxes within `reach` of (x, y) start, if all are inside the image."""
        cdef int margin = reach + OVERHANG
        x, y = x - image.x, y - image.y
        if not (margin <= x <= image.width - self.width - margin
                and margin <= y <= image.height - self.height - margin):
            raise ValueError("a box lies outside the integral image")
        return (y - margin) * image.stride + x - margin

    def features(self, Integral image, list boxes, const int[:, ::1] offsets, float[:, :, ::1] out):
        """Fill out[j, :, i] with the 192 features of boxes[j], which starts x, y, moved by offsets[i]."""
        cdef Py_ssize_t count = offsets.shape[0], i, j, pair
        if (offsets.shape[1], out.shape[0], out.shape[1], out.shape[2]) != (2, len(boxes), FEATURES, count):
            raise ValueError("offsets must be N x 2, and out must be 192 x N for each box")
        if count % BATCH:
            raise ValueError(f"the number of offsets must be a multiple of {BATCH}")
        cdef Scratch memory = Scratch(count)
        cdef int* corners = <int*>memory.floats
        cdef int64_t x, y
        for j in range(out.shape[0]):
            x, y = <int>boxes[j][0], <int>boxes[j][1]
            with nogil:
                for i in range(count):
                    corners[i] = self.corner(image, x + offsets[i, 0], y + offsets[i, 1], 0)
                for pair in range(GRID * GRID):
                    i = self.rows[pair // GRID] * image.stride + self.columns[pair % GRID]
                    pair_features(&self.cells, image.sums + i, image.stride, corners, count,
                                  &out[j, pair * PAIR, 0])

    def score_maps(self, Integral image, list boxes, const double[:, ::1] weights, float[:, :, ::1] out):
        """Fill a disc of out[j], a square of side 2s - 1, with <weights[j], features> of the boxes that are
        less than s px from boxes[j], which starts x, y.

        All cells of one size are shifted copies. So twelve feature maps serve every candidate of every box.
        They are made a row at a time, and each row is used up while it is in the cache. The sums are
        of rounded integers, and good to about a thousandth of the largest possible score.
        """
        cdef Py_ssize_t count = len(boxes), side = out.shape[1], j, k, x, y
        if not (0 < count == weights.shape[0] == out.shape[0] <= MAX_BOXES):
            raise ValueError(f"there must be 1 to {MAX_BOXES} boxes, each with weights and a map")
        if weights.shape[1] != FEATURES or out.shape[2] != side or side % 2 == 0 or side > MAX_SIDE:
            raise ValueError("there must be a weight a feature, and each map must be a square of odd side")
        cdef int reach = side // 2, wide = side + LINE, left = image.width, right = 0, first, end, used, half
        cdef int columns[MAX_BOXES][GRID]  # The cells of each map's top left box start here in the image.
        cdef int rows[MAX_BOXES][GRID]
        cdef int32_t filters[MAX_BOXES][FEATURE_PAIRS]
        cdef float units[MAX_BOXES]
        for j in range(count):
            y, x = divmod(self.corner(image, <int>boxes[j][0], <int>boxes[j][1], reach), image.stride)
            for k in range(GRID):
                columns[j][k], rows[j][k] = x + self.columns[k], y + self.rows[k]
            left, right = min(left, columns[j][0]), max(right, columns[j][GRID - 1] + side)
            units[j] = <float>(round_weights(&weights[j, 0], filters[j]) * self.cells.length / UNIT)
        cdef Py_ssize_t stride = image.stride + 4 * LINE, buffers = (2 * PROFILES + PATTERNS + 1) * stride
        cdef Scratch memory = Scratch(buffers + count * side * wide + side)
        cdef int32_t* maps = <int32_t*>memory.floats + 2 * PROFILES * stride + (-left & (LINE - 1))
        cdef int32_t* sums = <int32_t*>memory.floats + buffers
        cdef int32_t* halves = sums + count * side * wide  # These are the half widths of the disc's rows.
        cdef int32_t* targets[2]
        cdef bint made
        with nogil:
            memset(memory.floats, 0, (buffers + count * side * wide) * sizeof(float))
            for y in range(side):
                halves[y] = <int>sqrt((y + 1.0) * (side - y) - 0.5)
            for y in range(image.height):
                made = False
                for j in range(count):
                    first = end = 0  # These rows of the grid have cells on this row of the image.
                    for k in range(GRID):
                        first, end = first + (y - rows[j][k] >= side), end + (y >= rows[j][k])
                    if first < end and not made:
                        map_row(&self.cells, image.sums + y * image.stride + left, image.stride, right - left,
                                memory.floats, maps + left, stride)
                        made = True
                    while first < end:
                        used = min(end - first, 2)
                        half = max(halves[y - rows[j][first]], halves[y - rows[j][first + used - 1]])
                        for k in range(used):
                            targets[k] = sums + (j * side + y - rows[j][first + k]) * wide + reach - half
                        add_scores(maps + reach - half, stride, columns[j],
                                   &filters[j][first * GRID * PATTERNS], used, 2 * half + 1, targets)
                        first += used
            for j in range(count):
                for y in range(side):
                    for x in range(reach - halves[y], reach + halves[y] + 1):
                        out[j, y, x] = units[j] * sums[(j * side + y) * wide + x]


cdef double round_weights(const double* weights, int32_t* pairs) except -1 nogil:
    """Round a filter to pairs of 16-bit integers, and give their unit."""
    cdef double largest = 0, unit
    cdef int k
    for k in range(FEATURES):
        if not isfinite(weights[k]):
            raise ValueError("the weights must be finite")
        largest = max(largest, fabs(weights[k]))
    unit = max(largest, 1e-30) / UNIT
    for k in range(FEATURE_PAIRS):
        pairs[k] = ((<int32_t>(weights[2 * k] / unit + ROUNDER - ROUNDER) & 0xffff)
                    | <int32_t>(weights[2 * k + 1] / unit + ROUNDER - ROUNDER) * 65536)
    return unit
