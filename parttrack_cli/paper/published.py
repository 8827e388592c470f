"""What the paper published: its figures, its trackers and its experiments, as configs/paper/ lists them."""

import math
from typing import Any

import numpy as np

from parttrack_cli import config
from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.evaluation.running.plan import Job, TrackerSpec
from parttrack_cli.evaluation.store.records import Snapshot
from parttrack_cli.trackers.base import Tracker

TRACKER = "parttrack"
AS_PAPER = "parttrack-as-paper"  # It has no parts on the three small targets, as the paper ran it.
# The variants of the side experiments. The last has model-labelled part boxes.
NO_PARTS, ONE_STAGE, LABELLED_PARTS = "parttrack-noparts", "parttrack-pegasos", "parttrack-labelled-parts"
PICTURED = (TRACKER, "struck", "ct", "mil", "frag", "vtd")  # The paper draws these on frames.
PRINTED = config.shipped("paper/printed")
THIRTEEN = {name: f"paper/{name}" for name in PRINTED["tables"]["overlap"]}  # Their ids, in order.
CANDIDATES = 100  # Fig. 3 shows so many.
_EXPERIMENTS = config.shipped("paper/experiments")


def columns() -> list[str]:
    """List the trackers of the paper's tables, with its own in both of our configurations."""
    return [TRACKER, AS_PAPER, *PRINTED["trackers"][1:]]


def figures(tracker: str, sequence: str | None) -> dict[str, float]:
    """Return what the paper prints for a tracker on a sequence, by measure. It may print nothing."""
    tracker = TRACKER if tracker == AS_PAPER else tracker
    if tracker in PRINTED["trackers"] and sequence in THIRTEEN:
        column = PRINTED["trackers"].index(tracker)
        return {measure: table[sequence][column] for measure, table in PRINTED["tables"].items()}
    row = (PRINTED["training"] | PRINTED["parts"]).get(tracker, {}).get(sequence, [math.nan] * 3)
    known = zip(PRINTED["tables"], row, strict=True)
    return {measure: value for measure, value in known if not math.isnan(value)}


def side_experiments(sequences: list[Sequence]) -> list[TrackerSpec]:
    """List the tracker's variants, and its labelled parts if any of the sequences has them."""
    specs = [TrackerSpec(name, {}, name, name, side=True) for name in _EXPERIMENTS["variants"]]
    parts = {source: {"parts": boxes} for source, boxes in _EXPERIMENTS["labelled_parts"].items()}
    if any(sequence.alias and sequence.annotation.id in parts for sequence in sequences):
        specs.append(TrackerSpec(TRACKER, {}, LABELLED_PARTS, TRACKER, side=True, by_sequence=parts))
    return specs


def take_snapshot(job: Job, tracker: Tracker[Any], row: int) -> Snapshot | None:
    """Record the weights and the best candidates of the paper's tracker, where the paper shows them."""
    wanted = job.protocol == "ope" and _EXPERIMENTS["snapshots"].get(job.record.name) == row + 1
    if not wanted or not hasattr(tracker, "best_candidates") or not hasattr(tracker, "weights"):
        return None
    candidates = tracker.best_candidates(CANDIDATES)
    boxes = np.array([[root, *parts] for _, root, parts in candidates], float)
    scores = np.array([score for score, _, _ in candidates])
    return Snapshot(row, tracker.weights(), scores, job.sequence.from_tracker(boxes))
