"""`parttrack draw`: a figure or a video of the trackers, sequences and frames that the user picks."""

import math
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from parttrack_cli.data_root import DataRoot
from parttrack_cli.datasets.catalog import find_sequence
from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.results import Results
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.store import Locator
from parttrack_cli.evaluation.wording import sentences, some
from parttrack_cli.geometry import has_area, overlap
from parttrack_cli.report.figures import elements, strips
from parttrack_cli.report.figures.layers import Layer, Scene, evenly, frame_at
from parttrack_cli.report.figures.painting import Excerpt
from parttrack_cli.report.figures.styles import short
from parttrack_cli.report.presentation import Presentation
from parttrack_cli.report.table import TUNED

FIGURES = (".pdf", ".png", ".jpg", ".svg")
MOST_FRAMES = 120  # A figure holds no more.
_RANGES = r"\d{1,9}(?:-\d{1,9})?(?:,\d{1,9}(?:-\d{1,9})?)*"  # Such as 20,100-200.


def excerpts_of(
    results: Results, texts: Iterable[str], root: DataRoot, truth: bool, parts: bool, **choices: Any
) -> list[Excerpt]:
    """Read each text as NAME or NAME:FRAMES. A sequence's trackers may come from several sections."""
    presentation = Presentation(results, **choices)
    sections = [section for section in presentation.chosen_sections() if section.protocol == "ope"]
    sections.sort(key=lambda section: -section.experiment.used)
    hidden = {tracker for section in sections for tracker in section.earlier if not presentation.trackers}
    locator, found, present = Locator(root, results.store.folder), [], list[str]()
    for text in texts:
        name, frames = re.findall(rf"^(.*?)(?::({_RANGES}))?$", text, re.DOTALL)[0]
        sequence = _sequence(name, sections, locator, root)
        runs, tuned = _runs_on(sequence, sections)
        found.append((sequence, frames, runs, tuned))
        present += [tracker for tracker in runs if tracker not in hidden]
    names = presentation.names(present)
    styles, made = presentation.styles(names), []
    for sequence, frames, runs, tuned in found:
        name, length = sequence.alias or sequence.annotation.name, len(sequence.frames)
        if absent := [tracker for tracker in presentation.trackers if tracker not in runs]:
            raise InputError(f"{absent[0]} has no one-pass run on {name}; those that have are {some(runs)}")
        layers = [Layer.of_truth(sequence.annotation)] if truth else []  # It is dashed, so it can lie on top.
        for tracker in filter(runs.get, names):
            layers.append(Layer.of(styles[tracker], runs[tracker].load(), parts).last(length))
        marked = tuple(shown for tracker, shown in names.items() if tracker in tuned)
        made.append(Excerpt(sequence, layers, _spans(frames, name, length), name, marked))
    return made


def write_figure(path: Path, excerpts: list[Excerpt], width: float) -> None:
    """Write a row of frames for each sequence, or several if it has many. `width` is in inches."""
    if sum(len(span) for excerpt in excerpts for span in excerpt.spans) > MOST_FRAMES:
        raise InputError(f"a figure holds at most {MOST_FRAMES} frames; choose fewer, or write a video")
    across = 5 if width > elements.WIDTH * 0.7 else 3
    rows, frames, is_interpolated = [], [], False
    for excerpt in excerpts:
        labelled = np.flatnonzero(has_area(excerpt.sequence.annotation.truth))
        usable = labelled if len(labelled) > min(across, 4) else np.arange(len(excerpt.sequence.frames))
        shown = [row for span in excerpt.spans for row in span] or evenly(usable, min(across, 4))
        scenes = Scene.each(excerpt.layers, shown, short(excerpt.name) + (TUNED if excerpt.tuned else ""))
        step = math.ceil(len(scenes) / math.ceil(len(scenes) / across))  # The rows are equally long.
        rows += [scenes[start : start + step] for start in range(0, len(scenes), step)]
        frames += [frame_at(excerpt.sequence, row) for row in shown]
        is_interpolated |= excerpt.is_interpolated(shown)
    tuned = dict.fromkeys(tracker for excerpt in excerpts for tracker in excerpt.tuned)
    note = sentences(
        f"{TUNED} Among the sequences used to tune {some(tuned, 3)}." if tuned else "",
        "The truth is interpolated between labelled frames." if is_interpolated else "",
    )
    draw = partial(strips.draw, rows, note, frames, width, dpi=300)
    path.write_bytes(elements.render(draw, [path.suffix[1:].lower()])[0])


def _sequence(name: str, sections: list[Section], locator: Locator, root: DataRoot) -> Sequence:
    """Find the frames that a name stands for."""
    stored = [record for section in sections for record in section.records.values()]
    named = [record for record in stored if name in (record.name, record.key, record.origin, record.address)]
    named = named or [record for record in stored if name.casefold() == record.name.casefold()]
    located = {record.key: sequence for record in named if (sequence := locator.find(record))}
    if len({sequence.annotation.id for sequence in located.values()}) > 1:
        raise InputError(f"{name} stands for several sequences; choose one of {some(located)}")
    try:  # Imported boxes know no frames, so the name may have to lead to them.
        return next(iter(located.values()), None) or find_sequence(name, DataRoot(root.path, offline=True))
    except InputError:
        if named:
            raise InputError(f"the frames of {name} were not found; give their folder as --seq") from None
        known = some(dict.fromkeys(record.name for record in stored)) or "none"
        raise InputError(f"no one-pass run is stored for {name}; there are some for {known}") from None


def _runs_on(sequence: Sequence, sections: list[Section]) -> tuple[dict[str, Any], set[str]]:
    """Return each tracker's first run on a sequence, and the trackers that were tuned on it."""
    name, truth = sequence.annotation.name, sequence.annotation.truth
    runs, tuned, labelled = dict[str, Any](), set(), has_area(truth)
    for section in sections:
        for (tracker, listed), (run, *_) in section.runs.items():
            if tracker in runs or section.records[listed].annotation.name.casefold() != name.casefold():
                continue
            # Two data sets may use one name, so the truth must agree. Imported boxes may start earlier.
            theirs = run.record.annotation.truth[-len(truth) :]
            overlaps = overlap(theirs, truth)[labelled] if len(theirs) == len(truth) else np.empty(0)
            if len(overlaps) and np.median(overlaps) > 0.8:
                runs[tracker] = run
                tuned |= {tracker} if listed in section.tuned.get(tracker, ()) else set()
    if not runs:
        raise InputError(f"no one-pass run is stored for the frames of {name}")
    return runs, tuned


def _spans(text: str, name: str, length: int) -> list[range]:
    spans = []
    for piece in filter(None, text.split(",")):
        first, _, last = piece.partition("-")
        span = range(int(first) - 1, int(last or first))
        if not 0 <= span.start < span.stop <= length:
            raise InputError(f"{name} has the frames 1 to {length}, so {piece} cannot be drawn")
        spans.append(span)
    return spans
