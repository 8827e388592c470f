"""The runs behind the paper's Figs. 2 to 5, as configs/paper/experiments.toml lists them."""

from typing import Any

import msgspec
import numpy as np

from parttrack_cli.evaluation.paper import published
from parttrack_cli.evaluation.running.jobs import Job, TrackerSpec, light_setup
from parttrack_cli.evaluation.running.plan import Plan
from parttrack_cli.evaluation.storage.records import Snapshot
from parttrack_cli.trackers.base import Tracker

TRACKER = "parttrack"
CANDIDATES = 100  # as in Fig. 3


def built_in(name: str) -> TrackerSpec:
    """One of our trackers with its preset."""
    return TrackerSpec(name, {}, name, name)


def add_experiments(plan: Plan) -> None:
    """Add the tracker's variants on every sequence, and its labelled parts where there are any."""
    for name in published.experiments()["variants"]:
        plan.add(built_in(name))
    preset = light_setup(built_in(TRACKER))
    assert preset
    for sequence in plan.sequences:
        if sequence.alias and (parts := published.experiments()["labelled_parts"].get(sequence.source)):
            # One label and one version for all sequences, as the part boxes are input, like the first box.
            tracker = TrackerSpec(TRACKER, {"parts": parts}, TRACKER, published.LABELLED_PARTS)
            setup = msgspec.structs.replace(preset, label=tracker.label, overrides=tracker.settings)
            plan.add(tracker, setup, only=sequence)


def take_snapshot(job: Job, tracker: Tracker[Any], row: int) -> Snapshot | None:
    """The weights and the best candidates of the paper's tracker, where the paper shows them."""
    wanted = job.protocol == "ope" and published.experiments()["snapshots"].get(job.source.alias) == row + 1
    if not wanted or not hasattr(tracker, "best_candidates") or not hasattr(tracker, "weights"):
        return None
    candidates = tracker.best_candidates(CANDIDATES)
    boxes = np.array([[root, *parts] for _, root, parts in candidates], float)
    scores = np.array([score for score, _, _ in candidates])
    return Snapshot(row, tracker.weights(), scores, job.sequence.from_tracker(boxes))
