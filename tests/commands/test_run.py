import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from clips import PARTTRACK, PLUGINS, write_clip

from parttrack_cli import progress
from parttrack_cli.datasets.boxes.delimited import Delimited
from parttrack_cli.datasets.boxes.reader import read_boxes
from parttrack_cli.evaluation.store import Store
from parttrack_cli.geometry import overlap
from parttrack_cli.media.video import VideoFrames
from parttrack_cli.trackers.registry import TRACKERS


def test_the_demo_needs_no_data_and_the_run_is_recorded(cli):
    result = json.loads(cli("run", "--seq", "demo", "--json", "--video", "demo.mp4").stdout)
    assert {"overlap", "centre_error", "success", "auc", "precision", "fps", "frames", "boxes"} <= set(result)
    assert result["overlap"] > 0.6
    assert (
        len(read_boxes(Delimited(Path(result["boxes"]))))
        == len(VideoFrames(Path("demo.mp4")))
        == result["frames"]
    )
    (run,), _ = Store("parttrack-out").runs()
    assert (run.seed, run.setup.settings["search_radius"]) == (0, 30)
    assert (run.source.scale, run.source.annotation.origin) == (1, 0)
    assert "1 reused" in cli("eval", "--seq", "demo", "--tracker", "parttrack", "--no-report").stderr


def test_david_is_shown_beside_the_paper(cli, real):
    real("miltrack/david")
    output = cli("run", "--seq", "david").stdout
    assert all(text in output for text in ("miltrack/david", "462 frames, 93 scored", "the paper's"))
    ours, printed = next(line for line in output.splitlines() if line.startswith("mean overlap")).split()[-2:]
    assert (float(ours) >= 0.75, printed) == (True, "0.81")


def test_a_box_file_has_the_size_and_origin_of_its_annotation(cli, real):
    truth = read_boxes(Delimited(real("otb/Coke") / "otb/Coke/groundtruth_rect.txt"))
    resized, plain = (json.loads(cli("run", "--seq", name, "--json").stdout) for name in ("coke", "otb/Coke"))
    assert resized["boxes"] != plain["boxes"]
    for result in (resized, plain):
        boxes = read_boxes(Delimited(Path(result["boxes"])))
        assert boxes[0].tolist() == truth[0].tolist()
        assert overlap(boxes, truth).mean() == pytest.approx(result["overlap"])


def test_other_settings_and_folders_never_share_a_file(cli):
    write_clip(Path("one/clip"))
    write_clip(Path("two/clip"), seed=1)
    Path("mine.toml").write_text("search_radius = 1\n")
    calls = [["one/clip"], ["two/clip"], ["one/clip", "--config", "mine.toml"]]
    calls.append([*calls[-1], "--set", "search_radius=20"])
    results = [json.loads(cli("run", "--json", "--seq", *call).stdout) for call in calls]
    assert len({result["boxes"] for result in results}) == 4
    assert results[2]["overlap"] < 0.7 < results[3]["overlap"]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (("--seq", "david"), "miltrack"),
        (("--seq", "nowhere"), "nowhere"),
        (("--set", "radius=3"), "radius"),
        (("--set", "search_radius=-1"), "search_radius"),
        (("--set", "search_radius=1000000000"), "search_radius"),
        (("--set", "regularisation=nan"), "regularisation"),
        (("--set", "search_radius"), "key=value"),
        (("--config", "mine.py"), "TOML"),
        (("--config", "/dev/zero"), "1 MB"),
        (("--tracker", "nope"), "nope"),
        (("--video", "demo.xyz"), ".mp4"),
        (("--out", "mine.py/out"), "mine.py"),
    ],
)
def test_bad_input_gets_one_line(cli, args, cause):
    Path("mine.py").write_text(PLUGINS)
    result = cli("run", "--seq", "demo", *args)
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert cause in result.stderr


@pytest.mark.parametrize("command", ["run", "eval"])
@pytest.mark.parametrize("code", [errno.EROFS, errno.EACCES, errno.ENOSPC])
def test_a_folder_that_cannot_be_written_is_found_before_tracking(cli, monkeypatch, command, code):
    def refuse(path, content):
        raise OSError(code, os.strerror(code), str(path))

    monkeypatch.setattr(Path, "write_bytes", refuse)
    result = cli(command, "--seq", "demo")
    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
    assert os.strerror(code) in result.stderr


@pytest.mark.parametrize("words", [["--help"], ["run", "--seq", "./clip"]])
def test_help_and_run_import_nothing_heavy(words):
    write_clip(Path("clip"), count=2)
    command = [sys.executable, "-X", "importtime", *PARTTRACK[1:], *words]
    imports = subprocess.run(command, capture_output=True, check=True).stderr
    assert (b"numpy" in imports) == ("run" in words)
    assert not [name for name in (b" pandas", b" matplotlib", b" torch") if name in imports]


def test_the_shell_completes_trackers():
    words = {
        "_PARTTRACK_COMPLETE": "bash_complete",
        "COMP_WORDS": "parttrack run --tracker str",
        "COMP_CWORD": "3",
    }
    result = subprocess.run(PARTTRACK, env=os.environ | words, capture_output=True, text=True)
    assert result.stdout.split() == ["plain,struck", "plain,struck-linear"]


def test_list_names_every_tracker_and_the_thirteen(cli):
    names = {line.split()[0] for line in cli("list").stdout.splitlines() if line}
    assert {*TRACKERS, "demo", "david", "threemen"} <= names


def test_bench_gives_ratios_to_a_peer_in_the_same_run(cli):
    result = json.loads(cli("bench", "--seq", "demo", "--frames", 4, "--json").stdout)
    speeds = result["trackers"]
    assert (result["updates"], list(speeds)) == (3, ["parttrack", "cv-csrt", "cv-kcf"])
    np.testing.assert_allclose([s["ratio"] * speeds["cv-csrt"]["fps"] / s["fps"] for s in speeds.values()], 1)


@pytest.mark.parametrize("command", ["run", "bench"])
def test_a_plugin_that_raises_shows_its_own_error(cli, command):
    Path("mine.py").write_text(PLUGINS)
    result = cli(command, "--seq", "demo", "--tracker", "mine.py:Raises")
    assert result.exit_code == 1
    assert "KeyError: 'no such layer' (mine.py" in result.stderr


def test_bench_applies_settings_to_a_tracker_that_is_its_own_peer(cli):
    bench = ("bench", "--seq", "demo", "--frames", 3, "--against", "parttrack", "--json", "--set")
    assert cli(*bench, "search_radius=-4").exit_code == 2
    speeds = json.loads(cli(*bench, "search_radius=4").stdout)["trackers"]
    assert list(speeds) == ["parttrack[search_radius=4]", "parttrack"]


def test_debug_stays_in_this_process_and_shows_the_traceback(cli, monkeypatch):
    write_clip(Path("clip"), count=2)
    Path("mine.py").write_text(PLUGINS.replace("raise KeyError", "breakpoint(); raise KeyError"))
    stops = []
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "breakpointhook", lambda: stops.append(os.environ["CUDA_VISIBLE_DEVICES"]))
    result = cli("run", "--seq", "clip", "--tracker", "mine.py:Raises", "--debug", "--gpus", 3)
    assert (result.exit_code, stops, "Traceback" in result.stderr) == (1, ["3"], True)


def test_progress_in_a_log_is_whole_lines(capsys, monkeypatch):
    with progress.progress_bar(2, "quick") as bar:
        bar.update(2)
    monkeypatch.setattr(progress, "LOG_SECONDS", 1e-9)
    with progress.progress_bar(2, "slow") as bar:
        bar.update(2)
    assert set(capsys.readouterr().err.split("\n")) == {"slow: 2 of 2 frames in 00:00", ""}


def test_timeout_covers_our_own_trackers(cli, monkeypatch):
    write_clip(Path("short"), count=3)
    monkeypatch.setattr(
        "parttrack_cli.evaluation.running.supervisor.START_SECONDS", 0
    )  # starting takes longer
    result = cli("run", "--seq", "./short", "--timeout", 0.1)
    assert (result.exit_code, "stopped after 0.1 s" in result.stderr) == (1, True)
