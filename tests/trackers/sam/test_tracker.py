"""plus-sam on the real weights."""

import copy
import pickle

import cv2
import numpy as np
import pytest
from textured_scenes import OnlySlices

from parttrack_cli import create
from parttrack_cli.geometry import overlap

pytestmark = pytest.mark.filterwarnings("error")

GROUND = cv2.resize(np.random.default_rng(0).integers(70, 150, (24, 32, 3), np.uint8), (240, 180))


def stretching(count):
    """Frames of a red ellipse that moves, widens and flattens, and its boxes."""
    frames, boxes = [], []
    for index in range(count):
        x, y, across, down = 90 + 2 * index, 90, 14 + 2 * index, 36 - 3 * index // 2
        frames.append(cv2.ellipse(GROUND.copy(), (x, y), (across, down), 0, 0, 360, (30, 50, 220), -1))
        boxes.append((x - across, y - down, 2 * across + 1, 2 * down + 1))
    return frames, boxes


FRAMES, BOXES = stretching(15)


def follow(tracker, frames, box=BOXES[0]):
    tracker.init(frames[0], box)
    return [tracker.update(frame) for frame in frames[1:]]


def test_the_box_follows_a_quick_change_of_shape(sam):
    estimates = follow(sam(), FRAMES)
    assert overlap(estimates[-1].box, BOXES[-1]) > 0.7
    assert not any(estimate.lost for estimate in estimates)
    rigid = create("plus", scale_rate=0, aspect_rate=0)
    assert overlap(follow(rigid, FRAMES)[-1].box, BOXES[-1]) < 0.7


def test_a_target_that_vanishes_is_lost_and_then_found_elsewhere(sam):
    back = np.roll(FRAMES[0], 60, axis=1)
    estimates = follow(sam(), [FRAMES[0]] * 3 + [GROUND] * 5 + [back] * 10)
    assert estimates[6].lost
    assert estimates[6].confidence < 0.5
    assert not estimates[-1].lost
    assert overlap(estimates[-1].box, np.add(BOXES[0], (60, 0, 0, 0))) > 0.7


def test_copies_and_other_trackers_share_the_model_and_nothing_else(sam):
    tracker = sam(sam_size=64)
    follow(tracker, FRAMES[:4])
    stored = pickle.dumps(tracker)
    assert len(stored) < 30e6  # the weights are 156 MB
    copies = [pickle.loads(stored), copy.deepcopy(tracker)]
    assert all(one._network is tracker._network for one in [*copies, sam(sam_size=64)])
    expected = [tracker.update(frame) for frame in FRAMES[4:8]]
    for one in copies:
        assert [one.update(frame) for frame in FRAMES[4:8]] == expected


def test_neither_an_earlier_target_nor_the_form_of_a_frame_matters(sam):
    tracker, greys = sam(sam_size=64), [frame[..., 2] for frame in FRAMES[:4]]
    expected = follow(tracker, [np.dstack([grey] * 3) for grey in greys])
    assert follow(tracker, greys) == expected


def test_frames_are_read_only_in_slices(sam):
    frames = FRAMES[:3] + [GROUND] * 8
    tracker = sam(sam_size=64, sam_interval=1)
    assert follow(tracker, [*map(OnlySlices, frames)]) == follow(tracker, frames)


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


HARD = {
    "half a pixel inside": (FRAMES[:3], (-122.5, 97.5, 123, 112)),
    "1x1": (FRAMES[:3], (50, 50, 1, 1)),
    "twice the frame": (FRAMES[:3], (-100, -100, 480, 360)),
    "black": ([np.zeros((9, 700), np.uint8)] * 3, (5, 2, 500, 3)),
    "tiny frame": ([noise(2, 3)] * 3, (0, 0, 2, 2)),
    "size changes": ([FRAMES[0], *[noise(20, 8), noise(1, 1), noise(300, 400, 3)] * 2], BOXES[0]),
}


@pytest.mark.parametrize("case", HARD)
def test_hard_input_gives_finite_boxes(sam, case):
    for estimate in follow(sam(sam_size=64, sam_interval=1), *HARD[case]):
        assert np.isfinite(estimate.box).all()
        assert min(estimate.box[2:]) > 0
        assert 0 <= estimate.confidence <= 1


def test_track_follows_two_objects(sam, cli, tmp_path):
    (tmp_path / "clip").mkdir()
    for index, frame in enumerate(FRAMES[:4]):
        cv2.imwrite(str(tmp_path / "clip" / f"{index}.png"), frame)
    boxes = ["--box", ",".join(map(str, BOXES[0])), "--box", "170,20,30,30"]
    result = cli(
        "track", "clip", *boxes, "--tracker", "plus-sam", "--set", "sam_size=64", "--set", "device=cpu"
    )
    assert result.exit_code == 0, result.output
