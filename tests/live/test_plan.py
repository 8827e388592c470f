"""The core that the command, the page and the Python call share: planning, merging and doubting."""

import random
import weakref
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from square_clips import square_box, square_folder

import parttrack_cli
from parttrack_cli.geometry import Box
from parttrack_cli.live.doubts import Doubts
from parttrack_cli.live.merge import merge_span
from parttrack_cli.live.passes import Trackers
from parttrack_cli.live.plan import PassStart, PlannedPass, plan
from parttrack_cli.live.tracked import TrackedBox, TrackedObject, by_frame
from parttrack_cli.media.source import open_source
from parttrack_cli.trackers.launcher import Launcher

A, B = Box(0, 0, 20, 20), Box(5, 0, 20, 20)

# Its boxes show from which key, and for how long, it has run.
DRIFTS = """
class Drifts:
    def init(self, frame, box):
        self.box = list(box)
    def update(self, frame):
        self.box[0] += 1 + frame[30, 30, 2] / 256
        return tuple(self.box)
"""


def passes_of(spans):
    return {planned for span in spans for planned in span.passes}


def seen(frame, x, w=20, confidence=1.0, **others):
    return TrackedBox(frame, frame / 25, (640, 480), Box(x, 0, w, 20), confidence, **others)


def test_keys_become_passes():
    tracked = TrackedObject("car", {3: A, 8: B, 9: A, 12: None, 20: B})
    assert passes_of(plan([tracked], backwards=True)) == {
        PlannedPass(PassStart(3, A, -1), 0),
        PlannedPass(PassStart(3, A, 1), 8),
        PlannedPass(PassStart(8, B, -1), 3),
        PlannedPass(PassStart(8, B, 1), 8),
        PlannedPass(PassStart(9, A, 1), 11),
        PlannedPass(PassStart(20, B, 1), None),
    }
    assert passes_of(plan([tracked], 4, 5)) == {
        PlannedPass(PassStart(3, A, 1), 8),
        PlannedPass(PassStart(8, B, -1), 3),
    }
    assert passes_of(plan([tracked], 4, 5, rewinds=False)) == {PlannedPass(PassStart(3, A, 1), 5)}
    assert plan([tracked], 12, 19) == []


def test_a_correction_changes_only_the_passes_beside_it():
    keys = {0: A, 100: A, 200: A, 300: A}
    before, after = (passes_of(plan([TrackedObject(1, some)])) for some in (keys, keys | {150: B}))
    new = {planned.start for planned in after} - {planned.start for planned in before}
    assert new == {PassStart(150, B, 1), PassStart(150, B, -1)}


def test_cached_passes_give_the_boxes_of_one_run():
    """Keys are edited at random, and only the passes that the cache lacks are run, as in the review page."""
    Path("mine.py").write_text(DRIFTS)
    source, rng, cache = open_source(str(square_folder("frames"))), random.Random(0), {}
    keys = {1: {5: A}, "b": {5: A}}
    with Trackers(Launcher("mine.py:Drifts", {})) as trackers:
        for _ in range(25):
            edited, frame = keys[rng.choice([1, "b"])], rng.choice([0, 1, 2, 4, 6, 7, 10, 11])
            if edited.pop(frame, "absent") == "absent":
                edited[frame] = rng.choice([A, B, B, None])
            backwards = rng.random() < 0.5
            spans = plan([TrackedObject(name, some) for name, some in keys.items()], 0, 11, backwards)
            for planned in passes_of(spans):
                start, last = planned
                if len(cache.get(start, ())) < planned.length:
                    frames = (
                        source.read(start.frame, last)
                        if start.step > 0
                        else source.backwards(last, start.frame)
                    )
                    cache[start] = [boxes[planned] for _, boxes in trackers.run([planned], frames)]
            tracks = {name: [] for name in keys}
            for span in spans:
                tracks[span.name] += merge_span(span, cache)
            steps = by_frame(tracks)
            merged = [
                [step.number, name, *box.rounded().box] for step in steps for name, box in step.boxes.items()
            ]
            whole = parttrack_cli.track("frames", keys=keys, tracker="mine.py:Drifts", backwards=backwards)
            assert sorted(merged, key=str) == sorted(
                whole[["frame", "object", *"xywh"]].to_numpy().tolist(), key=str
            )


def test_dropped_passes_give_their_trackers_back(monkeypatch):
    source, made, create = open_source(str(square_folder("frames"))), [], Launcher.create
    monkeypatch.setattr(Launcher, "create", lambda launcher: made.append(1) or create(launcher))
    with Trackers(Launcher("frag", {})) as trackers:
        for _ in range(3):
            planned = PlannedPass(PassStart(0, Box(*square_box(0)), 1), None)
            with closing(trackers.run([planned], source.read())) as results:
                assert [next(results)[0].number for _ in range(2)] == [0, 1]
    assert len(made) == 1


def test_a_paused_pass_holds_no_frame():
    source = open_source(str(square_folder("frames")))
    frames = (frame._replace(pixels=frame.pixels.copy()) for frame in source.read())
    planned = PlannedPass(PassStart(0, Box(*square_box(0)), 1), None)
    with Trackers(Launcher("plus", {})) as trackers, closing(trackers.run([planned], frames)) as results:
        for _ in range(2):
            pixels = weakref.ref(next(results)[0].pixels)
            assert pixels() is None


def merged(forward, backward):
    """Merge two passes over frames 0 to 40, of which each is given in its own direction."""
    (span, _) = plan([TrackedObject(1, {0: forward[0].box, 40: backward[0].box})])
    return merge_span(span, {span.forward.start: forward, span.backward.start: backward})


@pytest.mark.parametrize("first", [5, 18, 30])
@pytest.mark.parametrize("strays", ["forward", "backward"])
def test_a_leap_to_a_neighbour_and_back_is_not_followed(first, strays):
    right = [seen(frame, frame, confidence=0.8) for frame in range(41)]
    wrong = [seen(frame, frame + 18 * (first <= frame < first + 6)) for frame in range(41)]
    track = merged(wrong, right[::-1]) if strays == "forward" else merged(right, wrong[::-1])
    assert [sighting.box.x for sighting in track] == pytest.approx(range(40), abs=0.01)


def test_passes_that_never_meet_change_over_once():
    rng = np.random.default_rng(0)
    forward, backward = ([seen(frame, x, confidence=rng.random()) for frame in range(41)] for x in (0, 99))
    steps = np.diff([sighting.box.x for sighting in merged(forward, backward[::-1])] + [99])
    assert (np.abs(steps) > 1).sum() == 1


def test_unfinished_passes_fill_their_own_ends():
    forward, backward = [seen(frame, 0) for frame in range(41)], [seen(40 - back, 9) for back in range(41)]
    assert [sighting.box.x for sighting in merged(forward, backward[:4])] == [0] * 37 + [9] * 3
    assert [sighting.frame for sighting in merged(forward[:2], backward[:3])] == [0, 1, 38, 39]
    assert [sighting.box.x for sighting in merged(forward[:30], backward[:35])] == [0] * 21 + [9] * 19


def doubts(**tracks):
    listed = Doubts()
    for frame in by_frame(tracks):
        listed.add(frame)
    return [(found.name, found.first, found.last, found.reason) for found in listed.stretches()]


def test_boxes_that_coincide_deserve_a_look():
    still = [seen(frame, 100) for frame in range(30)]
    joins = [seen(frame, 103 if frame >= 10 else 120) for frame in range(30)]
    assert doubts(a=still, b=joins) == [("a", 10, 29, "on object b"), ("b", 10, 29, "on object a")]
    assert doubts(a=still, inside=[seen(frame, 105, w=5) for frame in range(30)]) == []


def test_a_box_that_swells_deserves_a_look_until_a_key_confirms_it():
    swells = [seen(frame, 0, w=20 if frame < 10 else 45, is_key=frame in (0, 20)) for frame in range(30)]
    assert doubts(a=swells) == [("a", 10, 19, "swollen")]
    assert doubts(approaches=[seen(frame, 0, w=20 * 1.002**frame) for frame in range(1000)]) == []


def test_one_lost_frame_deserves_a_look_and_one_unsure_frame_does_not():
    track = [
        seen(frame, 0, confidence=0.1 if frame in (3, 20) else 1, lost=frame == 20) for frame in range(30)
    ]
    assert doubts(a=track) == [("a", 20, 20, "lost")]
