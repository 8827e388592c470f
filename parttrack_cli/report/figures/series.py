"""What reports read from a section besides its scores: names, values over time, and failures."""

import math
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import msgspec
import numpy as np

from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.records import Pass, Source
from parttrack_cli.evaluation.sections import Cell, Section
from parttrack_cli.geometry import Floats
from parttrack_cli.report.document import Name

FAILURE = 0.1  # an overlap below this is a failure, outside the reset protocol


class Failure(NamedTuple):
    row: int
    during: Pass


def narrowed(section: Section, labels: Collection[str]) -> Section:
    cells = {place: cell for place, cell in section.cells.items() if place[0] in labels}
    return Section(section.listing, cells, section.notes)


def cells_on(section: Section, key: str) -> dict[str, Cell]:
    """By tracker, for those that have run on the sequence."""
    return {label: section.cells[label, key] for label in section.trackers if (label, key) in section.cells}


def aligned(section: Section, key: str) -> dict[str, Cell]:
    """Those whose rows are the sequence's frames. Imported boxes may start earlier, as on Tiger1."""
    rows = len(section.sources[key].annotation.truth)
    cells = cells_on(section, key).items()
    return {label: cell for label, cell in cells if len(cell.runs[0].source.annotation.truth) == rows}


def names(section: Section) -> dict[str, Name]:
    """By key. A sequence goes by its short name, unless another has the same."""
    short = {key: source.alias or source.annotation.name for key, source in section.sources.items()}
    uses = Counter(short.values())
    return {
        key: Name(text if uses[text] == 1 else key, key, section.sources[key].stand_in)
        for key, text in short.items()
    }


def origin(source: Source) -> str:
    return f"{source.annotation.set}/{source.annotation.name}"


def value(section: Section, label: str, key: str, measure: str) -> float:
    cell = section.cells.get((label, key))
    return cell.score[measure] if cell else math.nan


def bin_width(section: Section, key: str, most: int) -> int:
    """How many frames to average into one point, for at most `most` points."""
    return math.ceil(len(section.sources[key].annotation.truth) / most)


def trace(cell: Cell, measure: str, width: int = 1) -> tuple[Floats, Floats]:
    """Frame numbers from 1, and "overlap" or "centre_error" there, as means over all repeats and passes
    and over bins of `width` frames. A bin without a scored frame is NaN in both."""
    scored = [metrics.frame_scores(run) for run in cell.runs]
    rows = np.concatenate([one.rows[one.labelled] for one in scored])
    values = np.concatenate([getattr(one, measure)[one.labelled] for one in scored])
    rows, values = rows[np.isfinite(values)], values[np.isfinite(values)]
    bins, size = rows // width, math.ceil(len(cell.runs[0].source.annotation.truth) / width)
    counts = np.bincount(bins, minlength=size)
    with np.errstate(invalid="ignore"):
        return np.bincount(bins, rows + 1, size) / counts, np.bincount(bins, values, size) / counts


def running_mean(frames: Floats, values: Floats, span: float) -> Floats:
    """At each of the rising `frames`, the mean of the values within a window of `span` frames around it."""
    first, last = frames.searchsorted(frames - span / 2), frames.searchsorted(frames + span / 2, "right")
    sums = np.concatenate([[0], values.cumsum()])
    return (sums[last] - sums[first]) / (last - first)


def first_failures(cells: dict[str, Cell]) -> dict[str, Failure]:
    """For each tracker that fails: in its first repeat, and in the first pass of that which fails."""
    return {label: failure for label, cell in cells.items() if (failure := _first_failure(cell))}


def _first_failure(cell: Cell) -> Failure | None:
    run = cell.runs[0]
    for one in run.passes:
        if run.protocol == "reset":
            rows = [one.start + len(one.boxes) - 1] if one.failed else []
        else:
            scored = metrics.frame_scores(msgspec.structs.replace(run, passes=[one]))
            rows = scored.rows[scored.labelled & (scored.overlap < FAILURE)][:1].tolist()
        if rows:
            return Failure(rows[0], one)
    return None
