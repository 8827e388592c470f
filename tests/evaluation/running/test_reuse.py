"""A stored run is reused only on evidence that it would come out the same."""

import json
import os
import shutil
import time
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pytest
from clips import PLUGINS, write_clip
from stored_runs import means

from parttrack_cli import load_results, read_frames
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.evaluation import protocols
from parttrack_cli.evaluation.running.dependencies import RUNNER_REVISION
from parttrack_cli.files import digest

OUT = Path("parttrack-out")

MOVER = """
import glob, importlib, os, subprocess, tempfile, time
import cv2

class Mover:
    load = cv2.imread

    def __init__(self, weights=None, log=None):
        self.step = 2
        {load}
    def init(self, frame, box):
        self.box, self.length = list(box), 0
        os.write(os.open("starts", os.O_WRONLY | os.O_APPEND | os.O_CREAT), b"x")
        {start}
    def update(self, frame):
        self.length += 1
        {update}
        self.box[0] += self.step
        return self.box
"""


@pytest.fixture(autouse=True)
def clips(isolated):
    write_clip(Path("clips/short"), count=3)
    write_clip(Path("clips/long"), count=6, seed=1)


def save(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def mover(load="", start="", update=""):
    save("mine.py", MOVER.format(load=load, start=start, update=update))


@pytest.fixture
def evaluate(cli):
    """Gives what the command says on standard error."""

    def call(*extra, tracker="mine.py:Mover", suite="clips"):
        return cli("eval", "--suite", suite, "--no-report", "--jobs", 1, "--tracker", tracker, *extra).stderr

    return call


@contextmanager
def edited(name, content=b"A = 2"):
    """With the old size and time where that can be, as after `cp -p`."""
    path = Path(name)
    before = path.read_bytes(), path.stat()
    path.write_bytes(content)
    os.utime(path, ns=(before[1].st_atime_ns, before[1].st_mtime_ns))
    yield
    path.write_bytes(before[0])


def test_a_change_to_any_file_that_it_read_is_a_new_version_and_undoing_it_tracks_only_the_replay(evaluate):
    for name in ("early.py", "late.py", "options.yaml", "w.bin", "log.txt", "unused.py"):
        save(name, "A = 1")
    mover(
        load="import early; open('options.yaml').read(); self.log = log",
        update="self.length > 4 and importlib.import_module('late'); print(1, file=open(self.log, 'a'))",
    )
    tracker = "mine.py:Mover[log=log.txt,weights=w.bin]"
    assert evaluate(tracker=tracker) == "2 tracked, 0 reused, 0 failed\n"
    for name in ("early.py", "late.py", "options.yaml", "w.bin"):
        with edited(name):
            said = evaluate(tracker=tracker).splitlines()
        assert said[0].startswith("Mover[log=log.txt,weights=w.bin] is a new version: since Mover")
        assert f"{name} changed" in said[0] and said[1] == "2 tracked, 0 reused, 0 failed"
    save("starts", "")
    with edited("late.py", b"A = (1)  # a comment"), edited("log.txt"), edited("unused.py"):
        assert evaluate(tracker=tracker).endswith("]@1 again.\n0 tracked, 2 reused, 0 failed\n")
    assert Path("starts").read_text() == "x"


def test_stale_bytecode_is_not_run(evaluate, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    save("core.py", "A = 0")
    mover(load="import core; self.step = core.A")
    evaluate()
    assert list(Path("__pycache__").glob("core*"))
    with edited("core.py"):
        evaluate()
    assert means()["clips"]["Mover"] == 1


def test_another_release_of_a_package_is_a_new_version(evaluate, monkeypatch):
    def install(version):
        shutil.rmtree("site-packages", ignore_errors=True)
        save("site-packages/library.py", "")
        save(f"site-packages/lib-{version}.dist-info/METADATA", f"Name: lib\nVersion: {version}")
        save(f"site-packages/lib-{version}.dist-info/top_level.txt", "library")

    monkeypatch.setenv("PYTHONPATH", str(Path("site-packages").absolute()), prepend=os.pathsep)
    mover(load="import library")
    install(1)
    assert ("2 tracked" in evaluate(), "2 reused" in evaluate()) == (True, True)
    install(2)
    assert "package lib changed" in evaluate()


def test_the_replay_sees_weights_that_compiled_code_reads(evaluate):
    def train(step):
        cv2.imwrite("weights.png", np.full((1, 1), step, np.uint8))

    mover(load="self.step = int(self.load('weights.png')[0, 0, 0])")
    train(2)
    evaluate()
    train(5)
    said = evaluate()
    assert "its boxes on short differ" in said and "2 tracked" in said
    assert "2 reused" in evaluate()
    train(2)
    assert "2 reused" in evaluate()
    assert means()["clips"].keys() == {"Mover", "Mover@2"} and means()["clips"]["Mover"] == 1


def test_a_version_holds_across_benchmarks_and_a_move_only_while_its_replay_does(evaluate, monkeypatch):
    mover(load="self.step = int(os.environ['STEP'])")
    for seed, name in enumerate(("second", "third"), 2):
        write_clip(Path(name, "clip"), count=4, seed=seed)
    monkeypatch.setenv("STEP", "2")
    evaluate()
    entries = list(Path().iterdir())
    Path("moved").mkdir()
    for entry in entries:
        entry.rename("moved" / entry)
    monkeypatch.chdir("moved")
    assert evaluate(suite="second") == "1 tracked, 0 reused, 0 failed\n"
    assert "2 reused" in evaluate()
    monkeypatch.setenv("STEP", "3")
    evaluate(suite="third")
    assert {title: list(own) for title, own in means().items()} == {
        "clips": ["Mover@1"],
        "second": ["Mover@1"],
        "third": ["Mover"],
    }


@pytest.mark.parametrize(
    "load",
    [
        "os.environ.get('SLURM_JOB_ID'); subprocess.run(['true'])",
        "time.sleep(0.02); subprocess.run('date +%N > built.so', shell=True); open('built.so').read()",
        "open('cache').read() if os.path.exists('cache') else open('cache', 'w').write('1')",
        "folder = tempfile.mkdtemp(dir='.'); open(f'{folder}/a', 'w').close(); open(f'{folder}/a').read()",
        "old = open('count').read(); open('count', 'w').write(old + '.')",
    ],
)
def test_what_a_tracker_makes_for_itself_does_not_keep_it_from_resuming(evaluate, load, monkeypatch):
    save("count", "")
    mover(load=load)
    assert evaluate() == "2 tracked, 0 reused, 0 failed\n"
    monkeypatch.setenv("SLURM_JOB_ID", "2")
    assert evaluate() == "0 tracked, 2 reused, 0 failed\n"


def test_a_tracker_that_never_repeats_resumes_only_with_reuse(evaluate):
    mover(start="self.step = os.urandom(1)[0] + os.urandom(1)[0] / 256")
    evaluate("--seq", "short")
    assert evaluate("--reuse") == "1 tracked, 1 reused, 0 failed\n"
    assert "is a new version" in evaluate()
    assert load_results().groupby("tracker").size().to_dict() == {"Mover": 2, "Mover@1": 2}
    assert evaluate(tracker="Mover@1") == "0 tracked, 2 reused, 0 failed\n"


def test_force_tracks_again_and_makes_a_new_version_only_of_other_boxes(evaluate, monkeypatch):
    mover(update="self.step = 9 if self.length > 4 and 'LATE' in os.environ else 2")
    evaluate()
    assert evaluate("--force") == "2 tracked, 0 reused, 0 failed\n"
    monkeypatch.setenv("LATE", "1")
    assert "2 reused" in evaluate()
    assert "its boxes on long differ" in evaluate("--force")
    assert list(means()["clips"]) == ["Mover@1", "Mover"]


def test_an_edit_between_two_runs_ends_the_trackers_runs(evaluate):
    save("step.txt", "2")
    mover(start="self.step = int(open('step.txt').read()); os.system('printf 7 > step.txt')")
    assert "step.txt changed while it ran" in evaluate()
    assert (means(), len(load_results())) == ({"clips": {}}, 1)


@pytest.mark.parametrize(
    "fault", [{"load": "1 / 0"}, {"update": "1 / 0"}, {"update": "1 / (4 - self.length)"}]
)
def test_a_failed_edit_prints_no_figure_and_leaves_the_table(cli, evaluate, fault):
    mover()
    evaluate()
    mover(**fault)
    result = cli("eval", "--suite", "clips", "--tracker", "mine.py:Mover", "--no-report", "--json")
    assert (result.exit_code, json.loads(result.stdout), means()) == (1, [], {"clips": {"Mover": 1}})


def test_a_replay_that_crashes_proves_nothing(evaluate, monkeypatch):
    mover(update="assert 'CRASH' not in os.environ")
    evaluate()
    monkeypatch.setenv("CRASH", "1")
    said = evaluate()
    assert "0 tracked, 0 reused, 1 failed" in said and "--force" in said
    assert means() == {"clips": {"Mover": 1}}


def test_the_frames_the_truth_and_the_seed_count_and_a_damaged_run_is_made_again(evaluate):
    evaluate(tracker="frag")
    (stored,) = OUT.glob("runs/frag/**/short*.json")
    changes = {
        "clips/short/3.png": Path("clips/short/2.png").read_bytes(),
        "clips/short/boxes.txt": Path("clips/short/boxes.txt").read_bytes().replace(b"12,", b"13,"),
        stored: stored.read_bytes()[:100],
    }
    for name, content in changes.items():
        with edited(name, content):
            assert "1 tracked, 1 reused" in evaluate(tracker="frag")
    assert "2 tracked" in evaluate("--seed", 1, tracker="frag")
    Path("clips/long").rename("clips/renamed")
    assert "0 tracked, 2 reused" in evaluate(tracker="frag")
    assert set(load_results().tracker) == {"frag"}


def test_a_resume_of_our_own_tracker_opens_no_frame(evaluate, monkeypatch):
    time.sleep(0.03)  # a file's times cannot vouch for it in the tick in which it was written
    evaluate(tracker="frag")
    opened, real = [], open
    for name in ("builtins.open", "io.open"):
        monkeypatch.setattr(name, lambda file, *a, **k: opened.append(str(file)) or real(file, *a, **k))
    assert "0 tracked, 2 reused" in evaluate(tracker="frag")
    assert opened
    assert not [name for name in opened if name.endswith(".png")]


def test_settings_arrive_as_typed_and_never_share_a_run(evaluate):
    save("mine.py", PLUGINS.replace("self.pause = pause", "self.pause = 0; print(repr(pause))"))
    evaluate("--sweep", "pause=inf,'inf'", tracker="mine.py:Still")
    assert {path.read_text() for path in OUT.glob("runs/**/*.log")} == {"inf\n", "'inf'\n"}
    assert "2 reused" in evaluate(tracker="mine.py:Still[pause=inf]")


def test_other_pixels_or_starts_need_a_new_revision_of_the_runner():
    """If this fails, stored runs would no longer repeat: raise RUNNER_REVISION, and renew the hash here."""
    ramp = np.arange(12 * 16 * 3).reshape(12, 16, 3)
    pictures = {
        "colour": np.uint8(ramp),
        "deep": np.uint16(ramp[..., 0] * 40),
        "alpha": np.uint8(np.dstack([ramp, ramp[..., 0]])),
    }
    seen = []
    for name, picture in pictures.items():
        Path(name).mkdir()
        cv2.imwrite(f"{name}/1.png", picture)
        seen += [frame.tobytes() for frame in read_frames(name)]
    truth = Annotation(
        "", "", np.add([10.0, 10, 30, 20], np.arange(120)[:, None]), 1, "otb", frame_size=(200, 200)
    )
    starts = [start for kind in ("tre", "sre", "anchors") for start in protocols.starts(kind, truth)]
    seen += [repr((start.row, start.box.tolist(), start.backward)).encode() for start in starts]
    assert (RUNNER_REVISION, digest(*seen, repr(protocols.shifts(9)).encode())) == (1, "461e01eb06600293")
