"""Fits one tracker's result files to the truth, and cuts them into the passes of their protocol."""

from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation import protocols
from parttrack_cli.evaluation.exchange import result_files
from parttrack_cli.evaluation.exchange.result_files import FAILED, REGION, SKIPPED, STARTED, Trajectory
from parttrack_cli.evaluation.exchange.result_folders import NUMBERED, Results
from parttrack_cli.evaluation.measures.regions import as_polygons
from parttrack_cli.evaluation.measures.rules import RULES, under_protocol
from parttrack_cli.evaluation.store.records import Pass
from parttrack_cli.evaluation.wording import some
from parttrack_cli.geometry import Floats


class PassReader:
    """Appends to `notes` what the user should know of how the files were read."""

    def __init__(self, results: Results, allow_short: bool, notes: list[str]) -> None:
        self._results, self._protocol = results, results.protocol
        self._allow_short, self._notes = allow_short, notes

    def repeats(self, annotation: Annotation) -> list[tuple[Annotation, list[Pass]]]:
        """For each repeat on a sequence, the truth that it is about, and its passes."""
        paths = self._results.files[annotation]
        if self._protocol != "ope":
            protocols.starts(self._protocol, annotation)  # refuses a test set's truth
        if self._protocol == "anchors":
            return [(annotation, self._anchor_passes(annotation))]
        repeats = []
        for path in paths:
            trajectory = self._read(path, annotation)
            fragments = _fragments(path, trajectory) if self._protocol == "reset" else []
            truth = self._fitted(annotation, len(trajectory.codes), path)
            self._check_length(path, len(trajectory.codes), len(truth.truth), truth)
            seconds = self._seconds(path, len(trajectory.codes), len(paths))
            if fragments:
                passes = [_pass(trajectory, truth, seconds, *one) for one in fragments]
            else:
                passes = [self._one_pass(path, trajectory, truth, seconds)]
            repeats.append((truth, passes))
        return repeats

    def _anchor_passes(self, annotation: Annotation) -> list[Pass]:
        paths = self._results.files[annotation]
        starts = protocols.starts("anchors", annotation)
        found = [int(digits) if (digits := path.stem[-8:]).isdecimal() else -1 for path in paths]
        if found != [start.row for start in starts]:
            given = "anchor.value" if annotation.anchors is not None else "the default, without anchor.value"
            raise InputError(
                f"{paths[0].parent}: {annotation.name} needs a file like NAME_00000000.txt for "
                f"each of its anchors, {some([str(start.row) for start in starts])} ({given}), and no others"
            )
        passes = []
        for path, start in zip(paths, starts, strict=True):
            trajectory = self._read(path, annotation)
            rows = len(trajectory.codes)
            self._check_length(path, rows, len(start.rows(len(annotation.truth))), annotation)
            seconds = self._seconds(path, rows)
            one = self._one_pass(path, trajectory, annotation, seconds, start.row)
            passes.append(msgspec.structs.replace(one, backward=start.backward))
        return passes

    def _read(self, path: Path, annotation: Annotation) -> Trajectory:
        is_vot = under_protocol(annotation.rules, self._protocol).regions not in ("boxes", "clamped")
        return result_files.read_result(path, is_vot)

    def _one_pass(
        self,
        path: Path,
        trajectory: Trajectory,
        annotation: Annotation,
        seconds: Floats | None,
        start: int = 0,
    ) -> Pass:
        rows = len(trajectory.codes)
        if (restarts := trajectory.codes[1:] > SKIPPED).any():
            raise InputError(
                f"{path}, line {restarts.argmax() + 2}: a failure or restart, as under --protocol reset"
            )
        confidence = None
        if side := self._results.others.get(f"{path.stem}_confidence.value"):
            try:
                confidence = result_files.read_values(side, rows, blank=0)
            except result_files.Unfit as error:
                if self._protocol == "longterm":
                    raise InputError(f"{side}: {error}") from None
        elif self._protocol == "longterm":
            if any(name.endswith("_confidence.value") for name in self._results.others):
                raise InputError(f"{path} has no {path.stem}_confidence.value beside it, as the others have")
            note = f"{self._results.folder} has no confidence files, so all boxes count."
            if note not in self._notes:
                self._notes.append(note)
        end = min(rows, len(annotation.truth))
        one = _pass(trajectory, annotation, seconds, slice(0, end), start=start)
        return one if confidence is None else msgspec.structs.replace(one, confidence=confidence[:end])

    def _fitted(self, annotation: Annotation, rows: int, path: Path) -> Annotation:
        """The truth that a file of this many rows is about, where toolkits start on different frames."""
        lead_in = annotation.lead_in
        if lead_in is None or rows < len(annotation.truth):
            return annotation
        whole = len(annotation.truth) + len(lead_in)
        if rows == whole or (rows > whole and annotation.open_ended):
            self._notes.append(f"{path}: {rows} rows, so scored from frame 1")
            return replace(annotation, truth=np.vstack([lead_in, annotation.truth]), lead_in=None)
        if rows == len(annotation.truth):
            self._notes.append(f"{path}: {rows} rows, so scored from frame {len(lead_in) + 1}")
        return annotation

    def _check_length(self, path: Path, rows: int, expected: int, annotation: Annotation) -> None:
        rules, lead_in = RULES[annotation.rules], annotation.lead_in
        if rows < expected and self._allow_short:
            self._notes.append(f"{path}: scored on its {rows} rows, of the annotation's {expected}")
        elif (
            rows > expected
            and self._protocol in ("ope", "longterm")
            and lead_in is None
            and (rules.cuts_long or annotation.open_ended)
        ):
            why = "where the track ends" if annotation.open_ended else f"as {rules.title}'s toolkit does"
            self._notes.append(f"{path}: cut from {rows} rows to the annotation's {expected}, {why}")
        elif rows != expected:
            other = "" if lead_in is None else f" (or {expected + len(lead_in)})"
            hint = "; --allow-short scores the rows it has" if rows < expected else ""
            raise InputError(f"{path} has {rows} rows, but the annotation has {expected}{other}{hint}")

    def _seconds(self, path: Path, rows: int, repeats: int = 1) -> Floats | None:
        """Times from the run's side file, or its sequence's. Without a usable one, there is no speed."""
        stem = path.stem
        own = self._results.others.get(f"{stem}_time.txt") or self._results.others.get(f"{stem}_time.value")
        side, column = own, 0
        if not own and self._protocol != "anchors" and (repeat := NUMBERED.fullmatch(stem)):
            side, column = self._results.others.get(f"{repeat[1]}_time.txt"), max(int(repeat[2]) - 1, 0)
        if not side:
            return None
        try:
            return result_files.read_values(side, rows, column, 1 if own else max(repeats, column + 1))
        except result_files.Unfit as error:
            self._notes.append(f"{side} gives no speed: {error}")
            return None


def _fragments(path: Path, trajectory: Trajectory) -> list[tuple[slice, bool]]:
    """The rows from each start of a trajectory with resets, and whether they end in a failure."""
    fragments, start = [], None
    for row, code in enumerate(trajectory.codes.tolist()):
        if code == STARTED and start is None:
            start = row
        elif code == FAILED and start is not None:
            fragments.append((slice(start, row + 1), True))
            start = None
        elif not row or code != (SKIPPED if start is None else REGION):
            raise InputError(f"{path}, line {row + 1}: expected 1, then x,y,w,h rows, then 2 and zeros")
    return fragments + ([] if start is None else [(slice(start, len(trajectory.codes)), False)])


def _pass(
    trajectory: Trajectory,
    annotation: Annotation,
    seconds: Floats | None,
    rows: slice,
    failed: bool = False,
    start: int | None = None,
) -> Pass:
    """Some rows of a file, from the truth's row `start` if that differs. A `1` stands for the true box."""
    start = rows.start if start is None else start
    boxes = trajectory.boxes[rows]
    polygons = None if trajectory.polygons is None else trajectory.polygons[rows]
    if trajectory.codes[rows.start] == STARTED:
        boxes[0] = annotation.truth[start]
        if polygons is not None:
            polygons[0] = as_polygons(boxes[:1])
    return Pass(start, boxes, None if seconds is None else seconds[rows], failed=failed, polygons=polygons)
