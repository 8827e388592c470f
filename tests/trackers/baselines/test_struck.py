import numpy as np
import pytest
from textured_scenes import gliding, on_every_path

from parttrack_cli import create
from parttrack_cli._ext import larank
from parttrack_cli.geometry import overlap


def kernel(a, b, gamma):
    return np.exp(-gamma * np.square(a[:, :, None] - b[:, None]).sum(axis=0)) if gamma else a.T @ b


def boxes(count, rng):
    """Give features that the learner's rounding leaves as they are."""
    return np.float32(rng.normal(0, 0.075, (192, count)) * 2048).round() / 2048


def tables(learner):
    """Give each row's β, gradient, pattern and label."""
    return learner.__reduce__()[2][:4]


def teach(learner, patterns, samples, rng):
    """Add a random pattern, which takes the first free row."""
    row = tables(learner)[2].argmin()
    patterns[row] = boxes(samples, rng), np.append(0, rng.uniform(0.2, 1, samples - 1))
    learner.learn(*patterns[row], rng.random((10, 11)))


def support(learner, patterns):
    """Give the support vectors' β, features and costs."""
    betas, _, truths, labels = tables(learner)
    rows = [(*patterns[truth], label) for truth, label in zip(truths, labels, strict=True) if truth >= 0]
    features, costs = zip(*[(features[:, i], costs[i]) for features, costs, i in rows], strict=True)
    return betas[truths >= 0], np.array(features, float).T, np.array(costs)


@pytest.mark.parametrize("gamma", [0, 0.2, 3.0, 1000.0])
@pytest.mark.parametrize(("c", "budget"), [(100, 20), (0.3, 20), (100, 2)])
def test_scores_gradients_constraints_and_the_budget_hold_after_every_frame(gamma, c, budget):
    rng, learner, patterns = np.random.default_rng(1), larank.LaRank(gamma, c, budget, 40), {}
    for _ in range(25):
        teach(learner, patterns, 37, rng)
        betas, gradients, truths, _ = tables(learner)
        used, probes = truths >= 0, boxes(45, rng)
        assert 2 <= used.sum() <= budget and np.array_equal(used, betas != 0)
        assert np.bincount(truths[used], betas[used]) == pytest.approx(0, abs=1e-9)
        assert (betas <= np.where(truths == np.arange(len(truths)), c + 1e-9, 0)).all()
        betas, vectors, costs = support(learner, patterns)
        assert gradients[used] == pytest.approx(-costs - betas @ kernel(vectors, vectors, gamma), abs=1e-3)
        scores = on_every_path(larank, lambda probes=probes: learner.scores(probes))
        assert scores == pytest.approx(betas @ kernel(vectors, probes, gamma), abs=1e-4)


def test_it_reaches_the_optimum_where_the_primal_meets_the_dual():
    rng, c, patterns = np.random.default_rng(2), 0.3, {}
    learner = larank.LaRank(0, c, 100, 9)
    for _ in range(2):
        teach(learner, patterns, 9, rng)
    learner.learn(boxes(1, rng), np.zeros(1), rng.random((200, 11)))  # no negatives: only more reprocessing
    betas, vectors, costs = support(learner, patterns)
    w = vectors @ betas
    slack = sum((delta + w @ features - w @ features[:, 0]).max() for features, delta in patterns.values())
    assert -betas @ costs - w @ w / 2 == pytest.approx(w @ w / 2 + c * slack, rel=1e-3)


@pytest.mark.parametrize("shape", [(191, 3), (192, 0), (192, 10)])
def test_a_pattern_of_another_size_is_refused(shape):
    with pytest.raises(ValueError):
        larank.LaRank(0, 1, 10, 9).learn(np.zeros(shape, np.float32), np.zeros(shape[1]), np.zeros((1, 1)))


@pytest.mark.parametrize("name", ["struck", "struck-linear"])
def test_it_follows_a_target_alike_on_every_path_and_waits_on_black_frames(name):
    frames, truth = gliding(12)

    def run():
        tracker = create(name)
        tracker.init(frames[0], truth[0])
        return np.array([tracker.update(frame).box for frame in frames[1:] + [0 * frames[0]] * 5])

    found = on_every_path(larank, run)
    assert overlap(found[:11], truth[1:]).min() > 0.85
    assert (found[11:] == found[10]).all()
