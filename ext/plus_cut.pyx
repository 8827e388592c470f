"""Cuts the patches that `plus` sees out of a frame. A pixel is packed as blue | green << 8 | red << 16."""

from libc.math cimport ceil, fabs, sqrt
from libc.stddef cimport ptrdiff_t

include "common.pxi"

cdef extern from * nogil:
    enum:
        RUN, SPARE

    void shrink_row(const uint8_t *upper, const uint8_t *lower, const ptrdiff_t *taps, ptrdiff_t colour,
                    int single, ptrdiff_t quick, uint32_t *out, ptrdiff_t count)
    void warp_patch "PICK(warp_patch)"(const uint32_t *, int, int, const float *, uint32_t *, int, int)

cdef enum:
    MAX_SIDE = 2048  # This limit on the images made here keeps every index within an int.
    MAX_POSES = 64
    CELL = 4  # A cell has this many pixels a side.


cdef struct Axis:  # The blocks of pixels that the patches touch, along one axis of the frame.
    Py_ssize_t pitch  # The pixels in a block.
    Py_ssize_t first
    int count


cdef Axis fit_axis(double (*maps)[6], int count, int axis, int height, int width, Py_ssize_t limit) except *:
    """Choose the blocks for these 2x3 maps into the frame, and turn them into maps into the blocks."""
    cdef double *row = &maps[count // 2][3 * axis]
    cdef double reach = 0, centre = row[2]
    cdef double pitch = max(<Py_ssize_t>(sqrt(row[0] * row[0] + row[1] * row[1]) + 0.4), 1)
    cdef int n
    for n in range(count):
        row = &maps[n][3 * axis]
        reach = max(reach, (fabs(row[0]) * width + fabs(row[1]) * height) / 2)
    cdef Py_ssize_t whole = max(<Py_ssize_t>ceil(limit / pitch), 2)
    cdef Py_ssize_t first = min(max(<Py_ssize_t>((centre - reach) / pitch) - 1, 0), whole - 2)
    cdef Py_ssize_t end = max(min(<Py_ssize_t>((centre + reach) / pitch) + 2, whole), first + 2)
    if end - first > MAX_SIDE:
        raise ValueError("the poses must be of similar sizes")
    for n in range(count):
        row = &maps[n][3 * axis]
        row[0], row[1], row[2] = row[0] / pitch, row[1] / pitch, row[2] / pitch - first - 0.5
    return Axis(<Py_ssize_t>pitch, first, <int>(end - first))


cdef void place_taps(ptrdiff_t *taps, Axis axis, Py_ssize_t limit, Py_ssize_t stride) noexcept nogil:
    """Write the byte offsets of the two pixels that stand for each block along one axis."""
    cdef Py_ssize_t i, start, inset = axis.pitch // 4
    for i in range(axis.count):
        start = i * axis.pitch
        taps[2 * i] = min(start + inset, limit - 1) * stride
        taps[2 * i + 1] = min(start + axis.pitch - 1 - inset, limit - 1) * stride


cdef void shrink(const uint8_t[:, :, :] frame, Axis down, Axis across, uint32_t *out) noexcept nogil:
    """Write the means of the blocks from the frame's corner on. Four pixels stand for each block."""
    cdef ptrdiff_t rows[2 * MAX_SIDE]
    cdef ptrdiff_t columns[2 * MAX_SIDE]
    place_taps(rows, down, frame.shape[0], frame.strides[0])
    place_taps(columns, across, frame.shape[1], frame.strides[1])
    cdef ptrdiff_t colour = frame.strides[2] if frame.shape[2] == 3 else 0
    cdef ptrdiff_t quick = across.count if colour == 1 and frame.strides[1] > 0 else 0, y
    while quick and columns[2 * quick - 1] == (frame.shape[1] - 1) * frame.strides[1]:
        quick -= 1  # Nothing need lie after a row's last pixel.
    cdef const uint8_t *first = &frame[0, 0, 0]
    cdef bint single = down.pitch == across.pitch == 1
    for y in range(down.count):
        shrink_row(first + rows[2 * y], first + rows[2 * y + 1], columns, colour, single, quick,
                   out + y * across.count, across.count)


def cut(frame, poses, int rows, int columns):
    """Cut a patch of 4 rows + 6 by 4 columns + 6 packed pixels for each pose, whose cells it covers.

    A pose is (x, y, across, down, cos, sin), and all have one centre and similar sizes. One slice of the grey
    or BGR frame is read, shrunk by whole factors, and then sampled bilinearly. Edge pixels repeat.
    """
    if min(rows, columns) < 1 or max(rows, columns) > (RUN - 6) // CELL:
        raise ValueError(f"a grid must be 1 to {(RUN - 6) // CELL} cells a side")
    cdef int count = len(poses), height = CELL * rows + 6, width = CELL * columns + 6, n, i
    if not 1 <= count <= MAX_POSES:
        raise ValueError(f"there must be 1 to {MAX_POSES} poses")
    cdef double maps[MAX_POSES][6]
    cdef double x, y, w, h, cos, sin
    for n in range(count):
        x, y, w, h, cos, sin = poses[n][:]
        maps[n] = [cos * w / CELL, -sin * h / CELL, x, sin * w / CELL, cos * h / CELL, y]
        for i in range(6):
            if not fabs(maps[n][i]) < 1e9:
                raise ValueError("the poses must be finite")
    cdef Axis across = fit_axis(maps, count, 0, height, width, frame.shape[1])
    cdef Axis down = fit_axis(maps, count, 1, height, width, frame.shape[0])
    part = frame[
        down.first * down.pitch : (down.first + down.count) * down.pitch,
        across.first * across.pitch : (across.first + across.count) * across.pitch,
    ]
    cdef const uint8_t[:, :, :] pixels = part if part.ndim == 3 else part[..., None]
    if pixels.shape[0] < 1 or pixels.shape[1] < 1 or pixels.shape[2] not in (1, 3):
        raise ValueError("the frame must have pixels, of one channel or three")
    cdef uint32_t[::1] out = np.empty(count * height * width + SPARE, np.uint32)
    cdef float matrix[6]
    cdef Scratch memory = Scratch(down.count * across.count)
    cdef uint32_t *region = <uint32_t *>memory.floats
    with nogil:
        shrink(pixels, down, across, region)
        for n in range(count):
            for i in range(6):
                matrix[i] = <float>maps[n][i]
            warp_patch(region, down.count, across.count, matrix, &out[n * height * width], height, width)
    return out.base[:-SPARE].reshape(count, height, width)
