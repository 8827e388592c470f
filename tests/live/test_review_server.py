import io
import os
import signal
import socket
import subprocess
import threading
import zipfile
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import pytest
import urllib3
from clips import PARTTRACK, PLUGINS, wait_for
from review_server import Server, serving, write_frames
from square_clips import ffmpeg

from parttrack_cli.errors import InputError
from parttrack_cli.live.formats import FORMATS
from parttrack_cli.live.page.pictures import Pictures
from parttrack_cli.media.encoder import video_writer
from parttrack_cli.media.source import open_source

KEYS = Path("clip.keys.csv")
COUNTING = """
class Counting(Still):
    def update(self, frame):
        with open("updates", "a") as file:
            file.write(".")
        return self.box
"""


def box(frame):
    return [10 + 2 * frame, 30, 48, 48]


@pytest.fixture
def clip():
    Path("plugins.py").write_text(PLUGINS + COUNTING)
    return write_frames()


def test_the_guards(clip):
    with serving(clip) as server:
        for path in ("/", "/frames/0", "/static/page.css", f"/{server.token[:-1]}/", f"/{server.token}x/"):
            assert urllib3.request("GET", server.origin + path).status == 403
        for host in ("example.org", "localhost.example.org", "127.0.0.1.example.org:80"):
            assert [server.get(path, Host=host).status for path in ("", "frames/0")] == [400, 400]
        for origin in ("http://example.org", "null", "http://127.0.0.1:1"):
            assert server.post("finish", {"Origin": origin}).status == 403
            assert server.get("frames/0", Origin=origin).status == 403
        for path in ("static/..%2fserver.py", "export/..%2f..%2fplugins.py", "export/csv", "frames/-1"):
            assert server.get(path).status == 404
        tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
        assert server.post("undo", tunnel, version=server.view()["version"]).status == 200
        page = server.get("")
        assert page.headers["Referrer-Policy"] == "no-referrer"
        assert page.headers["Content-Security-Policy"].startswith("default-src 'self';")
        if (sockets := Path("/proc/net/tcp")).exists():
            port = f":{int(server.origin.rsplit(':')[-1]):04X}"
            rows = [line.split() for line in sockets.read_text().splitlines()]
            assert [row[1] for row in rows if row[1].endswith(port) and row[3] == "0A"] == [f"0100007F{port}"]

        server.process.send_signal(signal.SIGINT)
        assert server.process.stderr.read() == f"Keys are saved in {KEYS.resolve()}\n"
        assert server.process.wait() == 0


def test_track_without_a_box_opens_the_page_by_an_address_that_works_once(clip, cli, monkeypatch):
    Path("browser").write_text('#!/bin/sh\necho noise; echo "$1" > draft; mv draft opened')
    Path("browser").chmod(0o755)
    monkeypatch.setenv("BROWSER", str(Path("browser").resolve()))
    screen, terminal = os.openpty()
    command = [*PARTTRACK, "track", clip, "--start", "5"]
    with ExitStack() as stack:
        process = stack.enter_context(
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, text=True)
        )
        stack.callback(process.kill)
        os.close(terminal)
        server = Server(process, stack.enter_context(os.fdopen(screen)))
        wait_for(Path("opened").exists)
        opened = Path("opened").read_text().strip()
        assert server.token not in opened
        first, second = (urllib3.request("GET", opened, redirect=False) for _ in range(2))
        assert (first.headers["Location"], second.status) == (f"/{server.token}/#5", 403)
        server.save({"1": {5: box(5)}})
        server.post("finish")
        assert server.process.stdout.read() == cli("track", clip, "--keys", KEYS, "--start", 5).stdout != ""


def test_every_format_is_what_track_writes(clip, cli):
    def members(content):
        if not zipfile.is_zipfile(io.BytesIO(content)):
            return content
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    with serving(clip, "--backwards") as server:
        server.save({"7": {3: box(3)}})
        server.save({"7": {3: box(3), 12: box(11), 20: None, 24: box(24)}, "=a, b": {5: box(5), 6: box(6)}})
        server.save({"7": {3: box(3), 14: box(15), 20: None, 24: box(24)}, "=a, b": {5: box(5), 6: box(6)}})
        for kind, writer in FORMATS.items():
            out, every = (Path(f"{kind}.zip"), 4) if writer.members else (Path(kind + writer.suffix), 1)
            cli(
                "track", clip, "--keys", KEYS, "--backwards", "--format", kind, "--out", out, "--every", every
            )
            assert members(server.export(kind, every=4)) == members(out.read_bytes()), kind


def test_an_edit_tracks_only_what_it_affects(clip):
    def updates(keys_by_name):
        Path("updates").write_text("")
        assert server.save(keys_by_name).status == 200
        server.settled()
        return len(Path("updates").read_text())

    with serving(clip, "--tracker", "plugins.py:Counting") as server:
        assert updates({"1": {0: box(0)}}) == 29
        assert updates({"1": {0: box(0), 10: box(10)}}) == 10 + 19  # back to frame 0, and on to the end
        assert updates({"man": {0: box(0), 10: box(10), 20: None}}) == 0
        assert updates({"man": {0: box(1), 10: box(10), 20: None}}) == 10


def test_edits_during_the_tracking_of_a_video_give_tracks_boxes(need, clip, cli):
    video = ffmpeg(need, f"-i {clip}/%d.png -pix_fmt yuv420p -g 6 clip.mp4")
    rng = np.random.default_rng(0)
    with serving(video, "--keys", KEYS) as server:
        for _ in range(15):
            frames = rng.choice(30, 3, replace=False).tolist()
            server.save({"1": {0: box(0)} | {frame: box(frame) for frame in frames}, "2": {9: box(8)}})
            assert server.get(f"frames/{frames[0]}").status == 200
            if rng.random() < 0.5:
                server.post("undo", version=server.view()["version"])
        assert server.export("csv").decode() == cli("track", video, "--keys", KEYS).stdout


def test_nothing_of_the_users_is_lost(clip):
    original = "# by the window\n0;cat;10;30;48;48\n"
    KEYS.write_text(original)
    with serving(clip, "--tracker", "plugins.py:Still") as server:
        seen = server.settled()
        assert [tracked["name"] for tracked in seen["objects"]] == ["cat"]
        for bad in ({"": {0: box(0)}}, {"1": {30: box(0)}}, {"1": {0: [900, 0, 9, 9]}}, {"1": {-1: box(0)}}):
            assert server.save(bad).status == 400
        assert b"another object has that name" in server.save({"1": {0: box(0)}, "01": {1: box(0)}}).data
        assert KEYS.read_text() == original

        server.save({"dog": {0: box(0)}})
        assert b"another tab" in server.post("keys", version=seen["version"], objects=[]).data
        KEYS.write_text("0,dog,oops")
        assert b"line 1" in server.post("keys", version="", objects=[]).data
        KEYS.write_text("frame,object,x,y,w,h,label\n0,fox,1,2,30,40,\n")
        server.save({})
        for action, names in (("undo", ["fox"]), ("undo", ["cat"]), ("undo", ["cat"]), ("redo", ["fox"])):
            server.post(action, version=server.view()["version"])
            assert [tracked["name"] for tracked in server.view()["objects"]] == names
    assert [path.read_text() for path in Path().glob("clip.keys.before-*.csv")] == [original]


def test_another_programs_file_is_only_read(clip, cli):
    cli("track", clip, "--box", "10,30,48,48", "--end", 9, "--out", "cvat.xml")
    original = Path("cvat.xml").read_bytes()
    with serving(clip, "--keys", "cvat.xml") as server:
        assert server.settled()["objects"][0]["keys"]["0"] == box(0)
        server.save({"1": {2: box(2)}})
    assert Path("cvat.xml").read_bytes() == original
    assert "2,1,14,30,48,48" in Path("cvat.xml.keys.csv").read_text()
    assert "pass that as --keys" in cli("review", clip, "--keys", "cvat.xml").stderr


def test_a_trackers_failure_is_one_line(clip):
    words = "no such layer"
    with serving(clip, "--tracker", "plugins.py:Raises") as server:
        server.save({"1": {0: box(0)}})
        assert words in (failure := server.settled()["failure"]) and "\n" not in failure
        assert words in server.post("export/csv").data.decode()
        server.save({"1": {0: box(0), 1: None}})
        assert len(server.export("csv").splitlines()) == 2


def test_bad_arguments_are_refused_at_once(clip, cli):
    Path("late.csv").write_text("30,1,10,30,48,48")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, words in (
            (["--port", taken.getsockname()[1]], "in use"),
            (["--set", "nonsense=1"], "nonsense"),
            (["--keys", "late.csv"], "past the last frame"),
        ):
            result = cli("review", clip, "--no-browser", *arguments)
            assert (result.exit_code, words in result.stderr) == (2, True), result.stderr


def test_pictures_have_tracks_numbers_in_any_order():
    with video_writer(Path("ramp.mp4"), 25) as write:
        for number in range(60):
            write(np.full((600, 900, 3), 4 * number, np.uint8))  # large enough to be converted late
    pictures = Pictures(open_source("ramp.mp4"), pixels=10**8)  # as if they were too large to keep many
    order = [*range(59, -1, -1), *range(60), *np.random.default_rng(0).integers(0, 60, 15).tolist()]
    for before, number in pairwise([0, *order]):
        jpeg = pictures.jpeg(number, going_back=number < before)
        assert round(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE).mean() / 4) == number
    with pytest.raises(InputError, match="no frame 60"):
        pictures.jpeg(60)


def test_steps_find_their_pictures_prepared_also_after_a_turn(monkeypatch):
    with video_writer(Path("ramp.mp4"), 25) as write:
        for number in range(90):
            write(np.full((48, 64, 3), 2 * number, np.uint8))
    source, seeks = open_source("ramp.mp4"), []
    read = type(source).read

    def noting_seeks(self, *span):
        seeks.append(threading.current_thread())
        return read(self, *span)

    pictures = Pictures(source, pixels=10**7)  # as if only 17 could be kept
    pictures.jpeg(70)
    monkeypatch.setattr(type(source), "read", noting_seeks)
    for before, number in pairwise([*range(70, 20, -1), *range(20, 89)]):
        pictures.jpeg(number, going_back=number < before)
        pictures.wait()
    assert seeks
    assert threading.current_thread() not in seeks


def test_a_damaged_frame_hides_no_other(clip):
    Path(clip, "9.png").write_bytes(b"broken")
    pictures = Pictures(open_source(clip), pixels=1)
    with pytest.raises(InputError, match=r"9\.png"):
        pictures.jpeg(9)
    assert all(pictures.jpeg(number) for number in (10, 8, 11))
