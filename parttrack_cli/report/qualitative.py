"""`parttrack draw`: a figure or a video of the trackers, sequences and frames that the user picks."""

import math
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from parttrack_cli.datasets.catalog import DataRoot, find_sequence
from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.results import Results
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.store import Locator
from parttrack_cli.evaluation.store.records import SequenceRecord
from parttrack_cli.evaluation.wording import sentences, some
from parttrack_cli.geometry import has_area, overlap
from parttrack_cli.report.document import TUNED
from parttrack_cli.report.figures import elements, strips, video
from parttrack_cli.report.figures.layers import Layer, Scene, evenly, frame_at
from parttrack_cli.report.figures.styles import TRUTH, short
from parttrack_cli.report.presentation import Presentation

FIGURES = (".pdf", ".png", ".jpg", ".svg")
ACROSS = 5  # The most frames in a row of a figure.
MOST_FRAMES = 120  # The most frames in a figure.
_RANGES = r"\d{1,9}(?:-\d{1,9})?(?:,\d{1,9}(?:-\d{1,9})?)*"


class Pick(NamedTuple):
    """One sequence, with what to draw on it."""

    name: str
    sequence: Sequence
    layers: list[Layer]
    spans: list[range]  # Of rows. There are none if the user chose no frames.
    tuned: list[str]  # The trackers that were tuned on it.

    def is_interpolated(self, rows: list[int] | range) -> bool:
        """Tell whether a true box is drawn on one of these rows that has no label."""
        top, truth = self.layers[0], self.sequence.annotation.truth
        return top.style is TRUTH and bool((has_area(top.boxes[rows, 0]) & ~has_area(truth[rows])).any())


def picks(
    results: Results, texts: Iterable[str], root: DataRoot, truth: bool, parts: bool, **choices: Any
) -> list[Pick]:
    """Read each text as NAME or NAME:FRAMES. A sequence's trackers may come from several sections."""
    presentation = Presentation.of(results, **choices)
    sections = [section for section in presentation.chosen(results.sections) if section.protocol == "ope"]
    sections.sort(key=lambda section: -section.experiment.used)
    hidden = {label for section in sections for label in section.earlier if not presentation.trackers}
    locator, found = Locator(root, results.store.folder), []
    for text in texts:
        name, frames = re.findall(rf"^(.*?)(?::({_RANGES}))?$", text, re.DOTALL)[0]
        sequence = _sequence(name, sections, locator, root)
        found.append((sequence, frames, *_runs_on(sequence, sections)))
    present = dict.fromkeys(label for *_, runs, _ in found for label in runs if label not in hidden)
    names = presentation.names(present)
    styles, made = presentation.styles(names), []
    for sequence, frames, runs, tuned in found:
        name, count = sequence.alias or sequence.annotation.name, len(sequence.frames)
        labels = [label for label in names if label in runs]
        for wanted in presentation.trackers:
            if wanted not in labels:
                raise InputError(f"{wanted} has no one-pass run on {name}; those that have are {some(runs)}")
        layers = [Layer.of_truth(sequence.annotation)] if truth else []  # It is dashed, so it can lie on top.
        layers += [Layer.of(styles[label], runs[label].load(), parts).last(count) for label in labels]
        ours = [names[label] for label in labels if label in tuned]
        made.append(Pick(name, sequence, layers, _spans(frames, name, count), ours))
    return made


def write_figure(path: Path, chosen: list[Pick], width: float) -> None:
    """Write a row for each sequence, which goes on in the next after ACROSS frames. `width` is in inches."""
    if sum(len(span) for pick in chosen for span in pick.spans) > MOST_FRAMES:
        raise InputError(f"a figure holds at most {MOST_FRAMES} frames; choose fewer, or write a video")
    across, rows, frames, is_interpolated = ACROSS if width > elements.WIDTH * 0.7 else 3, [], [], False
    for pick in chosen:
        shown = [row for span in pick.spans for row in span] or _evenly(pick.sequence, min(across, 4))
        scenes = Scene.row(pick.layers, shown, short(pick.name) + (TUNED if pick.tuned else ""))
        step = math.ceil(len(scenes) / math.ceil(len(scenes) / across))  # The rows are equally long.
        rows += [scenes[start : start + step] for start in range(0, len(scenes), step)]
        frames += [frame_at(pick.sequence, row) for row in shown]
        is_interpolated |= pick.is_interpolated(shown)
    tuned = dict.fromkeys(label for pick in chosen for label in pick.tuned)
    note = sentences(
        f"{TUNED} Among the sequences used to tune {some(tuned, 3)}." if tuned else "",
        "The truth is interpolated between labelled frames." if is_interpolated else "",
    )
    draw = partial(strips.draw, rows, note, frames, width, dpi=300)
    path.write_bytes(elements.render(draw, [path.suffix[1:].lower()])[0])


def write_video(path: Path, chosen: list[Pick]) -> None:
    clips = []
    for pick in chosen:
        for span in pick.spans or [range(len(pick.sequence.frames))]:
            title = pick.name + (" (truth interpolated)" if pick.is_interpolated(span) else "")
            clips.append(video.Clip(pick.sequence, pick.layers, span, title))
    video.write(path, clips, quick=False)


def _sequence(name: str, sections: list[Section], locator: Locator, root: DataRoot) -> Sequence:
    """Find the frames that a name stands for."""
    stored = [source for section in sections for source in section.records.values()]
    named = [source for source in stored if name in (source.name, source.key, source.origin, source.address)]
    named = named or [source for source in stored if name.casefold() == source.name.casefold()]
    located = {source.key: sequence for source in named if (sequence := locator.find(source))}
    if len({sequence.annotation.id for sequence in located.values()}) > 1:
        raise InputError(f"{name} stands for several sequences; choose one of {some(located)}")
    try:  # Imported boxes know no frames, so the name may have to lead to them.
        return next(iter(located.values()), None) or find_sequence(name, DataRoot(root.path, offline=True))
    except InputError:
        if named:
            raise InputError(f"the frames of {name} were not found; give their folder as --seq") from None
        known = some(dict.fromkeys(source.name for source in stored)) or "none"
        raise InputError(f"no one-pass run is stored for {name}; there are some for {known}") from None


def _runs_on(sequence: Sequence, sections: list[Section]) -> tuple[dict[str, Any], set[str]]:
    """Return each tracker's first run on a sequence, and the trackers that were tuned on it."""
    runs, tuned = dict[str, Any](), set()
    for section in sections:
        for (label, key), rows in section.runs.items():
            if label not in runs and _is_on(section.records[key], rows[0].record, sequence):
                runs[label] = rows[0]
                tuned |= {label} if key in section.tuned.get(label, ()) else set()
    if not runs:
        raise InputError(f"no one-pass run is stored for the frames of {sequence.annotation.name}")
    return runs, tuned


def _is_on(listed: SequenceRecord, tracked: SequenceRecord, sequence: Sequence) -> bool:
    """Tell whether a run's last rows are this sequence's frames. Two data sets may use one name."""
    own, theirs = sequence.annotation.truth, tracked.annotation.truth
    if listed.annotation.name.casefold() != sequence.annotation.name.casefold() or len(theirs) < len(own):
        return False
    labelled = has_area(own)
    return bool(labelled.any() and np.median(overlap(theirs[-len(own) :], own)[labelled]) > 0.8)


def _spans(text: str, name: str, count: int) -> list[range]:
    spans = []
    for piece in filter(None, text.split(",")):
        first, _, last = piece.partition("-")
        span = range(int(first) - 1, int(last or first))
        if not 0 <= span.start < span.stop <= count:
            raise InputError(f"{name} has the frames 1 to {count}, so {piece} cannot be drawn")
        spans.append(span)
    return spans


def _evenly(sequence: Sequence, count: int) -> list[int]:
    """Spread rows over those that have a true box, or over all if few have one."""
    rows = np.flatnonzero(has_area(sequence.annotation.truth))
    return evenly(count, rows if len(rows) > count else np.arange(len(sequence.frames)))
