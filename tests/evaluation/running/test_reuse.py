"""A stored run is reused only if it would come out the same."""

import json
import os
import time
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pytest
from clips import PLUGINS, write_clip

from parttrack_cli import InputError, load_boxes
from parttrack_cli.datasets.catalog import DataRoot, find_sequence
from parttrack_cli.evaluation.running.jobs import Conditions
from parttrack_cli.evaluation.running.plan import Plan, tracker_specs
from parttrack_cli.evaluation.running.runner import Runner
from parttrack_cli.evaluation.sections.outlines import stored_sections
from parttrack_cli.evaluation.store import Store

OUT = Path("parttrack-out")

READER = """
import importlib, os
from pathlib import Path
import cv2, library
from mine import Still
try:
    import optional
except ImportError:
    pass
try:
    import installable
except ImportError:
    pass

class Reader(Still):
    def __init__(self, weights, models, log):
        super().__init__()
        self.log = log
        self.options = open("options" + os.extsep + "yaml").read()
        os.makedirs("checkpoints", exist_ok=True)
        self.latest = sorted(os.listdir("checkpoints"))[-1]
        self.special = os.path.exists("special.cfg"), os.environ.get("MODEL_SIZE")
        self.paths = "named.yml", os.path.join("deep", "joined.bin"), str(Path("deep") / "built.bin")
        cv2.FileStorage(f"{self.latest[0]}.yml", cv2.FILE_STORAGE_READ)
        library.configure()
        self.found = os.path.exists("deep/FAST"), os.path.realpath("latest")
        os.path.isdir("pictures") or os.mkdir("pictures")
    def update(self, frame):
        importlib.import_module("la" + "te".lower())
        cv2.imread("template" + os.extsep + "png")
        print("a frame", file=open(self.log, "a"))
        return self.box
"""


@pytest.fixture(autouse=True)
def clip(isolated):
    Path("mine.py").write_text(PLUGINS)
    write_clip(Path("clip"), count=4)


def save(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def evaluate(cli, tracker, *extra):
    return cli("eval", "--seq", "./clip", "--no-report", "--tracker", tracker, *extra)


def is_reused(tracker, threads=1, seed=0):
    store, plan = Store(OUT), Plan([find_sequence("./clip", DataRoot())], seed=seed)
    plan.add(*tracker_specs([tracker], {}, {}, store))
    return not Runner(store, Conditions(60, threads, (), OUT)).pending(plan.jobs)


@contextmanager
def edited(name, content=b"A = 2"):
    """With the old size and time where that can be, as after `cp -p`."""
    path = Path(name)
    before = (path.read_bytes(), path.stat()) if path.exists() else None
    path.write_bytes(content)
    if before:
        os.utime(path, ns=(before[1].st_atime_ns, before[1].st_mtime_ns))
    yield
    path.write_bytes(before[0]) if before else path.unlink()


def test_all_that_a_tracker_reads_counts_and_nothing_else(cli, monkeypatch):
    read = ["late.py", "options.yaml", "w.bin", "models/a/b.bin", "site-packages/library.py"]
    read += ["named.yml", "deep/joined.bin", "deep/built.bin"]  # as if compiled code opened them
    for name in [*read, "checkpoints/1.pth", "log.txt"]:
        save(name, "A = 1")
    save("site-packages/library.py", "import os\ndef configure(): dict(os.environ), os.getenv('MODEL_HOME')")
    save("1.yml", "%YAML:1.0\na: 1")
    Path("latest").symlink_to("models")
    monkeypatch.setenv("TERMINAL", "1")
    monkeypatch.syspath_prepend(Path("site-packages").absolute())
    save("reader.py", READER)
    cv2.imwrite("template.png", np.zeros((2, 2), np.uint8))
    monkeypatch.setenv("PYTHONPATH", str(Path("site-packages").absolute()))
    tracker = "reader.py:Reader[weights=w.bin,models=models,log=log.txt]"
    assert evaluate(cli, tracker).stderr == "1 tracked, 0 reused, 0 failed\n"
    appearing = ["optional.py", "special.cfg", "checkpoints/2.pth", "models/c.bin"]
    appearing += ["library.py", "site-packages/installable.py", "deep/FAST"]
    for name in [*read, *appearing, "reader.py", "mine.py", "template.png", "1.yml"]:
        assert is_reused(tracker), name
        with edited(name):
            assert not is_reused(tracker), name
    monkeypatch.setenv("TERMINAL", "2")
    with edited("late.py", b"A = (1)  # a comment"), edited("log.txt"), edited("unused.py"):
        assert is_reused(tracker)
    assert not is_reused(tracker, threads=2)
    for variable in ("MODEL_SIZE", "MODEL_HOME"):
        with monkeypatch.context() as changed:
            changed.setenv(variable, "large")
            assert not is_reused(tracker)
    Path("latest").unlink()
    Path("latest").symlink_to("deep")
    assert not is_reused(tracker)


def test_a_listing_of_the_folder_that_holds_the_output_counts(cli):
    save("mine.py", PLUGINS.replace("time.sleep(self.pause)", "list(Path().rglob('*.pth'))"))
    evaluate(cli, "mine.py:Still")
    assert is_reused("mine.py:Still")
    with edited("new.pth"):
        assert not is_reused("mine.py:Still")


def test_the_frames_the_truth_and_the_seed_count(cli):
    evaluate(cli, "frag")
    (stored,) = OUT.glob("runs/frag/**/*.json")
    changes = {
        "clip/3.png": Path("clip/2.png").read_bytes(),
        "clip/boxes.txt": Path("clip/boxes.txt").read_bytes().replace(b"12,", b"13,"),
        stored: stored.read_bytes()[:100],
    }
    for name, content in changes.items():
        assert is_reused("frag")
        with edited(name, content):
            assert not is_reused("frag")
    assert not is_reused("frag", seed=1)
    assert not is_reused("frag[search_radius=3]")
    assert "1 tracked" in evaluate(cli, "frag", "--force").stderr


def test_a_resume_opens_no_frame(cli, monkeypatch):
    time.sleep(0.03)  # a file's times cannot vouch for it in the tick in which it was written
    evaluate(cli, "frag")
    opened, real = [], open
    for name in ("builtins.open", "io.open"):
        monkeypatch.setattr(name, lambda file, *a, **k: opened.append(str(file)) or real(file, *a, **k))
    assert "0 tracked, 1 reused" in evaluate(cli, "frag").stderr
    assert opened
    assert not [name for name in opened if name.endswith(".png")]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("os.system('true')", "starts another program"),
        ("Path('n').write_text(Path('n').read_text() + '.')", "changes a file that it reads"),
    ],
)
def test_what_cannot_be_known_is_tracked_again(cli, line, reason):
    save("n", "")
    save("mine.py", PLUGINS.replace("time.sleep(self.pause)", line))
    result = evaluate(cli, "mine.py:Still", "--json")
    assert reason in result.stderr
    assert len(json.loads(result.stdout)) == 1
    assert not is_reused("mine.py:Still")


def test_runs_that_may_differ_unseen_share_no_mean_across_commands(cli):
    write_clip(Path("two/a"), count=3)
    write_clip(Path("two/b"), count=3)
    save("mine.py", PLUGINS.replace("time.sleep(self.pause)", "os.system('true')"))
    for selection, complete in ((["--suite", "two"], ["Still"]), (["--seq", "two/a"], [])):
        cli("eval", *selection, "--tracker", "mine.py:Still", "--no-report", "--jobs", 1)
        assert next(one for one in stored_sections(Store(OUT))[0] if one.title == "two").complete == complete


def test_the_api_gives_no_boxes_of_a_version_that_was_withdrawn(cli):
    evaluate(cli, "mine.py:Still")
    assert len(load_boxes(OUT, "Still", "clip")) == 4
    save("mine.py", PLUGINS.replace("time.sleep(self.pause)", "1 / 0"))
    evaluate(cli, "mine.py:Still")
    with pytest.raises(InputError, match="outdated"):
        load_boxes(OUT, "Still", "clip")


def test_settings_arrive_as_typed_and_never_share_a_run(cli):
    save("mine.py", PLUGINS.replace("self.pause = pause", "self.pause = 0; print(repr(pause))"))
    evaluate(cli, "mine.py:Still", "--sweep", "pause=inf,'inf'")
    assert {path.read_text() for path in OUT.glob("runs/**/*.log")} == {"inf\n", "'inf'\n"}
    assert is_reused("mine.py:Still[pause=inf]")
