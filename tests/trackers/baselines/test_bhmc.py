import numpy as np
import pytest
from textured_scenes import on_every_path, texture

from parttrack_cli import create
from parttrack_cli._ext import align
from parttrack_cli.trackers.baselines import chains

IMAGE = texture(blur=4) / np.float32(256)
CORNERS = np.array([[30.0, 20], [60, 25], [40, 55], [70, 60], [90, 40]])


def chain(templates, proposals, iterations):
    """Run on the patches of CORNERS, with a tolerance of 1."""
    arguments = IMAGE, templates, CORNERS[: len(templates)], np.array(proposals), np.ones(len(proposals))
    gains = {"photometric_gain": 30, "geometric_gain": 0.5}
    return on_every_path(align, lambda: align.hop_basins(*arguments, iterations=iterations, **gains))


@pytest.mark.parametrize("side", [5, 16, 19])
def test_a_sample_takes_gauss_newton_steps_and_is_scored_where_they_end(side):
    templates, starts = chains.cut(IMAGE, CORNERS, side), CORNERS + np.array([1.3, -0.8])
    ends, conditions = [], []
    for template, start, seen in zip(templates, starts, chains.cut(IMAGE, starts, side), strict=True):
        slopes = np.reshape(np.gradient(template)[::-1], (2, -1))
        matrix = slopes @ slopes.T / template.size
        ends.append(
            start - np.linalg.solve(matrix + 1e-5 * np.eye(2), slopes @ (seen - template).ravel() / side**2)
        )
        conditions.append((np.linalg.eigvalsh(matrix)[0] > 1e-5) / np.linalg.cond(matrix))
    votes, errors = ends - CORNERS, np.square(chains.cut(IMAGE, np.array(ends), side) - templates)
    centre = np.median(votes, axis=0)
    cost = 30 * errors.mean(axis=(1, 2)).sum() + 0.5 * np.linalg.norm(votes - centre, axis=1).sum()
    for found, expected in zip(chain(templates, [starts], 1), (starts, ends, centre, cost), strict=True):
        np.testing.assert_allclose(found[0], expected, atol=2e-3)
    np.testing.assert_allclose(align.conditioning(templates), conditions, atol=1e-4)


def test_the_chain_follows_the_metropolis_rule_and_keeps_optima_where_nothing_is_proposed():
    proposals = CORNERS + np.random.default_rng(0).normal(0, 2, (30, 5, 2))
    proposals[1::2, :2] = np.nan
    starts, optima, centres, costs = chain(chains.cut(IMAGE, CORNERS, 15), proposals, 0)
    now, accepted = 0, 0
    for i in range(1, 30):
        np.testing.assert_equal(
            starts[i], np.where(np.isnan(proposals[i]), optima[now], centres[now] + proposals[i])
        )
        if costs[i] < costs[now] + 1:
            now, accepted = i, accepted + 1
    assert 3 < accepted < 26


def test_all_starts_in_a_basin_reach_its_optimum():
    proposals = [CORNERS + shift for shift in ([2, 0], [-1.5, 1.5], [0.3, -2])]
    np.testing.assert_allclose(
        chain(chains.cut(IMAGE, CORNERS, 15), proposals, 10)[1], [CORNERS] * 3, atol=0.1
    )


@pytest.mark.parametrize("start", [np.nan, -1e300, 1e300])
def test_patches_stay_inside_the_image(start):
    found = chain(chains.cut(IMAGE, CORNERS[:1], 15), [[[start, start]]], 10)[1]
    assert (found >= 0).all() and (found + 15 < (160, 120)).all()


def test_hopping_finds_the_star_and_distrusts_a_flat_patch():
    image = IMAGE.copy()
    image[25:70, 82:125] = 0.5
    corners = np.vstack([CORNERS[:4], [96, 40]])
    model = chains.Star(np.zeros(2), corners, corners.copy(), chains.cut(image, corners, 15))
    moved = np.roll(image, (-4, 6), axis=(0, 1))
    reliable = chains.hop(moved, model, np.zeros(2), create("bhmc").settings, np.random.default_rng(0))
    np.testing.assert_allclose(model.centre, [6, -4], atol=0.2)
    assert reliable.tolist() == [True, True, True, True, False]


def test_patches_start_apart_and_only_where_there_is_texture():
    frame = texture()
    frame[:, 80:] = 128
    tracker = create("bhmc")
    tracker.init(frame, (30, 10, 100, 100))
    corners = tracker.star.corners
    gaps = np.abs(corners[:, None] - corners).max(axis=2)[np.triu_indices(len(corners), 1)]
    assert len(corners) >= 8
    assert gaps.min() >= 15
    assert corners[:, 0].max() < 80
