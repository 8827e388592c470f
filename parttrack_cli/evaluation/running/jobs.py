"""One job: a tracker on a sequence under a protocol. This is the only tracking loop behind stored runs."""

import json
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from parttrack_cli.datasets.sequence import Annotation, Sequence
from parttrack_cli.errors import RunError
from parttrack_cli.evaluation import protocols
from parttrack_cli.evaluation.measures.regions import visible_overlap
from parttrack_cli.evaluation.paper import published
from parttrack_cli.evaluation.records import FORMAT, Pass, Protocol, Run, Setup, Snapshot, Source
from parttrack_cli.geometry import Box, Floats, has_area
from parttrack_cli.trackers import registry
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.paper.tracker import PartTracker
from parttrack_cli.version import VERSION

Tick = Callable[[], object]  # called after every frame
CANDIDATES = 100  # as in the paper's Fig. 3


@dataclass(frozen=True)
class Job:
    setup: Setup
    sequence: Sequence
    source: Source
    protocol: Protocol = "ope"
    seed: int = 0
    shift: tuple[int, int] = (0, 0)

    @property
    def variant(self) -> str:
        if not self.setup.deterministic:
            return f"seed{self.seed}"
        return "exact" if self.shift == (0, 0) else "shift{:+d}{:+d}".format(*self.shift)

    @property
    def frames(self) -> int:
        """How many it will track, at most."""
        annotation = self.sequence.annotation
        return sum(len(annotation.truth) - one.row for one in protocols.starts(self.protocol, annotation))

    def is_done_by(self, run: Run) -> bool:
        ours = (self.setup.version, self.setup.overrides, self.source.fingerprint, self.seed, self.shift)
        return ours == (run.setup.version, run.setup.overrides, run.source.fingerprint, run.seed, run.shift)

    def __str__(self) -> str:
        repeat = "" if self.variant in ("exact", "seed0") else f" ({self.variant})"
        return f"{self.setup.label} on {self.sequence.alias or self.sequence.source}{repeat}"


def describe(name: str, overrides: dict[str, Any], tick: Tick | None = None) -> Setup:
    """Check a tracker's name and settings, and note all that decides its boxes."""
    with closing(registry.create(name, **overrides)) as tracker:
        # Through JSON, so that settings equal those of a stored run.
        overrides, settings = json.loads(msgspec.json.encode([overrides, tracker.settings]))
        changes = ",".join(f"{key}={_plain(value)}" for key, value in sorted(overrides.items()))
        label = registry.label(name) + (f"[{changes}]" if changes else "")
        return Setup(name, label, overrides, settings, registry.code_version(tracker), tracker.deterministic)


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def source_of(sequence: Sequence) -> Source:
    return Source(
        key=sequence.key,
        annotation=sequence.annotation,
        fingerprint=sequence.fingerprint(),
        scale=sequence.scale,
        alias=sequence.alias,
        stand_in=sequence.stand_in,
        address=sequence.alias or sequence.address,
    )


def perform(job: Job, tick: Tick = lambda: None) -> Run:
    registry.seed_globals(job.seed)
    annotation = _with_frame_size(job.sequence)
    with closing(registry.create(job.setup.tracker, job.seed, **job.setup.overrides)) as tracker:
        if registry.code_version(tracker) != job.setup.code_version:
            raise RunError("the tracker's code has changed since the start, or differs on this worker")
        follower = _Follower(job, tracker, annotation, tick)
        passes = protocols.run_protocol(job.protocol, annotation, follower.follow)
    return Run(
        format=FORMAT,
        package_version=VERSION,
        created=time.time(),
        setup=job.setup,
        source=msgspec.structs.replace(job.source, annotation=annotation),
        protocol=job.protocol,
        variant=job.variant,
        seed=job.seed,
        shift=job.shift,
        passes=passes,
        snapshot=follower.snapshot,
    )


def _with_frame_size(sequence: Sequence) -> Annotation:
    if sequence.annotation.frame_size:
        return sequence.annotation
    height, width = next(sequence.frames.read()).shape[:2]
    return replace(sequence.annotation, frame_size=(width, height))


@dataclass
class _Follower:
    job: Job
    tracker: Tracker[Any]
    annotation: Annotation
    tick: Tick
    snapshot: Snapshot | None = None

    def follow(self, start: protocols.Start) -> Pass:
        sequence = self.job.sequence
        first = Box(*(sequence.to_tracker(start.box) + np.array([*self.job.shift, 0, 0])).tolist())
        estimates: list[Estimate] = []
        seconds, failed = [], False
        for row, frame in enumerate(sequence.read(start.row), start.row):
            began = time.perf_counter()
            if estimates:
                estimates.append(self.tracker.update(frame))
            else:
                self.tracker.init(frame, first)
                estimates.append(Estimate(first))
            seconds.append(time.perf_counter() - began)
            self.tick()
            self._take_snapshot(row)
            if failed := start.until_failure and row > start.row and self._has_left(estimates[-1].box, row):
                break
        confidence = np.array([estimate.confidence for estimate in estimates], float)
        rated = not np.isnan(confidence).all()
        return Pass(
            start=start.row,
            boxes=sequence.from_tracker(np.array([estimate.box for estimate in estimates], float)),
            seconds=np.array(seconds),
            confidence=confidence if rated else None,
            lost=np.array([estimate.lost for estimate in estimates]) if rated else None,
            parts=self._parts(estimates),
            rescale=start.rescale,
            failed=failed,
        )

    def _has_left(self, box: Box, row: int) -> bool:
        annotation = self.annotation
        if not has_area(annotation.truth[row]) or (
            annotation.visible is not None and not annotation.visible[row]
        ):
            return False
        return bool(visible_overlap(self.job.sequence.from_tracker(np.array([box])), annotation, row)[0] <= 0)

    def _parts(self, estimates: list[Estimate]) -> Floats | None:
        parts = np.full((len(estimates), max(len(estimate.parts) for estimate in estimates), 4), np.nan)
        for row, estimate in zip(parts, estimates, strict=True):
            row[: len(estimate.parts)] = np.reshape(estimate.parts, (-1, 4))
        return self.job.sequence.from_tracker(parts) if parts.size else None

    def _take_snapshot(self, row: int) -> None:
        wanted = self.job.protocol == "ope" and published.experiments()["snapshots"].get(
            self.job.source.alias
        )
        if wanted and row == wanted - 1 and isinstance(self.tracker, PartTracker):
            candidates = self.tracker.best_candidates(CANDIDATES)
            boxes = np.array([[root, *parts] for _, root, parts in candidates], float)
            scores = np.array([score for score, _, _ in candidates])
            self.snapshot = Snapshot(
                row, self.tracker.weights(), scores, self.job.sequence.from_tracker(boxes)
            )
