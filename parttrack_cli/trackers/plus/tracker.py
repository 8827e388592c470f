"""The loop of `plus`: look, judge, fit the shape, learn. docs/plus.md describes the method."""

from typing import NamedTuple

from parttrack_cli.geometry import Box, Frame, overlap
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.plus.drift_correction import DriftCorrector
from parttrack_cli.trackers.plus.features import Extractor
from parttrack_cli.trackers.plus.model import REACH, Match, Model
from parttrack_cli.trackers.plus.motion import MotionPrior
from parttrack_cli.trackers.plus.occlusion_guard import OcclusionGuard
from parttrack_cli.trackers.plus.peaks import Place, around, highest, offset
from parttrack_cli.trackers.plus.pose import Pose, fit_grid
from parttrack_cli.trackers.plus.redetection import Redetector
from parttrack_cli.trackers.plus.score_baseline import ScoreBaseline
from parttrack_cli.trackers.plus.settings import PlusSettings
from parttrack_cli.trackers.plus.shape import ShapeFilter

MIRROR_EMPHASIS = 2  # many targets turn round, so the first frame's mirror image is an example too
FIRST_UPDATES = 4  # frames that are all learned from, whatever the interval
CHANGING = 0.75  # so is any frame with less than this share of the usual score
FAINT = 0.35  # while lost, a sighting with this share of the usual score still steers the search
SMALLEST = 5  # px: the box's shorter side shrinks no further
LARGEST = 1.5  # frames: its sides grow no further


class Detection(NamedTuple):
    pose: Pose
    score: float
    match: Match
    place: Place  # in the match's maps


class Plus(Tracker[PlusSettings]):
    """Follows a target's place, size, aspect and turn, and searches for it when it is lost.

    Another estimator can steer it through `score`, `move` and `learning`. While `learning` is False, `update`
    tracks but learns nothing; `init` sets it to True.
    """

    settings_type = PlusSettings
    _redetector: Redetector | None  # while lost

    def score(self, frame: Frame, box: Box) -> float:
        """The model's best score within two cells of `box`, as a share of its usual one. Changes nothing."""
        cells = self._extractor.window(frame, Pose.of(box, self._grid), self.settings.margin).cells
        total = self._model.match(cells).total
        return self._baseline.share(float(around(total, (len(total) // 2,) * 2, REACH, REACH).max()))

    def move(self, frame: Frame, box: Box) -> None:
        """Takes `box` as the target in the latest frame. Ends a loss, and forgets nothing."""
        self._pose, self._redetector = Pose.of(box, self._grid).within(frame), None
        self._shape.settle(self._pose)

    def _start(self, frame: Frame, box: Box) -> None:
        settings, self.learning = self.settings, True
        self._grid = grid = fit_grid(box, settings.cells)
        self._pose = pose = Pose.of(box, grid)
        self._extractor = extractor = Extractor(frame, pose, grid, settings)
        self._model = Model(extractor.window(frame, pose, settings.margin).cells, grid, settings)
        root = self._model.root
        mirrored = extractor.window(frame, pose._replace(across=-pose.across), settings.margin)
        self._corrector = DriftCorrector(pose, root.weights, extractor, resize=settings.scale_rate > 0)
        root.learn(mirrored.cells, 0, MIRROR_EMPHASIS)
        self._guard = OcclusionGuard(pose, root.weights, extractor)
        self._shape = ShapeFilter(frame, pose, extractor, settings)
        self._motion = MotionPrior(settings.margin)
        self._baseline = ScoreBaseline(0.02)
        self._redetector = None
        self._time = 0  # counts the frames in which the target was seen

    def _step(self, frame: Frame) -> Estimate:
        settings, share = self.settings, self._baseline.share
        expected = self._motion.expected(self._pose).within(frame)
        found = self._look(frame, expected)
        if share(found.score) < (
            self._redetector.needed(far=False) if self._redetector else settings.lost_below
        ):
            self._redetector = self._redetector or Redetector(frame, expected, self._extractor, settings)
            other = self._look(frame, self._redetector.candidate(frame, self._model.root.weights))
            if share(other.score) < self._redetector.needed(far=True):
                if not overlap(other.pose.box(self._grid), found.pose.box(self._grid)):
                    self._redetector.reject(share(other.score))
                self._pose = found.pose if share(found.score) > FAINT else expected
                self._motion.unseen()
                return self._estimate(found.pose, share(found.score))
            found, self._pose = other, other.pose
        self._redetector = None
        strength = min(share(found.score), 1.0)
        self._follow(frame, found, strength)
        due = self._time % settings.interval == 0 or self._time <= FIRST_UPDATES or strength < CHANGING
        if due and self.learning:
            self._learn(frame)
        return self._estimate(self._pose, strength)

    def _look(self, frame: Frame, pose: Pose) -> Detection:
        """The best place near a pose, by appearance, colour and motion."""
        seen = self._extractor.window(frame, pose, self.settings.margin)
        match = self._model.match(seen.cells)
        colour = self.settings.colour_weight * self._extractor.colours.score(seen.likelihood)
        scores = match.total + colour
        place = highest(scores - self._baseline.value * self._motion.penalty())
        score = float(match.total[place])  # without colour, which a plain patch can share with the target
        return Detection(pose.moved(*offset(scores, *place)).within(frame), score, match, place)

    def _follow(self, frame: Frame, found: Detection, strength: float) -> None:
        self._time += 1
        self._baseline.add(found.score)
        self._model.settle(found.match, found.place)
        self._motion.seen(self._pose, found.pose, found.place)
        self._pose = found.pose
        self._reshape(frame, self._shape.fit(frame, self._pose, strength * strength))
        # The two checks take turns, which spreads their cost.
        if self.settings.recall and self._time % 2:
            self._reshape(frame, self._corrector.corrected(frame, self._pose))
        surveyed = self.settings.witness and self._time % 4 == 0
        if surveyed and (better := self._guard.survey(frame, self._pose)):
            self._pose = better
            self._model.forget(self._guard.last_sure)

    def _reshape(self, frame: Frame, pose: Pose) -> None:
        """Takes the pose, unless that makes a tiny box smaller or a huge one larger."""
        rows, columns = self._grid
        (w, h), (old_w, old_h) = ((one.across * columns, one.down * rows) for one in (pose, self._pose))
        tiny = min(w, h) < min(SMALLEST, old_w, old_h)
        huge = w > max(LARGEST * frame.shape[1], old_w) or h > max(LARGEST * frame.shape[0], old_h)
        if not (tiny or huge):
            self._pose = pose

    def _learn(self, frame: Frame) -> None:
        margin, root = self.settings.margin, self._model.root
        seen = self._extractor.window(frame, self._pose, margin)
        if self.settings.witness:
            self._guard.observe(seen.cells, margin, self._pose, root.weights, self._time)
        self._model.learn(seen.cells, self._time)
        self._corrector.learn(root.weights)
        self._extractor.colours.learn(seen.patch)
        self._shape.learn(frame, self._pose, self._time)

    def _estimate(self, pose: Pose, strength: float) -> Estimate:
        confidence = min(strength, 1.0) * (1 + min(self._guard.belief, 1.0)) / 2
        return Estimate(
            pose.box(self._grid), confidence, self._redetector is not None, self._model.part_boxes(pose)
        )
