"""Each kernel of `plus` against a NumPy twin, on every instruction set."""

from itertools import product

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from textured_scenes import on_every_path, texture

from parttrack_cli._ext import plus_cut, plus_features, plus_filters, plus_mask
from parttrack_cli.trackers.plus.features import ColourModel


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def packed(bgr):
    return (bgr.astype(np.uint32) << np.array([0, 8, 16], np.uint32)).sum(axis=-1, dtype=np.uint32)


def unpacked(pixels):
    return (pixels[..., None] >> np.array([0, 8, 16], np.uint32) & 255).astype(float)


def picture(rows, columns):
    return np.dstack([texture(4 * rows + 6, 4 * columns + 6, seed, blur=1.5) for seed in range(3)])


def shrunk(frame, pitch):
    """Four pixels stand for each block."""
    taps = [
        [np.minimum(np.arange(0, limit, step) + at, limit - 1) for at in (step // 4, step - 1 - step // 4)]
        for step, limit in zip(pitch, frame.shape, strict=False)
    ]
    return (sum(frame[np.ix_(rows, columns)].astype(int) for rows in taps[0] for columns in taps[1]) + 2) // 4


@pytest.mark.parametrize("pitch", [(1, 1), (2, 1), (3, 3), (9, 4)])
@pytest.mark.parametrize("colours", [slice(1), slice(3), slice(2, None, -1)])
@pytest.mark.parametrize(("turn", "mirror"), [(0, 1), (0, -1), (0.1, 1), (3.1, 1)])
def test_cut_shrinks_samples_bilinearly_and_repeats_the_edge(pitch, colours, turn, mirror):
    frame = np.dstack([texture(60, 70, seed, blur=1) for seed in range(4)])[::-1, :, colours]
    cos, sin = np.cos(turn), np.sin(turn)
    poses = [(55.3, 20.6, mirror * size * pitch[1], size * pitch[0], cos, sin) for size in (2.1, 4.1, 5.3)]
    found = on_every_path(plus_cut, lambda: plus_cut.cut(frame, poses, 6, 9))
    image, (rows, columns) = shrunk(frame, pitch), (np.mgrid[:30, :42].T - [14.5, 20.5]).T / 4
    for patch, (x, y, w, h, _, _) in zip(found, poses, strict=True):
        u, v = x + cos * w * columns - sin * h * rows, y + sin * w * columns + cos * h * rows
        down, across = (
            np.maximum(1 - abs(np.clip(at / step - 0.5, 0, size - 1)[..., None] - np.arange(size)), 0)
            for at, step, size in zip((v, u), pitch, image.shape, strict=False)
        )
        expected = np.einsum("yxi,yxj,ijc->yxc", down, across, image, optimize=True)
        assert abs(unpacked(patch) - expected).max() < 1.3


@pytest.mark.parametrize("pitch", [(1, 1), (2, 1), (3, 3), (9, 4)])
@pytest.mark.parametrize("colours", [slice(1), slice(3), slice(2, None, -1)])
def test_a_patch_in_line_with_the_blocks_holds_their_exact_means(rng, pitch, colours):
    frame = rng.integers(0, 256, (40, 50, 4), np.uint8)[::-1, :, colours]
    image, (down, across) = shrunk(frame, pitch), pitch
    left = image.shape[1] - 9
    pose = (left + 7) * across, 2 * down, 4 * across, 4 * down, 1, 0
    places = np.clip(np.arange(14) - 5, 0, len(image) - 1), np.minimum(np.arange(14), 8) + left
    expected = packed(np.broadcast_to(image[np.ix_(*places)], (14, 14, 3)))
    assert (plus_cut.cut(frame, [pose], 2, 2)[0] == expected).all()


def described(image):
    image = image.astype(int)
    gx, gy = image[1:-1, 2:] - image[1:-1, :-2], image[2:, 1:-1] - image[:-2, 1:-1]
    cos, sin = (np.rint(16384 * wave(np.arange(16) * np.pi / 8)).astype(int) for wave in (np.cos, np.sin))

    def along(gx, gy):
        return (gx[..., None] * cos >> 9) + (gy[..., None] * sin >> 9)

    lengths = along(abs(gx), abs(gy)).max(axis=3)
    gx, gy, length = (
        np.take_along_axis(plane, lengths.argmax(axis=2)[..., None], 2) for plane in (gx, gy, lengths)
    )
    votes = np.maximum(along(gx[..., 0], gy[..., 0]) - (length * round(32768 * np.cos(np.pi / 6)) >> 15), 0)
    blocks, tent = sliding_window_view(votes, (8, 8), (0, 1))[::4, ::4], np.array([1, 3, 5, 7, 7, 5, 3, 1])
    signed = sum((blocks[..., half] @ tent[half] + 16) // 32 for half in (slice(4), slice(4, 8))) @ tent
    unsigned = signed[..., :8] + signed[..., 8:]
    blocks = sliding_window_view(np.pad((unsigned**2).sum(axis=2), 1, "edge"), (2, 2)).sum(axis=(2, 3))
    norms = sliding_window_view(1 / np.sqrt(blocks + 2.25e4), (2, 2))[:, :, None]
    signed, unsigned = (np.minimum(h[..., None, None] * norms, 0.2).sum((3, 4)) for h in (signed, unsigned))
    unsigned = np.trunc(40 * unsigned)

    b, g, r = sliding_window_view(image[3:-3, 3:-3], (4, 4), (0, 1))[::4, ::4].mean((3, 4)).transpose(2, 0, 1)
    light, red, blue = (b + 2 * g + r) / 4, r - g, b - (r + g) / 2
    edged = np.pad(light, 1, "edge")
    contrast = light - (edged[:-2, 1:-1] + edged[2:, 1:-1] + edged[1:-1, :-2] + edged[1:-1, 2:]) / 4
    gain = 180 / (np.hypot(red, blue) + 8 + light / 10)
    tones = [170 * (light / 128 - 1), 40 * abs(light / 128 - 1), 70 * contrast / (abs(contrast) + 8)]
    hues = [np.maximum(gain * plane, 0) for plane in (red, -red, blue, -blue)]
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
    cells = rng.integers(-512, 513, (19, 17, shape[2]), np.int16)[::-1, 1:15]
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
    total = np.ones(expected.shape, np.float32)
    plus_filters.spread(scores, 0.1, 0.5, total)
    np.testing.assert_allclose(total, 1 + expected / 2, atol=1e-6)


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (4, 9), (11, 3)])
def test_box_contrast_counts_the_centre_extra(rng, rows, columns):
    evidence = rng.random((11, 14), np.float32)
    boxes = sliding_window_view(evidence, (rows, columns))
    centres = boxes[..., rows // 4 : rows - rows // 4, columns // 4 : columns - columns // 4]
    means = (boxes.mean(axis=(2, 3)) + centres.mean(axis=(2, 3))) / 2
    found = plus_filters.box_contrast(evidence, rows, columns)
    np.testing.assert_allclose(found, means - means.mean(), atol=1e-6)


def test_colours_are_counted_and_looked_up_at_four_pixels_a_cell(rng):
    image = picture(5, 7)
    weights, table = rng.random((5, 7), np.float32), rng.random(4096, np.float32)
    every = (image[3:-3, 3:-3] // 16) @ [1, 16, 256]
    bins = np.array([every[row::4, column::4] for row, column in enumerate([1, 3, 0, 2])])
    counts = np.bincount(bins.ravel(), np.tile(weights.ravel(), 4) / 4, 4096)
    np.testing.assert_allclose(plus_features.histogram(packed(image), weights), counts, atol=1e-6)
    np.testing.assert_allclose(
        plus_features.look_up(packed(image)[None], table)[0], table[bins].mean(0), 1e-6
    )


def test_the_colour_mask_takes_each_pixel_from_the_table_of_the_cells():
    patch = packed(picture(9, 9))
    colours = ColourModel(patch, (5, 5), 2)
    mask = colours.mask(patch)[3:-3, 3:-3]
    four = [mask[row::4, column::4] for row, column in enumerate([1, 3, 0, 2])]
    likelihoods = np.mean([2 * pixels / (1 + pixels) for pixels in four], axis=0)
    np.testing.assert_allclose(likelihoods, colours.likelihood(patch[None])[0], 1e-5)


def test_mute_scales_each_cell(rng):
    cells, likelihood = rng.integers(-200, 200, (2, 3, 4, 32), np.int16), rng.random((2, 3, 4), np.float32)
    expected = cells * (1 + 0.6 * np.minimum(2 * likelihood - 1, 0.3))[..., None]
    plus_features.mute(cells, likelihood, 0.6)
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
    assert (on_every_path(plus_mask, lambda: plus_mask.barrier(packed(image))) == expected).all()


def test_connected_keeps_what_is_joined_to_the_centre():
    mask = texture(20, 26, blur=1.5)
    sums = np.pad(sliding_window_view(mask.astype(int), (3, 3)).sum(axis=(2, 3)), 1)
    expected = np.pad(sums[7:13, 10:16], ((7, 7), (10, 10)))
    for here, there in scans(mask.shape, 4):
        expected[here] = min(sums[here], max(expected[here], expected[there]))
    found = on_every_path(plus_mask, lambda: plus_mask.connected(mask, 3))
    assert (found == expected).all() and (expected < sums).any()


def test_reaches_counts_the_rows_and_columns_above_each_level(rng):
    mask, levels = (1000 * rng.random((12, 12)) ** 9).astype(np.int16), np.array([0.3, 0.5, 0.8])
    profiles = np.array([mask.max(axis=0), mask.max(axis=1)]).reshape(4, 6)[[1, 0, 3, 2]] / mask.max()
    counts = ((profiles - levels[:, None, None]) * 16 + 0.5).clip(0, 1).sum(axis=2)
    np.testing.assert_allclose(plus_mask.reaches(mask, levels), [counts.mean(axis=0), counts.var(axis=0)])


def zeros(kind, *shape):
    return np.zeros(shape, kind)


CELLS, WEIGHTS, PATCH = zeros("i2", 4, 4, 32), zeros("f4", 2, 2, 32), zeros("u4", 10, 10)
FRAME, POSE = zeros("u1", 4, 4000, 3), (2, 2, 4, 4, 1, 0)


@pytest.mark.parametrize(
    ("kernel", "arguments"),
    [
        (plus_cut.cut, (zeros("u1", 0, 4, 3), [POSE], 2, 2)),
        (plus_cut.cut, (zeros("u1", 4, 4, 2), [POSE], 2, 2)),
        (plus_cut.cut, (FRAME, [], 2, 2)),
        (plus_cut.cut, (FRAME, [POSE] * 65, 2, 2)),
        (plus_cut.cut, (FRAME, [POSE], 2, 127)),
        (plus_cut.cut, (FRAME, [(np.nan, *POSE[1:])], 2, 2)),
        (plus_cut.cut, (FRAME, [(2, 2, 9999, 4, 1, 0), POSE], 2, 2)),
        (plus_features.describe, (zeros("u4", 1, 11, 10),)),
        (plus_filters.correlate, (CELLS, zeros("f4", 5, 2, 32))),
        (plus_filters.correlate, (CELLS, zeros("f4", 2, 2, 64))),
        (plus_filters.improve, (WEIGHTS, CELLS, zeros("f4", 4, 3), WEIGHTS, 0, 1, 1, 1)),
        (plus_filters.improve, (WEIGHTS, CELLS, zeros("f4", 3, 3), WEIGHTS[:1], 0, 1, 1, 1)),
        (plus_filters.correlate, (CELLS[:, ::2], WEIGHTS)),
        (plus_filters.spread, (zeros("f4", 4, 9), 1, 1, zeros("f4", 2, 2))),
        (plus_filters.spread, (zeros("f4", 2, 2), 1, 1, zeros("f4", 4, 4))),
        (plus_filters.box_contrast, (zeros("f4", 4, 9), 5, 2)),
        (plus_features.histogram, (PATCH, zeros("f4", 2, 1))),
        (plus_features.look_up, (PATCH[None], zeros("f4", 100))),
        (plus_features.mute, (CELLS[None], zeros("f4", 1, 4, 5), 0.5)),
        (plus_mask.barrier, (zeros("u4", 2, 9),)),
        (plus_mask.connected, (zeros("u1", 9, 65), 1)),
        (plus_mask.reaches, (zeros("i2", 8, 6), np.ones(2))),
    ],
)
def test_kernels_refuse_what_does_not_fit(kernel, arguments):
    with pytest.raises(ValueError, match="must"):
        kernel(*arguments)


def test_kernels_refuse_none_for_an_array():
    with pytest.raises(TypeError, match="None"):
        plus_filters.correlate(None, WEIGHTS)
