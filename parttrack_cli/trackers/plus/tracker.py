"""The loop of `plus`: look, judge, fit the shape, learn. docs/plus.md describes the method."""

from typing import NamedTuple

from parttrack_cli.geometry import Box, Frame, overlap
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.plus.drift_correction import Recall
from parttrack_cli.trackers.plus.features import Viewer
from parttrack_cli.trackers.plus.model import Match, Model
from parttrack_cli.trackers.plus.motion import Motion
from parttrack_cli.trackers.plus.occlusion_guard import Witness
from parttrack_cli.trackers.plus.peaks import Place, highest, offset
from parttrack_cli.trackers.plus.pose import Pose, fit_grid
from parttrack_cli.trackers.plus.redetection import Sweep
from parttrack_cli.trackers.plus.score_baseline import Usual
from parttrack_cli.trackers.plus.settings import PlusSettings
from parttrack_cli.trackers.plus.shape import Shape

MIRROR_EMPHASIS = 2  # many targets turn round, so the first frame's mirror image is an example too
FIRST_LESSONS = 4  # frames that are all learned from, whatever the interval
CHANGING = 0.75  # so is any frame with less than this share of the usual score
FAINT = 0.35  # while lost, a sighting with this share of the usual score still steers the search
SMALLEST = 5  # px: the box's shorter side shrinks no further
LARGEST = 1.5  # frames: its sides grow no further


class Sighting(NamedTuple):
    pose: Pose
    score: float
    match: Match
    place: Place  # in the match's maps


class Plus(Tracker[PlusSettings]):
    settings_type = PlusSettings

    def _start(self, frame: Frame, box: Box) -> None:
        settings = self.settings
        self._grid = grid = fit_grid(box, settings.cells)
        self._pose = pose = Pose.of(box, grid)
        self._viewer = viewer = Viewer(frame, pose, grid, settings)
        self._model = Model(viewer.window(frame, pose, settings.margin).cells, grid, settings)
        root = self._model.root
        mirrored = viewer.window(frame, pose._replace(across=-pose.across), settings.margin)
        self._recall = Recall(pose, root.weights, viewer, resize=settings.scale_rate > 0)
        root.learn(mirrored.cells, 0, MIRROR_EMPHASIS)
        self._witness = Witness(pose, root.weights, viewer)
        self._shape = Shape(frame, pose, viewer, settings)
        self._motion = Motion(settings.margin)
        self._usual = Usual(0.02)
        self._sweep: Sweep | None = None  # while lost
        self._time = 0  # counts the frames in which the target was seen

    def _step(self, frame: Frame) -> Estimate:
        settings, share = self.settings, self._usual.share
        expected = self._motion.expected(self._pose).within(frame)
        sighting = self._look(frame, expected)
        if share(sighting.score) < (self._sweep.needed(far=False) if self._sweep else settings.lost_below):
            self._sweep = self._sweep or Sweep(frame, expected, self._viewer, settings)
            other = self._look(frame, self._sweep.candidate(frame, self._model.root.weights))
            if share(other.score) < self._sweep.needed(far=True):
                if not overlap(other.pose.box(self._grid), sighting.pose.box(self._grid)):
                    self._sweep.reject(share(other.score))
                self._pose = sighting.pose if share(sighting.score) > FAINT else expected
                self._motion.unseen()
                return self._estimate(sighting.pose, share(sighting.score))
            sighting, self._pose = other, other.pose
        self._sweep = None
        strength = min(share(sighting.score), 1.0)
        self._follow(frame, sighting, strength)
        if self._time % settings.interval == 0 or self._time <= FIRST_LESSONS or strength < CHANGING:
            self._learn(frame)
        return self._estimate(self._pose, strength)

    def _look(self, frame: Frame, pose: Pose) -> Sighting:
        """The best place near a pose, by appearance, colour and motion."""
        seen = self._viewer.window(frame, pose, self.settings.margin)
        match = self._model.match(seen.cells)
        colour = self.settings.colour_weight * self._viewer.colours.score(seen.likelihood)
        scores = match.total + colour
        place = highest(scores - self._usual.value * self._motion.penalty())
        score = float(match.total[place])  # without colour, which a plain patch can share with the target
        return Sighting(pose.moved(*offset(scores, *place)).within(frame), score, match, place)

    def _follow(self, frame: Frame, sighting: Sighting, strength: float) -> None:
        self._time += 1
        self._usual.add(sighting.score)
        self._model.settle(sighting.match, sighting.place)
        self._motion.seen(self._pose, sighting.pose, sighting.place)
        self._pose = sighting.pose
        self._reshape(frame, self._shape.fit(frame, self._pose, strength * strength))
        # The two checks take turns, which spreads their cost.
        if self.settings.recall and self._time % 2:
            self._reshape(frame, self._recall.corrected(frame, self._pose))
        surveyed = self.settings.witness and self._time % 4 == 0
        if surveyed and (found := self._witness.survey(frame, self._pose)):
            self._pose = found
            self._model.forget(self._witness.last_sure)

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
        seen = self._viewer.window(frame, self._pose, margin)
        if self.settings.witness:
            self._witness.observe(seen.cells, margin, self._pose, root.weights, self._time)
        self._model.learn(seen.cells, self._time)
        self._recall.learn(root.weights)
        self._viewer.colours.learn(seen.patch)
        self._shape.learn(frame, self._pose, self._time)

    def _estimate(self, pose: Pose, strength: float) -> Estimate:
        confidence = min(strength, 1.0) * (1 + min(self._witness.belief, 1.0)) / 2
        return Estimate(
            pose.box(self._grid), confidence, self._sweep is not None, self._model.part_boxes(pose)
        )
