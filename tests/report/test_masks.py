"""Masks in `draw`, and in the report's tables, strips, videos and page."""

from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from stored_runs import table

from parttrack_cli.masks import indexed_png
from parttrack_cli.report.figures.styles import COLOURS, TRUTH, Style

PLUGIN = """
from parttrack_cli import Estimate, Tracker


class Ring(Tracker):
    def _start(self, frame, box):
        self.box = box

    def _step(self, frame):
        import cv2, numpy

        mask = cv2.circle(numpy.zeros(frame.shape[:2], "uint8"), (160, 120), 40, 1, 30)
        return Estimate(self.box, mask=mask > 0)
"""
OUT, RED = Path("parttrack-out"), Style("", COLOURS[0]).bgr


@pytest.fixture
def tracked(cli):
    """The truth is a disc of radius 70 on grey, and the tracker answers with a ring from 25 to 55."""
    disc = cv2.circle(np.zeros((240, 320), np.uint8), (160, 120), 70, 1, -1) > 0
    for folder in ("JPEGImages", "Annotations"):
        Path(f"data-root/davis2016/{folder}/480p/dog").mkdir(parents=True)
    for number in range(4):
        cv2.imwrite(
            f"data-root/davis2016/JPEGImages/480p/dog/{number:05}.jpg", np.full((240, 320, 3), 128, np.uint8)
        )
        Path(f"data-root/davis2016/Annotations/480p/dog/{number:05}.png").write_bytes(
            indexed_png({1: disc}, disc.shape)
        )
    Path("ring.py").write_text(PLUGIN)
    assert (
        cli(
            "run", "--seq", "davis2016/dog", "--tracker", "ring.py:Ring", "--debug", "--video", "run.mp4"
        ).exit_code
        == 0
    )


def last_frame(path):
    with av.open(str(path)) as container:
        return list(container.decode(video=0))[-1].to_ndarray(format="bgr24")


def assert_shows_both_masks(picture):
    """The truth's outline is round, the ring is tinted, and its hole is not."""
    picture = picture.astype(int)
    rows, columns = np.nonzero((picture[..., 1] - picture[..., [0, 2]].max(axis=2)) > 70)
    x, y, radius = (columns.min() + columns.max()) // 2, (rows.min() + rows.max()) // 2, np.ptp(columns) / 2
    assert np.hypot(columns - x, rows - y) == pytest.approx(radius, abs=radius / 12)
    assert np.abs(picture[y, x] - 128).max() < 12
    blue, green, red = picture[y, x + int(radius * 4 / 7)]
    assert red > blue + 30 > green + 30


def test_draw_shows_masks(tracked, cli):
    for name in ("f.png", "v.mp4"):
        cli("draw", "--seq", "dog:3", "--to", name)
    assert_shows_both_masks(cv2.imread("f.png")[90:])  # Below the legend.
    assert_shows_both_masks(last_frame("v.mp4")[:240])
    ring, hole = last_frame("run.mp4")[120, [200, 160]].astype(int)
    assert ring[2] > ring[0] + 60 and np.ptp(hole) < 12


def test_the_report_shows_masks(tracked, cli, sketched, monkeypatch):
    monkeypatch.setattr("parttrack_cli.commands.report.cores", lambda: 1)
    cli("run", "--seq", "davis2016/dog", "--tracker", "frag")
    cli("report", "--videos", "--tracker", "Ring")
    assert_shows_both_masks(last_frame(next(OUT.rglob("dog.mp4")))[:240])
    assert_shows_both_masks(cv2.imread(str(next(OUT.rglob("dog.jpg"))))[:, -160:])
    ((scenes,),) = (draw.args[0] for draw in sketched if draw.func.__module__.endswith("strips"))
    assert [(shapes.style.bgr, bool(shapes.mask)) for shapes in scenes[-1].shapes] == [
        (TRUTH.bgr, True),
        (RED, True),
    ]
    assert '"captions": ["#' in (OUT / "report.html").read_text("utf-8")

    cli("report")
    found = {label: list(row.values())[1:5] for label, row in table(OUT / "benchmarks.csv").items()}
    assert float(found["Ring"][1]) == pytest.approx((55**2 - 25**2) / 70**2, abs=0.03)
    assert found["frag"][:3] == [""] * 3 and float(found["frag"][3]) > 0
    assert r"J\&F $\uparrow$ & J $\uparrow$ & F $\uparrow$ & AUC" in (OUT / "benchmarks.tex").read_text()
