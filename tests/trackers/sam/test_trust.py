"""Whom plus-sam believes, with a real plus and a SAM that says what the test tells it to."""

from types import SimpleNamespace

import pytest
from clips import scene

from parttrack_cli import create
from parttrack_cli.geometry import Box, overlap
from parttrack_cli.trackers.sam import tracker as loop
from parttrack_cli.trackers.sam.colours import histogram
from parttrack_cli.trackers.sam.segmenter import Sighting, Trust

FRAMES, TRUTH = scene(12, step=0)
TARGET, FAR = Box(*TRUTH[0]), Box(100, 60, 48, 48)
HALF = TARGET._replace(h=20)


@pytest.fixture
def told(monkeypatch):
    """told((box, trust), ...) gives the estimates when SAM's looks, one a frame, see those."""

    def run(*looks, fits=True):
        answers, mask = iter(looks), SimpleNamespace(quality=0.9)
        segmenter = SimpleNamespace(
            fits=fits,
            colours=histogram(FRAMES[0][..., None].repeat(3, axis=2), FRAMES[0] > 200),
            forget=lambda: None,
            look=lambda *_, **__: Sighting(*(answer := next(answers)), answer[1] / 5, 1, None, mask, None),
            learn=lambda sighting: None,
        )
        monkeypatch.setattr(loop, "shared_network", lambda *_: None)
        monkeypatch.setattr(loop, "Segmenter", lambda *_: segmenter)
        monkeypatch.setattr(loop.Schedule, "due", lambda *_, **__: True)
        tracker = create("plus-sam")
        tracker.init(FRAMES[0], TARGET)
        return [tracker.update(frame) for frame in FRAMES[1 : len(looks) + 1]]

    return run


@pytest.mark.parametrize(
    ("seen", "trust", "believed"),
    [
        (HALF, Trust.CLEAR, False),
        (HALF, Trust.SURE, True),
        (FAR, Trust.SURE, False),
        (FAR, Trust.CERTAIN, True),
    ],
)
def test_the_more_sam_disagrees_the_surer_it_must_be(told, seen, trust, believed):
    assert overlap(told((seen, trust))[0].box, seen if believed else TARGET) > 0.9


def test_a_box_that_both_agree_on_lies_between_theirs(told):
    assert 49 < told((TARGET._replace(w=68), Trust.WEAK))[0].box.w < 67


@pytest.mark.parametrize("trust", [Trust.SURE, Trust.CERTAIN])
def test_a_confident_free_plus_wins_back_the_lead_if_sam_is_certain_of_its_box_too(told, trust):
    estimates = told((FAR, Trust.CERTAIN), (TARGET, trust))
    assert overlap(estimates[-1].box, TARGET if trust == Trust.CERTAIN else FAR) > 0.7


def test_or_when_sam_no_longer_sees_the_target_where_it_moved_to(told):
    estimates = told((FAR, Trust.CERTAIN), (TARGET, Trust.NONE), (FAR, Trust.ABSENT), (TARGET, Trust.NONE))
    assert overlap(estimates[-1].box, TARGET) > 0.9


def test_or_when_it_likes_the_free_box_better(told):
    estimates = told((FAR, Trust.CERTAIN), *[(FAR, Trust.NONE)] * (1 + loop.PATIENCE), (TARGET, Trust.WEAK))
    assert overlap(estimates[-2].box, FAR) > 0.7
    assert overlap(estimates[-1].box, TARGET) > 0.9


def test_a_target_without_a_mask_of_its_own_is_left_to_plus(told):
    plus = create("plus")
    plus.init(FRAMES[0], TARGET)
    assert told((FAR, Trust.CERTAIN), fits=False) == [plus.update(FRAMES[1])]
