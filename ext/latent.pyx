"""The part-based tracker's search over latent parts, and the subgradient of its training.

A spring (lx, ly, qx, qy) scores a stretch (x, y), in pixels, as lx x + ly y + qx x² + qy y². When the root
moves by y and part j by z, that part's stretch is stretches[j] + y - z.
"""

from libc.math cimport INFINITY, sqrt

include "common.pxi"

cdef extern from * nogil:
    enum:
        RUN, MAX_SAMPLES

    void max_plus "PICK(max_plus)"(const float*, const float*, Py_ssize_t, int, float*)
    void best_sums "PICK(best_sums)"(const float*, Py_ssize_t, const float*, int, int, float*)
    void score "PICK(score)"(const double*, const float*, Py_ssize_t, Py_ssize_t, float*)
    void pick "PICK(pick)"(const float*, const double*, float, float, const int*, int, int, int*, float*)

cdef enum:
    MAX_SIDE = 512  # This limits the side of a score map.
    MAX_PARTS = 16
    TABLE = 2 * MAX_SIDE + RUN

cdef float ZEROS[TABLE]

ctypedef struct Spring:
    const double* weights
    double x, y  # This is its stretch when nothing moves.


cdef int read_springs(Py_ssize_t parts, const double[:, ::1] springs, list stretches, Spring* out) except -1:
    if not (0 <= parts == springs.shape[0] == len(stretches) <= MAX_PARTS and springs.shape[1] == 4):
        raise ValueError(f"there must be a root, and up to {MAX_PARTS} parts with springs and stretches")
    cdef Py_ssize_t j
    for j in range(parts):
        out[j].weights, (out[j].x, out[j].y) = &springs[j, 0], stretches[j]
    return parts


cdef void tabulate(double linear, double quadratic, double stretch, int side, float* table) noexcept nogil:
    """Set table[side - 1 + y - z] to the spring's score along one axis, with RUN more entries after."""
    cdef int i
    cdef double a
    for i in range(2 * side - 1 + RUN):
        a = stretch + (i - (side - 1))
        table[i] = <float>((linear + quadratic * a) * a)


def best_offsets(const float[:, :, ::1] maps, const double[:, ::1] springs, list stretches, Py_ssize_t count):
    """Give the `count` best offsets y by Eq. 13, each as its score and the (x, y) of the root and the parts.

    `maps` are the square score maps of the root and the parts, with offset (0, 0) in the middle. Of equal
    offsets, the root takes the shortest, and a part the nearest to the root's.
    """
    cdef Spring links[MAX_PARTS]
    cdef int parts = read_springs(maps.shape[0] - 1, springs, stretches, links), side = maps.shape[1]
    if not 0 < maps.shape[1] == maps.shape[2] <= MAX_SIDE:
        raise ValueError(f"score maps must be square, of side 1 to {MAX_SIDE}")
    cdef int area = side * side, reach = side // 2, j, cell, part_cell
    cdef Scratch memory = Scratch((1 + parts) * area + RUN)
    cdef float* total = memory.floats
    cdef float row_best[MAX_SIDE]
    with nogil:
        memcpy(total, &maps[0, 0, 0], (1 + parts) * area * sizeof(float))
        memset(total + (1 + parts) * area, 0, RUN * sizeof(float))  # The last row's runs read this far.
        add_parts(total, side, links, parts, count == 1, row_best)
    found = []
    while len(found) < count:
        cell = nearest_best(total, row_best, side, reach, reach, ZEROS, ZEROS)
        if cell < 0:
            break
        offsets = [(cell % side - reach, cell // side - reach)]
        for j in range(parts):
            part_cell = best_part_cell(total + (1 + j) * area, side, links[j], cell % side, cell // side)
            offsets.append((part_cell % side - reach, part_cell // side - reach))
        found.append((total[cell], offsets))
        total[cell] = -INFINITY
        best_sums(total + cell // side * side, 0, ZEROS, side, 1, &row_best[cell // side])
    return found


cdef void add_parts(float* maps, int side, const Spring* links, int parts, bint best_only,
                    float* row_best) noexcept nogil:
    """Turn the root's map into Eq. 13's bracket, by adding for each part the best of its map plus its spring.

    A spring is a sum of one term an axis, so the maximum over z is taken down, then across. With `best_only`,
    a row is left out if an upper bound shows that it cannot hold or tie the best score.
    """
    cdef float across[MAX_PARTS][TABLE]
    cdef float down[MAX_PARTS][TABLE]
    cdef float bounds[MAX_SIDE]
    cdef float line[MAX_SIDE]
    cdef float run[MAX_SIDE]
    cdef float best = -INFINITY, most
    cdef int runs = (side + RUN - 1) // RUN, row, i, j
    best_sums(maps, side, ZEROS, side, side, bounds)
    for j in range(parts):  # The bounds are the sums below, with each term at its largest.
        tabulate(links[j].weights[0], links[j].weights[2], links[j].x, side, across[j])
        tabulate(-links[j].weights[1], links[j].weights[3], -links[j].y, side, down[j])  # by z - y
        best_sums(maps + (1 + j) * side * side, side, ZEROS, side, side, line)
        best_sums(across[j], 0, ZEROS, 2 * side - 1, 1, &most)
        best_sums(&down[j][side - 1], -1, line, side, side, run)
        for row in range(side):
            bounds[row] += run[row] + most
    for row in range(side):
        row_best[row] = -INFINITY
    while True:
        row = 0
        for i in range(side):
            row = i if bounds[i] > bounds[row] else row
        if not bounds[row] > -INFINITY or (best_only and bounds[row] < best):
            return
        bounds[row] = -INFINITY
        for j in range(parts):
            for i in range(runs):
                max_plus(&down[j][side - 1 - row], maps + (1 + j) * side * side + i * RUN, side, side,
                         line + i * RUN)
            for i in range(runs):
                max_plus(line, &across[j][side - 1 + i * RUN], -1, side, run + i * RUN)
            for i in range(side):
                maps[row * side + i] += run[i]
        best_sums(maps + row * side, 0, ZEROS, side, 1, &row_best[row])
        best = max(best, row_best[row])


cdef int best_part_cell(const float* scores, int side, Spring link, int column, int row) noexcept nogil:
    """Give the cell of a part's best score, given the root's column and row."""
    cdef float across[TABLE]
    cdef float down[TABLE]
    cdef float row_best[MAX_SIDE]
    cdef int y
    tabulate(-link.weights[0], link.weights[2], -link.x, side, across)  # These tables are by z - y.
    tabulate(-link.weights[1], link.weights[3], -link.y, side, down)
    cdef const float* x_scores = &across[side - 1 - column]
    cdef const float* y_scores = &down[side - 1 - row]
    best_sums(scores, side, x_scores, side, side, row_best)
    for y in range(side):
        row_best[y] += y_scores[y]
    return max(nearest_best(scores, row_best, side, column, row, x_scores, y_scores), 0)


cdef int nearest_best(const float* scores, const float* row_best, int side, int column, int row,
                      const float* across, const float* down) noexcept nogil:
    """Give the nearest cell with the best scores[y, x] + across[x] + down[y], or -1 if none has a score."""
    cdef int cell = -1, least = 2 * side * side, distance, x, y
    cdef float best
    best_sums(row_best, 0, ZEROS, side, 1, &best)
    for y in range(side if best > -INFINITY else 0):
        for x in range(side if row_best[y] == best else 0):
            distance = (x - column) * (x - column) + (y - row) * (y - row)
            if scores[y * side + x] + across[x] + down[y] == best and distance < least:
                least, cell = distance, y * side + x
    return cell


def agreement(const double[:, ::1] weights, const float[:, :, ::1] features):
    """Give sample 0's mean cosine with the filters' weights, and the length of all its features."""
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


cdef check_weights(const double[:, ::1] weights, const float[:, :, ::1] features):
    if weights.shape[0] != features.shape[0] or weights.shape[1] != features.shape[1]:
        raise ValueError("there must be a weight for each filter and feature")
    if features.shape[1] == 0 or not 0 < features.shape[2] <= MAX_SAMPLES or features.shape[2] % LINE:
        raise ValueError(f"there must be a feature, and up to {MAX_SAMPLES} samples in batches of {LINE}")


def subgradient(const double[:, ::1] filters, const double[:, ::1] springs, samples,
                const double[:, ::1] costs, const int[:, ::1] offsets, bint two_stage):
    """Give the mean of δΦ over the samples, counting those that violate their margin: for the filters, and
    for the springs in pixels. `samples` is learning.py's Samples, and line numbers are those of Algorithm 1.
    """
    cdef const float[:, :, ::1] features
    cdef int left, top, right, bottom
    features, (left, top, right, bottom), stretches = samples
    cdef Spring links[MAX_PARTS]
    cdef int parts = read_springs(features.shape[0] - 1, springs, stretches, links)
    check_weights(filters, features)
    cdef int size = features.shape[1], padded = features.shape[2], inside = 0, i, j, k
    cdef int count = min(offsets.shape[0], padded)
    if (costs.shape[0], costs.shape[1], offsets.shape[0], offsets.shape[1]) != (1 + parts, count, count, 2):
        raise ValueError("each sample needs an offset of two numbers, and a cost for each filter")
    cdef double[:, ::1] sums = np.zeros((1 + parts, size)), spring_sums = np.zeros((parts, 4))
    cdef float scores[1 + MAX_PARTS][MAX_SAMPLES]
    cdef int picks[MAX_PARTS][MAX_SAMPLES]
    cdef Scratch memory = Scratch(4 * parts * padded)
    cdef float* phi3 = memory.floats  # It is shaped (parts, 4, padded).
    cdef float* f = scores[0]  # This is the root's side of the margin.
    cdef float spring_scores[MAX_SAMPLES]
    with nogil:
        for j in range(1 + parts):  # <v0, φ2> and each <u, φ1>
            score(&filters[j, 0], &features[j, 0, 0], size, padded, scores[j])

        # Line 13: each sample of the root picks its own best parts ẑ among the parts' samples, and so its φ3.
        for j in range(parts):
            pick(scores[1 + j], links[j].weights, links[j].x, links[j].y, &offsets[0, 0], count, padded,
                 picks[j], phi3 + 4 * j * padded)

        for j in range(parts):
            if two_stage:  # Stage 1, lines 6 and 8: each part is trained against its own samples.
                for i in range(count):
                    if costs[1 + j, i] + scores[1 + j][i] > scores[1 + j][0]:
                        add_difference(&features[1 + j, 0, 0], size, padded, 0, i, &sums[1 + j, 0])
            else:  # Eq. 6. In Eq. 15 the maximum over z takes in the springs alone, and so cancels.
                score(links[j].weights, phi3 + 4 * j * padded, 4, padded, spring_scores)
                for i in range(count):
                    f[i] += scores[1 + j][picks[j][i]] + spring_scores[i]

        # Stage 2, Eq. 15, for the root and the springs; or Eq. 11 for all. The root stays in the frame.
        for i in range(1, count):
            if -left <= offsets[i, 0] <= right and -top <= offsets[i, 1] <= bottom:
                inside += 1
                if costs[0, i] + f[i] > f[0]:
                    add_difference(&features[0, 0, 0], size, padded, 0, i, &sums[0, 0])
                    for j in range(parts):
                        add_difference(phi3 + 4 * j * padded, 4, padded, 0, i, &spring_sums[j, 0])
                        if not two_stage:
                            add_difference(&features[1 + j, 0, 0], size, padded, picks[j][0], picks[j][i],
                                           &sums[1 + j, 0])

        for j in range(1 + parts):
            for k in range(size):
                sums[j, k] /= max(count - 1 if j and two_stage else inside, 1)  # N
            for k in range(4 if j else 0):
                spring_sums[j - 1, k] /= max(inside, 1)
    return sums.base, spring_sums.base


cdef void add_difference(const float* features, Py_ssize_t size, Py_ssize_t count, int truth, int sample,
                         double* sums) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(size):
        sums[k] += features[k * count + truth] - features[k * count + sample]
