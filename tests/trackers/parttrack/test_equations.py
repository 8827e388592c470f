"""The whole tracker against a slow, literal transcription of the paper's equations."""

from functools import cache

import haar_twin
import numpy as np
import pytest
from textured_scenes import texture

from parttrack_cli import create
from parttrack_cli.geometry import overlap
from parttrack_cli.trackers.sampling import polar_grid, ring

LAMBDA, GAIN, STIFFNESS = 0.1, 1.5, 0.05
NORMALISING = {"edge_weight": 0.5, "contrast_floor": 0.05, "gain": 0.7}
ROOT, REST = np.array([6, 20, 30, 24]), np.array([[0, 2, 16, 20], [13, 0, 18, 15]])
SEARCH, GRID = ring(0, 3), polar_grid(8, 2, 4)
FRAMES = [
    np.roll(texture(70, 80, blur=4) // 2, (t, -t), (0, 1)) + texture(70, 80, t + 1) // 4 for t in range(4)
]


@cache
def appearance(t, *box):
    return haar_twin.normalised(FRAMES[t], *box, *NORMALISING.values())


def shifted(box, offset):
    return box + np.array([*offset, 0, 0])


def cost(box, offset):
    return 1 - overlap(box, shifted(box, offset))  # Eq. 9


class Paper:
    """w is a dict, like PartTracker.weights(). Parts are numbered from 1."""

    def __init__(self, training, springs):
        self.two_stage, self.literal = training == "two-stage", springs == "literal"
        self.root, self.parts = ROOT, {j: shifted(rest, ROOT[:2]) for j, rest in enumerate(REST, 1)}
        self.w = {key: np.zeros(192) for key in ("u1", "u2", "v0")} | {"v1": np.zeros(4), "v2": np.zeros(4)}
        self.constrain()

    def constrain(self):
        for key in () if self.literal else ("v1", "v2"):
            self.w[key] = np.array([0, 0, *np.minimum(self.w[key][2:], -STIFFNESS / 4)])

    def phi(self, t, root, parts):
        """Eq. 4, for the parts given."""
        features = {"v0": appearance(t, *root)}
        for j, part in parts.items():
            a = (root - part)[:2]
            if not self.literal:
                a = (a + REST[j - 1, :2]) / (part[2:] / 2)
            features |= {f"u{j}": GAIN * appearance(t, *part), f"v{j}": np.array([*a, *a**2])}
        return features

    def f(self, features):
        return sum(self.w[key] @ value for key, value in features.items())  # Eq. 6

    def best_parts(self, t, root, centres, offsets):
        """Eq. 13's inner maximum."""
        choices = {j: [shifted(centre, z) for z in offsets] for j, centre in centres.items()}
        return {
            j: max(boxes, key=lambda box: self.f(self.phi(t, root, {j: box}))) for j, boxes in choices.items()
        }

    def infer(self, t):
        """Eq. 12; returns the best score."""
        rest = {j: shifted(part, self.root[:2]) for j, part in enumerate(REST, 1)}
        roots = [shifted(self.root, y) for y in SEARCH]
        pairs = [
            (root, self.best_parts(t, root, self.parts if self.literal else rest, SEARCH)) for root in roots
        ]
        self.root, self.parts = max(pairs, key=lambda pair: self.f(self.phi(t, *pair)))
        return self.f(self.phi(t, self.root, self.parts))

    def train(self, t):
        offsets = [y for y in GRID if self.root[0] + y[0] >= 0]  # the root is near the left edge
        roots = [shifted(self.root, y) for y in offsets]
        truth, *samples = (self.phi(t, root, self.best_parts(t, root, self.parts, GRID)) for root in roots)
        sums = {key: 0 * value for key, value in self.w.items()}
        for y, sample in zip(offsets[1:], samples, strict=True):
            difference = {key: truth[key] - sample[key] for key in truth}
            margin = self.w["v0"] @ difference["v0"] if self.two_stage else self.f(difference)
            if cost(self.root, y) - margin > 0:
                for key in ("v0", "v1", "v2") if self.two_stage else sums:  # Eq. 15, or Eq. 11
                    sums[key] += difference[key] / len(samples)
        for j, part in self.parts.items() if self.two_stage else ():
            for z in GRID[1:]:
                difference = GAIN * (appearance(t, *part) - appearance(t, *shifted(part, z)))
                if cost(part, z) - self.w[f"u{j}"] @ difference > 0:  # Algorithm 1, line 6
                    sums[f"u{j}"] += difference / len(GRID[1:])
        eta = 1 / (LAMBDA * (t + 1))
        self.w = {key: (1 - eta * LAMBDA) * value + eta * sums[key] for key, value in self.w.items()}
        self.constrain()


@pytest.mark.parametrize("training", ["two-stage", "one-stage"])
@pytest.mark.parametrize("springs", ["constrained", "literal"])
def test_boxes_and_weights_follow_the_equations(training, springs):
    paper = Paper(training, springs)
    small = {"search_radius": 3, "train_radius": 8, "rings": 2, "angles": 4, "first_steps": 1}
    model = {"parts": REST, "part_gain": GAIN, "stiffness": STIFFNESS, "regularisation": LAMBDA}
    tracker = create("parttrack", training=training, springs=springs, **small, **model, **NORMALISING)
    tracker.init(FRAMES[0], ROOT)
    for t, frame in enumerate(FRAMES):
        if t:
            score, estimate = paper.infer(t), tracker.update(frame)
            root, *parts = np.array([estimate.box, *estimate.parts], int)
            if paper.literal:  # its springs score in millions, so float32 may settle a near tie otherwise
                paper.root, paper.parts = root, dict(enumerate(parts, 1))
                assert paper.f(paper.phi(t, paper.root, paper.parts)) == pytest.approx(score, rel=1e-6)
            np.testing.assert_array_equal([root, *parts], [paper.root, *paper.parts.values()])
            assert tracker.best_candidates(1)[0][0] == pytest.approx(score, rel=1e-3)
        paper.train(t)
        assert list(tracker.weights()) == list(paper.w)
        for key, weights in tracker.weights().items():
            assert weights == pytest.approx(paper.w[key], rel=1e-3, abs=5e-4), (t, key)
    assert paper.root.tolist() != ROOT.tolist()
    assert any(paper.w[key][2:].min() < -STIFFNESS / 4 for key in ("v1", "v2")), "the springs never learned"
