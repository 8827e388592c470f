"""Means over repeats and over sequences, and their uncertainty."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import combinations

import numpy as np

from parttrack_cli.evaluation.metrics import Score, vot
from parttrack_cli.evaluation.metrics.frames import CURVES
from parttrack_cli.geometry import Floats

RESAMPLES = 5000


def over_repeats(scores: Sequence[Score]) -> Score:
    """Average one tracker's runs on one sequence."""
    if len(scores) == 1:
        return scores[0]
    tallies = tuple(tally for score in scores for tally in score.tallies)
    updates, seconds = np.mean([(score.updates, score.seconds) for score in scores], axis=0)
    mean = _combined(scores, np.ones(len(scores)), [tallies])
    return replace(mean, updates=updates, seconds=seconds, tallies=tallies)


def over_sequences(scores: Sequence[Score]) -> Score:
    """Combine sequences as the benchmark does: by a mean, or VOT's pooling. Speed pools all timed frames."""
    counts = [(score.frames, score.weight, score.updates, score.seconds) for score in scores]
    frames, weights, updates, seconds = np.array(counts, float).T
    mean = _combined(scores, weights, [score.tallies for score in scores])
    return replace(mean, frames=int(frames.sum()), updates=updates.sum(), seconds=seconds.sum(), tallies=())


def interval(scores: Sequence[Score], measure: str) -> tuple[float, float]:
    """Return the 95% percentile interval of `over_sequences`, from a bootstrap over sequences."""
    return _range95(_resampled(scores, measure))


def differences(
    scores: Mapping[str, Sequence[Score]], measure: str
) -> dict[tuple[str, str], tuple[float, float, float]]:
    """Subtract each tracker from each earlier one on the same sequences, and give the 95% interval.

    All get the same resamples, which are scored once a tracker and not once a pair.
    """
    means = {name: over_sequences(own)[measure] for name, own in scores.items()}
    drawn = {name: _resampled(own, measure) for name, own in scores.items()}
    return {(a, b): (means[a] - means[b], *_range95(drawn[a] - drawn[b])) for a, b in combinations(means, 2)}


def _combined(scores: Sequence[Score], weights: Floats, tallies: vot.Tallies) -> Score:
    """Return the first score with the measures and curves of all."""
    first = scores[0]
    table = np.array([[score.measures[name] for name in first.measures] for score in scores])
    measures = dict(zip(first.measures, _weighted(table, weights).tolist(), strict=True))
    curves = {name: _weighted(np.array([score.curves[name] for score in scores]), weights) for name in CURVES}
    if first.rules.protocol:
        pooled_measures, pooled_curves = vot.pool(tallies, first.rules)
        measures, curves = measures | pooled_measures, curves | pooled_curves
    mask_overlap = any(score.mask_overlap for score in scores)
    return replace(first, measures=measures, curves=curves, mask_overlap=mask_overlap)


@np.errstate(invalid="ignore")
def _weighted(values: Floats, weights: Floats) -> Floats:
    """Average over the first axis. A sequence with nothing to score (NaN) has no weight."""
    known = np.isfinite(values)
    return weights @ np.where(known, values, 0) / (weights @ known)


@np.errstate(invalid="ignore")
def _resampled(scores: Sequence[Score], measure: str) -> Floats:
    """Compute the measure over each resample of the sequences. A single sequence gives none."""
    if len(scores) < 2:
        return np.empty(0)
    counts, rules = _counts(len(scores)), scores[0].rules
    if rules.protocol:
        pooled, _ = vot.pool_samples([score.tallies for score in scores], rules, counts)
        if measure in pooled:
            return pooled[measure]
    values = np.array([score[measure] for score in scores], float)
    weights = np.array([score.weight for score in scores], float) * np.isfinite(values)
    # For so small a product, waking the threads of BLAS would cost more than the sums.
    sums = np.einsum("rs,ks->kr", counts, [np.where(weights, values * weights, 0), weights])
    return np.asarray(sums[0] / sums[1])


@lru_cache(maxsize=4)
def _counts(size: int) -> Floats:
    """Count how often each resample draws each sequence. The fixed seed makes a report repeatable."""
    draws = np.random.default_rng(0).integers(size, size=(RESAMPLES, size))
    cells = draws + size * np.arange(RESAMPLES)[:, None]  # Each resample counts into a row of its own.
    return np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape).astype(float)


def _range95(values: Floats) -> tuple[float, float]:
    """Return the ends of the middle 95% of the finite values."""
    values = values[np.isfinite(values)]
    low, high = np.percentile(values, [2.5, 97.5]).tolist() if len(values) else (math.nan, math.nan)
    return low, high
