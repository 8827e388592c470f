"""The paper's printed figures, and our names for its trackers."""

from parttrack_cli import config

TRACKER = "parttrack"
AS_PAPER = "parttrack-as-paper"  # It has no parts on the three small targets, as the paper ran it.
# The variants of the side experiments. The last has model-labelled part boxes.
NO_PARTS, ONE_STAGE, LABELLED_PARTS = "parttrack-noparts", "parttrack-pegasos", "parttrack-labelled-parts"
PICTURED = (TRACKER, "struck", "ct", "mil", "frag", "vtd")  # The paper draws these on frames.
PRINTED = config.shipped("paper/printed")
THIRTEEN = {
    name: f"paper/{name}" for name in PRINTED["tables"]["overlap"]
}  # Their ids, in the paper's order.


def columns() -> list[str]:
    """List the trackers of the paper's tables, with its own in both of our configurations."""
    return [TRACKER, AS_PAPER, *PRINTED["trackers"][1:]]


def figures(tracker: str, sequence: str | None) -> dict[str, float]:
    """Return what the paper prints for a tracker on a sequence, by measure. It may print nothing."""
    tracker = TRACKER if tracker == AS_PAPER else tracker
    if tracker in PRINTED["trackers"] and sequence in THIRTEEN:
        column = PRINTED["trackers"].index(tracker)
        return {measure: table[sequence][column] for measure, table in PRINTED["tables"].items()}
    if tracker in PRINTED["training"] and sequence == "david":
        return {"success": PRINTED["training"][tracker]}
    return dict(zip(PRINTED["tables"], PRINTED["parts"].get(tracker, {}).get(sequence, ()), strict=False))
