"""Random rectangle features, and the feature selection of MIL and OAB."""

from libc.math cimport INFINITY, exp, fmax, log

include "common.pxi"

cdef extern from * nogil:
    enum:
        RUN

    ctypedef struct Features:
        const int32_t *rectangles
        const float *weights
        Py_ssize_t count, slots, pitch

    void features_at "PICK(features_at)"(const int32_t **, Py_ssize_t *, Features, float *, Py_ssize_t)
    void features_along "PICK(features_along)"(const int32_t *, Py_ssize_t, Features, float *, Py_ssize_t)
    void log_ratio "PICK(log_ratio)"(const float *, const float *, const float *, float *, Py_ssize_t)
    void multiply_misses "PICK(multiply_misses)"(const double *, double, double, double *, Py_ssize_t)
    void add_weights "PICK(add_weights)"(const double *, double *, Py_ssize_t, double *, double *, Py_ssize_t)

cdef double SLACK = 1e-5  # This keeps logarithms finite, as in the authors' program.
cdef double LEAST_VARIANCE = 1  # The features are sums of whole grey levels.
cdef Py_ssize_t FACTORS = 40  # So many factors of at least SLACK cannot underflow.


def rectangle_sums(const int32_t[:, ::1] integral, const int32_t[:, :, ::1] rectangles,
                   const float[:, ::1] weights, const int32_t[:, ::1] corners):
    """Give each feature's weighted total of pixel sums, for a box at each corner: (features, corners).

    `rectangles` is (features, slots, 4), as x, y, w, h from the corner. A feature ends at its first weight of
    0. Corners that lie side by side in a row are fastest.
    """
    cdef Py_ssize_t count = weights.shape[0], slots = weights.shape[1], n = corners.shape[0]
    cdef Py_ssize_t height = integral.shape[0], pitch = integral.shape[1], right = 0, bottom = 0
    cdef Py_ssize_t first = 0, run, lines, i, x, y, w, h
    if np.shape(rectangles) != (count, slots, 4) or corners.shape[1] != 2:
        raise ValueError("rectangles, weights and corners do not agree in shape")
    cdef float[:, ::1] out = np.empty((count, n), np.float32)
    cdef const int32_t *flat = &rectangles[0, 0, 0]
    cdef Features features = Features(flat, &weights[0, 0], count, slots, pitch)
    cdef const int32_t *boxes[4]
    cdef Py_ssize_t columns[4]
    with nogil:
        for i in range(count * slots):
            x, y, w, h = flat[4 * i], flat[4 * i + 1], flat[4 * i + 2], flat[4 * i + 3]
            right, bottom = max(right, x + w if (x | y | w | h) >= 0 else pitch), max(bottom, y + h)
        for i in range(n):
            if not (0 <= corners[i, 0] < pitch - right and 0 <= corners[i, 1] < height - bottom):
                raise ValueError("a rectangle leaves the integral image")
        while first < n:
            x, y, run = corners[first, 0], corners[first, 1], 1
            while run < min(<Py_ssize_t> RUN, n - first) and (
                    corners[first + run, 0] == x + run and corners[first + run, 1] == y):
                run += 1
            # A run is taken in whole lines, unless those would pass the end of `out` or of the image.
            lines = (run + LINE - 1) // LINE
            if run > 2 and lines * LINE <= min(n - first, (height - bottom - y) * pitch - right - x):
                features_along(&integral[y, x], lines, features, &out[0, first], n)
                first += run
            else:
                for i in range(4):
                    columns[i] = min(first + i, n - 1)
                    boxes[i] = &integral[corners[columns[i], 1], corners[columns[i], 0]]
                features_at(boxes, columns, features, &out[0, 0], n)
                first += 4
    return out.base


def to_log_ratios(float[:, ::1] values, const double[:, :] target, const double[:, :] background,
                  double floor):
    """Replace values (features, n) by log((floor + p(value | target)) / (floor + p(value | background))).

    Each class is (features, 2): a Gaussian's mean and variance. The densities lack the factor sqrt(2 pi),
    as in the authors' programs, whose floors assume that.
    """
    cdef Py_ssize_t f, k
    cdef float[2] means, sharpnesses, peaks
    cdef double variance
    if not np.shape(target) == np.shape(background) == (values.shape[0], 2):
        raise ValueError("each class needs a mean and a variance for each feature")
    with nogil:
        for f in range(values.shape[0] if values.shape[1] else 0):
            for k in range(2):
                means[k] = background[f, 0] if k else target[f, 0]
                variance = fmax(background[f, 1] if k else target[f, 1], LEAST_VARIANCE)
                sharpnesses[k], peaks[k] = 0.5 / variance, -0.5 * log(variance) - log(floor)
            log_ratio(means, sharpnesses, peaks, &values[f, 0], values.shape[1])


def select_for_bag(const double[:, ::1] odds, Py_ssize_t positives, Py_ssize_t count):
    """Choose `count` features greedily, as MILBoost does.

    `odds` is (samples, features): exp of each weak classifier's output. The first `positives` are the bag.
    """
    cdef Py_ssize_t samples = odds.shape[0], features = odds.shape[1], t, i, k, first, best
    if not (0 < positives < samples and 0 < count <= features):
        raise ValueError("needs a positive, a negative and enough features")
    cdef Py_ssize_t[::1] chosen = np.zeros(count, np.intp)
    cdef double[::1] strong = np.zeros(samples), loss = np.empty(features), product = np.empty(features)
    with nogil:
        for t in range(count):
            _misses(odds, strong, 0, positives, 0, product)
            for k in range(features):
                loss[k] = -log(1 - product[k] + SLACK) / positives
            first = positives
            while first < samples:
                _misses(odds, strong, first, min(first + FACTORS, samples), SLACK, product)
                for k in range(features):
                    loss[k] -= log(product[k]) / (samples - positives)
                first += FACTORS
            best = _choose(loss, chosen, t)
            for i in range(samples):
                strong[i] += log(odds[i, best])
    return chosen.base


def select_online(const double[:, ::1] correct, const double[::1] importance, double[:, ::1] right,
                  double[:, ::1] wrong):
    """Give each slot's feature and error, after a round of online AdaBoost that adds to the totals.

    `correct` (samples, features) is 1 or 0, `importance` is (samples,), and the totals (slots, features).
    """
    cdef Py_ssize_t samples = correct.shape[0], features = correct.shape[1], count = right.shape[0]
    cdef Py_ssize_t t, i, k, best
    if not np.shape(right) == np.shape(wrong) == (count, features) or importance.shape[0] != samples:
        raise ValueError("the samples and the totals do not agree in shape")
    if count > features:
        raise ValueError("more slots than features")
    cdef Py_ssize_t[::1] chosen = np.zeros(count, np.intp)
    cdef double[::1] least = np.empty(count), error = np.empty(features)
    cdef double[::1] weight = np.append(importance, [0, 0, 0])
    with nogil:
        for t in range(count):
            add_weights(&correct[0, 0], &weight[0], samples, &right[t, 0], &wrong[t, 0], features)
            for k in range(features):
                error[k] = wrong[t, k] / (right[t, k] + wrong[t, k])
            best = _choose(error, chosen, t)
            least[t] = error[best]
            for i in range(samples):
                weight[i] /= 2 - 2 * least[t] if correct[i, best] else 2 * least[t]
    return chosen.base, least.base


cdef void _misses(const double[:, ::1] odds, const double[::1] strong, Py_ssize_t first, Py_ssize_t end,
                  double slack, double[::1] product) noexcept nogil:
    """Multiply 1 - p + slack over these samples, as if each feature were added to the strong classifier."""
    cdef Py_ssize_t i
    product[:] = 1
    for i in range(first, end):
        multiply_misses(&odds[i, 0], exp(min(max(strong[i], -300), 300)), slack, &product[0], odds.shape[1])


cdef Py_ssize_t _choose(double[::1] loss, Py_ssize_t[::1] chosen, Py_ssize_t slot) noexcept nogil:
    """Give the slot the feature with the least loss that no earlier slot has."""
    cdef Py_ssize_t k, best = 0
    for k in range(slot):
        loss[chosen[k]] = INFINITY
    for k in range(loss.shape[0]):
        if loss[k] < loss[best]:
            best = k
    chosen[slot] = best
    return best
