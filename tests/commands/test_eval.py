import json
import os
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from clips import PLUGINS, box_files, launch, scene, wait_for, write_clip

from parttrack_cli.datasets.catalog import DataRoot, find_sequence
from parttrack_cli.evaluation.running.plan import Job
from parttrack_cli.evaluation.running.runner import record_of
from parttrack_cli.evaluation.store import Store
from parttrack_cli.geometry import overlap
from parttrack_cli.paper import published
from parttrack_cli.trackers import registry

OUT = Path("parttrack-out")
EVAL = ("eval", "--suite", "clips", "--no-report")


@pytest.fixture(autouse=True)
def clips(isolated):
    Path("mine.py").write_text(PLUGINS)
    for seed, name in enumerate("ab"):
        write_clip(Path("clips") / name, seed=seed)


def trackers(*names):
    return [word for name in names for word in ("--tracker", name)]


def is_running(pid):
    try:
        os.kill(pid, 0)
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except (ProcessLookupError, FileNotFoundError):
        return False


def test_jobs_do_not_change_the_boxes_and_a_second_call_tracks_nothing(cli):
    chosen = trackers("parttrack", "mil", "mine.py:Jitter")
    assert "6 tracked, 0 reused" in cli(*EVAL, *chosen, "--jobs", 1, "--out", "one").stderr
    first = cli(*EVAL, *chosen, "--jobs", 4)
    assert box_files(Path("one")) == box_files(OUT)
    assert len(box_files(OUT)) == 6
    again = cli(*EVAL, *chosen)
    assert "0 tracked, 6 reused" in again.stderr
    assert again.stdout == first.stdout


def test_repeats_are_seeds_or_shifts_and_the_report_follows_the_request(cli):
    chosen = (*EVAL, "--seq", "a", "--json", *trackers("mine.py:Still", "ct"))
    three = json.loads(cli(*chosen, "--repeats", 3).stdout)
    runs = Store(OUT).runs()[0]
    assert sorted(run.passes[0].boxes[0, 0] for run in runs if run.setup.label == "Still") == [9, 10, 11]
    assert sorted(run.seed for run in runs if run.setup.label == "ct") == [0, 1, 2]
    expected = [np.mean([(48 - abs(d - s)) / (48 + abs(d - s)) for d in range(0, 24, 2)]) for s in (0, -1, 1)]
    assert three[0]["overlap"] == pytest.approx(np.mean(expected))
    assert json.loads(cli(*chosen).stdout)[0]["overlap"] == pytest.approx(expected[0])


def test_a_broken_tracker_costs_only_its_own_runs(cli):
    Path("broken.py").write_text("import no_such_package\n")
    names = [f"mine.py:{name}" for name in ("Raises", "Segfaults", "Exits", "Chatty")]
    result = cli(*EVAL, "--seq", "a", *trackers("broken.py:X", *names), "--json")
    assert result.exit_code == 1
    for cause in ("no_such_package", "KeyError: 'no such layer' (mine.py", "Segmentation", "out of licences"):
        assert cause in result.stderr
    assert "Traceback" not in result.stderr
    logs = {path.parts[2]: path for path in OUT.glob("runs/**/*.log")}
    assert f"see {logs['Raises']}" in result.stderr
    assert 'raise KeyError("no such layer")' in logs["Raises"].read_text()
    assert logs["Chatty"].read_text() == "hello\nnoise" * 11
    assert [row["tracker"] for row in json.loads(result.stdout)] == ["Chatty"]


def test_a_hanging_tracker_is_stopped(cli):
    result = cli(*EVAL, "--seq", "a", *trackers("mine.py:Hangs"), "--timeout", 1)
    assert result.exit_code == 1
    assert "stopped after 1 s" in result.stderr
    wait_for(lambda: not is_running(int(Path("hanging.pid").read_text())), 10)  # a kill takes a moment


def test_a_corrupt_frame_never_passes_for_a_run(cli):
    Path("clips/a/7.png").write_bytes(Path("clips/a/7.png").read_bytes()[:300])
    result = cli(*EVAL, *trackers("mine.py:Still"))
    assert result.exit_code == 1
    assert "7.png" in result.stderr
    assert [run.source.annotation.name for run in Store(OUT).runs()[0]] == ["b"]
    assert "Still has no mean, as it has no run on a." in result.stdout


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_killed_and_restarted_it_loses_nothing(cli, how):
    Path("late.py").write_text(
        "import os, re, time\nfrom mine import Jitter\n"
        "class Late(Jitter):\n"
        "    def update(self, frame):\n"
        "        if frame.width == 200 and time.tzname[0] == 'HANG':\n"
        "            print(os.getpid(), file=open('hanging.pid', 'w'), flush=True)\n"
        "            re.match('(a+)+$', 'a' * 60 + 'b')  # holds the interpreter's lock\n"
        "        return super().update(frame)\n"
    )
    write_clip(Path("clips/c"), count=3, size=(120, 200))
    chosen = (*EVAL, *trackers("late.py:Late"), "--jobs", 1)
    process = launch(*chosen, TZ="HANG0")
    wait_for(lambda: len(box_files(OUT)) == 2 and any(p.read_text() for p in Path().glob("hanging.pid")))
    second = cli(*chosen)
    assert (second.exit_code, "another parttrack" in second.stderr) == (2, True)
    process.send_signal(how)
    assert "Traceback" not in process.communicate(timeout=30)[1]
    wait_for(lambda: not is_running(int(Path("hanging.pid").read_text())), 10)
    Path("hanging.pid").unlink()
    assert "1 tracked, 2 reused" in cli(*chosen).stderr


def test_protocols(cli):
    write_clip(Path("long/c"), count=34, step=3)

    def passes(protocol):
        args = ("eval", "--suite", "long", "--no-report", "--json", "--protocol", protocol, "--out", protocol)
        (row,) = json.loads(cli(*args, *trackers("mine.py:Still")).stdout)
        return row, Store(Path(protocol)).runs()[0][0].passes

    assert [(one.start, len(one.boxes)) for one in passes("tre")[1]] == [(n, 34 - n) for n in range(15)]
    row, twelve = passes("sre")
    assert (len({tuple(one.boxes[0]) for one in twelve}), row["frames"]) == (12, 12 * 34)
    row, resets = passes("reset")
    assert [(one.start, len(one.boxes), one.failed) for one in resets] == [(0, 17, True), (21, 13, False)]
    assert row["failures"] == 1


def test_a_backward_pass_gets_the_frames_in_reverse(cli):
    truth = write_clip(Path("long/c"), count=34, step=3)
    cli("eval", "--suite", "long", "--no-report", "--protocol", "anchors", "--tracker", "parttrack")
    forward, backward = Store(OUT).runs()[0][0].passes
    assert (forward.backward, backward.backward, backward.start) == (False, True, 33)
    assert overlap(backward.boxes, truth[::-1]).min() > 0.8


def test_dask_gives_the_same_boxes_though_a_worker_is_killed(cli):
    from distributed import LocalCluster

    Path("slow.py").write_text(
        "import os, psutil, time\nfrom contextlib import suppress\n"
        "from pathlib import Path\nfrom mine import Jitter\n"
        "class Killer(Jitter):\n"
        "    def update(self, frame):\n"
        "        with suppress(FileNotFoundError):\n"
        "            Path('armed').rename('fired')\n"
        "            os.kill(psutil.Process().parent().ppid(), 9)\n"
        "            time.sleep(60)\n"
        "        return super().update(frame)\n"
    )
    chosen = trackers("parttrack", "slow.py:Killer")
    cli(*EVAL, *chosen, "--out", "local")
    Path("armed").touch()
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        result = cli(*EVAL, *chosen, "--scheduler", cluster.scheduler_address)
    assert "4 tracked, 0 reused, 0 failed" in result.stderr
    assert Path("fired").exists()
    assert box_files(OUT) == box_files(Path("local"))


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ((), "--all"),
        (("--suite", "clips", "--tracker", "nope"), "nope"),
        (("--suite", "clips", "--seq", "z"), "z"),
        (("--suite", "clips", "--tracker", "mine.py:Still[size=1]"), "size"),
        (("--suite", "clips", "--tracker", "plus[seed=1]"), "--seed"),
        (("--suite", "clips", "--tracker", "frag", "--sweep", "a=1,,2"), "key=a,b,c"),
        (("--suite", "clips", "--gpus", "all"), "0,1"),
        (("--suite", "clips", "--jobs", 0), "--jobs"),
        (("--suite", "clips", "--name", "two trackers"), "exactly one"),
        (("--suite", "clips", "--tracker", "frag", "--name", "plus"), "another name"),
        (("--suite", "clips", "--tracker", "frag", "--name", "a@1"), "without any of"),
        (("--suite", "clips", "--force", "--reuse"), "does not go with"),
        (("--suite", "clips", "--out", "mine.py/out"), "mine.py"),
    ],
)
def test_bad_usage_gets_one_line(cli, args, cause):
    result = cli("eval", *args)
    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
    assert cause in result.stderr


def test_with_no_data_every_missing_sequence_is_listed_with_its_address(cli):
    result = cli("eval", "--all")
    first, *lines = result.stderr.splitlines()
    assert (result.exit_code, "no sequence" in first) == (2, True)
    assert [" get https://" in line for line in lines] == [True] * 13


def test_the_papers_tables_on_real_video(cli, real):
    real("miltrack/tiger1")
    result = cli("eval", "--seq", "tiger1", "--json")
    assert result.exit_code == 0
    overlaps = {row["tracker"]: row["overlap"] for row in json.loads(result.stdout)}
    assert len(overlaps) == 12
    header, *rows = [line.split(",") for line in (OUT / "table1_overlap.csv").read_text().splitlines()]
    assert len(rows) == 14
    assert float(rows[11][header.index("struck")]) == pytest.approx(overlaps["struck"], abs=1e-3)
    assert min(overlaps[name] for name in ("parttrack", "struck")) > 0.5
    # The toy moves 26 px before its next label, and every tracker must do better than to stay behind.
    for run in Store(OUT).runs()[0]:
        boxes, truth = run.passes[0].boxes, run.source.annotation.truth
        assert overlap(boxes[5], truth[5]) > overlap(truth[0], truth[5]) + 0.1, run.setup.label
        if run.setup.label != "bhmc":  # which is 18 px off by then
            assert np.abs(boxes[5, :2] - truth[5, :2]).max() < 15, run.setup.label


def test_the_papers_experiments_get_their_parts_and_snapshots():
    tracked = {}
    for name, source in (("david", "miltrack/david"), ("fskater", "otb/Skater")):
        write_clip(Path(name), count=2)
        plain = find_sequence(f"./{name}", DataRoot())
        about = dict(zip(("set", "name"), source.split("/"), strict=True))
        tracked[name] = replace(plain, annotation=replace(plain.annotation, **about), alias=name)
    labelled = published.side_experiments(list(tracked.values()))[-1]
    assert labelled.label == published.LABELLED_PARTS
    assert len(labelled.create(0, "otb/Skater").settings.parts) == 3
    assert labelled not in published.side_experiments([tracked["david"]])
    job = Job(labelled, tracked["david"], record_of(tracked["david"], Store(OUT)))
    frames, boxes = scene(2)
    tracker = registry.create("parttrack")
    tracker.init(frames[0], boxes[0])
    tracker.update(frames[1])
    snapshots = [published.take_snapshot(job, tracker, row) for row in (110, 111)]
    assert (snapshots[0], len(snapshots[1].scores)) == (None, published.CANDIDATES)


def test_namesakes_keep_their_own_runs(cli):
    Path("other.py").write_text(PLUGINS)
    for name in ("mine.py:Still", "other.py:Still", "./mine.py:Still"):
        result = cli(*EVAL, "--seq", "a", "--tracker", name, "--json")
    assert "0 tracked, 1 reused" in result.stderr
    assert [row["tracker"] for row in json.loads(result.stdout)] == ["Still"]
    assert {run.setup.label for run in Store(OUT).runs()[0]} == {"Still", "other.py:Still"}


def test_a_module_of_one_name_in_two_folders_is_two_trackers(cli, monkeypatch):
    labels = []
    for folder in (Path("one").absolute(), Path("two").absolute()):
        folder.mkdir()
        (folder / "t.py").write_text(PLUGINS)
        monkeypatch.chdir(folder)
        result = cli("run", "--seq", "../clips/a", "--tracker", "t:Still", "--out", "../o", "--json")
        labels.append(json.loads(result.stdout)["tracker"])
    assert labels == ["Still", "t:Still"]


def test_it_prints_what_was_asked_and_nothing_old(cli):
    def shown(*extra):
        return json.loads(cli(*EVAL, "--json", *trackers("mine.py:Still"), *extra).stdout)

    assert shown()[0]["sequences"] == 2
    assert shown("--seq", "a", "--rules", "otb")[0]["rules"] == "OTB"
    Path("mine.py").write_text("raise RuntimeError('new code')")
    assert shown() == []
    Path("mine.py").write_text(PLUGINS)
    assert "0 tracked, 2 reused" in cli(*EVAL, *trackers("mine.py:Still")).stderr


def test_a_sweep_is_one_sorted_table_whose_names_can_be_run(cli):
    sweep = ("--sweep", "search_radius=1,20", "--sweep", "parts=none,[[0,0,24,48],[24,0,24,48]]")
    rows = json.loads(cli(*EVAL, *trackers("parttrack"), *sweep, "--jobs", 1, "--json").stdout)
    assert [row["settings"]["search_radius"] for row in rows] == [20, 20, 1, 1]
    assert "0 tracked, 8 reused" in cli(*EVAL, *trackers(*(row["tracker"] for row in rows))).stderr


def test_a_folder_name_that_is_not_utf8(cli):
    write_clip(Path("latin/cafe"), count=2)
    Path("latin/cafe").rename(os.fsdecode(b"latin/caf\xe9"))
    for tally in ("1 tracked", "1 reused"):
        assert tally in cli("eval", "--suite", "latin", "--tracker", "frag", "--no-report").stderr
    assert "caf" in cli("run", "--seq", next(Path("latin").iterdir()), "--tracker", "frag").stdout
