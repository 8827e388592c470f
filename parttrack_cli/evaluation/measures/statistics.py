"""Means over repeats and over sequences, and their uncertainty."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import combinations

import numpy as np

from parttrack_cli.evaluation.measures import vot
from parttrack_cli.evaluation.measures.curves import CURVES
from parttrack_cli.evaluation.metrics import Score
from parttrack_cli.geometry import Floats

RESAMPLES = 5000


def over_repeats(scores: Sequence[Score]) -> Score:
    """The mean of one tracker's runs on one sequence."""
    if len(scores) == 1:
        return scores[0]
    tallies = tuple(tally for one in scores for tally in one.tallies)
    measures, curves = _combined(scores, np.ones(len(scores)), [tallies])
    updates, seconds = np.mean([(one.updates, one.seconds) for one in scores], axis=0)
    first = scores[0]
    return Score(measures, curves, first.frames, first.weight, updates, seconds, first.rules, tallies)


def over_sequences(scores: Sequence[Score]) -> Score:
    """The benchmark's figures over sequences: a mean, or VOT's pooling. Speed pools all timed frames."""
    weights = np.array([one.weight for one in scores], float)
    measures, curves = _combined(scores, weights, [one.tallies for one in scores])
    frames, updates, seconds = np.sum([(one.frames, one.updates, one.seconds) for one in scores], axis=0)
    return Score(measures, curves, int(frames), weights.sum(), updates, seconds, scores[0].rules)


def interval(scores: Sequence[Score], measure: str) -> tuple[float, float]:
    """The 95% percentile interval of `over_sequences`, from a bootstrap over sequences."""
    return _middle(_resampled(scores, measure))


def differences(
    scores: Mapping[str, Sequence[Score]], measure: str
) -> dict[tuple[str, str], tuple[float, float, float]]:
    """For each pair of trackers, the first minus the second on the same sequences, with its 95% interval.

    All get the same resamples, which are scored once a tracker and not once a pair.
    """
    means = {label: over_sequences(own)[measure] for label, own in scores.items()}
    drawn = {label: _resampled(own, measure) for label, own in scores.items()}
    return {(a, b): (means[a] - means[b], *_middle(drawn[a] - drawn[b])) for a, b in combinations(scores, 2)}


def _combined(
    scores: Sequence[Score], weights: Floats, tallies: vot.Tallies
) -> tuple[dict[str, float], dict[str, Floats]]:
    names = list(scores[0].measures)
    means = _weighted(np.array([[one.measures[name] for name in names] for one in scores]), weights)
    measures = dict(zip(names, means.tolist(), strict=True))
    curves = {name: _weighted(np.array([one.curves[name] for one in scores]), weights) for name in CURVES}
    if scores[0].rules.protocol:
        pooled_measures, pooled_curves = vot.pool(tallies, scores[0].rules).first()
        return measures | pooled_measures, curves | pooled_curves
    return measures, curves


@np.errstate(invalid="ignore")
def _weighted(values: Floats, weights: Floats) -> Floats:
    """The mean over the first axis. A sequence with nothing to score (NaN) has no weight."""
    known = np.isfinite(values)
    return weights @ np.where(known, values, 0) / (weights @ known)


def _resampled(scores: Sequence[Score], measure: str) -> Floats:
    if len(scores) < 2:
        return np.empty(0)
    counts, rules = _counts(len(scores)), scores[0].rules
    if rules.protocol:
        pooled = vot.pool([one.tallies for one in scores], rules, counts).measures
        if measure in pooled:
            return pooled[measure]
    values = np.array([one[measure] for one in scores], float)
    weights = np.array([one.weight for one in scores], float) * np.isfinite(values)
    # For so small a product, waking the threads of BLAS would cost more than the sums.
    sums = np.einsum("rs,ks->kr", counts, [np.where(weights, values * weights, 0), weights])
    with np.errstate(invalid="ignore"):
        return np.asarray(sums[0] / sums[1])


@lru_cache(maxsize=4)
def _counts(size: int) -> Floats:
    """How often each resample draws each sequence. The seed is fixed, so a report is repeatable."""
    draws = np.random.default_rng(0).integers(size, size=(RESAMPLES, size))
    cells = draws + size * np.arange(RESAMPLES)[:, None]
    return np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape).astype(float)


def _middle(values: Floats) -> tuple[float, float]:
    values = values[np.isfinite(values)]
    low, high = np.percentile(values, [2.5, 97.5]).tolist() if len(values) else (math.nan, math.nan)
    return low, high
