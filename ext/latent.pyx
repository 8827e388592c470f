"""The part-based tracker's search over latent parts, and the sums of its training.

A spring (lx, ly, qx, qy) scores a stretch (x, y), in pixels, as lx x + ly y + qx x² + qy y². When the root
moves by y and part j by z, that part's stretch is stretches[j] + y - z.
"""

from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy, memset

import numpy as np

include "cpu.pxi"

cdef extern from "latent.h" nogil:
    enum:
        RUN "LATENT_RUN"

    void max_plus "PICK(latent_max_plus)"(const float*, const float*, Py_ssize_t, int, float*)
    void best_sum "PICK(latent_best_sum)"(const float*, const float*, int, float*)
    void add_scores "PICK(latent_scores)"(const double*, const float*, Py_ssize_t, Py_ssize_t, float*)
    void pick "PICK(latent_pick)"(const float*, const double*, float, float, const float*, const float*, int,
                                  float*, int*)

cdef enum:
    MAX_SIDE = 512  # of a score map
    MAX_SAMPLES = 2048


cdef check_springs(Py_ssize_t parts, const double[:, ::1] springs, const double[:, ::1] stretches):
    if not (springs.shape[0] == stretches.shape[0] == parts and springs.shape[1] == 4
            and stretches.shape[1] == 2):
        raise ValueError("each part needs a spring of four numbers and a stretch of two")


cdef int check_maps(const float[:, :, ::1] maps) except -1:
    if maps.shape[0] < 1 or maps.shape[1] != maps.shape[2] or not 0 < maps.shape[1] <= MAX_SIDE:
        raise ValueError(f"score maps must be square, of side 1 to {MAX_SIDE}, and start with the root's")
    return maps.shape[1]


cdef check_weights(const double[:, ::1] weights, const float[:, :, ::1] features):
    if weights.shape[0] != features.shape[0] or weights.shape[1] != features.shape[1]:
        raise ValueError("there must be a weight for each filter and feature")
    if features.shape[1] == 0 or features.shape[2] == 0:
        raise ValueError("there must be at least one feature and one sample")


cdef void tabulate(double linear, double quadratic, double stretch, int side, float* table) noexcept nogil:
    """table[side - 1 + y - z] is the spring's score along one axis. It runs on for RUN more entries."""
    cdef int i
    cdef double a
    for i in range(2 * side - 1 + RUN):
        a = stretch + (i - (side - 1))
        table[i] = <float>((linear + quadratic * a) * a)


def joint_scores(const float[:, :, ::1] maps not None, const double[:, ::1] springs not None,
                 const double[:, ::1] stretches not None, bint best_only=False):
    """Eq. 13's bracket for every y: maps[0][y] plus, for each part, the best of maps[1 + j][z] + spring.

    A spring is a sum of one term an axis, so the maximum over z is taken down, then across. With `best_only`,
    a row is left at minus infinity if an upper bound shows that it cannot hold or tie the best score.
    """
    cdef int side = check_maps(maps), wide = (side + RUN - 1) // RUN * RUN, row, start, i
    cdef Py_ssize_t parts = maps.shape[0] - 1, j
    check_springs(parts, springs, stretches)
    result = np.full((side, side), -INFINITY, np.float32)
    cdef float[:, ::1] total = result
    cdef float[:, :, ::1] padded = np.empty((parts, side, wide), np.float32)
    cdef float[:, :, ::1] tables = np.empty((parts, 2, 2 * side + RUN), np.float32)
    cdef float zeros[MAX_SIDE]
    cdef float bounds[MAX_SIDE]
    cdef float line[MAX_SIDE]
    cdef float run[RUN]
    cdef float best = -INFINITY, most
    with nogil:
        memset(zeros, 0, side * sizeof(float))
        for row in range(side):
            best_sum(&maps[0, row, 0], zeros, side, &bounds[row])
        for j in range(parts):
            tabulate(springs[j, 0], springs[j, 2], stretches[j, 0], side, &tables[j, 0, 0])
            tabulate(-springs[j, 1], springs[j, 3], -stretches[j, 1], side, &tables[j, 1, 0])  # by z - y
            for row in range(side):
                memset(&padded[j, row, wide - RUN], 0, RUN * sizeof(float))
                memcpy(&padded[j, row, 0], &maps[1 + j, row, 0], side * sizeof(float))
                best_sum(&maps[1 + j, row, 0], zeros, side, &line[row])
            most = -INFINITY
            for i in range(2 * side - 1):
                most = max(most, tables[j, 0, i])
            for row in range(side):  # the same sums as below, with each term at its largest
                best_sum(line, &tables[j, 1, side - 1 - row], side, run)
                bounds[row] += run[0] + most
        while True:
            row = 0
            for i in range(side):
                row = i if bounds[i] > bounds[row] else row
            if not bounds[row] > -INFINITY or (best_only and bounds[row] < best):
                break
            bounds[row] = -INFINITY
            memcpy(&total[row, 0], &maps[0, row, 0], side * sizeof(float))
            for j in range(parts):
                for start in range(wide // RUN):
                    max_plus(&tables[j, 1, side - 1 - row], &padded[j, 0, start * RUN], wide, side,
                             line + start * RUN)
                for start in range(wide // RUN):
                    max_plus(line, &tables[j, 0, side - 1 + start * RUN], -1, side, run)
                    for i in range(min(<int>RUN, side - start * RUN)):
                        total[row, start * RUN + i] += run[i]
            best_sum(&total[row, 0], zeros, side, &most)
            best = max(best, most)
    return result


def place_parts(const float[:, :, ::1] maps not None, const double[:, ::1] springs not None,
                const double[:, ::1] stretches not None, int column, int row):
    """The (column, row) of each part's best score, given the root's. A tie moves with the root."""
    cdef int side = check_maps(maps), j, x, y
    check_springs(maps.shape[0] - 1, springs, stretches)
    if not (0 <= column < side and 0 <= row < side):
        raise ValueError("the root lies outside the score map")
    result = np.zeros((springs.shape[0], 2), np.intc)
    cdef int[:, ::1] places = result
    cdef float x_table[2 * MAX_SIDE + RUN]
    cdef float y_table[2 * MAX_SIDE + RUN]
    cdef float row_best[MAX_SIDE]
    cdef float best
    cdef const float* across = &x_table[side - 1 - column]
    cdef const float* down = &y_table[side - 1 - row]
    cdef int distance, least
    with nogil:
        for j in range(springs.shape[0]):
            tabulate(-springs[j, 0], springs[j, 2], -stretches[j, 0], side, x_table)  # mirrored: by z - y
            tabulate(-springs[j, 1], springs[j, 3], -stretches[j, 1], side, y_table)
            best, least = -INFINITY, 2 * side * side
            for y in range(side):
                best_sum(&maps[1 + j, y, 0], across, side, &row_best[y])
                row_best[y] += down[y]
                best = max(best, row_best[y])
            for y in range(side):
                for x in range(side if row_best[y] == best else 0):
                    distance = (x - column) * (x - column) + (y - row) * (y - row)
                    if maps[1 + j, y, x] + across[x] + down[y] == best and distance < least:
                        least, places[j, 0], places[j, 1] = distance, x, y
    return result


def sample_scores(const double[:, ::1] weights not None, const float[:, :, ::1] features not None):
    """<weights[j], features[j, :, i]> for each filter j and sample i."""
    check_weights(weights, features)
    result = np.zeros((features.shape[0], features.shape[2]), np.float32)
    cdef float[:, ::1] scores = result
    cdef Py_ssize_t j
    with nogil:
        for j in range(features.shape[0]):
            add_scores(&weights[j, 0], &features[j, 0, 0], features.shape[1], features.shape[2],
                       &scores[j, 0])
    return result


def pick_parts(const float[:, ::1] scores not None, const double[:, ::1] springs not None,
               const double[:, ::1] stretches not None, const int[:, ::1] offsets not None):
    """With the root at offsets[i], part j's best offset k by scores[j, k] + spring.

    Returns k, shaped (parts, N), and that choice's stretch (x, y, x², y²), shaped (parts, 4, N).
    """
    cdef Py_ssize_t count = offsets.shape[0], i, j
    check_springs(scores.shape[0], springs, stretches)
    if offsets.shape[1] != 2 or not 0 < count == scores.shape[1] <= MAX_SAMPLES:
        raise ValueError(f"there must be 1 to {MAX_SAMPLES} offsets of two numbers, each with its scores")
    result = np.empty((scores.shape[0], count), np.intc), np.empty((scores.shape[0], 4, count), np.float32)
    cdef int[:, ::1] picks = result[0]
    cdef float[:, :, ::1] features = result[1]
    cdef float xs[MAX_SAMPLES]
    cdef float ys[MAX_SAMPLES]
    cdef float best[MAX_SAMPLES]
    cdef float ax, ay, x, y
    with nogil:
        for i in range(count):
            xs[i], ys[i] = offsets[i, 0], offsets[i, 1]
        for j in range(scores.shape[0]):
            ax, ay = <float>stretches[j, 0], <float>stretches[j, 1]
            pick(&scores[j, 0], &springs[j, 0], ax, ay, xs, ys, count, best, &picks[j, 0])
            for i in range(count):
                x, y = ax - xs[picks[j, i]] + xs[i], ay - ys[picks[j, i]] + ys[i]
                features[j, 0, i], features[j, 1, i] = x, y
                features[j, 2, i], features[j, 3, i] = x * x, y * y
    return result


def sum_differences(const float[:, :, ::1] features not None, const int[:, ::1] picks not None,
                    const unsigned char[:, ::1] violated not None):
    """For each filter j, the sum over violated[j, i] of column picks[j, 0] minus column picks[j, i]."""
    cdef Py_ssize_t filters = features.shape[0], count = picks.shape[1], i, j, f
    if not (picks.shape[0] == violated.shape[0] == filters and violated.shape[1] == count):
        raise ValueError("picks and violated must have the same shape, and a row a filter")
    result = np.zeros((filters, features.shape[1]))
    cdef double[:, ::1] sums = result
    with nogil:
        for j in range(filters):
            for i in range(count):
                if not 0 <= picks[j, i] < features.shape[2]:
                    raise ValueError("a pick is not a column of the features")
                if violated[j, i]:
                    for f in range(features.shape[1]):
                        sums[j, f] += features[j, f, picks[j, 0]] - features[j, f, picks[j, i]]
    return result


def agreement(const double[:, ::1] weights not None, const float[:, :, ::1] features not None):
    """For sample 0: the mean over filters of the cosine of weights and features, and the features' length."""
    check_weights(weights, features)
    cdef Py_ssize_t j, f
    cdef double value, dot, own, other, cosines = 0, squares = 0
    with nogil:
        for j in range(features.shape[0]):
            dot = own = other = 0
            for f in range(features.shape[1]):
                value = features[j, f, 0]
                dot += value * weights[j, f]
                own += value * value
                other += weights[j, f] * weights[j, f]
            cosines += dot / sqrt(own * other) if own * other > 0 else 0
            squares += own
    return cosines / max(features.shape[0], 1), sqrt(squares)
