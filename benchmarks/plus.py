"""Prints the figures of docs/plus.md and docs/plus-net.md that `parttrack eval` does not."""

import click
import pandas as pd

from parttrack_cli import load_boxes, load_results


@click.command(
    help=f"{__doc__} OUT holds the results of `parttrack eval` on a suite that labels every frame."
)
@click.argument("out")
def main(out: str) -> None:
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
    # Every frame is labelled, so one without an overlap has no target.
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


if __name__ == "__main__":
    main()
