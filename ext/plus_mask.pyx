"""A soft mask of the target in a patch of plus_features, and how far it reaches. All in integers."""

from libc.stdint cimport int32_t, uint8_t, uint32_t

import numpy as np

cdef enum:
    MAX_SIDE = 512
    UNREACHED = 1 << 20
    PASSES = 3


cdef struct Path:  # the best one found to a pixel: its extremes in each colour, and the sum of their gaps
    uint8_t low[4]
    uint8_t high[4]
    int32_t barrier


cdef check_size(Py_ssize_t height, Py_ssize_t width):
    if not (3 <= height <= MAX_SIDE and 3 <= width <= MAX_SIDE):
        raise ValueError(f"a {width}x{height} image must be 3 to {MAX_SIDE} px a side")


cdef inline void extend(const Path *neighbour, uint32_t pixel, Path *best) noexcept nogil:
    cdef Path path
    cdef int k
    cdef uint8_t value
    if neighbour.barrier >= best.barrier:
        return
    path.barrier = path.low[3] = path.high[3] = 0
    for k in range(3):
        value = pixel >> 8 * k & 255
        path.low[k], path.high[k] = min(neighbour.low[k], value), max(neighbour.high[k], value)
        path.barrier += path.high[k] - path.low[k]
    if path.barrier < best.barrier:
        best[0] = path


def barrier(const uint32_t[:, ::1] patch not None):
    """For each pixel, the least range of colours on any path to the patch's border, summed over the colours.

    This is the minimum barrier distance, approximated by three raster scans.
    """
    check_size(patch.shape[0], patch.shape[1])
    cdef int height = <int>patch.shape[0], width = <int>patch.shape[1], x, y, i, k, scan, step
    result = np.empty((height, width, 3), np.int32)
    cdef int32_t[:, :, ::1] memory = result
    cdef Path *paths = <Path *>&memory[0, 0, 0]
    cdef const uint32_t *pixels = &patch[0, 0]
    with nogil:
        for y in range(height):
            for x in range(width):
                i = y * width + x
                paths[i].barrier = UNREACHED if 0 < y < height - 1 and 0 < x < width - 1 else 0
                for k in range(4):
                    paths[i].low[k] = paths[i].high[k] = pixels[i] >> 8 * k & 255
        for scan in range(PASSES):
            step = -1 if scan % 2 else 1
            for y in range(1, height - 1):
                for x in range(1, width - 1):
                    i = y * width + x if step > 0 else height * width - 1 - y * width - x
                    extend(&paths[i - step], pixels[i], &paths[i])
                    extend(&paths[i - step * width], pixels[i], &paths[i])
    return result[..., 2]


def connected(const uint8_t[:, ::1] mask not None, int seed):
    """Sums the mask over 3x3 pixels, and lowers each sum to the weakest on its best path to the centre.

    The centre reaches `seed` pixels each way. Two scans each way approximate the paths. The border is 0.
    """
    check_size(mask.shape[0], mask.shape[1])
    cdef int height = <int>mask.shape[0], width = <int>mask.shape[1], x, y, i, scan, step
    result = np.zeros((2, height, width), np.int32)
    cdef int32_t[:, :, ::1] memory = result
    cdef int32_t *sums = &memory[0, 0, 0]
    cdef int32_t *out = &memory[1, 0, 0]
    with nogil:
        for y in range(1, height - 1):
            for x in range(1, width - 1):
                i = y * width + x
                for step in range(-1, 2):
                    sums[i] += mask[y - 1, x + step] + mask[y, x + step] + mask[y + 1, x + step]
                if abs(2 * y + 1 - height) // 2 < seed and abs(2 * x + 1 - width) // 2 < seed:
                    out[i] = sums[i]
        for scan in range(4):
            step = -1 if scan % 2 else 1
            for y in range(1, height - 1):
                for x in range(1, width - 1):
                    i = y * width + x if step > 0 else height * width - 1 - y * width - x
                    out[i] = min(sums[i], max(out[i], out[i - step], out[i - step * width]))
    return result[1]
