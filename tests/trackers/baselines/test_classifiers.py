"""CT, MIL and OAB, and their kernels against NumPy."""

import cv2
import numpy as np
import pytest
from textured_scenes import on_every_path, texture

from parttrack_cli import Box
from parttrack_cli._ext import boosting
from parttrack_cli.trackers.baselines.classifiers import draw, fit, follow, mix
from parttrack_cli.trackers.sampling import SlidingBox, pixel_step, ring, square


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_rings_have_the_published_sizes():
    assert [len(ring(0, radius)) for radius in (1, 3, 4, 30)] == [1, 25, 45, 2809]
    assert len(ring(3, 4)) == 20


def test_a_box_partly_outside_may_only_come_in():
    shifts = square(2)
    allowed = shifts[SlidingBox(Box(-5, 9, 10, 10), 1).allows(np.zeros((20, 40), np.uint8), shifts)]
    assert (allowed.min(axis=0).tolist(), allowed.max(axis=0).tolist()) == ([0, -2], [2, 1])


def test_ties_go_to_the_shortest_shift_and_a_large_box_moves_in_steps():
    box = Box(0.25, 0, 1000, 600)
    slider = SlidingBox(box, pixel_step(box))
    slider.move_to_best(np.array([[3, 3], [1, -1], [0, 0]]), np.array([1.0, 1.0, 0.0]))
    assert slider.box == (2.25, -2, 1000, 600)


@pytest.mark.parametrize("size", [(1, 1), (3, 2), (5, 40), (30, 24)])
def test_features_are_weighted_pixel_sums_inside_the_box(rng, size):
    features = draw(rng, size, rng.uniform(-1, 1, (12, 6)), least=2)
    assert (features.boxes[..., :2] + features.boxes[..., 2:] <= size).all()
    assert (np.count_nonzero(features.weights, axis=1) >= 2).all()
    image = texture(90, 100)
    corners = np.concatenate(
        [square(10)[:50] + 10, square(35)[-140:] + 35 - (0, 20), rng.integers(0, 50, (9, 2), np.int32)],
        dtype=np.int32,
    )
    sums = [
        [[image[v + y : v + y + h, u + x : u + x + w].sum() for x, y, w, h in slots] for u, v in corners]
        for slots in features.boxes
    ]
    expected = np.einsum("fns,fs->fn", np.array(sums, float), features.weights)
    found = on_every_path(boosting, lambda: features.at(image, corners))
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=0.02)


@pytest.mark.parametrize("floor", [1e-5, 2.2e-16, 1e-300])
def test_log_ratios_match_the_densities(rng, floor):
    values = rng.normal(0, 300, (20, 37)).astype(np.float32)
    classes = np.stack([rng.normal(0, 100, (2, 20)), 10 ** rng.uniform(0, 6, (2, 20))], axis=2)

    def ratios():
        out = values.copy()
        boosting.to_log_ratios(out, *classes, floor)
        return out

    mean, variance = classes[..., :1], classes[..., 1:]
    p, q = floor + np.exp(-((values - mean) ** 2) / (2 * variance)) / np.sqrt(variance)
    np.testing.assert_allclose(on_every_path(boosting, ratios), np.log(p) - np.log(q), atol=3e-4)


def test_ct_update_gives_the_moments_of_the_pooled_samples(rng):
    old, new = rng.normal(5, 2, (4, 85)), rng.normal(-3, 7, (4, 15))
    np.testing.assert_allclose(mix(fit(old), fit(new), 0.85), fit(np.hstack([old, new])))


def test_mil_update_measures_spread_from_the_new_mean(rng):
    old, new = fit(rng.normal(5, 2, (4, 30))), rng.normal(-3, 7, (4, 15))
    mean = 0.85 * old[:, 0] + 0.15 * new.mean(axis=1)
    variance = 0.85 * old[:, 1] + 0.15 * ((new - mean[:, None]) ** 2).mean(axis=1)
    np.testing.assert_allclose(follow(old, fit(new), 0.85), np.column_stack([mean, variance]))


def test_mil_greedily_minimises_the_noisy_or_loss(rng):
    weak, strong, expected = rng.normal(-0.3, 1, (100, 43)), np.zeros((100, 1)), []
    for _ in range(12):
        miss = 1 / (1 + np.exp(strong + weak))
        loss = -np.log(1 - miss[:9].prod(axis=0) + 1e-5) / 9 - np.log(miss[9:] + 1e-5).mean(axis=0)
        loss[expected] = np.inf
        expected.append(loss.argmin())
        strong += weak[:, expected[-1:]]
    assert on_every_path(boosting, lambda: boosting.select_for_bag(np.exp(weak), 9, 12)).tolist() == expected


def test_mil_needs_only_one_member_of_the_bag_to_be_right():
    lukewarm_on_all, sure_of_one = [0.1, 0.1, 0.1, -2, -2], [9, -9, -9, -2, -2]
    assert boosting.select_for_bag(np.exp(np.column_stack([lukewarm_on_all, sure_of_one])), 3, 1) == [1]


def test_oab_reweights_samples_from_slot_to_slot(rng):
    correct, importance = rng.random((30, 21)) < 0.7, rng.random(30)
    before = rng.uniform(2, 5, (2, 8, 21))
    right, wrong = before.copy()
    weights, chosen, errors = importance, [], []
    for slot in range(8):
        right[slot] += weights @ correct
        wrong[slot] += weights @ ~correct
        error = wrong[slot] / (right[slot] + wrong[slot])
        error[chosen] = np.inf
        chosen.append(error.argmin())
        errors.append(error.min())
        weights = weights / np.where(correct[:, chosen[-1]], 2 - 2 * errors[-1], 2 * errors[-1])

    def select():
        totals = before.copy()
        return *boosting.select_online(correct.astype(float), importance, *totals), totals

    for found, expected in zip(
        on_every_path(boosting, select), (chosen, errors, [right, wrong]), strict=True
    ):
        np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("corner", [(-1, 0), (7, 0), (0, 7), (2**31 - 1, 0)])
def test_a_rectangle_outside_the_image_is_refused(corner):
    integral = cv2.integral(texture(10, 10))
    with pytest.raises(ValueError, match="leaves"):
        boosting.rectangle_sums(integral, np.int32([[[0, 0, 4, 4]]]), np.float32([[1]]), np.int32([corner]))


def test_selection_refuses_impossible_sizes():
    with pytest.raises(ValueError, match="enough features"):
        boosting.select_for_bag(np.ones((4, 3)), 2, 4)
    with pytest.raises(ValueError, match="more slots"):
        boosting.select_online(np.ones((4, 3)), np.ones(4), np.ones((5, 3)), np.ones((5, 3)))
