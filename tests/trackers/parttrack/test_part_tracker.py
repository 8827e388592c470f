import hashlib
import tracemalloc

import numpy as np
import pytest
from textured_scenes import gliding, on_every_path, texture

from parttrack_cli import create
from parttrack_cli._ext import haar, latent
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import overlap
from parttrack_cli.trackers.parttrack.settings import part_boxes

NAMES = ["parttrack", "parttrack-noparts", "parttrack-pegasos"]
FRAMES, TRUTH = gliding(16)
BLACK = np.zeros_like(FRAMES[0])


def follow(frames, box=TRUTH[0], name="parttrack", **settings):
    tracker = create(name, **settings)
    tracker.init(frames[0], box)
    return tracker, [tracker.update(frame) for frame in frames[1:]]


def layout(width, height, **settings):
    return part_boxes(width, height, create("parttrack", **settings).settings)


def test_the_layout_follows_section_4():
    assert layout(60, 40) == [(0, 0, 30, 20), (30, 0, 30, 20), (0, 20, 30, 20), (30, 20, 30, 20)]
    assert layout(90, 45) == [(0, 0, 30, 45), (30, 0, 30, 45), (60, 0, 30, 45)]
    assert layout(30, 100, part_size=1.2) == [(0, 0, 30, 40), (0, 30, 30, 40), (0, 60, 30, 40)]


def test_min_area_can_leave_coke_and_the_tigers_whole_as_the_paper_does():
    sizes = [(24, 40), (38, 42), (34, 39), (51, 50)]
    assert [len(layout(*size, min_area=2000)) for size in sizes] == [0, 0, 0, 4]
    assert [len(layout(*size)) for size in sizes] == [4, 4, 4, 4]


def test_the_variants_differ_from_the_preset_in_one_setting():
    assert create("parttrack-noparts").settings == create("parttrack", parts="none").settings
    assert create("parttrack-pegasos").settings == create("parttrack", training="one-stage").settings


def test_given_parts_are_measured_from_the_box_and_follow_it():
    _, estimates = follow(FRAMES, parts=[[2, 3, 20, 22], [20, 24, 22, 20]])
    x, y = TRUTH[-1][:2]
    assert np.array(estimates[-1].parts) == pytest.approx(
        np.array([(x + 2, y + 3, 20, 22), (x + 20, y + 24, 22, 20)]), abs=2
    )


@pytest.mark.parametrize(
    ("parts", "cause"),
    [([[70, 60, 20, 20]], "top left corner"), ([], "parts"), ([[0, 0, 0, 5]], "parts"), ("all", "parts")],
)
def test_bad_parts_are_refused(parts, cause):
    with pytest.raises(InputError, match=cause):
        follow(FRAMES[:1], parts=parts)


def test_the_first_box_keeps_its_fraction_and_size():
    _, whole = follow(FRAMES)
    _, fractional = follow(FRAMES, (39.75, 30.25, 44.4, 47.5))
    for a, b in zip(whole, fractional, strict=True):
        assert b.box == (a.box.x - 0.25, a.box.y + 0.25, 44.4, 47.5)
        assert b.parts[3] == (a.parts[3].x - 0.25, a.parts[3].y + 0.25, *a.parts[3][2:])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("blur", "noise", "bound"), [(9, 0, 0), (2, 3, 0), (9, 3, 4)])
def test_a_still_scene_stays_still(name, blur, noise, bound):
    """On a blurred scene a filter's peak can lie beside its box, and sensor noise lets the box go there."""
    for seed in range(4):
        scene = texture(seed=seed, blur=blur)
        noisy = np.random.default_rng(seed).normal(scene, noise, (60, *scene.shape))
        _, estimates = follow(noisy.round().clip(0, 255).astype(np.uint8), name=name)
        assert np.abs(np.array([estimate.box for estimate in estimates]) - TRUTH[0]).max() <= bound
        assert not any(estimate.lost for estimate in estimates)


def test_springs_learn_when_their_bound_lets_them():
    springs = [follow(FRAMES, stiffness=0)[0].weights()[f"v{j}"] for j in range(1, 5)]
    assert all(not spring[:2].any() and (spring[2:] < 0).all() for spring in springs)


@pytest.mark.parametrize("name", NAMES)
def test_black_frames_lose_the_target_in_place_and_it_is_found_again(name):
    _, estimates = follow(FRAMES[:10] + [BLACK] * 30 + FRAMES[10:], name=name)
    assert [estimate.lost for estimate in estimates] == [False] * 9 + [True] * 30 + [False] * 6
    assert {(estimate.box, estimate.confidence) for estimate in estimates[9:39]} == {(estimates[8].box, 0)}
    assert overlap(estimates[-1].box, TRUTH[-1]) > 0.8


@pytest.mark.parametrize("name", NAMES)
def test_a_target_that_leaves_stays_lost_though_learning_goes_on(name):
    tracker, estimates = follow(FRAMES, name=name)
    before, background = tracker.weights()["v0"], texture(seed=1) // 8 + 20
    gone = [tracker.update(background) for _ in range(40)]
    assert min(estimate.confidence for estimate in estimates) > 0.5
    assert all(estimate.lost for estimate in gone)
    assert np.corrcoef(before, tracker.weights()["v0"])[0, 1] < 0.99


def test_a_blank_first_frame_does_not_leave_it_lost_for_good():
    assert not follow([BLACK] + FRAMES[:1] * 5)[1][-1].lost


def test_literal_parts_stay_on_their_leash():
    frames = [texture(seed=seed) for seed in range(40)]
    for estimate in follow(frames, springs="literal")[1]:
        assert np.abs(np.array(estimate.parts) - estimate.box)[:, :2].max() < 60 + 2 * 30 + 48


def test_weights_and_candidates_are_for_reading_only():
    tracker, _ = follow(FRAMES[:1])
    assert tracker.best_candidates(5) == []
    for frame, expected in zip(FRAMES[1:], follow(FRAMES)[1], strict=True):
        assert tracker.update(frame) == expected
        scores, boxes, parts = zip(*tracker.best_candidates(20), strict=True)
        assert (boxes[0], parts[0]) == (expected.box, expected.parts)
        assert list(scores) == sorted(scores, reverse=True) and len(set(boxes)) == 20
        for weights in tracker.weights().values():
            weights[:] = 0
    assert list(tracker.weights()) == ["u1", "u2", "u3", "u4", "v0", "v1", "v2", "v3", "v4"]


def test_an_update_of_a_4k_frame_touches_only_a_window_and_keeps_nothing():
    frames = np.zeros((2, 2160, 3840, 3), np.uint8)
    frames[:, :120, :160] = np.array(FRAMES[:2])[..., None]
    tracker, _ = follow(frames)
    tracemalloc.start()
    held = []
    for i in range(300):
        tracker.update(frames[i % 2])
        held.append(tracemalloc.get_traced_memory()[0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000 and held[-1] - held[150] < 30_000


@pytest.mark.parametrize(
    ("name", "digest"),
    [("parttrack", "bbf4e6074835"), ("parttrack-pegasos", "bd5754b373fd")],
)
def test_every_path_and_every_machine_gives_the_same_bits(name, digest):
    """The frames come from integer arithmetic. Renew the digests only for a meant change of the method."""
    t, y, x = np.ogrid[:30, :120, :160]
    frames = ((x + 2 * t) ** 2 // 23 + (y - t) ** 2 // 17 + x * y * (t + 1) % 31).astype(np.uint8)

    def run():
        tracker, estimates = follow(frames, name=name)
        numbers = np.array([[*e.box, *np.ravel(e.parts), e.confidence] for e in estimates]).ravel()
        return np.concatenate([numbers, *tracker.weights().values()]).astype("<f8")

    numbers = on_every_path(haar, lambda: on_every_path(latent, run))
    assert hashlib.sha256((numbers + 0.0).tobytes()).hexdigest()[:12] == digest  # + 0.0 turns -0.0 into 0.0
