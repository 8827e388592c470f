"""What `net` and `plus-net` do beyond the contract that every tracker keeps."""

import copy

import cv2
import numpy as np
import pytest
from textured_scenes import OnlySlices, texture

from parttrack_cli import TrackerPlus_create, create, load_sequence
from parttrack_cli.geometry import Box, overlap
from parttrack_cli.trackers.net import tracker as loops
from parttrack_cli.trackers.net.network import Proposals, crop

pytestmark = pytest.mark.filterwarnings("error")

GROUND = np.dstack([texture(240, 320, seed, blur=5) // 3 + 60 for seed in range(3)])
TARGET = np.dstack([texture(48, 48, seed, blur=4) for seed in range(3, 6)])
HOME, AWAY = Box(100, 90, 48, 48), Box(190, 100, 48, 48)


def picture(*boxes):
    frame = GROUND.copy()
    for x, y, w, h in boxes:
        frame[y : y + h, x : x + w] = TARGET
    return frame


def follow(tracker, frames, box):
    tracker.init(frames[0], box)
    return [tracker.update(frame) for frame in frames[1:]]


class Scripted:
    """A network that gives `box` and `score`, whatever it sees."""

    sure, certain = 0.5, 0.8
    box, score, runs = HOME, 1.0, 0

    def template(self, frame, box):
        return None

    def propose(self, template, frame, box):
        self.runs += 1
        return Proposals(np.array([self.box], float), np.array([self.score]), np.array([self.score]))


@pytest.fixture
def scripted(monkeypatch):
    """Return a scripted network, and a plus-net on it that has followed a still target for a while."""
    network = Scripted()
    monkeypatch.setattr(loops, "load_network", lambda folder: network)
    tracker = create("plus-net", net_interval=4)
    follow(tracker, [picture(HOME)] * 13, HOME)
    return network, tracker


def test_a_steady_target_needs_the_network_once_in_an_interval(scripted):
    assert scripted[0].runs == 1 + 12 // 4


def test_the_network_corrects_the_box(scripted):
    network, tracker = scripted
    network.box = Box(100, 90, 48, 70)
    estimates = [tracker.update(picture(HOME)) for _ in range(12)]
    assert overlap(estimates[-1].box, network.box) > overlap(estimates[-1].box, HOME)


def test_lasting_disagreement_sets_lost_and_agreement_clears_it(scripted):
    network, tracker = scripted
    network.score = 0.1
    estimates = [tracker.update(picture(HOME)) for _ in range(20)]
    assert [estimates[4].lost, estimates[-1].lost] == [False, True]
    assert overlap(estimates[-1].box, HOME) > 0.9
    network.score = 1.0
    assert not [tracker.update(picture(HOME)) for _ in range(20)][-1].lost


def test_the_network_overrules_plus_only_after_several_refusals(scripted):
    network, tracker = scripted
    network.box = AWAY
    estimates = [tracker.update(picture(HOME, AWAY)) for _ in range(16)]
    assert overlap(estimates[5].box, HOME) > 0.9
    assert overlap(estimates[-1].box, AWAY) > 0.9


def test_the_network_cannot_take_the_box_at_once_to_where_plus_sees_nothing(scripted):
    network, tracker = scripted
    network.box = AWAY
    assert overlap([tracker.update(picture(HOME)) for _ in range(10)][-1].box, HOME) > 0.9


@pytest.mark.parametrize("corner", [(40, 30), (-20, -10), (280, 200), (500, 500)])
def test_a_crop_is_the_padded_square_resized(corner):
    (x, y), padding = corner, (10, 20, 30)
    padded = cv2.copyMakeBorder(GROUND, *[400] * 4, cv2.BORDER_CONSTANT, value=padding)
    expected = cv2.resize(padded[400 + y : 490 + y, 400 + x : 490 + x], (64, 64))
    frame = OnlySlices(GROUND)
    np.testing.assert_allclose(crop(frame, Box(x, y, 90, 90), 64, padding), expected.astype(int), atol=2)
    assert frame.pixels_read <= 92 * 92


@pytest.mark.parametrize("name", ["net", "plus-net"])
@pytest.mark.parametrize("weights", ["nanotrack-v3", "lightfc", "vittrack"])
def test_each_network_follows_a_toy_that_comes_closer(real, name, weights):
    folder = real(f"weights/{weights}", "otb/Dog1") / "weights" / weights
    frames, truth = load_sequence("otb/Dog1")
    frames, truth = list(frames[850:950:2]), truth[850:950:2]
    estimates = follow(create(name, weights=str(folder)), frames, truth[0])
    assert overlap([estimate.box for estimate in estimates], truth[1:]).mean() > 0.7
    assert not any(estimate.lost for estimate in estimates)


def test_trackers_and_their_copies_share_one_model(real, monkeypatch):
    real("weights/nanotrack-v3")
    frames = [picture(HOME)] * 6
    expected = follow(first := create("plus-net"), frames, HOME)
    monkeypatch.setattr("onnxruntime.InferenceSession", None)
    for tracker in copy.deepcopy(first), TrackerPlus_create("plus-net").tracker:
        assert follow(tracker, list(map(OnlySlices, frames)), HOME) == expected


def test_track_gives_each_object_the_boxes_that_python_gives(real, cli, tmp_path):
    real("weights/nanotrack-v3")
    frames = [picture(HOME._replace(x=HOME.x + step), AWAY) for step in range(6)]
    for number, frame in enumerate(frames):
        cv2.imwrite(f"{number}.png", frame)
    result = cli("track", tmp_path, "--box", HOME, "--box", AWAY, "--tracker", "plus-net")
    rows = np.loadtxt(result.stdout.splitlines()[-2:], delimiter=",")
    expected = [follow(create("plus-net"), frames, box)[-1].box for box in (HOME, AWAY)]
    np.testing.assert_allclose(rows[:, 3:7], expected, atol=0.001)
