"""Eq. 13 and the kernels of training, against brute force. test_equations.py has the subgradient's twin."""

import numpy as np
import pytest
from textured_scenes import on_every_path

from parttrack_cli._ext import latent


@pytest.mark.parametrize(("side", "parts"), [(1, 1), (9, 0), (13, 4), (67, 1)])
def test_the_search_equals_brute_force_over_y_and_z(side, parts):
    rng = np.random.default_rng(side)
    maps = rng.normal(size=(1 + parts, side, side)).astype(np.float32)
    maps[:, 1:, 1:][rng.random((1 + parts, side - 1, side - 1)) < 0.3] = -np.inf
    springs = rng.normal(size=(parts, 4)) * [0.1, 0.1, 0.01, 0.01]  # some push, as literal ones can
    stretches = rng.integers(-5, 6, (parts, 2)).tolist()
    found = on_every_path(latent, lambda: latent.best_offsets(maps, springs, stretches, side * side))
    assert len({moves[0] for _, moves in found}) == np.isfinite(maps[0]).sum()
    assert (np.diff([score for score, _ in found]) <= 0).all()

    cells = np.argwhere(np.ones((side, side)))[:, ::-1] - side // 2
    for score, (y, *places) in found[:: 1 if side < 20 else 31]:
        moved = np.reshape(stretches, (parts, 1, 2)) + y - cells
        pairs = [
            m.ravel() + np.hstack([a, a**2]) @ v for m, a, v in zip(maps[1:], moved, springs, strict=True)
        ]
        root = maps[0, y[1] + side // 2, y[0] + side // 2]
        assert score == pytest.approx(root + sum(map(max, pairs)), abs=1e-4)
        assert places == [tuple(cells[scores.argmax()]) for scores in pairs]


@pytest.mark.parametrize("side", [1, 13, 67])
def test_skipping_hopeless_rows_keeps_the_best_offset(side):
    rng = np.random.default_rng(side)
    for trial in range(40):
        tied = np.float32(rng.integers(0, 2 + trial, (3, side, side)).cumsum(trial % 2 + 1))
        model = (
            tied,
            rng.integers(-2, 2 if trial % 4 else 1, (2, 4)) / 4,
            rng.integers(-3, 4, (2, 2)).tolist(),
        )
        assert latent.best_offsets(*model, 1) == latent.best_offsets(*model, 2)[:1]


def test_the_root_moves_least_and_parts_that_see_nothing_move_with_it():
    maps = np.zeros((3, 9, 9), np.float32)
    maps[0, 0, 0] = maps[0, 1, 6] = maps[0, 8, 8] = 1
    assert latent.best_offsets(maps, np.zeros((2, 4)), [(1, 1)] * 2, 1) == [(1, [(2, -3)] * 3)]


@pytest.mark.parametrize("count", [3, 37])
def test_the_first_stage_and_the_agreement_match_numpy(count):
    rng = np.random.default_rng(0)
    filters, features = rng.normal(size=(3, 50)), rng.normal(size=(3, 50, count)).astype(np.float32)
    costs, offsets = 9 * rng.random((3, count)), rng.integers(-30, 30, (count, 2), np.intc)
    padded = np.pad(features, [(0, 0), (0, 0), (0, -count % 16)], constant_values=99)
    arguments = (
        filters,
        -rng.random((2, 4)) / 50,
        (padded, (30,) * 4, [(1, 2), (0, -3)]),
        costs,
        offsets,
        True,
    )
    found, _ = on_every_path(latent, lambda: latent.subgradient(*arguments))
    scores, first = np.einsum("jf,jfi->ji", filters, features), features[:, :, 0]
    sums = np.einsum("jfi,ji->jf", first[..., None] - features, costs + scores > scores[:, :1])
    assert found == pytest.approx(sums / (count - 1), abs=1e-5)

    cosines = scores[:, 0] / np.linalg.norm(filters, axis=1) / np.linalg.norm(first, axis=1)
    assert latent.agreement(filters, padded) == pytest.approx((cosines.mean(), np.linalg.norm(first)), 1e-4)


SAMPLES = np.zeros((2, 3, 16), np.float32)
CUBE, SPRING, STRETCH, TABLE = np.zeros((2, 3, 3), np.float32), np.zeros((1, 4)), [(0, 0)], np.zeros((2, 3))


@pytest.mark.parametrize(
    ("kernel", "arguments"),
    [
        (latent.best_offsets, (CUBE[:1], SPRING, STRETCH, 1)),
        (latent.best_offsets, (np.zeros((2, 3, 4), np.float32), SPRING, STRETCH, 1)),
        (latent.agreement, (SPRING, SAMPLES)),
        (latent.agreement, (TABLE, CUBE)),
        (latent.agreement, (TABLE, np.zeros((2, 3, 0), np.float32))),
        (
            latent.subgradient,
            (TABLE, SPRING, (SAMPLES, (0,) * 4, STRETCH), TABLE, np.zeros((4, 2), np.intc), True),
        ),
    ],
)
def test_kernels_refuse_shapes_that_do_not_fit(kernel, arguments):
    with pytest.raises(ValueError):
        kernel(*arguments)
