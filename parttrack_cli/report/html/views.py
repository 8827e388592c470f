"""The page's view of one sequence: each tracker's overlap over time, its scores and its first failure."""

import base64
import math
from functools import partial
from typing import Any

import numpy as np

from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.measures.rules import measure_name
from parttrack_cli.geometry import Floats
from parttrack_cli.report.document import Chapter, Name, Number, digits_of
from parttrack_cli.report.figures import failures, series
from parttrack_cli.report.renderer import Renderer

POINTS = 250  # of a line, at most
FULL, NO_VALUE = 250, 255  # in a line: an overlap of 1, and none


def view(chapter: Chapter, name: Name, renderer: Renderer, encode: bool) -> dict[str, Any]:
    """What the page's script needs. It orders the thumbnails and the video, which `sheet` and `video` name.

    Only one tracker's boxes are in memory at a time.
    """
    section, key, source = chapter.section, name.key, chapter.section.sources[name.key]
    frames, headline = len(source.annotation.truth), section.rules.headline
    width, aligned = math.ceil(frames / POINTS), chapter.aligned(key)
    trackers, tiles = [], {}
    for label, cell in section.cells_on(key).items():
        runs = cell.runs
        scored = [metrics.frame_scores(run) for run in runs]
        failure = failures.first_failure(runs[0], scored[0])
        if failure and label in aligned:
            tiles[label] = failure
        trackers.append(
            {
                "label": label,
                "scores": [str(Number(cell.score[measure], digits_of(measure))) for measure in headline],
                "overlaps": _packed(series.trace(scored, "overlap", frames, width)[1]),
                "failure": failure and failure.row + 1,
            }
        )
    video = None
    if section.request.protocol == "ope":
        file = f"{chapter.picture_name('videos', source)}.mp4"
        video = renderer.video(file, source, partial(chapter.tracks, key), encode)
    sheet = renderer.thumbnails(f"{chapter.picture_name('failures', source)}.jpg", source, [*tiles.values()])
    facts = [section.title, source.origin + (" (a stand-in)" if source.stand_in else ""), f"{frames} frames"]
    return {
        "name": name.text,
        "facts": " · ".join(filter(None, [*facts, ", ".join(source.annotation.attributes)])),
        "frames": frames,
        "width": width,
        "measures": [measure_name(measure, section.rules) for measure in headline],
        "failure": "where the protocol resets the tracker"
        if section.request.protocol == "reset"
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
