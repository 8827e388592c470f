"""Writes stored runs as other toolkits and evaluation servers want them."""

import glob
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from parttrack_cli import files
from parttrack_cli.datasets.boxes.reader import format_boxes
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.exchange.result_files import FAILED, SKIPPED, STARTED
from parttrack_cli.evaluation.exchange.result_folders import clip_of
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.store.records import Pass, Run
from parttrack_cli.geometry import has_area
from parttrack_cli.masks import decode_mask, indexed_png

SERVERS = ("got10k-zip", "trackingnet-zip")  # Each is named after the rules of its sequences.
VOT_FOLDERS = {"ope": "unsupervised", "reset": "baseline", "anchors": "baseline", "longterm": "longterm"}

Files = Iterator[tuple[str, str | bytes]]  # Each one's name and content.


def to_folders(section: Section, trackers: list[str], form: str, folder: Path) -> list[Path]:
    """Write a toolkit's layout into `folder`/TRACKER. Nothing is written unless everything can be.

    What is left of an earlier export would be scored with this one, so it is removed.
    """
    ledgers = [files.Ledger(folder / files.safe_name(tracker)) for tracker in trackers]
    recipe = section.experiment.name + ("" if section.protocol == "ope" else f" {section.protocol}")
    leftovers: list[Path] = []
    with ExitStack() as drafts:
        for tracker, ledger in zip(trackers, ledgers, strict=True):
            others = _results_in(ledger.folder, section)
            for name, content in _files(section, tracker, form):
                draft = drafts.enter_context(ledger.draft(name, recipe))
                draft.write_bytes(content.encode() if isinstance(content, str) else content)
                others.discard(name)
            ledger.check(*sorted(others))
            leftovers += [ledger.folder / name for name in others]
    for path in leftovers:
        path.unlink()
    for ledger in ledgers:
        ledger.remove_stale(recipe)
    return [ledger.folder for ledger in ledgers]


def to_zip(section: Section, tracker: str, server: str, path: Path) -> Path:
    """Write a submission, which has to be whole: servers score a missing sequence as zero, or refuse it."""
    rules = server.removesuffix("-zip")
    if section.experiment.rules != rules:
        raise InputError(f"{section.title} is not a suite of the {rules} data set")
    if len(section.ids) < section.size:
        raise InputError(f"a submission needs every sequence, and {tracker} has run on {section.coverage}")
    for sequence, record in section.records.items():
        if any(run.length < len(record.annotation.truth) for run in section.runs[tracker, sequence]):
            raise InputError(f"a submission needs every frame, and {tracker} ends early on {record.name}")
    with files.output(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in _files(section, tracker, "got10k"):
            if not name.startswith("times/"):
                archive.writestr(name, content)
    return path


def _files(section: Section, tracker: str, form: str) -> Files:
    if form == "davis":
        clips = defaultdict(list)
        for sequence, record in section.records.items():
            clips[_file_name(clip_of(record.annotation))].append(section.runs[tracker, sequence][0])
        for clip, objects in clips.items():
            yield from _davis_files(clip, tracker, [row.load() for row in objects])
    else:
        write = _got10k_files if form == "got10k" else _vot_files
        for name, sequence in _names(section).items():
            yield from write(name, section.load(tracker, sequence))


def _got10k_files(name: str, runs: list[Run]) -> Files:
    """Write every repeat from the true first box for GOT-10k, and the first for other benchmarks."""
    annotation, passes = runs[0].source.annotation, [run.passes[0] for run in runs if run.shift == (0, 0)]
    # got10k starts Tiger1 five frames before OTB does. Those rows get the truth, and no time.
    before = np.empty((0, 4)) if annotation.lead_in is None else annotation.lead_in
    lead_in = before[has_area(before)]
    if annotation.rules == "got10k":
        names = [f"{name}/{name}_{number + 1:03}.txt" for number in range(len(passes))]
        times = f"{name}/{name}_time.txt"
    else:
        names, times, passes = [f"{name}.txt"], f"times/{name}_time.txt", passes[:1]
    for file, pass_ in zip(names, passes, strict=True):
        yield file, format_boxes(np.vstack([lead_in, pass_.boxes]))
    if columns := [pass_.seconds for pass_ in passes if pass_.seconds is not None]:
        rows = np.insert(np.column_stack(columns), [1] * len(lead_in), 0, axis=0)
        yield times, "".join(",".join(f"{value:.8f}" for value in row) + "\n" for row in rows)


def _vot_files(name: str, runs: list[Run]) -> Files:
    """Write a file for each repeat, or for each anchor of the first, with its times and confidences."""
    protocol, annotation = runs[0].protocol, runs[0].source.annotation
    numbered = {f"{number:03}": run.passes for number, run in enumerate(runs, 1)}
    if protocol == "anchors":
        numbered = {f"{pass_.start:08}": [pass_] for pass_ in runs[0].passes}
    for number, passes in numbered.items():
        stem = f"{VOT_FOLDERS[protocol]}/{name}/{name}_{number}"
        regions = [f"{SKIPPED}"] * (len(annotation.truth) if protocol == "reset" else len(passes[0].boxes))
        values = {"time": [""] * len(regions), "confidence": [""] * len(regions)}
        for pass_ in passes:
            first = pass_.start - passes[0].start
            rows = slice(first, first + len(pass_.boxes))
            regions[rows] = _vot_regions(pass_, annotation)
            for kind, column in zip(values, (pass_.seconds, pass_.confidence), strict=True):
                if column is not None:
                    values[kind][rows] = ["" if np.isnan(value) else str(value) for value in column]
        yield f"{stem}.txt", "\n".join(regions) + "\n"
        for kind in (kind for kind in values if any(values[kind])):
            yield f"{stem}_{kind}.value", "\n".join(values[kind]) + "\n"


def _vot_regions(pass_: Pass, annotation: Annotation) -> list[str]:
    """Spell the regions that were scored: masks where they were, and otherwise polygons or boxes."""
    if pass_.masks and (annotation.masks or pass_.only_masks):
        lines = [f"m{mask or '0,0,0,0,0'}" for mask in pass_.masks]
    else:
        regions = pass_.boxes if pass_.polygons is None else pass_.polygons
        lines = [",".join(map(str, region)) for region in regions.tolist()]
    return [f"{STARTED}", *lines[1:-1], f"{FAILED}"] if pass_.failed else [f"{STARTED}", *lines[1:]]


def _davis_files(clip: str, tracker: str, objects: list[Run]) -> Files:
    """Write a PNG for each frame. Where the masks of two objects meet, the later one covers the other."""
    by_index = {run.source.annotation.mask_index or 1: run.passes[0].masks or () for run in objects}
    size = objects[0].source.annotation.frame_size
    if not (size and all(by_index.values())):
        raise InputError(f"{tracker} has no masks of a known size on {clip}; choose another --format")
    for row, encoded in enumerate(zip(*by_index.values(), strict=False)):
        masks = {index: decode_mask(mask, size[::-1]) for index, mask in zip(by_index, encoded, strict=True)}
        yield f"{clip}/{row:05}.png", indexed_png(masks, size[::-1])


def _results_in(folder: Path, section: Section) -> set[str]:
    """List the files in a tracker's folder that a toolkit would read as results for these sequences."""
    patterns = [f"{VOT_FOLDERS[section.protocol]}/{{0}}/{{0}}_[0-9]*"]
    if section.protocol == "ope":
        patterns += ["{0}.txt", "times/{0}_time.txt", "{0}/{0}_[0-9t]*.txt", "{0}/[0-9]*.png"]
    names = {*_names(section), *(clip_of(record.annotation) for record in section.records.values())}
    wanted = [pattern.format(glob.escape(name)) for pattern in patterns for name in names]
    return {file for pattern in wanted for file in glob.glob(pattern, root_dir=folder)}  # noqa: PTH207


def _names(section: Section) -> dict[str, str]:
    """Name each sequence's files as got10k does. Return the sequences' ids by those names."""
    ids: dict[str, str] = {}
    for sequence, record in section.records.items():
        name = record.name
        if record.annotation.data_set == "otb" or sequence.startswith("otb/"):
            name = "Human4" if name == "Human4-2" else name.replace("-", ".")
        other = ids.setdefault(_file_name(name), sequence)
        if other != sequence:
            raise InputError(f"{other} and {sequence} would share a file; export them as two suites")
    return ids


def _file_name(name: str) -> str:
    return name if name == Path(name).name and not name.startswith(".") else files.safe_name(name)
