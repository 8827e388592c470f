"""Fits one tracker's result files to the truth, and cuts them into the passes of their protocol."""

from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from parttrack_cli.datasets.boxes.vot_regions import REGION, Regions
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation import protocols
from parttrack_cli.evaluation.exchange.result_files import (
    FAILED,
    SKIPPED,
    STARTED,
    Unfit,
    read_result,
    read_values,
)
from parttrack_cli.evaluation.exchange.result_folders import NUMBERED, ResultFolder
from parttrack_cli.evaluation.metrics.regions import as_polygons, check_columns
from parttrack_cli.evaluation.metrics.rules import RULES
from parttrack_cli.evaluation.store.records import Pass
from parttrack_cli.evaluation.wording import some
from parttrack_cli.geometry import Floats, overlap
from parttrack_cli.masks import filled_masks

Repeat = tuple[Annotation, list[Pass]]  # The truth that a result is about, and its passes.


@dataclass
class PassReader:
    """Reads one folder, and appends to `notes` what the user should know of how its files were read."""

    folder: ResultFolder
    allow_short: bool
    notes: list[str]

    def repeats(self, annotation: Annotation) -> list[Repeat]:
        """Read each of the folder's repeats on a sequence."""
        paths, protocol = self.folder.files[annotation], self.folder.protocol
        if protocol != "ope":
            protocols.starts(protocol, annotation)  # It refuses a test set's truth.
        if protocol == "anchors":
            return [(annotation, self._anchor_passes(annotation, paths))]
        return [self._repeat(path, annotation, len(paths)) for path in paths]

    def _repeat(self, path: Path, annotation: Annotation, repeats: int) -> Repeat:
        regions = read_result(path, annotation)
        fragments = _fragments(path, regions) if self.folder.protocol == "reset" else []
        truth = self._fitted(annotation, len(regions.codes), path)
        self._check_length(path, len(regions.codes), len(truth.truth), truth)
        if not fragments:
            return truth, [self._only_pass(path, regions, truth, 0, repeats)]
        seconds = self._seconds(path, len(regions.codes), repeats)
        return truth, [_pass(regions, rows, truth, rows.start, seconds) for rows in fragments]

    def _anchor_passes(self, annotation: Annotation, paths: list[Path]) -> list[Pass]:
        starts = protocols.starts("anchors", annotation)
        if [path.stem[-8:] for path in paths] != [f"{start.row:08}" for start in starts]:
            given = "anchor.value" if annotation.anchors is not None else "the default, without anchor.value"
            raise InputError(
                f"{paths[0].parent}: {annotation.name} needs a file like NAME_00000000.txt for "
                f"each of its anchors, {some([str(start.row) for start in starts])} ({given}), and no others"
            )
        passes = []
        for path, start in zip(paths, starts, strict=True):
            regions = read_result(path, annotation)
            self._check_length(path, len(regions.codes), len(start.rows(len(annotation.truth))), annotation)
            pass_ = self._only_pass(path, regions, annotation, start.row)
            passes.append(msgspec.structs.replace(pass_, backward=start.backward))
        return passes

    def _only_pass(
        self, path: Path, regions: Regions, truth: Annotation, start: int, repeats: int = 1
    ) -> Pass:
        """Take a whole file for one pass, from the row `start` of the truth."""
        if (restarts := regions.codes[1:] > SKIPPED).any():
            line = restarts.argmax() + 2
            raise InputError(f"{path}, line {line}: a failure or restart, as under --protocol reset")
        count, rows = len(regions.codes), slice(0, len(truth.truth))
        pass_ = _pass(regions, rows, truth, start, self._seconds(path, count, repeats))
        if regions.polygons is None and regions.masks is None:
            check_columns(pass_.boxes, truth.truth[start:], path)
        elif regions.polygons is not None and overlap(pass_.boxes[0], truth.truth[start]) < 0.5:
            advice = "eight values must go round four corners, and decimal commas need ; between values"
            raise InputError(f"{path}: its first polygon is not the target; {advice}")
        confidence = self._confidence(path, count)
        return msgspec.structs.replace(pass_, confidence=None if confidence is None else confidence[rows])

    def _confidence(self, path: Path, rows: int) -> Floats | None:
        """Read a run's confidences, which only the long-term protocol cannot do without."""
        is_needed = self.folder.protocol == "longterm"
        if side := self.folder.others.get(f"{path.stem}_confidence.value"):
            try:
                return read_values(side, rows, blank=0)
            except Unfit as error:
                if is_needed:
                    raise InputError(f"{side}: {error}") from None
        elif is_needed:
            if any(name.endswith("_confidence.value") for name in self.folder.others):
                raise InputError(f"{path} has no {path.stem}_confidence.value beside it, as the others have")
            self.notes.append(f"{self.folder.path} has no confidence files, so all boxes count.")
        return None

    def _fitted(self, annotation: Annotation, rows: int, path: Path) -> Annotation:
        """Return the truth for a file of this many rows, where toolkits start on different frames."""
        lead_in = annotation.lead_in
        if lead_in is None or rows < len(annotation.truth):
            return annotation
        whole = len(annotation.truth) + len(lead_in)
        if rows == whole or (rows > whole and annotation.open_ended):
            self.notes.append(f"{path}: {rows} rows, so scored from frame 1")
            return replace(annotation, truth=np.vstack([lead_in, annotation.truth]), lead_in=None)
        if rows == len(annotation.truth):
            self.notes.append(f"{path}: {rows} rows, so scored from frame {len(lead_in) + 1}")
        return annotation

    def _check_length(self, path: Path, rows: int, expected: int, annotation: Annotation) -> None:
        rules, lead_in = RULES[annotation.rules], annotation.lead_in
        may_cut = lead_in is None and (rules.cuts_long or annotation.open_ended)
        if rows < expected and self.allow_short:
            self.notes.append(f"{path}: scored on its {rows} rows, of the annotation's {expected}")
        elif rows > expected and may_cut and self.folder.protocol in ("ope", "longterm"):
            why = "where the track ends" if annotation.open_ended else f"as {rules.title}'s toolkit does"
            self.notes.append(f"{path}: cut from {rows} rows to the annotation's {expected}, {why}")
        elif rows != expected:
            other = "" if lead_in is None else f" (or {expected + len(lead_in)})"
            hint = "; --allow-short scores those that it has" if rows < expected else ""
            unit = "masks" if path.is_dir() else "rows"
            raise InputError(f"{path} has {rows} {unit}, but the annotation has {expected}{other}{hint}")

    def _seconds(self, path: Path, rows: int, repeats: int) -> Floats | None:
        """Read times from the run's side file, or its sequence's. Without a usable one, there is no speed."""
        others, column = self.folder.others, 0
        side = own = others.get(f"{path.stem}_time.txt") or others.get(f"{path.stem}_time.value")
        if not own and self.folder.protocol != "anchors" and (repeat := NUMBERED.fullmatch(path.stem)):
            side, column = others.get(f"{repeat[1]}_time.txt"), max(int(repeat[2]) - 1, 0)
        try:
            return read_values(side, rows, column, 1 if own else max(repeats, column + 1)) if side else None
        except Unfit as error:
            self.notes.append(f"{side} gives no speed: {error}")
            return None


def _fragments(path: Path, regions: Regions) -> list[slice]:
    """Find the rows from each start of a file with resets, up to and including the next failure."""
    fragments, start = [], None
    for row, code in enumerate(regions.codes.tolist()):
        if code == STARTED and start is None:
            start = row
        elif code == FAILED and start is not None:
            fragments.append(slice(start, row + 1))
            start = None
        elif not row or code != (SKIPPED if start is None else REGION):
            raise InputError(f"{path}, line {row + 1}: expected 1, then x,y,w,h rows, then 2 and zeros")
    return fragments + ([] if start is None else [slice(start, len(regions.codes))])


def _pass(regions: Regions, rows: slice, annotation: Annotation, start: int, seconds: Floats | None) -> Pass:
    """Take some rows of a file for a pass from the truth's row `start`. A `1` stands for the truth there."""
    boxes, codes = regions.boxes[rows], regions.codes[rows]
    polygons = None if regions.polygons is None else regions.polygons[rows]
    masks = [mask or None for mask in (regions.masks or ())[rows]]  # An empty one has no box either.
    if codes[0] == STARTED:
        boxes[0] = annotation.truth[start]
        if polygons is not None:
            polygons[0] = as_polygons(boxes[:1])
    if masks and codes[0] == STARTED and annotation.masks:
        masks[0] = annotation.masks[start]
    return Pass(
        start,
        boxes,
        None if seconds is None else seconds[rows],
        failed=bool(codes[-1] == FAILED),
        polygons=polygons,
        masks=filled_masks(masks, boxes - annotation.corner) if masks else None,
        only_masks=bool(masks),
    )
