import haar_twin
import numpy as np
import pytest
from textured_scenes import on_every_path, texture

from parttrack_cli._ext import haar as kernels
from parttrack_cli._ext.haar import Bank, Integral
from parttrack_cli.errors import InputError
from parttrack_cli.trackers import haar, sampling

IMAGE = np.random.default_rng(0).integers(0, 256, (170, 211), np.uint8)
SIZES = [(1, 1), (3, 3), (24, 40), (75, 61), (110, 7)]


def features(image, box, offsets):
    out = np.empty((haar.FEATURES, len(offsets)), np.float32)
    haar.haar_bank(*box[2:]).features(Integral(image, 0, 0), *box[:2], np.array(offsets, np.intc), out)
    return out


@pytest.mark.parametrize("size", SIZES)
def test_features_match_means_of_pixels(size):
    offsets = np.random.default_rng(1).integers(-40, 40, (19, 2))
    found = on_every_path(kernels, lambda: features(IMAGE, (45, 50, *size), offsets))
    for i in (0, 7, 15, 16, 18):
        assert found[:, i] == pytest.approx(
            haar_twin.features(IMAGE, *offsets[i] + (45, 50), *size), abs=1e-6
        )


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("radius", [1, 20, 42])
def test_a_score_map_is_the_weights_times_the_features_within_the_disc(size, radius):
    weights = np.random.default_rng(2).normal(size=haar.FEATURES)

    def score_map():
        out = np.empty((2 * radius - 1,) * 2, np.float32)
        haar.haar_bank(*size).score_map(Integral(IMAGE, -5, 7), 40, 57, weights, out)
        return out

    found, disc = on_every_path(kernels, score_map), sampling.disc(radius)
    assert np.isfinite(found).sum() == len(disc)
    columns, rows = (disc + radius - 1).T
    assert found[rows, columns] == pytest.approx(weights @ features(IMAGE, (45, 50, *size), disc), abs=2e-3)


def test_features_of_a_4k_box_keep_their_precision():
    image = np.kron(texture(135, 240), np.ones((16, 16), np.uint8))
    image[:, :1900] //= 8
    box = (0, 0, 3840, 2160)
    assert features(image, box, [(0, 0)])[:, 0] == pytest.approx(haar_twin.features(image, *box), abs=1e-4)


def test_a_flat_image_gives_zero_and_the_sharpest_patterns_give_one():
    assert not features(np.full((50, 50), 201, np.uint8), (3, 4, 37, 41), [(0, 0)]).any()
    image = np.zeros((60, 60), np.uint8)
    image[:12] = 255
    found = features(image, (0, 0, 60, 60), [(0, 0)])
    assert found[0, 0] == pytest.approx(1) and np.abs(found).max() <= 1 + 1e-6


def test_the_disc_is_open_and_starts_with_the_nearest():
    squared = np.square(sampling.disc(30)).sum(axis=1)
    assert len(squared) == 2809 and squared[0] == 0 and squared[-1] < 900 and (np.diff(squared) >= 0).all()


def test_the_polar_grid_has_turned_rings_and_no_repeats():
    assert sampling.polar_grid(20, 2, 4).tolist() == [
        [0, 0], [7, 7], [-7, 7], [-7, -7], [7, -7], [20, 0], [0, 20], [-20, 0], [0, -20],
    ]  # fmt: skip
    assert len(sampling.polar_grid(1, 5, 16)) == 9


def test_an_enormous_box_is_refused():
    with pytest.raises(InputError, match="9000x9000 box is past the limit"):
        haar.haar_bank(9000, 9000)


@pytest.mark.parametrize("corner", [(-1, 0), (0, -1), (192, 0), (0, 151), (2**31 - 1, 0)])
def test_kernels_refuse_boxes_outside_the_integral_image(corner):
    with pytest.raises(ValueError, match="outside"):
        features(IMAGE, (*corner, 20, 20), [(0, 0)])
    with pytest.raises(ValueError, match="outside"):
        out = np.empty((1, 1), np.float32)
        haar.haar_bank(20, 20).score_map(Integral(IMAGE, 0, 0), *corner, np.ones(haar.FEATURES), out)


@pytest.mark.parametrize("rectangle", [(1, 0, 0, 2, 2), (0, -1, 0, 2, 2), (0, 0, 0, 2, 10**6), (0, 0, 0, 2)])
def test_a_bank_refuses_bad_rectangles(rectangle):
    with pytest.raises(ValueError):
        Bank(np.array([rectangle], np.intc), np.ones(1, np.float32))
