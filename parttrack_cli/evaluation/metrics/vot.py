"""VOT's measures: EAO, accuracy and robustness, and the long-term precision, recall and F-score.

None is a mean of the sequences' own figures. So each run is reduced to a tally, and `pool` turns the tallies
of any number of sequences into the measures. docs/measures.md gives the definitions and their sources.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from parttrack_cli.evaluation.metrics.regions import is_region, true_regions
from parttrack_cli.evaluation.metrics.rules import RULES, Rules
from parttrack_cli.evaluation.store.records import Pass, Run
from parttrack_cli.geometry import Floats

RESET_DELAY = 5  # The frames from a failure to the next start.
BURN_IN = 10  # The frames from each start that the reset protocol's accuracy leaves out.
LOW_OVERLAP, GRACE = 0.1, 10  # From an anchor, a failure is GRACE frames in a row at LOW_OVERLAP or less.
CONFIDENCE_STEPS = 98  # The thresholds between the two infinities.
LENGTHS = np.arange(1, 1001)  # The x axis of the expected overlap curve, in frames.

Tally = dict[str, Floats]
Tallies = Sequence[Sequence[Tally]]  # By sequence, and then by repeat.
Pooled = tuple[dict[str, Floats], dict[str, Floats]]  # Measures and curves, with a row for each sample.


def tally(run: Run, overlaps: Sequence[Floats]) -> Tally:
    """Reduce a run, with each pass's overlaps in running order, to what its protocol pools over sequences."""
    present = is_region(true_regions(run.source.annotation))
    shown = [present[pass_.rows] for pass_ in run.passes]
    if run.protocol == "reset" or RULES[run.source.annotation.rules].sparse:
        overlaps = list(map(_interpolated, overlaps, shown))
        shown = list(map(np.ones_like, shown))
    if run.protocol == "reset":
        return _reset_tally(run.passes, overlaps, present)
    overlaps = [np.append(0, own[1:]) for own in overlaps]  # The toolkit has no box for a start.
    if run.protocol == "anchors":
        return _anchors_tally(overlaps, shown, len(present))
    return _longterm_tally(run.passes[0], overlaps[0], shown[0])


def _interpolated(overlaps: Floats, labelled: NDArray[np.bool_]) -> Floats:
    """Give every frame an overlap, as VOT's measures need, where a data set labels only every fifth."""
    known = np.flatnonzero(labelled)
    return np.interp(np.arange(len(overlaps)), known, overlaps[known]) if len(known) else overlaps


def _reset_tally(passes: list[Pass], overlaps: Sequence[Floats], labelled: NDArray[np.bool_]) -> Tally:
    """For each of LENGTHS, `sums` adds up the mean overlaps of the passes that `reached` that length."""
    length = len(labelled)
    accurate, sums, reached = np.full(length, np.nan), np.zeros(len(LENGTHS)), np.zeros(len(LENGTHS))
    for pass_, own in zip(passes, overlaps, strict=True):
        tracked = own[:-1] if pass_.failed else own
        end = pass_.start + len(tracked)
        accurate[pass_.start + BURN_IN : end] = tracked[BURN_IN:]
        # Zeros follow a failure for ever, or to the end of the sequence if no restart fits into it.
        reach = len(LENGTHS) if pass_.failed and end + RESET_DELAY <= length else length - pass_.start
        sums[:reach] += (_sums(tracked[1:])[:-1] / np.maximum(LENGTHS - 1, 1))[:reach]
        reached[:reach] += 1
    sums[0] = reached[0]
    accurate[~labelled] = np.nan
    failures = sum(pass_.failed for pass_ in passes)
    return {"sums": sums, "reached": reached, "accurate": accurate, "failures": np.array(failures, float)}


def _anchors_tally(overlaps: Sequence[Floats], shown: list[NDArray[np.bool_]], length: int) -> Tally:
    """Cut each pass at its failure, and tally as for resets. `shown` tells where the target is present."""
    sums, reached, totals = np.zeros(len(LENGTHS)), np.zeros(len(LENGTHS)), np.zeros(3)
    for own, present in zip(overlaps, shown, strict=True):
        low = np.pad((own <= LOW_OVERLAP) & present, (0, GRACE))
        failures = np.flatnonzero(sliding_window_view(low, GRACE).all(axis=1))
        tracked = own[: failures[0]] if len(failures) else own
        within = len(own) > LENGTHS
        counts = within | bool(len(failures))
        # Past the end of a failed pass, the toolkit divides by one frame fewer.
        sums += counts * _sums(tracked[1:])[1:] / np.where(within, LENGTHS, np.maximum(LENGTHS - 1, 1))
        reached += counts
        totals += tracked.sum(), len(tracked), len(own)
    return {"sums": sums, "reached": reached, "totals": np.append(totals, length)}


def _longterm_tally(pass_: Pass, overlaps: Floats, shown: NDArray[np.bool_]) -> Tally:
    """Order the frames by falling confidence, and sum their overlaps in that order."""
    confidence = np.zeros(len(overlaps)) if pass_.confidence is None else np.append(0, pass_.confidence[1:])
    rated = np.flatnonzero(~np.isnan(confidence))
    order = rated[np.argsort(-confidence[rated], kind="stable")]
    sums = np.append(0, overlaps[order].cumsum())
    return {"confidence": confidence[order], "sums": sums, "visible": np.array(shown.sum(), float)}


def pool(tallies: Tallies, rules: Rules) -> tuple[dict[str, float], dict[str, Floats]]:
    """Compute the measures and the curves of `rules.protocol` over some sequences."""
    measures, curves = pool_samples(tallies, rules, np.ones((1, len(tallies))))
    return {name: float(measures[name][0]) for name in measures}, {name: curves[name][0] for name in curves}


@np.errstate(invalid="ignore", divide="ignore")
def pool_samples(tallies: Tallies, rules: Rules, counts: Floats) -> Pooled:
    """Pool many samples at once. `counts`, of (samples, sequences), says how often each takes a sequence."""
    pooling = {"reset": _pool_resets, "anchors": _pool_anchors, "longterm": _pool_longterm}
    return pooling[str(rules.protocol)](tallies, rules, counts)


def _pool_resets(tallies: Tallies, rules: Rules, counts: Floats) -> Pooled:
    totals = []
    for repeats in tallies:
        accurate = np.array([repeat["accurate"] for repeat in repeats])
        means = np.nansum(accurate, axis=0) / np.isfinite(accurate).sum(axis=0)  # Of each frame.
        totals.append((np.nansum(means), np.isfinite(means).sum(), len(means)))
    overlap, frames, length = (counts @ np.array(totals)).T
    failures = counts @ _by_sequence(tallies, "failures")
    eao, curve = _expected_overlap(tallies, rules, counts, longest=max(total[2] for total in totals))
    measures = {"eao": eao, "accuracy": overlap / frames, "robustness": 100 * failures / length}
    return measures | {"failures": failures}, {"eao": curve}


def _pool_anchors(tallies: Tallies, rules: Rules, counts: Floats) -> Pooled:
    overlap, tracked, frames, length = _by_sequence(tallies, "totals").T
    eao, curve = _expected_overlap(tallies, rules, counts, longest=len(LENGTHS))
    accuracy = counts @ overlap / np.maximum(counts @ tracked, 1)
    robustness = counts @ (tracked / frames * length) / (counts @ length)
    return {"eao": eao, "accuracy": accuracy, "robustness": robustness}, {"eao": curve}


def _expected_overlap(tallies: Tallies, rules: Rules, counts: Floats, longest: int) -> tuple[Floats, Floats]:
    """Compute EAO and its curve. The window ends at `longest`. A length that no pass reaches counts as 0."""
    curve = counts @ _by_sequence(tallies, "sums") / (counts @ _by_sequence(tallies, "reached"))
    low, high = rules.eao_window
    window = np.nan_to_num(curve[:, low - 1 : min(high, longest)])
    return window.sum(axis=1) / window.shape[1], curve


def _pool_longterm(tallies: Tallies, rules: Rules, counts: Floats) -> Pooled:
    ranked = np.sort(np.concatenate([repeat["confidence"] for repeat in chain(*tallies)]))[::-1]
    if len(ranked) > CONFIDENCE_STEPS:
        step = len(ranked) // CONFIDENCE_STEPS
        ranked = ranked[np.linspace(step, len(ranked) - step, CONFIDENCE_STEPS).round().astype(int)]
    thresholds = np.concatenate([[np.inf], ranked, [-np.inf]])

    def precision_and_recall(repeat: Tally) -> tuple[Floats, Floats]:
        chosen = (-repeat["confidence"]).searchsorted(-thresholds, "right")
        overlap = repeat["sums"][chosen]
        return np.where(chosen, overlap / chosen, 1), overlap / repeat["visible"]

    each = np.array([np.mean(list(map(precision_and_recall, repeats)), axis=0) for repeats in tallies])
    precision, recall = (counts @ each[:, which] / counts.sum(axis=1, keepdims=True) for which in (0, 1))
    f_score = np.nan_to_num(2 * precision * recall / (precision + recall))
    best = np.arange(len(counts)), f_score.argmax(axis=1)
    measures = {"f_score": f_score[best], "precision": precision[best], "recall": recall[best]}
    curves = {"tracking_precision": precision, "tracking_recall": recall, "f_score": f_score}
    return measures | {"threshold": thresholds[best[1]]}, curves


def _by_sequence(tallies: Tallies, name: str) -> Floats:
    """Average one entry of each sequence's tallies over its repeats."""
    return np.array([np.mean([repeat[name] for repeat in repeats], axis=0) for repeats in tallies])


def _sums(overlaps: Floats) -> Floats:
    """Sum the first 0, 1, ..., len(LENGTHS) overlaps, with zeros after the last."""
    return np.append(0, overlaps.cumsum())[np.minimum(np.arange(len(LENGTHS) + 1), len(overlaps))]
