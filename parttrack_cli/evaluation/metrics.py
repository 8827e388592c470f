"""Scores a run by its benchmark's rules."""

import math
from dataclasses import dataclass

import numpy as np

from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.measures import curves, regions
from parttrack_cli.evaluation.measures.curves import CURVES as CURVES
from parttrack_cli.evaluation.measures.curves import FrameScores
from parttrack_cli.evaluation.measures.curves import thresholds as thresholds
from parttrack_cli.evaluation.measures.rules import RESET, RULES, Rules
from parttrack_cli.evaluation.records import Pass, Run
from parttrack_cli.geometry import Floats, has_area, overlap

BURN_IN = 10  # frames from each start that the reset protocol's accuracy leaves out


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


def frame_scores(run: Run) -> FrameScores:
    """Frame by frame, with the run's passes one after another."""
    each = [_pass_scores(one, run.source.annotation, rules_of(run), run.source.scale) for one in run.passes]
    return each[0] if len(each) == 1 else FrameScores(*map(np.concatenate, zip(*each, strict=True)))


def score(run: Run) -> Score:
    """overlap and centre_error (each with its `_sd` over frames), success, success_75, auc, precision and
    normalised_precision; and for the reset protocol, accuracy and failures."""
    rules, scored = rules_of(run), frame_scores(run)
    withheld = np.isnan(run.source.annotation.truth[1:, 0]).all()  # a test set gives only the first box
    if withheld or not scored.labelled.any():
        scored = FrameScores._make(column[:0] for column in scored)
    count, shares = len(scored.rows), curves.curves_of(scored, rules)
    measures = curves.measures_of(scored, shares, rules)
    weight = count if rules.pooled else 1
    if run.protocol == "reset":
        measures |= {"accuracy": measures["overlap"], "failures": sum(one.failed for one in run.passes)}
        weight = len(run.source.annotation.truth)
    timed = np.concatenate([np.empty(0), *(one.seconds[1:] for one in run.passes if one.seconds is not None)])
    timed = timed[timed > 0]
    return Score(measures, shares, count, weight, len(timed), float(timed.sum()))


@np.errstate(invalid="ignore", divide="ignore", over="ignore")
def _pass_scores(one: Pass, annotation: Annotation, rules: Rules, scale: float) -> FrameScores:
    span = slice(one.start, one.start + len(one.boxes))
    # Column by column in memory, which is how everything below reads them.
    truth = np.asfortranarray(annotation.truth[span])
    boxes = curves.as_scored(one.boxes, truth, rules, one.rescale)
    if rules.rounded:
        boxes, truth = boxes.round(), truth.round()
    overlaps = _overlaps(boxes, truth, annotation, one.start, rules)
    errors, normalised = curves.centre_errors(boxes, truth)
    errors *= scale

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
