"""Makes tracks from passes. Between two key boxes, it joins a forward and a backward pass."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from parttrack_cli.geometry import Box, Floats, overlap
from parttrack_cli.live.plan import PassStart, Span
from parttrack_cli.live.tracked import TrackedBox

SAME = 0.3  # overlap above which two boxes are on the same thing
FADE = 3  # frames over which the average of two passes gives way to one of them
CENTRE_DRIFT, SIZE_DRIFT = 0.75, 0.5  # the share of a pass's error at its far key that is taken for drift

# Where the passes disagree, one is chosen. The weights of the evidence, as log odds:
NEARER = 3.0  # the frame is nearer to this pass's own key
ARRIVES = 6.0  # the pass reaches the other key
STEADY = 2.0  # it has been confident since its key
DIRECT = 3.0  # it stays near the straight path between the keys
FOUND = 3.0  # it is not lost
LEAP = 100.0  # against a step, within a pass or between them, for each box size by which it exceeds STRIDE
STRIDE = 0.25  # box sizes that a target may well move in one frame

# Where they agree, they are averaged. The weights of the evidence for each one's share:
SHARE_NEARER, SHARE_ARRIVES, SHARE_CONFIDENT = 1.0, 2.0, 4.0

PassBoxes = dict[PassStart, list[TrackedBox]]  # each pass's boxes, from its key on


def merge_span(span: Span, cache: PassBoxes) -> list[TrackedBox]:
    """Return a span's boxes in the order of the frames. Passes in `cache` may be unfinished, or longer.

    Until both passes are whole, a frame has the box of the pass whose key is nearer, if it has any.
    """
    forward = cache.get(span.forward.start, [])[: span.forward.length] if span.forward else []
    backward = cache.get(span.backward.start, [])[: span.backward.length][::-1] if span.backward else []
    if span.forward and len(forward) == len(backward) == span.forward.length:
        track = [forward[0], *_merged(forward, backward)[1:]]
    elif forward and backward:
        halfway = (forward[0].frame + backward[-1].frame) / 2
        later = [seen for seen in backward if seen.frame > min(halfway, forward[-1].frame)]
        track = forward[: later[0].frame - span.first] + later
    else:
        track = forward or backward
    return [seen for seen in track if span.last is None or seen.frame <= span.last]


def _merged(forward: Sequence[TrackedBox], backward: Sequence[TrackedBox]) -> list[TrackedBox]:
    """Join two whole passes, both in the order of the frames from one key's to the other's."""
    ahead, back = np.array([seen.box for seen in forward]), np.array([seen.box for seen in backward])
    shapes_ahead, choice_ahead, share_ahead = _judged(forward, goal=back[-1])
    shapes_back, choice_back, share_back = (rows[::-1] for rows in _judged(backward[::-1], goal=ahead[0]))
    equally_lost = [first.lost == second.lost for first, second in zip(forward, backward, strict=True)]
    agree = (overlap(ahead, back) > SAME) & equally_lost
    evidence = np.column_stack([choice_ahead, choice_back]) * ~agree[:, None]
    forward_is_chosen = _choose(np.stack([shapes_ahead, shapes_back], axis=1), evidence) == 0
    forward_share = 1 / (1 + np.exp(share_back - share_ahead))
    # The average fades in and out, or the box would jump where the passes part.
    from_disagreement = cv2.distanceTransform(agree[None].view(np.uint8), cv2.DIST_L1, 3)[0]  # in frames
    fade = np.minimum(from_disagreement / FADE, 1)
    weights = fade * forward_share + (1 - fade) * forward_is_chosen
    shapes = weights[:, None] * shapes_ahead + (1 - weights[:, None]) * shapes_back
    sizes = np.exp(shapes[:, 2:])
    boxes = np.hstack([shapes[:, :2] - sizes / 2, sizes]).tolist()
    merged = []
    for *pair, box, weight, agrees in zip(forward, backward, boxes, weights, agree, strict=True):
        main, other = pair if weight >= 0.5 else pair[::-1]
        confidence = main.confidence
        if confidence is not None and other.confidence is not None and not other.lost:
            # A second opinion counts for the box, or against it.
            confidence = max(confidence, other.confidence) if agrees else confidence * (1 - trust(other) / 2)
        merged.append(main._replace(box=Box(*box), confidence=confidence))
    return merged


def _choose(shapes: Floats, evidence: Floats) -> NDArray[np.intp]:
    """Pick pass 0 or 1 for each frame, so that the path has much evidence and few leaps, by Viterbi's method.

    `shapes` is (frames, 2, 4) and `evidence` (frames, 2). The path runs from pass 0's key to pass 1's.
    """
    before, after = shapes[:-1, :, None], shapes[1:, None, :]
    distances = np.linalg.norm(after[..., :2] - before[..., :2], axis=-1)
    sizes = np.exp((before[..., 2:] + after[..., 2:]).mean(axis=-1) / 2)
    gains = evidence[1:, None, :] - LEAP * np.clip(distances / sizes - STRIDE, 0, 1)  # by frame, from, to
    best, came_from = np.array([0, -np.inf]), []
    for gain in gains:
        scores = best[:, None] + gain
        came_from.append(scores.argmax(axis=0))
        best = scores.max(axis=0)
    path = [1]
    for earlier in reversed(came_from):
        path.append(earlier[path[-1]])
    return np.array(path[::-1])


def _judged(track: Sequence[TrackedBox], goal: Floats) -> tuple[Floats, Floats, Floats]:
    """Weigh a pass that should end on the box `goal`.

    Return, with a row for each frame: its shapes without their drift, the evidence for choosing it where
    the passes disagree, and the evidence for its share where they agree.
    """
    boxes = np.array([seen.box for seen in track], float)
    shapes, end = _shapes(boxes), _shapes(goal[None])[0]
    progress = np.linspace(0, 1, len(shapes))
    trusts = np.array([trust(seen) for seen in track])
    arrives = 0.0 if track[-1].lost else float(overlap(boxes[-1], goal))
    direct = shapes[0] + progress[:, None] * (end - shapes[0])
    detour = np.hypot(*(shapes - direct)[:, :2].T) / np.exp(direct[:, 2:].mean(axis=1))  # in target sizes
    choice = (
        ARRIVES * arrives
        - NEARER * progress
        - STEADY * np.log1p(np.cumsum((1 - trusts) ** 2))
        - DIRECT * np.log1p(detour)
        - FOUND * np.array([seen.lost for seen in track])
    )
    share = SHARE_ARRIVES * arrives - SHARE_NEARER * progress + SHARE_CONFIDENT * trusts
    if arrives > SAME:  # What is left at the goal is taken to have built up evenly along the pass.
        error = progress[:, None] * (end - shapes[-1])
        growth = np.exp(shapes[:, 2:] - shapes[-1, 2:])
        shapes = shapes + np.hstack([CENTRE_DRIFT * growth * error[:, :2], SIZE_DRIFT * error[:, 2:]])
    return shapes, choice, share


def _shapes(boxes: Floats) -> Floats:
    """Return rows of the centre and the logarithm of the size."""
    return np.hstack([boxes[:, :2] + boxes[:, 2:] / 2, np.log(np.maximum(boxes[:, 2:], 1e-3))])


def trust(seen: TrackedBox) -> float:
    """Return a number from 0 to 1, also for a tracker that gives no confidence, or one on another scale."""
    return float(not seen.lost) if seen.confidence is None else min(max(seen.confidence, 0), 1)
