"""The paper's printed figures, and the experiments that rebuild them."""

from functools import cache
from typing import Any

from parttrack_cli import config

TRACKER = "parttrack"
AS_PAPER = "parttrack-as-paper"  # without parts on the three small targets, as the paper ran it
LABELLED_PARTS = "parttrack-labelled-parts"  # the label of runs with model-labelled part boxes
PICTURED = (TRACKER, "struck", "ct", "mil", "frag", "vtd")  # The paper draws these on frames.


@cache
def printed() -> dict[str, Any]:
    return config.shipped("paper/printed")


@cache
def experiments() -> dict[str, Any]:
    return config.shipped("paper/experiments")


def sequences() -> list[str]:
    """List the thirteen, in the order of the paper's tables."""
    return list(printed()["tables"]["overlap"])


def columns() -> list[str]:
    """List the trackers of the paper's tables, with its own in both of our configurations."""
    return [TRACKER, AS_PAPER, *printed()["trackers"][1:]]


def figures(tracker: str, sequence: str | None) -> dict[str, float]:
    """Return what the paper prints for a tracker on a sequence, by measure. It may print nothing."""
    paper = printed()
    tracker = TRACKER if tracker == AS_PAPER else tracker
    if tracker in paper["trackers"] and sequence in sequences():
        column = paper["trackers"].index(tracker)
        return {measure: table[sequence][column] for measure, table in paper["tables"].items()}
    if tracker in paper["training"] and sequence == "david":
        return {"success": paper["training"][tracker]}
    return dict(zip(paper["tables"], paper["parts"].get(tracker, {}).get(sequence, ()), strict=False))
