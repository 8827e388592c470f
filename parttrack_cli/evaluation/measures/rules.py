"""Each benchmark's own way of scoring, as data. docs/measures.md gives the sources."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Rules:
    title: str
    summary: str
    headline: tuple[str, ...]  # the measures that the benchmark reports; it ranks by the first
    first_frame: Literal["truth", "given", "dropped"] = "truth"
    carry: bool = True  # a predicted box without area is replaced by the one before it
    # Rows of the truth that hold no box. "otb" also counts those with x or y <= 0, and makes them all
    # a miss for success but a hit for precision.
    invalid: Literal["skipped", "otb", "miss"] = "skipped"
    absent: Literal["skipped", "miss"] = "skipped"  # frames that the data set flags
    bounds: Literal["none", "clamped", "cut"] = "none"  # what the edge of the image does to boxes
    rounded: bool = False
    pooled: bool = False  # a sequence weighs as much as it has scored frames
    steps: tuple[int, int] = (21, 51)  # thresholds of the success curve, and of the precision curves
    trapezoid: bool = False  # all three scores are areas under their curves
    normalised_at: float | None = None  # None takes the mean of the curve


_OTB = Rules(
    "OTB",
    "AUC is the mean success over 21 thresholds; precision at 20 px; mean over sequences",
    ("auc", "precision", "success"),
    invalid="otb",
)

RULES = {
    "otb": _OTB,
    "paper": Rules(
        "Yao et al.",
        "labelled frames only; success is overlap above 0.5; mean over sequences",
        ("overlap", "centre_error", "success", "auc", "precision"),
        first_frame="given",
    ),
    "got10k": Rules(
        "GOT-10k",
        "AO and SR over the pooled visible frames after the first, boxes clamped to the image",
        ("overlap", "success", "success_75"),
        first_frame="dropped",
        carry=False,
        invalid="miss",
        bounds="clamped",
        pooled=True,
        steps=(101, 51),
    ),
    "lasot": replace(
        _OTB,
        title="LaSOT",
        summary="as OTB; absent frames are misses; normalised precision at 0.2",
        headline=("auc", "normalised_precision", "precision"),
        absent="miss",
        normalised_at=0.2,
    ),
    "uav123": replace(_OTB, title="UAV123", summary=f"as OTB: {_OTB.summary}"),
    "trackingnet": Rules(
        "TrackingNet",
        "boxes rounded; success and both precisions are trapezoid areas over 21 thresholds",
        ("auc", "normalised_precision", "precision"),
        carry=False,
        invalid="miss",
        rounded=True,
        steps=(21, 21),
        trapezoid=True,
    ),
    "vot": Rules(
        "VOT",
        "overlap with the true polygon inside the image; frames after the first, pooled",
        ("overlap", "auc", "success"),
        first_frame="dropped",
        carry=False,
        bounds="cut",
        pooled=True,
    ),
}

RESET = replace(
    RULES["vot"],
    title="VOT reset",
    summary="failure at zero overlap, restart 5 frames later; accuracy leaves out 10 frames from each start",
    headline=("accuracy", "failures"),
)

_NAMES = {
    "overlap": "mean overlap",
    "centre_error": "centre error (px)",
    "success": "success rate",
    "success_75": "success rate at 0.75",
    "auc": "success AUC",
    "precision": "precision",
    "normalised_precision": "normalised precision",
    "accuracy": "accuracy",
    "failures": "failures",
    "fps": "frames/s",
}
_GOT10K_NAMES = {"overlap": "AO", "success": "SR 0.5", "success_75": "SR 0.75"}
LOWER_IS_BETTER = ("centre_error", "failures")


def measure_name(measure: str, rules: Rules) -> str:
    """What the benchmark calls a measure."""
    return (_NAMES | _GOT10K_NAMES if rules is RULES["got10k"] else _NAMES)[measure]
