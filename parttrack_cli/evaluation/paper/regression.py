"""Reruns the paper's tracker, and compares it with our reference and with the paper's figures."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from importlib.resources import files as package_files
from pathlib import Path

import msgspec
import numpy as np

from parttrack_cli import config, files
from parttrack_cli.datasets.boxes.reader import format_boxes
from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.paper import published
from parttrack_cli.evaluation.paper.experiments import TRACKER
from parttrack_cli.evaluation.running.frames import Held
from parttrack_cli.evaluation.running.jobs import Job, TrackerSpec, repeats_of
from parttrack_cli.evaluation.running.tracking import Progress, perform
from parttrack_cli.evaluation.store.records import SequenceRecord

STARTS = 5


class Measured(msgspec.Struct, frozen=True):
    """The tracker on one source of a sequence, from each of the five starts."""

    source: str
    fingerprint: str  # of the decoded pixels and the truth
    boxes: str  # a hash of them all, as the boxes themselves would repeat the annotation's first row
    overlaps: list[float]

    @property
    def overlap(self) -> float:
        return float(np.mean(self.overlaps))


Key = tuple[str, str]  # the paper's name for a sequence, and its source
Reference = dict[Key, Measured]


@dataclass(frozen=True)
class Verdict:
    """The outcome of one comparison. One that was not made counts as passed."""

    compared: bool
    passed: bool
    text: str


def measure(sequence: Sequence, progress: Progress) -> Measured:
    """Track in this process, from each start."""
    tracker, source = (
        TrackerSpec(TRACKER, {}, TRACKER),
        SequenceRecord(sequence.key, sequence.annotation, scale=sequence.scale),
    )
    sequence = replace(sequence, frames=Held(sequence.frames))
    runs = [
        perform(Job(tracker, sequence, source, repeat=start), progress)[1]
        for start in repeats_of(True, 0, STARTS)
    ]
    return Measured(
        source=sequence.source,
        fingerprint=sequence.pixel_fingerprint(),
        boxes=files.digest(*(format_boxes(run.passes[0].boxes).encode() for run in runs)),
        overlaps=[round(metrics.score(run)["overlap"], 6) for run in runs],
    )


def read_reference(path: Path | None) -> Reference:
    """From `path`, or else results/reference.json, which is installed with the package."""
    source = path or package_files("parttrack_cli.results") / "reference.json"
    try:
        entries = msgspec.json.decode(source.read_bytes(), type=dict[str, list[Measured]])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{source} is not a reference file: {error}") from None
    return {(name, one.source): one for name, sources in entries.items() for one in sources}


def reference_text(reference: Reference) -> bytes:
    """The JSON that `read_reference` reads: for each sequence, a list with an entry for each source."""
    entries: dict[str, list[Measured]] = {}
    for (name, _), one in reference.items():
        entries.setdefault(name, []).append(one)
    return msgspec.json.format(msgspec.json.encode(entries)) + b"\n"


def against_reference(now: Measured, reference: Measured | None) -> Verdict:
    """The kernels give the same bits on every CPU, so on the same pixels nothing may differ."""
    if reference is None:
        return Verdict(False, True, "not compared: no reference for this source")
    if reference.fingerprint != now.fingerprint:
        return Verdict(False, True, "not compared: other pixels or truth")
    if reference.boxes == now.boxes and np.allclose(reference.overlaps, now.overlaps, rtol=0, atol=2e-6):
        return Verdict(True, True, "identical boxes")
    return Verdict(True, False, f"REGRESSION: differs; the reference has {reference.overlap:.3f}")


def against_paper(now: Measured, name: str) -> Verdict:
    """Compares with the paper's Table 1, within the tolerance of the source that was tracked."""
    limits = config.shipped("paper/tolerances")
    printed, tolerance = published.figure("overlap", TRACKER, name), limits["sources"].get(now.source)
    if printed is None or tolerance is None:
        return Verdict(False, True, "not compared: this source has never been measured")
    if now.overlap < printed - tolerance:
        return Verdict(True, False, f"REGRESSION: below {printed - tolerance:.2f}")
    if now.overlap < printed - limits["close"]:
        return Verdict(True, True, f"known shortfall (floor {printed - tolerance:.2f})")
    return Verdict(True, True, f"within {limits['close']:g} or above")


def problems(verdicts: dict[Key, tuple[Verdict, Verdict]], required: Iterable[Key]) -> Iterator[str]:
    """Why the check fails, if it does. `verdicts` holds those against the reference and against the paper."""
    if failed := [name for (name, _), both in verdicts.items() if not all(one.passed for one in both)]:
        yield f"regression on {', '.join(failed)}"
    if not any(one.compared for both in verdicts.values() for one in both):
        yield "nothing could be compared"
    if lacking := [key[0] for key in required if key not in verdicts or not verdicts[key][0].compared]:
        yield f"required, but not compared with the reference: {', '.join(lacking)}"
