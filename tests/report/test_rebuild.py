"""`parttrack report`, and what a rebuild keeps, replaces and removes."""

import shutil
import subprocess
import sys

import av
import cv2
import numpy as np
import pytest
from stored_runs import (
    FRAMES,
    NumberedFrames,
    boxes,
    find_frames,
    paper_source,
    report,
    run,
    source,
    store,
    table,
)

from parttrack_cli.datasets.catalog import DataRoot, find_sequence
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.running.runner import record_of
from parttrack_cli.evaluation.store import Store
from parttrack_cli.evaluation.store.locate import Locator
from parttrack_cli.evaluation.store.records import Pass
from parttrack_cli.report.build import LEDGER
from parttrack_cli.report.figures import elements, painting

A = source("A")


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_another_process_elsewhere_writes_the_same_bytes(tmp_path, cli):
    store(tmp_path / "here", [run("one", A, 10), run("two", A, 30, fps=10)])
    shutil.copytree(tmp_path / "here", tmp_path / "there")
    assert cli("report", "here").stdout.strip().endswith("report.html")
    (tmp_path / "matplotlibrc").write_text("font.size: 20\nsavefig.facecolor: red\n")
    subprocess.run([sys.executable, "-m", "parttrack_cli", "report", "--out", tmp_path / "there"], check=True)
    assert contents(tmp_path / "here") == contents(tmp_path / "there")


def test_only_figures_that_changed_are_drawn_again(tmp_path, sketched):
    store(tmp_path, [run("one", A)])
    report(tmp_path)
    report(tmp_path)
    assert len(sketched) == 2
    (tmp_path / "sections/suite-ope/success.pdf").unlink()
    report(tmp_path)
    assert len(sketched) == 3
    store(tmp_path, [run("one", A, 30, code="edited")])
    report(tmp_path)
    assert len(sketched) == 5


def test_stale_files_go_and_the_users_stay(tmp_path, sketched):
    store(tmp_path, [run("one", A)], "old")
    report(tmp_path)
    theirs = [
        tmp_path / name for name in ("fig99.png", "sections/old-ope/mine.csv", "sections/old-ope/summary.tex")
    ]
    for path in theirs:
        path.write_text("my own")
    (tmp_path / "suites/old-ope@1.json").unlink()
    store(tmp_path, [run("one", A)], "new")
    report(tmp_path)
    assert {path.name for path in (tmp_path / "sections/old-ope").iterdir()} == {"mine.csv", "summary.tex"}
    assert {path.read_text() for path in theirs} == {"my own"}


def test_files_of_an_interrupted_report_are_still_known(tmp_path, sketched, monkeypatch):
    def interrupt(draw, suffixes):
        raise KeyboardInterrupt

    store(tmp_path, [run("one", A)], "old")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(elements, "render", interrupt)
        report(tmp_path)
    assert (tmp_path / "sections/old-ope/summary.csv").exists()
    with (tmp_path / LEDGER).open("a") as ledger:
        ledger.write('\n{"name": "cut sho')
    (tmp_path / "suites/old-ope@1.json").unlink()
    store(tmp_path, [run("one", A)], "new")
    report(tmp_path)
    assert not (tmp_path / "sections/old-ope").exists()


@pytest.mark.parametrize("name", ["runs.csv", "benchmarks.tex", "sections/suite-ope/success.pdf"])
def test_a_users_file_is_replaced_only_with_force(tmp_path, sketched, cli, name):
    store(tmp_path, [run("one", A)])
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    result = cli("report", tmp_path)
    assert result.exit_code == 2 and name in result.stderr and (tmp_path / name).read_text() == "mine"
    assert not (tmp_path / "sections/suite-ope/summary.csv").exists()
    assert cli("report", tmp_path, "--force").exit_code == 0 and (tmp_path / name).read_bytes() != b"mine"


def test_eval_never_replaces_an_edited_table_even_with_force(tmp_path, sketched, cli):
    command = ("eval", "--seq", "demo", "--tracker", "parttrack")
    cli(*command)
    (tmp_path / "parttrack-out/benchmarks.tex").write_text("mine")
    result = cli(*command, "--force")
    assert result.exit_code == 2 and "`parttrack report`" in result.stderr
    assert (tmp_path / "parttrack-out/benchmarks.tex").read_text() == "mine"


def test_only_the_summary_shows_earlier_versions_unless_they_are_chosen(tmp_path, sketched, cli):
    store(tmp_path, [run("one", A, 30)])
    store(tmp_path, [run("one", A, code="edited")])
    report(tmp_path)
    assert list(table(tmp_path / "sections/suite-ope/summary.csv")) == ["one", "one@1"]
    assert list(table(tmp_path / "results.csv")) == ["one", "one@1"]
    assert list(table(tmp_path / "benchmarks.csv")) == ["one"]
    cli("report", tmp_path, "--tracker", "one@1", "--tracker", "one@2")
    assert list(table(tmp_path / "benchmarks.csv")) == ["one@1", "one"]


def test_a_damaged_run_is_named_and_the_rest_is_reported(tmp_path, sketched, cli):
    broken = run("broken", A)
    path = store(tmp_path, [run("whole", A), broken]).path_of(broken)
    path.write_bytes(path.read_bytes()[:100])
    result = cli("report", "--out", tmp_path)
    assert result.exit_code == 1 and f"{path} is damaged" in result.stderr
    assert f"<li>{path.relative_to(tmp_path)} is damaged" in (tmp_path / "report.html").read_text("utf-8")
    assert list(table(tmp_path / "sections/suite-ope/summary.csv")) == ["whole"]

    shutil.rmtree(tmp_path / "runs/whole")
    assert cli("report", tmp_path).exit_code == 1
    assert not (tmp_path / "sections/suite-ope/summary.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["."], "holds no stored runs"),
        ([], "parttrack-out holds no stored runs"),
        (["a", "--out", "b"], "give the folder once"),
        (["--videos", "--no-pictures"], "does not go with"),
    ],
)
def test_bad_usage_is_one_line_and_writes_nothing(tmp_path, cli, arguments, words):
    result = cli("report", *arguments)
    assert result.exit_code == 2 and words in result.stderr and len(result.stderr.splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_thumbnails_show_the_frame_of_each_first_failure(tmp_path, sketched, monkeypatch):
    monkeypatch.setattr(Locator, "_find", find_frames)
    late, early = (run(f"t{row}", A, passes=[Pass(0, boxes(30, since=row))]) for row in (15, 4))
    store(tmp_path, [late, run("holds", A, 10), early])
    report(tmp_path)
    sheet = cv2.imread(str(tmp_path / "pictures/sections/suite-ope/failures/set/A.jpg"), cv2.IMREAD_GRAYSCALE)
    assert sheet.shape == (painting.TILE[1], 2 * painting.TILE[0])
    assert [np.median(tile) for tile in np.hsplit(sheet, 2)] == pytest.approx([150, 40], abs=2)


def test_lost_or_damaged_frames_cost_only_the_pictures(tmp_path, sketched, monkeypatch):
    def damaged(frames, start=0):
        raise InputError("7.jpg is damaged")

    store(tmp_path, [run("one", A, 30)])
    assert report(tmp_path) == ["No pictures of set/A: the frames were not found, or have changed."]
    monkeypatch.setattr(Locator, "_find", find_frames)
    monkeypatch.setattr(NumberedFrames, "pixels", damaged)
    assert report(tmp_path, videos=["suite"]) == ["A picture was left out: 7.jpg is damaged"]
    assert not list(tmp_path.glob("pictures/**/*.*"))


def test_a_video_is_encoded_once_and_goes_when_its_runs_change(tmp_path, sketched, monkeypatch):
    monkeypatch.setattr(Locator, "_find", find_frames)
    store(tmp_path, [run("one", A)])
    store(tmp_path, [run("parttrack", paper_source("david"))], "paper")
    report(tmp_path, videos=["paper"])
    (video,) = tmp_path.rglob("*.mp4")
    assert video == tmp_path / "pictures/videos/david.mp4"
    with av.open(video) as container:
        levels = [
            np.median(frame.to_ndarray(format="gray")[30:55, 45:]) for frame in container.decode(video=0)
        ]
    assert levels == pytest.approx(range(0, 10 * FRAMES, 10), abs=3)
    before = video.stat().st_ino, video.stat().st_mtime_ns
    for videos in (["paper"], []):
        report(tmp_path, videos=videos)
        assert (video.stat().st_ino, video.stat().st_mtime_ns) == before
    store(tmp_path, [run("parttrack", paper_source("david"), 5, code="edited")], "paper")
    report(tmp_path)
    assert not video.exists()


def test_the_command_finds_the_frames_again(tmp_path, sketched, cli):
    demo = find_sequence("demo", DataRoot())
    on = record_of(demo, Store(tmp_path))
    still = np.tile(demo.annotation.truth[0], (len(demo.frames), 1))
    store(tmp_path, [run("still", on, passes=[Pass(0, still)])])
    assert cli("report", tmp_path, "--videos").stderr == ""
    assert {path.name for path in tmp_path.glob("pictures/**/*.*")} == {"demo.jpg", "demo.mp4"}
