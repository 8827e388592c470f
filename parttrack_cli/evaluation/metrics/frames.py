"""Scores a run frame by frame, and sums those scores up in curves and figures."""

import math
from functools import cache
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.metrics import regions, vot
from parttrack_cli.evaluation.metrics.rules import Rules, rules_of
from parttrack_cli.evaluation.store.records import Pass, Run
from parttrack_cli.geometry import Floats, has_area, overlap
from parttrack_cli.masks import encoded_overlap

CURVES = ("success", "precision", "normalised_precision")


class FrameScores(NamedTuple):
    """Each array has an entry for each frame that the rules count."""

    rows: NDArray[np.intp]  # The frame's row of the truth.
    overlap: Floats
    centre_error: Floats  # In pixels of the frames that the tracker saw.
    normalised_error: Floats  # In true widths and heights.
    labelled: NDArray[np.bool_]  # Where it is false, the rules set the values, and nothing was measured.


def frame_scores(run: Run) -> FrameScores:
    """Score a run frame by frame, with its passes one after another."""
    return concatenated([pass_scores(run, pass_)[0] for pass_ in run.passes])


def concatenated(scores: list[FrameScores]) -> FrameScores:
    return FrameScores(*map(np.concatenate, zip(*scores, strict=True))) if len(scores) > 1 else scores[0]


@np.errstate(invalid="ignore", divide="ignore", over="ignore")
def pass_scores(run: Run, pass_: Pass) -> tuple[FrameScores, Floats]:
    """Score the frames of one pass that the rules count. Also return the overlaps on all of its frames."""
    annotation, rules, rows = run.source.annotation, rules_of(run), pass_.rows
    truth = annotation.truth.T.take(rows, axis=1).T  # Each column lies together in memory, which is quicker.
    boxes = _corrected_boxes(pass_, truth, rules)
    if rules.rounded:
        boxes, truth = boxes.round(), truth.round()
    measured = _overlaps(run, pass_, boxes, truth)
    errors, normalised = _centre_errors(boxes, truth, rules)

    valid = truth.min(axis=1) > 0 if rules.invalid == "otb" else has_area(truth)
    counted = valid.copy() if rules.invalid == "skipped" else np.ones(len(truth), bool)
    overlaps, errors = measured * valid, errors * run.source.scale
    errors[~valid] = normalised[~valid] = 0 if rules.invalid == "otb" else np.inf
    labelled = np.isfinite(truth.sum(axis=1)) if rules.invalid == "miss" else valid
    if annotation.visible is not None:
        absent = ~annotation.visible[rows]
        overlaps[absent], errors[absent], normalised[absent] = 0, np.inf, np.inf
        labelled &= ~absent
        if rules.absent == "skipped":
            counted &= ~absent
    if rules.first_frame == "dropped":
        counted[: vot.BURN_IN if rules.protocol == "reset" else 1] = False
    if pass_.failed or (rules.outlines and rows[-1] == len(annotation.truth) - 1):
        counted[-1] = False
    scored = FrameScores(rows, overlaps, errors, normalised, labelled)
    return scored if counted.all() else FrameScores._make(column[counted] for column in scored), measured


def scores_masks(run: Run, pass_: Pass) -> bool:
    """Tell whether the masks are scored: against true masks, or as the VOT toolkit scores a file of them."""
    as_toolkit = pass_.only_masks and rules_of(run).regions == "toolkit"
    return bool(pass_.masks and (run.source.annotation.masks or as_toolkit))


def _corrected_boxes(pass_: Pass, truth: Floats, rules: Rules) -> Floats:
    """Make the benchmark's corrections to the boxes, and undo the scaling of a start under SRE."""
    boxes = np.array(pass_.boxes, order="F")
    if rules.carry and not has_area(boxes).all():
        last_with_area = np.maximum.accumulate(np.where(has_area(boxes), np.arange(len(boxes)), 0))
        boxes = boxes[last_with_area]
    if pass_.rescale != 1:
        sizes = boxes[:, 2:] / pass_.rescale
        boxes = np.hstack([boxes[:, :2] + (boxes[:, 2:] - sizes) / 2, sizes])
    if rules.first_frame == "truth":
        boxes[0] = truth[0]
    return boxes


def _overlaps(run: Run, pass_: Pass, boxes: Floats, truth: Floats) -> Floats:
    """Measure each frame's overlap between the masks, the polygons or the boxes, as the rules ask."""
    annotation, method = run.source.annotation, rules_of(run).regions
    size = annotation.frame_size
    true_masks = [annotation.masks[row] for row in pass_.rows] if annotation.masks else []
    if pass_.masks and scores_masks(run, pass_):
        if true_masks:
            overlaps = np.array(list(map(encoded_overlap, pass_.masks, true_masks, repeat(size))))
        else:
            overlaps = regions.mask_overlap(regions.true_regions(annotation)[pass_.rows], pass_.masks, size)
        overlaps[0] = overlap(boxes[0], truth[0])  # The start is given, so its box stands for it.
        return overlaps
    if method == "boxes":
        return overlap(boxes, truth)
    if method == "clamped":
        if size is None:
            raise InputError(f"{annotation.name}: GOT-10k's rules need the frame size, from meta_info.ini")
        return regions.clamped_overlap(boxes, truth, size)
    found = boxes if pass_.polygons is None else pass_.polygons
    if true_masks:
        return regions.mask_overlap(found, true_masks, size)
    return regions.OVERLAPS[method](found, regions.true_regions(annotation)[pass_.rows], size)


def _centre_errors(boxes: Floats, truth: Floats, rules: Rules) -> tuple[Floats, Floats]:
    """Measure between the centres of (frames, 4) boxes: in pixels, and in true widths and heights."""
    ours, theirs = (either[:, :2] + (either[:, 2:] - 1) / 2 for either in (boxes, truth))
    offsets, sizes = ours - theirs, truth[:, 2:]
    # LaSOT's toolkit divides first. The rounding decides the frames that lie exactly on its threshold.
    normalised = ours / sizes - theirs / sizes if rules.normalised_at else offsets / sizes
    return np.sqrt(np.square(offsets).sum(axis=1)), np.sqrt(np.square(normalised).sum(axis=1))


@cache
def thresholds(rules: Rules) -> dict[str, Floats]:
    """Return the x axis of each curve."""
    success = np.linspace(0, 1, rules.success_steps)
    if rules.matlab_steps:
        half = rules.success_steps // 2
        success[-half:] = 1 - success[:half][::-1]
    return {
        "success": success,
        "precision": np.linspace(0, 50, rules.precision_steps),
        "normalised_precision": np.linspace(0, 0.5, rules.precision_steps),
        "eao": vot.LENGTHS.astype(float),
    }


def curves_of(scored: FrameScores, rules: Rules) -> dict[str, Floats]:
    """Compute the share of frames that pass each threshold, for each of CURVES. It is NaN without frames."""
    count, at = len(scored.rows), thresholds(rules)
    # A box of NaN has no overlap at all, so it fails even an inclusive threshold of 0.
    overlaps = np.sort(scored.overlap[~np.isnan(scored.centre_error)] if rules.inclusive else scored.overlap)
    passed = (
        len(overlaps) - overlaps.searchsorted(at["success"], "left" if rules.inclusive else "right"),
        np.sort(scored.centre_error).searchsorted(at["precision"], "right"),
        np.sort(scored.normalised_error).searchsorted(at["normalised_precision"], "right"),
    )
    share = 1 / count if count else math.nan
    return {name: frames * share for name, frames in zip(CURVES, passed, strict=True)}


def measures_of(scored: FrameScores, curves: dict[str, Floats], rules: Rules) -> dict[str, float]:
    """Read the figures off the curves, and add the mean overlap and error with their `_sd` over frames."""

    def read(name: str, threshold: float | None = None) -> float:
        """Return a curve's value at a threshold, or else the area under it."""
        curve, steps = curves[name], len(curves[name]) - 1
        if threshold:
            return float(curve[round(steps * threshold / thresholds(rules)[name][-1])])
        return float(np.trapezoid(curve) / steps if rules.trapezoid else curve.sum() / len(curve))

    measures = {
        "success": read("success", 0.5),
        "success_75": read("success", 0.75),
        "auc": read("success"),
        "precision": read("precision", None if rules.trapezoid else 20),
        "normalised_precision": read("normalised_precision", rules.normalised_at),
    }
    for name, values in (("overlap", scored.overlap), ("centre_error", scored.centre_error)):
        known = values[scored.labelled & np.isfinite(values)]
        measures[name] = mean = float(known.sum()) / (len(known) or math.nan)
        measures[f"{name}_sd"] = math.sqrt(np.square(known - mean).sum() / (len(known) or math.nan))
    return measures


@np.errstate(invalid="ignore")
def trace(repeats: list[FrameScores], measure: str, frames: int, width: int) -> tuple[Floats, Floats]:
    """Average "overlap" or "centre_error" over the repeats, in bins of `width` of a sequence's `frames`.

    Return each bin's mean frame, from 1, and its mean value. Both are NaN in a bin without a scored frame.
    """
    scored = concatenated(repeats)
    known = scored.labelled & np.isfinite(getattr(scored, measure))
    rows, values = scored.rows[known], getattr(scored, measure)[known]
    bins, size = rows // width, math.ceil(frames / width)
    counts = np.bincount(bins, minlength=size)
    return np.bincount(bins, rows + 1, size) / counts, np.bincount(bins, values, size) / counts


def running_mean(frames: Floats, values: Floats, span: float) -> Floats:
    """Average the values in a window of `span` frames around each of the rising `frames`."""
    first, last = frames.searchsorted(frames - span / 2), frames.searchsorted(frames + span / 2, "right")
    sums = np.concatenate([[0], values.cumsum()])
    return (sums[last] - sums[first]) / (last - first)
