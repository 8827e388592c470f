"""What every registered tracker promises, on the inputs that break trackers in the field."""

import copy
import pickle

import numpy as np
import pytest
from clips import scene

from parttrack_cli import InputError, create
from parttrack_cli.errors import RunError
from parttrack_cli.geometry import overlap
from parttrack_cli.trackers.registry import TRACKERS

pytestmark = pytest.mark.filterwarnings("error")

FRAMES, TRUTH = scene(4)
BOX = TRUTH[0]
BLACK = np.zeros_like(FRAMES[0])


@pytest.fixture(params=[name for name in TRACKERS if name != "plus-sam"])  # which has tests of its own
def name(request, real):
    if TRACKERS[request.param].loads_model:
        real("weights/nanotrack-v3")
    return request.param


def noise(*shape, count=3):
    return list(np.random.default_rng(0).integers(0, 256, (count, *shape), np.uint8))


def follow(tracker, frames, box=BOX):
    tracker.init(frames[0], box)
    estimates = [tracker.update(frame) for frame in frames[1:]]
    for estimate in estimates:
        assert np.isfinite([estimate.box, *estimate.parts]).all()
        assert min(min(one.w, one.h) for one in (estimate.box, *estimate.parts)) > 0
        assert not estimate.lost if estimate.confidence is None else 0 <= estimate.confidence <= 1
    return estimates


HARD = {
    "half outside": (FRAMES, (-24, 96, 48, 48)),
    "half a pixel inside": (noise(480, 640), (-122.5, 297.5, 123, 112)),
    "1x1": (FRAMES, (50, 50, 1, 1)),
    "3x3": (FRAMES, (50, 50, 3, 3)),
    "500x10": ([np.zeros((720, 1280, 3), np.uint8)] * 3, (5, 5, 500, 10)),
    "full frame": (FRAMES, (0, 0, 160, 120)),
    "fractional": (FRAMES, (64.68, 41.68, 32.64, 32.64)),
    "black": ([BLACK] * 3, BOX),
    "noise": (noise(120, 160, 3), BOX),
    "tiny frame": (noise(2, 3), (0, 0, 2, 2)),
    "size changes": ([FRAMES[0], *noise(20, 8, count=1), *noise(300, 400, 3, count=1), FRAMES[1]], BOX),
}


@pytest.mark.parametrize("case", HARD)
def test_hard_input_gives_finite_boxes(name, case):
    try:
        assert len(follow(create(name), *HARD[case])) == len(HARD[case][0]) - 1
    except (InputError, RunError) as error:
        assert name.startswith("cv-"), "ours track all of these; OpenCV's may refuse"
        assert "\n" not in str(error)


def test_the_form_of_a_frame_does_not_matter(name):
    def read_only(frame):
        frame = frame.copy()
        frame.flags.writeable = False
        return frame

    forms = [
        lambda frame: np.dstack([frame] * 3),
        lambda frame: np.dstack([frame] * 3 + [255 - frame]),
        lambda frame: frame[..., None],
        lambda frame: np.repeat(frame, 2, axis=1)[:, ::2],
        lambda frame: np.dstack([frame] * 3)[..., ::-1],
        np.asfortranarray,
        read_only,
    ]
    expected = follow(create(name), FRAMES[:3])
    for form in forms:
        assert follow(create(name), [form(frame) for frame in FRAMES[:3]]) == expected


def test_the_caller_may_reuse_its_buffer(name):
    tracker, buffer = create(name), FRAMES[0].copy()
    tracker.init(buffer, BOX)
    for frame, expected in zip(FRAMES[1:], follow(create(name), FRAMES), strict=True):
        buffer[:] = frame
        assert tracker.update(buffer) == expected
        assert (buffer == frame).all()


def test_a_second_init_is_a_fresh_start(name):
    tracker = create(name)
    follow(tracker, noise(120, 160), (70, 20, 30, 60))
    assert follow(tracker, FRAMES) == follow(create(name), FRAMES)


def test_a_copy_goes_on_with_the_same_boxes(name):
    tracker = create(name)
    follow(tracker, FRAMES[:2])
    if name.startswith("cv-"):  # OpenCV's objects have no copy
        with pytest.raises((TypeError, InputError)):
            pickle.dumps(tracker)
        return
    copies = [copy.deepcopy(tracker), pickle.loads(pickle.dumps(tracker))]
    expected = [tracker.update(frame) for frame in FRAMES[2:]]
    for one in copies:
        assert [one.update(frame) for frame in FRAMES[2:]] == expected


def test_it_follows_a_moving_target_and_keeps_to_a_still_one(name):
    assert overlap(follow(create(name), FRAMES[:1] * 8)[-1].box, BOX) > 0.85
    frames, truth = scene(14)
    assert overlap(follow(create(name), frames)[-1].box, truth[-1]) > 0.5


def test_black_frames_keep_the_box_bounded_and_a_confident_tracker_owns_up(name):
    estimates = follow(create(name), FRAMES + [BLACK] * (20 if name.startswith("cv-") else 200))
    assert max(max(map(abs, estimate.box)) for estimate in estimates) <= 2 * 160
    assert estimates[-1].lost or estimates[-1].confidence is None


@pytest.mark.parametrize(
    ("frame", "box", "cause"),
    [
        (BLACK, (50, 50, 0, 0), "box 50,50,0,0"),
        (BLACK, (500, 50, 10, 10), "outside"),
        (BLACK, (0, 0, 1e9, 1e9), "limit"),
        (BLACK, (np.nan, 0, 5, 5), "finite"),
        (BLACK, (1, 2, 3), "four numbers"),
        (None, BOX, "NoneType"),
        (BLACK.astype(float), BOX, "uint8"),
        (np.zeros((9, 9, 2), np.uint8), BOX, "shape"),
        (np.broadcast_to(np.uint8(0), (10**5, 10**5)), BOX, "limit"),
    ],
)
def test_bad_input_is_refused(name, frame, box, cause):
    tracker = create(name)
    with pytest.raises(InputError, match=cause):
        tracker.init(frame, box)
    with pytest.raises(InputError, match="before update"):
        tracker.update(BLACK)
