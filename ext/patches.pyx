"""Affine patches of 32 x 32 pixels, and what IVT, L1 and VTD compute from them. See patches.h."""

from libc.math cimport exp, fabs, sqrt

include "common.pxi"

cdef extern from * nogil:
    enum:
        PIXELS, BLOCK, MAX_TEMPLATES, CHAINS, PYRAMID

    ctypedef float Row[BLOCK]

    ctypedef struct Quads:
        const uint32_t *words
        int width, height

    ctypedef struct Step:
        float sparsity, error_sparsity, error_ridge, rate, momentum

    ctypedef struct Coding:
        Row patch[PIXELS]
        Row error[PIXELS]
        Row code[MAX_TEMPLATES]

    void pack_row "PICK(pack_row)"(const uint8_t *, const uint8_t *, Py_ssize_t, Py_ssize_t, uint32_t *)
    void sample "PICK(sample)"(Quads, Row *, const float *, Row *)
    void measure "PICK(measure)"(Row *, bint, float *)
    void multiply "PICK(multiply)"(const float *, Py_ssize_t, Row *, Row *)
    void descend "PICK(descend)"(const float *, Py_ssize_t, Step, Coding *)
    void pyramids_at "PICK(pyramids_at)"(Quads, const double *, void *)
    void diffuse "PICK(diffuse)"(const int16_t *, const int16_t *, float *)

cdef double REACH = 1 << 20  # This limit on a map's entries lets coordinates in 1/256 px fit an int.


cdef class Image:
    """Pixels (H, W, channels), each in one word with its right, lower and lower right neighbours."""

    cdef uint32_t[:, ::1] words
    cdef Quads quads

    def __cinit__(self, const uint8_t[:, :, ::1] pixels):
        cdef Py_ssize_t height = pixels.shape[0], width = pixels.shape[1], depth = pixels.shape[2], y
        if not (0 < width < REACH and 0 < height < REACH and 0 < width * height * depth < 2 ** 31):
            raise ValueError("the image is empty or too large")
        self.words = np.empty((height, width * depth), np.uint32)
        self.quads = Quads(&self.words[0, 0], width, height)
        with nogil:
            for y in range(height):
                pack_row(&pixels[y, 0, 0], &pixels[min(y + 1, height - 1), 0, 0], width * depth, depth,
                         &self.words[y, 0])

    def pyramid(self, state):
        """Give VTD's pyramid (1360, 2) of the patch at a state, in 16ths of a grey level."""
        cdef double[:, ::1] states = self.states(state)
        cdef int16_t[:, ::1] out = np.empty((PYRAMID, BLOCK), np.int16)
        pyramids_at(self.quads, &states[0, 0], <void *> &out[0, 0])
        return out.base[:, :2]

    cdef states(self, state):
        states = np.full((CHAINS, 4), state, float)
        if self.words.shape[1] != 2 * self.quads.width or not (np.abs(states) < REACH).all():
            raise ValueError("the image needs two channels, and the state must be within reach of it")
        return states


cdef class Patches:
    """The patches, in [0, 1), that affine maps (n, 6) cut from a grey image.

    They are taken less `mean` or, if that is None, with zero mean and unit length; a flat one is then zero.
    A block of them is cut whenever it is needed, which is quicker than keeping them all.
    """

    cdef const float[:, ::1] maps
    cdef const float[::1] mean
    cdef Image image
    cdef bint standard

    def __cinit__(self, pixels, maps, mean):
        self.image = Image(np.ascontiguousarray(pixels)[:, :, None])
        self.maps, self.standard = np.array(maps, np.float32, order="C"), mean is None
        self.mean = np.zeros(PIXELS, np.float32) if mean is None else np.array(mean, np.float32)
        if self.maps.shape[1] != 6 or not (np.abs(maps) < REACH).all() or self.mean.shape[0] != PIXELS:
            raise ValueError("maps must be (n, 6), finite and within reach of the image, and a mean a patch")

    def take(self, picks):
        """Give the patches with these indices, as columns."""
        return self.rows(np.take(self.maps, picks, axis=0), np.empty((PIXELS, 0), np.float32), 0, PIXELS)

    def project(self, const float[:, ::1] basis):
        """Give basis.T @ patches, for a basis (1024, k), and the patches' squared lengths."""
        rows = self.rows(self.maps, basis, PIXELS, 1 + _columns(basis))
        return rows[1:], rows[0]

    cdef rows(self, const float[:, ::1] maps, const float[:, ::1] basis, int first, int count):
        """Give some rows of a table whose columns each hold a patch, its squared length and its products."""
        cdef float[:, ::1] out = _in_blocks(count, maps.shape[0])
        cdef float memory[(PIXELS + 2 + MAX_TEMPLATES) * BLOCK]
        cdef Row *table = <Row *> line_start(memory)
        cdef Row entries[6]
        cdef Py_ssize_t block, i, j
        with nogil:
            for block in range(out.shape[1] // BLOCK):
                for j in range(BLOCK):
                    for i in range(6):
                        entries[i][j] = maps[min(block * BLOCK + j, maps.shape[0] - 1), i]
                sample(self.image.quads, entries, &self.mean[0], table)
                measure(table, self.standard, table[PIXELS])
                multiply(&basis[0, 0], basis.shape[1], table, table + PIXELS + 1)
                _store(table + first, out, block * BLOCK)
        return out.base[:, :maps.shape[0]].copy()


def sparse_codes(const float[:, ::1] templates, const float[:, ::1] patches, *, float sparsity,
                 float error_sparsity, float error_ridge, float lipschitz, int iterations):
    """Find the codes a >= 0 (k, n) and errors e (1024, n) of patches y, by accelerated proximal gradient on

    |y - templates a - e|^2 / 2 + sparsity sum(a) + error_sparsity sum|e| + error_ridge |e|^2 / 2.
    """
    cdef Py_ssize_t k = _columns(templates), n = patches.shape[1], i, row, _
    cdef Step step = Step(sparsity, error_sparsity, error_ridge, 1 / lipschitz, 0)
    cdef double t, last_t
    if patches.shape[0] != PIXELS:
        raise ValueError("the patches must have 1024 rows")
    cdef float[:, ::1] codes = _in_blocks(k, n), errors = _in_blocks(PIXELS, n)
    errors.base[:, :n] = patches  # Each block of patches is read from here, and then replaced by its errors.
    cdef Scratch memory = Scratch(sizeof(Coding) // sizeof(float))
    cdef Coding *block = <Coding *> memory.floats
    with nogil:
        for i in range(codes.shape[1] // BLOCK):
            memset(block, 0, sizeof(Coding))
            for row in range(PIXELS):
                memcpy(block.patch[row], &errors[row, i * BLOCK], sizeof(Row))
            t = last_t = 1
            for _ in range(iterations):
                step.momentum = (last_t - 1) / t
                descend(&templates[0, 0], k, step, block)
                last_t, t = t, (1 + sqrt(1 + 4 * t * t)) / 2
            _store(block.code, codes, i * BLOCK)
            _store(block.error, errors, i * BLOCK)
    return codes.base[:, :n].copy(), errors.base[:, :n].copy()


def sparse_components(matrix, Py_ssize_t count, Py_ssize_t size, int steps):
    """Tell which `size` columns of a Gram matrix make up each of its `count` leading sparse components.

    Power iteration starts at the row with the largest diagonal entry. Each step keeps the largest entries.
    """
    cdef double[:, ::1] gram = np.array(matrix, float, order="C")
    cdef Py_ssize_t n = gram.shape[0], first, c, i, j, _
    if not 0 < n == gram.shape[1]:
        raise ValueError("the Gram matrix must be square")
    cdef double[::1] component = np.empty(n), product = np.empty(n)
    cdef Py_ssize_t[:, ::1] ranks = np.zeros((count, n), np.intp)
    cdef double total
    with nogil:
        for c in range(count):
            first = 0
            for i in range(n):
                first = i if gram[i, i] > gram[first, first] else first
            component[:] = gram[first]
            for _ in range(steps):
                _apply(gram, component, product)
                total = 0
                for i in range(n):
                    ranks[c, i] = 0
                    for j in range(n):  # Of equal entries, the first ranks higher.
                        ranks[c, i] += (fabs(product[j]) > fabs(product[i])) | (
                            (fabs(product[j]) == fabs(product[i])) & (j < i))
                    component[i] = product[i] * (ranks[c, i] < size)
                    total += component[i] * component[i]
                for i in range(n if total > 0 else 0):
                    component[i] /= sqrt(total)
            total = _apply(gram, component, product)
            for i in range(n):  # G becomes (I - c c') G (I - c c').
                for j in range(n):
                    gram[i, j] += ((total * component[i] - product[i]) * component[j]
                                   - component[i] * product[j])
    return ranks.base < size


cdef double _apply(const double[:, ::1] gram, const double[::1] vector, double[::1] out) noexcept nogil:
    """Set out = gram @ vector, and give vector @ out."""
    cdef Py_ssize_t i, j
    cdef double total = 0, entry
    for i in range(gram.shape[0]):
        entry = 0
        for j in range(gram.shape[0]):
            entry += gram[i, j] * vector[j]
        out[i], total = entry, total + entry * vector[i]
    return total


def run_chains(Image image, const int16_t[:, :, ::1] pyramids, const double[:, ::1] models, start, *,
               const double[:, :, ::1] moves, const double[:, :, ::1] chances):
    """Run VTD's eight interacting Markov chains. Give every sample's state, and its cost under each model.

    A state is (centre x, centre y, w, h), and stays centred inside the image. A cost is minus a log
    likelihood: `models` (8, 2 T) times the diffusion distances to the `pyramids` (T, 1360, 2).
    `moves` (rounds, 8, 3) adds to x and y and multiplies the size. `chances` (rounds, 8, 3) is uniform in
    [0, 1): whether to interact, with which chain, and whether to accept.
    The results are (rounds + 1, 8, 4) and (rounds + 1, 8, 8); round 0 is the start.
    """
    cdef Py_ssize_t rounds = moves.shape[0], count = pyramids.shape[0], r, j, t, c
    if np.shape(pyramids) != (count, PYRAMID, 2) or not count:
        raise ValueError("needs a pyramid or more, of two channels")
    draws = (rounds, CHAINS, 3)
    if np.shape(models) != (CHAINS, 2 * count) or np.shape(moves) != draws or np.shape(chances) != draws:
        raise ValueError("models, moves and chances must have a row for each of eight chains")
    result = np.empty((rounds + 1, CHAINS, 4)), np.zeros((rounds + 1, CHAINS, CHAINS))
    result[0][0] = image.states(start)
    cdef double[:, :, ::1] states = result[0], costs = result[1]
    cdef Scratch memory = Scratch((1 + count) * PYRAMID * CHAINS)
    cdef int16_t *own = <int16_t *> memory.floats
    cdef int16_t *templates = own + PYRAMID * BLOCK
    cdef Row distances
    # A chain's current sample, as round * CHAINS + chain, is an index into these flat views.
    cdef double[:, ::1] state = result[0].reshape(-1, 4), cost = result[1].reshape(-1, CHAINS)
    cdef Py_ssize_t[::1] current = np.arange(CHAINS, dtype=np.intp)
    with nogil:
        for t in range(count * PYRAMID):
            for j in range(CHAINS):
                memcpy(templates + t * BLOCK + 2 * j, &pyramids[0, 0, 0] + 2 * t, 2 * sizeof(int16_t))
        for r in range(rounds + 1):
            if r:
                _interact(cost, current, chances[r - 1], 1 - (r - 1.0) / rounds)
                for j in range(CHAINS):
                    _propose(&state[current[j], 0], &moves[r - 1, j, 0], image.quads, &states[r, j, 0])
            pyramids_at(image.quads, &states[r, 0, 0], <void *> own)
            for t in range(count):
                diffuse(own, templates + t * PYRAMID * BLOCK, distances)
                for j in range(CHAINS):
                    for c in range(CHAINS):
                        costs[r, j, c] += (models[c, 2 * t] * distances[2 * j]
                                           + models[c, 2 * t + 1] * distances[2 * j + 1])
            for j in range(CHAINS):
                if r and chances[r - 1, j, 2] < exp(cost[current[j], j] - costs[r, j, j]):
                    current[j] = r * CHAINS + j
    return result


cdef void _interact(const double[:, ::1] cost, Py_ssize_t[::1] current, const double[:, ::1] chances,
                    double share) noexcept nogil:
    """Give each chain, with probability `share`, the state of one picked in proportion to its likelihood."""
    cdef Py_ssize_t j, other
    cdef Py_ssize_t before[CHAINS]
    cdef double running[CHAINS]
    cdef double least = cost[current[0], 0], total = 0
    for j in range(CHAINS):
        before[j] = current[j]
        least = min(least, cost[current[j], j])
    for j in range(CHAINS):
        total += exp(least - cost[current[j], j])
        running[j] = total
    for j in range(CHAINS):
        if chances[j, 0] < share:
            other = 0
            while other < CHAINS - 1 and running[other] <= chances[j, 1] * total:
                other += 1
            current[j] = before[other]


cdef void _propose(const double *state, const double *move, Quads image, double *out) noexcept nogil:
    """Write the moved state, or the same one if the move would leave the image."""
    out[0], out[1] = state[0] + move[0], state[1] + move[1]
    out[2], out[3] = state[2] * move[2], state[3] * move[2]
    if not (0 <= out[0] < image.width and 0 <= out[1] < image.height and fabs(out[2]) + fabs(out[3]) < REACH):
        memcpy(out, state, 4 * sizeof(double))


cdef Py_ssize_t _columns(const float[:, ::1] basis) except -1:
    if basis.shape[0] != PIXELS or basis.shape[1] > MAX_TEMPLATES:
        raise ValueError(f"needs at most {MAX_TEMPLATES} columns, of 1024 rows")
    return basis.shape[1]


cdef _in_blocks(Py_ssize_t rows, Py_ssize_t columns):
    return np.zeros((rows, (columns + BLOCK - 1) // BLOCK * BLOCK), np.float32)


cdef void _store(Row *block, float[:, ::1] columns, Py_ssize_t first) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(columns.shape[0]):
        memcpy(&columns[i, first], block[i], sizeof(Row))
