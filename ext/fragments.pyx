"""The comparison of histograms in the fragments tracker."""

include "common.pxi"

cdef extern from * nogil:
    void integrate_row "PICK(integrate_row)"(const uint8_t *, Py_ssize_t, int16_t *, uint16_t *, uint16_t *)
    void add_gaps "PICK(add_gaps)"(uint16_t *, Py_ssize_t, Py_ssize_t, int16_t *, Py_ssize_t, float *)


def histogram_gaps(const uint8_t[:, ::1] window, const int[:, ::1] strips, const int16_t[::1] edges,
                   const int16_t[:, ::1] counts, int span):
    """Give, for span x span shifts of each strip (x, y, w, h), the sum over the edges of the gap between its
    `counts` and its number of pixels under that edge: (strips, span, span).
    """
    cdef Py_ssize_t height = window.shape[0], width = window.shape[1], n = strips.shape[0], first = 0, i, y
    boxes = np.asarray(strips, np.int64)
    if strips.shape[1] != 4 or np.shape(counts) != (n, edges.shape[0]):
        raise ValueError("each strip needs four numbers, and a count for each edge")
    if span < 1 or boxes.min() < 0 or (boxes[:, :2] + boxes[:, 2:] + span - 1 > (width, height)).any():
        raise ValueError("a strip leaves the window")
    cdef int16_t[:, ::1] table = np.zeros((1 + n, edges.shape[0] + LINE), np.int16)  # Edge 0 counts nothing.
    table[0, :edges.shape[0]], table[1:, :edges.shape[0]] = edges, counts
    cdef uint16_t[:, :, ::1] sums = np.empty((height + 1, width + 1, LINE), np.uint16)
    cdef float[:, :, ::1] gaps = np.zeros((n, span, span), np.float32)
    sums.base[0] = sums.base[:, 0] = 0
    with nogil:
        while first < edges.shape[0]:
            for y in range(height):
                integrate_row(&window[y, 0], width, &table[0, first], &sums[y, 1, 0], &sums[y + 1, 1, 0])
            for y in range(span):
                for i in range(n):
                    add_gaps(&sums[strips[i, 1] + y, strips[i, 0], 0], strips[i, 2] * LINE,
                             strips[i, 3] * (width + 1) * LINE, &table[1 + i, first], span, &gaps[i, y, 0])
            first += LINE
    return gaps.base
