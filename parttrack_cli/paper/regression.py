"""Reruns the paper's tracker, and compares it with our reference and with floors under its overlap."""

from dataclasses import replace
from importlib.resources import files as package_files
from itertools import product
from pathlib import Path

import msgspec
import numpy as np

from parttrack_cli import config, files
from parttrack_cli.datasets.boxes.reader import format_boxes
from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.running.plan import Job, Repeat, TrackerSpec
from parttrack_cli.evaluation.running.tracking import CachedFrames, perform
from parttrack_cli.evaluation.store.records import SequenceRecord
from parttrack_cli.paper.published import AS_PAPER, PRINTED, TRACKER
from parttrack_cli.progress import progress_bar

STARTS = 5


class Measured(msgspec.Struct, frozen=True):
    """The tracker on one copy of a sequence, from each of the five starts."""

    source: str  # The copy's set/name.
    fingerprint: str  # A hash of the decoded pixels and the truth.
    boxes: str  # A hash of them all, as the boxes themselves would repeat the annotation's first row.
    overlaps: list[float]
    tracker: str = TRACKER

    @property
    def overlap(self) -> float:
        return float(np.mean(self.overlaps))


Reference = dict[tuple[str, str, str], Measured]  # By a sequence's alias, its copy and the tracker.
Verdict = tuple[bool | None, str]  # Whether it passed, or None if it was not compared; and that in words.


def measure(sequences: list[Sequence]) -> Reference:
    """Track in this process, from each start. AS_PAPER runs only where it differs from TRACKER."""
    pairs = [
        (sequence, tracker)
        for sequence, tracker in product(sequences, (TRACKER, AS_PAPER))
        if tracker == TRACKER or sequence.alias in PRINTED["without_parts"]
    ]
    found = {}
    with progress_bar(STARTS * sum(len(sequence.frames) for sequence, _ in pairs), "check") as bar:
        for sequence, tracker in pairs:
            record = SequenceRecord(sequence.id, sequence.annotation, scale=sequence.scale)
            cached = replace(sequence, frames=CachedFrames(sequence.frames))
            job = Job(TrackerSpec(tracker, {}, tracker), cached, record)
            runs = [perform(replace(job, repeat=start), bar.update)[1] for start in Repeat.shifted(0, STARTS)]
            boxes = files.digest(*(format_boxes(run.passes[0].boxes).encode() for run in runs))
            overlaps = [round(metrics.score(run)["overlap"], 6) for run in runs]
            measured = Measured(record.origin, cached.pixel_fingerprint(), boxes, overlaps, tracker)
            found[str(sequence.alias), record.origin, tracker] = measured
    return found


def read_reference(path: Path | None) -> Reference:
    """Read `path`, or else results/reference.json, which is installed with the package."""
    source = path or package_files("parttrack_cli.results") / "reference.json"
    try:
        entries = msgspec.json.decode(source.read_bytes(), type=dict[str, list[Measured]])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{source} is not a reference file: {error}") from None
    return {(name, entry.source, entry.tracker): entry for name in entries for entry in entries[name]}


def reference_text(reference: Reference) -> bytes:
    """Write the JSON that `read_reference` reads: for each sequence, an entry for each source and tracker."""
    entries: dict[str, list[Measured]] = {}
    for (name, _, _), entry in reference.items():
        entries.setdefault(name, []).append(entry)
    return msgspec.json.format(msgspec.json.encode(entries)) + b"\n"


def against_reference(now: Measured, reference: Measured | None) -> Verdict:
    """Require the same boxes on the same pixels, since the kernels give the same bits on every CPU."""
    if reference is None or reference.fingerprint != now.fingerprint:
        why = "other pixels or truth" if reference else "no reference for this source"
        return None, f"not compared: {why}"
    if reference.boxes == now.boxes and np.allclose(reference.overlaps, now.overlaps, rtol=0, atol=2e-6):
        return True, "identical boxes"
    return False, f"REGRESSION: differs; the reference has {reference.overlap:.3f}"


def against_floor(now: Measured) -> Verdict:
    """Compare with a floor a little under our own result, which holds even on other decoded pixels."""
    floor = config.shipped("paper/floors")[now.tracker].get(now.source)
    if floor is None:
        return None, "not compared: this source has never been measured"
    return (True, f"above {floor:.2f}") if now.overlap >= floor else (False, f"REGRESSION: below {floor:.2f}")
