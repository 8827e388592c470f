"""Masks on their way from a tracker or a folder to the table, and out again."""

import json
import os
import subprocess
import tracemalloc
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from parttrack_cli import Estimate, InputError, Tracker, load_boxes, load_results
from parttrack_cli.datasets.catalog import DataRoot, find_sequence
from parttrack_cli.evaluation.metrics import score
from parttrack_cli.evaluation.results import Results, load_masks
from parttrack_cli.evaluation.running.plan import Job, Repeat, TrackerSpec
from parttrack_cli.evaluation.running.runner import record_of
from parttrack_cli.evaluation.running.tracking import same_boxes, track
from parttrack_cli.evaluation.store import Store
from parttrack_cli.evaluation.store.records import Setup
from parttrack_cli.masks import decode_mask, indexed_png, mask_bounds
from parttrack_cli.trackers.settings import Settings

SHAPE = (90, 160)


def ring(frame, radius=20, shape=SHAPE):
    return cv2.circle(np.zeros(shape, np.uint8), (40 + 2 * frame, 45), radius, 1, 9) > 0


def write_png(path, masks):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(indexed_png(masks, next(iter(masks.values())).shape))


def make_davis(length=8, shape=SHAPE):
    Path("davis/JPEGImages/480p/ring").mkdir(parents=True)
    for frame in range(length):
        mask = ring(frame, shape=shape)
        write_png(f"davis/Annotations/480p/ring/{frame:05}.png", {1: mask})
        cv2.imwrite(f"davis/JPEGImages/480p/ring/{frame:05}.png", mask * np.uint8(255))
    return find_sequence("davis", DataRoot(None, True))


class Bright(Tracker):
    """Outlines the bright pixels, or with `memory`, repeats the mask that it was given."""

    memory = False

    def _start(self, frame, box):
        self.starts = [*getattr(self, "starts", []), (box, self.init_mask)]

    def _step(self, frame):
        bright = frame.reshape(*frame.shape[:2], -1)[..., 0] > 127
        mask = self.init_mask if self.memory and self.init_mask is not None else bright
        return Estimate(mask_bounds(bright), mask=mask)


class Stale(Bright):
    memory = True


def tracked(sequence, tracker, protocol="ope", shift=(0, 0)):
    source = record_of(sequence, Store("unused"))
    job = Job(TrackerSpec("t", {}, "t"), sequence, source, protocol, Repeat(shift=shift))
    return track(job, Setup("t", "t"), tracker, lambda count: None)


@pytest.mark.parametrize(
    ("protocol", "scale", "shift"), [("anchors", 1, (0, 0)), ("tre", 2, (0, 0)), ("ope", 1, (1, -1))]
)
def test_each_start_gets_the_mask_that_fits_its_box(protocol, scale, shift):
    tracker = Bright(Settings())
    run = tracked(replace(make_davis(22), scale=scale), tracker, protocol, shift)
    assert len(tracker.starts) == {"anchors": 2, "tre": 3, "ope": 1}[protocol]
    assert all(box == mask_bounds(mask) for box, mask in tracker.starts)
    for pass_ in run.passes:
        assert (decode_mask(pass_.masks[1], SHAPE) ^ ring(pass_.rows[1])).sum() <= 20 * (scale != 1)


def test_a_mask_that_misses_is_a_failure_though_its_box_hits():
    class Hole(Bright):
        def _step(self, frame):
            found = super()._step(frame)
            return replace(found, mask=~found.mask)

    run = tracked(make_davis(), Hole(Settings()), "reset")
    assert [(pass_.start, pass_.failed) for pass_ in run.passes] == [(0, True), (6, True)]


def test_runs_that_differ_only_in_their_masks_are_not_the_same():
    sequence = make_davis()
    first, again, stale = (tracked(sequence, kind(Settings())) for kind in (Bright, Bright, Stale))
    assert same_boxes(first.passes, again.passes)
    assert not same_boxes(first.passes, stale.passes)
    assert score(first)["auc"] == score(stale)["auc"] == pytest.approx(20 / 21)
    assert score(first)["j"] == score(first)["overlap"] == 1 > score(stale)["j"] == score(stale)["overlap"]


def test_memory_does_not_grow_by_a_mask_a_frame(monkeypatch):
    monkeypatch.setattr("parttrack_cli.evaluation.running.tracking.BATCH_FRAMES", 1)
    sequence = make_davis(60, (480, 854))
    tracemalloc.start()
    tracked(sequence, Bright(Settings()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * 480 * 854


def test_runs_from_the_mask_and_from_the_box_are_kept_apart(cli):
    make_davis()
    command = (
        "eval",
        "--suite",
        "davis",
        "--tracker",
        f"{__file__}:Stale",
        "--tracker",
        "mil",
        "--no-report",
    )
    from_box = cli(*command, "--no-first-mask")
    assert "davis-from-box:" in from_box.stdout
    assert "The first box, and no mask, was given" in from_box.stdout
    from_mask = cli(*command)
    assert "2 tracked, 0 reused" in from_mask.stderr
    assert (
        "Overlap is that of the masks for Stale.\nThe first mask was given to Stale, mil" in from_mask.stdout
    )
    assert "0 tracked, 2 reused" in cli(*command, "--no-first-mask").stderr

    runs = load_results().set_index(["tracker", "first_mask"])
    assert runs.jf["Stale", False] == 1 > runs.jf["Stale", True]
    assert (runs.jf["mil"].isna().all(), runs.auc["mil"].notna().all()) == (True, True)
    masks = list(load_masks("parttrack-out", "Stale", "ring", first_mask=True))
    assert np.array_equal(masks, [ring(0)] * len(load_boxes("parttrack-out", "Stale", "ring")))
    with pytest.raises(InputError, match="no masks"):
        load_masks("parttrack-out", "mil", "ring")

    assert cli("export", "exported", "--format", "davis", "--suite", "davis").exit_code == 0
    again = json.loads(cli("score", "exported", "--truth", "davis", "--json").stdout)
    assert again["jf"] == pytest.approx(runs.jf["Stale", True])
    tables = {
        section.title: set(section.table.first_mask) for section in Results.of("parttrack-out").sections
    }
    assert tables == {"davis": {True}, "davis-from-box": {False}}


def test_a_perturbed_start_has_no_mask(cli):
    make_davis()
    command = (
        "eval",
        "--suite",
        "davis",
        "--tracker",
        f"{__file__}:Stale",
        "--protocol",
        "sre",
        "--no-report",
    )
    assert json.loads(cli(*command, "--json").stdout)[0]["j"] == 1


def test_j_and_f_agree_with_vos_benchmark(cli, need):
    need(os.environ.get("PARTTRACK_VOT"), "vos-benchmark beside the program in PARTTRACK_VOT")
    rng = np.random.default_rng(0)

    def blobs(field, objects, frame):
        """Ragged objects that touch the edges, and that are absent now and then."""
        bands = {1: field > 0.6, 2: field < 0.4}
        return {index: bands[index] & (frame == 0 or rng.random() < 0.7) for index in objects}

    Path("davis/JPEGImages").mkdir(parents=True)
    for clip, size, objects in (("a", (333, 201), [1]), ("b", (160, 90), [1, 2]), ("c", (64, 300), [1, 2])):
        for frame in range(12):
            field = rng.random((5, 5))
            for folder, noise in (("davis/Annotations/480p", 0), ("mine", 0.05)):
                smooth = cv2.resize(field + rng.normal(0, noise, (5, 5)), size, interpolation=cv2.INTER_CUBIC)
                write_png(f"{folder}/{clip}/{frame:05}.png", blobs(smooth, objects, frame))
    for clip in "abc":
        Path(f"mine/{clip}/00000.png").unlink()
    ours = json.loads(cli("score", "mine", "--truth", "davis", "--json").stdout)
    assert "not DAVIS 2017's joint protocol" in cli("score", "mine", "--truth", "davis").stdout
    assert cli("export", "exported", "--format", "davis").exit_code == 0

    script = (
        "from vos_benchmark.benchmark import benchmark; import json;"
        "truth = ['davis/Annotations/480p'] * 2;"
        "found = benchmark(truth, ['mine', 'exported/mine'], num_processes=1, verbose=False);"
        "print(json.dumps(found[:3]))"
    )
    python = Path(os.environ["PARTTRACK_VOT"]).with_name("python")
    theirs = json.loads(subprocess.run([python, "-c", script], stdout=subprocess.PIPE, check=True).stdout)
    assert 0.3 < ours["f"] < 0.9
    assert np.array(theirs) / 100 == pytest.approx(np.array([[ours[key]] * 2 for key in ("jf", "j", "f")]))


@pytest.mark.parametrize(
    ("frame", "mask", "says"), [(3, ring(3)[1:], "160x89"), (3, None, "missing"), (7, None, "has 7 masks")]
)
def test_a_folder_of_masks_that_does_not_fit_is_refused(cli, frame, mask, says):
    make_davis()
    for number in range(8):
        if (own := mask if number == frame else ring(number)) is not None:
            write_png(f"mine/ring/{number:05}.png", {1: own})
    result = cli("score", "mine", "--truth", "davis")
    assert (result.exit_code, says in result.stderr) == (2, True)
