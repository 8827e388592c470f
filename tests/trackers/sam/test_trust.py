"""Which masks plus-sam believes, with a real plus-net and a SAM that says what the test tells it to."""

from types import SimpleNamespace

import numpy as np
import pytest
from clips import scene

from parttrack_cli import create
from parttrack_cli.geometry import Box, overlap
from parttrack_cli.trackers.sam import tracker as loop
from parttrack_cli.trackers.sam.segmenter import Crop, Sighting, draw_mask

FRAMES, TRUTH = scene(14, step=0)
TARGET = Box(*TRUTH[0])
WIDER = TARGET._replace(w=TARGET.w + 12)
FILLED = np.ones((1, 1), np.float32)


@pytest.fixture
def told(monkeypatch, real):
    """told(bounds, quality) gives the estimates when SAM always sees that, its crops, and what it learned."""
    real("weights/nanotrack-v3")

    def run(bounds, quality=0.9, frames=1, first=TARGET, crop=None, **settings):
        crops, learned = [], []

        def find(frame, own_crop, expected):
            crops.append(own_crop)
            return bounds and Sighting(crop or own_crop, bounds, FILLED, quality, 1, None, None)

        monkeypatch.setattr(loop.Sam, "prepare", lambda *_: None)
        monkeypatch.setattr(loop, "Segmenter", lambda *_: SimpleNamespace(find=find, learn=learned.append))
        tracker = create("plus-sam", **settings)
        tracker.init(FRAMES[0], TARGET, draw_mask(FILLED, first, FRAMES[0].shape))
        return [tracker.update(frame) for frame in FRAMES[1 : frames + 1]], crops, learned

    return run


def test_a_believed_mask_is_learned_and_the_box_moves_towards_it(told):
    (estimate,), _, learned = told(WIDER)
    assert learned
    assert TARGET.w + 4 < estimate.box.w < WIDER.w


def test_a_doubtful_mask_is_shown_but_changes_nothing(told):
    (estimate,), _, learned = told(WIDER, quality=0.3)
    assert estimate.mask.any()
    assert not learned
    assert overlap(estimate.box, TARGET) > 0.9


def test_nor_does_one_that_suddenly_spills_over_the_crop(told):
    spilt = Box(TARGET.x, TARGET.y, 2.2 * TARGET.w, TARGET.h)
    assert told(spilt)[2]
    assert not told(spilt, crop=Crop(*map(round, spilt)))[2]


@pytest.mark.parametrize("bounds", [None, TARGET._replace(x=TARGET.x + 1.5 * TARGET.w)])
def test_the_mask_is_empty_if_sam_sees_nothing_or_another_object(told, bounds):
    (estimate,), _, _ = told(bounds)
    assert not estimate.mask.any()
    assert overlap(estimate.box, TARGET) > 0.9


def test_a_box_that_its_first_mask_does_not_fill_is_left_to_plus_net(told):
    half = TARGET._replace(h=TARGET.h / 3)
    assert overlap(told(half._replace(w=WIDER.w), first=half)[0][0].box, TARGET) > 0.9


@pytest.mark.parametrize(("interval", "quality", "count"), [(1, 0.9, 13), (3, 0.3, 4), (3, 0.9, 2)])
def test_sam_runs_more_rarely_than_the_interval_only_while_all_agree(told, interval, quality, count):
    estimates, crops, _ = told(TARGET, quality, frames=13, sam_interval=interval)
    assert len(crops) == count
    assert all(estimate.mask.any() for estimate in estimates)
