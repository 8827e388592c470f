"""Reruns the paper's tracker, and compares it with our reference and with the paper's figures."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files as package_files
from pathlib import Path

import msgspec
import numpy as np

from parttrack_cli import config, files
from parttrack_cli.datasets.boxes.reader import format_boxes
from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation import metrics, protocols
from parttrack_cli.evaluation.paper import published
from parttrack_cli.evaluation.running.jobs import Job, Tick, describe, perform, source_of

TRACKER = "parttrack"
STARTS = 5


class Measured(msgspec.Struct, frozen=True):
    """The tracker on one sequence, from each of the five starts. The reference is one of these a sequence."""

    source: str
    fingerprint: str  # of the decoded pixels and the truth
    boxes: str  # a hash of them all, as the boxes themselves would repeat the annotation's first row
    overlaps: list[float]

    @property
    def overlap(self) -> float:
        return float(np.mean(self.overlaps))


@dataclass(frozen=True)
class Verdict:
    compared: bool
    passed: bool
    text: str


def measure(sequence: Sequence, tick: Tick) -> Measured:
    setup, source = describe(TRACKER, {}), source_of(sequence)
    runs = [perform(Job(setup, sequence, source, shift=shift), tick) for shift in protocols.shifts(STARTS)]
    return Measured(
        source=sequence.source,
        fingerprint=sequence.pixel_fingerprint(),
        boxes=files.digest(*(format_boxes(run.passes[0].boxes).encode() for run in runs)),
        overlaps=[round(metrics.score(run)["overlap"], 6) for run in runs],
    )


def read_reference(path: Path | None) -> dict[str, Measured]:
    """From `path`, or else results/reference.json, which is installed with the package."""
    source = path or package_files("parttrack_cli.results") / "reference.json"
    try:
        return msgspec.json.decode(source.read_bytes(), type=dict[str, Measured])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{source} is not a reference file: {error}") from None


def write_reference(path: Path, measured: dict[str, Measured]) -> None:
    files.write(path, msgspec.json.format(msgspec.json.encode(measured)) + b"\n")


def against_reference(now: Measured, reference: Measured | None) -> Verdict:
    """The kernels give the same bits on every CPU, so on the same pixels nothing may differ."""
    if reference is None:
        return Verdict(False, True, "not compared: no reference")
    if reference.fingerprint != now.fingerprint:
        return Verdict(False, True, "not compared: other pixels or truth")
    if reference.boxes == now.boxes and np.allclose(reference.overlaps, now.overlaps, rtol=0, atol=2e-6):
        return Verdict(True, True, "identical boxes")
    return Verdict(True, False, f"REGRESSION: differs; the reference has {reference.overlap:.3f}")


def against_paper(now: Measured, sequence: Sequence) -> Verdict:
    limits = config.shipped("paper/tolerances")
    printed = published.figure("overlap", TRACKER, sequence.alias)
    assert printed is not None
    if sequence.alias not in limits["compared"]:
        return Verdict(False, True, "not compared: no tolerance has been measured")
    tolerance = limits["stand_in" if sequence.stand_in else "tolerance"]
    if now.overlap >= printed - tolerance:
        return Verdict(True, True, f"within {tolerance:g} or above")
    floor = limits["shortfalls"].get(sequence.alias, printed - tolerance)
    if now.overlap >= floor:
        return Verdict(True, True, f"known shortfall (floor {floor:g})")
    return Verdict(True, False, f"REGRESSION: below {floor:.2f}")


def problems(verdicts: dict[str, tuple[Verdict, Verdict]], required: list[str]) -> Iterator[str]:
    """Why the check fails, if it does. `verdicts` holds each sequence's against reference and paper."""
    if failed := [name for name, both in verdicts.items() if not all(one.passed for one in both)]:
        yield f"regression on {', '.join(failed)}"
    if not any(one.compared for both in verdicts.values() for one in both):
        yield "nothing could be compared"
    if lacking := [name for name in required if name not in verdicts or not verdicts[name][0].compared]:
        yield f"required, but not compared with the reference: {', '.join(lacking)}"
