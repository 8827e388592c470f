"""Linear filters over cells: dense scores, a step of the structured learner, and springs."""

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int16_t, uintptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

import numpy as np

include "cpu.pxi"

cdef extern from "plus_filters.h" nogil:
    enum:
        TOTALS
        BLOCK
    void quantise "PICK(quantise)"(const float *, int, int16_t *, float *)
    void aim "PICK(aim)"(const int16_t *, const int16_t *, int, int, int, float, const float *, const float *,
                         float *, double *)
    void advance "PICK(advance)"(const float *, float, float, int, float *, float *)
    void score_row "PICK(score_row)"(
        const int16_t *cells, ptrdiff_t pitch, ptrdiff_t channels, const int16_t *weights, ptrdiff_t rows,
        ptrdiff_t span, ptrdiff_t places, float unit, float *out)

cdef enum:
    MAX_WEIGHTS = 1 << 16
    MAX_FEATURES = 1 << 26
    CACHE_LINE = 64


cdef check_fit(const int16_t[:, :, :] cells, const float[:, :, ::1] weights):
    if not (1 <= weights.shape[0] <= cells.shape[0] and 1 <= weights.shape[1] <= cells.shape[1]):
        raise ValueError("the filter must fit within the cells")
    if weights.shape[2] != cells.shape[2] or cells.shape[2] < 1 or cells.shape[2] % TOTALS:
        raise ValueError(f"the filter and the cells must have the same channels, a multiple of {TOTALS}")
    if weights.shape[0] * weights.shape[1] * weights.shape[2] > MAX_WEIGHTS:
        raise ValueError(f"a filter may have {MAX_WEIGHTS} weights")
    if cells.shape[0] * cells.shape[1] * cells.shape[2] > MAX_FEATURES:
        raise ValueError(f"the cells may have {MAX_FEATURES} values")
    if cells.strides[2] != 2 or (cells.shape[1] > 1 and cells.strides[1] != 2 * cells.shape[2]):
        raise ValueError("each row of cells must be contiguous")


cdef int fill_scores(
    const int16_t[:, :, :] cells, const float[:, :, ::1] weights, float *out
) except -1 nogil:
    cdef Py_ssize_t channels = cells.shape[2], pitch = cells.shape[1] * channels
    cdef Py_ssize_t size = cells.shape[0] * pitch
    cdef Py_ssize_t span = weights.shape[1] * channels, count = weights.shape[0] * span, y
    cdef Py_ssize_t columns = cells.shape[1] - weights.shape[1] + 1
    cdef float unit
    cdef char *block = <char *>malloc((count + size + BLOCK * channels) * sizeof(int16_t) + CACHE_LINE)
    if not block:
        raise MemoryError
    cdef int16_t *rounded = <int16_t *>(block + CACHE_LINE - <uintptr_t>block % CACHE_LINE)
    cdef int16_t *aligned = rounded + count  # a copy in which no load straddles two cache lines
    quantise(&weights[0, 0, 0], <int>count, rounded, &unit)
    for y in range(cells.shape[0]):
        memcpy(aligned + y * pitch, &cells[y, 0, 0], pitch * sizeof(int16_t))
    memset(aligned + size, 0, BLOCK * channels * sizeof(int16_t))
    for y in range(cells.shape[0] - weights.shape[0] + 1):
        score_row(aligned + y * pitch, pitch, channels, rounded, weights.shape[0], span, columns, unit, out)
        out += columns
    free(block)
    return 0


cdef int argmax(const float *values, int count) noexcept nogil:
    cdef int i, best = 0
    cdef float highest = values[0]
    for i in range(count):
        if values[i] > highest:
            best, highest = i, values[i]
    return best


def correlate(const int16_t[:, :, :] cells not None, const float[:, :, ::1] weights not None):
    """The filter's score at every place where it fits, less their mean. Features must lie within ±512."""
    check_fit(cells, weights)
    shape = cells.shape[0] - weights.shape[0] + 1, cells.shape[1] - weights.shape[1] + 1
    result = np.empty(shape, np.float32)
    cdef float[:, ::1] out = result
    cdef float *scores = &out[0, 0]
    cdef Py_ssize_t i, places = out.shape[0] * out.shape[1]
    cdef double total = 0
    cdef float mean
    with nogil:
        fill_scores(cells, weights, scores)
        for i in range(places):
            total += scores[i]
        mean = <float>(total / places)
        for i in range(places):
            scores[i] -= mean
    return result


def improve(
    float[:, :, ::1] weights not None,
    const int16_t[:, :, ::1] cells not None,
    const float[:, ::1] loss not None,
    float[:, :, ::1] share not None,
    double credit,
    float cost,
    float prior,
    int rivals,
):
    """Frank-Wolfe steps on one example, whose true place is the centre of `loss`. Returns its new credit.

    The weights are `prior` times the sum of all examples' shares. The places are scored once, and the
    `rivals` worst take one step each, with an exact line search. Changes `weights` and `share`.
    """
    check_fit(cells, weights)
    cdef int axis
    for axis in range(3):
        if share.shape[axis] != weights.shape[axis]:
            raise ValueError("the weights and the share must have one shape")
    for axis in range(2):
        if loss.shape[axis] != cells.shape[axis] - weights.shape[axis] + 1:
            raise ValueError("the loss must have a value for each place")
    cdef int rows = <int>weights.shape[0], span = <int>(weights.shape[1] * weights.shape[2])
    cdef int columns = <int>loss.shape[1], places = <int>loss.shape[0] * columns, _, i, worst
    cdef const float *losses = &loss[0, 0]
    cdef double totals[2]
    cdef double gain, slope, curvature, step
    cdef float *scores = <float *>malloc((places + rows * span) * sizeof(float))
    if not scores:
        raise MemoryError
    cdef float *direction = scores + places
    try:
        with nogil:
            fill_scores(cells, weights, scores)
            for i in range(places):
                scores[i] += losses[i]
            for _ in range(min(rivals, places)):
                worst = argmax(scores, places)
                scores[worst] = -1e30
                aim(
                    &cells[loss.shape[0] // 2, columns // 2, 0], &cells[worst // columns, worst % columns, 0],
                    rows, span, <int>(cells.shape[1] * cells.shape[2]), cost,
                    &share[0, 0, 0], &weights[0, 0, 0], direction, totals,
                )
                gain = <double>cost * losses[worst] - credit
                slope, curvature = gain - totals[0], prior * totals[1]
                if slope > 0:
                    step = slope / curvature if slope < curvature else 1
                    advance(direction, <float>step, prior, rows * span, &share[0, 0, 0], &weights[0, 0, 0])
                    credit += step * gain
    finally:
        free(scores)
    return credit


cdef void relax(const float *scores, float penalty, Py_ssize_t count, float *best) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        best[i] = max(best[i], scores[i] - penalty)


def spread(const float[:, ::1] scores not None, float stiffness, float weight, float[:, ::1] total not None):
    """Adds to each total `weight` times the best score near it, less stiffness * distance².

    The scores reach equally far beyond the totals on all sides, and a total takes those within that reach
    on each axis. The maximum is taken across, then down.
    """
    cdef Py_ssize_t rows = total.shape[0], columns = total.shape[1], reach = (scores.shape[0] - rows) // 2
    cdef bint even = scores.shape[0] - rows == scores.shape[1] - columns == 2 * reach
    if min(rows, columns) < 1 or reach < 0 or not even:
        raise ValueError("there must be totals, and the scores must reach equally far beyond them")
    cdef Py_ssize_t pitch = scores.shape[1], size = scores.shape[0] * pitch - 2 * reach, x, y, d
    cdef float *across = <float *>malloc(2 * size * sizeof(float))
    if not across:
        raise MemoryError
    cdef float *down = across + size
    with nogil:
        memcpy(across, &scores[0, reach], size * sizeof(float))
        for d in range(-reach, reach + 1):
            relax(&scores[0, reach + d], stiffness * (d * d), size, across)
        size -= 2 * reach * pitch
        memcpy(down, across + reach * pitch, size * sizeof(float))
        for d in range(-reach, reach + 1):
            relax(across + (reach + d) * pitch, stiffness * (d * d), size, down)
        for y in range(rows):
            for x in range(columns):
                total[y, x] += weight * down[y * pitch + x]
        free(across)
