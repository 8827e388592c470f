"""`parttrack draw`: a figure or a video of the trackers, sequences and frames that the user picks."""

import re
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from parttrack_cli.datasets.catalog import DataRoot, find_sequence
from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.measures.rules import RULES
from parttrack_cli.evaluation.results import Results
from parttrack_cli.evaluation.section import Cell, Section
from parttrack_cli.evaluation.store.locate import Locator
from parttrack_cli.evaluation.store.records import SequenceRecord
from parttrack_cli.evaluation.wording import sentences, some
from parttrack_cli.geometry import has_area, overlap
from parttrack_cli.report.document import TUNED
from parttrack_cli.report.figures import annotated_frames, elements, style, video
from parttrack_cli.report.figures.annotated_frames import Scene, Track
from parttrack_cli.report.presentation import Presentation

FIGURES = ("pdf", "png", "jpg", "svg")
ACROSS = 5  # frames in a row of a figure, at most
MOST_FRAMES = 120  # in a figure
_RANGES = r"\d{1,9}(?:-\d{1,9})?(?:,\d{1,9}(?:-\d{1,9})?)*"


class Pick(NamedTuple):
    """One sequence, with what to draw on it."""

    name: str
    sequence: Sequence
    tracks: list[Track]
    spans: list[range]  # of rows; none if the user chose no frames
    tuned: list[str]  # the trackers that were tuned on it


def picks(
    results: Results,
    texts: list[str],
    root: DataRoot,
    presentation: Presentation,
    truth: bool,
    parts: bool,
) -> list[Pick]:
    """Each text is NAME or NAME:FRAMES. A sequence's trackers may come from several one-pass sections."""
    sections = [one for one in presentation.chosen(results.sections) if one.protocol == "ope"]
    sections.sort(key=lambda section: -section.experiment.used)
    hidden = {label for section in sections for label in section.earlier if not presentation.trackers}
    locator, found = Locator(root, results.store.folder), []
    for text in texts:
        named = re.fullmatch(rf"(.+):({_RANGES})", text)
        name, frames = named.groups() if named else (text, "")
        found.append((*_runs_on(name, sections, root, locator), frames))
    labels = presentation.labels(
        dict.fromkeys(label for _, cells, _, _ in found for label in cells if label not in hidden)
    )
    pens, made = presentation.pens(labels), []
    for sequence, cells, tuned, frames in found:
        name, count = sequence.alias or sequence.annotation.name, len(sequence.frames)
        for wanted in presentation.trackers:
            if labels.get(wanted) not in [labels[label] for label in labels if label in cells]:
                raise InputError(f"{wanted} has no one-pass run on {name}; those that have are {some(cells)}")
        tracks = [
            Track.of(pens[label], cells[label].scored[0].load(), parts).last(count)
            for label in labels
            if label in cells
        ]
        if truth:
            tracks.insert(0, truth_track(sequence))  # dashed, so it can lie on top
        ours = [labels[label] for label in labels if label in tuned]
        made.append(Pick(name, sequence, tracks, _spans(frames, name, count), ours))
    return made


def write_figure(path: Path, chosen: list[Pick], width: float) -> None:
    """A row for each sequence, which goes on in the next after ACROSS frames. `width` is in inches."""
    rows, owners, wanted = [], [], []
    across = ACROSS if width > elements.WIDTH * 0.7 else 3
    if sum(len(span) for pick in chosen for span in pick.spans) > MOST_FRAMES:
        raise InputError(f"a figure holds at most {MOST_FRAMES} frames; choose fewer, or write a video")
    for pick in chosen:
        shown = [row for span in pick.spans for row in span] or _evenly(pick.sequence, min(across, 4))
        captions = [f"#{row + 1}" for row in shown]
        captions[0] = f"{style.short(pick.name)}{TUNED if pick.tuned else ''} {captions[0]}"
        scenes = [
            Scene(caption, [track.at(row) for track in pick.tracks])
            for caption, row in zip(captions, shown, strict=True)
        ]
        step = -(-len(scenes) // -(-len(scenes) // across))  # rows of equal length
        rows += [scenes[start : start + step] for start in range(0, len(scenes), step)]
        owners += [pick] * len(shown)
        wanted += shown
    tuned = list(dict.fromkeys(label for pick in chosen for label in pick.tuned))
    note = f"{TUNED} Among the sequences used to tune {some(tuned, 3)}." if tuned else ""
    if any(_is_guessed(pick, [row]) for pick, row in zip(owners, wanted, strict=True)):
        note = sentences(note, "The truth is interpolated between labelled frames.")
    frames = annotated_frames.frames_of([pick.sequence for pick in owners], wanted)
    draw = partial(annotated_frames.strips, rows, note, frames, width, dpi=300)
    path.write_bytes(elements.render(draw, [path.suffix[1:].lower()])[0])


def write_video(path: Path, chosen: list[Pick]) -> None:
    clips = [
        video.Clip(
            pick.sequence,
            pick.tracks,
            span,
            pick.name + (" (truth interpolated)" if _is_guessed(pick, list(span)) else ""),
        )
        for pick in chosen
        for span in pick.spans or [range(len(pick.sequence.frames))]
    ]
    video.write(path, clips, quick=False)


def _runs_on(
    name: str, sections: list[Section], root: DataRoot, locator: Locator
) -> tuple[Sequence, dict[str, Cell], set[str]]:
    """The sequence, each tracker's runs on it, and the trackers that were tuned on it."""
    stored = [(section, source) for section in sections for source in section.sources.values()]
    named = [
        (one, source)
        for one, source in stored
        if name in (source.name, source.key, source.origin, source.address)
    ]
    named = named or [(one, source) for one, source in stored if name.casefold() == source.name.casefold()]
    located = {source.key: found for _, source in named if (found := locator.find(source))}
    if len({sequence.source for sequence in located.values()}) > 1:
        raise InputError(f"{name} stands for several sequences; choose one of {some(located)}")
    try:
        # Imported boxes know no frames, so the name may have to lead to them.
        sequence = next(iter(located.values()), None) or find_sequence(
            name, DataRoot(root.path, offline=True)
        )
    except InputError as error:
        if named:
            raise InputError(f"the frames of {name} were not found; give their folder as --seq") from error
        known = some(dict.fromkeys(source.name for _, source in stored))
        raise InputError(
            f"no one-pass run is stored for {name}; there are some for {known or 'none'}"
        ) from None
    cells: dict[str, Cell] = {}
    tuned = set()
    for section, source in stored:
        if source.annotation.name.casefold() == sequence.annotation.name.casefold():
            for label, cell in section.cells_on(source.key).items():
                if label not in cells and _is_on(cell.scored[0].source, sequence):
                    cells[label] = cell
                    tuned |= {label} if source.key in section.tuned.get(label, ()) else set()
    if not cells:
        raise InputError(f"no one-pass run is stored for the frames of {name}")
    return sequence, cells, tuned


def _is_on(source: SequenceRecord, sequence: Sequence) -> bool:
    """Whether a run's last rows are this sequence's frames. Two data sets may use one name."""
    own, theirs = sequence.annotation.truth, source.annotation.truth
    if len(theirs) < len(own):
        return False
    labelled = has_area(own)
    return bool(labelled.any() and np.median(overlap(theirs[-len(own) :], own)[labelled]) > 0.8)


def truth_track(sequence: Sequence) -> Track:
    annotation = sequence.annotation
    boxes = annotation.truth - annotation.corner
    if RULES[annotation.rules].sparse:
        boxes = annotated_frames.interpolated(boxes)
    if annotation.visible is not None:
        boxes[~annotation.visible] = np.nan
    return Track(style.TRUTH, boxes, np.empty((len(boxes), 0, 4)))


def _is_guessed(pick: Pick, rows: list[int]) -> bool:
    """Whether a true box is drawn on one of these rows that has no label."""
    drawn = [has_area(track.boxes[rows]) for track in pick.tracks if track.pen is style.TRUTH]
    return any((boxes & ~has_area(pick.sequence.annotation.truth[rows])).any() for boxes in drawn)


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
    """Evenly spread over the rows that have a true box, or over all if few have one."""
    rows = np.flatnonzero(has_area(sequence.annotation.truth))
    return annotated_frames.evenly(count, rows if len(rows) > count else np.arange(len(sequence.frames)))
