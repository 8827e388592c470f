"""The runs behind the paper's Figs. 2 to 5, as configs/paper/experiments.toml lists them."""

from typing import Any

import numpy as np

from parttrack_cli import config
from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.evaluation.running.plan import Job, TrackerSpec
from parttrack_cli.evaluation.store.records import Snapshot
from parttrack_cli.paper.published import LABELLED_PARTS, TRACKER
from parttrack_cli.trackers.base import Tracker

CANDIDATES = 100  # Fig. 3 shows so many.
_EXPERIMENTS = config.shipped("paper/experiments")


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
