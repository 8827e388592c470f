"""From boxes and truth to the measures, by a benchmark's rules."""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.measures import regions
from parttrack_cli.evaluation.measures.rules import RESET, RULES, Rules
from parttrack_cli.evaluation.records import Pass, Run
from parttrack_cli.geometry import Floats, has_area, overlap

BURN_IN = 10  # frames from each start that the reset protocol's accuracy leaves out
CURVES = ("success", "precision", "normalised_precision")


class FrameScores(NamedTuple):
    """One entry for each frame that the rules count."""

    rows: NDArray[np.intp]  # of the truth
    overlap: Floats
    centre_error: Floats  # in pixels of the frames that the tracker saw
    normalised_error: Floats
    labelled: NDArray[np.bool_]  # False where the values are the rules' verdict, and no measurement


@dataclass(frozen=True)
class Score:
    """Of one run, or the mean of several. A measure is NaN where nothing could be scored."""

    measures: dict[str, float]  # see `score`
    curves: dict[str, Floats]  # for CURVES, at `thresholds`
    frames: int  # how many were scored
    weight: float  # of this sequence in a mean over sequences
    updates: float = 0  # timed updates, and the seconds that they took
    seconds: float = 0

    def __getitem__(self, measure: str) -> float:
        if measure == "fps":
            return self.updates / self.seconds if self.seconds else math.nan
        return self.measures[measure]


def rules_of(run: Run) -> Rules:
    return RESET if run.protocol == "reset" else RULES[run.source.annotation.rules]


@cache
def thresholds(rules: Rules) -> dict[str, Floats]:
    ends = zip(CURVES, (1, 50, 0.5), (rules.steps[0], rules.steps[1], rules.steps[1]), strict=True)
    return {curve: np.linspace(0, end, steps) for curve, end, steps in ends}


def frame_scores(run: Run) -> FrameScores:
    """Frame by frame, with the run's passes one after another."""
    each = [_pass_scores(one, run.source.annotation, rules_of(run), run.source.scale) for one in run.passes]
    return each[0] if len(each) == 1 else FrameScores(*map(np.concatenate, zip(*each, strict=True)))


def score(run: Run) -> Score:
    """overlap and centre_error (each with its `_sd` over frames), success, success_75, auc, precision and
    normalised_precision; and for the reset protocol, accuracy and failures."""
    rules, scored = rules_of(run), frame_scores(run)
    withheld = np.isnan(run.source.annotation.truth[1:, 0]).all()  # a test set gives only the first box
    count = 0 if withheld or not scored.labelled.any() else len(scored.rows)
    share = np.float64(1 / count if count else math.nan)
    at = thresholds(rules)
    overlaps = np.sort(scored.overlap)
    curves: dict[str, Floats] = {
        "success": (count - overlaps.searchsorted(at["success"], "right")) * share,
        "precision": np.sort(scored.centre_error).searchsorted(at["precision"], "right") * share,
        "normalised_precision": (
            np.sort(scored.normalised_error).searchsorted(at["normalised_precision"], "right") * share
        ),
    }
    measures = _from_curves(curves, rules)
    for name, values in (("overlap", scored.overlap), ("centre_error", scored.centre_error)):
        measures[name], measures[f"{name}_sd"] = _mean_sd(values[scored.labelled] if count else values[:0])
    weight = count if rules.pooled else 1
    if run.protocol == "reset":
        measures |= {"accuracy": measures["overlap"], "failures": sum(one.failed for one in run.passes)}
        weight = len(run.source.annotation.truth)
    timed = np.concatenate([np.empty(0), *(one.seconds[1:] for one in run.passes if one.seconds is not None)])
    timed = timed[timed > 0]
    return Score(measures, curves, count, weight, len(timed), float(timed.sum()))


def _from_curves(curves: dict[str, Floats], rules: Rules) -> dict[str, float]:
    success, precision, normalised = (curves[name] for name in CURVES)

    def point(curve: Floats, share: float) -> float:
        return float(curve[round(share * (len(curve) - 1))])

    def area(curve: Floats) -> float:
        return float(np.trapezoid(curve) / (len(curve) - 1) if rules.trapezoid else curve.sum() / len(curve))

    return {
        "success": point(success, 0.5),
        "success_75": point(success, 0.75),
        "auc": area(success),
        "precision": area(precision) if rules.trapezoid else point(precision, 20 / 50),
        "normalised_precision": (
            point(normalised, rules.normalised_at / 0.5) if rules.normalised_at else area(normalised)
        ),
    }


def _mean_sd(values: Floats) -> tuple[float, float]:
    values = values[np.isfinite(values)]
    if not len(values):
        return math.nan, math.nan
    mean = float(values.sum()) / len(values)
    return mean, math.sqrt(np.square(values - mean).sum() / len(values))


@np.errstate(invalid="ignore", divide="ignore", over="ignore")
def _pass_scores(one: Pass, annotation: Annotation, rules: Rules, scale: float) -> FrameScores:
    span = slice(one.start, one.start + len(one.boxes))
    # Column by column in memory, which is how everything below reads them.
    truth = np.asfortranarray(annotation.truth[span])
    boxes = _predicted(one, truth, rules)
    if rules.rounded:
        boxes, truth = boxes.round(), truth.round()
    overlaps = _overlaps(boxes, truth, annotation, one.start, rules)
    dx, dy = ((boxes[:, :2] + (boxes[:, 2:] - 1) / 2) - (truth[:, :2] + (truth[:, 2:] - 1) / 2)).T
    errors = np.sqrt(dx**2 + dy**2) * scale
    normalised = np.sqrt((dx / truth[:, 2]) ** 2 + (dy / truth[:, 3]) ** 2)

    valid = truth.min(axis=1) > 0 if rules.invalid == "otb" else has_area(truth)
    counted = valid.copy() if rules.invalid == "skipped" else np.ones(len(truth), bool)
    overlaps[~valid] = 0
    errors[~valid] = normalised[~valid] = 0 if rules.invalid == "otb" else np.inf
    labelled = np.isfinite(truth.sum(axis=1)) if rules.invalid == "miss" else valid
    if annotation.visible is not None:
        absent = ~annotation.visible[span]
        overlaps[absent], errors[absent], normalised[absent] = 0, np.inf, np.inf
        labelled &= ~absent
        if rules.absent == "skipped":
            counted &= ~absent
    if rules.first_frame == "dropped":
        counted[: BURN_IN if rules is RESET else 1] = False
    if one.failed:
        counted[-1] = False
    rows = np.flatnonzero(counted)
    return FrameScores(rows + one.start, overlaps[rows], errors[rows], normalised[rows], labelled[rows])


def _predicted(one: Pass, truth: Floats, rules: Rules) -> Floats:
    """The boxes as the benchmark scores them."""
    boxes = np.array(one.boxes, order="F")
    if rules.carry and not (real := has_area(boxes)).all():
        boxes = boxes[np.maximum.accumulate(np.where(real, np.arange(len(boxes)), 0))]
    if one.rescale != 1:  # SRE does not blame a tracker for the size that it was given
        sizes = boxes[:, 2:] / one.rescale
        boxes = np.hstack([boxes[:, :2] + (boxes[:, 2:] - sizes) / 2, sizes])
    if rules.first_frame == "truth":
        boxes[0] = truth[0]
    return boxes


def _overlaps(boxes: Floats, truth: Floats, annotation: Annotation, start: int, rules: Rules) -> Floats:
    if rules.bounds == "none":
        return overlap(boxes, truth)
    if rules.bounds == "cut":
        return regions.visible_overlap(boxes, annotation, start)
    if annotation.frame_size is None:
        raise InputError(f"{annotation.name}: {rules.title}'s rules need the frame size, from meta_info.ini")
    return overlap(
        regions.clamped(boxes, annotation.frame_size), regions.clamped(truth, annotation.frame_size)
    )
