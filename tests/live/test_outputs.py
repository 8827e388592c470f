"""Training sets, masks, several outputs at once, and `convert`."""

import json
import os
import subprocess
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from PIL import Image
from square_clips import BOX, FINDER, square_box, square_folder, square_frames, square_video

from parttrack_cli.live.formats import FORMATS
from parttrack_cli.media.frames import FrameSource, TimedFrame
from parttrack_cli.media.source import read_frames

PLUGINS = """
import signal
from parttrack_cli import Box, Estimate, Tracker

class Outlines(Tracker):
    def _start(self, frame, box):
        pass
    def _step(self, frame):
        return Estimate(Box(*find(frame)), mask=(frame[..., 2] > 160) & (frame[..., 0] < 100))

class Still:
    def init(self, frame, box):
        self.box = box
    def update(self, frame):
        return self.box

class Stopped(Finder):
    updates = 0
    def update(self, frame):
        Stopped.updates += 1
        if Stopped.updates == 5:
            Stopped.updates = 0
            signal.raise_signal(signal.SIGINT)
        return super().update(frame)
"""

SUPERVISION = """
import json, supervision as sv
sets = [
    sv.DetectionDataset.from_yolo("set/images", "set/labels", "set/data.yaml"),
    sv.DetectionDataset.from_coco("set.coco/images", "set.coco/annotations.json"),
]
def boxes(loaded):
    return [[[loaded.classes[kind], *box] for kind, box in zip(found.class_id, found.xyxy.round().tolist())]
            for _, _, found in sorted(loaded, key=lambda entry: entry[0])]
print(json.dumps([boxes(loaded) for loaded in sets]))
"""


@pytest.fixture
def track(cli):
    Path("mine.py").write_text(FINDER + PLUGINS)
    square_folder("seq")

    def run(*args, use="Finder", status=0, source="seq"):
        result = cli("track", source, *args, "--tracker", f"mine.py:{use}")
        assert result.exit_code == status, result.stderr
        return result

    return run


def files_in(folder):
    paths = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def sets(track):
    """One box reaches out of the frame, and in frames 6 to 9 there is no object."""
    Path("keys.csv").write_text("0,1,-5,80,20,30,no: 图\n4,1\n3,car,10,20,24,24\n6,car\n10,car,1,2,3,4\n")
    track(
        "--keys",
        "keys.csv",
        "--out",
        "set",
        "--format",
        "yolo",
        "--out",
        "set.coco",
        "--every",
        3,
        use="Still",
    )
    return [[["no: 图", 0, 80, 15, 96]], [["no: 图", 0, 80, 15, 96], ["car", 10, 20, 34, 44]]]


def test_supervision_loads_both_training_sets(sets, need):
    need(os.environ.get("PARTTRACK_VOT"), "supervision, beside the program in PARTTRACK_VOT")
    python = Path(os.environ["PARTTRACK_VOT"]).with_name("python")
    loaded = subprocess.run([python, "-c", SUPERVISION], capture_output=True, check=True, text=True)
    assert json.loads(loaded.stdout) == [sets, sets]


def test_pycocotools_loads_coco(sets):
    from pycocotools.coco import COCO

    coco = COCO("set.coco/annotations.json")
    coco.loadRes([annotation | {"score": 1} for annotation in coco.anns.values()])
    assert [image["file_name"] for image in coco.imgs.values()] == ["seq_000000.jpg", "seq_000003.jpg"]
    (car,) = coco.loadAnns(coco.getAnnIds(catIds=coco.getCatIds(["car"])))
    assert (car["bbox"], car["area"], car["track_id"]) == ([10, 20, 24, 24], 576, 2)
    picture = cv2.imread(f"set.coco/images/{coco.imgs[car['image_id']]['file_name']}")
    assert np.abs(picture.astype(int) - square_frames()[3]).mean() < 3


def test_a_set_replaces_our_earlier_one_and_nothing_else(track):
    for every in (2, 5):
        track("--box", BOX, "--out", "set", "--format", "yolo", "--every", every, "--out", "set/boxes.csv")
    assert [name for name in sorted(files_in("set")) if "images" not in name] == [
        "boxes.csv",
        "data.yaml",
        *(f"labels/seq_{frame:06}.txt" for frame in (0, 5, 10)),
    ]
    whole = files_in("set")
    assert (
        "set.partial.zip"
        in track("--box", BOX, "--out", "set", "--format", "yolo", use="Stopped", status=130).stderr
    )
    assert len(zipfile.ZipFile("set.partial.zip").namelist()) == 1 + 2 * 5
    assert files_in("set") == whole
    Path("set/labels/seq_000005.txt").write_text("corrected")
    assert "--force" in track("--box", BOX, "--out", "set", "--format", "yolo", status=2).stderr
    assert [path.name for path in Path().glob(".draft*")] == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--format yolo", "must name a folder or a .zip"),
        ("--format coco --out o.json", "must name a folder or a .zip"),
        ("--format yolo --out mine.py", "is not a folder"),
        ("--out o.csv --every 2", "--every picks the images"),
        ("--out a.csv --out b.csv --format mot", "once for each --out"),
        ("--out seq", "seq: Is a directory"),
        ("--masks seq --force", "is the input"),
        ("--masks masks", "needs a tracker such as plus-sam"),
    ],
)
def test_refusals_write_nothing(track, arguments, words):
    before = set(Path().rglob("*.*"))
    result = track("--box", BOX, *arguments.split(), status=2)
    assert (words in result.stderr, result.stderr.count("\n"), result.stdout) == (True, 1, "")
    assert {path for path in Path().rglob("*.*") if path.suffix != ".pyc"} <= before


def test_convert_writes_what_track_would(track, cli):
    square_video("clip.mp4")
    cv2.imwrite("seq/4.png", np.zeros((96, 128, 3), np.uint8))
    Path("keys.csv").write_text('1,"=a,b",12,20,24,24,cat\n6,"=a,b"\n9,7,28,28,24,24\n')
    names = ["o.csv", "o.jsonl", "o.txt", "o.xml", "o.json", "o.yolo", "o.coco"]
    for source in ("seq", "clip.mp4"):
        tracked, converted = ([f"--out={folder}/{name}" for name in names] for folder in ("a", "b"))
        track("--keys", "keys.csv", *tracked, "--every", 2, source=source)
        assert (
            cli("convert", "a/o.csv", source, "--keys", "keys.csv", *converted, "--every", 2).exit_code == 0
        )
        assert files_in("a") == files_in("b")
    assert cli("convert", "a/o.csv", "--format", "mot").stdout == Path("a/o.txt").read_text()
    assert "name the video" in cli("convert", "a/o.csv", "--out", "o.xml").stderr
    assert cli("convert", "a/o.csv", "clip.mp4", "--video", "o.mp4").exit_code == 0
    assert len(list(read_frames("o.mp4"))) == 11


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("frame,time,object,x,y,w,h\n12,0,1,1,1,5,5\n", "frame 12, past the last frame"),
        ("frame,time,object,x,y,w,h\n1,0,1,1,1,5,5\n1,0,1,1,1,5,6\n", "line 3: object 1 already has a box"),
        ("1,1,1,1,5,5\n", "line 1: it lacks a time"),
        ("", "holds no boxes"),
    ],
)
def test_convert_refuses_other_files(track, cli, text, words):
    Path("boxes.csv").write_text(text)
    result = cli("convert", "boxes.csv", "seq", "--out", "o.xml")
    assert (result.exit_code, words in result.stderr, Path("o.xml").exists()) == (2, True, False)


def test_label_studio_follows_time(track):
    times = [0, 0.01, 0.02, 0.04, 0.4, 0.8, 1.2]
    track("--box", BOX, "--out", "o.json", source=square_video("phone.mp4", 7, times))
    (task,) = json.loads(Path("o.json").read_text())
    fps, value = task["data"]["fps"], task["predictions"][0]["result"][0]["value"]
    frames = [entry["frame"] for entry in value["sequence"]]
    assert (frames == sorted(set(frames)), frames[-1]) == (True, value["framesCount"])
    for entry in value["sequence"]:
        picture = round((entry["x"] * 1.28 - 10) / 2)
        assert abs((entry["frame"] - 1) / fps - times[picture]) <= 0.5 / fps


@pytest.mark.parametrize(("end", "outside"), [(11, []), (10, ["11"])])
def test_cvat_names_only_frames_that_exist(track, end, outside):
    track("--box", BOX, "--end", end, "--out", "o.xml")
    root = ElementTree.parse("o.xml").getroot()
    assert [box.get("frame") for box in root.iterfind("track/box[@outside='1']")] == outside
    assert root.findtext("meta/task/stop_frame") == "11"


def test_masks_are_written_and_shown(track):
    Path("keys.csv").write_text(
        "".join(f"{frame},3,{x},{y},24,24\n" for frame in (0, 8) for x, y, *_ in [square_box(frame)])
    )
    track("--keys", "keys.csv", "--masks", "masks", "--video", "o.mp4", use="Outlines")
    for number, (frame, shown) in enumerate(zip(square_frames(), read_frames("o.mp4"), strict=True)):
        image, square = Image.open(f"masks/{number:05}.png"), (frame[..., 2] > 160) & (frame[..., 0] < 100)
        assert image.mode == "P"
        np.testing.assert_array_equal(image, 3 * square)
        assert np.median(shown[square][:, 0]) > 90  # the third colour, blue, on a square that has none


def test_a_trail_outlasts_a_lost_frame(track):
    for number in range(1, 13):
        frame = np.zeros((96, 128, 3), np.uint8)
        frame[70:76, 8 * number : 8 * number + 6, 2] = 255 * (number != 11)
        cv2.imwrite(f"seq/{number}.png", frame)
    track("--box", "8,70,6,6", "--video", "o.mp4", "--trail")
    assert list(read_frames("o.mp4"))[-1][72:75, 20:40, 2].mean() > 100


@pytest.mark.parametrize(
    ("arguments", "frames"),
    [("--keys keys.csv", range(5)), ("--box 32,30,24,24 --start 11 --backwards", range(7, 12))],
)
def test_ctrl_c_keeps_the_passes_that_were_waiting(track, arguments, frames):
    Path("keys.csv").write_text("0,1,10,20,24,24\n11,1,32,30,24,24\n")
    track(*arguments.split(), "--out", "o.txt", "--video", "o.mp4", use="Stopped", status=130)
    assert (np.loadtxt("o.txt", delimiter=",")[:, [0, 2]] - 1).tolist() == [
        [n, square_box(n)[0]] for n in frames
    ]
    assert len(list(read_frames("o.mp4"))) == len(frames)


def test_without_a_box_or_a_terminal_there_is_one_clear_line(track):
    assert "pass --box or --keys" in track(status=2).stderr


@pytest.mark.parametrize("live", [False, True])
def test_without_a_box_it_tracks_what_the_page_saved(track, monkeypatch, live):
    def review(name, fps, launcher, keys=None, first=0, **others):
        (shown,) = read_frames(name, first, first)
        assert np.array_equal(shown, square_frames()[4])
        (saved := keys or Path("drawn.csv")).write_text(f"{first},1,18,24,24,24\n")
        return saved

    monkeypatch.setattr("parttrack_cli.live.page.server.review", review)
    monkeypatch.setattr(
        "parttrack_cli.live.terminal.sys", SimpleNamespace(stderr=SimpleNamespace(isatty=lambda: True))
    )
    if live:
        monkeypatch.setattr("parttrack_cli.commands.track.open_source", lambda *_: Slow("camera", None))
    lines = track("--start", 4).stdout.splitlines()
    assert (lines[1], len(lines)) == ("4,0.16,1,18,24,24,24,1,0", 4 if live else 9)


def test_images_are_named_after_their_sequence(track):
    square_folder("walk/img")
    track("--box", BOX, "--out", "o.zip", "--format", "coco", "--every", 20, source="walk")
    assert zipfile.ZipFile("o.zip").namelist() == ["images/walk_000000.jpg", "annotations.json"]


def test_no_output_holds_more_of_an_address_than_its_host(track):
    square_video("clip.mkv")
    Path("clip.mkv").rename("secret-path.mkv")
    with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        server.RequestHandlerClass = type(
            "Quiet", (SimpleHTTPRequestHandler,), {"log_message": lambda *_: None}
        )
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://me:secret@127.0.0.1:{server.server_port}/secret-path.mkv?key=secret"
        outputs = (f"--out=out/o{kind.suffix}" for kind in FORMATS.values())
        result = track("--box", BOX, *outputs, source=address)
        server.shutdown()
    written = files_in("out")
    assert b"<name>http://127.0.0.1" in written["o.xml"]
    assert "secret" not in result.stderr + str(written)


class Slow(FrameSource):
    """A live source of which only every third frame is taken."""

    endless = True

    def _read(self, numbers):
        yield from (TimedFrame(number, number / 25, square_frames()[number]) for number in range(1, 12, 3))


def test_skipped_frames_are_counted_and_break_no_track(track, monkeypatch):
    monkeypatch.setattr("parttrack_cli.commands.track.open_source", lambda *_: Slow("camera", None))
    Path("keys.csv").write_text("0,1,12,20,24,24\n5,1,1,2,3,4\n9,1\n")
    result = track("--keys", "keys.csv", "--out", "o.xml")
    assert "frames skipped to keep up with the source: 6" in result.stderr
    boxes = [
        (box.get("frame"), box.get("outside"), box.findtext("attribute"))
        for box in ElementTree.parse("o.xml").iter("box")
    ]
    assert boxes == [("1", "0", "true"), ("4", "0", "false"), ("7", "0", "true"), ("8", "1", "false")]
