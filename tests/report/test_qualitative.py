"""`parttrack draw`."""

from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from clips import scene
from stored_runs import TRUTH, boxes, find_frames, run, source, store

from parttrack_cli.evaluation.store.locate import Locator
from parttrack_cli.media.encoder import video_writer
from parttrack_cli.report.figures.styles import TRUTH as TRUE
from parttrack_cli.report.figures.styles import styles_for

A, B = source("A"), source("B")


@pytest.fixture
def draw(tmp_path, monkeypatch, cli):
    monkeypatch.setattr(Locator, "_find", find_frames)
    store(tmp_path / "out", [run("one", A, 10), run("two", A, 30), run("one", B)])
    return lambda *arguments: cli("draw", "out", *arguments)


def test_a_figure_has_the_chosen_frames_trackers_and_truth(draw, sketched):
    assert (
        draw("--seq", "a:15,3-4", "--tracker", "two", "--rename", "two=Ours", "--to", "f.pdf").exit_code == 0
    )
    (scenes,), _, frames, _ = sketched[0].args
    assert [scene.caption for scene in scenes] == ["A #15", "#3", "#4"]
    assert [frame[0, 0] for frame in frames] == [140, 20, 30]
    assert {shapes.style.name: shapes.box.tolist() for shapes in scenes[0].shapes} == {
        "Ours": boxes(30)[14].tolist(),
        "truth": TRUTH[14].tolist(),
    }


def test_the_truth_is_not_hidden_by_a_highlighted_tracker(draw):
    assert draw("--seq", "B:2", "--highlight", "one", "--to", "f.png").exit_code == 0
    picture = cv2.imread("f.png").astype(int)
    assert (np.abs(picture[200:] - TRUE.bgr).max(axis=2) < 20).sum() > 500  # below the legend


def test_a_video_joins_the_chosen_stretches(draw, tmp_path):
    assert draw("--seq", "A:12-14", "--seq", "B:2", "--tracker", "one", "--to", "v.mp4").exit_code == 0
    with av.open(tmp_path / "v.mp4") as container:
        frames = [frame.to_ndarray(format="bgr24").astype(int) for frame in container.decode(video=0)]
    assert frames[0].shape[1] == 320  # four times the small frames' size
    assert [np.median(frame[160:232]) for frame in frames] == pytest.approx([110, 120, 130, 10], abs=4)
    for column, style in ((40, TRUE), (200, styles_for(["one"], {}, {})["one"])):
        assert np.abs(frames[0][96, column] - style.bgr).max() < 70


def test_a_video_keeps_its_sources_frame_rate(cli):
    with video_writer(Path("clip/clip.mp4"), 12) as write:
        for frame in scene(4)[0]:
            write(frame)
    np.savetxt("clip/clip.txt", scene(4)[1], "%d", ",")
    cli("run", "--seq", "clip", "--tracker", "frag", "--video", "run.mp4")
    cli("draw", "--seq", "clip", "--to", "drawn.mp4")
    for name in ("run.mp4", "drawn.mp4"):
        with av.open(name) as container:
            assert container.streams.video[0].average_rate == 12


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--seq", "A:21"], "frames 1 to 20"),
        (["--seq", "A:0"], "frames 1 to 20"),
        (["--seq", "Z"], "there are some for A, B"),
        (["--seq", "B", "--tracker", "two"], "two has no one-pass run on B"),
        (["--seq", "A", "--to", "f.doc"], "must end in"),
        (["--seq", "A", "--to", "mine.png"], "already exists"),
    ],
)
def test_bad_usage_is_one_line_and_loses_nothing(draw, tmp_path, arguments, words):
    (tmp_path / "mine.png").write_text("mine")
    result = draw("--to", "f.png", *arguments)
    assert result.exit_code == 2 and words in result.stderr and len(result.stderr.splitlines()) == 1
    assert [path.read_text() for path in tmp_path.glob("*.png")] == ["mine"]
