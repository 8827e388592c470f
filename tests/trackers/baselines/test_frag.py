import numpy as np
import pytest
from textured_scenes import on_every_path, texture

from parttrack_cli import create
from parttrack_cli._ext import fragments
from parttrack_cli.trackers.baselines.frag import strips


@pytest.mark.parametrize(("w", "h"), [(1, 1), (3, 3), (500, 10), (75, 97), (512, 512)])
def test_strips_lie_inside_the_box(w, h):
    found = np.array(strips(w, h))
    assert found.min() >= 0
    assert (found[:, :2] + found[:, 2:] <= (w, h)).all()
    assert 0 < found[:, 2:].prod(axis=1).min() <= found[:, 2:].prod(axis=1).max() < 2**15


@pytest.mark.parametrize("bins", [2, 16, 64])
def test_distances_are_the_cost_of_moving_one_histogram_onto_the_other(bins):
    first, second = texture(), texture(seed=1)
    tracker = create("frag", search_radius=3, bins=bins)
    tracker.init(first, (50, 30, 40, 44))
    distances = on_every_path(fragments, lambda: tracker.distances(second))
    for (x, y, w, h), found in zip(strips(40, 44), distances, strict=True):
        for dx, dy in ((0, 0), (-3, 2), (3, 3)):
            then, now = first[30 + y :, 50 + x :], second[30 + y + dy :, 50 + x + dx :]
            # On a line, the cheapest transport pairs the pixels in sorted order.
            a, b = (np.sort(image[:h, :w] // (256 // bins), axis=None).astype(int) for image in (then, now))
            assert found[3 + dy, 3 + dx] == pytest.approx(np.abs(a - b).mean())


@pytest.mark.parametrize("strip", [(-1, 0, 2, 2), (0, 0, 9, 2), (0, 2**31 - 1, 2, 2)])
def test_a_strip_that_leaves_the_window_is_refused(strip):
    with pytest.raises(ValueError, match="leaves"):
        fragments.histogram_gaps(texture(10, 10), np.intc([strip]), np.int16([9]), np.int16([[1]]), 3)


def test_a_target_is_found_with_half_of_it_hidden():
    tracker = create("frag")
    tracker.init(texture(), (50, 30, 60, 60))
    moved = np.roll(texture(), (-7, 11), axis=(0, 1))
    moved[56:] = 255
    assert tracker.update(moved).box == (61, 23, 60, 60)
