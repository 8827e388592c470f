import csv
import json
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from square_clips import BOX, FINDER, square_box, square_folder, square_frames, square_video

from parttrack_cli.geometry import Box
from parttrack_cli.live.keys import read_keys, write_keys
from parttrack_cli.live.tracked import TrackedObject
from parttrack_cli.media.source import read_frames

# Follows the square from wherever it starts, but not across the step between frames 3 and 4.
PLUGINS = """
class Trips:
    def init(self, frame, box):
        self.box, self.stuck = tuple(box), False
    def update(self, frame):
        box = find(frame)
        self.stuck |= {box[0], self.box[0]} == {16, 18}
        self.box = self.box if self.stuck else box
        return not self.stuck, self.box

class Still:
    def init(self, frame, box):
        self.box = box
    def update(self, frame):
        return self.box
"""


@pytest.fixture
def track(cli):
    Path("mine.py").write_text(FINDER + PLUGINS)
    square_folder("seq/img")

    def run(keys, *args, source="seq", use="Finder"):
        Path("keys.csv").write_bytes(keys.encode())
        return cli("track", source, "--keys", "keys.csv", *args, "--tracker", f"mine.py:{use}")

    return run


def key(frame, name=1):
    return f"{frame},{name},{','.join(map(str, square_box(frame)))}\n"


def found(result):
    assert result.exit_code == 0, result.stderr
    rows = csv.DictReader(result.stdout.splitlines())
    return {(int(row["frame"]), row["object"]): tuple(float(row[side]) for side in "xywh") for row in rows}


def truth(frames, name="1"):
    return {(frame, name): square_box(frame) for frame in frames}


def test_objects_begin_end_and_return(track):
    keys = key(2) + "5,1\n" + key(9) + key(4, "car") + "7,car,,,,\n"
    assert found(track(keys)) == truth([2, 3, 4, 9, 10, 11]) | truth([4, 5, 6], "car")


def test_an_object_is_exactly_on_every_key(track):
    boxes = found(track(key(0) + "5,1,21.5,23,26,22.25\n6,1,1,2,3,4\n" + key(11)))
    assert (boxes[5, "1"], boxes[6, "1"], len(boxes)) == ((21.5, 23, 26, 22.25), (1, 2, 3, 4), 12)


@pytest.mark.parametrize("source", ["seq", "clip.mp4"])
def test_a_later_key_mends_the_frames_before_it(track, source, monkeypatch):
    monkeypatch.setattr("parttrack_cli.media.frames.StoredSource.block_bytes", 100_000)
    square_video("clip.mp4")
    alone = track(key(0), source=source, use="Trips")
    assert "object 1, frames 4 to 11 (0:00.16 to 0:00.44): lost" in alone.stderr
    both = track(key(0) + key(10), "--video", "o.mp4", "--trail", source=source, use="Trips")
    assert np.abs(np.subtract(list(found(both).values()), list(truth(range(12)).values()))).max() <= 1
    assert "deserve" not in both.stderr
    for index, frame in enumerate(read_frames("o.mp4")):
        x, y, _, _ = square_box(index)
        assert frame[y + 12, x + 9 : x + 15].min() > 180  # the square's white middle
    assert index == 11


def test_a_part_of_the_run_has_the_same_boxes(track):
    keys = key(1) + "9,1,30,30,20,20\n" + key(7, 2)
    for more in ([], ["--backwards"]):
        whole = found(track(keys, *more, use="Still"))
        for start, end in ((0, 1), (3, 5), (8, 9), (10, 11)):
            part = found(track(keys, *more, "--start", start, "--end", end, use="Still"))
            assert part == {place: box for place, box in whole.items() if start <= place[0] <= end}


def test_backwards_reaches_the_start(track, cli):
    assert found(track(key(6) + key(9, 2), "--backwards")) == truth(range(12)) | truth(range(12), "2")
    given = ["--box", "22,26,24,24", "--start", "0.24s", "--backwards", "--tracker", "mine.py:Finder"]
    assert found(cli("track", "seq", *given)) == truth(range(12))


def test_keys_correct_a_given_box(track):
    assert found(track(key(10), "--box", BOX, use="Trips")) == truth(range(12))


@pytest.mark.parametrize(
    "keys",
    [
        "\ufeffFrame, Object, X, Y, W, H\r\n\r\n3, 1, 16, 22, 24, 24\r\n",
        "# mine\n3;1;16,0;22;24;24\n;;;;;\n",
        "3  1 16 22 24 24",
        "frame,object,x1,y1,x2,y2\n3,1,16,22,40,46\n",
        "track_id,frame,cx,cy,width,height\n1,3,28,34,24,24\n",
        "4,1,17,23,24,24,0.9,-1,-1,-1\n",  # MOTChallenge counts frames and pixels from 1
        "4,1,16,22,24,24,1,1,1\n",  # CVAT's MOT counts pixels from 0
        '3,1,16,22,24,24,"car; red"',
        "sep=;\nKeys by frame\nframe;id;x;y;w;h\n3;1;16;22;24;24\nframe;id;x;y;w;h\n",
        "# object frame x y w h\n1 3 16 22 24 24\n",
        "id\tframe\tw\th\tx\ty\n1\t3.0\t24\t24\t16\t22\n",
        "frame,time,object,x,y,w,h,confidence,lost\n3,0.1,1,16,22,24,24,1,0\n5,0.2,1,1,1,9,9,0,1\n",
    ],
)
def test_keys_as_people_save_them(track, keys):
    assert found(track(keys)) == truth(range(3, 12))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("", "holds no key box"),
        ("0,10,20,24,24\n", "line 1: a box needs"),
        (key(0) + "0,1,1,1,5,5\n", "line 2: object 1 already has another key"),
        ("-1,1,1,1,5,5\n", "not a whole number"),
        ("1,1,10,20,24,24,0.9\n", "it has 7 values"),
        ("frame,x,y,w,h\n", "no column object"),
        (key(0) + "8,1,500,1,5,5\n", "object 1 in frame 8: box 500,1,5,5 lies outside"),
        (key(0) + key(12), "frame 12, past the last frame"),
        (key(0, "Rat") + key(5, "rat"), "'Rat' and 'rat' would be two objects"),
        (key(0, "Zoe\u0308 1") + key(5, "Zo\u00eb_1"), "would be two objects"),
        (key(0, "rat") + "5,ratt\n", "object ratt is ended, but has no key box"),
        ("0,1,9,9,9,9,car\n0,2,9,9,9,9,Car\n", "would be two classes"),
        ("0,1,9,9,9,9,car\n5,1,9,9,9,9,van\n", "line 2: object 1 already has the label 'car'"),
    ],
)
def test_bad_keys_are_refused_before_the_work(track, keys, words):
    result = track(keys)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert words in result.stderr


def test_the_keys_are_an_input(track):
    assert "is the input" in track(key(0), "--out", "keys.csv", "--force").stderr


@pytest.fixture
def exported(track):
    """The first object is lost in frame 2 and ends at frame 4. The other is seen from frame 10 on."""
    cv2.imwrite("seq/img/3.png", np.zeros_like(square_frames(1)[0]))
    keys = key(0, 0) + "4,0\n" + key(10, '"=a<b>&,c"')

    def export(name):
        assert track(keys, "--out", name).exit_code == 0
        return Path(name)

    return export


def test_cvat(exported):
    root = ElementTree.parse(exported("o.xml")).getroot()
    tracks = root.findall("track")
    labels = [label.findtext("name") for label in root.iter("label")]
    assert [track.get("label") for track in tracks] == labels == ["object", "=a<b>&,c"]
    states = [" ".join(box.get("frame") + "-" * int(box.get("outside")) for box in one) for one in tracks]
    assert states == ["0 1 2- 3 4-", "10 11"]
    assert {box.get("keyframe") for box in root.iter("box")} == {"1"}
    assert [box.findtext("attribute[@name='key']") for box in tracks[1]] == ["true", "false"]
    assert [float(tracks[0][1].get(side)) for side in ("xtl", "ytl", "xbr", "ybr")] == [12, 20, 36, 44]


def test_label_studio(exported):
    (task,) = json.loads(exported("o.json").read_text())
    first, second = (region["value"] for region in task["predictions"][0]["result"])
    assert [(one["frame"], one["enabled"]) for one in first["sequence"]] == [
        (1, True),
        (2, False),
        (4, False),
    ]
    assert [second["sequence"][0][side] for side in ("x", "y", "width", "height")] == [
        23.4375,
        31.25,
        18.75,
        25,
    ]
    assert (second["labels"], second["framesCount"], second["duration"]) == (["=a<b>&,c"], 12, 0.48)


def test_mot_for_cvat_and_names_in_csv(exported):
    with zipfile.ZipFile(exported("o.zip")) as archive:
        assert archive.read("gt/labels.txt") == b"object\n=a<b>&,c\n"
        lines = archive.read("gt/gt.txt").decode().split()
    assert (lines[0], lines[-1], len(lines)) == ("1,1,10,20,24,24,1,1,1", "12,2,32,30,24,24,1,2,1", 5)
    assert list(csv.reader(exported("o.csv").read_text().splitlines()))[-1][2] == "'=a<b>&,c"
    assert read_keys(Path("o.csv"))[1].name == "=a<b>&,c"


def test_a_larger_image_has_its_box_in_its_own_pixels(cli):
    square_folder("frames")
    cv2.imwrite("frames/9.png", cv2.resize(square_frames()[8], None, fx=2, fy=2))
    boxes = found(cli("track", "frames", "--box", BOX))
    assert boxes[8, "1"] == pytest.approx(np.multiply(square_box(8), 2), abs=5)


@pytest.mark.parametrize("name", ["o.xml", "o.txt"])
def test_exported_tracks_serve_as_keys(track, cli, name):
    tracked = found(track(key(1) + "5,1\n" + key(8) + key(2, 2) + "4,2\n", "--out", "-", "--out", name))
    assert found(cli("track", "seq", "--keys", name, "--tracker", "mine.py:Still")) == tracked


def test_cvat_is_tracked_between_its_key_frames(track, cli):
    def box(frame, flags, x=None):
        left, top, w, h = square_box(frame)
        return (
            f'<box frame="{frame}" {flags} xtl="{x or left}" ytl="{top}" xbr="{left + w}" ybr="{top + h}"/>'
        )

    boxes = box(1, 'keyframe="1"') + box(2, 'keyframe="0"', x=1) + box(6, 'keyframe="1" outside="1"')
    Path("job.xml").write_text(f'<annotations><track id="0" label="car">{boxes}</track></annotations>')
    assert found(cli("track", "seq", "--keys", "job.xml", "--tracker", "mine.py:Finder")) == truth(
        range(1, 6), "0"
    )
    assert read_keys(Path("job.xml"))[0].label == "car"


def test_written_keys_are_read_back_exactly():
    names = [0, 7, "=sum(1)", 'a "b", c; d', "#1", "-", "1,5", "(x)", "图 1", "nan", "it's", "x;", "1 2 3"]
    box = Box(0.1 + 0.2, -1e-7, 1.234, 1e4)
    objects = [TrackedObject(name, {3: box, 9: None}, label=f"{name}") for name in names]
    for some in (objects, *([tracked] for tracked in objects), []):
        write_keys(Path("keys.csv"), some)
        assert read_keys(Path("keys.csv")) == some
