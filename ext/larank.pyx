"""Struck's learner: OLaRank on the dual of a structured SVM, within a budget of support vectors.

Equation numbers are those of the supplement to Yao et al. 2013, section 3.1.
"""

from libc.math cimport INFINITY

include "common.pxi"

cdef extern from * nogil:
    enum:
        PAIR_COUNT, COLUMNS, ROWS

    void round_tile "PICK(round_tile)"(const float *, Py_ssize_t, int32_t *)
    void kernel_values "PICK(kernel_values)"(const int32_t *, Py_ssize_t, const int32_t *, float, float *)
    void weigh "PICK(weigh)"(const double *, Py_ssize_t, const float *, float *)
    void sum_vectors "PICK(sum_vectors)"(const double *, Py_ssize_t, const int32_t *, float *)
    void apply_filter "PICK(apply_filter)"(const float *, const int32_t *, float *)

cdef enum:
    FREE = -1
    MAX_ROWS = 512
    MAX_SAMPLES = 1024

cdef double NEGLIGIBLE = 1e-8  # A smaller coefficient or squared distance counts as 0.
cdef double CONVERGED = 1e-5  # Scores in float32 cannot resolve a smaller difference of gradients.


cdef class LaRank:
    """The dual, in which each pattern's β sums to 0, and is at most C on the truth and 0 elsewhere (Eq. 4).

    A pattern is one frame's boxes, at most `samples`, with the truth first. A support vector has a row in
    each table, and a pattern is kept in the row of its truth. A gamma of 0 gives the linear kernel.
    """

    cdef double[::1] betas, gradients  # In Eq. 4, the gradient is -Δ - f.
    cdef int[::1] truths, labels  # A vector has its pattern's row, or FREE, and its box there.
    cdef int32_t[:, ::1] vectors
    cdef int32_t[:, :, :, ::1] tiles
    cdef double[:, ::1] costs, gram
    cdef float filter[2 * PAIR_COUNT]
    cdef double gamma, c
    cdef int budget, rows, samples

    def __cinit__(self, double gamma, double c, int budget, int samples):
        if not (2 <= budget <= MAX_ROWS - 2 and 0 < samples <= MAX_SAMPLES):
            raise ValueError(f"the budget must be 2 to {MAX_ROWS - 2}, and the samples 1 to {MAX_SAMPLES}")
        self.gamma, self.c, self.budget, self.samples = gamma, c, budget, samples
        self.rows = rows = (budget + 2 + ROWS - 1) // ROWS * ROWS  # A step adds two at most.
        tiles = (samples + COLUMNS - 1) // COLUMNS
        self.betas, self.gradients = np.zeros((2, rows))
        self.truths, self.labels = np.full((2, rows), FREE, np.intc)
        self.vectors = np.zeros((rows, PAIR_COUNT + 1), np.int32)
        self.tiles = np.zeros((rows, tiles, PAIR_COUNT + 1, COLUMNS), np.int32)
        self.costs, self.gram = np.zeros((rows, tiles * COLUMNS)), np.zeros((rows, rows))

    cdef list tables(self):
        return [self.betas.base, self.gradients.base, self.truths.base, self.labels.base, self.vectors.base,
                self.tiles.base, self.costs.base, self.gram.base]

    def __reduce__(self):
        return LaRank, (self.gamma, self.c, self.budget, self.samples), list(map(np.copy, self.tables()))

    def __setstate__(self, tables):
        for ours, theirs in zip(self.tables(), tables):
            ours[:] = theirs

    def scores(self, const float[:, ::1] features):
        """Give f of Eq. 5 for each column of 192 features."""
        cdef Py_ssize_t count = _boxes(features), i
        cdef float[:, ::1] out = np.empty(((count + COLUMNS - 1) // COLUMNS, COLUMNS), np.float32)
        cdef float memory[(PAIR_COUNT + 2) * COLUMNS]
        cdef int32_t *tile = <int32_t *> line_start(memory)
        with nogil:
            self.add_up()
            for i in range(out.shape[0]):
                _round(features, i * COLUMNS, tile)
                self.score(tile, &out[i, 0])
        return out.base.ravel()[:count]

    def learn(self, const float[:, ::1] features, const double[::1] costs, const double[:, ::1] draws):
        """Take in one frame, with its costs Δ of Eq. 3, and then revisit the patterns that `draws` pick.

        Each row of draws, which are uniform in [0, 1), is one PROCESSOLD step and then OPTIMIZE steps.
        """
        cdef int new = self.free_row(), pattern, i, j
        if not 0 < _boxes(features) == costs.shape[0] <= self.samples:
            raise ValueError(f"a pattern has 1 to {self.samples} boxes, each with a cost")
        self.costs[new, :] = -INFINITY  # A missing box then never violates the margin.
        self.costs[new, :costs.shape[0]] = costs
        with nogil:
            for i in range((costs.shape[0] + COLUMNS - 1) // COLUMNS):
                _round(features, i * COLUMNS, &self.tiles[new, i, 0, 0])
            self.process(new)  # PROCESSNEW
            for i in range(draws.shape[0]):
                for j in range(draws.shape[1]):
                    pattern = self.pick(draws[i, j])
                    if pattern != FREE and j == 0:
                        self.process(pattern)
                    elif pattern != FREE:
                        self.optimize(pattern)

    cdef void add_up(self) noexcept nogil:
        """Sum the support vectors of the linear kernel into one filter, which scores a box in one product."""
        if self.gamma <= 0:
            sum_vectors(&self.betas[0], self.rows, &self.vectors[0, 0], self.filter)

    cdef void score(self, const int32_t *tile, float *out) noexcept nogil:
        cdef float values[MAX_ROWS * COLUMNS]
        if self.gamma <= 0:
            apply_filter(self.filter, tile, out)
            return
        kernel_values(&self.vectors[0, 0], self.rows, tile, self.gamma, values)
        weigh(&self.betas[0], self.rows, values, out)

    cdef int pick(self, double draw) noexcept nogil:
        """Give the pattern that a draw from [0, 1) picks, or FREE if there is none."""
        cdef int patterns[MAX_ROWS]
        cdef int count = 0, row
        for row in range(self.rows):
            patterns[count] = row
            count += self.truths[row] == row
        return patterns[<int> (draw * count)] if 0 <= draw * count < count else FREE

    cdef int free_row(self) noexcept nogil:
        cdef int row = 0
        while self.truths[row] != FREE:
            row += 1
        return row

    cdef void process(self, int pattern) noexcept nogil:
        """Let the pattern's worst violator in, whether or not it is a support vector yet."""
        cdef float f[MAX_SAMPLES]
        cdef int worst = 0, i
        self.add_up()
        for i in range(self.tiles.shape[1]):
            self.score(&self.tiles[pattern, i, 0, 0], f + i * COLUMNS)
        for i in range(self.samples):
            worst = i if self.costs[pattern, i] + f[i] > self.costs[pattern, worst] + f[worst] else worst
        self.add(pattern, 0, f[0])
        self.add(pattern, worst, f[worst])
        self.optimize(pattern)
        while self.used() > self.budget:
            self.drop_weakest()

    cdef int used(self) noexcept nogil:
        cdef int count = 0, row
        for row in range(self.rows):
            count += self.truths[row] != FREE
        return count

    cdef void add(self, int pattern, int label, float f) noexcept nogil:
        cdef float values[MAX_ROWS * COLUMNS]
        cdef int row = self.free_row(), i
        for i in range(self.rows):
            if self.truths[i] == pattern and self.labels[i] == label:
                return
        self.truths[row], self.labels[row] = pattern, label
        self.gradients[row] = -self.costs[pattern, label] - f
        cdef const int32_t *tile = &self.tiles[pattern, label // COLUMNS, 0, 0]
        for i in range(PAIR_COUNT + 1):
            self.vectors[row, i] = tile[i * COLUMNS + label % COLUMNS]
        kernel_values(&self.vectors[0, 0], self.rows, tile, self.gamma, values)
        for i in range(self.rows):
            self.gram[row, i] = self.gram[i, row] = values[i * COLUMNS + label % COLUMNS]

    cdef void optimize(self, int pattern) noexcept nogil:
        """Take one SMO step, along the steepest feasible pair of the pattern's support vectors."""
        cdef int down = pattern, up = pattern if self.betas[pattern] < self.c else FREE, row
        for row in range(self.rows):
            if self.truths[row] == pattern:
                down = row if self.gradients[row] < self.gradients[down] else down
                if self.betas[row] < 0 and (up == FREE or self.gradients[row] > self.gradients[up]):
                    up = row
        up = down if up == FREE else up
        cdef double slope = self.gradients[up] - self.gradients[down], distance = self.distance(up, down)
        if slope > CONVERGED and distance > NEGLIGIBLE:
            self.transfer(down, up, min(slope / distance, (self.c if up == pattern else 0) - self.betas[up]))
        self.prune(pattern)

    cdef void drop_weakest(self) noexcept nogil:
        """Fold into its pattern's truth the negative vector whose loss changes the weights least."""
        cdef int weakest = FREE, row
        cdef double change, least = INFINITY
        for row in range(self.rows):
            if self.truths[row] != FREE and self.truths[row] != row:
                change = self.betas[row] * self.betas[row] * self.distance(row, self.truths[row])
                if weakest == FREE or change < least:
                    weakest, least = row, change
        self.transfer(self.truths[weakest], weakest, -self.betas[weakest])
        self.prune(self.truths[weakest])

    cdef void prune(self, int pattern) noexcept nogil:
        """Free the negative vectors whose β has reached 0, and the pattern once it has none."""
        cdef int left = 0, row
        for row in range(self.rows):
            if self.truths[row] == pattern and row != pattern:
                if self.betas[row] <= -NEGLIGIBLE:
                    left += 1
                else:
                    self.transfer(pattern, row, -self.betas[row])
                    self.truths[row] = FREE
        if not left:
            self.betas[pattern], self.truths[pattern] = 0, FREE

    cdef double distance(self, int a, int b) noexcept nogil:
        return self.gram[a, a] + self.gram[b, b] - 2 * self.gram[a, b]

    cdef void transfer(self, int down, int up, double amount) noexcept nogil:
        cdef int row
        self.betas[up] += amount
        self.betas[down] -= amount
        for row in range(self.rows):
            self.gradients[row] -= amount * (self.gram[up, row] - self.gram[down, row])


cdef Py_ssize_t _boxes(const float[:, ::1] features) except -1:
    if features.shape[0] != 2 * PAIR_COUNT:
        raise ValueError(f"a box has {2 * PAIR_COUNT} features")
    return features.shape[1]


cdef void _round(const float[:, ::1] features, Py_ssize_t first, int32_t *tile) noexcept nogil:
    """Make a tile of the boxes from `first` on. The last box stands for those past the end."""
    cdef float padded[2 * PAIR_COUNT][COLUMNS]
    cdef Py_ssize_t f, i
    if first + COLUMNS <= features.shape[1]:
        round_tile(&features[0, first], features.shape[1], tile)
        return
    for f in range(2 * PAIR_COUNT):
        for i in range(COLUMNS):
            padded[f][i] = features[f, min(first + i, features.shape[1] - 1)]
    round_tile(padded[0], COLUMNS, tile)
