"""The adapters for OpenCV's trackers. The contract test covers hard boxes and frames."""

import cv2
import numpy as np
import pytest
from textured_scenes import gliding

from parttrack_cli import InputError, create
from parttrack_cli.errors import RunError
from parttrack_cli.geometry import overlap

FRAMES, TRUTH = gliding(7)


def started(name, box=TRUTH[0], seed=0):
    tracker = create(name, seed=seed)
    tracker.init(FRAMES[0], box)
    return tracker


@pytest.mark.parametrize("name", ["cv-csrt", "cv-kcf", "cv-mil", "cv-mosse", "cv-boosting"])
def test_two_trackers_taking_turns_follow_grey_frames_alike(name):
    one, other = started(name), started(name)
    for frame in FRAMES[1:]:
        estimate = one.update(frame)
        assert other.update(np.dstack([frame] * 3)) == estimate
    assert (estimate.confidence, estimate.lost) == (None, False)
    assert overlap(estimate.box, TRUTH[-1]) > 0.7


def test_boxes_are_opencvs_own():
    ours, theirs = started("cv-csrt"), cv2.TrackerCSRT.create()
    theirs.init(np.dstack([FRAMES[0]] * 3), TRUTH[0])
    for frame in FRAMES[1:]:
        assert ours.update(frame).box == theirs.update(np.dstack([frame] * 3))[1]


def test_a_build_without_the_tracker_names_the_package(monkeypatch):
    monkeypatch.delattr(cv2, "TrackerCSRT")
    with pytest.raises(InputError, match=r"cv-csrt needs OpenCV's contrib modules.* opencv-contrib-python,"):
        create("cv-csrt")


@pytest.mark.parametrize(
    ("name", "box", "message"),
    [
        ("cv-mil", (50, 50, 4, 4), "needs 5 px a side"),
        ("cv-boosting", (-37, 50, 40, 40), "needs 5 px a side"),
        ("cv-mil", (0, 0, 160, 120), "OpenCV refuses it"),
    ],
)
def test_boxes_that_opencv_cannot_take_are_refused(name, box, message):
    with pytest.raises(InputError, match=message):
        started(name, box)


def test_a_box_partly_outside_keeps_its_size():
    box = started("cv-boosting", (-20, 30, 90, 48)).update(FRAMES[0]).box
    assert overlap(box, (-20, 30, 90, 48)) > 0.85
    assert box[2:] == (90, 48)


def test_failure_keeps_the_last_box_but_lack_of_memory_stops_the_run(monkeypatch):
    class Failing:
        def update(self, frame):
            raise error

    tracker, error = started("cv-kcf"), cv2.error()
    last = tracker.update(FRAMES[1])
    assert tracker.update(np.zeros_like(FRAMES[0])) == last
    monkeypatch.setattr(tracker, "_tracker", Failing())
    error.code = cv2.Error.StsAssert
    assert tracker.update(FRAMES[2]) == last
    error.code = cv2.Error.StsNoMem
    with pytest.raises(RunError, match="out of memory"):
        tracker.update(FRAMES[2])
