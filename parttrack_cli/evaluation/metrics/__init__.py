"""Scores a stored run, or plain arrays of boxes, by a benchmark's rules. docs/measures.md defines them."""

import math
from dataclasses import dataclass
from itertools import dropwhile
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.metrics import frames, regions, vot
from parttrack_cli.evaluation.metrics.frames import FrameScores, frame_scores, running_mean, thresholds, trace
from parttrack_cli.evaluation.metrics.rules import RULES, Rules, rules_of
from parttrack_cli.evaluation.store.records import Pass, Run, SequenceRecord, Setup
from parttrack_cli.geometry import Floats
from parttrack_cli.masks import outline_f

__all__ = ["Score", "frame_scores", "rules_of", "running_mean", "score", "score_boxes", "thresholds", "trace"]


@dataclass(frozen=True)
class Score:
    """The figures of one run, or of several. `score["auc"]` is a measure, or NaN if nothing was scored."""

    measures: dict[str, float]  # By the keys of docs/measures.md.
    curves: dict[str, Floats]  # Over `thresholds`, or for the long-term ones over falling confidence.
    frames: int  # How many were scored.
    weight: float  # Of this sequence in a mean over sequences.
    updates: float  # How many were timed.
    seconds: float  # How long those updates took.
    rules: Rules
    tallies: tuple[vot.Tally, ...]  # Under VOT's protocols, each repeat on a single sequence has one.
    mask_overlap: bool  # Whether the overlaps are those of the tracker's masks.

    def __getitem__(self, measure: str) -> float:
        if measure == "fps":
            return self.updates / self.seconds if self.seconds else math.nan
        return self.measures[measure]

    def summary(self) -> dict[str, Any]:
        """Return the figures that --json prints."""
        named = {name: value for name, value in self.measures.items() if not name.endswith("_sd")}
        return named | {"fps": self["fps"], "frames": self.frames, "mask_overlap": self.mask_overlap}


def score(run: Run) -> Score:
    """Score a run, as `Store.runs` gives it, by the rules of its benchmark and protocol.

    Returns:
        Its measures by the keys of docs/measures.md, and its `curves`, each an array over the thresholds.

    >>> from parttrack_cli import evaluate
    >>> from parttrack_cli.evaluation.store import Store
    >>> _ = evaluate("plus", sequences="demo", out="trial", report=False)
    >>> (run,), damaged = Store("trial").runs()
    >>> score(run)["success"] > 0.9, score(run).curves["success"].shape
    (True, (21,))
    """
    rules = rules_of(run)
    by_pass, overlaps = zip(*(frames.pass_scores(run, pass_) for pass_ in run.passes), strict=True)
    scored = frames.concatenated(list(by_pass))
    with_masks = any(frames.scores_masks(run, pass_) for pass_ in run.passes)
    is_test_set = np.isnan(run.source.annotation.truth[1:, 0]).all()  # It gives only the first box.
    if is_test_set or not scored.labelled.any():
        scored, with_masks = FrameScores._make(column[:0] for column in scored), False
    plotted = scored
    if rules.outlines and with_masks:  # On DAVIS the curves are those of boxes, which every tracker has.
        plotted = frame_scores(replace(run, passes=[replace(pass_, masks=None) for pass_ in run.passes]))
    curves = frames.curves_of(plotted, rules)
    measures = frames.measures_of(scored, curves, rules)
    if rules.outlines:
        j, f = _davis_j_and_f(run, overlaps) if with_masks else (math.nan, math.nan)
        measures |= {"j": j, "f": f, "jf": (j + f) / 2}
    tallies = (vot.tally(run, overlaps),) if rules.protocol else ()
    if tallies:
        pooled_measures, pooled_curves = vot.pool([tallies], rules)
        measures, curves = measures | pooled_measures, curves | pooled_curves
    count = len(scored.rows)
    weight = count if rules.pooled else 1
    return Score(measures, curves, count, weight, *_speed(run.passes, rules), rules, tallies, with_masks)


def score_boxes(
    boxes: ArrayLike,
    truth: ArrayLike,
    rules: str = "plain",
    *,
    visible: ArrayLike | None = None,
    frame_size: tuple[int, int] | None = None,
) -> dict[str, Any]:
    """Score one pass over one sequence.

    Args:
        boxes: (frames, 4) of x, y, w, h in pixels, the first frame included. Zeros or NaN stand for no box.
        truth: Likewise, and with the same origin.
        rules: Whose measures apply, as for `--rules`. OTB's and its kin expect boxes that count from 1.
        visible: (frames,), false where the data set marks the target as absent.
        frame_size: (width, height). "got10k" needs it, and VOT's rules use it if it is given.

    Returns:
        The keys and values of `parttrack score --json`. What cannot be known, such as `fps`, is None.

    >>> score_boxes([[0, 0, 20, 20], [0, 0, 20, 10]], [[0, 0, 20, 20]] * 2)["overlap"]
    0.75
    """
    name = str(rules).lower()
    if name not in RULES:
        raise InputError(f"no rules are called {rules!r}; choose from {', '.join(RULES)}")
    chosen, boxes, truth = RULES[name], _as_boxes(boxes, "boxes"), _as_boxes(truth, "truth")
    if len(boxes) < len(truth) or (len(boxes) > len(truth) and not chosen.cuts_long):
        raise InputError(f"boxes has {len(boxes)} rows, but truth has {len(truth)}")
    flags = None if visible is None else np.asarray(visible, bool)
    if flags is not None and flags.shape != (len(truth),):
        raise InputError(f"visible must hold {len(truth)} flags, but has the shape {flags.shape}")
    if chosen.regions == "clamped" and frame_size is None:
        raise InputError(f"{chosen.title}'s rules need frame_size=(width, height)")
    regions.check_columns(boxes, truth, "boxes")
    annotation = Annotation("", "", truth, 0, name, visible=flags, frame_size=frame_size)
    run = Run(Setup("", ""), SequenceRecord("", annotation), "ope", [Pass(0, boxes[: len(truth)])], "")
    return {
        **dict.fromkeys(["tracker", "version", "suite", "benchmark"]),
        **dict.fromkeys(["repeats", "sequences", "benchmark_sequences"], 1),
        "settings": {},
        "protocol": "ope",
        "rules": chosen.title,
        **{key: None if math.isnan(value) else value for key, value in score(run).summary().items()},
        "intervals": {measure: [None, None] for measure in chosen.for_boxes().headline},
        "missing": [],
        "tuned_on": [],
    }


def _as_boxes(rows: ArrayLike, name: str) -> Floats:
    wanted = f"{name} must be rows of four numbers, x, y, w, h"
    try:
        boxes = np.asarray(rows, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{wanted}: {error}") from None
    if boxes.shape[1:] != (4,) or not len(boxes):
        raise InputError(f"{wanted}, but has the shape {boxes.shape}")
    if np.isinf(boxes).any():
        raise InputError(f"{name}[{np.isinf(boxes).any(axis=1).argmax()}] holds a number that is not finite")
    return boxes


def _davis_j_and_f(run: Run, overlaps: tuple[Floats, ...]) -> list[float]:
    """Average J and F from the first frame on which either mask has the object, to the last but one."""
    annotation, scores = run.source.annotation, []
    if not (annotation.masks and annotation.frame_size):
        raise InputError(f"{annotation.name}: F needs the frame size, which this truth does not give")
    for pass_, own in zip(run.passes, overlaps, strict=True):
        inner = zip((pass_.masks or ())[1:], annotation.masks[pass_.start + 1 : -1], own[1:], strict=False)
        for found, truth, j in dropwhile(lambda frame: not any(frame[:2]), inner):
            scores.append((j, outline_f(found, truth, annotation.frame_size)))
    return list(map(float, np.mean(scores or [(math.nan, math.nan)], axis=0)))


def _speed(passes: list[Pass], rules: Rules) -> tuple[float, float]:
    """Count the updates and their seconds. For a mean of rates, each frame is a second at its own rate."""
    times = [pass_.seconds[0 if rules.mean_rate else 1 :] for pass_ in passes if pass_.seconds is not None]
    timed = np.concatenate([[], *times])
    timed = timed[timed > 0]
    return (float((1 / timed).sum()), len(timed)) if rules.mean_rate else (len(timed), float(timed.sum()))
