"""The page's view of one sequence: each tracker's overlap over time, its scores and its first failure."""

import base64
import math
from functools import partial
from typing import Any

import numpy as np

from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.measures import series
from parttrack_cli.evaluation.measures.rules import measure_name
from parttrack_cli.geometry import Floats
from parttrack_cli.report.chapters import Chapter
from parttrack_cli.report.document import Name
from parttrack_cli.report.figures import failures
from parttrack_cli.report.renderer import Renderer

POINTS = 250  # of a line, at most
FULL, NO_VALUE = 250, 255  # in a line: an overlap of 1, and none
TILES = 1500  # thumbnails in a chapter, at most, unless that is under two a sequence

View = dict[str, Any]


def of(chapter: Chapter, renderer: Renderer, encode: bool) -> list[View]:
    """Return a view of each of the chapter's sequences. With `encode`, order their videos too."""
    return [
        _view(chapter, name, renderer, encode)
        for name in chapter.summary.sequences.values()
        if chapter.contents
    ]


def _view(chapter: Chapter, name: Name, renderer: Renderer, encode: bool) -> View:
    """What the page's script needs. It orders the thumbnails and the video, which `sheet` and `video` name.

    Only one tracker's boxes are in memory at a time.
    """
    section, key, source = chapter.section, name.key, chapter.section.sources[name.key]
    frames, headline = len(source.annotation.truth), section.rules.headline
    width, aligned = math.ceil(frames / POINTS), chapter.aligned(key)
    trackers = []
    tiles: dict[str, failures.FirstFailure] = {}
    summary, cells = chapter.summary, section.cells_on(key)
    for label in (label for label in summary.foremost() if label in cells):
        cell = cells[label]
        runs = cell.runs
        scored = [metrics.frame_scores(run) for run in runs]
        failure = failures.first_failure(runs[0], scored[0])
        if failure and label in aligned and len(tiles) < max(2, min(TILES // len(section.sources), 15)):
            tiles[label] = failure
        scores = [str(summary.number(measure, cell.score[measure])) for measure in headline]
        overlaps, frame = (
            _packed(series.trace(scored, "overlap", frames, width)[1]),
            failure and failure.row + 1,
        )
        trackers.append({"label": label, "scores": scores, "overlaps": overlaps, "failure": frame})
    video = None
    if section.protocol == "ope":
        file = f"{chapter.picture_name('videos', source)}.mp4"
        video = renderer.video(file, source, partial(chapter.tracks, key), encode)
    sheet = renderer.thumbnails(f"{chapter.picture_name('failures', source)}.jpg", source, [*tiles.values()])
    facts = [summary.title, source.origin + (" (a stand-in)" if source.stand_in else ""), f"{frames} frames"]
    if tuned := summary.tuned_on(key):
        facts.append(f"used to tune {tuned}")
    return {
        "name": name.text,
        "facts": " · ".join(filter(None, [*facts, ", ".join(source.annotation.attributes)])),
        "frames": frames,
        "width": width,
        "measures": [measure_name(measure, section.rules) for measure in headline],
        "failure": "where the protocol resets the tracker"
        if section.protocol == "reset"
        else f"the first labelled frame with overlap below {failures.LOST}",
        "trackers": trackers,
        "sheet": sheet,
        "tiles": list(tiles),
        "video": video,
    }


def _packed(overlaps: Floats) -> str:
    """A byte a point, which keeps the page light with thousands of runs."""
    levels = np.nan_to_num((overlaps * FULL).round(), nan=NO_VALUE)
    return base64.b64encode(levels.astype(np.uint8).tobytes()).decode()
