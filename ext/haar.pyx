"""Integral images, and the Haar-like features of a box: raw (`Bank`), or normalised by cell (`Cells`)."""

from libc.math cimport INFINITY, fabs, isfinite, rint, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy, memset

import numpy as np

include "cpu.pxi"

cdef extern from "haar.h" nogil:
    enum:
        LINE "HAAR_LINE"
        MARKS "HAAR_MARKS"
        CORNERS "HAAR_CORNERS"
        PROFILES "HAAR_PROFILES"
        PAIR "HAAR_PAIR"
        RUN "HAAR_RUN"
        UNIT "HAAR_UNIT"

    const int corner_marks "haar_corner_marks"[CORNERS][2]

    ctypedef struct haar_rectangle:
        int corners[4]
        int feature
        float weight

    ctypedef struct haar_axis:
        int marks[MARKS]
        float first_half, second_half, whole, middle_third, centre

    ctypedef struct haar_cells:
        haar_axis x[2]
        haar_axis y[2]
        float edge_weight, floor_squared, length

    float* line_start(float*)
    void total_of "PICK(haar_total)"(const uint8_t*, int, int, int64_t*)
    void integrate_row "PICK(haar_integrate_row)"(const uint8_t*, int, int, const float*, float*)
    void gather "PICK(haar_gather)"(const float*, const int*, int, const int*, int, float*)
    void combine "PICK(haar_combine)"(const float*, const haar_rectangle*, int, float*, Py_ssize_t)
    void cell_pair "PICK(haar_cell_pair)"(const haar_cells*, const float*, int, float*, Py_ssize_t)
    void map_row "PICK(haar_map_row)"(const haar_cells*, const float*, Py_ssize_t, int, float*, int32_t*,
                                      Py_ssize_t)
    void add_scores "PICK(haar_add_scores)"(const int32_t*, Py_ssize_t, const int*, const int32_t*, int,
                                            int32_t*)

cdef enum:
    GRID = 4  # cells along each axis
    FEATURES = 192
    FEATURE_PAIRS = 96
    MAX_BOXES = 16  # whose score maps are made together
    MAX_RECTANGLES = 512
    MAX_CORNERS = 384
    MAX_SIDE = 40000  # of a window, so that a place in it fits an int


cdef class Integral:
    """The integral image of a grey window whose top left pixel is at (x, y) in the frame.

    The window's mean, rounded down, is first taken from every pixel. That keeps the sums small enough for
    float32, and makes a flat window exactly zero.
    """

    cdef float[::1] memory
    cdef float* sums
    cdef int x, y, width, height, stride

    def __cinit__(self, const uint8_t[:, ::1] pixels not None, int x, int y):
        if not (0 < pixels.shape[0] <= MAX_SIDE and 0 < pixels.shape[1] <= MAX_SIDE):
            raise ValueError(f"a window's sides must be from 1 to {MAX_SIDE} px")
        self.x, self.y, self.height, self.width = x, y, pixels.shape[0], pixels.shape[1]
        self.stride = (self.width + LINE) // LINE * LINE
        # The last line of a feature map reads past the image; those lanes are thrown away.
        self.memory = np.empty((self.height + 1) * self.stride + 3 * LINE, np.float32)
        self.sums = line_start(&self.memory[0])
        cdef float* row = self.sums
        cdef int64_t total
        cdef int level, i
        with nogil:
            total_of(&pixels[0, 0], self.width, self.height, &total)
            level = total // (self.width * self.height)
            memset(row, 0, self.stride * sizeof(float))
            for i in range(self.height):
                row += self.stride
                memset(row + self.stride - LINE, 0, LINE * sizeof(float))
                row[0] = 0
                integrate_row(&pixels[i, 0], self.width, level, row + 1 - self.stride, row + 1)
            memset(row + self.stride, 0, 2 * LINE * sizeof(float))

    cdef int place(self, int64_t x, int64_t y, int width, int height) except -1 nogil:
        """The index of a box's top left corner, if the whole box is inside the window."""
        x, y = x - self.x, y - self.y
        if x < 0 or y < 0 or x + width > self.width or y + height > self.height:
            raise ValueError("a box lies outside the integral image")
        return y * self.stride + x


cdef class Bank:
    """Features of a box. Row i of `rectangles` is (feature, left, top, right, bottom), and adds
    weights[i] times the sum of its pixels to that feature. Features are numbered from 0, in order.
    """

    cdef haar_rectangle rectangles[MAX_RECTANGLES]
    cdef int corner_x[MAX_CORNERS]
    cdef int corner_y[MAX_CORNERS]
    cdef int rectangle_count, width, height
    cdef int size, corner_count
    cdef tuple arguments

    def __cinit__(self, const int[:, ::1] rectangles not None, const float[::1] weights not None):
        if rectangles.shape[1] != 5 or not 0 < rectangles.shape[0] == weights.shape[0] <= MAX_RECTANGLES:
            raise ValueError(f"a bank takes 1 to {MAX_RECTANGLES} rectangles of five numbers, a weight each")
        self.arguments = np.array(rectangles), np.array(weights)
        rows = self.arguments[0].tolist()
        corners = sorted({(y, x) for row in rows for x in row[1::2] for y in row[2::2]})
        if len(corners) > MAX_CORNERS or not all(0 <= n <= MAX_SIDE for row in rows for n in row):
            raise ValueError(f"a bank takes up to {MAX_CORNERS} corners, from 0 to {MAX_SIDE} px")
        self.rectangle_count, self.corner_count = len(rows), len(corners)
        index = {corner: c for c, corner in enumerate(corners)}
        cdef int i
        for (y, x), c in index.items():
            self.corner_x[c], self.corner_y[c] = x, y
            self.width, self.height = max(self.width, x), max(self.height, y)
        for i, (feature, left, top, right, bottom) in enumerate(rows):
            if feature not in (self.size - 1, self.size):
                raise ValueError("features must be numbered from 0, in order")
            self.size = feature + 1
            self.rectangles[i].feature, self.rectangles[i].weight = feature, weights[i]
            self.rectangles[i].corners = [index[y, x] for y in (top, bottom) for x in (left, right)]

    def __reduce__(self):
        return Bank, self.arguments

    def features(self, Integral image not None, int x, int y, const int[:, ::1] offsets not None,
                 float[:, ::1] out not None):
        """Fill column i of `out` with the features of the box at (x, y) + offsets[i]."""
        cdef Py_ssize_t count = offsets.shape[0], start = 0, i, used
        if offsets.shape[1] != 2 or out.shape[0] != self.size or out.shape[1] != count:
            raise ValueError("offsets must be N x 2, and out must have a row a feature and N columns")
        cdef int corners[MAX_CORNERS]
        cdef int boxes[LINE]
        cdef float memory[(MAX_CORNERS + 1) * LINE]
        cdef float last[MAX_RECTANGLES * LINE]
        cdef float* values = line_start(memory)
        with nogil:
            for i in range(self.corner_count):
                corners[i] = self.corner_y[i] * image.stride + self.corner_x[i]
            memset(values, 0, self.corner_count * LINE * sizeof(float))
            while start < count:
                used = min(<Py_ssize_t>LINE, count - start)
                for i in range(LINE):
                    boxes[i] = boxes[0] if i >= used else image.place(
                        <int64_t>x + offsets[start + i, 0], <int64_t>y + offsets[start + i, 1],
                        self.width, self.height)
                gather(image.sums, boxes, used, corners, self.corner_count, values)
                if used == LINE:
                    combine(values, self.rectangles, self.rectangle_count, &out[0, start], count)
                else:
                    combine(values, self.rectangles, self.rectangle_count, last, LINE)
                    for i in range(self.size):
                        memcpy(&out[i, start], &last[i * LINE], used * sizeof(float))
                start += used


cdef haar_axis axis_of(marks) except *:
    cdef haar_axis axis
    axis.marks = marks.tolist()
    pieces = [marks[end] - marks[start] for start, end in ((0, 3), (3, 6), (0, 6), (2, 4), (1, 5))]
    if min(pieces) < 1:
        raise ValueError("the marks must leave every rectangle a pixel")
    axis.first_half, axis.second_half, axis.whole, axis.middle_third, axis.centre = 1 / np.array(pieces)
    return axis


cdef class Cells:
    """Six patterns in a small and a large cell at each point of a 4x4 grid, normalised cell by cell.

    Axis 0 is x and axis 1 is y. starts[axis, k] is where the k-th large cell starts in the box, and
    marks[axis, size] are the seven cuts of a cell (see haar.h), from that start. With pixels from 0 to 1, the
    two edge patterns are multiplied by `edge_weight`; then a cell's six values f become
    length * f / sqrt(|f|² + floor²).
    """

    cdef haar_cells cells
    cdef int starts[2][GRID]
    cdef int first[2]  # the extent of all cells
    cdef int size[2]
    cdef tuple arguments

    def __cinit__(self, const int[:, ::1] starts not None, const int[:, :, ::1] marks not None,
                  float edge_weight, float floor, float length):
        at, cuts = np.array(starts), np.array(marks)
        if at.shape != (2, GRID) or cuts.shape != (2, 2, MARKS):
            raise ValueError(f"starts must be 2 x {GRID}, and marks 2 x 2 x {MARKS}")
        if not (-MAX_SIDE <= at.min() and 0 <= cuts.min() and max(at.max(), cuts.max()) <= MAX_SIDE):
            raise ValueError(f"starts and marks must be within {MAX_SIDE} px, and no mark negative")
        if (np.diff(at) < 0).any() or (np.diff(cuts) < 0).any() or not floor >= 1e-6:
            raise ValueError("starts and marks must be in order, and the floor at least 1e-6")
        self.arguments = at, cuts, edge_weight, floor, length
        self.cells.edge_weight, self.cells.length = edge_weight, length
        self.cells.floor_squared = (255 * floor) * (255 * floor)
        for size in range(2):
            self.cells.x[size], self.cells.y[size] = axis_of(cuts[0, size]), axis_of(cuts[1, size])
        for axis in range(2):
            self.starts[axis] = at[axis].tolist()
            self.first[axis] = at[axis, 0]
            self.size[axis] = at[axis, GRID - 1] - at[axis, 0] + cuts[axis].max()

    def __reduce__(self):
        return Cells, self.arguments

    cdef int place(self, Integral image, int64_t x, int64_t y, int reach) except -1 nogil:
        """The index of the first cell of the box at (x, y), if every box within `reach` is in the image."""
        return reach * (image.stride + 1) + image.place(
            x + self.first[0] - reach, y + self.first[1] - reach,
            self.size[0] + 2 * reach, self.size[1] + 2 * reach)

    def features(self, Integral image not None, int x, int y, const int[:, ::1] offsets not None,
                 float[:, ::1] out not None):
        """Fill column i of `out` with the 192 features of the box at (x, y) + offsets[i]."""
        cdef Py_ssize_t count = offsets.shape[0], start = 0, used
        if offsets.shape[1] != 2 or out.shape[0] != FEATURES or out.shape[1] != count:
            raise ValueError("offsets must be N x 2, and out must have a row a feature and N columns")
        cdef int places[2 * CORNERS]
        cdef int boxes[LINE]
        cdef float memory[(2 * CORNERS + 1) * LINE]
        cdef float last[PAIR * LINE]
        cdef float* values = line_start(memory)
        cdef int i, pair, shift
        with nogil:
            for i in range(2 * CORNERS):
                places[i] = (self.cells.y[i // CORNERS].marks[corner_marks[i % CORNERS][1]] * image.stride
                             + self.cells.x[i // CORNERS].marks[corner_marks[i % CORNERS][0]])
            memset(values, 0, 2 * CORNERS * LINE * sizeof(float))
            while start < count:
                used = min(<Py_ssize_t>LINE, count - start)
                for i in range(LINE):
                    boxes[i] = boxes[0] if i >= used else self.place(
                        image, <int64_t>x + offsets[start + i, 0], <int64_t>y + offsets[start + i, 1], 0)
                for pair in range(GRID * GRID):
                    shift = ((self.starts[1][pair // GRID] - self.first[1]) * image.stride
                             + self.starts[0][pair % GRID] - self.first[0])
                    gather(image.sums + shift, boxes, used, places, 2 * CORNERS, values)
                    if used == LINE:
                        cell_pair(&self.cells, values, LINE, &out[pair * PAIR, start], count)
                    else:
                        cell_pair(&self.cells, values, used, last, LINE)
                        for i in range(PAIR):
                            memcpy(&out[pair * PAIR + i, start], &last[i * LINE], used * sizeof(float))
                start += used

    def score_maps(self, Integral image not None, const int[:, ::1] boxes not None,
                   const double[:, ::1] weights not None, float[:, :, ::1] out not None):
        """Fill out[j], of side 2s - 1, with <weights[j], features> of the boxes less than s px from
        boxes[j], which is (x, y), and with minus infinity elsewhere.

        All cells of one size are shifted copies. So twelve feature maps serve every candidate of every box.
        They are made a row at a time, and each row is used up while it is in the cache. The sums are
        of rounded integers, and good to about a thousandth of the largest possible score.
        """
        cdef Py_ssize_t count = boxes.shape[0], side = out.shape[1]
        if not (0 < count == weights.shape[0] == out.shape[0] <= MAX_BOXES and boxes.shape[1] == 2):
            raise ValueError(f"there must be 1 to {MAX_BOXES} boxes of two numbers, with weights and a map")
        if weights.shape[1] != FEATURES or out.shape[2] != side or side % 2 == 0 or side > MAX_SIDE:
            raise ValueError("there must be a weight a feature, and each map must be a square of odd side")
        cdef int reach = side // 2, j, k, x, y, row, half, corner, spans = 0
        cdef int columns[MAX_BOXES][GRID]  # in the image, of each cell of a map's top left box
        cdef int rows[MAX_BOXES][GRID]
        cdef int span_starts[MAX_BOXES * GRID]  # the stretches of an image row that some box needs
        cdef int span_ends[MAX_BOXES * GRID]
        cdef int32_t filters[MAX_BOXES][FEATURE_PAIRS]
        cdef float units[MAX_BOXES]
        cdef Py_ssize_t stride = image.stride + RUN
        cdef int32_t[:, ::1] maps = np.zeros((PAIR // 2, stride), np.int32)
        cdef float[::1] profiles = np.zeros(PROFILES * stride, np.float32)
        cdef int32_t[:, :, ::1] sums = np.zeros((count, side, side + RUN), np.int32)
        cdef uint8_t[::1] needed = np.zeros(image.stride + 1, np.uint8)
        cdef int[::1] halves = np.empty(side, np.intc)  # of each row of the disc
        cdef const int32_t* source
        cdef float* target
        cdef bint made
        with nogil:
            for row in range(side):
                halves[row] = <int>sqrt((reach + 1.0) * (reach + 1) - (<double>row - reach) ** 2 - 0.5)
            for j in range(count):
                corner = self.place(image, boxes[j, 0], boxes[j, 1], reach) - reach * (image.stride + 1)
                for k in range(GRID):
                    columns[j][k] = corner % image.stride + self.starts[0][k] - self.first[0]
                    rows[j][k] = corner // image.stride + self.starts[1][k] - self.first[1]
                    memset(&needed[columns[j][k]], True, side)
                units[j] = <float>(round_weights(&weights[j, 0], filters[j]) * self.cells.length / UNIT)
            for x in range(image.stride):
                if needed[x] and (x == 0 or not needed[x - 1]):
                    span_starts[spans] = x
                if needed[x] and not needed[x + 1]:
                    span_ends[spans] = x + 1
                    spans += 1
            for y in range(image.height):
                made = False
                for j in range(count):
                    for k in range(GRID):
                        row = y - rows[j][k]
                        if not 0 <= row < side:
                            continue
                        for x in range(0 if made else spans):
                            map_row(&self.cells, image.sums + y * image.stride + span_starts[x], image.stride,
                                    span_ends[x] - span_starts[x], &profiles[0], &maps[0, span_starts[x]],
                                    stride)
                        made, half = True, halves[row]
                        add_scores(&maps[0, reach - half], stride, columns[j],
                                   &filters[j][k * GRID * PAIR // 2], 2 * half + 1,
                                   &sums[j, row, reach - half])
            for j in range(count):
                for row in range(side):
                    source, target, half = &sums[j, row, 0], &out[j, row, 0], halves[row]
                    for x in range(side):
                        target[x] = -INFINITY
                    for x in range(reach - half, reach + half + 1):
                        target[x] = units[j] * <float>source[x]


cdef double round_weights(const double* weights, int32_t* pairs) except -1 nogil:
    """Rounds a filter to pairs of 16-bit integers, and returns their unit."""
    cdef double largest = 0, unit
    cdef int k
    for k in range(FEATURES):
        if not isfinite(weights[k]):
            raise ValueError("the weights must be finite")
        largest = max(largest, fabs(weights[k]))
    unit = max(largest, 1e-30) / UNIT
    for k in range(FEATURE_PAIRS):
        pairs[k] = ((<int32_t>rint(weights[2 * k] / unit) & 0xffff)
                    | <int32_t>rint(weights[2 * k + 1] / unit) * 65536)
    return unit
