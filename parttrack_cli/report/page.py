"""Writes report.html: one file that needs no other, and no network."""

import base64
import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import jinja2
import numpy as np
from msgspec.structs import replace

from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.store.records import Run
from parttrack_cli.report.chapter import Chapter
from parttrack_cli.report.figures import painting
from parttrack_cli.report.figures.layers import Layer, Scene, evenly
from parttrack_cli.report.renderer import Order, Plot
from parttrack_cli.report.table import Number, Table, groups
from parttrack_cli.version import VERSION

LOST = 0.1  # An overlap below this is a failure, outside the reset protocol.
MOST_POINTS = 250  # A line over time has so many points at most. Each is a byte, to keep the page small.
FULL, NO_VALUE = 250, 255  # These bytes stand for an overlap of 1, and for none.
MOST_THUMBNAILS = 1500  # A chapter shows so many failures at most, unless that is under two a sequence.


class PageSection(NamedTuple):
    """What stands under one heading of the page."""

    title: str
    items: Sequence[Table | Plot]
    notes: Sequence[str] = ()
    chapter: Chapter | None = None
    views: Sequence[dict[str, Any]] = ()  # What the page's script shows of each of the chapter's sequences.


def render(sections: list[PageSection], urls: Mapping[str, str], damaged: Sequence[str] = ()) -> str:
    """Return the page. `urls` has the images and videos by their files' names, and others are left out.

    `damaged` has a line about each stored file that could not be read.
    """
    for view in (view for section in sections for view in section.views):
        view["sheet"], view["video"] = urls.get(view["sheet"]), urls.get(view["video"])
    loader = jinja2.PackageLoader(__package__)
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.tests |= {
        "numeric": lambda cell: isinstance(cell, Number),
        "shown": lambda item: item.image in urls if isinstance(item, Plot) else "html" in item.formats,
    }
    constants = {"TILE": painting.TILE, "FULL": FULL, "NO_VALUE": NO_VALUE}
    environment.globals |= {"groups": groups, "version": VERSION, "urls": urls, "constants": constants}
    return environment.get_template("report.html").render(sections=sections, damaged=damaged)


def embedded(suffix: str, content: bytes) -> str:
    """Return a URL that holds this "png" or "jpg" file."""
    kind = "png" if suffix == "png" else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def view_of(chapter: Chapter, sequence: str) -> tuple[dict[str, Any], list[Order]]:
    """Gather each tracker's overlap over time on a sequence, and its first failure. Order the thumbnails."""
    section, record, length = chapter.section, chapter.section.records[sequence], chapter.length(sequence)
    drawable, scores = chapter.drawable(sequence), section.cells_on(sequence)
    measures = section.rules.headline
    step = math.ceil(length / MOST_POINTS)
    trackers, scenes, has_masks = [], list[Scene](), bool(record.annotation.masks)
    for tracker in filter(scores.get, chapter.foremost):  # Only one tracker's boxes are in memory at a time.
        runs = section.load(tracker, sequence)
        scored = [metrics.frame_scores(run) for run in runs]
        has_masks |= bool(runs[0].passes[0].masks)
        row, failed = _first_failure(runs[0], scored[0])
        most = np.clip(MOST_THUMBNAILS // len(section.records), 2, 15)
        if failed and tracker in drawable and len(scenes) < most:
            layers = [Layer.of_truth(record.annotation), Layer.of(chapter.styles[tracker], failed)]
            scenes.append(Scene(f"{tracker}, frame {row + 1}", [layer.at(row) for layer in layers], row))
        _, overlaps = metrics.trace(scored, "overlap", length, step)
        levels = np.nan_to_num((overlaps * FULL).round(), nan=NO_VALUE).astype(np.uint8)
        packed = base64.b64encode(levels.tobytes()).decode()
        texts = [str(chapter.number(measure, scores[tracker][measure])) for measure in measures]
        trackers.append({"name": tracker, "scores": texts, "overlaps": packed, "failure": failed and row + 1})
    if has_masks and section.protocol == "ope":
        scenes = Scene.each(chapter.layers(sequence), evenly(np.arange(length))) + scenes

    origin = record.origin + (" (a stand-in)" if record.stand_in else "")
    tuned = "; ".join(chapter.tuned_on([sequence], section.tuned))
    facts = [chapter.title, origin, f"{length} frames", tuned and f"used to tune {tuned}"]
    failure = f"the first labelled frame with overlap below {LOST}"
    sheet = f"{chapter.picture_name('failures', sequence)}.jpg"
    view = {
        "id": sequence,
        "name": chapter.sequences[sequence].text,
        "facts": " · ".join(filter(None, [*facts, ", ".join(record.annotation.attributes)])),
        "frames": length,
        "step": step,
        "measures": list(map(chapter.measure_name, measures)),
        "failure": "where the protocol resets the tracker" if section.protocol == "reset" else failure,
        "trackers": trackers,
        "sheet": sheet,
        "captions": [scene.caption for scene in scenes],
        "video": f"{chapter.picture_name('videos', sequence)}.mp4",
    }
    return view, [Order([sheet], partial(painting.thumbnails, scenes), [record])] if scenes else []


def _first_failure(run: Run, scored: metrics.FrameScores) -> tuple[int, Run | None]:
    """Return the row of any first failure, and the run with that pass alone. `scored` are its scores."""
    for piece in run.passes:
        alone = replace(run, passes=[piece])
        if run.protocol == "reset":
            rows = piece.rows[-1:] if piece.failed else piece.rows[:0]
        else:
            scored = metrics.frame_scores(alone) if len(run.passes) > 1 else scored
            # VOT scores the given box as a miss, so the start is left out.
            rows = scored.rows[scored.labelled & (scored.overlap < LOST) & (scored.rows != piece.start)]
        if len(rows):
            return int(rows[0]), alone
    return 0, None
