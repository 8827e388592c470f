"""The loop of `plus`: detect, judge, fit the shape, learn. docs/plus.md describes the method."""

from typing import ClassVar, NamedTuple

from parttrack_cli._ext.plus_filters import box_contrast
from parttrack_cli.geometry import Box, Frame, overlap
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.plus.features import Extractor, Window
from parttrack_cli.trackers.plus.model import REACH, Match, Model
from parttrack_cli.trackers.plus.occlusion_guard import OcclusionGuard
from parttrack_cli.trackers.plus.pose import Pose, fit_grid
from parttrack_cli.trackers.plus.scores import Index, ScoreBaseline, Scores, around, highest, offset
from parttrack_cli.trackers.plus.search import MotionPrior, Redetector
from parttrack_cli.trackers.plus.settings import PlusSettings
from parttrack_cli.trackers.plus.shape import Extent, ShapeFilter

TILT = 0.25  # Targets lean and turn, so the first frame is also learned mirrored, and tilted so many radians.
FIRST_UPDATES = 8  # So many first frames are all learned from, whatever the interval.
CHANGING = 0.85  # A frame with less than this share of the usual score is learned from too.
BETTER_GUESS = 0.1  # While lost, a far place must gain this share of the usual score to become the guess.
UNLIKE = 0.32  # A box whose resemblance is under this share of lost_below is lost, whatever its score.
MIN_SIDE = 5  # The box's shorter side shrinks to no fewer pixels.
MAX_SIDE = 1.5  # Its sides grow to no more times the frame's.


class Detection(NamedTuple):
    """The best place in one window."""

    pose: Pose
    score: float  # of the filters and the colours together
    colour: float  # the colours' own score, before its weight
    match: Match
    cell: Index  # in the match's maps


class Plus(Tracker[PlusSettings]):
    """Follow a target's place, size and aspect, and search for it when it is lost.

    `Estimate.lost` is set while the score is too low to go on, and also while the box no longer resembles the
    target. In the second case tracking goes on, since the target itself may have changed.
    """

    settings_type: ClassVar[type[PlusSettings]] = PlusSettings
    _redetector: Redetector | None  # There is one while the target is lost.

    def score(self, frame: Frame, box: Box) -> float:
        """Return the model's best score within two cells of `box`, as a share of its usual one."""
        scores = self._scores(self._window(frame, Pose.of(box, self._grid)))[0]
        return self._baseline.share(float(around(scores, (len(scores) // 2,) * 2, REACH, REACH).max()))

    def _start(self, frame: Frame, box: Box) -> None:
        settings = self.settings
        self._grid = grid = fit_grid(box, settings.cells)
        self._pose = pose = Pose.of(box, grid)
        self._extractor = extractor = Extractor(frame, pose, grid, settings)
        self._model = Model(self._window(frame, pose).cells, grid, settings)
        tilted = [pose.deformed(0, 0, turn) for turn in (TILT, -TILT)]
        for other in pose._replace(across=-pose.across), *tilted:
            self._model.root.learn(self._window(frame, other).cells, 0)
        self._guard = OcclusionGuard(pose, self._model.root.weights, extractor)
        self._shape = ShapeFilter(frame, pose, extractor, settings)
        self._extent = Extent(frame, pose, extractor, settings)
        self._motion = MotionPrior(settings.margin)
        self._baseline, self._colour_baseline = ScoreBaseline(0.02), ScoreBaseline(0.02)
        self._redetector = None
        self._time = 0  # This counts the frames in which the target was seen.

    def _step(self, frame: Frame) -> Estimate:
        expected = self._motion.expected(self._pose).within(frame)
        strength = self._advance(frame, expected, self._detect(frame, expected))
        if self._redetector:
            return self._estimate(self._pose, strength)
        self._learn_if_due(frame, strength)
        return self._estimate(self._extent.refined(self._pose), strength)

    def _strength(self, found: Detection) -> float:
        """Return the score as a share of the usual one, up to 1."""
        return min(self._baseline.share(found.score), 1.0)

    def _in_view(self, found: Detection) -> bool:
        """Tell whether a place near the expected one scores enough to be the target."""
        needed = self._redetector.needed(far=False) if self._redetector else self.settings.lost_below
        return self._strength(found) >= needed

    def _advance(self, frame: Frame, expected: Pose, found: Detection) -> float:
        """Move to the place found, or search if it scores too little. Return the new place's strength."""
        if not self._in_view(found):
            found, regained = self._redetect(frame, expected, found)
            self._pose = found.pose
            if not regained:
                self._motion.unseen()
                return self._strength(found)
        self._redetector, strength = None, self._strength(found)
        self._follow(frame, found, strength)
        return strength

    def _window(self, frame: Frame, pose: Pose) -> Window:
        return self._extractor.window(frame, pose, self.settings.margin)

    def _scores(self, window: Window) -> tuple[Scores, Scores, Match]:
        """Return the whole score at each place, the colours' own, and the filters'."""
        match, colour = self._model.match(window.cells), box_contrast(window.likelihood, *self._grid)
        return match.total + self.settings.colour_weight * colour, colour, match

    def _detect(self, frame: Frame, pose: Pose) -> Detection:
        """Find the best place near a pose, by the filters, the colours and the motion prior."""
        scores, colour, match = self._scores(self._window(frame, pose))
        cell = highest(scores - self._baseline.value * self._motion.penalty())
        best = pose.moved(*offset(scores, *cell)).within(frame)
        return Detection(best, float(scores[cell]), float(colour[cell]), match, cell)

    def _redetect(self, frame: Frame, expected: Pose, near: Detection) -> tuple[Detection, bool]:
        """Search the next tiles for a lost target. Return the best guess, and whether it ends the loss.

        A place in the wrong colours must score more.
        """
        search = self._redetector or Redetector(frame, expected, self._extractor, self.settings)
        self._redetector = search
        rough = search.candidate(frame, self._model.root.weights)
        other = self._detect(frame, rough)
        cost = search.colour_cost(self._colour_baseline.mean - other.colour)
        strength = self._baseline.share(other.score)
        if strength - cost >= search.needed(far=True):
            return other, True
        if not overlap(other.pose.box(self._grid), near.pose.box(self._grid)):
            search.reject(strength)
        better = search.wide and strength - cost > self._baseline.share(near.score) + BETTER_GUESS
        return other if better else near, False

    def _follow(self, frame: Frame, found: Detection, strength: float) -> None:
        """Move to the target, fit the box to it, and now and then let the guard check the box."""
        self._time += 1
        self._baseline.add(found.score)
        self._colour_baseline.add(found.colour)
        self._model.settle(found.match, found.cell)
        self._motion.seen(self._pose, found.pose, found.cell)
        self._pose = found.pose
        self._reshape(frame, self._shape.fit(frame, self._pose, strength))
        if self.settings.mask_rate:
            may_grow = not self._guard.look_alikes.crossing
            self._reshape(frame, self._extent.fit(frame, self._pose, may_grow))
        surveyed = self.settings.witness and self._time % 4 == 0
        if surveyed and (better := self._guard.survey(frame, self._pose)):
            self._pose = better
            self._model.forget(self._guard.last_sure)

    def _reshape(self, frame: Frame, pose: Pose) -> None:
        """Take the pose, unless that makes a tiny box smaller or a huge one larger."""
        rows, columns = self._grid
        (w, h), (old_w, old_h) = ((at.across * columns, at.down * rows) for at in (pose, self._pose))
        tiny = min(w, h) < min(MIN_SIDE, old_w, old_h)
        huge = w > max(MAX_SIDE * frame.shape[1], old_w) or h > max(MAX_SIDE * frame.shape[0], old_h)
        if not (tiny or huge):
            self._pose = pose.within(frame)

    def _learn_if_due(self, frame: Frame, strength: float) -> None:
        if self._time % self.settings.interval and self._time > FIRST_UPDATES and strength >= CHANGING:
            return
        window, margin = self._window(frame, self._pose), self.settings.margin
        if self.settings.witness:
            self._guard.observe(window.cells, margin, self._pose, self._model.root.weights, self._time)
        self._model.learn(window.cells, self._time, self._guard.take_look_alike())
        self._extractor.colours.learn(window.patch)
        self._shape.learn(frame, self._pose, self._time)

    def _estimate(self, pose: Pose, strength: float) -> Estimate:
        confidence = strength * (1 + min(self._guard.belief, 1.0)) / 2
        lost = self._redetector is not None or self._guard.resemblance < UNLIKE * self.settings.lost_below
        return Estimate(pose.box(self._grid), confidence, lost, self._model.part_boxes(pose))
