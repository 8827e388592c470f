import os
import shlex
import subprocess
import sys
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from clips import write_clip
from square_clips import BOX, FINDER, PARTTRACK, square_box, square_folder, square_frames, track_all

from parttrack_cli import InputError, create
from parttrack_cli.errors import RunError
from parttrack_cli.media.source import read_frames

PROGRAM = """
import os, sys, time, trax

kind, form, fault = sys.argv[1:]
open("pid", "w").write(str(os.getpid()))
print("chatter", flush=True)
if fault == "import":
    import absent_library
server = trax.Server([kind], [form])
while (request := server.wait()).type != "quit":
    image = request.image["color"]
    if request.type == "initialize":
        open("given", "w").write(f"{request.objects[0][0].type} {request.properties.dict()}")
    elif fault == "dies":
        sys.exit("out of weights")
    elif fault == "interrupts":
        time.sleep(0.2)
        os.kill(os.getppid(), 2)
        time.sleep(60)
    if form == "memory":
        frame = image.array()[..., ::-1]
    elif form == "buffer":
        frame = cv2.imdecode(np.frombuffer(image.buffer(), np.uint8), cv2.IMREAD_COLOR)
    else:
        frame = cv2.imread(image.path())
    x, y, w, h = find(frame)
    if kind == "polygon":
        region = trax.Polygon.create([(x, y + 5), (x + w - 5, y), (x + w, y + h - 5), (x + 5, y + h)])
    elif kind == "mask":
        region = trax.Mask.create(np.pad(np.ones((h, w), np.uint8), 1), x - 1, y - 1)
    else:
        region = trax.Rectangle.create(x, y, w, h)
    server.status([(region, {"confidence": 0.25})])
if fault == "lingers":
    time.sleep(60)
"""

# The toolkit's command line always looks for a newer release, and has no switch for that.
OFFLINE_VOT = "from vot.utilities import cli; cli.check_updates = lambda: (False, None); cli.main()"


@pytest.fixture(autouse=True)
def library(need):
    need(find_spec("trax"), "vot-trax")


def named(kind="rectangle", form="path", fault="none"):
    Path("my program.py").write_text(FINDER + PROGRAM)
    return "trax:" + shlex.join([sys.executable, "my program.py", kind, form, fault])


def program(*arguments, fault="none", **settings):
    return closing(create(named(*arguments, fault=fault), **settings))


def served(*arguments):
    return closing(create("trax:" + shlex.join([*PARTTRACK, "trax", *arguments])))


def assert_ended():
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("pid").read_text()), 0)


@pytest.mark.parametrize(("kind", "form"), [("rectangle", "path"), ("polygon", "memory"), ("mask", "buffer")])
def test_runs_a_program(kind, form):
    with program(kind, form, rate=0.5) as tracker:
        estimates = track_all(tracker, square_frames(5))
    assert [estimate.box for estimate in estimates] == [square_box(index) for index in range(1, 5)]
    assert {estimate.confidence for estimate in estimates} == {0.25}
    assert Path("given").read_text() == f"{kind} {{'rate': '0.5'}}"
    assert_ended()


def test_empty_region_is_a_loss():
    frame = square_frames(1)[0]
    with program() as tracker:
        estimate = track_all(tracker, [frame, np.zeros_like(frame)])[0]
    assert (estimate.box, estimate.lost) == (square_box(0), True)


@pytest.mark.parametrize(("fault", "words"), [("import", "absent_library"), ("dies", "out of weights")])
def test_last_words_are_in_the_error(fault, words):
    with program(fault=fault) as tracker, pytest.raises(RunError, match=f"ended with status 1: .*{words}"):
        track_all(tracker, square_frames(2))
    assert_ended()


def test_program_that_ignores_quit_is_killed(monkeypatch):
    monkeypatch.setattr("parttrack_cli.trackers.adapters.trax.GRACE", 0.1)
    with program(fault="lingers") as tracker:
        track_all(tracker, square_frames(2))
    assert_ended()


def test_interrupt_ends_the_program_quietly():
    square_folder("frames")
    result = subprocess.run(
        [*PARTTRACK, "track", "frames", "--box", BOX, "--tracker", named(fault="interrupts")],
        capture_output=True,
        text=True,
        timeout=30,
    )
    assert (result.returncode, result.stdout.count("\n"), result.stderr.count("\n")) == (130, 2, 1)
    assert_ended()


def test_a_program_is_tracked_again_unless_reuse_is_asked_for(cli):
    write_clip(Path("clip"), count=2)
    command = ("eval", "--seq", "clip", "--tracker", named() + "[rate=2]", "--no-report")
    said = [cli(*command, *extra).stderr for extra in ((), (), ["--reuse"])]
    assert said == ["1 tracked, 0 reused, 0 failed\n"] * 2 + ["0 tracked, 1 reused, 0 failed\n"]
    assert Path("given").read_text() == "rectangle {'rate': '2'}"


@pytest.mark.parametrize("command", ["", "'open", "absent-program"])
def test_bad_commands(command):
    with pytest.raises(InputError, match="trax:"):
        create(f"trax:{command}")


def test_without_the_library(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "trax", None)
    with pytest.raises(InputError, match="pip install vot-trax"):
        create("trax:true")
    result = cli("trax")
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert "vot-trax" in result.stderr


def test_our_server_gives_the_same_estimates():
    frames = square_frames(8) + [np.zeros((96, 128), np.uint8)] * 6
    expected = track_all(create("plus"), frames)
    with served() as tracker:
        for ours, theirs in zip(expected, track_all(tracker, frames), strict=True):
            assert theirs.box == pytest.approx(ours.box, abs=1e-4)  # TraX has four decimals
            assert (theirs.confidence, theirs.lost) == (ours.confidence, ours.lost)
    assert expected[-1].lost


def test_our_server_gives_its_reason():
    with served("--tracker", "cv-mil") as tracker, pytest.raises(RunError, match="needs 5 px"):
        tracker.init(square_frames(1)[0], (5, 5, 2, 2))


def test_vot_toolkit_runs_plus(need):
    need(os.environ.get("PARTTRACK_VOT"), "the VOT toolkit's program in PARTTRACK_VOT")
    python = Path(os.environ["PARTTRACK_VOT"]).with_name("python")
    for name in ("square", "turned"):
        folder = square_folder(f"sequences/{name}/color", pattern="{:08d}.jpg")
        row = "10,20,24,24\n" if name == "square" else "10,25,29,20,34,39,15,44\n"
        (folder.parent / "groundtruth.txt").write_text(row * 12)
        (folder.parent / "sequence").write_text("channels.color=color/%08d.jpg\n")
    Path("sequences/list.txt").write_text("square\nturned\n")
    Path("config.yaml").write_text("registry: [trackers.ini]\nstack: stack.yaml\n")
    Path("stack.yaml").write_text(
        "title: local\nexperiments:\n  once: {type: unsupervised, repetitions: 1}\n"
    )
    Path("trackers.ini").write_text(f"[plus]\nprotocol = trax\ncommand = {shlex.join(PARTTRACK)} trax\n")
    environment = os.environ | {"VOT_RESULTS_BINARY": "false"}
    subprocess.run([python, "-c", OFFLINE_VOT, "evaluate", "plus"], env=environment, check=True, timeout=300)

    frames = list(read_frames(folder))
    expected = [estimate.box for estimate in track_all(create("plus"), frames)]
    for name in ("square", "turned"):  # the polygon's upright box is the square
        stored = np.loadtxt(f"results/plus/once/{name}/{name}_001.txt", delimiter=",", skiprows=1)
        assert stored == pytest.approx(np.array(expected), abs=1e-3)
