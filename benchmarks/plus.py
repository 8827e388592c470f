"""Measures the figures of docs/plus.md and docs/plus-net.md, on the sequences in PARTTRACK_DATA."""

import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence

import click
import cv2
import pandas as pd
from threadpoolctl import threadpool_limits

from parttrack_cli import create, load_boxes, load_results, load_sequence
from parttrack_cli.data_root import DataRoot

SUITES = ["wild", "otb-dev"]


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("out")
@click.argument("trackers", nargs=-1, required=True)
@click.option("--starts", default=5, show_default=True)
@click.option("--jobs", default=os.cpu_count())
def accuracy(out: str, trackers: Sequence[str], starts: int, jobs: int) -> None:
    """Print success AUC and the worth of `lost`. Runs are stored in OUT, so a second call resumes."""
    options = [f"--out={out}", f"--repeats={starts}", f"--jobs={jobs}", "--no-report"]
    options += [f"--tracker={tracker}" for tracker in trackers]
    for suite in SUITES:
        subprocess.run(
            [sys.executable, "-m", "parttrack_cli", "eval", "--suite", suite, *options], check=True
        )
    for tracker, runs in load_results(out).groupby("tracker"):
        runs["half"] = runs.groupby("set").sequence.rank("dense").mod(2).map({1: "odd", 0: "even"})
        print(f"\n{tracker}, by start:", runs.pivot_table("auc", "repeat", "set").round(3), sep="\n")
        print(runs.pivot_table("auc", "half", "set", margins=True).round(3))
        print_warnings(out, runs)


def print_warnings(out: str, runs: pd.DataFrame) -> None:
    """Print how well `lost` and `confidence` tell failed frames from good ones."""
    frames = pd.concat(
        load_boxes(out, run.tracker, f"{run.set}/{run.sequence}", repeat=run.repeat)[1:]
        for run in runs.itertuples()
    )
    # Every frame of these two sets is labelled, so one without an overlap has no target.
    good, failed = frames.overlap > 0.5, frames.overlap.fillna(0) < 0.1
    print(
        f"lost on {frames.lost[failed].mean():.1%} of failed frames, {frames.lost[good].mean():.1%} of good"
    )
    ranks = frames.confidence[good | failed].rank()[good[good | failed].to_numpy()]
    area = (ranks.mean() - (good.sum() + 1) / 2) / failed.sum()
    print(f"confidence tells good from failed with ROC AUC {area:.3f}")
    print(
        f"failed: {failed.mean():.1%} of all frames, {failed[frames.confidence > 0.9].mean():.1%} above 0.9"
    )


@main.command()
@click.argument("trackers", nargs=-1, required=True)
@click.option("--every", default=1, help="Take only every Nth clip.")
def speed(trackers: Sequence[str], every: int) -> None:
    """Print updates a CPU second on whole clips of `wild`, on one thread. The last tracker is the peer."""
    cv2.setNumThreads(1)
    threadpool_limits(1)
    seconds, updates = Counter(), 0
    for folder in sorted((DataRoot().path / "wild").glob("*/"))[::every]:
        frames, truth = load_sequence(folder)
        first, *later = frames
        updates += len(later)
        for name in trackers:
            tracker = create(name)
            tracker.init(first, truth[0])
            began = time.process_time()
            for frame in later:
                tracker.update(frame)
            seconds[name] += time.process_time() - began
    for name, own in seconds.items():
        print(f"{name}: {updates / own:.0f} a second, {seconds[trackers[-1]] / own:.2f} times the peer's")


if __name__ == "__main__":
    main()
