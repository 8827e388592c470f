"""Each benchmark's own way of scoring, as data. docs/measures.md gives the sources."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from parttrack_cli.evaluation.store.records import Run


@dataclass(frozen=True)
class Rules:
    """How one benchmark turns boxes into figures."""

    title: str
    summary: str
    headline: tuple[str, ...]  # the measures that the benchmark reports; it ranks by the first
    first_frame: Literal["truth", "given", "dropped"] = "truth"
    outlines: bool = (
        False  # masks get DAVIS's J and F, the curves are of boxes, and the last frame is left out
    )
    carry: bool = True  # a predicted box without area is replaced by the one before it
    # Rows of the truth that hold no box. "otb" also counts those with x or y <= 0, and makes them all
    # a miss for success but a hit for precision.
    invalid: Literal["skipped", "otb", "miss"] = "skipped"
    sparse: bool = False  # such rows were never labelled, which does not mean that the target is absent
    absent: Literal["skipped", "miss"] = "skipped"  # frames that the data set flags
    # How overlap is measured: of the boxes as they are, or as a function of regions.py does it.
    regions: Literal["boxes", "clamped", "exact", "pysot", "toolkit"] = "boxes"
    rounded: bool = False
    cuts_long: bool = False  # a result with more rows than the truth is scored on its first rows
    pooled: bool = False  # a sequence weighs as much as it has scored frames
    success_steps: int = 21
    precision_steps: int = 51
    # MATLAB counts the upper half of 0:0.05:1 down from 1. The last bit decides frames right on a threshold.
    matlab_steps: bool = False
    inclusive: bool = False  # an overlap equal to the threshold is a success
    trapezoid: bool = False  # all three scores are areas under their curves
    normalised_at: float | None = None  # None takes the mean of the curve
    mean_rate: bool = False  # speed is the mean of 1/t over all frames, not updates over their seconds
    eao_window: tuple[int, int] = (100, 356)  # EAO is the mean over runs of these lengths, inclusive
    protocol: Literal["reset", "anchors", "longterm"] | None = None  # one of VOT's, with its own measures
    prefix: str = ""  # what pytracking puts before a sequence's name in its result files
    names: tuple[tuple[str, str], ...] = ()  # measures that the benchmark has its own name for

    def for_boxes(self) -> "Rules":
        """Return these rules with the headline of a table in which no tracker has masks."""
        return replace(self, headline=("auc", "overlap", "precision")) if self.outlines else self

    def lower_is_better(self, measure: str) -> bool:
        """Give a measure's direction. Robustness is failures under resets, and successes under anchors."""
        return measure in ("centre_error", "failures") or (measure, self.protocol) == ("robustness", "reset")


_OTB = Rules(
    "OTB",
    "AUC is the mean success over 21 thresholds; precision at 20 px; mean over sequences",
    ("auc", "precision", "success"),
    invalid="otb",
)
_PLAIN = Rules(
    "plain",
    "labelled frames only; success is overlap above 0.5; mean over sequences",
    ("overlap", "centre_error", "success", "auc", "precision"),
    first_frame="given",
)
_LASOT = replace(
    _OTB,
    title="LaSOT",
    summary="as OTB; absent frames are misses; normalised precision at 0.2",
    headline=("auc", "normalised_precision", "precision"),
    absent="miss",
    cuts_long=True,
    normalised_at=0.2,
)
_VOT = Rules(
    "VOT",
    "overlap with the true polygon inside the image; frames after the first, pooled",
    ("overlap", "auc", "success"),
    first_frame="dropped",
    carry=False,
    regions="exact",
    pooled=True,
)


def _as_otb(title: str, prefix: str = "") -> Rules:
    return replace(_OTB, title=title, summary=f"as OTB: {_OTB.summary}", matlab_steps=True, prefix=prefix)


RULES = {
    "plain": _PLAIN,
    "otb": _OTB,
    "paper": replace(_PLAIN, title="Yao et al.", sparse=True),
    "got10k": Rules(
        "GOT-10k",
        "AO and SR over the pooled visible frames after the first, boxes clamped to the image",
        ("overlap", "success", "success_75"),
        first_frame="dropped",
        carry=False,
        invalid="miss",
        regions="clamped",
        pooled=True,
        success_steps=101,
        mean_rate=True,
        names=(("overlap", "AO"), ("success", "SR 0.5"), ("success_75", "SR 0.75")),
    ),
    "lasot": _LASOT,
    "lasot-ext": replace(_LASOT, title="LaSOT-ext"),
    "tnl2k": replace(_LASOT, title="TNL2K"),
    "avist": replace(_LASOT, title="AVisT", cuts_long=False, headline=("auc", "success", "success_75")),
    "uav123": _as_otb("UAV123", "uav_"),
    "uav123-10fps": _as_otb("UAV123@10fps", "uav_"),
    "dtb70": _as_otb("DTB70"),
    "tc128": _as_otb("TC128", "tpl_"),
    "nfs": _as_otb("NfS", "nfs_"),
    "trackingnet": Rules(
        "TrackingNet",
        "boxes rounded; success and both precisions are trapezoid areas over 21 thresholds",
        ("auc", "normalised_precision", "precision"),
        carry=False,
        invalid="miss",
        rounded=True,
        cuts_long=True,
        precision_steps=21,
        inclusive=True,
        trapezoid=True,
    ),
    "davis": Rules(
        "DAVIS",
        "J and F of masks; AUC of boxes on the true masks' bounds; first and last frames left out",
        ("jf", "j", "f", "auc"),
        first_frame="dropped",
        outlines=True,
    ),
    "vot": _VOT,
    "vot2016": replace(_VOT, title="VOT2016", eao_window=(108, 371)),
    "vot2019": replace(_VOT, title="VOT2019", eao_window=(46, 291)),
}

_ANCHORS = replace(
    _VOT,
    title="VOT anchors",
    summary="failure is 10 frames in a row at an overlap of 0.1 or less; EAO over 115 to 754 frames",
    headline=("eao", "accuracy", "robustness"),
    regions="toolkit",
    eao_window=(115, 754),
    protocol="anchors",
)
_LONGTERM = replace(
    _VOT,
    title="VOT long-term",
    summary="precision and recall of overlap, at the confidence threshold that gives the best F-score",
    headline=("f_score", "precision", "recall"),
    regions="toolkit",
    pooled=False,
    protocol="longterm",
)


@cache
def under_protocol(name: str, protocol: str) -> Rules:
    """Return the rules that a key of RULES stands for under a protocol. VOT's protocols bring their own."""
    own = RULES[name]
    if protocol == "reset":
        return replace(
            _VOT,
            title="VOT reset",
            summary="failure at zero overlap, restart 5 frames later; robustness is failures in 100 frames; "
            "EAO over {} to {} frames".format(*own.eao_window),
            headline=("eao", "accuracy", "robustness", "failures"),
            regions="pysot",
            eao_window=own.eao_window,
            protocol="reset",
        )
    return {"anchors": _ANCHORS, "longterm": _LONGTERM}.get(protocol, own)


def rules_of(run: Run) -> Rules:
    """Return the rules by which a run is scored."""
    return under_protocol(run.source.annotation.rules, run.protocol)


_NAMES = {
    "overlap": "mean overlap",
    "centre_error": "centre error (px)",
    "success": "success rate",
    "success_75": "success rate at 0.75",
    "auc": "success AUC",
    "normalised_precision": "normalised precision",
    "eao": "EAO",
    "f_score": "F-score",
    "j": "J",
    "f": "F",
    "jf": "J&F",
    "fps": "frames/s",
}


def measure_name(measure: str, rules: Rules) -> str:
    """Return what the benchmark calls a measure."""
    return (_NAMES | dict(rules.names)).get(measure, measure)
