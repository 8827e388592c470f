"""The way in to the data: it loads, fetches, lists and checks sequences by their names."""

import os
from collections import abc
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple, overload

import numpy as np

from parttrack_cli.data_root import DataRoot, MissingSequence
from parttrack_cli.datasets.layouts import find_targets
from parttrack_cli.datasets.layouts.base import has_frames, subfolders
from parttrack_cli.datasets.lookup import Lookup, Member
from parttrack_cli.datasets.sequence import AnnotatedVideo, Annotation, Sequence
from parttrack_cli.datasets.suites import PAPER, aliases, facts_of, known_target, named_suites, printable
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.geometry import Floats, Frame, has_area, overlap
from parttrack_cli.media.file_names import is_image
from parttrack_cli.media.image_file import decode
from parttrack_cli.media.image_folder import ImageFrames


@dataclass(frozen=True)
class Suite:
    """The sequences of a suite or a folder that are there, and the names of those that are not."""

    name: str
    sequences: list[Sequence]
    missing: dict[str, str]  # why each absent member is absent, in one line


def find_sequence(name: str, root: DataRoot) -> Sequence:
    """Load `demo`, an alias, a path or `set/Name`, and download it if need be."""
    _, (member,) = Lookup(root, "sequence").resolve(name)
    return (fetch(member, root) if member.on_demand else member).load()


def load_suite(name_or_folder: str, root: DataRoot, only: Collection[str] = ()) -> Suite:
    """Load a suite, or `only` these members, and download its aliases. A broken member raises InputError."""
    name, members = Lookup(root, "suite").resolve(name_or_folder, only)
    suite = Suite(name, [], {})
    for member in members:
        try:
            suite.sequences.append((fetch(member, root) if member.on_demand else member).load())
        except MissingSequence as error:
            suite.missing[member.name] = printable(str(error))
    return suite


def select(suite: str | None, names: Collection[str], root: DataRoot) -> Suite:
    """Load what `--suite` and `--seq` ask for: a suite's members, or else sequences, or else the paper's."""
    if suite is None and not set(names) <= set(named_suites()[PAPER].names):
        found = [find_sequence(name, root) for name in names]
        return Suite("selected", list({sequence.id: sequence for sequence in found}.values()), {})
    loaded = load_suite(suite or PAPER, root, names)
    if not loaded.sequences:
        # Each alias has its own advice. A benchmark's members all come from one page, so one of them will do.
        reasons = list(loaded.missing.values())
        reasons = reasons if loaded.missing.keys() <= aliases().keys() else reasons[:1]
        separator = "\n  " if len(reasons) > 1 else " "
        raise InputError(separator.join([f"no sequence of {loaded.name} is available:", *reasons]))
    return replace(loaded, name=f"{loaded.name}-selected") if names and loaded.name != PAPER else loaded


def read_truth(name_or_path: str, root: DataRoot, rules: str | None = None) -> list[Annotation]:
    """Read the annotations of a suite, a tree in any layout, a flat folder of NAME.txt, or one file.

    No frames are needed. `rules` overrides those of the recognised benchmark, or the plain ones.
    """
    _, members = Lookup(root, "suite", truth_rules=rules or "").resolve(name_or_path)
    annotations = []
    for member in members:
        if not member.target:
            continue
        annotation = member.target.annotation(member.set)
        data_set = annotation.data_set
        if data_set and not facts_of(data_set).editions and not has_frames(member.target.media):
            # A benchmark's bare annotation gets the id that it has in the data root, and so joins its tables.
            annotation = replace(annotation, set=data_set)
        if member.copy:
            annotation = member.copy.adapt(annotation, member.name)
        if rules and not (data_set or annotation.origin):  # A user's own file gets the rules' origin too.
            annotation = replace(annotation, origin=facts_of(rules).origin)
        annotations.append(replace(annotation, rules=rules) if rules else annotation)
    if not annotations:
        raise MissingSequence(f"{name_or_path} has no annotation in {root.path}; {members[0].advice}")
    return annotations


def fetch(member: Member, root: DataRoot) -> Member:
    """Download the best copy of a member that can be had, unless one as good is on disk."""
    failures = []
    for download in () if root.offline else member.downloads:
        try:
            download.install(root.unreachable)
        except (InputError, RunError) as error:
            if download.id == member.downloads[0].id:  # The advice is about the best copy too.
                failures.append(f"{download.address}: {error}")
        else:
            _, (fetched,) = Lookup(root, "sequence").resolve(member.address)
            return fetched
    if member.downloads and not member.target:
        failed = f"could not be downloaded ({'; '.join(failures)})"
        cause = "is missing, and downloads are off" if root.offline else failed
        raise MissingSequence(f"{member.name} {cause}; {member.advice}")
    return member


def states(root: DataRoot) -> Iterator[tuple[str, str, str]]:
    """Yield the name, the state and the origin of the demo, each alias, and each set in the data root."""
    yield "demo", "ready", "generated"
    for alias in aliases():
        try:
            member = next(Lookup(root, "sequence").copies_of(alias))
            if member.target:
                sequence = member.load()
                yield alias, "stand-in" if sequence.stand_in else "ready", sequence.annotation.id
            elif member.downloads:
                yield alias, "downloadable", member.downloads[0].id
        except InputError as error:
            yield alias, "broken", str(error)
    for folder in subfolders(root.path):
        try:
            if count := sum(target.is_annotated for target in find_targets(folder)):
                yield folder.name, "ready", f"a set of {count} in {folder}"
        except InputError as error:
            yield folder.name, "broken", str(error)


def faults(member: Member) -> Iterator[str]:
    """Yield every fault in one member, a line each. One that is absent raises MissingSequence."""
    annotation, images, sizes = None, [], []
    try:
        sequence = member.load()
        if isinstance(sequence.frames, ImageFrames):
            images = sequence.frames.paths
        else:  # A video cannot be read on past its first fault.
            sizes = [frame.shape[:2] for frame in sequence.frames.pixels()]
        annotation = sequence.annotation
    except MissingSequence:
        raise
    except InputError as error:
        yield str(error)
        in_folder = sorted(member.target.media.glob("*")) if member.target else []
        images = [path for path in in_folder if is_image(path.name) and str(path) not in str(error)]
    for path in images:
        try:
            sizes.append(decode(path).shape[:2])
        except InputError as error:
            yield str(error)
    if annotation and sizes:
        yield from _misfits(annotation, *np.max(sizes, axis=0))


def _misfits(annotation: Annotation, height: int, width: int) -> Iterator[str]:
    """Yield signs that the annotation is not that of frames of this size."""
    truth, known = annotation.truth, known_target(annotation.data_set, annotation.name)
    if known and not known.first_image(len(truth)):
        yield f"the annotation has {len(truth)} boxes, where the benchmark's has {known.rows}"
    labelled = has_area(truth) if annotation.visible is None else has_area(truth) & annotation.visible
    outside = overlap(truth, (annotation.origin, annotation.origin, width, height)) == 0
    count = (outside & labelled).sum()
    if outside[0]:
        yield f"the first box lies outside the {width}x{height} frame"
    elif count > labelled.sum() / 4:  # Some benchmarks follow a target for a while after it has left.
        yield f"{count} of {labelled.sum()} boxes lie outside the {width}x{height} frames"


class FrameList(abc.Sequence[Frame]):
    """Acts as a list of frames, but decodes each on demand. On a video, iterating is the quick way."""

    def __init__(self, sequence: Sequence, rows: range) -> None:
        self._sequence, self._rows = sequence, rows

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Frame]:
        rows = self._rows
        is_video = isinstance(self._sequence.frames, AnnotatedVideo)
        if rows and (rows.step == 1 or (rows.step > 0 and is_video)):  # Reading on is quicker than seeking.
            return islice(self._sequence.read(rows.start), 0, rows[-1] + 1 - rows.start, rows.step)
        return (self[index] for index in range(len(rows)))

    @overload
    def __getitem__(self, index: int) -> Frame: ...
    @overload
    def __getitem__(self, index: slice) -> "FrameList": ...
    def __getitem__(self, index: int | slice) -> "Frame | FrameList":
        rows = self._rows[index]
        return FrameList(self._sequence, rows) if isinstance(rows, range) else next(self._sequence.read(rows))


class LoadedSequence(NamedTuple):
    """What `load_sequence` returns."""

    frames: FrameList  # uint8, HxW or HxWx3 BGR
    truth: Floats  # (frames, 4) x, y, w, h


def load_sequence(
    name: str | os.PathLike[str], data: str | os.PathLike[str] | None = None, offline: bool = False
) -> LoadedSequence:
    """Load a sequence's frames and truth, as `parttrack run` gives them to a tracker.

    Args:
        name: What `--seq` takes: "demo", a name from the paper, "set/Name", or a path. A `Path` is never
            taken for a built-in name.
        data: The data root. The default is PARTTRACK_DATA, or else parttrack in the user's data folder.
        offline: Whether to refuse a missing sequence, and not to download it.

    Returns:
        `frames` acts as a list of uint8 arrays, (height, width) or (height, width, 3) BGR, and decodes each
        when it is asked for. `truth` is (frames, 4) x, y, w, h in pixels of these frames, with the first
        pixel at 0 whatever its file says. A row is NaN where the frame is unlabelled or the target absent.

    Raises:
        InputError: The sequence is unknown, missing or broken.

    >>> frames, truth = load_sequence("demo")
    >>> len(frames), frames[0].shape, truth[0].tolist()
    (150, (240, 320, 3), [16.0, 92.0, 64.0, 88.0])
    """
    text = name if isinstance(name, str) else os.path.join(os.curdir, name)  # noqa: PTH118 (Path("david") is a path)
    sequence = find_sequence(text, DataRoot(data, offline))
    annotation = sequence.annotation
    truth = sequence.to_tracker(annotation.truth)
    truth[~has_area(truth)] = np.nan
    if annotation.visible is not None:
        truth[1:][~annotation.visible[1:]] = np.nan
    return LoadedSequence(FrameList(sequence, range(len(truth))), truth)
