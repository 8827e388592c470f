"""Measures the accuracy figures of docs/plus.md with `parttrack eval`, on the sequences in PARTTRACK_DATA.

python benchmarks/plus.py accuracy|ablation OUT

The runs are stored in the folder OUT, so a second call resumes.
"""

import subprocess
import sys

import pandas as pd

from parttrack_cli import load_boxes, load_results

SUITES = ["wild", "otb-dev"]
ABLATIONS = [
    "mask_rate=0",
    "colour_weight=0",
    "part_weight=0",
    "cells=11",
    "witness=false",
    "lost_below=0",
]


def evaluate(out: str, trackers: list[str], starts: int) -> pd.DataFrame:
    """Runs what is not yet stored. Returns the results of these trackers."""
    options = [
        "--out",
        out,
        "--repeats",
        str(starts),
        "--no-report",
        *(f"--tracker={one}" for one in trackers),
    ]
    for suite in SUITES:
        subprocess.run(
            [sys.executable, "-m", "parttrack_cli", "eval", "--suite", suite, *options], check=True
        )
    results = load_results(out)
    return results[results.tracker.isin(trackers)]


def accuracy(out: str) -> None:
    runs = evaluate(out, ["plus"], 5)
    by_start = runs.pivot_table("auc", "repeat", "set")
    print(by_start.round(3), by_start.mean().round(3), sep="\n")
    frames = pd.concat(
        load_boxes(out, "plus", f"{run.set}/{run.sequence}", repeat=run.repeat)[1:]
        for run in runs.itertuples()
    )
    # Every frame of these two sets is labelled, so one without an overlap has no target.
    good, failed = frames.overlap > 0.5, frames.overlap.fillna(0) < 0.1
    print(
        f"lost on {frames.lost[failed].mean():.1%} of failed frames, "
        f"{frames.lost[good].mean():.1%} of good ones"
    )
    ranks = frames.confidence[good | failed].rank()[good[good | failed].to_numpy()]
    area = (ranks.mean() - (good.sum() + 1) / 2) / failed.sum()
    print(f"confidence tells good from failed with ROC AUC {area:.3f}")
    print(
        f"failed: {failed.mean():.1%} of all frames, {failed[frames.confidence > 0.9].mean():.1%} above 0.9"
    )


def ablation(out: str) -> None:
    runs = evaluate(out, ["plus", *(f"plus[{change}]" for change in ABLATIONS)], 1)
    exact = runs[(runs.shift_x == 0) & (runs.shift_y == 0)]
    print(exact.pivot_table("auc", "tracker", "set").round(3))


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (accuracy, ablation)}
    if len(sys.argv) != 3 or sys.argv[1] not in jobs:
        sys.exit(__doc__)
    jobs[sys.argv[1]](sys.argv[2])
