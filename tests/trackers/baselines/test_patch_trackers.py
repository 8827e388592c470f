"""IVT, L1 and VTD, and their kernels against NumPy."""

import cv2
import numpy as np
import pytest
from textured_scenes import on_every_path, texture

from parttrack_cli import Box, create
from parttrack_cli._ext import patches
from parttrack_cli.trackers.baselines import particles


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def bilinear(image, matrix):
    """One patch, from a 2 x 3 map to pixel indices."""
    v, u = (np.mgrid[:32, :32].reshape(2, -1) + 0.5) / 32 - 0.5
    x, y = np.clip(matrix @ [u, v, np.ones(1024)], 0, np.array(image.shape[::-1])[:, None] - 1)
    padded, left, top = np.pad(image, (0, 1)) / 256, x.astype(int), y.astype(int)
    rows = [padded[row, left] * (1 - x % 1) + padded[row, left + 1] * (x % 1) for row in (top, top + 1)]
    return rows[0] * (1 - y % 1) + rows[1] * (y % 1)


@pytest.mark.parametrize("shear", [0, 1])
@pytest.mark.parametrize("mean", [None, np.linspace(0, 1, 1024)])
def test_patches_are_bilinear_and_repeat_the_edge_and_are_projected_as_they_are_taken(rng, shear, mean):
    image, maps = texture(40, 50), rng.normal(20, 15, (21, 6)) * [1, shear, 1, shear, 1, 1]
    basis, cut = rng.standard_normal((1024, 5), np.float32), patches.Patches(image, maps, mean)
    taken, products, squares = on_every_path(patches, lambda: (cut.take(range(21)), *cut.project(basis)))
    expected = np.column_stack([bilinear(image, entries.reshape(2, 3)) for entries in maps])
    expected -= expected.mean(axis=0) if mean is None else mean[:, None]
    lengths = np.linalg.norm(expected, axis=0) if mean is None else 1
    np.testing.assert_allclose(taken * lengths, expected, atol=1e-3)
    np.testing.assert_allclose(products, basis.T @ taken, atol=1e-3)
    np.testing.assert_allclose(squares, np.square(taken).sum(axis=0), rtol=1e-4)


def test_a_flat_patch_is_standardised_to_zero():
    assert not patches.Patches(np.full((9, 9), 77, np.uint8), [[5, 1, 4, 0, 5, 4]], None).take([0]).any()


def test_a_box_of_the_patch_size_gives_its_own_pixels():
    matrix = particles.map_of(Box(7, 9, 32, 32))
    assert particles.box_of(matrix) == (7, 9, 32, 32)
    np.testing.assert_array_equal(
        particles.cut(texture(), matrix[None], np.zeros(1024)).take([0]).ravel() * 256,
        texture()[9:41, 7:39].ravel(),
    )


def test_ivt_without_forgetting_equals_batch_pca(rng):
    data = rng.random((1024, 20))
    model = particles.Subspace(rng.random(1024))
    for batch in np.hsplit(data, 4):
        model.add(batch, forgetting=1, keep=32)
    mean = data.mean(axis=1, keepdims=True)
    basis, singular, _ = np.linalg.svd(data - mean, full_matrices=False)
    np.testing.assert_allclose(model.mean, mean[:, 0])
    np.testing.assert_allclose(model.singular, singular[:19])
    np.testing.assert_allclose(np.abs(model.basis.T @ basis[:, :19]), np.eye(19), atol=1e-8)
    probes = particles.cut(texture(), rng.normal(40, 9, (3, 2, 3)), model.mean)
    np.testing.assert_allclose(
        model.residuals(probes), np.linalg.lstsq(basis[:, :19], probes.take(range(3)))[1], 1e-4
    )


def test_ivt_forgets_old_patches_and_keeps_the_leading_directions(rng):
    old, new = rng.random((2, 1024, 5))
    model = particles.Subspace(old[:, 0])
    for batch in (old, new):
        model.add(batch, forgetting=0.5, keep=3)
    np.testing.assert_allclose(model.mean, (old.mean(axis=1) + 2 * new.mean(axis=1)) / 3)
    np.testing.assert_allclose(model.basis.T @ model.basis, np.eye(3), atol=1e-12)


def test_ivt_state_is_a_rotation_of_a_stretch():
    turned, skewed = particles.maps_of(np.array([[5, 6, 1, np.pi / 2, 2, 0], [5, 6, 1, 0, 2, np.pi / 2]]))
    np.testing.assert_allclose(turned, [[0, -64, 5], [32, 0, 6]], atol=1e-9)
    np.testing.assert_allclose(skewed, [[64, 0, 5], [0, 32, 6]], atol=1e-9)


def coded(rng, iterations):
    templates = (rng.standard_normal((1024, 6)) / 32).astype(np.float32)
    ys = (templates @ rng.standard_normal((6, 35)) + rng.standard_normal((1024, 35)) / 32).astype(np.float32)
    costs = {"sparsity": 0.2, "error_sparsity": 0.01, "error_ridge": 1, "lipschitz": 4}
    found = on_every_path(
        patches, lambda: patches.sparse_codes(templates, ys, iterations=iterations, **costs)
    )
    return templates, ys, *found


def test_sparse_codes_take_accelerated_proximal_steps(rng):
    templates, ys, codes, errors = coded(rng, 5)
    now = last = np.zeros((6 + 1024, 35))
    t = last_t = 1
    for _ in range(5):
        a, e = np.vsplit(now + (last_t - 1) / t * (now - last), [6])
        misfit = templates @ a + e - ys
        a, e = a - (templates.T @ misfit + 0.2) / 4, e - (misfit + e) / 4
        last, now = now, np.vstack([np.maximum(a, 0), np.sign(e) * np.maximum(np.abs(e) - 0.01 / 4, 0)])
        last_t, t = t, (1 + np.sqrt(1 + 4 * t * t)) / 2
    np.testing.assert_allclose(np.vstack([codes, errors]), now, atol=1e-5)


def test_sparse_codes_converge_to_the_optimum(rng):
    templates, ys, codes, errors = coded(rng, 200)
    misfit = templates @ codes + errors - ys
    slope = templates.T @ misfit + 0.2
    assert 0.2 < (codes > 0).mean() < 0.8
    assert np.abs(slope[codes > 0]).max() < 1e-3
    assert slope.min() > -1e-3
    assert np.abs((misfit + errors + 0.01 * np.sign(errors))[errors != 0]).max() < 1e-3
    assert np.abs(misfit[errors == 0]).max() < 0.011


def test_l1_skips_only_patches_that_resampling_would_drop(rng, monkeypatch):
    box = Box(50, 40, 40, 40)
    tracker = create("l1")
    tracker.init(texture(), box)
    maps = np.repeat(particles.map_of(box)[None], 600, axis=0)
    maps[:, :, 2] += rng.normal(0, 4, (600, 2))
    cut = particles.cut(texture(), maps, None)
    promising = np.concatenate([picks for picks, _, _ in tracker.code_promising(cut)])
    monkeypatch.setattr(particles, "BATCH", 600)
    ((everyone, misfits, codes),) = tracker.code_promising(cut)
    residuals = cut.take(everyone) - tracker.templates @ codes
    np.testing.assert_allclose(misfits, (residuals**2).sum(axis=0), atol=1e-4)
    assert len(promising) < len(everyone) / 2
    assert set(everyone[600 * particles.weights_of(50 * misfits) >= 0.5]) <= set(promising)


def test_l1_takes_one_large_region_of_error_for_an_occlusion():
    solid, scattered = np.zeros((2, 32, 32), np.float32)
    solid[:9] = 0.1
    scattered[np.arange(32) % 8 < 3] = 0.1
    assert particles.occluded(solid.ravel())
    assert not particles.occluded(scattered.ravel())


def test_vtd_components_separate_groups_of_like_templates():
    groups = np.array([2, 0, 1, 3, 0, 2, 3, 1])
    gram = np.where(groups[:, None] == groups, 0.9 - 0.1 * groups, 0.01) + np.diag(0.1 + 0.1 * groups)
    found = patches.sparse_components(gram, 4, 2, 30)
    assert sorted(groups[member].tolist() for member in found) == [[0, 0], [1, 1], [2, 2], [3, 3]]


def test_vtd_components_come_from_truncated_power_iteration_and_deflation(rng):
    gram = np.corrcoef(rng.random((10, 14)))
    for member in patches.sparse_components(gram, 4, 5, 30):
        component = gram[gram.diagonal().argmax()]
        for _ in range(30):
            component = gram @ component
            component[np.argsort(-abs(component))[5:]] = 0
            component /= np.linalg.norm(component)
        assert member.tolist() == (component != 0).tolist()
        rest = np.eye(10) - np.outer(component, component)
        gram = rest @ gram @ rest


def pyramid(channels, x, y, w, h):
    levels = [
        np.dstack([bilinear(plane, np.array([[w, 0, x], [0, h, y]])).reshape(32, 32) for plane in channels])
    ]
    for _ in range(3):
        levels.append(cv2.pyrDown(levels[-1]))
    return np.concatenate([level.reshape(-1, 2) for level in levels])


def test_vtd_chains_interact_and_follow_the_metropolis_rule(rng):
    channels, start, rounds = np.stack([texture(60, 70, seed) for seed in (0, 1)]), [35, 30, 20, 24], 12
    image, places = patches.Image(cv2.merge(channels)), rng.uniform(5, 60, (3, 4))
    pyramids = on_every_path(patches, lambda: np.array([image.pyramid(place) for place in places]))
    np.testing.assert_allclose(pyramids / 4096, [pyramid(channels, *place) for place in places], atol=1e-3)
    models, chances = 10 * rng.random((8, 6)), rng.random((rounds, 8, 3))
    moves = rng.normal([0, 0, 1], [14, 14, 0.05], (rounds, 8, 3))
    per_level = np.repeat(1 / np.array([1024, 256, 64, 16]), [1024, 256, 64, 16])

    def costs_at(*state):
        return models @ (per_level @ np.abs(pyramids / 4096 - pyramid(channels, *state))).ravel()

    states, costs = on_every_path(
        patches, lambda: patches.run_chains(image, pyramids, models, start, moves=moves, chances=chances)
    )
    np.testing.assert_allclose(costs, [[costs_at(*state) for state in row] for row in states], rtol=1e-3)
    chain, held, held_costs = np.arange(8), states[0], costs[0]
    for r, (interact, pick, accept) in enumerate(chances.transpose(0, 2, 1)):
        shares = np.cumsum(particles.weights_of(held_costs.diagonal()))
        source = np.where(interact < 1 - r / rounds, np.searchsorted(shares, pick), chain)
        held, held_costs = held[source], held_costs[source]
        moved = np.hstack([held[:, :2] + moves[r, :, :2], held[:, 2:] * moves[r, :, 2:]])
        inside = ((moved[:, :2] >= 0) & (moved[:, :2] < (70, 60))).all(axis=1, keepdims=True)
        np.testing.assert_allclose(states[r + 1], np.where(inside, moved, held))
        taken = (accept < np.exp((held_costs - costs[r + 1]).diagonal()))[:, None]
        held, held_costs = np.where(taken, states[r + 1], held), np.where(taken, costs[r + 1], held_costs)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e9])
def test_maps_out_of_reach_are_refused(value):
    with pytest.raises(ValueError, match="within reach"):
        patches.Patches(texture(), np.full((1, 6), value), None)
