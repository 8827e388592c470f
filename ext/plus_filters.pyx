"""Maps of scores over cells: of a linear filter, of a box and of springs; and a step of the learner."""

import cv2

include "common.pxi"

cdef extern from * nogil:
    enum:
        TOTALS, BLOCK

    void quantise "PICK(quantise)"(const float *, int, int16_t *, float *)
    void aim "PICK(aim)"(const int16_t *, const int16_t *, int, int, int, float, const float *, const float *,
                         float *, double *)
    void advance "PICK(advance)"(const float *, float, float, int, float *, float *)
    void score_row "PICK(score_row)"(const int16_t *, Py_ssize_t, Py_ssize_t, const int16_t *, Py_ssize_t,
                                     Py_ssize_t, Py_ssize_t, float, float *)

cdef enum:
    MAX_WEIGHTS = 1 << 16
    MAX_FEATURES = 1 << 26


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


cdef fill_scores(const int16_t[:, :, :] cells, const float[:, :, ::1] weights, float *out):
    """Write the filter's score at every position, from a copy in which no load straddles two cache lines."""
    cdef Py_ssize_t channels = cells.shape[2], pitch = cells.shape[1] * channels
    cdef Py_ssize_t rows = weights.shape[0], span = weights.shape[1] * channels, y
    cdef Py_ssize_t columns = cells.shape[1] - weights.shape[1] + 1, size = cells.shape[0] * pitch
    cdef Scratch memory = Scratch((rows * span + size + BLOCK * channels) // 2)
    cdef int16_t *rounded = <int16_t *>memory.floats
    cdef int16_t *copy = rounded + rows * span
    cdef float unit
    with nogil:
        quantise(&weights[0, 0, 0], rows * span, rounded, &unit)
        for y in range(cells.shape[0]):
            memcpy(copy + y * pitch, &cells[y, 0, 0], pitch * sizeof(int16_t))
        memset(copy + size, 0, BLOCK * channels * sizeof(int16_t))
        for y in range(cells.shape[0] - rows + 1):
            score_row(copy + y * pitch, pitch, channels, rounded, rows, span, columns, unit, out)
            out += columns


cdef int argmax(const float *values, int count) noexcept nogil:
    cdef int i, best = 0
    cdef float highest = values[0]
    for i in range(count):
        if values[i] > highest:
            best, highest = i, values[i]
    return best


def correlate(const int16_t[:, :, :] cells, const float[:, :, ::1] weights):
    """Give the filter's score at every position, less their mean. Features must be within ±512."""
    check_fit(cells, weights)
    shape = cells.shape[0] - weights.shape[0] + 1, cells.shape[1] - weights.shape[1] + 1
    cdef float[:, ::1] out = np.empty(shape, np.float32)
    fill_scores(cells, weights, &out[0, 0])
    subtract_mean(&out[0, 0], out.shape[0] * out.shape[1])
    return out.base


def box_contrast(evidence, int rows, int columns):
    """Give a box's mean evidence at each position, with its centre counted extra, less the mean of all."""
    if not (evidence.ndim == 2 and 1 <= rows <= evidence.shape[0] and 1 <= columns <= evidence.shape[1]):
        raise ValueError("the box must fit within the evidence")
    cdef double[:, ::1] sums = cv2.integral(evidence, sdepth=cv2.CV_64F)
    cdef float[:, ::1] out = np.empty((sums.shape[0] - rows, sums.shape[1] - columns), np.float32)
    cdef Py_ssize_t x, y, pitch = sums.shape[1], top = rows // 4, left = columns // 4
    cdef double centre
    with nogil:
        for y in range(out.shape[0]):
            for x in range(out.shape[1]):
                centre = box_mean(&sums[y + top, x + left], pitch, rows - 2 * top, columns - 2 * left)
                out[y, x] = (box_mean(&sums[y, x], pitch, rows, columns) + centre) / 2
        subtract_mean(&out[0, 0], out.shape[0] * out.shape[1])
    return out.base


cdef inline double box_mean(const double *corner, Py_ssize_t pitch, int rows, int columns) noexcept nogil:
    """Give the mean of the box that starts at this entry of an integral image."""
    cdef const double *below = corner + rows * pitch
    return (below[columns] - below[0] - corner[columns] + corner[0]) * (1.0 / (rows * columns))


cdef void subtract_mean(float *scores, Py_ssize_t count) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(count):
        total += scores[i]
    for i in range(count):
        scores[i] -= <float>(total / count)


def improve(float[:, :, ::1] weights, const int16_t[:, :, ::1] cells, const float[:, ::1] loss,
            float[:, :, ::1] share, double credit, float cost, float prior, int rivals):
    """Take Frank-Wolfe steps on one example, whose truth is the centre of `loss`. Give its new credit.

    The weights are `prior` times the sum of all examples' shares. The positions are scored once, and
    the `rivals` worst take one step each, with an exact line search. This changes `weights` and `share`.
    """
    check_fit(cells, weights)
    cdef int rows = weights.shape[0], span = weights.shape[1] * weights.shape[2], columns = loss.shape[1]
    if (share.shape[0], share.shape[1], share.shape[2]) != (rows, weights.shape[1], weights.shape[2]):
        raise ValueError("the weights and the share must have one shape")
    if loss.shape[0] != cells.shape[0] - rows + 1 or loss.shape[1] != cells.shape[1] - weights.shape[1] + 1:
        raise ValueError("the loss must have a value for each position")
    cdef int count = loss.shape[0] * columns, pitch = cells.shape[1] * cells.shape[2], _, i, worst
    cdef const int16_t *truth = &cells[loss.shape[0] // 2, columns // 2, 0]
    cdef const float *losses = &loss[0, 0]
    cdef double totals[2]
    cdef double gain, slope, curvature, step
    cdef Scratch memory = Scratch(rows * span + count)
    cdef float *direction = memory.floats
    cdef float *scores = direction + rows * span
    fill_scores(cells, weights, scores)
    with nogil:
        for i in range(count):
            scores[i] += losses[i]
        for _ in range(min(rivals, count)):
            worst = argmax(scores, count)
            scores[worst] = -1e30
            aim(truth, &cells[worst // columns, worst % columns, 0], rows, span, pitch, cost, &share[0, 0, 0],
                &weights[0, 0, 0], direction, totals)
            gain = <double>cost * losses[worst] - credit
            slope, curvature = gain - totals[0], prior * totals[1]
            if slope > 0:
                step = slope / curvature if slope < curvature else 1
                advance(direction, <float>step, prior, rows * span, &share[0, 0, 0], &weights[0, 0, 0])
                credit += step * gain
    return credit


cdef void relax(const float *scores, Py_ssize_t step, Py_ssize_t reach, float stiffness, Py_ssize_t count,
                float *out) noexcept nogil:
    """Set out[i] to the best of scores[i + d * step] - stiffness * d², for d within `reach`."""
    cdef Py_ssize_t i, d
    memcpy(out, scores, count * sizeof(float))
    for d in range(-reach, reach + 1):
        for i in range(count):
            out[i] = max(out[i], scores[i + d * step] - stiffness * (d * d))


def spread(const float[:, ::1] scores, float stiffness, float weight, float[:, ::1] total):
    """Add to each total `weight` times the best score near it, less stiffness * distance².

    The scores reach equally far beyond the totals on all sides, and a total takes those within that reach
    on each axis. The maximum is taken across, then down.
    """
    cdef Py_ssize_t rows = total.shape[0], columns = total.shape[1], reach = (scores.shape[0] - rows) // 2
    cdef bint even = scores.shape[0] - rows == scores.shape[1] - columns == 2 * reach
    if min(rows, columns) < 1 or reach < 0 or not even:
        raise ValueError("there must be totals, and the scores must reach equally far beyond them")
    cdef Py_ssize_t pitch = scores.shape[1], size = scores.shape[0] * pitch - 2 * reach, x, y
    cdef Scratch memory = Scratch(2 * size)
    cdef float *down = memory.floats + size
    with nogil:
        relax(&scores[0, reach], 1, reach, stiffness, size, memory.floats)
        relax(memory.floats + reach * pitch, pitch, reach, stiffness, size - 2 * reach * pitch, down)
        for y in range(rows):
            for x in range(columns):
                total[y, x] += weight * down[y * pitch + x]
