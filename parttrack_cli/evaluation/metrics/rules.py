"""Each benchmark's own way of scoring, as configs/rules.toml gives it."""

from functools import cache
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from parttrack_cli.config import shipped
from parttrack_cli.evaluation.store.records import Run


class Rules(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How one benchmark turns boxes into figures."""

    title: str
    summary: str
    headline: tuple[str, ...]  # The measures that the benchmark reports. It ranks by the first.
    first_frame: Literal["truth", "given", "dropped"] = "truth"  # Which box is scored there, if any.
    outlines: bool = False  # Masks get DAVIS's J and F, curves are of boxes, and the last frame is left out.
    carry: bool = True  # A predicted box without area is replaced by the one before it.
    # How rows of the truth count that hold no box. "otb" also takes those with x or y <= 0 for such rows,
    # and makes them all a miss for success but a hit for precision.
    invalid: Literal["skipped", "otb", "miss"] = "skipped"
    sparse: bool = False  # Such rows were never labelled, which does not mean that the target is absent.
    absent: Literal["skipped", "miss"] = "skipped"  # How frames count that the data set flags as absent.
    regions: Literal["boxes", "clamped", "exact", "pysot", "toolkit"] = "boxes"  # See regions.py.
    rounded: bool = False  # Boxes are rounded to whole pixels.
    cuts_long: bool = False  # A result with more rows than the truth is scored on its first rows.
    pooled: bool = False  # A sequence weighs as much as it has scored frames.
    success_steps: int = 21  # The thresholds of the success curve.
    precision_steps: int = 51
    # MATLAB counts the upper half of 0:0.05:1 down from 1. The last bit decides frames right on a threshold.
    matlab_steps: bool = False
    inclusive: bool = False  # An overlap equal to the threshold is a success.
    trapezoid: bool = False  # All three scores are areas under their curves.
    normalised_at: float | None = None  # Normalised precision is read here, or else is its curve's mean.
    mean_rate: bool = False  # Speed is the mean of 1/t over all frames, not updates over their seconds.
    eao_window: tuple[int, int] = (100, 356)  # EAO is the mean over runs of these lengths, inclusive.
    protocol: Literal["reset", "anchors", "longterm"] | None = None  # One of VOT's, with its own measures.
    prefix: str = ""  # pytracking puts this before a sequence's name in its result files.
    names: tuple[tuple[str, str], ...] = ()  # The benchmark's own names for measures.

    def for_boxes(self) -> "Rules":
        """Return these rules with the headline of a table in which no tracker has masks."""
        return replace(self, headline=("auc", "overlap", "precision")) if self.outlines else self

    def lower_is_better(self, measure: str) -> bool:
        """Give a measure's direction. Robustness is failures under resets, and successes under anchors."""
        return measure in ("centre_error", "failures") or (measure, self.protocol) == ("robustness", "reset")


def _completed(like: str = "", **own: Any) -> dict[str, Any]:
    """Fill in an entry of the table from the benchmark that it is like."""
    return _completed(**_TABLE["benchmarks"][like]) | own if like else own


_TABLE = shipped("rules")
RULES = {name: msgspec.convert(_completed(**entry), Rules) for name, entry in _TABLE["benchmarks"].items()}


@cache
def under_protocol(name: str, protocol: str) -> Rules:
    """Return the rules that a name in RULES stands for under a protocol. VOT's protocols bring their own."""
    if protocol not in _TABLE["protocols"]:
        return RULES[name]
    rules = msgspec.convert(_completed(**_TABLE["protocols"][protocol]), Rules)
    window = (RULES[name] if protocol == "reset" else rules).eao_window
    return replace(rules, eao_window=window, summary=rules.summary.format(*window))


def rules_of(run: Run) -> Rules:
    """Return the rules by which a run is scored."""
    return under_protocol(run.source.annotation.rules, run.protocol)


def measure_name(measure: str, rules: Rules) -> str:
    """Return what the benchmark calls a measure."""
    return str((_TABLE["names"] | dict(rules.names)).get(measure, measure))
