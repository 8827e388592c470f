"""Each kernel of `plus` against a NumPy twin, on every instruction set."""

from itertools import product

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from textured_scenes import on_every_path, texture

from parttrack_cli._ext import plus_colour, plus_features, plus_filters, plus_mask


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def packed(bgr):
    return (bgr.astype(np.uint32) << np.array([0, 8, 16], np.uint32)).sum(axis=-1, dtype=np.uint32)


def unpacked(pixels):
    return (pixels[..., None] >> np.array([0, 8, 16], np.uint32) & 255).astype(float)


def picture(rows, columns):
    return np.dstack([texture(4 * rows + 6, 4 * columns + 6, seed, blur=1.5) for seed in range(3)])


@pytest.mark.parametrize("pitch", [(1, 1), (2, 1), (3, 3), (9, 4)])
@pytest.mark.parametrize("colours", [slice(1), slice(3), slice(2, None, -1)])
def test_shrink_averages_four_pixels_of_each_block(rng, pitch, colours):
    frame = rng.integers(0, 256, (40, 50, 4), np.uint8)[::-1, :, colours]
    taps = [
        [np.clip(start + step * np.arange(14) + at, 0, limit - 1) for at in (step // 4, step - 1 - step // 4)]
        for start, step, limit in zip((-5, 41), pitch, frame.shape, strict=False)
    ]
    total = sum(frame[np.ix_(rows, columns)].astype(int) for rows in taps[0] for columns in taps[1])
    expected = packed(np.broadcast_to((total + 2) // 4, (14, 14, 3)))
    assert (plus_features.shrink(frame, (-5, 41), pitch, (14, 14)) == expected).all()


def test_warp_is_bilinear_and_repeats_the_edge(rng):
    image = picture(6, 8)
    maps = rng.uniform(-1.2, 1.2, (4, 2, 3)) + np.array([0, 0, 15])
    found = on_every_path(plus_features, lambda: plus_features.warp(packed(image), maps, 31, 45))
    y, x = np.mgrid[-15:16, -22:23]
    u, v = np.einsum("nij,jyx->inyx", maps, [x, y, np.ones_like(x)])
    down = np.maximum(1 - abs(np.clip(v, 0, 29)[..., None] - np.arange(30)), 0)
    across = np.maximum(1 - abs(np.clip(u, 0, 37)[..., None] - np.arange(38)), 0)
    expected = np.einsum("nyxi,nyxj,ijc->nyxc", down, across, image, optimize=True)
    assert abs(unpacked(found) - expected).max() < 1.3


def described(image):
    image = image.astype(float)
    gx, gy = image[1:-1, 2:] - image[1:-1, :-2], image[2:, 1:-1] - image[:-2, 1:-1]
    strongest = (gx**2 + gy**2).argmax(axis=2)[..., None]
    gx, gy = (np.take_along_axis(one, strongest, 2) for one in (gx, gy))
    angles, tent = np.arange(16) * np.pi / 8, np.array([1, 3, 5, 7, 7, 5, 3, 1])
    votes = 2 * np.maximum(
        gx * np.cos(angles) + gy * np.sin(angles) - np.hypot(gx, gy) * np.cos(np.pi / 6), 0
    )
    signed = sliding_window_view(votes, (8, 8), (0, 1))[::4, ::4] @ tent @ tent
    unsigned = signed[..., :8] + signed[..., 8:]
    blocks = sliding_window_view(np.pad((unsigned**2).sum(axis=2), 1, "edge"), (2, 2)).sum(axis=(2, 3))
    norms = sliding_window_view(1 / np.sqrt(blocks + 9e4), (2, 2))[:, :, None]
    signed, unsigned = (np.minimum(h[..., None, None] * norms, 0.2).sum((3, 4)) for h in (signed, unsigned))
    unsigned = np.trunc(40 * unsigned)

    b, g, r = sliding_window_view(image[3:-3, 3:-3], (4, 4), (0, 1))[::4, ::4].mean((3, 4)).transpose(2, 0, 1)
    light, red, blue = (b + 2 * g + r) / 4, r - g, b - (r + g) / 2
    edged = np.pad(light, 1, "edge")
    contrast = light - (edged[:-2, 1:-1] + edged[2:, 1:-1] + edged[1:-1, :-2] + edged[1:-1, 2:]) / 4
    gain = 180 / (np.hypot(red, blue) + 8 + light / 10)
    tones = [170 * (light / 128 - 1), 40 * abs(light / 128 - 1), 70 * contrast / (abs(contrast) + 8)]
    hues = [np.maximum(gain * one, 0) for one in (red, -red, blue, -blue)]
    return np.trunc(np.dstack([170 * signed, unsigned, unsigned.sum(axis=2) / 5, *tones, *hues]))


@pytest.mark.parametrize("grid", [(1, 1), (3, 9), (13, 6)])
def test_describe_gives_gradients_and_colours(grid):
    images = np.array([picture(*grid), picture(*grid) // 16 + 200])
    found = on_every_path(plus_features, lambda: plus_features.describe(packed(images)))
    errors = abs(found - np.array([described(image) for image in images]))
    assert errors.max() <= 1 and errors.mean() < 0.02


def windows(cells, shape):
    return sliding_window_view(cells.astype(float), shape)[:, :, 0]


@pytest.mark.parametrize("shape", [(1, 1, 32), (6, 5, 32), (12, 12, 64)])
def test_correlate_scores_every_place(rng, shape):
    cells = rng.integers(-512, 513, (19, 14, shape[2]), np.int16)
    weights = rng.standard_normal(shape, np.float32)
    expected = np.tensordot(windows(cells, shape), weights, 3)
    found = on_every_path(plus_filters, lambda: plus_filters.correlate(cells, weights))
    np.testing.assert_allclose(found, expected - expected.mean(), atol=0.02 * expected.std())


def test_the_largest_sums_do_not_overflow():
    cells = np.repeat([512, -512], 65536).astype(np.int16).reshape(2, 1, -1)
    scores = plus_filters.correlate(cells, np.ones((1, 1, 65536), np.float32))
    assert scores[:, 0] == pytest.approx([512 * 65536, -512 * 65536])


def test_improve_takes_exact_steps_towards_the_worst_rivals(rng):
    cells, loss = rng.integers(0, 100, (8, 9, 32), np.int16), rng.random((5, 7), np.float32)
    start, cost, prior = rng.standard_normal((4, 3, 32), np.float32) * 1e-5, 0.7, 2e-6

    def call():
        weights, share = start.copy(), np.zeros_like(start)
        return plus_filters.improve(weights, cells, loss, share, 0, cost, prior, 4), weights, share

    features = windows(cells, start.shape)
    credit, weights, share = 0, start.astype(float), np.zeros(start.shape)
    for rival in np.argsort(-(np.tensordot(features, start, 3) + loss), axis=None)[:4]:
        place = np.unravel_index(rival, loss.shape)
        direction, gain = cost * (features[2, 3] - features[place]) - share, cost * loss[place] - credit
        step = np.clip((gain - np.vdot(direction, weights)) / (prior * np.vdot(direction, direction)), 0, 1)
        credit, share = credit + step * gain, share + step * direction
        weights = weights + step * prior * direction
    assert credit > 0
    for found, expected in zip(on_every_path(plus_filters, call), (credit, weights, share), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("reach", [0, 2, 4])
def test_spread_equals_brute_force(rng, reach):
    scores = rng.standard_normal((9, 13), np.float32)
    springs = 0.1 * (np.mgrid[-reach : reach + 1, -reach : reach + 1] ** 2).sum(axis=0)
    expected = (sliding_window_view(scores, springs.shape) - springs).max(axis=(2, 3))
    np.testing.assert_allclose(plus_filters.spread(scores, 0.1, reach), expected, atol=1e-6)


def test_colours_are_counted_and_looked_up_at_four_pixels_a_cell(rng):
    image = picture(5, 7)
    weights, table = rng.random((5, 7), np.float32), rng.random(plus_colour.BINS, np.float32)
    every = (image[3:-3, 3:-3] // 16) @ [1, 16, 256]
    bins = np.array([every[row::4, column::4] for row, column in enumerate([1, 3, 0, 2])])
    counts = np.bincount(bins.ravel(), np.tile(weights.ravel(), 4) / 4, plus_colour.BINS)
    np.testing.assert_allclose(plus_colour.histogram(packed(image), weights), counts, atol=1e-6)
    np.testing.assert_allclose(plus_colour.look_up(packed(image)[None], table)[0], table[bins].mean(0), 1e-6)
    assert (plus_colour.look_up_pixels(packed(image), table) == table[(image // 16) @ [1, 16, 256]]).all()


def test_mute_scales_each_cell(rng):
    cells, likelihood = rng.integers(-200, 200, (2, 3, 4, 32), np.int16), rng.random((2, 3, 4), np.float32)
    expected = cells * (1 + 0.6 * np.minimum(2 * likelihood - 1, 0.3))[..., None]
    plus_colour.mute(cells, likelihood, 0.6)
    assert abs(cells - expected).max() < 1.1


def scans(shape, count):
    """Each inner pixel with each neighbour that comes before it, in raster scans of alternate directions."""
    inner = list(product(range(1, shape[0] - 1), range(1, shape[1] - 1)))
    for step in [1, -1, 1, -1][:count]:
        for y, x in inner[::step]:
            yield from (((y, x), (y, x - step)), ((y, x), (y - step, x)))


def test_barrier_is_the_least_range_of_colours_on_a_path_to_the_border():
    image = picture(2, 3).astype(int)
    low, high, expected = image.copy(), image.copy(), np.pad(np.full((12, 16), np.inf), 1)
    for here, there in scans(expected.shape, 3):
        least, most = np.minimum(low[there], image[here]), np.maximum(high[there], image[here])
        if (most - least).sum() < expected[here]:
            low[here], high[here], expected[here] = least, most, (most - least).sum()
    assert (plus_mask.barrier(packed(image)) == expected).all()


def test_connected_keeps_what_is_joined_to_the_centre():
    mask = texture(20, 26, blur=1.5)
    sums = np.pad(sliding_window_view(mask.astype(int), (3, 3)).sum(axis=(2, 3)), 1)
    expected = np.pad(sums[7:13, 10:16], ((7, 7), (10, 10)))
    for here, there in scans(mask.shape, 4):
        expected[here] = min(sums[here], max(expected[here], expected[there]))
    assert (plus_mask.connected(mask, 3) == expected).all() and (expected < sums).any()


def zeros(kind, *shape):
    return np.zeros(shape, kind)


CELLS, WEIGHTS, PATCH = zeros("i2", 4, 4, 32), zeros("f4", 2, 2, 32), zeros("u4", 10, 10)


@pytest.mark.parametrize(
    ("kernel", "arguments"),
    [
        (plus_features.shrink, (zeros("u1", 0, 4, 3), (0, 0), (1, 1), (2, 2))),
        (plus_features.shrink, (zeros("u1", 4, 4, 2), (0, 0), (1, 1), (2, 2))),
        (plus_features.shrink, (zeros("u1", 4, 4, 3), (0, 0), (0, 1), (2, 2))),
        (plus_features.shrink, (zeros("u1", 4, 4, 3), (0, 0), (1, 1), (2, 9999))),
        (plus_features.warp, (zeros("u4", 1, 9), zeros("f8", 1, 2, 3), 4, 4)),
        (plus_features.warp, (PATCH, zeros("f8", 1, 2, 3) + np.nan, 4, 4)),
        (plus_features.warp, (PATCH, zeros("f8", 1, 2, 3), 4, 513)),
        (plus_features.describe, (zeros("u4", 1, 11, 10),)),
        (plus_filters.correlate, (CELLS, zeros("f4", 5, 2, 32))),
        (plus_filters.correlate, (CELLS, zeros("f4", 2, 2, 64))),
        (plus_filters.improve, (WEIGHTS, CELLS, zeros("f4", 4, 3), WEIGHTS, 0, 1, 1, 1)),
        (plus_filters.improve, (WEIGHTS, CELLS, zeros("f4", 3, 3), WEIGHTS[:1], 0, 1, 1, 1)),
        (plus_filters.spread, (zeros("f4", 4, 9), 1, 2)),
        (plus_colour.histogram, (PATCH, zeros("f4", 2, 1))),
        (plus_colour.look_up, (PATCH[None], zeros("f4", 100))),
        (plus_colour.mute, (CELLS[None], zeros("f4", 1, 4, 5), 0.5)),
        (plus_colour.look_up_pixels, (PATCH, zeros("f4", 100))),
        (plus_mask.barrier, (zeros("u4", 2, 9),)),
        (plus_mask.connected, (zeros("u1", 9, 513), 1)),
    ],
)
def test_kernels_refuse_what_does_not_fit(kernel, arguments):
    with pytest.raises(ValueError, match="must"):
        kernel(*arguments)
