"""BHMC's Markov chain, whose local optimiser is Lucas-Kanade alignment of square patches."""

from libc.math cimport fabs, hypot, sqrt

include "common.pxi"

cdef extern from * nogil:
    void compare "PICK(compare)"(const float *, Py_ssize_t, float, float, const float *, int, float *)

cdef enum:
    MAX_PATCHES = 64

cdef double SETTLED = 0.05  # A step of fewer pixels ends the search.
cdef double LEAST_TEXTURE = 1e-5  # A patch needs this mean squared gradient in its weakest direction.


def conditioning(const float[:, :, ::1] patches):
    """Give the inverse condition number of each patch's gradient matrix; 0 if it is too flat to align."""
    cdef double[::1] out = np.empty(patches.shape[0])
    cdef double xx, xy, yy, middle, spread
    cdef Py_ssize_t i
    with nogil:
        for i in range(patches.shape[0]):
            xx, xy, yy = _gradient_matrix(patches[i])
            middle, spread = (xx + yy) / 2, hypot((xx - yy) / 2, xy)
            out[i] = (middle - spread) / (middle + spread) if middle - spread > LEAST_TEXTURE else 0
    return out.base


def hop_basins(const float[:, ::1] image, const float[:, :, ::1] patches, const double[:, ::1] offsets,
               const double[:, :, ::1] proposals, const double[::1] tolerances, *, int iterations,
               double photometric_gain, double geometric_gain):
    """Run a Metropolis chain over local optima. Give each sample's starts, optima, centre and cost.

    The square patches stay inside the image. `proposals` (samples, n, 2) are their corners, measured from the
    present centre, which is (0, 0) at first; NaN keeps the present optimum. A sample is accepted if it raises
    the cost by less than its tolerance. Its centre is the median of the optima less `offsets`.
    """
    cdef Py_ssize_t n = patches.shape[0], side = patches.shape[1], count = tolerances.shape[0]
    cdef Py_ssize_t width = image.shape[1], now = 0, s, i, axis
    if (patches.shape[2], np.shape(offsets), np.shape(proposals)) != (side, (n, 2), (count, n, 2)):
        raise ValueError("the patches, offsets, proposals and tolerances do not agree in shape")
    if not (0 < n <= MAX_PATCHES and 0 < side < min(image.shape[0], width)):
        raise ValueError(f"there must be 1 to {MAX_PATCHES} patches, neither empty nor as large as the image")
    cdef float[:, ::1] rows = np.zeros((n, (side + LINE - 1) // LINE * side * 4 * LINE), np.float32)
    cdef float[::1] pixels = np.append(image, np.zeros(LINE, np.float32))  # A line may pass the last pixel.
    cdef double[:, :, ::1] starts = np.empty((count, n, 2)), optima = np.zeros((count, n, 2))
    cdef double[:, ::1] centres = np.zeros((count, 2)), votes = np.empty((2, n))
    cdef double[::1] costs = np.zeros(count)
    cdef double x, y
    with nogil:
        for i in range(n):
            _lay_out(patches[i], &rows[i, 0])
        for s in range(count):
            for i in range(n):
                for axis in range(2):
                    x = centres[now, axis] + proposals[s, i, axis]
                    optima[s, i, axis] = starts[s, i, axis] = x if x == x else optima[now, i, axis]
            costs[s] = photometric_gain * _align(pixels, width, rows, side, iterations, &optima[s, 0, 0])
            for i in range(n):
                votes[0, i], votes[1, i] = optima[s, i, 0] - offsets[i, 0], optima[s, i, 1] - offsets[i, 1]
            centres[s, 0], centres[s, 1] = _median(&votes[0, 0], n), _median(&votes[1, 0], n)
            for i in range(n):
                x, y = votes[0, i] - centres[s, 0], votes[1, i] - centres[s, 1]
                costs[s] += geometric_gain * sqrt(x * x + y * y)
            if costs[s] < costs[now] + tolerances[s]:
                now = s
    return starts.base, optima.base, centres.base, costs.base


cdef inline (float, float) _gradient(const float[:, ::1] patch, Py_ssize_t x, Py_ssize_t y) noexcept nogil:
    """Give central differences, or one-sided ones at the patch's edge."""
    cdef Py_ssize_t left = max(x - 1, 0), right = min(x + 1, patch.shape[1] - 1)
    cdef Py_ssize_t top = max(y - 1, 0), low = min(y + 1, patch.shape[0] - 1)
    return ((patch[y, right] - patch[y, left]) * (0.5 if right - left == 2 else 1),
            (patch[low, x] - patch[top, x]) * (0.5 if low - top == 2 else 1))


cdef (double, double, double) _gradient_matrix(const float[:, ::1] patch) noexcept nogil:
    """Give the means of dx², dx dy and dy²."""
    cdef float dx, dy, xx = 0, xy = 0, yy = 0
    cdef Py_ssize_t x, y, size = patch.shape[0] * patch.shape[1]
    for y in range(patch.shape[0]):
        for x in range(patch.shape[1]):
            dx, dy = _gradient(patch, x, y)
            xx, xy, yy = xx + dx * dx, xy + dx * dy, yy + dy * dy
    return xx / size, xy / size, yy / size


cdef void _lay_out(const float[:, ::1] patch, float *out) noexcept nogil:
    """Write a patch as `compare` takes it, with each pixel's share of a Gauss-Newton step."""
    cdef Py_ssize_t side = patch.shape[0], x, y
    cdef double xx, xy, yy, scale
    cdef float dx, dy
    cdef float *pixel
    xx, xy, yy = _gradient_matrix(patch)
    xx, yy = xx + LEAST_TEXTURE, yy + LEAST_TEXTURE  # Damping keeps a flat patch still.
    scale = 1 / ((xx * yy - xy * xy) * side * side)
    for y in range(side):
        for x in range(side):
            dx, dy = _gradient(patch, x, y)
            pixel = out + (x // LINE * side + y) * 4 * LINE + x % LINE
            pixel[0], pixel[3 * LINE] = patch[y, x], 1
            pixel[LINE], pixel[2 * LINE] = (xy * dy - yy * dx) * scale, (xy * dx - xx * dy) * scale


cdef double _align(const float[::1] image, Py_ssize_t width, const float[:, ::1] patches, int side,
                   int iterations, double *corners) noexcept nogil:
    """Slide the patches' corners to local optima, and give the total of their mean square errors there.

    The patches take their steps in turn, so that the CPU need not wait for one to start on the next.
    """
    cdef double right = width - side - 1, bottom = (image.shape[0] - LINE) // width - side - 1, error = 0
    cdef int moving[MAX_PATCHES]
    cdef float found[3]  # These are the step in x and y, and the squared error.
    cdef int count = patches.shape[0], left, i, x, y
    cdef double *corner
    cdef bint settled
    for i in range(count):
        moving[i] = i
    while count:
        left = 0
        for i in range(count):
            corner = corners + 2 * moving[i]
            corner[0] = min(corner[0] if corner[0] > 0 else 0, right)  # This also turns NaN into 0.
            corner[1] = min(corner[1] if corner[1] > 0 else 0, bottom)
            x, y = <int> corner[0], <int> corner[1]
            compare(&image[y * width + x], width, corner[0] - x, corner[1] - y, &patches[moving[i], 0], side,
                    found)
            settled = (iterations <= 0) | (fabs(found[0]) + fabs(found[1]) < SETTLED)
            error += settled * found[2]
            corner[0] += (1 - settled) * found[0]
            corner[1] += (1 - settled) * found[1]
            moving[left] = moving[i]
            left += 1 - settled
        count, iterations = left, iterations - 1
    return error / side / side


cdef double _median(const double *values, Py_ssize_t n) noexcept nogil:
    """Give the largest value that has at most n // 2 values below it."""
    cdef Py_ssize_t i, j, below
    cdef double median = -1e300
    for i in range(n):
        below = 0
        for j in range(n):
            below += values[j] < values[i]
        median = max(median, values[i]) if below <= n // 2 else median
    return median
