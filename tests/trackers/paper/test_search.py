"""Eq. 13 and the kernels of training, against brute force."""

import numpy as np
import pytest
from textured_scenes import on_every_path

from parttrack_cli._ext import latent


def spring_scores(spring, stretch):
    return stretch @ spring[:2] + stretch**2 @ spring[2:]


@pytest.mark.parametrize(("side", "parts"), [(1, 1), (9, 0), (13, 4), (67, 1)])
def test_the_search_equals_brute_force_over_y_and_z(side, parts):
    rng = np.random.default_rng(side)
    maps = rng.normal(size=(1 + parts, side, side)).astype(np.float32)
    maps[:, 1:, 1:][rng.random((1 + parts, side - 1, side - 1)) < 0.3] = -np.inf
    springs = rng.normal(size=(parts, 4)) * [0.1, 0.1, 0.01, 0.01]  # some push, as literal ones can
    stretches = rng.integers(-5, 6, (parts, 2)).astype(float)
    total = on_every_path(latent, lambda: latent.joint_scores(maps, springs, stretches))

    cells = np.argwhere(np.ones((side, side)))[:, ::-1]
    for y in cells[:: 1 if side < 20 else 31]:
        pairs = [
            maps[1 + j].ravel() + spring_scores(springs[j], stretches[j] + y - cells) for j in range(parts)
        ]
        assert total[y[1], y[0]] == pytest.approx(maps[0, y[1], y[0]] + sum(map(max, pairs)), abs=1e-4)
        places = on_every_path(latent, lambda y=y: latent.place_parts(maps, springs, stretches, *y))
        assert places.tolist() == [cells[scores.argmax()].tolist() for scores in pairs]


@pytest.mark.parametrize("side", [1, 13, 67])
def test_skipping_hopeless_rows_keeps_every_best_offset(side):
    rng, skipped = np.random.default_rng(side), 0
    for trial in range(40):
        maps = (
            rng.integers(0, 2 + trial, (3, side, side)).cumsum(trial % 2 + 1).astype(np.float32)
        )  # with ties
        springs = rng.integers(-2, 2 if trial % 4 else 1, (2, 4)) / 4
        stretches = rng.integers(-3, 4, (2, 2)).astype(float)
        whole, best = (latent.joint_scores(maps, springs, stretches, only) for only in (False, True))
        assert np.array_equal(whole == whole.max(), best == whole.max())
        skipped += np.isinf(best).any()
    assert skipped or side == 1


def test_parts_that_see_nothing_move_with_the_root():
    maps = np.zeros((3, 9, 9), np.float32)
    assert latent.place_parts(maps, np.zeros((2, 4)), np.ones((2, 2)), 6, 1).tolist() == [[6, 1], [6, 1]]


def test_the_sums_of_training_match_numpy():
    rng = np.random.default_rng(0)
    weights, features = rng.normal(size=(3, 50)), rng.normal(size=(3, 50, 37)).astype(np.float32)
    scores = on_every_path(latent, lambda: latent.sample_scores(weights, features))
    assert scores == pytest.approx(np.einsum("jf,jfi->ji", weights, features), abs=1e-4)

    springs, stretches = -rng.random((3, 4)) / 50, rng.normal(size=(3, 2))
    offsets = rng.integers(-30, 30, (37, 2), np.intc)
    picks, phi3 = on_every_path(latent, lambda: latent.pick_parts(scores, springs, stretches, offsets))
    violated = rng.integers(0, 2, (3, 37), np.uint8)
    sums = latent.sum_differences(features, picks, violated)
    for j in range(3):
        a = stretches[j] + offsets[:, None] - offsets
        assert picks[j].tolist() == (scores[j] + spring_scores(springs[j], a)).argmax(axis=1).tolist()
        a = a[range(37), picks[j]]
        assert pytest.approx(np.hstack([a, a**2]), abs=1e-3) == phi3[j].T
        picked = features[j][:, picks[j]]
        assert sums[j] == pytest.approx((picked[:, :1] - picked) @ violated[j], abs=1e-4)

    first = features[:, :, 0]
    cosines = scores[:, 0] / np.linalg.norm(weights, axis=1) / np.linalg.norm(first, axis=1)
    assert latent.agreement(weights, features) == pytest.approx((cosines.mean(), np.linalg.norm(first)), 1e-4)


CUBE, SPRING, STRETCH = np.zeros((2, 3, 3), np.float32), np.zeros((1, 4)), np.zeros((1, 2))


@pytest.mark.parametrize(
    ("kernel", "arguments"),
    [
        (latent.joint_scores, (CUBE[:1], SPRING, STRETCH)),
        (latent.joint_scores, (np.zeros((2, 3, 4), np.float32), SPRING, STRETCH)),
        (latent.place_parts, (CUBE, SPRING, STRETCH, 3, 0)),
        (latent.sample_scores, (SPRING, CUBE)),
        (latent.agreement, (np.zeros((2, 3)), np.zeros((2, 3, 0), np.float32))),
        (latent.pick_parts, (CUBE[0, :1], SPRING, STRETCH, np.zeros((4, 2), np.intc))),
        (latent.sum_differences, (CUBE, np.full((2, 3), 3, np.intc), np.ones((2, 3), np.uint8))),
    ],
)
def test_kernels_refuse_shapes_and_indices_that_do_not_fit(kernel, arguments):
    with pytest.raises(ValueError):
        kernel(*arguments)
