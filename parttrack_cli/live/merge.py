"""Makes tracks from passes. Between two key boxes, it joins a forward and a backward pass."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from parttrack_cli.geometry import Box, Floats, overlap
from parttrack_cli.live.keys import Name
from parttrack_cli.live.plan import PassStart, PlannedPass, Span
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


class _Judged(NamedTuple):
    """One pass in its own direction, with a row for each frame."""

    shapes: Floats  # without their drift
    choice: Floats  # the evidence for choosing it where the passes disagree
    share: Floats  # the evidence for its share where they agree


def merge_tracks(
    spans: Iterable[Span], cache: Mapping[PassStart, list[TrackedBox]]
) -> dict[Name, list[TrackedBox]]:
    """Return each object's sightings in the order of the frames, as far as its passes have come."""
    tracks: dict[Name, list[TrackedBox]] = defaultdict(list)
    for span in spans:
        tracks[span.name] += merge_span(span, cache)
    return dict(tracks)


def merge_span(span: Span, cache: Mapping[PassStart, list[TrackedBox]]) -> list[TrackedBox]:
    """Return a span's sightings in the order of the frames. Passes in `cache` may be unfinished, or longer.

    Until both passes are whole, a frame has the sighting of the pass whose key is nearer, if it has any.
    """

    def tracked(planned: PlannedPass | None) -> list[TrackedBox]:
        return cache.get(planned.start, [])[: planned.length] if planned else []

    forward, backward = tracked(span.forward), tracked(span.backward)[::-1]
    if span.forward and len(forward) == len(backward) == span.forward.length:
        sightings = [forward[0], *_merged(forward, backward)[1:]]
    elif forward and backward:
        halfway = (forward[0].frame + backward[-1].frame) / 2
        later = [sighting for sighting in backward if sighting.frame > min(halfway, forward[-1].frame)]
        sightings = forward[: later[0].frame - span.first] + later
    else:
        sightings = forward or backward
    return [sighting for sighting in sightings if span.last is None or sighting.frame <= span.last]


def _merged(forward: Sequence[TrackedBox], backward: Sequence[TrackedBox]) -> list[TrackedBox]:
    """Join two whole passes, both in the order of the frames from one key's to the other's."""
    ahead, back = (np.array([seen.box for seen in sightings], float) for sightings in (forward, backward))
    onward, returning = _judged(forward, ahead, back[-1]), _judged(backward[::-1], back[::-1], ahead[0])
    lost = np.array([[seen.lost for seen in sightings] for sightings in (forward, backward)])
    same = (overlap(ahead, back) > SAME) & (lost[0] == lost[1])
    # The average fades in and out, or the box would jump where the passes part.
    agreement = np.minimum(cv2.distanceTransform(same[None].view(np.uint8), cv2.DIST_L1, 3)[0] / FADE, 1)
    shapes = np.stack([onward.shapes, returning.shapes[::-1]], axis=1)
    evidence = np.column_stack([onward.choice, returning.choice[::-1]]) * ~same[:, None]
    chosen = _choose(shapes, evidence) == 0
    share = 1 / (1 + np.exp(returning.share[::-1] - onward.share))
    weights = agreement * share + (1 - agreement) * chosen  # of the forward pass
    shapes = weights[:, None] * onward.shapes + (1 - weights[:, None]) * returning.shapes[::-1]
    sizes = np.exp(shapes[:, 2:])
    boxes = np.hstack([shapes[:, :2] - sizes / 2, sizes]).tolist()
    merged = []
    for *pair, box, weight, agrees in zip(forward, backward, boxes, weights, same, strict=True):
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


def _judged(sightings: Sequence[TrackedBox], boxes: Floats, goal: Floats) -> _Judged:
    """Weigh a pass that should end on the box `goal`."""
    shapes, end = _shapes(boxes), _shapes(goal[None])[0]
    progress = np.linspace(0, 1, len(shapes))
    trusts = np.array([trust(seen) for seen in sightings])
    arrives = 0.0 if sightings[-1].lost else float(overlap(boxes[-1], goal))
    direct = shapes[0] + progress[:, None] * (end - shapes[0])
    detour = np.hypot(*(shapes - direct)[:, :2].T) / np.exp(direct[:, 2:].mean(axis=1))  # in target sizes
    choice = (
        ARRIVES * arrives
        - NEARER * progress
        - STEADY * np.log1p(np.cumsum((1 - trusts) ** 2))
        - DIRECT * np.log1p(detour)
        - FOUND * np.array([seen.lost for seen in sightings])
    )
    share = SHARE_ARRIVES * arrives - SHARE_NEARER * progress + SHARE_CONFIDENT * trusts
    if arrives > SAME:
        error = progress[:, None] * (end - shapes[-1])
        growth = np.exp(shapes[:, 2:] - shapes[-1, 2:])
        shapes = shapes + np.hstack([CENTRE_DRIFT * growth * error[:, :2], SIZE_DRIFT * error[:, 2:]])
    return _Judged(shapes, choice, share)


def _shapes(boxes: Floats) -> Floats:
    """Return rows of the centre and the logarithm of the size."""
    return np.hstack([boxes[:, :2] + boxes[:, 2:] / 2, np.log(np.maximum(boxes[:, 2:], 1e-3))])


def trust(seen: TrackedBox) -> float:
    """Return a number from 0 to 1, also for a tracker that gives no confidence, or one on another scale."""
    return float(not seen.lost) if seen.confidence is None else min(max(seen.confidence, 0), 1)
