import haar_twin
import numpy as np
import pytest
from textured_scenes import on_every_path, texture

from parttrack_cli import create
from parttrack_cli._ext import haar as kernels
from parttrack_cli._ext.haar import BATCH, FEATURES, Cells, Integral
from parttrack_cli.errors import InputError
from parttrack_cli.trackers import sampling
from parttrack_cli.trackers.baselines.struck import haar_features

IMAGE = np.random.default_rng(0).integers(0, 256, (170, 211), np.uint8)
SIZES = [(1, 1), (3, 3), (24, 40), (75, 61), (110, 7)]
NORMALISING = (0.5, 0.02, 3)  # edge weight, floor and gain


def integral(image, x=0, y=0):
    return Integral(image, x, y, [(x, y, *image.shape[::-1])], 0)


def normalised(image, box, offsets):
    padded = np.pad(np.array(offsets, np.intc), [(0, -len(offsets) % BATCH), (0, 0)])
    out = np.empty((1, FEATURES, len(padded)), np.float32)
    Cells(*box[2:], *NORMALISING).features(integral(image), [box], padded, out)
    return out[0, :, : len(offsets)]


def features(image, box, offsets):
    return haar_features(*box[2:]).at(image, np.add(offsets, box[:2]).astype(np.intc))


@pytest.mark.parametrize("size", SIZES)
def test_features_match_means_of_pixels(size):
    offsets = np.random.default_rng(1).integers(-40, 40, (19, 2))
    found = features(IMAGE, (45, 50, *size), offsets)
    for i in (0, 7, 15, 16, 18):
        assert found[:, i] == pytest.approx(
            haar_twin.features(IMAGE, *offsets[i] + (45, 50), *size), abs=1e-6
        )


@pytest.mark.parametrize("size", SIZES)
def test_normalised_features_match_means_of_pixels(size):
    offsets = np.random.default_rng(1).integers(-40, 40, (19, 2))
    found = on_every_path(kernels, lambda: normalised(IMAGE, (45, 50, *size), offsets))
    for i in (0, 7, 15, 16, 18):
        expected = haar_twin.normalised(IMAGE, *offsets[i] + (45, 50), *size, *NORMALISING)
        assert found[:, i] == pytest.approx(expected, abs=2e-4)


def test_normalised_features_hardly_change_with_the_light():
    image, box = texture(blur=4) // 2 * 2, (30, 30, 60, 50)
    bright, dim = (normalised(lit, box, [(0, 0)])[:, 0] for lit in (image, image // 2 + 9))
    assert np.linalg.norm(bright) <= NORMALISING[2] and np.linalg.norm(bright - dim) < 0.3 * np.linalg.norm(
        bright
    )


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("radius", [1, 20, 42])
def test_score_maps_are_the_weights_times_the_features_within_the_disc(size, radius):
    weights, corners = np.random.default_rng(2).normal(size=(2, FEATURES)), [(45, 50), (55, 44)]

    def score_maps():
        out = np.full((2, 2 * radius - 1, 2 * radius - 1), -np.inf, np.float32)
        boxes = [(x - 5, y + 7) for x, y in corners]
        Cells(*size, *NORMALISING).score_maps(integral(IMAGE, -5, 7), boxes, weights, out)
        return out

    disc = sampling.ring(0, radius)
    columns, rows = (disc + radius - 1).T
    for found, corner, w in zip(on_every_path(kernels, score_maps), corners, weights, strict=True):
        assert np.isfinite(found).sum() == len(disc)
        assert found[rows, columns] == pytest.approx(w @ normalised(IMAGE, (*corner, *size), disc), abs=5e-3)


def test_a_score_map_spans_the_gaps_between_the_cells_of_a_wide_box():
    image, out = np.tile(IMAGE, 3), np.empty((1, 9, 9), np.float32)
    weights = np.random.default_rng(3).normal(size=(1, FEATURES))
    cells = Cells(600, 150, *NORMALISING)
    cells.score_maps(integral(image), [(9, 9)], weights, out)
    assert out[0, 6, 1] == pytest.approx(
        (weights @ normalised(image, (9, 9, 600, 150), [(-3, 2)])).item(), abs=5e-3
    )


def test_features_of_a_4k_box_keep_their_precision():
    image = np.kron(texture(135, 240), np.ones((16, 16), np.uint8))
    image[:, :1900] //= 8
    box = (1, 1, 3838, 2158)
    assert features(image, box, [(0, 0)])[:, 0] == pytest.approx(haar_twin.features(image, *box), abs=1e-4)
    expected = haar_twin.normalised(image, *box, *NORMALISING)
    assert normalised(image, box, [(0, 0)])[:, 0] == pytest.approx(expected, abs=2e-3)


def test_a_flat_image_gives_zero_and_the_sharpest_patterns_give_one():
    assert abs(features(np.full((50, 50), 201, np.uint8), (3, 4, 37, 41), [(0, 0)])).max() < 1e-6
    image = np.zeros((60, 60), np.uint8)
    image[:12] = 255
    found = features(image, (0, 0, 60, 60), [(0, 0)])
    assert found[0, 0] == pytest.approx(1) and np.abs(found).max() <= 1 + 1e-6


def test_the_polar_grid_has_turned_rings_and_no_repeats():
    assert sampling.polar_grid(20, 2, 4).tolist() == [
        [0, 0], [7, 7], [-7, 7], [-7, -7], [7, -7], [20, 0], [0, 20], [-20, 0], [0, -20],
    ]  # fmt: skip
    assert len(sampling.polar_grid(1, 5, 16)) == 9


@pytest.mark.parametrize("name", ["parttrack", "struck"])
def test_an_enormous_box_is_refused(name):
    with pytest.raises(InputError, match="9000x9000 box is past the limit"):
        create(name).init(np.broadcast_to(np.uint8(0), (5000, 5000)), (0, 0, 9000, 9000))


@pytest.mark.parametrize("corner", [(-1, 0), (0, -1), (192, 0), (0, 151), (2**31 - 1, 0)])
def test_kernels_refuse_boxes_outside_the_integral_image(corner):
    with pytest.raises(ValueError, match="in the window"):
        Integral(IMAGE, 0, 0, [(*corner, 20, 20)], 0)
    with pytest.raises(ValueError, match="outside"):
        normalised(IMAGE, (*corner, 20, 20), [(0, 0)])
    with pytest.raises(ValueError, match="outside"):
        boxes, out = [corner], np.empty((1, 1, 1), np.float32)
        cells = Cells(20, 20, *NORMALISING)
        cells.score_maps(integral(IMAGE), boxes, np.ones((1, FEATURES)), out)


@pytest.mark.parametrize(
    ("width", "height", "floor"), [(0, 9, 0.1), (9, -1, 0.1), (10**6, 9, 0.1), (9, 9, 0)]
)
def test_cells_refuse_a_bad_size_or_floor(width, height, floor):
    with pytest.raises(ValueError, match="must"):
        Cells(width, height, 1, floor, 1)


def test_features_are_refused_for_part_of_a_batch():
    offsets, out = np.zeros((3, 2), np.intc), np.empty((1, FEATURES, 3), np.float32)
    with pytest.raises(ValueError, match="multiple"):
        Cells(20, 20, *NORMALISING).features(integral(IMAGE), [(9, 9)], offsets, out)
