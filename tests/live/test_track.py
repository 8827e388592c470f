import csv
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from square_clips import (
    BOX,
    FINDER,
    PARTTRACK,
    ffmpeg,
    full_disk,
    square_box,
    square_folder,
    square_frames,
    square_video,
)

from parttrack_cli.media.conversion import LazyFrame
from parttrack_cli.media.source import open_source
from parttrack_cli.media.video import VideoFrames

PLUGINS = """
import time
from pathlib import Path

class Still:
    def init(self, frame, box):
        self.box, self.count = box, 0
    def update(self, frame):
        print("chatter")
        self.count += 1
        return self.box

class Fails(Still):
    def update(self, frame):
        return super().update(frame) if self.count < 4 else {}["weights"]

class Hangs(Still):
    def update(self, frame):
        if self.count == 4:
            Path("hanging").touch()
            time.sleep(60)
        return super().update(frame)
"""


@pytest.fixture
def track(cli):
    Path("mine.py").write_text(FINDER + PLUGINS)
    square_folder("frames")
    return lambda *args, use="Finder": cli("track", *args, "--tracker", f"mine.py:{use}")


def rows(text):
    return list(csv.DictReader(text.splitlines()))


def boxes(text):
    return [tuple(float(row[key]) for key in "xywh") for row in rows(text)]


def refused(result, words):
    return result.exit_code == 2 and words in result.stderr and len(result.stderr.splitlines()) == 1


def test_converting_only_what_the_tracker_reads_changes_no_box(cli, need, monkeypatch):
    clip = ffmpeg(need, f"-i {square_video('small.mp4')} -vf scale=384:288,pad=1280:720:500:0 clip.mp4")
    Path("keys.csv").write_text("0,1,530,60,72,72\n9,1,584,84,72,72\n")
    regions, convert = [], LazyFrame._convert
    monkeypatch.setattr(LazyFrame, "_convert", lambda *given: regions.append(given) or convert(*given))
    whole = cli("track", clip, "--keys", "keys.csv", "--video", "o.mp4").stdout
    assert len(rows(whole)) == 12 and not regions
    assert cli("track", clip, "--keys", "keys.csv").stdout == whole and regions


def test_default_tracker_follows_a_video(cli):
    result = cli("track", square_video("clip.mp4"), "--box", BOX, "--out", "o.csv", "--video", "o.mp4")
    assert (result.exit_code, result.stdout) == (0, "")
    found = boxes(Path("o.csv").read_text())
    assert np.abs(np.subtract(found, [square_box(index) for index in range(12)])).max() < 4
    assert len(VideoFrames("o.mp4")) == 12


def test_csv_on_standard_output(track):
    result = track("frames", "--box", BOX, "--fps", 10)
    assert result.stdout.splitlines()[:3] == [
        "frame,time,object,x,y,w,h,confidence,lost",
        "0,0,1,10,20,24,24,1,0",
        "1,0.1,1,12,20,24,24,1,0",
    ]
    assert boxes(result.stdout) == [square_box(index) for index in range(12)]


def test_several_objects_between_start_and_end(track):
    result = track("frames", "--box", BOX, "--box", "-2.5, 3, 9, 8", "--start", 3, "--end", 4, use="Still")
    assert result.stdout.splitlines()[1:] == [
        "3,0.12,1,10,20,24,24,1,0",
        "3,0.12,2,-2.5,3,9,8,1,0",
        "4,0.16,1,10,20,24,24,,0",
        "4,0.16,2,-2.5,3,9,8,,0",
    ]
    assert "chatter" in result.stderr


def test_start_is_the_frame_that_it_names(track):
    assert boxes(track("frames", "--box", BOX, "--start", 9, "--end", 99).stdout)[1:] == [
        square_box(10),
        square_box(11),
    ]


def test_other_formats_and_a_lost_frame(track):
    cv2.imwrite("frames/2.png", np.zeros((96, 128), np.uint8))
    mot = track("frames", "--box", BOX, "--end", 2, "--format", "mot").stdout
    assert mot == "1,1,11,21,24,24,1,-1,-1,-1\n3,1,15,23,24,24,1,-1,-1,-1\n"
    track("frames", "--box", BOX, "--out", "new/o.jsonl")
    second = json.loads(Path("new/o.jsonl").read_text().splitlines()[1])
    assert list(second) == ["frame", "time", "object", "x", "y", "w", "h", "confidence", "lost"]
    assert list(second.values()) == [1, 0.04, 1, 10, 20, 24, 24, 0, True]


def test_variable_rate_reaches_the_rows_and_the_overlay(track):
    times = [0, 0.02, 0.1, 0.13, 0.5, 0.51, 1.4]
    result = track(square_video("phone.mp4", 7, times), "--box", BOX, "--start", 1, "--video", "o.mp4")
    assert [float(row["time"]) for row in rows(result.stdout)] == pytest.approx(times[1:])
    _, shown, frames = zip(*open_source("o.mp4").read(), strict=True)
    assert shown == pytest.approx([time - 0.02 for time in times[1:]])
    assert frames[0][46, 12, 2] > 150  # the label below the box, where the scene is dark


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["frames", "--box", "50,50,0,0"], "box 50,50,0,0"),
        (["frames", "--box", "500,50,9,9"], "outside"),
        (["frames", "--box", "1,2,3"], "four numbers"),
        (["frames", "--box", BOX, "--start", 12], "past the last frame"),
        (["frames", "--box", BOX, "--start", 3, "--end", 2], "before --start"),
        (["frames", "--box", BOX, "--set", "speed=1"], "speed"),
        (["frames", "--box", BOX, "--video", "o.gif"], "must end in"),
        (["frames", "--box", BOX, "--video", "mine.py/o.mp4"], "mine.py"),
        (["frames", "--box", BOX, "--out", "boxes.avi"], "pass --video"),
        (["frames", "--box", BOX, "--fps", "nan"], "--fps nan"),
        (["frames", "--box", BOX, "--out", "boxes.xlsx"], "not a known extension"),
        (["frames", "--box", BOX, "--start", "1.5"], "neither a frame's number"),
        (["frames", "--box", BOX, "--start", "0:09"], "past the last frame"),
        (["frames", "--box", BOX, "--out", "mine.py", "--format", "csv"], "is the input"),
        (["nowhere.mp4", "--box", BOX], "no such"),
        (["mine.py", "--box", BOX], "mine.py"),
    ],
)
def test_failed_start_leaves_earlier_outputs(track, arguments, words):
    for name in ("o.csv", "o.mp4"):
        Path(name).write_text("earlier")
    assert refused(track("--out", "o.csv", "--video", "o.mp4", "--force", *arguments), words)
    assert {path.read_text() for path in [*Path().glob("o.*"), *Path().glob(".*")]} == {"earlier"}


@pytest.mark.parametrize("option", ["--out", "--video"])
@pytest.mark.parametrize(
    "name", ["clip.mp4", "frames/../clip.mp4", "new/../clip.mp4", "soft.mp4", "hard.mp4"]
)
def test_never_overwrites_the_video(track, option, name):
    before = square_video("clip.mp4", 2).read_bytes()
    Path("soft.mp4").symlink_to("clip.mp4")
    Path("hard.mp4").hardlink_to("clip.mp4")
    assert refused(
        track("clip.mp4", "--box", BOX, option, name), "is the input" if "v" in option else "pass --video"
    )
    assert Path("clip.mp4").read_bytes() == before


def test_never_overwrites_a_frame_or_the_other_output(track):
    assert refused(track("frames", "--box", BOX, "--out", "frames/3.png", "--format", "csv"), "is the input")
    assert refused(track("frames", "--box", BOX, "--out", "o.csv", "--out", "frames/../o.csv"), "same file")
    assert track("frames", "--box", BOX, "--out", "frames/boxes.csv").exit_code == 0


def test_only_its_own_unchanged_output_is_replaced(track):
    Path("copied.csv").write_text(track("frames", "--box", BOX, "--end", 1).stdout)
    assert refused(track("frames", "--box", BOX, "--out", "copied.csv"), "--force")
    for name in ("o.csv", "o.xml", "o.xml"):
        assert track("frames", "--box", BOX, "--out", name, "--video", "o.mp4").exit_code == 0
    Path("o.xml").write_text("corrected")
    assert refused(track("frames", "--box", BOX, "--out", "o.xml"), "--force")
    Path("frames/groundtruth.txt").write_text(BOX)
    assert refused(
        track("frames", "--box", BOX, "--out", "frames/groundtruth.txt", "--force"), "is the input"
    )


def test_links_and_pipes_are_written_through(track):
    Path("link.csv").symlink_to("real.csv")
    track("frames", "--box", BOX, "--out", "link.csv")
    assert Path("link.csv").is_symlink()
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        track("frames", "--box", BOX, "--out", "pipe")
        assert pipe.read() == Path("real.csv").read_text()


def test_damage_keeps_what_was_tracked_under_another_name(track):
    Path("frames/8.png").write_bytes(Path("frames/8.png").read_bytes()[:500])
    Path("o.csv").write_text("earlier")
    for name in ("o.partial.csv", "o.partial2.csv"):
        result = track("frames", "--box", BOX, "--out", "o.csv", "--video", "o.mp4", "--force")
        assert refused(result, "8.png")
        assert name in result.stderr
        assert len(rows(Path(name).read_text())) == 7
    assert Path("o.csv").read_text() == "earlier"
    assert len(VideoFrames("o.partial.mp4")) == 7
    assert not Path("o.mp4").exists()


def test_full_disk_keeps_whole_rows(track):
    with full_disk(150):
        result = track("frames", "--box", BOX, "--out", "o.csv", "--video", "o.mp4")
    assert refused(result, "the 4 frames tracked are in o.partial.csv")
    assert boxes(Path("o.partial.csv").read_text()) == [square_box(index) for index in range(4)]
    assert [path.name for path in Path().glob("o.*")] == ["o.partial.csv"]


def test_plugin_error_is_shown_as_it_is(track):
    result = track("frames", "--box", BOX, use="Fails")
    assert result.exit_code == 1
    assert "Fails failed on frame 5: KeyError: 'weights' (mine.py, line" in result.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_keeps_all_that_was_tracked(track, stop):
    arguments = f"track frames --box {BOX} --tracker mine.py:Hangs --out o.csv --video o.mp4".split()
    with subprocess.Popen([*PARTTRACK, *arguments], stderr=subprocess.PIPE, text=True) as process:
        while not Path("hanging").exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(stop)
        assert "Interrupted. Tracked frames 0 to 4" in process.communicate(timeout=30)[1]
    assert process.returncode == 130
    assert len(rows(Path("o.csv").read_text())) == len(VideoFrames("o.mp4")) == 5


def test_interrupt_during_a_write_waits_for_it(track, monkeypatch):
    monkeypatch.setattr(
        "parttrack_cli.media.overlay.draw", lambda *_, **__: signal.raise_signal(signal.SIGINT)
    )
    assert track("frames", "--box", BOX, "--out", "o.csv", "--video", "o.mp4").exit_code == 130
    assert len(rows(Path("o.csv").read_text())) == len(VideoFrames("o.mp4")) == 1


def test_interrupt_leaves_a_complete_file(track, monkeypatch):
    track("frames", "--box", BOX, "--out", "o.csv")
    monkeypatch.setattr("parttrack_cli.live.doubts.Doubts.add", lambda *_: signal.raise_signal(signal.SIGINT))
    assert "o.partial.csv" in track("frames", "--box", BOX, "--out", "o.csv").stderr
    assert [len(rows(Path(name).read_text())) for name in ("o.csv", "o.partial.csv")] == [12, 1]


class FakeCamera:
    """Camera 1 is stopped by Ctrl-C after five frames, camera 2 is unplugged then, and others are absent."""

    released = False

    def __init__(self, number):
        self.number, self.frames = number, square_frames(5)

    def isOpened(self):
        return self.number in (1, 2)

    def read(self):
        if not self.frames and self.number == 1:
            time.sleep(1)  # A thread reads ahead of the tracker.
            signal.raise_signal(signal.SIGINT)
        return (True, self.frames.pop(0)) if self.frames else (False, None)

    def release(self):
        FakeCamera.released = True


@pytest.mark.parametrize(("number", "status", "count"), [(0, 2, 0), (1, 0, 5), (2, 1, 5)])
def test_camera(track, monkeypatch, number, status, count):
    monkeypatch.setattr(cv2, "VideoCapture", FakeCamera)
    monkeypatch.setattr("parttrack_cli.media.threads.STALE_SECONDS", 60)
    monkeypatch.setattr(FakeCamera, "released", False)
    result = track(number, "--box", BOX)
    assert result.exit_code == status
    assert boxes(result.stdout) == [square_box(index) for index in range(count)]
    assert all(np.diff([float(row["time"]) for row in rows(result.stdout)]) > 0)
    assert FakeCamera.released
