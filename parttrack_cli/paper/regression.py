"""Reruns the paper's tracker, and compares it with our reference and with floors under its overlap."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib.resources import files as package_files
from pathlib import Path

import msgspec
import numpy as np

from parttrack_cli import config, files
from parttrack_cli.datasets.boxes.reader import format_boxes
from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.running.plan import Job, Progress, Repeat, TrackerSpec
from parttrack_cli.evaluation.running.tracking import CachedFrames, perform
from parttrack_cli.evaluation.store.records import SequenceRecord
from parttrack_cli.paper import published

STARTS = 5


class Measured(msgspec.Struct, frozen=True):
    """The tracker on one source of a sequence, from each of the five starts."""

    source: str
    fingerprint: str  # of the decoded pixels and the truth
    boxes: str  # a hash of them all, as the boxes themselves would repeat the annotation's first row
    overlaps: list[float]
    tracker: str = published.TRACKER

    @property
    def overlap(self) -> float:
        return float(np.mean(self.overlaps))


Key = tuple[str, str, str]  # the paper's name for a sequence, its source, and the tracker
Reference = dict[Key, Measured]
Verdict = tuple[bool | None, str]  # whether it passed, or None if it was not compared; and the words for that


def trackers_on(sequence: Sequence) -> list[str]:
    """List our configurations, which differ only where the paper's tracker has no parts."""
    return published.columns()[: 2 if sequence.alias in published.printed()["without_parts"] else 1]


def measure(sequence: Sequence, progress: Progress) -> Reference:
    """Track in this process, with each configuration from each start."""
    source, found = SequenceRecord(sequence.id, sequence.annotation, scale=sequence.scale), {}
    sequence = replace(sequence, frames=CachedFrames(sequence.frames))
    repeats = Repeat.shifted(0, STARTS)
    for name in trackers_on(sequence):
        jobs = (Job(TrackerSpec(name, {}, name), sequence, source, repeat=repeat) for repeat in repeats)
        runs = [perform(job, progress)[1] for job in jobs]
        boxes = files.digest(*(format_boxes(run.passes[0].boxes).encode() for run in runs))
        overlaps = [round(metrics.score(run)["overlap"], 6) for run in runs]
        measured = Measured(sequence.annotation.id, sequence.pixel_fingerprint(), boxes, overlaps, name)
        found[str(sequence.alias), sequence.annotation.id, name] = measured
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
    if (floor := config.shipped("paper/floors")[now.tracker].get(now.source)) is None:
        return None, "not compared: this source has never been measured"
    return (True, f"above {floor:.2f}") if now.overlap >= floor else (False, f"REGRESSION: below {floor:.2f}")


def problems(verdicts: dict[Key, tuple[Verdict, Verdict]], required: Iterable[Key]) -> Iterator[str]:
    """Say why the check fails, if it does. `verdicts` are against the reference and against the floor."""
    outcomes = {key: [passed for passed, _ in both] for key, both in verdicts.items()}
    if failed := {key[0]: None for key in outcomes if False in outcomes[key]}:
        yield f"regression on {', '.join(failed)}"
    if all(both == [None, None] for both in outcomes.values()):
        yield "nothing could be compared"
    if lacking := {key[0]: None for key in required if outcomes.get(key, [None])[0] is None}:
        yield f"required, but not compared with the reference: {', '.join(lacking)}"
