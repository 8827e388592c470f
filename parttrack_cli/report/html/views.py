"""The page's view of one sequence: each tracker's overlap over time, its scores and its first failure."""

import base64
import math
from functools import partial
from typing import Any

import numpy as np

from parttrack_cli.evaluation import metrics
from parttrack_cli.report.chapters import STRIP, Chapter
from parttrack_cli.report.figures import thumbnails
from parttrack_cli.report.figures.layers import Layer, Scene, evenly
from parttrack_cli.report.renderer import Renderer

POINTS = 250  # The most points of a line.
FULL, NO_VALUE = 250, 255  # In a line, these stand for an overlap of 1, and for none.
TILES = 1500  # The most thumbnails of failures in a chapter, unless that is under two a sequence.

View = dict[str, Any]


def of(chapter: Chapter, renderer: Renderer, encode: bool) -> list[View]:
    """Return a view of each of the chapter's sequences. With `encode`, order their videos too."""
    return [_view(chapter, key, renderer, encode) for key in chapter.summary.sequences if chapter.contents]


def _view(chapter: Chapter, key: str, renderer: Renderer, encode: bool) -> View:
    """Gather what the page's script needs, and order the files that `sheet` and `video` name."""
    summary, section, source = chapter.summary, chapter.section, chapter.section.records[key]
    frames, aligned, cells = len(source.annotation.truth), chapter.aligned(key), section.cells_on(key)
    width, most = math.ceil(frames / POINTS), max(2, min(TILES // len(section.records), 15))
    trackers, tiles, has_masks = [], list[tuple[int, Scene]](), bool(source.annotation.masks)
    for label in filter(cells.get, summary.foremost):  # Only one tracker's boxes are in memory at a time.
        runs, score = section.load(label, key), cells[label]
        scored = [metrics.frame_scores(run) for run in runs]
        has_masks |= bool(runs[0].passes[0].masks)
        row, failed = thumbnails.first_failure(runs[0], scored[0])
        if failed and label in aligned and len(tiles) < most:
            layers = [Layer.of_truth(source.annotation), Layer.of(summary.styles[label], failed)]
            tiles.append((row, Scene(f"{label}, frame {row + 1}", [layer.at(row) for layer in layers])))
        scores = [str(summary.number(measure, score[measure])) for measure in section.rules.headline]
        _, overlaps = metrics.trace(scored, "overlap", frames, width)
        levels = np.nan_to_num((overlaps * FULL).round(), nan=NO_VALUE).astype(np.uint8)
        packed = base64.b64encode(levels.tobytes()).decode()  # A byte a point keeps the page light.
        trackers.append({"label": label, "scores": scores, "overlaps": packed, "failure": failed and row + 1})
    video = f"{chapter.picture_name('videos', source)}.mp4"
    sheet = f"{chapter.picture_name('failures', source)}.jpg"
    if section.protocol == "ope":
        renderer.video(video, source, partial(chapter.layers, key), encode)
        rows = evenly(STRIP, np.arange(frames))
        tiles[:0] = zip(rows, Scene.row(chapter.layers(key), rows), strict=True) if has_masks else []
    if tiles:
        renderer.sheet(sheet, source, tiles)
    origin, tuned = source.origin + (" (a stand-in)" if source.stand_in else ""), summary.tuned_on(key)
    facts = [summary.title, origin, f"{frames} frames", tuned and f"used to tune {tuned}"]
    return {
        "name": summary.sequences[key].text,
        "facts": " · ".join(filter(None, [*facts, ", ".join(source.annotation.attributes)])),
        "frames": frames,
        "width": width,
        "measures": list(map(summary.measure, section.rules.headline)),
        "failure": "where the protocol resets the tracker"
        if section.protocol == "reset"
        else f"the first labelled frame with overlap below {thumbnails.LOST}",
        "trackers": trackers,
        "sheet": sheet,
        "tiles": [scene.caption for _, scene in tiles],
        "video": video,
    }
