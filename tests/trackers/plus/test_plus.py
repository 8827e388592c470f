"""What `plus` does beyond the contract that every tracker keeps."""

import copy
import pickle
from itertools import islice

import cv2
import numpy as np
import pytest
from textured_scenes import OnlySlices, gliding, texture

from parttrack_cli import create, load_sequence
from parttrack_cli._ext import plus_cut, plus_features, plus_filters, plus_mask
from parttrack_cli.data_root import DataRoot
from parttrack_cli.datasets.catalog import find_sequence
from parttrack_cli.geometry import Box, overlap
from parttrack_cli.trackers.plus.model import Filter, overlap_loss
from parttrack_cli.trackers.plus.occlusion_guard import LookAlikes

pytestmark = pytest.mark.filterwarnings("error")

GROUND = np.dstack([texture(240, 320, seed, blur=5) // 3 + 60 for seed in range(3)])
TARGET = np.dstack([texture(96, 96, seed, blur=7) for seed in range(3, 6)])
COVER = np.dstack([texture(96, 96, seed, blur=7) for seed in range(6, 9)])


def scene(box, degrees=0, ground=GROUND, sprite=TARGET):
    x, y, w, h = box
    place = np.array([[w / 96, 0, x + w / 192 - 0.5], [0, h / 96, y + h / 192 - 0.5], [0, 0, 1]])
    place = cv2.getRotationMatrix2D((x + w / 2, y + h / 2), degrees, 1) @ place
    return cv2.warpAffine(
        sprite, place, ground.shape[1::-1], ground.copy(), borderMode=cv2.BORDER_TRANSPARENT
    )


def run(frames, box, **settings):
    """One estimate a frame, with None for the first."""
    tracker, frames = create("plus", **settings), iter(frames)
    tracker.init(next(frames), box)
    return [None, *map(tracker.update, frames)]


@pytest.mark.parametrize(("first", "growth"), [(40, 1.01), (110, 0.99)])
def test_it_follows_a_square_that_changes_by_one_percent_a_frame(first, growth):
    boxes = [(160 - side / 2, 120 - side / 2, side, side) for side in first * growth ** np.arange(90)]
    assert overlap(run(map(scene, boxes), boxes[0])[-1].box, boxes[-1]) > 0.82


def test_the_size_keeps_up_with_a_zoom():
    boxes = [(160 - side / 2, 120 - side / 2, side, side) for side in 30 * 1.025 ** np.arange(60)]
    assert run(map(scene, boxes), boxes[0])[-1].box[2:] == pytest.approx(boxes[-1][2:], rel=0.15)


def test_the_aspect_follows_as_fast_as_it_is_allowed():
    boxes = [(160 - w / 2, 95, w, 50) for w in 50 * 1.005 ** np.arange(90)]
    fixed, usual, quick = (
        run(map(scene, boxes), boxes[0], aspect_rate=rate, mask_rate=0)[-1].box for rate in (0, 0.12, 1)
    )
    assert fixed.w == pytest.approx(fixed.h)
    assert 1.05 < usual.w / usual.h < 1.25 < quick.w / quick.h


PLAIN = np.dstack([texture(240, 320, seed, blur=9) // 8 + level for seed, level in enumerate((40, 130, 50))])
RED = np.dstack([texture(96, 96, seed, blur=9) // 8 + level for seed, level in enumerate((30, 30, 200))])


def test_the_mask_follows_an_edge_that_moves_alone():
    """The target is uncovered, not stretched, so no deformation of its old look fits."""
    boxes = [(120, 90, 40 + i // 2, 50) for i in range(70)]
    frames = [scene((120, 90, 96, 50), ground=PLAIN, sprite=RED) for _ in boxes]
    for frame, (x, _, w, _) in zip(frames, boxes, strict=True):
        frame[:, x + w :] = PLAIN[:, x + w :]
    masked, plain = (overlap(run(frames, boxes[0], mask_rate=rate)[-1].box, boxes[-1]) for rate in (0.12, 0))
    assert masked > 0.85 and masked > plain + 0.1


def test_rates_of_zero_keep_the_first_size():
    boxes = [(100 + i, 80, 40 + i, 50) for i in range(20)]
    frames = [scene(box, ground=PLAIN, sprite=RED) for box in boxes]
    assert run(frames, boxes[0], scale_rate=0, aspect_rate=0)[-1].box[2:] == pytest.approx((40, 50))


def test_it_follows_a_turn_and_its_parts_go_round():
    box = (130, 90, 60, 60)
    last = run((scene(box, 1.5 * i) for i in range(61)), box, turn_rate=0.6)[-1]
    assert overlap(last.box, box) > 0.8
    assert overlap(last.parts[0], (130, 120, 30, 30)) > 0.5  # from top left to bottom left


def test_boxes_are_finer_than_a_pixel():
    boxes = [(100 + 0.3 * i, 80, 44, 44) for i in range(30)]
    found = [estimate.box for estimate in run(map(scene, boxes), boxes[0], mask_rate=0)[1:]]
    assert np.mean([abs(a.x + a.w / 2 - b[0] - 22) for a, b in zip(found, boxes[1:], strict=True)]) < 0.25


def test_a_still_scene_stays_still():
    box = (100, 80, 40, 56)
    assert overlap(run([scene(box)] * 300, box)[-1].box, box) > 0.93


@pytest.mark.parametrize(("size", "parts"), [((48, 48), 4), ((24, 72), 3), ((9, 9), 4)])
def test_parts_cover_the_box(size, parts):
    box = (100, 80, *size)
    estimate = run([scene(box)] * 2, box)[1]
    assert len(estimate.parts) == parts
    assert overlap(estimate.parts, box) == pytest.approx(1 / parts, abs=0.06)
    assert run([scene(box)] * 2, box, part_weight=0)[1].parts == ()


def test_hidden_parts_are_discounted_and_do_not_learn():
    box, tracker = (100, 80, 60, 60), create("plus")
    frame = scene(box)
    tracker.init(frame, box)
    for _ in range(20):
        tracker.update(frame)
    frame[110:150, 90:132] = 90
    hidden, before = tracker._model.parts[2], tracker._model.parts[2].filter.weights.copy()
    for _ in range(6):
        estimate = tracker.update(frame)
    assert not estimate.lost and overlap(estimate.box, box) > 0.85
    assert [part.visibility < 0.5 for part in tracker._model.parts] == [False, False, True, False]
    assert (hidden.filter.weights == before).all()


@pytest.mark.parametrize("back", [(220, 150, 40, 40), (160, 40, 52, 52)])
def test_it_owns_up_to_a_loss_and_finds_the_target_elsewhere(back):
    box = (40, 40, 40, 40)
    estimates = run([scene(box)] * 10 + [GROUND] * 30 + [scene(back)] * 10, box)
    assert [estimate.lost for estimate in estimates[1:40]] == [False] * 9 + [True] * 30
    assert estimates[9].confidence > 0.8 > 0.5 > estimates[10].confidence
    assert not estimates[-1].lost and overlap(estimates[-1].box, back) > 0.7


def test_a_lost_target_that_is_too_changed_to_end_the_loss_is_still_the_best_guess():
    box, back = (40, 40, 40, 40), (220, 150, 40, 40)
    changed = scene(back, sprite=cv2.addWeighted(TARGET, 0.6, COVER, 0.4, 0))
    last = run([scene(box)] * 10 + [changed] * 20, box, lost_below=0.9, found_above=1)[-1]
    assert last.lost and overlap(last.box, back) > 0.6


def test_nothing_is_learned_while_lost(monkeypatch):
    box, tracker = (40, 40, 40, 40), create("plus")
    tracker.init(scene(box), box)
    size = tracker.update(scene(box)).box[2:]
    monkeypatch.setattr(Filter, "learn", lambda *_: pytest.fail("learned while lost"))
    for frame in [GROUND] * 20 + [np.zeros_like(GROUND)] * 20:
        estimate = tracker.update(frame)
        assert estimate.lost and estimate.box[2:] == pytest.approx(size, abs=0.5)


def test_it_admits_that_the_box_now_holds_something_else():
    """The change is so slow that the fast model keeps up with it."""
    box, other = (140, 90, 44, 44), np.dstack([texture(96, 96, 9, blur=4) // k for k in (8, 8, 1)])
    sprites = [
        cv2.addWeighted(other, share, TARGET, 1 - share, 0) for share in np.linspace(0, 2, 110).clip(0, 1)
    ]
    estimates = run((scene(box, sprite=sprite) for sprite in sprites), box)
    assert not any(estimate.lost for estimate in estimates[1:25])
    assert estimates[-1].lost and overlap(estimates[-1].box, box) > 0.6


@pytest.mark.parametrize(
    ("columns", "swapped"), [((33, 30, 27, 24, 21, 18), None), ((33, 30, 27, 24, 31), (24, 31))]
)
def test_what_comes_out_where_a_look_alike_went_in_is_the_target(columns, swapped):
    def scores(column):
        y, x = np.indices((49, 49))
        return np.maximum(*(top - np.hypot(y - 24, x - at) / 5 for top, at in ((0.8, 24), (0.7, column))))

    others = LookAlikes((10, 10))
    others.find(scores(columns[0]), 1)
    *before, last = (others.follow(scores(column), 1) for column in columns[1:])
    assert not any(before) and last == swapped


def test_a_box_that_slides_back_to_a_look_alike_is_taken_from_it_again():
    def scores(*columns):
        y, x = np.indices((49, 49))
        return np.max([0.7 - np.hypot(y - 24, x - at) / 5 for at in columns], axis=0)

    others = LookAlikes((10, 10))
    others.find(scores(24, 33), 1)
    steps = [(24, 30), (24, 27), (24,), (24, 31), (21, 28), (24, 31), (17, 24), (15, 24)]
    jumps = [others.follow(scores(*columns), 1) for columns in steps]
    assert jumps == [None, None, None, (24, 31), None, (24, 31), None, None]


@pytest.mark.parametrize("inset", [2, 0, -2])
def test_it_follows_the_man_in_the_corridor_past_both_others(real, inset):
    frames, truth = load_sequence("caviar/threemen", real("caviar/threemen"))[:2]
    estimates = run(islice(frames, 151), truth[0] + inset * np.array([1, 1, -2, -2]))
    assert estimates[60].box.h == pytest.approx(truth[60, 3], rel=0.25)
    assert overlap(estimates[150].box, truth[150]) > 0.4


def test_the_witness_takes_the_target_back_from_a_slow_occluder():
    box = (140, 90, 44, 44)
    frames = [scene((60 + i, 82, 56, 60), ground=scene(box), sprite=COVER) for i in range(170)]
    assert overlap(run(frames, box)[-1].box, box) > 0.7
    assert overlap(run(frames, box, witness=False, recall=False, lost_below=0)[-1].box, box) < 0.3


def test_the_work_does_not_grow_with_the_frame():
    def pixels_read(height, width, visible):
        box, ground = (500, 400, 40, 40), cv2.resize(GROUND, (width, height))
        ground[200:640, 300:740] = cv2.resize(GROUND, (440, 440))
        first, tracker, counts = scene(box, ground=ground), create("plus"), []
        tracker.init(first, box)
        tracker.update(first)

        for _ in range(20):
            frame = OnlySlices(first if visible else ground)
            assert tracker.update(frame).lost != visible
            counts.append(frame.pixels_read)
        return counts

    assert sum(pixels_read(2160, 3840, True)) == pytest.approx(sum(pixels_read(720, 1280, True)), rel=0.01)
    assert max(pixels_read(2160, 3840, False)) < 500_000


def test_every_instruction_set_gives_the_same_estimates():
    frames, boxes = gliding(30)
    frames[18:26] = [texture(seed=5) // 8] * 8
    results = []
    for path in plus_features.paths():
        for kernels in (plus_cut, plus_features, plus_filters, plus_mask):
            kernels.use_path(path)
        results.append(run(frames, boxes[0]))
    assert any(estimate.lost for estimate in results[0][1:])
    assert all(result == results[0] for result in results)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda tracker: pickle.loads(pickle.dumps(tracker))])
def test_a_copy_made_while_lost_goes_on_with_the_same_estimates(duplicate):
    box, tracker = (40, 40, 40, 40), create("plus")
    frames = [scene(box)] * 5 + [GROUND] * 12 + [scene((200, 140, 40, 40))] * 8
    tracker.init(frames[0], box)
    assert [tracker.update(frame) for frame in frames[1:14]][-1].lost
    twin = duplicate(tracker)
    assert list(map(twin.update, frames[14:])) == list(map(tracker.update, frames[14:]))


def test_any_box_can_be_scored_without_a_trace():
    box, elsewhere, tracker = Box(40, 40, 40, 40), Box(200, 140, 60, 40), create("plus")
    tracker.init(scene(box), box)
    tracker.update(scene(box))
    frame, before = scene(elsewhere), pickle.dumps(tracker)
    assert tracker.score(frame, elsewhere) > 0.8 > 0.4 > tracker.score(frame, box)
    assert pickle.dumps(tracker) == before


def test_the_loss_is_one_minus_overlap():
    shifted = [[Box(x, y, 3, 5) for x in range(-6, 7)] for y in range(-6, 7)]
    np.testing.assert_allclose(overlap_loss((5, 3), 6), 1 - overlap(shifted, (0, 0, 3, 5)), atol=1e-6)


def test_a_filter_meets_its_margins_and_can_forget():
    examples = np.random.default_rng(0).integers(0, 90, (8, 12, 12, 32), np.int16)
    loss = overlap_loss((4, 4), 4)
    learner = Filter(examples[0], loss, 10, create("plus", memory=4, steps=40).settings)

    def violation(cells):
        scores = plus_filters.correlate(cells, learner.weights)
        return (scores + loss).max() - scores[4, 4]

    for time, cells in enumerate(examples[1:], 1):
        learner.learn(cells, time)
    kept = [violation(cells) < 0.15 for cells in examples]
    assert kept[0] and kept[-1] and sum(kept) == 4
    learner.forget(0)
    assert violation(examples[0]) < 0.15 and violation(examples[-1]) > 0.7


@pytest.mark.parametrize(("spare", "widths"), [(0, 3), (0.15, -3)])
def test_real_targets_are_lost_when_painted_out_and_found_again(real, spare, widths):
    names = [f"otb/{name}" for name in ("Crossing", "David3", "Dog1", "Freeman1", "Man", "Woman")]
    root, passed = DataRoot(real(*names)), []
    for name in names:
        sequence = find_sequence(name, root)
        frames, truth = list(islice(sequence.read(), 70)), sequence.to_tracker(sequence.annotation.truth)
        for i in range(30, 60):
            painted = truth[i] + spare * np.append(-truth[i, 2:], 2 * truth[i, 2:])
            cv2.rectangle(frames[i], painted.astype(int), cv2.mean(frames[i]), cv2.FILLED)
        shift = widths * int(truth[0, 2])
        frames[60:] = [np.roll(frame, shift, axis=1) for frame in frames[60:]]
        truth[60:, 0] = (truth[60:, 0] + shift) % frames[0].shape[1]
        estimates = run(frames, truth[0])
        found = any(
            not estimates[i].lost and overlap(estimates[i].box, truth[i]) > 0.5 for i in range(60, 70)
        )
        if found and any(estimate.lost for estimate in estimates[30:35]):
            passed.append(name)
    assert len(passed) >= 5, passed
